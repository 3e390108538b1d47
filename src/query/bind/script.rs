//! Runs through a script's statements, in order.

use super::scope::Context;
use super::tables::{Entry, Table};
use super::{Binder, Script, Step};
use crate::error::{Error, Result};
use crate::query::outline::Named;
use crate::query::{Catalog, Node, Operator, TableInfo, passes};
use crate::spark::Settings;
use crate::spark::settings::is_session_key;
use crate::syntax::ast::{Statement, StatementKind};
use crate::syntax::{Source, Span, parse_column_list, parse_expression, parse_script};

fn binder<'a>(source: &'a Source, catalog: &'a dyn Catalog, settings: &Settings) -> Binder<'a> {
    Binder {
        source,
        catalog,
        settings: settings.clone(),
        tables: Default::default(),
        ctes: None,
        outline: Default::default(),
        remarks: Vec::new(),
        missing: Vec::new(),
    }
}

/// Plans every statement. `overrides` are settings that hold whatever the script sets.
pub fn compile(
    source: &Source,
    catalog: &dyn Catalog,
    settings: &Settings,
    overrides: &[(&str, &str)],
) -> Result<Script> {
    let mut binder = binder(source, catalog, settings);
    let (mut steps, mut assignments, mut unread_view) = (Vec::new(), Vec::new(), None);
    let statements = parse_script(source)?;
    let effects = statements.iter().filter_map(|statement| effect(statement, source)).collect();
    for statement in &statements {
        overrides.iter().try_for_each(|(key, value)| binder.settings.set(key, value))?;
        match &statement.kind {
            StatementKind::Set { key, .. } => assignments.push((Some(key.clone()), statement.span)),
            StatementKind::Reset(key) => assignments.push((key.clone(), statement.span)),
            StatementKind::CreateView { query, .. } => unread_view = Some((query, statement.span)),
            _ => {}
        }
        steps.extend(binder.statement(statement, settings)?);
    }
    // A script that only defines a view is asked about that view.
    if let (true, Some((query, span))) = (steps.is_empty(), unread_view) {
        steps.extend(binder.statement(&Statement { kind: StatementKind::Query(query.clone()), span }, settings)?);
    }
    if steps.is_empty() {
        return Err(Error::file(&source.name, "it holds no query", "give a SELECT, INSERT, CREATE TABLE AS or MERGE"));
    }
    Ok(Script {
        steps,
        outline: binder.outline,
        remarks: binder.remarks,
        missing: binder.missing,
        effects,
        assignments,
    })
}

fn effect(statement: &Statement, source: &Source) -> Option<String> {
    let words = |span: Span| source.text(span).split_whitespace().collect::<Vec<_>>().join(" ");
    Some(match &statement.kind {
        StatementKind::Insert(insert) => format!("insert, overwrite: {}", insert.overwrite),
        StatementKind::CreateTable(create) if create.query.is_some() => "create".into(),
        StatementKind::Merge(merge) => {
            words(merge.target.span) + &words(Span::new(merge.condition.span.end, statement.span.end))
        }
        StatementKind::Change(_) => words(statement.span),
        _ => return None,
    })
}

/// A scan of one table, perhaps filtered, and the columns of each of the given keys.
pub fn compile_selection(
    table: std::sync::Arc<TableInfo>,
    keys: &[Source],
    filter: Option<&Source>,
    catalog: &dyn Catalog,
    settings: &Settings,
) -> Result<(Node, Vec<Vec<crate::query::Col>>)> {
    let Some(first) = keys.first() else {
        return Err(Error::request("there is no key to count", "name one with --key"));
    };
    let mut bound = binder(first, catalog, settings).read(&Table::of_files(table), Span::default())?;
    if let Some(source) = filter {
        let terms = binder(source, catalog, settings).conditions(
            &parse_expression(source)?,
            None,
            &Context::new(&bound, None, None),
        )?;
        bound.plan = bound.plan.filtered(terms);
        if let Some(gap) = bound.plan.op.expressions().iter().find_map(crate::query::Expr::gap) {
            return Err(source.error(gap.span, format!("{} cannot be evaluated here; filter without it", gap.what)));
        }
    }
    let mut columns = Vec::new();
    for source in keys {
        let mut key = Vec::new();
        for path in parse_column_list(source)? {
            let value = binder(source, catalog, settings).column(&path, &Context::new(&bound, None, None))?;
            let problem = value.gap().map(|gap| format!("{} cannot be counted", gap.what));
            if let Some(problem) =
                problem.or_else(|| (!value.data_type.is_hashable()).then(|| "Spark cannot shuffle by a map".into()))
            {
                return Err(source.error(value.span, format!("{problem}; choose another key")));
            }
            key.push(bound.plan.materialize(&value, source.text(value.span)));
        }
        columns.push(key);
    }
    Ok((passes::finish(bound.plan, &columns.concat(), catalog, settings)?, columns))
}

impl Binder<'_> {
    fn statement(&mut self, statement: &Statement, initial: &Settings) -> Result<Option<Step>> {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Query(query) => {
                let bound = self.query(query, None)?;
                let results = bound.scope.shown().cloned().collect();
                return self.step(bound.plan, results, span).map(Some);
            }
            StatementKind::CreateTable(create) => return self.create_table(create, span),
            StatementKind::Insert(insert) => return self.insert(insert, span).map(Some),
            StatementKind::Merge(merge) => return self.merge(merge, span).map(Some),
            StatementKind::Set { key, value } if is_session_key(key) => {
                self.settings.set(key, value).map_err(|error| self.error(span, error.to_string()))?
            }
            StatementKind::Set { .. } | StatementKind::Inert => {}
            StatementKind::Reset(key) => self.settings.reset(key.as_deref(), initial),
            StatementKind::Use(path) => self.tables.database = path.last().map(|name| name.text.clone()),
            StatementKind::CreateView { name, columns, query } => {
                self.tables.define(name, Entry::View { columns: columns.clone(), query: query.clone() })
            }
            StatementKind::Drop(name) => self.tables.define(name, Entry::Dropped),
            StatementKind::Change(name) => self.changed(name, "a table after an UPDATE, DELETE or TRUNCATE", span)?,
            StatementKind::Declare(name) => self.tables.declare(name),
        }
        Ok(None)
    }

    pub(super) fn step(&mut self, plan: Node, results: Vec<Named>, span: Span) -> Result<Step> {
        for node in plan.descendants().into_iter().filter(|node| matches!(node.op, Operator::Hint(_))) {
            self.remark(node.span, "Spark ignores this hint: the table that it names is not a side of any join".into());
        }
        let needed: Vec<_> = results.iter().map(|named| named.column.clone()).collect();
        Ok(Step {
            plan: passes::finish(plan, &needed, self.catalog, &self.settings)?,
            results,
            settings: self.settings.clone(),
            span,
        })
    }
}
