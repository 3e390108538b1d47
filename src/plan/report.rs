//! The result of planning, as data. Its JSON form is the documented one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::keys::Key;
pub use super::operations::Kind;
use crate::count::Count;
use crate::query::certainty::Accuracy;
use crate::spark::{DataType, JoinKind, Value};
use crate::syntax::Dialect;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Plan {
    pub format_version: u32,
    /// The engine that the advice is for.
    pub dialect: Dialect,
    pub verdict: String,
    pub shuffles: Vec<Shuffle>,
    /// The most harmful first.
    pub findings: Vec<Finding>,
    /// Only Spark's tasks are modelled.
    pub predicted_speedup: Option<f64>,
    pub settings: BTreeMap<String, String>,
    pub submit_settings: BTreeMap<String, String>,
    /// Settings that matter and were not given.
    pub assumed: BTreeMap<String, String>,
    pub notes: Vec<String>,
    /// Withheld where keys are masked, since it holds them.
    pub sql: Option<String>,
    #[serde(skip)]
    pub original_sql: Option<String>,
    /// `sql` with its settings, ready for `spark-sql -f`.
    #[serde(skip)]
    pub script: Option<String>,
    #[serde(skip)]
    pub file: String,
    pub rewritten: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_fetched: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Shuffle {
    pub kind: Kind,
    pub line: usize,
    /// Such as `left join of events and users`.
    pub title: String,
    pub key_columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join_type: Option<JoinKind>,
    pub measured: bool,
    /// Why it is not measured, or not exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub broadcast: bool,
    /// It runs in the tasks of an earlier operation, whose loads it repeats.
    pub reuses_shuffle: bool,
    /// A table's buckets stand in for a shuffle of it.
    pub bucketed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "whole_numbers")]
    pub partition_rows: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "whole_numbers")]
    pub partition_bytes: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Accuracy>,
    /// Lower than `accuracy` where a column that we cannot compute is carried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_accuracy: Option<Accuracy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_rows: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_rows: Option<Count>,
    pub hot_keys: Vec<HotKey>,
    /// Where a key that is in no file comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aqe: Option<Aqe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Tasks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks_after: Option<Tasks>,
    /// The share of the job's time that is lost to waiting for its slowest task.
    #[serde(skip_serializing_if = "is_unknown")]
    pub time_lost: f64,
    pub remedy: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy_summary: Option<String>,
    pub rejected: Vec<Rejection>,
    #[serde(skip)]
    pub traits: Traits,
}

#[derive(Debug)]
pub struct LargeKey {
    /// Without any salt.
    pub values: Vec<Value>,
    pub shown: Key,
    pub share: f64,
}

/// What a baseline or a snippet needs to know of an operation. It holds key values, and is never printed.
#[derive(Debug, Default)]
pub struct Traits {
    /// Its kind, tables and key columns, however the SQL is laid out and whether or not it is salted.
    pub identity: String,
    pub tables: Vec<String>,
    /// The rows of each input, where they are known.
    pub input_rows: Vec<f64>,
    /// The hot keys, and then the next largest.
    pub keys: Vec<LargeKey>,
    pub key_types: Vec<DataType>,
    /// For a salted join, if asked for: the share of its rows that each key named in the SQL has.
    pub salted_shares: Vec<f64>,
    pub salted: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HotKey {
    #[serde(flatten)]
    pub key: Key,
    pub rows: Count,
    pub share: f64,
    #[serde(serialize_with = "whole_number")]
    pub bytes: f64,
    /// For a join: its rows on the left and on the right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sides: Option<[Count; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_rows: Option<Count>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Aqe {
    pub action: &'static str,
    pub explanation: String,
}

/// The tasks that Spark runs once AQE has acted. Work is rows read, put out and written; it is an estimate.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Tasks {
    pub count: usize,
    #[serde(serialize_with = "whole_number")]
    pub largest_work: f64,
    #[serde(serialize_with = "whole_number")]
    pub median_work: f64,
    /// `fits` or `spills`.
    pub memory: &'static str,
    #[serde(skip)]
    pub work: Vec<f64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Rejection {
    pub remedy: &'static str,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Finding {
    pub name: &'static str,
    pub severity: Severity,
    pub line: usize,
    pub message: String,
    /// The advised SQL and settings no longer have it.
    pub fixed: bool,
    /// The share of the job's time that it accounts for, where that is known.
    #[serde(skip)]
    pub effect: f64,
    #[serde(skip)]
    pub tables: Vec<String>,
}

impl Plan {
    /// Whether there is anything to run in place of the script as it was.
    pub fn has_advice(&self) -> bool {
        self.rewritten || !self.settings.is_empty() || !self.submit_settings.is_empty()
    }
}

impl Shuffle {
    /// Whether all rows of a key go to one task as they are, so that a hot key matters.
    pub fn shuffles_rows(&self) -> bool {
        !matches!(self.kind, Kind::Aggregate | Kind::Write) && self.rows.is_some() && self.partition_rows.len() != 1
    }

    /// Whether a key stands out by more than the chance of small numbers. Map tasks combine an aggregate's rows.
    pub fn has_hot_key(&self) -> bool {
        let stands_out = |hot: &HotKey| (self.shuffles_rows() && hot.rows.value >= 100.0) || hot.bytes > 1e6;
        self.hot_keys.iter().any(stands_out)
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

fn is_unknown(number: &f64) -> bool {
    number.is_nan()
}

fn whole_number<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(number.round() as u64)
}

pub(super) fn whole_numbers<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(numbers.iter().map(|number| number.round() as u64))
}
