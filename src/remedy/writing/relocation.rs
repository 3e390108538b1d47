//! Moves part of a `FROM` into a subquery, and points the rest of the `SELECT` at that subquery's columns.

use super::{qualified, wrapped};
use crate::query::Col;
use crate::query::outline::{Block, Named, Reference};
use crate::remedy::{Declined, Site, require};
use crate::spark::types::same_name;
use crate::syntax::literal::identifier;
use crate::syntax::{Edit, Span};

/// A column that the subquery offers, under a name that no other of its columns has.
pub struct Exposed {
    pub named: Named,
    pub name: String,
}

pub struct Relocation<'a> {
    site: &'a Site<'a>,
    block: &'a Block,
    /// The mentions of those columns outside the text that is kept as it is.
    references: Vec<&'a Reference>,
    pub exposed: Vec<Exposed>,
}

impl<'a> Relocation<'a> {
    /// `names` are what the moved text offers; `kept` are its ranges.
    pub fn new(site: &'a Site<'a>, block: &'a Block, names: &[Named], kept: &[Span]) -> Self {
        let is_outside = |span: Span| !kept.iter().any(|kept| kept.contains(span));
        let is_offered = |column: &Col| names.iter().any(|named| named.column == *column);
        let references: Vec<_> = block
            .references
            .iter()
            .filter(|reference| is_outside(reference.span) && is_offered(&reference.column))
            .collect();
        let starred = block.stars.iter().flat_map(|star| &star.columns).map(|named| &named.column);
        let used: Vec<&Col> = references.iter().map(|reference| &reference.column).chain(starred).collect();
        let mut exposed: Vec<Exposed> = Vec::new();
        for named in names.iter().filter(|named| used.contains(&&named.column)) {
            let prefixed = format!("{}_{}", named.qualifier.last().map_or("other", String::as_str), named.name);
            let candidates =
                [named.name.clone(), prefixed.clone()].into_iter().chain((2..).map(|n| format!("{prefixed}_{n}")));
            let is_free = |name: &String| {
                !exposed.iter().any(|other| same_name(&other.name, name))
                    && (*name == named.name || !block.visible.iter().any(|other| same_name(&other.name, name)))
            };
            let name = candidates
                .into_iter()
                .find(is_free)
                .filter(|_| !exposed.iter().any(|other| other.named.column == named.column));
            exposed.extend(name.map(|name| Exposed { named: named.clone(), name }));
        }
        Self { site, block, references, exposed }
    }

    pub fn name_of(&self, column: &Col) -> Option<String> {
        self.exposed.iter().find(|exposed| exposed.named.column == *column).map(|exposed| identifier(&exposed.name))
    }

    /// The select list that offers those of the columns that are among `names`.
    pub fn select_list(&self, names: &[Named]) -> String {
        let item = |exposed: &Exposed| {
            let named = names.iter().find(|named| named.column == exposed.named.column)?;
            Some(if exposed.name == named.name {
                qualified(named)
            } else {
                format!("{} AS {}", qualified(named), identifier(&exposed.name))
            })
        };
        wrapped(&self.exposed.iter().filter_map(item).collect::<Vec<_>>(), ", ")
    }

    /// Text of the query, with each of these columns read from the table that `alias` names for it.
    pub fn rewritten(&self, span: Span, alias: impl Fn(&Col) -> &'static str) -> Result<String, Declined> {
        let inner =
            self.site.outline.blocks.iter().any(|block| block.select.span.end > 0 && span.contains(block.select.span));
        require(
            !inner && !self.block.stars.iter().any(|star| span.contains(star.span)),
            "an expression that it would move holds a subquery or a *",
        )?;
        let mut references: Vec<_> = self.references.iter().filter(|reference| span.contains(reference.span)).collect();
        references.sort_by_key(|reference| reference.span);
        references.dedup_by_key(|reference| reference.span);
        let (mut text, mut copied) = (String::new(), span.start);
        for reference in references {
            text += &format!(
                "{}{}.{}",
                self.site.quote(Span::new(copied, reference.span.start))?,
                alias(&reference.column),
                self.name_of(&reference.column).unwrap_or_default()
            );
            copied = reference.span.end;
        }
        Ok(text + &self.site.quote(Span::new(copied, span.end))?)
    }

    /// Whether anything outside `replaced` needs the column.
    pub fn is_needed_outside(&self, column: &Col, replaced: &[Span]) -> bool {
        let mentioned = |reference: &&Reference| {
            reference.column == *column && !replaced.iter().any(|span| span.contains(reference.span))
        };
        self.references.iter().any(mentioned)
            || self.block.stars.iter().any(|star| star.columns.iter().any(|named| named.column == *column))
    }

    /// Edits that make everything outside `replaced` read from the subquery. Result columns keep their names.
    pub fn redirect(&self, alias: &str, replaced: &[Span]) -> Result<Vec<Edit>, Declined> {
        let moved = |column: &Col, name: &str, is_item: bool| {
            let exposed = self.exposed.iter().find(|exposed| exposed.named.column == *column)?;
            Some(match (same_name(&exposed.name, name), is_item) {
                (true, _) => format!("{alias}.{}", identifier(name)),
                (false, true) => format!("{alias}.{} AS {}", identifier(&exposed.name), identifier(name)),
                (false, false) => format!("{alias}.{}", identifier(&exposed.name)),
            })
        };
        let mut edits: Vec<Edit> = Vec::new();
        for reference in
            self.references.iter().filter(|reference| !replaced.iter().any(|span| span.contains(reference.span)))
        {
            let is_item =
                self.block.select.items.iter().any(|item| item.aliases.is_empty() && item.expr.span == reference.span);
            let is_bare = same_name(self.site.source.text(reference.span).trim_matches('`'), &reference.name);
            let still_resolves = is_bare
                && self.name_of(&reference.column).is_some_and(|name| same_name(&name, &identifier(&reference.name)));
            if !still_resolves && !edits.iter().any(|edit| edit.span == reference.span) {
                edits.extend(
                    moved(&reference.column, &reference.name, is_item).map(|text| Edit::replace(reference.span, text)),
                );
            }
        }
        for star in self
            .block
            .stars
            .iter()
            .filter(|star| star.columns.iter().any(|named| self.name_of(&named.column).is_some()))
        {
            require(star.is_item, "a * inside an expression would change its columns")?;
            let spelled = star
                .columns
                .iter()
                .map(|named| moved(&named.column, &named.name, true).unwrap_or_else(|| qualified(named)));
            edits.push(Edit::replace(star.span, wrapped(&spelled.collect::<Vec<_>>(), ", ")));
        }
        Ok(edits)
    }
}
