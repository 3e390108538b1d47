//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::error::suggestion;
use crate::remedy::{self, REMEDIES, Remedy};
use crate::spark::settings::parse_size;
use crate::spark::{JoinKind, Version};

/// Finds the keys that will stall a Spark job, before it runs, and rewrites the SQL to avoid them.
#[derive(Parser)]
#[command(name = "unskew", version, before_help = "Example:\n  unskew plan query.sql --data warehouse/")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Use at most this many threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Predict a query's shuffles, and rewrite it where that helps
    #[command(before_help = "Example:\n  unskew plan query.sql --table events=data/events --table users=data/users")]
    Plan(PlanArguments),
    /// Plan a join of two paths, with no SQL file
    #[command(before_help = "Example:\n  unskew join data/users data/events --on user_id --how left")]
    Join(JoinArguments),
    /// Show how a table's keys are spread
    #[command(before_help = "Example:\n  unskew profile data/events --key user_id --key country,city")]
    Profile(ProfileArguments),
    /// Check that two queries return the same columns and rows on these files
    #[command(before_help = "Example:\n  unskew verify query.sql rewritten.sql --data warehouse/")]
    Verify(VerifyArguments),
    /// Print the page of a remedy or a finding
    #[command(before_help = "Example:\n  unskew explain salt")]
    Explain {
        /// With no name, all are listed
        name: Option<String>,
    },
}

#[derive(Args)]
pub struct PlanArguments {
    /// A file of Spark SQL; - reads standard input
    pub query: PathBuf,
    /// Edit the file in place
    #[arg(long)]
    pub write: bool,
    #[command(flatten)]
    pub advice: AdviceArguments,
    #[command(flatten)]
    pub tables: TableArguments,
    #[command(flatten)]
    pub common: CommonArguments,
}

#[derive(Args)]
pub struct JoinArguments {
    /// The left table: a Parquet file, a folder or a glob
    pub left: String,
    /// The right table
    pub right: String,
    #[command(flatten)]
    pub shape: JoinShape,
    #[command(flatten)]
    pub advice: AdviceArguments,
    #[command(flatten)]
    pub common: CommonArguments,
}

#[derive(Args)]
pub struct JoinShape {
    /// The keys: `id`, `left_id=right_id`, `a<=>b`, or several with commas
    #[arg(long, required = true, value_name = "KEYS")]
    pub on: Vec<String>,
    /// The join type: inner, left, right, full, semi or anti
    #[arg(long, default_value = "inner", value_name = "TYPE", value_parser = join_kind)]
    pub how: JoinKind,
}

#[derive(Args)]
pub struct ProfileArguments {
    /// A Parquet file, a folder or a glob
    pub path: String,
    /// A key: `a`, `a,b` for a composite one, `s.f` for a struct field. Repeats [default: every likely key]
    #[arg(long, value_name = "COLUMNS")]
    pub key: Vec<String>,
    /// How many of the most frequent keys to list
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=crate::plan::profile::MAX_TOP as i64))]
    pub top: u32,
    /// Count only the rows that pass this SQL condition
    #[arg(long = "where", value_name = "CONDITION")]
    pub filter: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    pub format: PlainFormat,
    /// Hide the key values
    #[arg(long)]
    pub mask_keys: bool,
    #[command(flatten)]
    pub common: CommonArguments,
}

#[derive(Args)]
pub struct VerifyArguments {
    pub original: PathBuf,
    pub rewritten: PathBuf,
    /// Compare only this share of the join keys, for a join that explodes
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    pub subset: Option<f64>,
    #[arg(long, value_enum, default_value_t)]
    pub format: PlainFormat,
    /// Hide the values of the rows that differ
    #[arg(long)]
    pub mask_keys: bool,
    #[command(flatten)]
    pub tables: TableArguments,
    #[command(flatten)]
    pub common: CommonArguments,
}

