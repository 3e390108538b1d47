//! Turns syntax into the relational tree: names are resolved, types checked, and the outline drawn.

mod aggregate;
mod call;
mod expression;
mod hints;
mod join;
mod naming;
mod query;
mod relation;
mod scope;
mod script;
mod select;
mod subquery;
mod tables;
mod window;
mod write;

use std::rc::Rc;

pub use script::{compile, compile_selection};

use super::outline::{Named, Outline};
use super::typing::Typing;
use super::{Catalog, Node};
use crate::error::Error;
use crate::spark::Settings;
use crate::syntax::{Source, Span, ast};
use scope::Scope;

/// A script with each statement planned as Spark would run it.
#[derive(Debug)]
pub struct Script {
    pub steps: Vec<Step>,
    pub outline: Outline,
    /// Hints that Spark will ignore.
    pub remarks: Vec<Remark>,
    /// Tables that are not there, where the catalog tolerates that.
    pub missing: Vec<Missing>,
    /// What the statements do to tables beyond the rows that they compute, in order.
    pub effects: Vec<String>,
    /// Each `SET` and `RESET` in the text: its key (none for all keys) and its place.
    pub assignments: Vec<(Option<String>, Span)>,
}

/// One statement that runs a job.
#[derive(Debug)]
pub struct Step {
    pub plan: Node,
    pub results: Vec<Named>,
    pub settings: Settings,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Remark {
    pub span: Span,
    pub message: String,
}

#[derive(Debug)]
pub struct Missing {
    /// With the current database.
    pub path: Vec<String>,
    pub span: Span,
    pub cause: Error,
}

/// A plan and the names of its columns.
struct Bound {
    plan: Node,
    scope: Scope,
}

/// The CTEs in reach, innermost first. Each sees only those behind it.
type Ctes = Option<Rc<CteLink>>;

struct CteLink {
    cte: ast::Cte,
    earlier: Ctes,
}

struct Binder<'a> {
    source: &'a Source,
    catalog: &'a dyn Catalog,
    settings: Settings,
    tables: tables::ScriptTables,
    ctes: Ctes,
    outline: Outline,
    remarks: Vec<Remark>,
    missing: Vec<Missing>,
}

impl Binder<'_> {
    fn typing(&self, span: Span) -> Typing {
        Typing { rules: self.settings.rules(), span, defers: self.catalog.defers_to_spark() }
    }

    fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.source.error(span, message)
    }

    fn remark(&mut self, span: Span, message: String) {
        let remark = Remark { span, message };
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }
}
