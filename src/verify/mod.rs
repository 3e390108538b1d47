//! Compares two scripts' results on the same files: column names and types, and the multiset of rows.

mod difference;
mod remote;
mod subset;

use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::{Batch, Caveats, Engine, Halt, Slot, Subset};
use crate::error::{Error, Result};
use crate::plan::keys::Mask;
use crate::plan::report::FORMAT_VERSION;
use crate::query::outline::Named;
use crate::query::{self, Col, Node, Operator, Step};
use crate::spark::{DataType, Settings};
use crate::syntax::Source;

const EXAMPLES: usize = 6;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub format_version: u32,
    pub same: bool,
    /// What differs, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<String>,
    pub columns: Vec<String>,
    pub original_rows: u64,
    pub rewritten_rows: u64,
    pub examples: Vec<Example>,
    /// The share of the join keys that was compared, if not all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subset: Option<f64>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_fetched: Option<u64>,
}

/// A row that the two results hold a different number of times.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Example {
    pub row: Vec<Option<String>>,
    pub original: u64,
    pub rewritten: u64,
    #[serde(skip)]
    pub label: String,
}

/// One of the two results.
#[derive(Clone)]
struct Side<'a> {
    source: &'a Source,
    node: &'a Node,
    columns: Vec<Col>,
}

struct Comparer<'a> {
    engine: &'a Engine,
    subset: Option<Subset>,
    mask: &'a Mask,
}

/// With `subset`, only that share of the join keys is read, the same for both.
pub fn verify(
    sources: [&Source; 2],
    engine: &Engine,
    settings: &Settings,
    subset: Option<f64>,
    mask: &Mask,
) -> Result<Comparison> {
    let compile = |source| query::compile(source, engine, settings, &[]);
    let (original, rewritten) = engine.settled(|| Ok((compile(sources[0])?, compile(sources[1])?)))?;
    if original.effects != rewritten.effects {
        return Err(undecided("they change tables in different ways, and only the rows of queries are compared"));
    }
    let (original, rewritten) = (original.steps, rewritten.steps);
    let mut comparison = Comparison { format_version: FORMAT_VERSION, subset, ..Comparison::default() };
    let comparer =
        Comparer { engine, subset: subset.map(|share| subset::choose(&original, share, engine)).transpose()?, mask };
    if original.len() != rewritten.len() {
        comparison.difference = Some(format!(
            "The original has {} statements that give rows, and the rewritten script {}.",
            original.len(),
            rewritten.len()
        ));
    }
    for steps in original.iter().zip(&rewritten).map(<[&Step; 2]>::from) {
        let server = engine.counting_cluster().and_then(|cluster| Some((cluster, cluster.client.as_deref()?)));
        if let Some((cluster, client)) = server {
            comparison.difference = comparison.difference.or_else(|| target_difference(steps));
            if comparison.difference.is_none() {
                remote::compare(cluster, client, steps, sources, mask, &mut comparison)?;
            }
            continue;
        }
        if comparison.difference.is_none() {
            comparison.columns = steps[0].results.iter().map(|named| named.name.clone()).collect();
            // A type that is not known is no difference; the rows then cannot be compared.
            let is_unknown = |at: usize| {
                steps
                    .iter()
                    .filter_map(|step| step.results.get(at))
                    .any(|named| named.column.data_type == DataType::Unknown)
            };
            let describe = |(at, named): (usize, &Named)| {
                if is_unknown(at) {
                    format!("`{}`", named.name)
                } else {
                    format!("`{}` {}", named.name, named.column.data_type)
                }
            };
            let columns = steps.map(|step| step.results.iter().enumerate().map(describe).collect());
            comparison.difference = target_difference(steps).or_else(|| first_difference(columns));
        }
        if comparison.difference.is_none() {
            let side = |at: usize| Side {
                source: sources[at],
                node: &steps[at].plan,
                columns: steps[at].results.iter().map(|named| named.column.clone()).collect(),
            };
            comparer.compare([side(0), side(1)], &mut comparison)?;
        }
    }
    Ok(Comparison {
        same: comparison.difference.is_none(),
        bytes_fetched: engine.warehouse.bytes_fetched(),
        ..comparison
    })
}

fn target_difference(steps: [&Step; 2]) -> Option<String> {
    let target =
        |step: &Step| if let Operator::Write { table, .. } = &step.plan.op { Some(table.to_lowercase()) } else { None };
    (target(steps[0]) != target(steps[1])).then(|| "The two do not write to the same table.".into())
}

fn rows_differ(count: f64) -> String {
    format!("The rows differ: {} distinct rows do not appear equally often.", crate::units::number(count))
}

/// Takes each result's columns, as they are to be shown.
fn first_difference([ours, theirs]: [Vec<String>; 2]) -> Option<String> {
    let at = (0..ours.len().max(theirs.len())).find(|at| ours.get(*at) != theirs.get(*at))?;
    let [ours, theirs] = [&ours, &theirs].map(|columns| columns.get(at).map_or("missing", String::as_str));
    Some(format!("Column {} is {ours} in the original and {theirs} in the rewritten query.", at + 1))
}

