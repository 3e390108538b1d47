//! A write gets a `REBALANCE` hint on its partition columns, in place of any `DISTRIBUTE BY`.
//!
//! Both only decide which task writes a row. A write whose rows are ordered is left alone.

use super::writing::render;
use super::{Proposal, Proposals, Site, require};
use crate::query::Operator;
use crate::spark::settings::AQE;
use crate::syntax::edit::comments;
use crate::syntax::literal::identifier;
use crate::syntax::{Edit, Span};

pub fn propose(site: &Site<'_>) -> Proposals {
    let (Operator::Write { partition_by, .. }, Some(block)) = (&site.node.op, site.node.block) else {
        return Err("the written query is not a single SELECT".into());
    };
    let block = &site.outline.blocks[block];
    require(site.settings.flag(AQE), "REBALANCE needs AQE")?;
    require(!block.ordered && !block.sorts_locally, "the rows are sorted or limited on purpose")?;
    let placing = |name: &str| {
        ["REPARTITION", "REPARTITION_BY_RANGE", "COALESCE", "REBALANCE"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let hints: Vec<_> = block.select.hints.iter().filter(|hint| placing(&hint.name.text)).collect();
    require(
        hints.len() < 2 && !hints.iter().any(|hint| hint.name.text.eq_ignore_ascii_case("REBALANCE")),
        "it is already rebalanced",
    )?;
    // A partition column may be a cast of the selected one; a static partition is none of them.
    let sources: Vec<_> =
        partition_by.iter().flat_map(|column| [vec![column.clone()], source_of(site, column)].concat()).collect();
    let names: Vec<String> = block
        .results
        .iter()
        .filter(|named| sources.contains(&named.column))
        .map(|named| identifier(&named.name))
        .collect();
    let columns = if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) };
    let hint = match hints.first() {
        Some(old) => Edit::replace(old.span, format!("REBALANCE{columns}")),
        None => site.hint(block, &render(include_str!("../../sql/rebalance.sql"), "", &[("columns", &columns)])),
    };
    let edits = [hint].into_iter().chain(block.distribute_by.map(|clause| removal(site, clause)));
    Ok(vec![Proposal::editing(edits.collect(), "let AQE cut the rows into write tasks of even size")])
}

/// Removes a clause and the spaces before it, keeping its comments.
fn removal(site: &Site<'_>, clause: Span) -> Edit {
    let notes = comments(site.source, clause);
    let start =
        if notes.is_empty() { site.source.filled[..clause.start].trim_end_matches(' ').len() } else { clause.start };
    Edit::replace(Span::new(start, clause.end), notes)
}

fn source_of(site: &Site<'_>, column: &crate::query::Col) -> Vec<crate::query::Col> {
    let Operator::Extend(computed) = &site.node.inputs[0].op else { return Vec::new() };
    computed
        .iter()
        .filter(|(known, _)| known == column)
        .filter_map(|(_, value)| value.without_casts().as_column().cloned())
        .collect()
}