#[derive(Args)]
pub struct AdviceArguments {
    #[arg(long, value_enum, default_value_t)]
    pub format: PlanFormat,
    /// Apply this remedy wherever a key is skewed and it is legal, worthwhile or not
    #[arg(long, value_name = "NAME", value_parser = remedy_named)]
    pub remedy: Option<&'static Remedy>,
    /// Advise no change of settings, for SQL that goes into a dbt model or spark.sql()
    #[arg(long)]
    pub no_settings: bool,
    /// Hide the key values, and with them the SQL
    #[arg(long)]
    pub mask_keys: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Tables and variables")]
pub struct TableArguments {
    /// Where a table is: a file, a folder or a glob. Repeats
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    pub table: Vec<(String, String)>,
    /// Every folder and Parquet file in DIR is a table of that name. Repeats
    #[arg(long, value_name = "DIR")]
    pub data: Vec<PathBuf>,
    /// Fills ${NAME}, {{ NAME }} and :NAME. Repeats
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub var: Vec<(String, String)>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Spark and data")]
pub struct CommonArguments {
    /// A Spark setting, such as spark.executor.instances=50. Repeats
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub conf: Vec<(String, String)>,
    /// Read settings from a spark-defaults.conf
    #[arg(long, value_name = "FILE")]
    pub properties_file: Option<PathBuf>,
    /// The Spark version: 3.5, or 4.0 to 4.3 [default: 4.x, advising only what also works on 3.5]
    #[arg(long, value_name = "VERSION")]
    pub spark: Option<Version>,
    /// Read about this share of the rows, such as 0.01 or 1%
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    pub sample: Option<f64>,
    /// Chooses which rows a sample reads
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// The files are a uniform extract of a table FACTOR times as large. Repeats
    #[arg(long, value_name = "NAME=FACTOR", value_parser = size_of_table)]
    pub scale: Vec<(String, f64)>,
    /// The same, given by the real table's row count. Repeats
    #[arg(long, value_name = "NAME=N", value_parser = size_of_table)]
    pub rows: Vec<(String, f64)>,
    /// Memory for intermediate rows, beyond which they spill to temporary files
    #[arg(long, default_value = "2g", value_name = "SIZE", value_parser = memory)]
    pub memory: usize,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlanFormat {
    #[default]
    Text,
    Json,
    Sql,
    Diff,
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.trim().is_empty())
        .ok_or("write it as a name, `=` and a value")?;
    Ok((name.trim().into(), value.into()))
}

pub fn fraction(text: &str) -> Result<f64, String> {
    let (digits, unit) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 0.01));
    digits
        .trim()
        .parse::<f64>()
        .ok()
        .map(|number| number * unit)
        .filter(|share| *share > 0.0 && *share <= 1.0)
        .ok_or_else(|| "give a share above 0 and up to 1, such as 0.01 or 1%".into())
}

/// The name may be left out where there is only one table.
fn size_of_table(text: &str) -> Result<(String, f64), String> {
    let (name, number) = text.rsplit_once('=').unwrap_or(("", text));
    let number = number.replace(['_', ','], "").parse::<f64>().ok().filter(|number| (1.0..=1e18).contains(number));
    number
        .map(|number| (name.into(), number))
        .ok_or_else(|| "give a table's name, `=` and a number from 1 to 1e18".into())
}

fn memory(text: &str) -> Result<usize, String> {
    parse_size(text, 1.0)
        .filter(|bytes| *bytes >= 1_048_576.0)
        .map(|bytes| bytes as usize)
        .ok_or_else(|| "give a size of at least 1m, such as 512m or 4g".into())
}

fn remedy_named(name: &str) -> Result<&'static Remedy, String> {
    remedy::named(name).ok_or_else(|| suggestion(name, &REMEDIES.iter().map(|remedy| remedy.name).collect::<Vec<_>>()))
}

fn join_kind(text: &str) -> Result<JoinKind, String> {
    Ok(match text.to_lowercase().replace(['_', '-', ' '], "").as_str() {
        "inner" => JoinKind::Inner,
        "left" | "leftouter" => JoinKind::Left,
        "right" | "rightouter" => JoinKind::Right,
        "full" | "outer" | "fullouter" => JoinKind::Full,
        "semi" | "leftsemi" => JoinKind::Semi,
        "anti" | "leftanti" => JoinKind::Anti,
        _ => return Err("choose from inner, left, right, full, semi and anti".into()),
    })
}
