//! `rand()` in a shuffle key becomes a hash of the row, scaled to the same range.
//!
//! Each row still gets some number from 0 up to 1, so the result is one that `rand()` could have given.

use super::writing::render;
use super::writing::salts::stored_columns;
use super::{Proposal, Proposals, Site, require};
use crate::spark::Side;
use crate::syntax::Edit;

pub fn propose(site: &Site<'_>) -> Proposals {
    let keys = [site.node.keys(Side::Left), site.node.keys(Side::Right)].concat();
    let span = keys.iter().find_map(|key| key.random()).ok_or("its key holds no random number")?;
    let around = site.outline.blocks.iter().filter(|block| {
        block.select.span.contains(span) || block.distribute_by.is_some_and(|clause| clause.contains(span))
    });
    let block = around.max_by_key(|block| block.select.span.start).ok_or("the random number is not in a SELECT")?;
    let in_items = block.select.items.iter().any(|item| item.expr.span.contains(span));
    require(!block.grouped, "the random number is in a SELECT that aggregates; draw it in a subquery")?;
    let mut columns = stored_columns(
        if in_items || block.select.span.contains(span) { &block.visible } else { &block.results },
        site.source.dialect,
    );
    require(!columns.is_empty(), "no stored column is in reach to tell the rows apart")?;
    // Two salts over the same rows must not come out equal.
    let earlier = site.source.filled.matches("1000000) / 1e6").count();
    columns.extend((earlier > 0).then(|| earlier.to_string()));
    let salt = render(include_str!("../../sql/safe_salt.sql"), "", &[("columns", &columns.join(", "))]);
    Ok(vec![Proposal::editing(
        vec![Edit::replace(span, salt)],
        "replace rand() by a hash of the row, which a retried task repeats",
    )])
}
