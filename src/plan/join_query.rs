//! Writes the query for a join that was given as two tables and their keys.

use crate::error::{Error, Result};
use crate::query::Catalog;
use crate::spark::JoinKind;
use crate::spark::types::same_name;
use crate::syntax::ast::{Expr, ExprKind, Path};
use crate::syntax::literal::identifier;
use crate::syntax::{Source, Variables, parse_expression};

/// One pair of key columns, each as its path of names.
pub struct KeyColumns {
    pub sides: [Vec<String>; 2],
    pub null_safe: bool,
}

impl KeyColumns {
    pub fn sql(&self, side: usize, alias: &str) -> String {
        [alias.to_string()]
            .into_iter()
            .chain(self.sides[side].iter().map(|name| identifier(name)))
            .collect::<Vec<_>>()
            .join(".")
    }
}

/// Reads `id`, `a=b` and `a<=>b`, several to an argument if they are separated by commas.
pub fn parse_keys(arguments: &[String]) -> Result<Vec<KeyColumns>> {
    let source = Source::new("--on", format!("({})", arguments.join(",")), &Variables::new())?;
    let parsed = parse_expression(&source)?;
    let names = |path: &Path| path.iter().map(|name| name.text.clone()).collect::<Vec<_>>();
    let pair = |key: &Expr| match &key.kind {
        ExprKind::Column(path) => Some(KeyColumns { sides: [names(path), names(path)], null_safe: false }),
        ExprKind::Operator(test @ ("=" | "<=>"), operands) => match [&operands[0].kind, &operands[1].kind] {
            [ExprKind::Column(left), ExprKind::Column(right)] => {
                Some(KeyColumns { sides: [names(left), names(right)], null_safe: *test == "<=>" })
            }
            _ => None,
        },
        _ => None,
    };
    let keys = if let ExprKind::Operator("tuple", keys) = &parsed.kind { keys } else { std::slice::from_ref(&parsed) };
    keys.iter().map(pair).collect::<Option<_>>().ok_or_else(|| {
        Error::request(
            "--on takes column names, as `id` or `left_id=right_id`",
            "for any other condition, write a query and use `unskew plan`",
        )
    })
}

pub fn condition(keys: &[KeyColumns]) -> String {
    keys.iter()
        .map(|key| format!("{} {} {}", key.sql(0, "a"), if key.null_safe { "<=>" } else { "=" }, key.sql(1, "b")))
        .collect::<Vec<_>>()
        .join(" AND ")
}

/// Selects every column. One on the right whose name the left also has gets `_right` added to it.
pub fn of_paths(paths: [&str; 2], on: &[String], kind: JoinKind, catalog: &dyn Catalog) -> Result<Source> {
    if let Some(odd) = paths.iter().find(|path| path.contains("${") || path.contains("{{")) {
        return Err(Error::file(
            odd,
            "Spark would take part of this path for a placeholder",
            "rename it, or link to it under another name",
        ));
    }
    let tables = [catalog.table_at(paths[0])?, catalog.table_at(paths[1])?];
    let mut items = vec!["a.*".to_string()];
    let is_taken = |name: &str| tables[0].columns.iter().any(|field| same_name(&field.name, name));
    for field in tables[1].columns.iter().filter(|_| !kind.only_filters()) {
        let alias = if is_taken(&field.name) {
            format!(" AS {}", identifier(&format!("{}_right", field.name)))
        } else {
            String::new()
        };
        items.push(format!("b.{}{alias}", identifier(&field.name)));
    }
    let [left, right] = paths.map(|path| format!("parquet.`{}`", path.replace('`', "``")));
    let select = items.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n  ");
    Source::new(
        "the join",
        format!(
            "SELECT {select}\nFROM {left} a\n{} {right} b\n  ON {}\n",
            kind.keywords(),
            condition(&parse_keys(on)?)
        ),
        &Variables::new(),
    )
}
