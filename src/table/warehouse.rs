//! The tables that the user named. Each is opened when a query first uses it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Table;
use super::listing::is_hidden;
use crate::error::{Error, Result};
use crate::spark::types::same_name;

#[derive(Default)]
pub struct Warehouse {
    /// Names and locations. Of two with one name, the earlier counts.
    named: Vec<(String, String)>,
    opened: Mutex<Vec<(String, Arc<Table>)>>,
}

impl Warehouse {
    pub fn add_table(&mut self, name: &str, location: &str) {
        self.named.push((name.replace('`', ""), location.into()));
    }

    /// Adds every folder and Parquet file in a folder. Those in a `NAME.db` folder belong to that database.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        self.add_entries(folder, "")
    }

    fn add_entries(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let entries = std::fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
        let mut paths = entries.map_err(Error::reading(folder))?;
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let stem = name
                .rsplit_once('.')
                .filter(|(_, ending)| ending.eq_ignore_ascii_case("parquet"))
                .map(|(stem, _)| stem);
            match (stem, name.strip_suffix(".db")) {
                _ if is_hidden(&name) => {}
                (_, Some(database)) if path.is_dir() && prefix.is_empty() => {
                    self.add_entries(&path, &format!("{database}."))?
                }
                _ if stem.is_some() || path.is_dir() => {
                    self.add_table(&format!("{prefix}{}", stem.unwrap_or(&name)), &path.to_string_lossy())
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.named.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The longest match wins: `db.events` is that table if there is one, and else `events`.
    pub fn find(&self, name: &[String]) -> Result<Option<Arc<Table>>> {
        let by_suffix = (0..name.len())
            .find_map(|from| self.named.iter().find(|(known, _)| same_name(known, &name[from..].join("."))));
        let qualified: Vec<_> = self.named.iter().filter(|(known, _)| matches!((known.rsplit_once('.'), name), (Some((_, table)), [only]) if same_name(table, only))).collect();
        if let (None, [first, second, ..]) = (by_suffix, &qualified[..]) {
            return Err(Error::request(
                format!("the table `{}` may be {} or {}", name.join("."), first.0, second.0),
                "name its database in the query",
            ));
        }
        by_suffix.or(qualified.first().copied()).map(|(name, location)| self.open(name, location)).transpose()
    }

    pub fn open(&self, name: &str, location: &str) -> Result<Arc<Table>> {
        let mut opened = self.opened.lock().expect("no thread panics while it holds the lock");
        if let Some((_, table)) = opened.iter().find(|(known, table)| known == location && table.info.name == name) {
            return Ok(table.clone());
        }
        let table = Arc::new(Table::open(opened.len(), name, location)?);
        opened.push((location.into(), table.clone()));
        Ok(table)
    }

    /// The tables opened so far; a table's id is its position.
    pub fn opened(&self) -> Vec<Arc<Table>> {
        self.opened
            .lock()
            .expect("no thread panics while it holds the lock")
            .iter()
            .map(|(_, table)| table.clone())
            .collect()
    }
}
