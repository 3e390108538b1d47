//! The result of planning, as data. Its JSON form is the documented one.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::keys::Key;
pub use super::operations::Kind;
use crate::count::Count;
use crate::query::certainty::Accuracy;
use crate::spark::JoinKind;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Plan {
    pub format_version: u32,
    pub verdict: String,
    pub shuffles: Vec<Shuffle>,
    /// The most harmful first.
    pub findings: Vec<Finding>,
    pub predicted_speedup: f64,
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
}

#[derive(Debug, Serialize)]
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
    pub time_lost: f64,
    pub remedy: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy_summary: Option<String>,
    pub rejected: Vec<Rejection>,
}

#[derive(Debug, Serialize)]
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

#[derive(Debug, Serialize)]
pub struct Aqe {
    pub action: &'static str,
    pub explanation: String,
}

/// The tasks that Spark runs once AQE has acted. Work is rows read, put out and written; it is an estimate.
#[derive(Debug, Serialize)]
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

#[derive(Debug, Clone, Serialize)]
pub struct Rejection {
    pub remedy: &'static str,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Clone, Serialize)]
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
}

impl Shuffle {
    /// Whether a key stands out by more than the chance of small numbers. Map tasks combine an aggregate's rows.
    pub fn has_hot_key(&self) -> bool {
        let shuffles_rows = !matches!(self.kind, Kind::Aggregate | Kind::Write) && self.partition_rows.len() > 1;
        let stands_out = |hot: &HotKey| (shuffles_rows && hot.rows.value >= 100.0) || hot.bytes > 1e6;
        self.hot_keys.iter().any(stands_out)
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

fn whole_number<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(number.round() as u64)
}

pub(super) fn whole_numbers<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(numbers.iter().map(|number| number.round() as u64))
}
