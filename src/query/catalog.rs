//! What the binder may ask about tables.

use std::sync::Arc;

use super::Node;
use crate::error::Result;
use crate::spark::Field;

#[derive(Debug, Clone)]
pub struct TableInfo {
    /// Tells tables apart within one catalog.
    pub id: usize,
    pub name: String,
    pub columns: Vec<Field>,
    /// Those of the columns whose values come from folder names, or from a table's log.
    pub folders: Vec<Field>,
    /// Files that no filter lets through may be left out of this count.
    pub rows: f64,
}

pub trait Catalog {
    /// The table with this possibly qualified name.
    fn table(&self, name: &[String]) -> Result<Option<Arc<TableInfo>>>;

    /// Whether a table that is not there stands for unknown rows, instead of being an error.
    fn tolerates_missing(&self) -> bool;

    fn table_at(&self, path: &str) -> Result<Arc<TableInfo>>;

    /// An earlier version of a table.
    fn version_of(&self, table: &TableInfo, version: u64) -> Result<Arc<TableInfo>>;

    fn table_names(&self) -> Vec<String>;

    /// The size of the files behind a scan, or behind a table that the script has written.
    fn bytes_on_disk(&self, source: &Node) -> Result<f64>;
}
