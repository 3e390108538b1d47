//! A path becomes a schema and a list of readable pieces.

mod convert;
mod file;
mod folders;
mod hybrid;
mod listing;
mod pages;
mod plain;
mod read;
mod schema;
mod warehouse;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

pub use file::{DataFile, Summary};
pub use read::Wanted;
pub use warehouse::Warehouse;

use crate::error::Result;
use crate::query::TableInfo;
use crate::spark::Value;

pub struct Table {
    pub info: Arc<TableInfo>,
    pub files: Vec<DataFile>,
    /// Each file's values for the columns that come from folder names.
    pub folder_values: Vec<Vec<Value>>,
    /// Where Spark would read these files differently, or not at all.
    pub notes: Vec<String>,
}

/// Some rows of one row group: the unit of parallel work.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Piece {
    pub file: usize,
    pub group: usize,
    pub rows: Vec<Range<usize>>,
}

impl Piece {
    pub fn row_count(&self) -> usize {
        self.rows.iter().map(ExactSizeIterator::len).sum()
    }
}

impl Table {
    pub fn open(id: usize, name: &str, location: &str) -> Result<Self> {
        let listed = listing::list(location)?;
        let opened: Vec<Result<DataFile>> = listed.par_iter().map(|entry| DataFile::open(&entry.path)).collect();
        let files = opened.into_iter().collect::<Result<Vec<_>>>()?;
        let (mut columns, notes) = schema::merge(&files)?;
        let (folder_columns, folder_values) = folders::columns(&listed)?;
        // Where a file also holds such a column, the folder's name wins.
        columns.retain(|column| {
            !folder_columns.iter().any(|folder| crate::spark::types::same_name(&folder.name, &column.name))
        });
        let rows = files.iter().flat_map(DataFile::group_rows).sum::<usize>() as f64;
        let info = TableInfo {
            id,
            name: name.into(),
            partition_columns: folder_columns.len(),
            columns: [columns, folder_columns].concat(),
            rows,
        };
        Ok(Self { info: Arc::new(info), files, folder_values, notes })
    }

    /// The value that a file's folders give a column, if it is such a column.
    pub fn folder_value(&self, file: usize, column: &str) -> Option<&Value> {
        let folders = &self.info.columns[self.info.columns.len() - self.info.partition_columns..];
        folders.iter().position(|field| field.name == column).map(|at| &self.folder_values[file][at])
    }

    /// A column's compressed bytes on disk, for each row.
    pub fn stored_bytes_per_row(&self, path: &[String]) -> f64 {
        let (bytes, rows) = self.files.iter().take(64).fold((0.0, 0.0), |(bytes, rows), file| {
            (bytes + file.stored_bytes(path), rows + file.group_rows().sum::<usize>() as f64)
        });
        bytes / f64::max(rows, 1.0)
    }
}
