//! What identifies an operation from one day to the next.

use super::naming;
use crate::engine::Engine;
use crate::error::Result;
use crate::plan::heat::Heat;
use crate::plan::keys::Key;
use crate::plan::operations::Operation;
use crate::plan::report::{LargeKey, Traits};
use crate::query::Col;
use crate::query::column::Origin;
use crate::query::expr::columns_of;
use crate::spark::{Side, Value};

fn without_salt<T>(mut parts: Vec<T>, salt: Option<usize>) -> Vec<T> {
    salt.filter(|at| *at < parts.len()).map(|at| parts.remove(at));
    parts
}

fn listed(names: impl IntoIterator<Item = String>) -> String {
    let sorted: std::collections::BTreeSet<String> = names.into_iter().map(|name| name.to_lowercase()).collect();
    Vec::from_iter(sorted).join(",")
}

pub fn of(operation: &Operation<'_>, heat: &Heat, engine: &Engine, show: impl Fn(&[Value], usize) -> Key) -> Traits {
    let (node, tables) = (operation.node, naming::tables(operation.node));
    let salt = node.salt().map(|salt| salt.position);
    let keys = Side::BOTH.map(|side| without_salt(node.keys(side), salt));
    // The name of a computed column may be its formula, with key values in it.
    let name = |column: Col| match &column.origin {
        Origin::Table { path, .. } => path.join("."),
        Origin::Computed(_) => "(computed)".into(),
    };
    let key_names = listed(columns_of(keys.iter().flatten()).into_iter().map(name));
    let total = heat.rows.iter().sum::<f64>().round().max(1.0);
    let large = |((values, rows), rank): ((Vec<Value>, f64), usize)| LargeKey {
        shown: show(&values, rank),
        share: rows.round() / total,
        values: without_salt(values, salt),
    };
    Traits {
        identity: format!("{}:{}:{key_names}", operation.kind.name(), listed(tables.clone())),
        tables,
        input_rows: node.inputs.iter().map(|input| engine.rows_of(input)).collect::<Option<_>>().unwrap_or_default(),
        keys: heat
            .keys
            .iter()
            .map(|hot| (hot.values.clone(), hot.read()))
            .chain(heat.others.clone())
            .zip(1..)
            .map(large)
            .collect(),
        key_types: keys[0].iter().map(|key| key.data_type.clone()).collect(),
        salted_shares: Vec::new(),
        salted: salt.is_some(),
    }
}

/// The shares of the keys that a salted join names, on the side where they have the most rows.
pub fn salted_shares(operation: &Operation<'_>, engine: &Engine) -> Result<Vec<f64>> {
    let (Some(salt), Ok(loads)) = (operation.node.salt(), operation.loads(engine)) else { return Ok(Vec::new()) };
    let total = loads.iter().map(|loads| loads.rows_before).sum::<f64>().max(1.0);
    let mut sides = Vec::new();
    for (input, tests) in operation.node.inputs.iter().zip(salt.tests) {
        sides.push(engine.count_passing(input, tests)?.unwrap_or_default());
    }
    let most = sides.into_iter().max_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()));
    Ok(most.unwrap_or_default().into_iter().map(|rows| rows / total).collect())
}
