//! A hot key's rows are cut into ranges of the ordering, numbered or summed within each, and then offset.
//!
//! The range depends only on the first ordering column and rises with it, so rows that tie stay together and
//! every row of an earlier range comes earlier. A running value is then the value within the range, combined
//! with that of all earlier ranges. The boundaries only decide how even the ranges are.

use super::writing::keys::is_key;
use super::writing::windows::{WindowCall, WindowRewrite};
use super::writing::{render, salts, wrapped};
use super::{Declined, Proposal, Proposals, Site, require};
use crate::query::Operator;
use crate::spark::aggregates::{Aggregate, WindowFunction as F};
use crate::spark::{DataType, Side};
use crate::syntax::ast::Bound;
use crate::syntax::literal;
use crate::units::plural;

const TEMPLATE: &str = include_str!("../../sql/range_offsets.sql");
const MAX_RANGES: usize = 200;

/// How one call is computed: within a range, over whole earlier ranges, and from the two.
struct Parts {
    within: String,
    earlier: String,
    combined: String,
}

pub fn propose(site: &Site<'_>) -> Proposals {
    let rewrite = WindowRewrite::of(site)?;
    let Operator::Window(planned) = &site.node.op else { return Err("it is not a window".into()) };
    let first = planned.order_by.first().ok_or("the window has no ORDER BY to cut by")?;
    let ordered = rewrite
        .window
        .order_by
        .iter()
        .map(|key| rewrite.relocation.rewritten(key.expr.span, |_| "s"))
        .collect::<Result<Vec<_>, _>>()?;
    let direction = |key: &crate::syntax::ast::Ordering| match (key.descending, key.nulls_first) {
        (false, true) => "",
        (false, false) => " NULLS LAST",
        (true, true) => " DESC NULLS FIRST",
        (true, false) => " DESC",
    };
    let order = ordered
        .iter()
        .zip(&rewrite.window.order_by)
        .map(|(text, key)| format!("{text}{}", direction(key)))
        .collect::<Vec<_>>()
        .join(", ");
    let parts = rewrite.calls.iter().map(|call| parts(&rewrite, call, &ordered)).collect::<Result<Vec<_>, _>>()?;
    let (piece, keys, samples) = (site.fresh("piece"), rewrite.key_list(), (site.sample)(Side::Left, &first.column));

    let mut columns: Vec<String> =
        rewrite.relocation.exposed.iter().map(|exposed| format!("s.{}", literal::identifier(&exposed.name))).collect();
    let (mut windows, mut offsets) = (Vec::new(), Vec::new());
    for (call, parts) in rewrite.calls.iter().zip(&parts) {
        let frame = if call.shape.frame.by_rows && !call.shape.function.is_ranking() {
            " ROWS UNBOUNDED PRECEDING"
        } else {
            ""
        };
        windows.push(format!(
            "{} OVER (\n  PARTITION BY {keys}, {piece} ORDER BY {order}{frame}\n) AS {}",
            parts.within, call.name
        ));
        offsets.push(render(
            TEMPLATE,
            "offset",
            &[("total", &parts.earlier), ("keys", &keys), ("piece", &piece), ("name", &call.name)],
        ));
        columns.push(format!("{} AS {}", parts.combined, call.name));
    }
    let proposal = |fineness: f64| {
        let count =
            |key: &super::Heavy| ((fineness * key.work() / site.fair_work()).ceil() as usize).clamp(2, MAX_RANGES);
        let wanted: Vec<_> =
            rewrite.hot.iter().map(|(_, key, _)| (salts::key_hash(key, &site.key_types()), count(key))).collect();
        let mut cases = Vec::new();
        for ((at, _, constants), numbers) in rewrite.hot.iter().zip(salts::steer(site, &wanted, true)) {
            let ranges = ranges(samples.get(*at).map_or(&[], Vec::as_slice), &numbers, &ordered[0], first);
            cases.extend(ranges.map(|ranges| {
                format!(
                    "WHEN {} THEN CASE\n  {ranges}\nEND",
                    if constants.is_empty() { "true".into() } else { is_key(&rewrite.keys, constants) }
                )
            }));
        }
        require(!cases.is_empty(), "the hot keys' rows all tie in the first ordering column")?;
        let values = [
            ("pieces", &*site.fresh("ranges")),
            ("piece", &piece),
            ("cases", &cases.join("\n")),
            ("columns", &wrapped(&columns, ", ")),
            ("windows", &windows.join(",\n")),
            ("offsets", &offsets.join(",\n")),
        ];
        let summary = format!(
            "cut {} into ranges of the ordering, and add what came before each",
            plural(cases.len(), "hot key")
        );
        Ok(Proposal::editing(rewrite.edits(TEMPLATE, "query", &values)?, summary))
    };
    [1.2, 3.0].into_iter().take(if site.forced { 1 } else { 2 }).map(proposal).collect()
}

