//! The statements of a script.

use super::{Parser, is_listed};
use crate::error::Result;
use crate::spark::Field;
use crate::spark::settings::{MAX_PARTITIONS, TIME_ZONE};
use crate::syntax::ast::{CreateTable, Cte, FactorKind, Insert, Merge, Name, Statement, StatementKind as Kind};

const INERT: &str =
    "add alter analyze clear comment desc describe explain list msck refresh repair show uncache optimize vacuum grant";

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.chain = 0;
        let start = self.start();
        let with = self.ctes()?;
        let kind = if self.at_query() {
            Kind::Query(self.query_after(with, start)?)
        } else if self.eat("insert") {
            self.insert(with)?
        } else if self.eat_any(&["merge into", "merge with schema evolution into"]).is_some() {
            self.merge(with)?
        } else if !with.is_empty() {
            return Err(self.expected("`SELECT`"));
        } else {
            self.command()?
        };
        Ok(Statement { kind, span: self.since(start) })
    }

    fn command(&mut self) -> Result<Kind> {
        let openings = [
            "set",
            "reset",
            "use",
            "create",
            "replace",
            "cache",
            "drop",
            "update",
            "delete from",
            "truncate table",
            "declare",
        ];
        let kind = match self.eat_any(&openings) {
            Some("set") if self.eat("time zone") => Kind::Set { key: TIME_ZONE.key.into(), value: self.text()? },
            Some("set") => match self.rest()?.split_once('=') {
                Some((key, value)) => {
                    Kind::Set { key: key.trim().trim_matches('`').into(), value: value.trim().trim_matches('`').into() }
                }
                None => Kind::Inert,
            },
            Some("reset") => Kind::Reset(Some(self.rest()?).filter(|key| !key.is_empty())),
            Some("use") if self.eat("catalog") => Kind::Inert,
            Some("use") => {
                self.eat_any(&["database", "schema", "namespace"]);
                Kind::Use(self.path()?)
            }
            Some("create" | "replace") => return self.create(),
            Some("cache") => {
                self.eat("lazy");
                return self.expect("table").and_then(|()| self.view());
            }
            Some("drop") if self.eat_any(&["table", "view"]).is_some() => {
                self.eat("if exists");
                Kind::Drop(self.path()?)
            }
            Some("drop") => Kind::Inert,
            Some("declare") => {
                self.eat("or replace");
                self.eat_any(&["variable", "var"]);
                Kind::Declare(self.path()?)
            }
            Some(_) => Kind::Change(self.path()?),
            None if is_listed(INERT, self.spelling(0)) => Kind::Inert,
            None => return Err(self.expected("a statement such as `SELECT`")),
        };
        self.rest().map(|_| kind)
    }

    fn at_statement_end(&self) -> bool {
        self.at_end() || self.at(";")
    }

    /// The text up to the end of the statement.
    fn rest(&mut self) -> Result<String> {
        let start = self.start();
        while !self.at_statement_end() {
            // A forgotten semicolon would otherwise hide a whole query.
            if (self.at("select") || self.at("insert"))
                && self.source.text(self.since(start)).contains('=')
                && self.next_starts_line()
            {
                return Err(self.expected("`;`"));
            }
            self.skip()?;
        }
        Ok(self.source.text(self.since(start)).into())
    }

    fn next_starts_line(&self) -> bool {
        self.source.filled[self.since(0).end..self.start()].contains('\n')
    }

    fn create(&mut self) -> Result<Kind> {
        while self.eat_any(&["or replace", "global", "temporary", "temp", "external"]).is_some() {}
        match self.eat_any(&["view", "table", "function"]) {
            Some("view") => self.view(),
            Some("table") => self.table(),
            Some(_) => {
                self.eat("if not exists");
                let name = self.path()?;
                self.rest().map(|_| Kind::Declare(name))
            }
            None => self.rest().map(|_| Kind::Inert),
        }
    }

    fn view(&mut self) -> Result<Kind> {
        let table = self.definition()?;
        let columns =
            table.columns.iter().map(|field| Name { text: field.name.clone(), span: table.name[0].span }).collect();
        Ok(match table.query {
            Some(query) => Kind::CreateView { name: table.name, columns, query },
            None if table.location.is_some() => Kind::CreateTable(Box::new(table)),
            None => Kind::Inert,
        })
    }

    fn table(&mut self) -> Result<Kind> {
        self.definition().map(|table| Kind::CreateTable(Box::new(table)))
    }

    fn definition(&mut self) -> Result<CreateTable> {
        let mut table =
            CreateTable { if_not_exists: self.eat("if not exists"), name: self.path()?, ..CreateTable::default() };
        if self.at("(") && !self.at_query() {
            table.columns = self.column_definitions()?.into_iter().map(|(_, field)| field).collect();
        }
        while !self.at_statement_end() {
            match self.eat_any(&["using", "stored as", "partitioned by", "clustered by", "into", "location", "options"])
            {
                Some("using" | "stored as") => table.format = Some(self.name()?.text.to_lowercase()),
                Some("partitioned by") => {
                    for (name, field) in self.column_definitions()? {
                        table.partitioned_by.push(name);
                        table
                            .columns
                            .extend(Some(field).filter(|field| field.data_type != crate::spark::DataType::Unknown));
                    }
                }
                Some("clustered by") => table.buckets = Some((self.names()?, 1)),
                Some("into") => {
                    let count = self.whole_number()?.clamp(1, MAX_PARTITIONS as usize);
                    table.buckets = table.buckets.take().map(|(columns, _)| (columns, count));
                }
                Some("location") => table.location = Some(self.text()?),
                Some(_) => table.location = self.path_option()?.or(table.location.take()),
                None if self.at_query() => table.query = Some(self.query()?),
                None => self.skip()?,
            }
        }
        Ok(table)
    }

    fn path_option(&mut self) -> Result<Option<String>> {
        let options = self.bracketed(|parser| {
            parser.list(|parser| {
                let key = parser.text().or_else(|_| parser.path().map(|path| crate::syntax::ast::dotted(&path)))?;
                parser.eat("=");
                Ok((key, parser.text().or_else(|_| parser.skip().map(|()| String::new()))?))
            })
        })?;
        Ok(options.into_iter().find(|(key, _)| key.eq_ignore_ascii_case("path")).map(|(_, value)| value))
    }

    /// Names with optional types; comments and constraints are passed over.
    fn column_definitions(&mut self) -> Result<Vec<(Name, Field)>> {
        self.bracketed(|parser| {
            parser.list(|parser| {
                let name = parser.name()?;
                let data_type = if parser.at_name(0) && !parser.at("comment") {
                    parser.data_type()?
                } else {
                    crate::spark::DataType::Unknown
                };
                while !parser.at(",") && !parser.at(")") {
                    parser.skip()?;
                }
                Ok((name.clone(), Field::new(name.text, data_type)))
            })
        })
    }

    fn insert(&mut self, with: Vec<Cte>) -> Result<Kind> {
        let overwrite =
            self.eat_any(&["into", "overwrite"]).ok_or_else(|| self.expected("`INTO` or `OVERWRITE`"))? == "overwrite";
        let mut table = Vec::new();
        if self.eat_any(&["directory", "local directory"]).is_some() {
            while !self.at_query() {
                self.skip()?;
            }
        } else {
            self.eat("table");
            table = self.path()?;
        }
        let partition = |parser: &mut Self| Ok((parser.name()?, parser.after("=", Self::value)?));
        let partitions =
            self.after("partition", |parser| parser.bracketed(|parser| parser.list(partition)))?.unwrap_or_default();
        self.eat("if not exists");
        let (columns, by_name, start) = (self.optional_names()?, self.eat("by name"), self.start());
        let with = [with, self.ctes()?].concat();
        Ok(Kind::Insert(Insert {
            table,
            overwrite,
            partitions,
            columns,
            by_name,
            query: self.query_after(with, start)?,
        }))
    }

    fn merge(&mut self, with: Vec<Cte>) -> Result<Kind> {
        let target = self.factor()?;
        let FactorKind::Table(table) = target.kind.clone() else {
            return Err(self.source.error(target.span, "MERGE needs a table here; name one"));
        };
        self.expect("using")?;
        let source = self.factor()?;
        self.expect("on")?;
        let condition = self.expression()?;
        let mut merge = Merge {
            with,
            table,
            target,
            source,
            condition,
            changes_matched: false,
            inserts_unmatched: false,
            changes_unmatched_target: false,
        };
        while !self.at_statement_end() {
            match self.eat_any(&["when matched", "when not matched by source", "when not matched"]) {
                Some("when matched") => merge.changes_matched = true,
                Some("when not matched") => merge.inserts_unmatched = true,
                Some(_) => merge.changes_unmatched_target = true,
                None => self.skip()?,
            }
        }
        Ok(Kind::Merge(Box::new(merge)))
    }
}
