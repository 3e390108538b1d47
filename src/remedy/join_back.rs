//! For hot keys, `sum(x) OVER (PARTITION BY k)` becomes a `GROUP BY k` that is broadcast and joined back.
//!
//! Over a whole partition, a window aggregate is its group's aggregate. The join is on `<=>`, as NULL is a
//! partition like any other, and every row finds exactly its own group. Other keys keep the window.

use super::writing::require_union_allowed;
use super::writing::windows::WindowRewrite;
use super::{Proposal, Proposals, Site, require};
use crate::spark::DataType;
use crate::spark::aggregates::WindowFunction;
use crate::syntax::ast::Bound;
use crate::units::plural;

pub fn propose(site: &Site<'_>) -> Proposals {
    let rewrite = WindowRewrite::of(site)?;
    require_union_allowed(site)?;
    let is_total = |call: &super::writing::windows::WindowCall<'_>| {
        matches!(call.shape.function, WindowFunction::Aggregate(function) if !function.collects() && call.written.bound.data_type != DataType::Unknown)
            && (call.shape.frame.start, call.shape.frame.end) == (Bound::Unbounded, Bound::Unbounded)
    };
    require(
        rewrite.calls.iter().all(is_total),
        "not every function over this window is an aggregate of the whole partition",
    )?;
    let list = |item: &dyn Fn(&str, &str) -> String| {
        rewrite.calls.iter().map(|call| item(&call.function, &call.name)).collect::<Vec<_>>().join(",\n  ")
    };
    let windows = list(&|function, name| format!("{function} OVER (PARTITION BY {}) AS {name}", rewrite.key_list()));
    let (results, totals) =
        (list(&|_, name| format!("t.{name}")), list(&|function, name| format!("{function} AS {name}")));
    let edits = rewrite.edits(
        include_str!("../../sql/join_back.sql"),
        "",
        &[("windows", &windows), ("results", &results), ("totals", &totals)],
    )?;
    Ok(vec![Proposal::editing(
        edits,
        format!("aggregate {} with GROUP BY, and join the totals back", plural(rewrite.hot.len(), "hot key")),
    )])
}
