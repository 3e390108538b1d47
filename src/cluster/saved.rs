//! The probe that users run by themselves, and its saved result.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use md5::{Digest, Md5};
use regex::Regex;
use serde::Deserialize;

use super::lowering::probe;
use super::shape::digest;
use super::{Cluster, lock};
use crate::error::{Error, Result};
use crate::syntax::template::indented;
use crate::syntax::{Source, essence, token_starts};

#[derive(Deserialize)]
pub struct Counts {
    #[serde(skip)]
    path: PathBuf,
    /// A digest of the script that was probed.
    query: String,
    pub(super) version: String,
    pub(super) settings: BTreeMap<String, String>,
    pub(super) answers: BTreeMap<String, String>,
}

impl Counts {
    /// The lines are made of characters that neither CSV nor JSON escapes, but for `/`, so they are simply looked for.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let line = Regex::new(r"unskew1:(\d+):(\d+):([0-9a-f]{32}):([A-Za-z0-9+/=]*)").expect("the pattern is valid");
        let (text, again) =
            (text.replace("\\/", "/"), "save the probe's whole result as CSV or JSON, not what a notebook displays");
        let found: Vec<[&str; 4]> = line.captures_iter(&text).map(|found| found.extract().1).collect();
        let cut_short = |how: String| Error::file(path, format!("these counts were cut short: {how}"), again);
        let Some([_, expected, checksum, _]) = found.first().copied() else {
            let foreign = || Error::file(path, "this is not the result of `unskew probe`", again);
            return Err(if text.contains("unskew1:") {
                cut_short("its cells are not whole".into())
            } else {
                foreign()
            });
        };
        if found.iter().any(|line| line[2] != checksum) {
            return Err(Error::file(path, "it mixes the results of several probes", "keep only the latest"));
        }
        let parts: BTreeMap<u64, &str> = found.iter().map(|line| (line[0].parse().unwrap_or(0), line[3])).collect();
        if parts.len().to_string() != expected {
            return Err(cut_short(format!("it has {} of its {expected} rows", parts.len())));
        }
        let whole: String = parts.into_values().collect();
        let decoded = base64::prelude::BASE64_STANDARD
            .decode(&whole)
            .ok()
            .filter(|_| hex::encode(Md5::digest(&whole)) == checksum);
        let counts = decoded.and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        Ok(Self { path: path.into(), ..counts.ok_or_else(|| cut_short("its cells are not whole".into()))? })
    }
}

impl Cluster {
    /// Starts on a script, which must be the one that any saved counts are for.
    pub fn begin(&self, source: &Source) -> Result<()> {
        *lock(&self.tokens) = token_starts(source);
        match &self.counts {
            Some(counts) if counts.query != digest(&essence(source)?) => Err(Error::file(
                &counts.path,
                format!("these counts belong to another query than {}, or to other --var values", source.name),
                "run `unskew probe` for this one",
            )),
            _ => Ok(()),
        }
    }

    /// Fails if the saved counts left a question about rows unanswered.
    pub fn require_answers(&self, source: &Source) -> Result<()> {
        match self
            .counts
            .as_ref()
            .filter(|_| lock(&self.asked).iter().any(|(id, (_, is_answered))| !is_answered && !id.starts_with("table")))
        {
            Some(counts) if self.breaks_rules(counts) => Err(Error::file(
                &counts.path,
                "these counts were made with another ANSI mode or time zone than the query's",
                "set those in the notebook, and run the probe again",
            )),
            Some(counts) => Err(Error::file(
                &counts.path,
                "these counts do not cover the query: their probe was written without the tables' columns, or for other settings",
                format!(
                    "the columns are known now, so run the second probe that `unskew probe {} --counts {}` prints",
                    if source.name.ends_with(".sql") { &source.name } else { "QUERY.sql" },
                    counts.path.display()
                ),
            )),
            None => Ok(()),
        }
    }

    /// Forgets the questions so far, but for those about tables whose columns are assumed or known.
    pub fn forget_questions(&self) {
        let kept: Vec<String> = lock(&self.tables).iter().map(|known| known.question_id()).collect();
        lock(&self.asked).retain(|id, _| kept.contains(id));
    }

    /// One `SELECT` that answers all questions so far.
    pub fn probe(&self, source: &Source) -> Result<String> {
        // A table that the script only writes to need not exist.
        let tables: Vec<String> = lock(&self.tables).iter().map(|known| known.question_id()).collect();
        let asked = lock(&self.asked);
        let questions = asked.iter().filter(|(id, _)| !id.starts_with("table") || tables.contains(id));
        let answers: Vec<String> =
            questions.map(|(id, (sql, _))| format!("SELECT '{id}', * FROM (\n  {}\n)", indented(sql, "  "))).collect();
        let answers = if answers.is_empty() { "SELECT '', ''".into() } else { answers.join("\nUNION ALL\n") };
        Ok(format!(
            "-- Counts keys for unskew, and only reads. Save all rows of its result as CSV or JSON, for unskew plan --counts FILE.\n{}\n",
            probe("probe", &[("answers", &answers), ("query", &digest(&essence(source)?))])
        ))
    }
}
