//! Findings about the keys themselves: casts that lose them, placeholders, and random salts.

use super::{Case, Finding, Severity};
use crate::error::Result;
use crate::plan::keys::equation;
use crate::query::expr::all_of;
use crate::query::{Expr, Op};
use crate::spark::cast::can_fail;
use crate::spark::{Side, Value};
use crate::units::{number, percent};

const PLACEHOLDERS: [&str; 14] = [
    "",
    "-1",
    "0",
    "-",
    "unknown",
    "null",
    "none",
    "n/a",
    "na",
    "undefined",
    "default",
    "other",
    "-999",
    "00000000-0000-0000-0000-000000000000",
];

fn is_placeholder(value: &Value) -> bool {
    match value {
        Value::Bytes(_) => PLACEHOLDERS.contains(&value.str().trim().to_lowercase().as_str()),
        Value::Int(_) | Value::Decimal(_) => matches!(value.unscaled(), 0 | -1 | -999 | -9999),
        _ => false,
    }
}

pub fn check(case: &Case<'_>) -> Vec<Finding> {
    let (operation, shuffle) = (&case.examined.operation, &case.examined.shuffle);
    let mut findings = Vec::new();
    let is_flag = operation.node.keys(Side::Left).iter().any(|key| key.data_type == crate::spark::DataType::Boolean);
    let is_varied =
        operation.feeds.iter().filter_map(|feed| case.engine.loads(feed)).any(|loads| loads.keys.distinct.value > 50.0);
    for (hot, shown) in case
        .examined
        .heat
        .keys
        .iter()
        .zip(&shuffle.hot_keys)
        .filter(|(_, shown)| shown.share >= 0.05 && is_varied && !is_flag)
    {
        // Saying that a masked key is a placeholder would all but name it.
        if hot.values.iter().any(is_placeholder) && !shown.key.label.contains('<') {
            let message = format!(
                "{} looks like a placeholder for a missing value, and holds {} of the rows of the {}. If it means \"none\", filter it out or make it NULL; that changes the result, so it is not done for you.",
                equation(&shuffle.key_columns, &shown.key),
                percent(shown.share),
                shuffle.title
            );
            findings.push(case.finding("placeholder-key", Severity::Warning, message));
        }
    }
    let random = Side::BOTH.into_iter().flat_map(|side| operation.node.keys(side)).find_map(|key| key.random());
    findings.extend(random.filter(|_| !operation.feeds.is_empty()).map(|span| {
        let message = format!("The key of the {} comes from rand(). If Spark retries a stage, rows can be lost or doubled. Salt with pmod(xxhash64(columns), n) instead.", shuffle.title);
        Finding::new("unsafe-salt", Severity::Warning, case.draft.source.line(span), message)
    }));
    findings
}

pub fn failed_casts(case: &Case<'_>) -> Result<Vec<Finding>> {
    let node = case.examined.operation.node;
    let keys = Side::BOTH.into_iter().flat_map(|side| node.keys(side).into_iter().map(move |key| (side, key)));
    let finding = |(side, key): (Side, Expr)| {
        let (Op::Cast { rules, lenient: false }, [before]) = (&key.op, &key.args[..]) else { return None };
        let input = node
            .inputs
            .get(side.index())
            .filter(|_| case.examined.shuffle.measured && can_fail(&before.data_type, &key.data_type))?;
        let tests = [key.clone().null_test(), before.clone().null_test()];
        let failed =
            match case.engine.count_passing(input, vec![all_of(vec![tests[0].clone(), tests[1].clone().negated()])]) {
                Ok(counts) => counts?[0],
                Err(error) => return Some(Err(error)),
            };
        let name = key.columns().first().map(|column| column.name.clone()).unwrap_or_default();
        let what = format!(
            "Spark casts `{name}` from {} to {} for this key, and {} rows do not convert",
            before.data_type,
            key.data_type,
            number(failed)
        );
        let meet =
            if case.examined.shuffle.broadcast { " and match nothing" } else { ", match nothing and meet in one task" };
        (failed >= 0.5)
            .then(|| match rules.ansi {
                true => case.finding(
                    "key-cast-fails",
                    Severity::Error,
                    format!("{what}: with ANSI on, the query fails. Use try_cast, or compare both sides as text."),
                ),
                false => case.finding(
                    "key-cast-to-null",
                    Severity::Warning,
                    format!("{what}. They become NULL{meet}. Filter them out, or compare both sides as text."),
                ),
            })
            .map(Ok)
    };
    keys.filter_map(finding).collect()
}
