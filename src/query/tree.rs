//! The relational tree. After the last pass it also holds Spark's exchanges and join strategies.

use std::sync::Arc;

use super::TableInfo;
use super::column::{Col, Gap, unique};
use super::expr::{Expr, Op, columns_of};
use crate::spark::aggregates::{Aggregate, WindowFunction};
use crate::spark::splits::Packing;
use crate::spark::{DataType, JoinKind, Side};
use crate::syntax::Span;
use crate::syntax::ast::Frame;

#[derive(Debug, Clone)]
pub struct Node {
    pub op: Operator,
    pub inputs: Vec<Node>,
    /// Every column in reach; after pruning, those that are needed further up.
    pub output: Vec<Col>,
    pub span: Span,
    /// The query block that it comes from, by its number in the outline.
    pub block: Option<usize>,
    /// Equal for finished trees that compute the same thing, column for column.
    pub signature: u64,
}

#[derive(Debug, Clone)]
pub enum Operator {
    Scan(Scan),
    /// A table that an earlier statement wrote: that statement's plan, and our columns paired with its.
    Written {
        plan: Arc<Node>,
        columns: Vec<(Col, Col)>,
        buckets: Option<(Vec<Col>, usize)>,
    },
    Values {
        columns: Vec<Col>,
        rows: Vec<Vec<Expr>>,
    },
    Range {
        column: Col,
        start: i64,
        end: i64,
        step: i64,
        tasks: usize,
    },
    Filter(Vec<Expr>),
    /// Adds computed columns.
    Extend(Vec<(Col, Expr)>),
    /// Repeats each row once for each variant, which fills the added columns.
    Expand {
        columns: Vec<Col>,
        variants: Vec<Vec<Expr>>,
    },
    Generate(Generate),
    Join(Join),
    Aggregate {
        groups: Vec<Col>,
        calls: Vec<AggregateCall>,
    },
    Window(Window),
    /// Each input's columns, in the order of `columns`.
    Union {
        columns: Vec<Col>,
        sources: Vec<Vec<Col>>,
    },
    Sort(Vec<SortKey>),
    Limit {
        count: Option<u64>,
        offset: u64,
        order: Vec<SortKey>,
    },
    Exchange(Exchange),
    /// Merges tasks without a shuffle.
    Coalesce(usize),
    /// A join hint on its way up to the nearest join.
    Hint(Hint),
    Write {
        table: String,
        columns: Vec<Col>,
        partition_by: Vec<Col>,
    },
    /// Rows that we cannot work out, with the columns that it adds.
    Unknown(Gap, Vec<Col>),
}

#[derive(Debug, Clone)]
pub struct Scan {
    pub table: Arc<TableInfo>,
    pub columns: Vec<Col>,
    /// A copy of the filter above, for skipping folders and row groups.
    pub filters: Vec<Expr>,
    pub packing: Packing,
    pub buckets: Option<(Vec<Col>, usize)>,
}

#[derive(Debug, Clone)]
pub struct Generate {
    pub source: Expr,
    pub position: Option<Col>,
    /// The element, or else one column for each of its fields.
    pub columns: Vec<Col>,
    pub unpacks: bool,
    pub outer: bool,
}

#[derive(Debug, Clone)]
pub struct Join {
    pub kind: JoinKind,
    /// Once the keys are chosen, only what remains to be tested on each pair.
    pub condition: Vec<Expr>,
    pub keys: Vec<KeyPair>,
    /// Comes from `NOT IN`.
    pub null_aware: bool,
    /// The result of an existence join.
    pub marker: Option<Col>,
    pub hints: [Option<Hint>; 2],
    pub strategy: Strategy,
}

