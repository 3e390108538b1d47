//! Binds one `SELECT`, clause by clause in the order that SQL evaluates them.

use super::aggregate::Grouping;
use super::naming::automatic_name;
use super::relation::generator_call;
use super::scope::{Context, Scope};
use super::{Binder, Bound, window};
use crate::error::Result;
use crate::query::column::unique;
use crate::query::outline::{Block, Named};
use crate::query::{Expr, Node, Op, Operator};
use crate::spark::Value;
use crate::spark::types::same_name;
use crate::syntax::ast::{self, ExprKind, Select};

/// CTEs are expanded at each use, so a short text can stand for a vast plan.
const MAX_BLOCKS: usize = 5000;

type Items = Vec<(String, Expr)>;

/// The keys of the clauses that follow a `SELECT`. A number is a position only in `ORDER BY`.
#[derive(Clone, Copy, Default)]
pub(super) struct Trailing<'a> {
    pub order_by: &'a [ast::Ordering],
    pub distribute_by: &'a [ast::Expr],
}

/// `GROUP BY 2` and `ORDER BY 2` mean the second item.
pub(super) fn ordinal(expr: &ast::Expr) -> Option<usize> {
    match &expr.kind {
        ExprKind::Literal(Value::Int(position), crate::spark::DataType::Int) => Some(*position as usize),
        _ => None,
    }
}

pub(super) fn is_aggregating(expr: &Expr) -> bool {
    expr.any(|inner| matches!(inner.op, Op::Aggregate { .. } | Op::Grouping))
}

