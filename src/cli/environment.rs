//! Resolves the arguments, once, into settings, tables and variables.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::arguments::{CommonArguments, TableArguments};
use super::output;
use crate::count::sampling::Sample;
use crate::engine::{Engine, Options, Progress, Scale};
use crate::error::{Error, Result, suggestion};
use crate::plan::keys::Mask;
use crate::spark::Settings;
use crate::syntax::source::MAX_SQL_BYTES;
use crate::syntax::{Source, Variables};
use crate::table::Warehouse;

pub struct Environment {
    pub engine: Engine,
    pub settings: Settings,
    pub variables: Variables,
}

impl Environment {
    pub fn new(tables: &TableArguments, common: &CommonArguments, progress: &Arc<Progress>) -> Result<Self> {
        let mut warehouse = Warehouse::default();
        tables.table.iter().rev().for_each(|(name, location)| warehouse.add_table(name, location));
        tables.data.iter().try_for_each(|folder| warehouse.add_folder(folder))?;
        let mut settings = Settings::new(common.spark);
        let from_file = common.properties_file.as_deref().map(read_properties).transpose()?.unwrap_or_default();
        from_file.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        for (key, value) in &common.conf {
            if let Some(intended) = Settings::intended_key(key) {
                return Err(Error::request(format!("Spark has no setting {key}"), format!("did you mean {intended}?")));
            }
            if !Settings::models(key) {
                output::note(&format!("{key} has no effect on unskew's predictions"));
            }
            settings.set(key, value)?;
        }
        let factors = common.scale.iter().map(|(name, factor)| (name.clone(), Scale::Factor(*factor)));
        let scales = factors.chain(common.rows.iter().map(|(name, rows)| (name.clone(), Scale::Rows(*rows)))).collect();
        let sample =
            common.sample.filter(|fraction| *fraction < 1.0).map(|fraction| Sample { fraction, seed: common.seed });
        let engine =
            Engine::new(Arc::new(warehouse), Options { memory: common.memory, sample, scales }, progress.clone());
        Ok(Self { engine, settings, variables: tables.var.iter().cloned().collect() })
    }

    /// A misspelt name would leave an extract at its small size, and the advice wrong.
    pub fn check_scales(&self) -> Result<()> {
        let mut known = self.engine.warehouse.names();
        known.extend(self.engine.warehouse.opened().iter().map(|table| table.info.name.clone()));
        let known = crate::query::column::unique(known);
        let is_known = |name: &str| {
            known.iter().any(|table| {
                [name, name.rsplit('.').next().unwrap_or(name)].iter().any(|name| table.eq_ignore_ascii_case(name))
            })
        };
        match self
            .engine
            .options
            .scales
            .iter()
            .find(|(name, _)| if name.is_empty() { known.len() > 1 } else { !is_known(name) })
        {
            Some((name, _)) if name.is_empty() => Err(Error::request(
                "--scale and --rows need a table's name here",
                format!("write NAME=NUMBER, with one of {}", known.join(", ")),
            )),
            Some((name, _)) => {
                Err(Error::request(format!("--scale or --rows names no table with `{name}`"), suggestion(name, &known)))
            }
            None => Ok(()),
        }
    }
}

/// Reads a SQL file, or standard input for `-`.
pub fn read_sql(path: &Path, variables: &Variables) -> Result<Source> {
    let (name, reader): (_, Box<dyn Read>) = match path.to_str() {
        Some("-") => ("standard input".into(), Box::new(std::io::stdin())),
        _ => (path.display().to_string(), Box::new(std::fs::File::open(path).map_err(Error::reading(path))?)),
    };
    let mut bytes = Vec::new();
    reader.take(MAX_SQL_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(Error::reading(&name))?;
    // An oversized text is refused for its size, even where the cut falls inside a character.
    let written = if bytes.len() > MAX_SQL_BYTES { " ".repeat(bytes.len()) } else { text(bytes, &name)? };
    Source::new(&name, written, variables)
}

fn text(bytes: Vec<u8>, name: &str) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let line =
            1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        Error::file(name, format!("line {line} is not UTF-8 text"), "save the file as UTF-8")
    })
}

fn read_text(path: &Path) -> Result<String> {
    let content = text(std::fs::read(path).map_err(Error::reading(path))?, &path.display().to_string())?;
    Ok(content.trim_start_matches('\u{feff}').into())
}

/// A key, then white space, `=` or `:`, then its value; `#` and `!` start comments.
fn read_properties(path: &Path) -> Result<Vec<(String, String)>> {
    let joined = read_text(path)?.replace("\r\n", "\n").replace("\\\n", "");
    let entry = |line: &str| {
        let (key, value) =
            line.split_at(line.find(|c: char| c.is_whitespace() || c == '=' || c == ':').unwrap_or(line.len()));
        let value = value.trim_start();
        if let Some(intended) = Settings::intended_key(key) {
            return Err(Error::file(path, format!("Spark has no setting {key}"), format!("did you mean {intended}?")));
        }
        let value = value.strip_prefix(['=', ':']).unwrap_or(value).trim();
        Settings::default().set(key, value).map_err(|error| Error::file(path, error, "correct that line"))?;
        Ok((key.into(), value.into()))
    };
    joined
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']))
        .map(entry)
        .collect()
}

pub fn mask(is_on: bool) -> Mask {
    let secret = std::env::var_os("UNSKEW_MASK_KEY").filter(|secret| !secret.is_empty());
    if is_on { secret.map_or(Mask::Ranks, |secret| Mask::Keyed(secret.into_encoded_bytes())) } else { Mask::None }
}