#[derive(Debug, Clone)]
pub struct KeyPair {
    pub sides: [Expr; 2],
    pub null_safe: bool,
    /// The equality in the outline, and whether its operands stand the other way round.
    pub written: Option<(usize, bool)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Shuffle,
    Broadcast(Side),
    Cartesian,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hint {
    pub broadcast: bool,
    /// The hint's name in the text.
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct AggregateCall {
    pub output: Col,
    pub function: Aggregate,
    /// None for `count(*)`.
    pub args: Vec<Col>,
    pub distinct: bool,
}

#[derive(Debug, Clone)]
pub struct Window {
    pub partition_by: Vec<Col>,
    pub order_by: Vec<SortKey>,
    pub calls: Vec<WindowCall>,
}

#[derive(Debug, Clone)]
pub struct WindowCall {
    pub output: Col,
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub frame: Frame,
    pub ignore_nulls: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    pub column: Col,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Rows pass through an exchange unchanged; it says where Spark would move them, and in what form.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub distribution: Distribution,
    pub keys: Vec<Expr>,
    pub partitions: usize,
    pub cause: Cause,
    pub combine: Option<Combine>,
    /// A runtime filter may remove rows before they get here.
    pub may_be_pruned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Distribution {
    Hash,
    /// As `Hash`, but rows with a NULL in the key go round-robin.
    HashSpreadingNulls,
    RoundRobin,
    Range,
    Broadcast,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    Planner,
    /// `REPARTITION` or `DISTRIBUTE BY`; AQE leaves a stated count alone.
    User {
        counted: bool,
    },
    Rebalance,
    /// The table is stored in these buckets, so nothing moves.
    Buckets,
}

/// What each map task does to its rows before it sends them.
#[derive(Debug, Clone, Default)]
pub struct Combine {
    pub groups: Vec<Col>,
    /// Each group keeps up to this many whole rows; without it, each becomes one row of buffers.
    pub keeps: Option<u64>,
    pub buffers: Vec<DataType>,
    /// Columns of which a buffer holds one value, every value, and every distinct value.
    pub sampled: Vec<Col>,
    pub listed: Vec<Col>,
    pub deduplicated: Vec<Col>,
}

impl Join {
    pub fn new(kind: JoinKind, condition: Vec<Expr>) -> Self {
        Self {
            kind,
            condition,
            keys: Vec::new(),
            null_aware: false,
            marker: None,
            hints: [None; 2],
            strategy: Strategy::Shuffle,
        }
    }

    pub fn key_exprs(&self, side: Side) -> Vec<Expr> {
        self.keys.iter().map(|pair| pair.sides[side.index()].clone()).collect()
    }
}

impl Exchange {
    pub fn new(distribution: Distribution, keys: Vec<Expr>, partitions: usize, cause: Cause) -> Self {
        Self { distribution, keys, partitions, cause, combine: None, may_be_pruned: false }
    }
}

pub fn exprs_of<'a>(columns: impl IntoIterator<Item = &'a Col>) -> Vec<Expr> {
    columns.into_iter().map(Expr::from).collect()
}

impl Operator {
    /// The columns that first exist here.
    pub fn defined(&self) -> Vec<Col> {
        match self {
            Self::Scan(Scan { columns, .. })
            | Self::Values { columns, .. }
            | Self::Expand { columns, .. }
            | Self::Union { columns, .. }
            | Self::Unknown(_, columns) => columns.clone(),
            Self::Written { columns, .. } => columns.iter().map(|(ours, _)| ours.clone()).collect(),
            Self::Range { column, .. } => vec![column.clone()],
            Self::Extend(computed) => computed.iter().map(|(column, _)| column.clone()).collect(),
            Self::Generate(generate) => generate.position.iter().chain(&generate.columns).cloned().collect(),
            Self::Join(join) => join.marker.iter().cloned().collect(),
            Self::Aggregate { calls, .. } => calls.iter().map(|call| call.output.clone()).collect(),
            Self::Window(window) => window.calls.iter().map(|call| call.output.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// Everything that it evaluates on its inputs, in a fixed order.
    pub fn expressions(&self) -> Vec<Expr> {
        let ordering = |keys: &[SortKey]| exprs_of(keys.iter().map(|key| &key.column));
        match self {
            Self::Filter(terms) => terms.clone(),
            Self::Extend(computed) => computed.iter().map(|(_, expr)| expr.clone()).collect(),
            Self::Values { rows, .. } | Self::Expand { variants: rows, .. } => rows.concat(),
            Self::Generate(generate) => vec![generate.source.clone()],
            Self::Join(join) => {
                [join.key_exprs(Side::Left), join.key_exprs(Side::Right), join.condition.clone()].concat()
            }
            Self::Aggregate { groups, calls } => {
                exprs_of(groups.iter().chain(calls.iter().flat_map(|call| &call.args)))
            }
            Self::Window(window) => [
                exprs_of(&window.partition_by),
                ordering(&window.order_by),
                window.calls.iter().flat_map(|call| call.args.clone()).collect(),
            ]
            .concat(),
            Self::Union { sources, .. } => exprs_of(sources.iter().flatten()),
            Self::Sort(order) | Self::Limit { order, .. } => ordering(order),
            Self::Exchange(exchange) => exchange.keys.clone(),
            Self::Write { columns, partition_by, .. } => exprs_of(columns.iter().chain(partition_by)),
            _ => Vec::new(),
        }
    }

    /// The expressions that can hold a subquery.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Filter(terms)
            | Self::Join(Join { condition: terms, .. })
            | Self::Exchange(Exchange { keys: terms, .. }) => terms.iter_mut().collect(),
            Self::Extend(computed) => computed.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Generate(generate) => vec![&mut generate.source],
            _ => Vec::new(),
        }
    }

    pub fn used(&self) -> Vec<Col> {
        columns_of(&self.expressions())
    }
}

impl Node {
    pub fn new(op: Operator, inputs: Vec<Node>, span: Span) -> Self {
        let passed: Vec<Col> = match &op {
            Operator::Aggregate { groups, .. } => groups.clone(),
            Operator::Union { .. } => Vec::new(),
            Operator::Join(join) if join.kind.only_filters() => inputs[0].output.clone(),
            _ => inputs.iter().flat_map(|input| input.output.clone()).collect(),
        };
        Self { output: [passed, op.defined()].concat(), op, inputs, span, block: None, signature: 0 }
    }

    pub fn empty(columns: Vec<Col>, span: Span) -> Self {
        Self::new(Operator::Values { columns, rows: Vec::new() }, Vec::new(), span)
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.op, Operator::Values { rows, .. } if rows.is_empty())
    }

    pub fn in_block(self, block: Option<usize>) -> Self {
        Self { block, ..self }
    }

    /// Puts an operator on top of this node.
    pub fn then(self, op: Operator, span: Span) -> Self {
        Self::new(op, vec![self], span)
    }

    pub fn filtered(self, terms: Vec<Expr>) -> Self {
        let span = self.span;
        if terms.is_empty() { self } else { self.then(Operator::Filter(terms), span) }
    }

    /// Makes the expression's values available as a column.
    pub fn materialize(&mut self, expr: &Expr, name: &str) -> Col {
        if let Some(column) = expr.as_column().filter(|column| self.output.contains(column)) {
            return column.clone();
        }
        let column = expr.define(name);
        if !matches!(&self.op, Operator::Extend(_) if expr.is_within(&self.inputs[0].output)) {
            self.update(|node| node.then(Operator::Extend(Vec::new()), expr.span));
        }
        if let Operator::Extend(computed) = &mut self.op {
            computed.push((column.clone(), expr.clone()));
        }
        self.output.push(column.clone());
        column
    }

    pub fn update(&mut self, change: impl FnOnce(Node) -> Node) {
        *self = change(std::mem::replace(self, Self::empty(Vec::new(), Span::default())));
    }

    /// The same operator over changed inputs.
    pub fn map_inputs(self, change: impl FnMut(Node) -> Node) -> Self {
        Self::new(self.op, self.inputs.into_iter().map(change).collect(), self.span).in_block(self.block)
    }

    /// Removes and returns the join hint that would rise out of this node.
    pub fn take_hint(&mut self) -> Option<Hint> {
        match (&self.op, &mut self.inputs[..]) {
            (Operator::Hint(hint), _) => {
                let hint = *hint;
                self.update(|mut node| node.inputs.remove(0));
                Some(self.take_hint().filter(|inner| inner.broadcast && !hint.broadcast).unwrap_or(hint))
            }
            (_, [only]) => only.take_hint(),
            _ => None,
        }
    }

    pub fn find<'a, T>(&'a self, probe: &mut impl FnMut(&'a Node) -> Option<T>) -> Option<T> {
        probe(self).or_else(|| self.inputs.iter().find_map(|input| input.find(probe)))
    }

    /// This node and all beneath it, inputs first.
    pub fn descendants(&self) -> Vec<&Node> {
        fn collect<'a>(node: &'a Node, found: &mut Vec<&'a Node>) {
            node.inputs.iter().for_each(|input| collect(input, found));
            found.push(node);
        }
        let mut found = Vec::new();
        collect(self, &mut found);
        found
    }

    /// The plans of the scalar subqueries that this tree evaluates, innermost first.
    pub fn subqueries(&self) -> Vec<Arc<Node>> {
        let mut found: Vec<Arc<Node>> = Vec::new();
        for expr in self.descendants().iter().flat_map(|node| node.op.expressions()) {
            expr.find(&mut |inner| {
                if let Op::Subquery(subquery) = &inner.op {
                    found.extend(subquery.plan.subqueries().into_iter().chain([subquery.plan.clone()]));
                }
                None::<()>
            });
        }
        let signatures = unique(found.iter().map(|plan| plan.signature));
        signatures
            .into_iter()
            .filter_map(|signature| found.iter().find(|plan| plan.signature == signature).cloned())
            .collect()
    }

    pub fn as_join(&self) -> Option<&Join> {
        if let Operator::Join(join) = &self.op { Some(join) } else { None }
    }

    /// What this operation brings together, evaluated on one of its inputs.
    pub fn keys(&self, side: Side) -> Vec<Expr> {
        match &self.op {
            Operator::Join(join) => join.key_exprs(side),
            Operator::Aggregate { groups: keys, .. }
            | Operator::Window(Window { partition_by: keys, .. })
            | Operator::Write { partition_by: keys, .. } => exprs_of(keys),
            Operator::Exchange(_) | Operator::Sort(_) => self.op.expressions(),
            _ => Vec::new(),
        }
    }

    pub fn as_exchange(&self) -> Option<&Exchange> {
        if let Operator::Exchange(exchange) = &self.op { Some(exchange) } else { None }
    }

    /// What keeps us from knowing which rows come out of this operator.
    pub fn gap(&self) -> Option<Gap> {
        match &self.op {
            Operator::Unknown(gap, _) => Some(gap.clone()),
            Operator::Written { plan, .. } => plan.find(&mut Node::gap),
            Operator::Generate(generate) => generate.source.gap(),
            Operator::Aggregate { groups, .. } => groups.iter().find_map(|group| group.gap.clone()),
            Operator::Join(join) => join.keys.iter().flat_map(|pair| &pair.sides).find_map(Expr::gap),
            _ => None,
        }
    }

    /// Whether a second evaluation is sure to select the same rows.
    pub fn is_repeatable(&self) -> bool {
        let chooses_rows_freely = |node: &Node| match &node.op {
            Operator::Limit { .. } | Operator::Unknown(..) => true,
            Operator::Filter(_) | Operator::Join(_) | Operator::Generate(_) => {
                !node.op.expressions().iter().all(Expr::is_stable)
            }
            Operator::Aggregate { groups, .. } => groups.iter().any(|group| !group.stable),
            _ => false,
        };
        self.find(&mut |node| chooses_rows_freely(node).then_some(())).is_none()
    }

    /// Columns whose values no two rows share, where the query itself guarantees that.
    pub fn unique_key(&self) -> Option<&[Col]> {
        match &self.op {
            Operator::Aggregate { groups, .. } => Some(groups),
            Operator::Filter(_)
            | Operator::Extend(_)
            | Operator::Exchange(_)
            | Operator::Window(_)
            | Operator::Limit { .. } => self.inputs[0].unique_key(),
            Operator::Join(join) if join.kind.only_filters() => self.inputs[0].unique_key(),
            _ => None,
        }
    }

    /// The node that makes a column.
    pub fn definer(&self, column: &Col) -> Option<&Node> {
        self.find(&mut |node| node.op.defined().contains(column).then_some(node))
    }
}