fn undecided(why: &str) -> Error {
    Error::request(
        format!("the two cannot be compared here: {why}"),
        "compare them in Spark itself, or without that part",
    )
}

/// Both results without a final `LIMIT` that they share, with its ordering among the columns.
fn before_limit<'a>(sides: &[Side<'a>; 2]) -> Option<[Side<'a>; 2]> {
    let parts = |side: &Side<'a>| {
        let Operator::Limit { count, offset, order } = &side.node.op else { return None };
        let shape: Vec<_> =
            order.iter().map(|key| (key.descending, key.nulls_first, key.column.data_type.clone())).collect();
        let columns = side.columns.iter().chain(order.iter().map(|key| &key.column)).cloned().collect();
        Some(((*count, *offset, shape), Side { node: &side.node.inputs[0], columns, source: side.source }))
    };
    let ((limit, original), (other_limit, rewritten)) = (parts(&sides[0])?, parts(&sides[1])?);
    (limit == other_limit).then_some([original, rewritten])
}

impl Comparer<'_> {
    fn stream(&self, side: &Side<'_>, sink: &(dyn Fn(Batch) -> Result<(), Halt> + Sync)) -> Result<Caveats> {
        self.engine.result_rows(side.node, &side.columns, self.subset.as_ref(), sink).map_err(|halt| match halt {
            Halt::Failed(error) => error,
            Halt::Unknown(gap) => undecided(&format!(
                "{} depends on {} (line {})",
                side.source.name,
                gap.what,
                side.source.line(gap.span)
            )),
            Halt::OverBudget(_) | Halt::Enough => Error::request(
                format!("a join in {} makes too many rows to compare them all", side.source.name),
                if self.subset.is_some() {
                    "choose a smaller --subset"
                } else {
                    "--subset 1% compares a consistent subset of the keys, hot ones included"
                },
            ),
        })
    }

    /// The number of rows, and a sum of their hashes that does not depend on their order.
    fn digest(&self, side: &Side<'_>) -> Result<((u64, u128), Caveats)> {
        let (slots, total): (Vec<Slot>, _) =
            (side.columns.iter().cloned().map(Slot::Value).collect(), Mutex::new((0.0, 0_u128)));
        let caveats = self.stream(side, &|batch| {
            let rows = batch.keys(&slots).packed;
            let hash = |row: usize| if rows.is_null(row) { 1 } else { xxhash_rust::xxh64::xxh64(rows.raw(row), 0) };
            let sum = (0..batch.rows).fold(0_u128, |sum, row| {
                sum.wrapping_add(u128::from(hash(row)).wrapping_mul(batch.weight(row).round() as u128))
            });
            total
                .lock()
                .map(|mut total| *total = (total.0 + batch.total_weight(), total.1.wrapping_add(sum)))
                .map_err(|_| Halt::Enough)
        })?;
        let (rows, sum) = total.into_inner().unwrap_or_default();
        Ok(((rows.round() as u64, sum), caveats))
    }

    fn compare(&self, sides: [Side<'_>; 2], comparison: &mut Comparison) -> Result<()> {
        let ((ours, our_caveats), (theirs, their_caveats)) = (self.digest(&sides[0])?, self.digest(&sides[1])?);
        (comparison.original_rows, comparison.rewritten_rows) = (ours.0, theirs.0);
        if our_caveats.raises_error {
            return Err(undecided(&format!(
                "on these files {} would raise an error, such as a failed cast or an overflow",
                sides[0].source.name
            )));
        }
        if their_caveats.raises_error {
            comparison.difference = Some("The rewritten query would raise an error on these files, such as a failed cast or an overflow, and the original would not.".into());
            return Ok(());
        }
        let choice = our_caveats.free_choice.or(their_caveats.free_choice);
        // Equal rows after a LIMIT that chose among ties could be luck, so the rows before it are compared.
        if let Some(unlimited) = before_limit(&sides).filter(|_| choice.is_some()) {
            let mut whole = Comparison::default();
            self.compare(unlimited, &mut whole)?;
            comparison
                .notes
                .push("The LIMIT may keep any of several tied rows, so the rows before it were compared.".into());
            return whole.difference.map_or(Ok(()), |_| {
                Err(undecided("they differ before their LIMIT, which may keep any of several tied rows"))
            });
        }
        if ours == theirs {
            return if choice == Some(crate::engine::TIED_LIMIT) {
                Err(undecided(crate::engine::TIED_LIMIT))
            } else {
                Ok(())
            };
        }
        let found = self.differences(&sides)?;
        match choice {
            _ if found.rows == 0 => {
                comparison.notes.push("Sums of floats were allowed to differ in their last digits.".into())
            }
            Some(choice) => return Err(undecided(&format!("their rows differ, but that may be due to {choice}"))),
            None => {
                (comparison.difference, comparison.examples) = (Some(rows_differ(found.rows as f64)), found.examples)
            }
        }
        Ok(())
    }
}