/// The branches of a `CASE` that gives each range its number. The numbers rise along the ordering.
fn ranges(
    sample: &[crate::spark::Value],
    numbers: &[i32],
    column: &str,
    key: &crate::query::tree::SortKey,
) -> Option<String> {
    let mut bounds: Vec<_> =
        (1..numbers.len()).filter_map(|at| sample.get(at * sample.len() / numbers.len())).collect();
    bounds.dedup();
    if key.descending {
        bounds.reverse();
    }
    let (test, last) = (if key.descending { ">=" } else { "<" }, numbers[bounds.len()]);
    let column = if key.column.data_type == DataType::Boolean { format!("({column})") } else { column.into() };
    let branch = |(bound, number): (&&crate::spark::Value, &i32)| {
        Some(format!("WHEN {column} {test} {} THEN {number}", literal::typed(bound, &key.column.data_type)?))
    };
    let branches = bounds
        .iter()
        .zip(numbers)
        .map(branch)
        .collect::<Option<Vec<_>>>()
        .filter(|_| sample.first() != sample.last())?;
    let nulls = key.nulls_first.then(|| format!("WHEN {column} IS NULL THEN {}", numbers[0]));
    Some(nulls.into_iter().chain(branches).chain([format!("ELSE {last}")]).collect::<Vec<_>>().join("\n  "))
}

fn parts(rewrite: &WindowRewrite<'_>, call: &WindowCall<'_>, ordered: &[String]) -> Result<Parts, Declined> {
    let (name, result, function) = (&call.name, &call.written.bound.data_type, call.function.clone());
    let is_running = (call.shape.frame.start, call.shape.frame.end) == (Bound::Unbounded, Bound::Offset(0))
        && call.written.call.filter.is_none();
    let counted = |earlier: String| Parts {
        within: function.clone(),
        earlier: format!("sum({earlier})"),
        combined: format!("CAST(s.{name} + coalesce(t.{name}, 0) AS {result})"),
    };
    let extreme = |outer: &str, pick: &str| Parts {
        within: function.clone(),
        earlier: format!("{outer}({function})"),
        combined: format!("{pick}(s.{name}, t.{name})"),
    };
    Ok(match call.shape.function {
        F::RowNumber | F::Rank => counted("count(*)".into()),
        F::DenseRank => counted(format!("count(DISTINCT struct({}))", ordered.join(", "))),
        F::Aggregate(Aggregate::Count) if is_running => counted(function.clone()),
        F::Aggregate(Aggregate::Min) if is_running => extreme("min", "least"),
        F::Aggregate(Aggregate::Max) if is_running => extreme("max", "greatest"),
        F::Aggregate(Aggregate::Sum)
            if is_running && matches!(result, DataType::BigInt | DataType::Double | DataType::Decimal(..=37, _)) =>
        {
            // One range's sum must not overflow where the running total would not.
            let is_long = call.written.bound.args[0].data_type == DataType::BigInt;
            let value = rewrite.relocation.rewritten(call.written.call.arguments[0].span, |_| "s")?;
            let (within, exact) = if is_long {
                (format!("sum(CAST({value} AS DECIMAL(20, 0)))"), &DataType::Decimal(30, 0))
            } else {
                (function, result)
            };
            let combined = format!(
                "CAST(coalesce(s.{name} + CAST(t.{name} AS {exact}), s.{name}, CAST(t.{name} AS {exact})) AS {result})"
            );
            Parts { earlier: format!("sum({within})"), within, combined }
        }
        _ => return Err(format!("`{}` over this frame cannot be put together from ranges", call.shape.name)),
    })
}
