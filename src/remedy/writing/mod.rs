//! What the rewrites share: templates, quoting, key tests, salts, and moving part of a query into a subquery.

pub mod added_key;
pub mod keys;
pub mod partials;
pub mod relocation;
pub mod salts;
pub mod windows;

use super::{Declined, Site, require};
use crate::query::outline::{Block, Factor, Named, PREFIX};
pub use crate::syntax::template::{indented, render, wrapped};
use crate::syntax::{Dialect, Edit, Span};

/// Stands in a template for text that stays where it is.
pub const KEPT: &str = "\0";

/// A name as SQL, with its table's.
pub fn qualified(named: &Named) -> String {
    qualified_in(Dialect::Spark, named)
}

pub fn qualified_in(dialect: Dialect, named: &Named) -> String {
    dialect.path(named.qualifier.last().into_iter().chain([&named.name]))
}

impl Site<'_> {
    /// The user's text, placeholders and all. It will be indented, which must not change a string in it.
    pub(super) fn quote(&self, span: Span) -> Result<String, Declined> {
        let text = self.source.quote(span).ok_or("the edit would fall inside a placeholder")?;
        require(
            !crate::syntax::edit::has_multiline_token(self.source, span),
            "a string or name that it would copy spans several lines",
        )?;
        Ok(text.into())
    }

    /// A name that the text does not use yet.
    pub(super) fn fresh(&self, stem: &str) -> String {
        let text = self.source.filled.to_lowercase();
        (1..)
            .map(|n| if n == 1 { format!("{PREFIX}{stem}") } else { format!("{PREFIX}{stem}_{n}") })
            .find(|name| !text.contains(name))
            .unwrap_or_default()
    }

    /// Edits that put a rendered template around ranges of text, which stand where it has [`KEPT`].
    pub(super) fn surround(&self, whole: Span, kept: &[Span], rendered: &str) -> Vec<Edit> {
        let rendered = indented(rendered, self.source.indentation(whole));
        let starts = [whole.start].into_iter().chain(kept.iter().map(|span| span.end));
        let gaps =
            starts.zip(kept.iter().map(|span| span.start).chain([whole.end])).map(|(start, end)| Span::new(start, end));
        gaps.zip(rendered.split(KEPT)).map(|(gap, text)| Edit::replace(gap, text)).collect()
    }

    /// The name under which a table is known once it is wrapped in a subquery.
    pub(super) fn alias_for(&self, factor: &Factor, stem: &str) -> String {
        factor.name.as_deref().map_or_else(|| self.fresh(stem), |name| self.source.dialect.identifier(name))
    }

    pub(super) fn hint(&self, block: &Block, hint: &str) -> Edit {
        Edit::insert(block.select.keyword.end, format!(" {hint}"))
    }
}

/// Spark fails when it pushes a select list with a correlated subquery into a union.
pub fn require_union_allowed(site: &Site<'_>) -> Result<(), Declined> {
    let blocks = || site.outline.blocks.iter();
    let is_selected = |inner: &Block| {
        blocks().flat_map(|block| &block.select.items).any(|item| item.expr.span.contains(inner.select.span))
    };
    require(
        !blocks().any(|block| block.correlated && is_selected(block)),
        "a select list has a correlated subquery, which Spark cannot run over a union",
    )
}

/// The one guard for edits that change what a block's `FROM` offers.
pub fn require_editable(block: &Block) -> Result<(), Declined> {
    require(
        !block.has_unresolved,
        "its SELECT uses something that an edit could disturb, such as NATURAL, PIVOT, MERGE or _metadata",
    )?;
    require(!block.correlated, "its SELECT refers to the query around it")
}
