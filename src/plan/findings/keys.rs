//! Findings about the keys themselves: casts that lose them, placeholders, and random salts.

use super::{Case, Finding, Severity};
use crate::error::Result;
use crate::plan::keys::equation;
use crate::query::expr::all_of;
use crate::query::{Expr, Node, Op};
use crate::spark::cast::can_fail;
use crate::spark::{DataType, Side, Value};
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
    let is_flag = operation.node.keys(Side::Left).iter().any(|key| key.data_type == DataType::Boolean);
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

/// Each key of an operation whose cast can fail, with its input and a test for the rows on which it does.
pub fn fallible_casts(node: &Node) -> Vec<(&Node, Expr, Expr)> {
    let keys = node
        .inputs
        .iter()
        .zip(Side::BOTH)
        .flat_map(|(input, side)| node.keys(side).into_iter().map(move |key| (input, key)));
    let fallible = keys.filter(|(_, key)| {
        matches!((&key.op, &key.args[..]), (Op::Cast { lenient: false, .. }, [before]) if before.data_type != DataType::Unknown && can_fail(&before.data_type, &key.data_type))
    });
    fallible
        .map(|(input, key)| {
            (input, key.clone(), all_of(vec![key.args[0].clone().null_test().negated(), key.null_test()]))
        })
        .collect()
}

pub fn failed_casts(case: &Case<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (input, key, test) in
        fallible_casts(case.examined.operation.node).into_iter().filter(|_| case.examined.shuffle.measured)
    {
        let (failed, before) =
            (case.engine.count_passing(input, vec![test])?.map_or(0.0, |counts| counts[0]), &key.args[0]);
        let name = key.columns().first().map(|column| column.name.clone()).unwrap_or_default();
        let what = format!(
            "Spark casts `{name}` from {} to {} for this key, and {} rows do not convert",
            before.data_type,
            key.data_type,
            number(failed)
        );
        let meet =
            if case.examined.shuffle.broadcast { " and match nothing" } else { ", match nothing and meet in one task" };
        findings.extend((failed >= 0.5).then(|| match case.settings().rules().ansi {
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
        }));
    }
    Ok(findings)
}