impl Binder<'_> {
    /// Also binds the query's `ORDER BY` and `DISTRIBUTE BY` keys, which may use columns that are not selected.
    pub(super) fn select(
        &mut self,
        select: &Select,
        trailing: Trailing<'_>,
        outer: Option<&Context<'_>>,
    ) -> Result<(Bound, Vec<Expr>)> {
        let number = self.outline.blocks.len();
        if number == MAX_BLOCKS {
            return Err(self.error(
                select.keyword,
                format!("with its CTEs and views expanded, the script has over {MAX_BLOCKS} SELECTs; plan it in parts"),
            ));
        }
        self.outline.blocks.push(Block { select: select.clone(), ..Block::default() });
        let block = Some(number);
        let mut from = match &select.from {
            Some(relation) => self.relation(relation, number, outer)?,
            None => Bound {
                plan: Node::new(
                    Operator::Values { columns: Vec::new(), rows: vec![Vec::new()] },
                    Vec::new(),
                    select.span,
                ),
                scope: Scope::default(),
            },
        };
        self.outline.blocks[number].visible = from.scope.names.clone();
        if let Some(filter) = &select.filter {
            let terms = self.conditions(filter, None, &Context::new(&from, block, outer))?;
            from.plan.update(|plan| plan.filtered(terms));
        }
        let items = self.items(select, &mut from, block, outer)?;
        let context = Context::new(&from, block, outer);
        let keys = self.group_keys(select, &items, &context)?;
        // A name in HAVING means a grouping column before it means an alias.
        let is_key =
            |name: &str| keys.iter().any(|key| key.as_column().is_some_and(|column| same_name(&column.name, name)));
        let having_aliases: Items = items.iter().filter(|(name, _)| !is_key(name)).cloned().collect();
        let mut exprs: Vec<Expr> = items.iter().map(|(_, value)| value.clone()).collect();
        for (clause, aliases, aliases_first) in
            [(&select.having, &having_aliases, true), (&select.qualify, &items, false)]
        {
            let test = clause
                .as_ref()
                .map(|test| self.expression(test, &context.with_aliases(aliases, aliases_first)))
                .transpose()?;
            exprs.push(test.map_or(Expr::truth(true), |test| self.typing(test.span).condition(test)));
        }
        for key in trailing.order_by {
            exprs.push(self.item_or_expression(&key.expr, &items, &context.with_aliases(&items, true))?);
        }
        exprs.extend(self.expressions(trailing.distribute_by, &context.with_aliases(&items, true))?);
        let mut plan = from.plan;
        if select.group_by.is_some() || exprs.iter().any(is_aggregating) {
            self.outline.blocks[number].grouped = true;
            let span = select.group_by.as_ref().map_or(select.keyword, |group| group.span);
            let sets = select.group_by.as_ref().and_then(|group| group.sets.as_deref());
            plan = self.aggregate(plan, Grouping { keys: &keys, sets, span, block }, &mut exprs)?;
        }
        plan = plan.filtered(exprs.remove(items.len()).conjuncts());
        plan = window::extract(plan, &mut exprs, block, self.source);
        plan = plan.filtered(exprs.remove(items.len()).conjuncts());
        let names: Vec<Named> = items
            .iter()
            .zip(&exprs)
            .map(|((name, _), value)| Named::bare(name, plan.materialize(value, name)))
            .collect();
        let selected = |inner: &Expr| {
            Some(Expr::from(&names[exprs[..items.len()].iter().position(|value| value == inner)?].column))
        };
        let trailing: Vec<Expr> = exprs[items.len()..].iter().map(|key| key.replaced(&mut { selected })).collect();
        let starred = select.items.iter().any(|item| matches!(item.expr.kind, ExprKind::Star { .. }));
        let scope = Scope { names, open: from.scope.open.filter(|_| starred) };
        if select.distinct {
            plan = distinct(plan, &scope, select.keyword).in_block(block);
            if let Some(key) = trailing.iter().find(|key| !key.is_within(&plan.output)) {
                return Err(self.error(
                    key.span,
                    "with DISTINCT, only selected columns can be ordered by; add it to the select list",
                ));
            }
        }
        self.outline.blocks[number].results = scope.names.clone();
        Ok((self.select_hints(select, Bound { plan, scope }, number)?, trailing))
    }

    fn items(
        &mut self,
        select: &Select,
        from: &mut Bound,
        block: Option<usize>,
        outer: Option<&Context<'_>>,
    ) -> Result<Items> {
        let mut items = Items::new();
        for item in &select.items {
            let context = Context::new(from, block, outer);
            if let ExprKind::Star { .. } = item.expr.kind {
                items.extend(self.star(&item.expr, true, &context)?);
            } else if let Some(call) = generator_call(&item.expr) {
                let args = self.expressions(&call.arguments, &context)?;
                let generated = self.generate(&mut from.plan, call, args, &item.aliases, false, item.expr.span);
                items.extend(
                    generated.into_iter().map(|named| (named.name, Expr::from(&named.column).at(item.expr.span))),
                );
            } else {
                let value = self.expression(&item.expr, &context.with_aliases(&items, false))?;
                items.push((
                    item.aliases
                        .first()
                        .map_or_else(|| automatic_name(&item.expr, self.source), |alias| alias.text.clone()),
                    value,
                ));
            }
        }
        Ok(items)
    }

    pub(super) fn item_or_expression(
        &mut self,
        expr: &ast::Expr,
        items: &[(String, Expr)],
        context: &Context<'_>,
    ) -> Result<Expr> {
        let Some(position) = ordinal(expr) else { return self.expression(expr, context) };
        let item = position.checked_sub(1).and_then(|at| items.get(at)).map(|(_, value)| value.clone());
        let unknown = context.scope.open.clone().map(|gap| Expr::opaque(gap, Vec::new(), false));
        item.or(unknown).ok_or_else(|| {
            self.error(
                expr.span,
                format!("there is no select item {position}; use a position from 1 to {}", items.len()),
            )
        })
    }

    fn group_keys(&mut self, select: &Select, items: &Items, context: &Context<'_>) -> Result<Vec<Expr>> {
        let Some(group) = &select.group_by else { return Ok(Vec::new()) };
        if group.all {
            return Ok(items
                .iter()
                .map(|(_, value)| value.clone())
                .filter(|value| !is_aggregating(value) && !value.any(|inner| matches!(inner.op, Op::Window(_))))
                .collect());
        }
        let keys =
            group.keys.iter().map(|key| self.item_or_expression(key, items, &context.with_aliases(items, false)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        match keys.iter().find(|key| is_aggregating(key)) {
            Some(key) => Err(self.error(key.span, "an aggregate cannot be grouped by; take it out of GROUP BY")),
            None => Ok(keys),
        }
    }
}

pub(super) fn distinct(plan: Node, scope: &Scope, span: crate::syntax::Span) -> Node {
    let plan = match &scope.open {
        Some(gap) => plan.then(Operator::Unknown(gap.clone(), Vec::new()), span),
        None => plan,
    };
    plan.then(Operator::Aggregate { groups: unique(scope.columns()), calls: Vec::new() }, span)
}
