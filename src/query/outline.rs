//! Where things stand in the text and what they were bound to: the map that rewrites are drawn on.

use super::{Col, Expr};
use crate::spark::JoinKind;
use crate::syntax::Span;
use crate::syntax::ast::{Call, Select};

/// Names that rewrites introduce start with this.
pub const PREFIX: &str = "unskew_";

#[derive(Debug, Default)]
pub struct Outline {
    /// One for each use of each `SELECT`: a CTE that is used twice has two.
    pub blocks: Vec<Block>,
    pub equalities: Vec<Equality>,
}

#[derive(Debug, Default)]
pub struct Block {
    pub select: Select,
    pub factors: Vec<Factor>,
    pub joins: Vec<WrittenJoin>,
    /// Every mention of a column of this block's `FROM`, those in subqueries included.
    pub references: Vec<Reference>,
    pub stars: Vec<Star>,
    /// The names that `FROM` offers, and those that the block returns.
    pub visible: Vec<Named>,
    pub results: Vec<Named>,
    pub aggregates: Vec<WrittenCall>,
    pub windows: Vec<WrittenCall>,
    pub role: Role,
    pub grouped: bool,
    /// A rewrite wrote it, to take the hot or the other keys from rows that it named.
    pub is_branch: bool,
    /// It mentions a column of a query around it.
    pub correlated: bool,
    /// It mentions something that only the original tables offer, such as `_metadata`, or that we could not resolve.
    pub has_unresolved: bool,
    /// Its query has `ORDER BY`, `LIMIT` or `OFFSET`.
    pub ordered: bool,
    /// Its query's `DISTRIBUTE BY` clause.
    pub distribute_by: Option<Span>,
    pub sorts_locally: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Rows,
    /// The whole of an `IN` or `EXISTS` subquery: only which rows exist matters, not how often.
    In,
    Exists,
}

/// A name in scope.
#[derive(Debug, Clone)]
pub struct Named {
    pub qualifier: Vec<String>,
    pub name: String,
    pub column: Col,
    /// A `USING` key that only its qualified name reaches.
    pub hidden: bool,
}

/// A table or subquery in `FROM`.
#[derive(Debug, Clone)]
pub struct Factor {
    /// With its alias.
    pub span: Span,
    /// Its alias, or else its table's name.
    pub name: Option<String>,
    pub columns: Vec<Named>,
    pub repeatable: bool,
}

#[derive(Debug, Clone)]
pub struct WrittenJoin {
    pub kind: JoinKind,
    pub sides: [Span; 2],
    pub span: Span,
    pub condition: Condition,
    /// The names that each side offers.
    pub scopes: [Vec<Named>; 2],
    /// Each merged `USING` column, and the two that it stands for.
    pub merged: Vec<(Col, [Col; 2])>,
    pub repeatable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    On(Span),
    /// With the offset after the last name.
    Using(usize),
    Other,
}

/// An `=` or `<=>` that is a whole term of a `WHERE` or `ON`, or a `USING` column.
#[derive(Debug, Clone)]
pub struct Equality {
    pub block: usize,
    /// The join whose condition it is in; `None` for `WHERE`.
    pub join: Option<usize>,
    pub span: Span,
    /// Before any implicit cast. A `USING` column's operands have no place of their own in the text.
    pub operands: [Expr; 2],
}

#[derive(Debug, Clone)]
pub struct Reference {
    /// The qualifier and the column's name, without any struct fields after it.
    pub span: Span,
    /// The name as it was typed, which is also how Spark spells a result column made from it.
    pub name: String,
    pub column: Col,
}

#[derive(Debug, Clone)]
pub struct Star {
    pub span: Span,
    /// Unless the star is a whole select item that lists columns of `FROM`, it cannot be spelled out.
    pub is_item: bool,
    pub columns: Vec<Named>,
}

/// An aggregate or window function.
#[derive(Debug, Clone)]
pub struct WrittenCall {
    pub span: Span,
    /// With a named window replaced by its definition.
    pub call: Call,
    pub bound: Expr,
}

impl Factor {
    pub fn offers(&self, column: &Col) -> bool {
        self.columns.iter().any(|named| named.column.with_fields().contains(column))
    }
}

impl Block {
    /// The one table or subquery that all of these columns come from.
    pub fn factor_of(&self, columns: &[Col]) -> Option<&Factor> {
        self.factors.iter().find(|factor| !columns.is_empty() && columns.iter().all(|column| factor.offers(column)))
    }
}
