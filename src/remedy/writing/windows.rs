//! What the two window rewrites share: the calls over one window, moved with their input into a subquery.

use super::keys::{bracketed, is_any_key, own_constants};
use super::relocation::Relocation;
use super::require_editable;
use crate::query::expr::WindowShape;
use crate::query::outline::PREFIX;
use crate::query::outline::{Block, WrittenCall};
use crate::query::{Op, Operator};
use crate::remedy::{Declined, Heavy, Site, require};
use crate::syntax::ast::Window;
use crate::syntax::{Edit, Span};

pub struct WindowCall<'a> {
    pub written: &'a WrittenCall,
    pub shape: &'a WindowShape,
    /// The call without its `OVER`, reading from `s`.
    pub function: String,
    /// The column that will hold its result.
    pub name: String,
}

pub struct WindowRewrite<'a> {
    site: &'a Site<'a>,
    pub block: &'a Block,
    pub window: &'a Window,
    pub relocation: Relocation<'a>,
    /// From the first table to the end of `WHERE`.
    source: Span,
    pub calls: Vec<WindowCall<'a>>,
    /// The partition keys, reading from `s`.
    pub keys: Vec<String>,
    /// The hot keys, with their positions among the site's and their constants.
    pub hot: Vec<(usize, &'a Heavy, Vec<Option<String>>)>,
}

impl<'a> WindowRewrite<'a> {
    pub fn of(site: &'a Site<'a>) -> Result<Self, Declined> {
        let (Operator::Window(planned), Some(block)) = (&site.node.op, site.node.block) else {
            return Err("it is not a window".into());
        };
        let block = &site.outline.blocks[block];
        require_editable(block)?;
        require(!block.grouped, "its SELECT also aggregates")?;
        require(
            block.select.qualify.is_none(),
            "QUALIFY needs the window in its own SELECT; filter in an outer query instead",
        )?;
        require(!site.heavy.is_empty(), "no key is hot")?;
        let from = block.select.from.as_ref().ok_or("it reads no table")?.span();
        require(!block.is_branch, "this window is already the result of a rewrite")?;
        let source = block.select.filter.as_ref().map_or(from, |filter| from.to(filter.span));
        let repeatable =
            site.node.inputs[0].is_repeatable() && site.node.op.expressions().iter().all(|operand| operand.is_stable());
        require(repeatable, "it would read its input twice, and the two readings could differ")?;
        let generates = site.node.inputs[0].find(&mut |node| {
            (matches!(node.op, Operator::Generate(_))
                && block.select.span.contains(node.span)
                && !source.contains(node.span))
            .then_some(())
        });
        require(generates.is_none(), "its SELECT also generates rows")?;

        let relocation = Relocation::new(site, block, &block.visible, &[source]);
        let defines = |written: &&WrittenCall| {
            planned.calls.iter().any(|call| matches!(call.output.origin, crate::query::column::Origin::Computed(span) if span == written.span))
        };
        let first_uses: Vec<_> = block.windows.iter().filter(defines).collect();
        let mut calls: Vec<WindowCall<'a>> = Vec::new();
        for written in
            block.windows.iter().filter(|written| first_uses.iter().any(|first| first.bound == written.bound))
        {
            let (Op::Window(shape), Some(over)) = (&written.bound.op, &written.call.over) else { continue };
            let function = relocation.rewritten(Span::new(written.span.start, over.span.start), |_| "s")?;
            require(!function.contains("--"), "a comment stands inside the call")?;
            calls.push(WindowCall {
                written,
                shape,
                function: function.trim_end().into(),
                name: site.fresh(&format!("window{}", calls.len() + 1)),
            });
        }
        let first = calls.first().ok_or("its calls cannot be found in the text")?;
        let (window, bound) = (first.written.call.over.as_ref().ok_or("it has no window")?, &first.written.bound.args);
        let bound_keys = &bound[bound.len() - first.shape.directions.len() - first.shape.partition_keys..];
        require(window.partition_by.len() == planned.partition_by.len(), "it is partitioned by a constant")?;
        let key = |(key, bound): (&crate::syntax::ast::Expr, _)| {
            relocation.rewritten(key.span, |_| "s").map(|text| bracketed(text, bound))
        };
        let keys = window.partition_by.iter().zip(bound_keys).map(key).collect::<Result<_, _>>()?;
        let hot: Vec<_> = site
            .heavy
            .iter()
            .enumerate()
            .filter_map(|(at, key)| Some((at, key, own_constants(&key.values, &site.key_types())?)))
            .collect();
        require(!hot.is_empty(), "its hot keys cannot be written as constants")?;
        require(!relocation.exposed.is_empty(), "it reads no column")?;
        Ok(Self { site, block, window, relocation, source, calls, keys, hot })
    }

    /// Renders a template, with the values that both rewrites use, around the input.
    pub fn edits(&self, template: &str, part: &str, values: &[(&str, &str)]) -> Result<Vec<Edit>, Declined> {
        let site = self.site;
        let (rows, alias, columns) =
            (site.fresh("rows"), site.fresh("windowed"), self.relocation.select_list(&self.block.visible));
        let numbered = |form: fn(&str, usize) -> String, separator| {
            self.keys.iter().enumerate().map(|(at, key)| form(key, at + 1)).collect::<Vec<_>>().join(separator)
        };
        // A window with no PARTITION BY has one key, the same for all rows.
        let or = |text: String, otherwise: &str| if self.keys.is_empty() { otherwise.into() } else { text };
        let hot = if self.keys.is_empty() {
            "true".into()
        } else {
            is_any_key(
                &self.keys,
                &self.hot.iter().map(|(.., constants)| constants.clone()).collect::<Vec<_>>(),
                &site.key_types(),
            )
        };
        let named_keys = or(numbered(|key, n| format!("{key} AS {PREFIX}key{n}"), ", "), "true AS unskew_key");
        let (same_key, keys) =
            (or(numbered(|key, n| format!("{key} <=> t.{PREFIX}key{n}"), " AND "), "true"), self.key_list());
        let common = [
            ("rows", &rows),
            ("alias", &alias),
            ("source_columns", &columns),
            ("hot", &hot),
            ("named_keys", &named_keys),
            ("same_key", &same_key),
            ("keys", &keys),
        ];
        let values: Vec<(&str, &str)> = common
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .chain([("source", super::KEPT)])
            .chain(values.iter().copied())
            .collect();
        let replaced: Vec<Span> = self.calls.iter().map(|call| call.written.span).collect();
        let results =
            self.calls.iter().map(|call| Edit::replace(call.written.span, format!("{alias}.{}", call.name))).collect();
        Ok([
            site.surround(self.source, &[self.source], &super::render(template, part, &values)),
            results,
            self.relocation.redirect(&alias, &replaced)?,
        ]
        .concat())
    }

    pub fn key_list(&self) -> String {
        if self.keys.is_empty() { "true".into() } else { self.keys.join(", ") }
    }
}
