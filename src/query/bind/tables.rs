//! Finds what a table name means: a CTE, something that the script made, or files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::relation::unknown;
use super::scope::Scope;
use super::{Binder, Bound, Missing};
use crate::error::{Error, Result, nearest};
use crate::query::catalog::UNSEEN_COLUMNS;
use crate::query::column::{Definition, Origin};
use crate::query::outline::Named;
use crate::query::tree::Scan;
use crate::query::{Col, Expr, Gap, Node, Operator, TableInfo};
use crate::spark::splits::Packing;
use crate::spark::types::same_name;
use crate::spark::{DataType, Field};
use crate::syntax::Span;
use crate::syntax::ast::{self, Name, dotted, path_span};

/// What the script's statements have made or changed so far.
#[derive(Default)]
pub struct ScriptTables {
    pub database: Option<String>,
    entries: BTreeMap<String, Entry>,
    declared: Vec<String>,
}

#[derive(Clone)]
pub enum Entry {
    View { columns: Vec<Name>, query: Arc<ast::Query> },
    Table(Table),
    Dropped,
}

#[derive(Clone, Default)]
pub struct Table {
    pub columns: Vec<Field>,
    pub partitioned_by: Vec<String>,
    pub buckets: Option<(Vec<Name>, usize)>,
    pub parts: Vec<Part>,
    /// A change to its rows that we could not follow.
    pub gap: Option<Gap>,
}

/// Some of a table's rows, less those in partitions that were overwritten since.
#[derive(Clone)]
pub struct Part {
    pub content: Content,
    pub overwritten: Vec<Vec<(String, Expr)>>,
}

#[derive(Clone)]
pub enum Content {
    Files(Arc<TableInfo>),
    Written(Arc<Node>, Vec<Col>),
}

/// ``parquet.`path` ``, which has no name that a column or a hint could use.
pub fn is_path_table(path: &[Name]) -> bool {
    matches!(path, [format, _] if same_name(&format.text, "parquet") || same_name(&format.text, "delta"))
}

impl Table {
    pub fn of_files(info: Arc<TableInfo>) -> Self {
        let partitioned_by = info.folders.iter().map(|field| field.name.clone()).collect();
        Self {
            columns: info.columns.clone(),
            partitioned_by,
            parts: vec![Part { content: Content::Files(info), overwritten: Vec::new() }],
            ..Self::default()
        }
    }
}

impl ScriptTables {
    /// The name in lower case, without the current database.
    fn key(&self, path: &[Name]) -> String {
        let current = self.database.as_deref().unwrap_or("default");
        match path {
            [.., database, table] if same_name(&database.text, current) || same_name(&database.text, "global_temp") => {
                table.text.to_lowercase()
            }
            _ => dotted(path).to_lowercase(),
        }
    }

    pub fn define(&mut self, path: &[Name], entry: Entry) {
        self.entries.insert(self.key(path), entry);
    }

    pub fn declare(&mut self, path: &[Name]) {
        self.declared.push(dotted(path).to_lowercase());
    }

    pub fn declares_name(&self, name: &str) -> bool {
        self.declared.iter().any(|declared| declared == name)
    }

    pub fn declares(&self, path: &[Name]) -> bool {
        self.declares_name(&path[path.len() - 1].text.to_lowercase())
    }
}

