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
    /// How many of the last columns come from folder names.
    pub partition_columns: usize,
    pub rows: f64,
}

pub trait Catalog {
    /// The table with this possibly qualified name.
    fn table(&self, name: &[String]) -> Result<Option<Arc<TableInfo>>>;

    fn table_at(&self, path: &str) -> Result<Arc<TableInfo>>;

    fn table_names(&self) -> Vec<String>;

    /// The size of the files behind a scan, or behind a table that the script has written.
    fn bytes_on_disk(&self, source: &Node) -> Result<f64>;
}
