//! Answers questions about a planned tree by running it on the files, with a weight on every row.
//!
//! Only the columns that a question needs are carried, and rows that agree in them merge into one with a
//! larger weight. So a join multiplies weights instead of making rows, and cannot blow up.

mod aggregate;
mod compression;
mod evaluate;
mod exchange;
mod join;
mod layout;
mod measure;
mod ordering;
mod probes;
mod profile;
mod pruning;
mod reduce;
mod rows;
mod run;
mod scan;
mod store;
mod subset;
mod window;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

pub use compression::Compression;
pub use exchange::Loads;
pub use join::FanOut;
pub use layout::Layout;
pub use measure::{Emitted, Measurement};
pub use ordering::TIED_LIMIT;
pub use probes::Caveats;
pub use profile::TableProfile;
pub use rows::{Batch, Halt, Slot};
pub use store::Store;
pub use subset::Subset;

use crate::count::sampling::Sample;
use crate::error::{Error, Result};
use crate::query::{Catalog, Node, Operator, TableInfo};
use crate::spark::types::same_name;
use crate::table::{Table, Warehouse};

/// How much larger than its files a table really is.
#[derive(Debug, Clone, Copy)]
pub enum Scale {
    Factor(f64),
    Rows(f64),
}

#[derive(Debug, Clone)]
pub struct Options {
    /// Bytes of intermediate rows to hold before they spill to temporary files.
    pub memory: usize,
    pub sample: Option<Sample>,
    pub scales: Vec<(String, Scale)>,
    /// A table that is not there leaves what depends on it unmeasured, instead of being an error.
    pub tolerates_missing: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { memory: 2 << 30, sample: None, scales: Vec::new(), tolerates_missing: false }
    }
}

/// Rows that scans have set out to read, and rows that they have read.
#[derive(Debug, Default)]
pub struct Progress {
    pub planned: AtomicU64,
    pub done: AtomicU64,
}

pub struct Engine {
    pub warehouse: Arc<Warehouse>,
    pub options: Options,
    pub progress: Arc<Progress>,
    /// It reads the same small sample many times, so that is kept decoded.
    is_for_trials: bool,
    memory: Arc<store::Memory>,
    decoded: scan::Decoded,
    layouts: Mutex<HashMap<u64, Arc<Layout>>>,
    /// The rows of listed keys, by a digest of the question.
    key_counts: Mutex<HashMap<u64, Option<Vec<f64>>>>,
    /// Results by the signature of the node that they belong to.
    measurements: Mutex<HashMap<u64, Measurement>>,
    /// The rows of joins' inputs, which have no exchange to count them where the other side is broadcast.
    streamed_rows: Mutex<HashMap<u64, f64>>,
    reusable: Mutex<HashMap<run::ResultKey, Arc<Store>>>,
    /// Joins whose pairs passed the budget when these columns were asked of them.
    over_budget: Mutex<Vec<run::ResultKey>>,
    /// Bytes that operators have handled so far: a measure of effort that does not depend on the machine.
    effort: AtomicU64,
    /// Measuring stops, and leaves its node unmeasured, once the effort passes this.
    effort_limit: AtomicU64,
}

/// Whether the name that a user typed means this table, with or without its database.
pub fn names_table(typed: &str, table: &str) -> bool {
    let bare = |name: &str| name.rsplit('.').next().unwrap_or_default().to_string();
    same_name(typed, table) || same_name(&bare(typed), table) || same_name(typed, &bare(table))
}

/// A panic is reported by the thread that has it; the others only need to wind down.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Engine {
    pub fn new(warehouse: Arc<Warehouse>, options: Options, progress: Arc<Progress>) -> Self {
        let memory = Arc::new(store::Memory::new(options.memory));
        let (decoded, layouts, key_counts, measurements, streamed_rows, reusable, over_budget, effort) =
            Default::default();
        Self {
            warehouse,
            options,
            progress,
            is_for_trials: false,
            memory,
            decoded,
            layouts,
            key_counts,
            measurements,
            streamed_rows,
            reusable,
            over_budget,
            effort,
            effort_limit: AtomicU64::new(u64::MAX),
        }
    }

    /// A fresh engine on the same tables that reads only a sample of the large ones.
    pub fn sampled(&self, sample: Sample) -> Self {
        let options = Options { sample: Some(sample), ..self.options.clone() };
        Self { is_for_trials: true, ..Self::new(self.warehouse.clone(), options, self.progress.clone()) }
    }

    /// Compiles until every footer that the result needs has been read, and the schemas agree with them all.
    pub fn settled<T>(&self, compile: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            let outcome = compile();
            // A column may be unknown only because the files that have it were not looked at.
            let needs_rows = self.options.scales.iter().any(|(_, scale)| matches!(scale, Scale::Rows(_)));
            if needs_rows || matches!(outcome, Err(Error::Sql { .. })) {
                self.warehouse.opened().iter().try_for_each(|table| table.load_all())?;
            }
            if !self.warehouse.refresh()? {
                return outcome;
            }
            lock(&self.measurements).clear();
            lock(&self.reusable).clear();
            lock(&self.layouts).clear();
            lock(&self.key_counts).clear();
        }
    }

    pub fn effort(&self) -> u64 {
        self.effort.load(Ordering::Relaxed)
    }

    /// Runs `work`, but gives up measuring when the effort passes `limit`; the result is then `None`.
    pub fn within_effort<T>(&self, limit: u64, work: impl FnOnce() -> T) -> Option<T> {
        self.effort_limit.store(limit, Ordering::Relaxed);
        let result = work();
        self.effort_limit.store(u64::MAX, Ordering::Relaxed);
        (self.effort() <= limit).then_some(result)
    }

    pub fn files_of(&self, id: usize) -> Arc<Table> {
        self.warehouse.opened().swap_remove(id)
    }

    /// How many real rows each row of a table's files stands for.
    pub fn scale_of(&self, table: &TableInfo) -> f64 {
        match self.options.scales.iter().rfind(|(name, _)| name.is_empty() || names_table(name, &table.name)) {
            Some((_, Scale::Factor(factor))) => *factor,
            Some((_, Scale::Rows(rows))) => (rows / table.rows.max(1.0)).max(1.0),
            None => 1.0,
        }
    }
}

impl Catalog for Engine {
    fn table(&self, name: &[String]) -> Result<Option<Arc<TableInfo>>> {
        Ok(self.warehouse.find(name)?.map(|table| table.info.clone()))
    }

    fn tolerates_missing(&self) -> bool {
        self.options.tolerates_missing
    }

    fn table_at(&self, path: &str) -> Result<Arc<TableInfo>> {
        // A folder's value may be personal, and the name shows in every report.
        let name =
            path.rsplit('/').find(|part| !part.is_empty() && !part.contains(['=', '*', '?', '['])).unwrap_or("table");
        Ok(self
            .warehouse
            .open(name.split(['.', '@']).find(|stem| !stem.is_empty()).unwrap_or("table"), path)?
            .info
            .clone())
    }

    fn version_of(&self, table: &TableInfo, version: u64) -> Result<Arc<TableInfo>> {
        Ok(self.warehouse.open_version(table.id, version)?.info.clone())
    }

    fn table_names(&self) -> Vec<String> {
        self.warehouse.names()
    }

    fn bytes_on_disk(&self, source: &Node) -> Result<f64> {
        let Operator::Written { plan, .. } = &source.op else { return self.load_files(source) };
        self.measure(plan)?;
        Ok(self
            .loads(plan)
            .map_or(f64::MAX, |loads| loads.bytes.iter().sum::<f64>() * self.compression(plan, &loads).stored))
    }
}