impl Binder<'_> {
    pub(super) fn entry(&self, path: &[Name]) -> Result<Option<Entry>> {
        if let Some(entry) = self.tables.entries.get(&self.tables.key(path)) {
            return Ok(Some(entry.clone()).filter(|entry| !matches!(entry, Entry::Dropped)));
        }
        self.files_named(path).map(|info| info.map(|info| Entry::Table(Table::of_files(info))))
    }

    pub(super) fn files_named(&self, path: &[Name]) -> Result<Option<Arc<TableInfo>>> {
        match path {
            [_, location] if is_path_table(path) && !self.catalog.defers_to_spark() => {
                self.catalog.table_at(&location.text).map(Some)
            }
            _ => self.catalog.table(&self.qualified(path)),
        }
    }

    /// A table's name, with the current database if it names none.
    fn qualified(&self, path: &[Name]) -> Vec<String> {
        self.tables
            .database
            .iter()
            .filter(|_| path.len() == 1)
            .cloned()
            .chain(path.iter().map(|part| part.text.clone()))
            .collect()
    }

    pub(super) fn table(&mut self, path: &[Name]) -> Result<Bound> {
        self.table_at_version(path, None)
    }

    pub(super) fn table_at_version(&mut self, path: &[Name], version: Option<u64>) -> Result<Bound> {
        let span = path_span(path);
        let qualifier = if is_path_table(path) { Vec::new() } else { self.qualified(path) };
        let cte = std::iter::successors(self.ctes.clone(), |link| link.earlier.clone())
            .find(|link| path.len() == 1 && same_name(&link.cte.name.text, &path[0].text));
        let (query, columns, ctes) = match (cte, path) {
            (Some(link), _)
                if link.cte.recursive
                    && self.source.text(link.cte.query.span).to_lowercase().contains(&path[0].text.to_lowercase()) =>
            {
                return Ok(unknown(Gap::new("a recursive CTE", link.cte.name.span)));
            }
            (Some(link), _) => (link.cte.query.clone(), link.cte.columns.clone(), link.earlier.clone()),
            (None, _) => match self.entry(path) {
                Ok(Some(Entry::View { columns, query })) => (query, columns, None),
                Ok(Some(Entry::Table(mut table))) => {
                    if let Some(version) = version {
                        let info = self.files_named(path)?.ok_or_else(|| self.missing_table(path))?;
                        table = Table::of_files(self.catalog.version_of(&info, version)?);
                    }
                    return self.read(&table, span).and_then(|bound| self.renamed(bound, &qualifier, &[]));
                }
                Ok(_) => return self.absent(path, self.missing_table(path)),
                Err(error) if error.is_absence() => return self.absent(path, error),
                Err(error) => return Err(error),
            },
        };
        // While a view is expanded its own name is not in reach, which also stops a cycle.
        let (outside, key) = (std::mem::replace(&mut self.ctes, ctes), self.tables.key(path));
        let is_view = matches!(self.tables.entries.get(&key), Some(Entry::View { query: defined, .. }) if Arc::ptr_eq(defined, &query));
        let hidden = if is_view { self.tables.entries.remove_entry(&key) } else { None };
        let bound = self.query(&query, None);
        self.tables.entries.extend(hidden);
        self.ctes = outside;
        self.renamed(bound?, &qualifier, &columns)
    }

    fn absent(&mut self, path: &[Name], cause: Error) -> Result<Bound> {
        if !self.catalog.tolerates_missing() {
            return Err(cause);
        }
        self.missing.push(Missing { path: self.qualified(path), span: path_span(path), cause });
        Ok(unknown(Gap::new("a missing table", path_span(path))))
    }

    fn missing_table(&self, path: &[Name]) -> Error {
        let name = dotted(path);
        if self.catalog.defers_to_spark() {
            return self
                .error(path_span(path), format!("Spark has no table `{name}`; check its name and its database"));
        }
        if matches!(path, [format, _] if ["csv", "json", "orc", "avro", "text"].iter().any(|known| same_name(known, &format.text)))
        {
            return self.error(
                path_span(path),
                "only Parquet and Delta can be read here; write an extract as Parquet, or let Spark count with --remote",
            );
        }
        let ctes = std::iter::successors(self.ctes.clone(), |link| link.earlier.clone())
            .map(|link| link.cte.name.text.clone());
        let known: Vec<String> =
            self.catalog.table_names().into_iter().chain(self.tables.entries.keys().cloned()).chain(ctes).collect();
        let guess = nearest(&path[path.len() - 1].text, known.iter().map(String::as_str))
            .map(|best| format!("did you mean `{best}`? If not, "))
            .unwrap_or_default();
        self.error(
            path_span(path),
            format!("there is no table `{name}`; {guess}say where it is with --table {name}=PATH or --data DIR"),
        )
    }

    pub(super) fn read(&mut self, table: &Table, span: Span) -> Result<Bound> {
        let mut parts = table.parts.iter().map(|part| self.read_part(table, part, span)).collect::<Result<Vec<_>>>()?;
        let mut bound = match parts.len() {
            0 => {
                let names = table.columns.iter().map(|field| {
                    Named::bare(&field.name, Definition::computed(&field.name, field.data_type.clone(), span).into())
                });
                let scope = Scope::of(names.collect());
                Bound { plan: Node::empty(scope.columns(), span), scope }
            }
            1 => parts.remove(0),
            _ => self.union(parts, span)?,
        };
        if let Some(gap) = &table.gap {
            bound.plan = bound.plan.then(Operator::Unknown(gap.clone(), Vec::new()), span);
            bound.scope.open = Some(gap.clone()).filter(|_| table.columns.is_empty());
        }
        Ok(bound)
    }

    fn read_part(&mut self, table: &Table, part: &Part, span: Span) -> Result<Bound> {
        let (columns, op): (Vec<Col>, _) = match &part.content {
            Content::Files(info) => {
                let columns: Vec<Col> = info
                    .columns
                    .iter()
                    .map(|field| stored(info, field, Vec::new(), self.catalog.defers_to_spark(), span))
                    .collect();
                let named = |name: &Name| columns.iter().find(|column| same_name(&column.name, &name.text)).cloned();
                let buckets = table
                    .buckets
                    .as_ref()
                    .and_then(|(names, count)| Some((names.iter().map(named).collect::<Option<_>>()?, *count)));
                let all = columns.iter().flat_map(Col::with_fields).collect();
                (
                    columns,
                    Operator::Scan(Scan {
                        table: info.clone(),
                        columns: all,
                        filters: Vec::new(),
                        packing: Packing::of(&self.settings),
                        buckets,
                    }),
                )
            }
            Content::Written(plan, theirs) => {
                // Once written, values no longer change from one reading to the next.
                let ours = |(field, source): (&Field, &Col)| {
                    Definition {
                        gap: source.gap.clone(),
                        ..Definition::computed(&field.name, source.data_type.clone(), plan.span)
                    }
                    .into()
                };
                let columns: Vec<Col> = table.columns.iter().zip(theirs).map(ours).collect();
                let named = |name: &Name| columns.iter().find(|column| same_name(&column.name, &name.text)).cloned();
                let buckets = table
                    .buckets
                    .as_ref()
                    .and_then(|(names, count)| Some((names.iter().map(named).collect::<Option<_>>()?, *count)));
                (
                    columns.clone(),
                    Operator::Written {
                        plan: plan.clone(),
                        columns: columns.into_iter().zip(theirs.iter().cloned()).collect(),
                        buckets,
                    },
                )
            }
        };
        let typing = self.typing(span);
        let outside = |partition: &Vec<(String, Expr)>| {
            let tests = partition.iter().filter_map(|(name, value)| {
                let column = columns.iter().find(|column| same_name(&column.name, name))?;
                Some(typing.compare(
                    crate::query::Comparison::NullSafeEqual,
                    column.into(),
                    typing.cast(value.clone(), &column.data_type),
                ))
            });
            crate::query::expr::all_of(tests.collect()).negated()
        };
        let plan = Node::new(op, Vec::new(), span).filtered(part.overwritten.iter().map(outside).collect());
        Ok(Bound {
            plan,
            scope: Scope::of(columns.into_iter().map(|column| Named::bare(column.name.clone(), column)).collect()),
        })
    }
}

fn stored(table: &TableInfo, field: &Field, mut path: Vec<String>, defers: bool, span: Span) -> Col {
    let from_folder = path.is_empty() && table.folders.contains(field);
    path.push(field.name.clone());
    let fields = match &field.data_type {
        DataType::Struct(fields) => {
            fields.iter().map(|inner| stored(table, inner, path.clone(), defers, span)).collect()
        }
        _ => Vec::new(),
    };
    let name = path.join(".");
    let is_unreadable =
        if defers { name == UNSEEN_COLUMNS } else { field.data_type.contains(&|inner| *inner == DataType::Unknown) };
    let gap = is_unreadable
        .then(|| Gap::new(format!("the column `{name}`, whose type Spark cannot read from Parquet"), span));
    let origin = Origin::Table { id: table.id, table: table.name.clone(), path, from_folder };
    Definition { origin, gap, fields, ..Definition::computed(name, field.data_type.clone(), span) }.into()
}
