//! How Spark packs files into scan tasks.

use super::settings::{MAX_SPLIT, MIN_SPLITS, OPEN_COST, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Packing {
    max_bytes: u64,
    open_cost: u64,
    parallelism: u64,
}

/// Which task reads each part of each file.
pub struct Splits {
    split_bytes: u64,
    tasks_by_file: Vec<Vec<usize>>,
    pub tasks: usize,
}

impl Packing {
    pub fn of(settings: &Settings) -> Self {
        let parallelism = settings.optional(MIN_SPLITS).map_or(settings.parallelism() as u64, |count| count as u64);
        Self { max_bytes: settings.number(MAX_SPLIT) as u64, open_cost: settings.number(OPEN_COST) as u64, parallelism }
    }

    /// How many tasks read this many bytes of large files.
    pub fn tasks_for(self, bytes: f64) -> usize {
        let split_bytes = (bytes / self.parallelism as f64).max(self.open_cost as f64).min(self.max_bytes as f64);
        (bytes / split_bytes.max(1.0)).ceil() as usize
    }

    pub fn split(self, file_bytes: &[u64]) -> Splits {
        let padded_total: u64 = file_bytes.iter().map(|bytes| bytes + self.open_cost).sum();
        let split_bytes = self.max_bytes.min(self.open_cost.max(padded_total / self.parallelism)).max(1);
        let mut pieces = Vec::new();
        for (file, &bytes) in file_bytes.iter().enumerate() {
            pieces.extend(
                (0..bytes.div_ceil(split_bytes))
                    .map(|part| (split_bytes.min(bytes - part * split_bytes), file, part as usize)),
            );
        }
        pieces.sort_by_key(|(length, ..)| std::cmp::Reverse(*length));
        let mut tasks_by_file: Vec<_> =
            file_bytes.iter().map(|bytes| vec![0; bytes.div_ceil(split_bytes) as usize]).collect();
        let (mut tasks, mut filled) = (0, 0);
        for (length, file, part) in pieces {
            if tasks == 0 || filled + length > split_bytes {
                (tasks, filled) = (tasks + 1, 0);
            }
            filled += length + self.open_cost;
            tasks_by_file[file][part] = tasks - 1;
        }
        Splits { split_bytes, tasks_by_file, tasks }
    }
}

impl Splits {
    /// A row group belongs to the split that holds its midpoint.
    pub fn task(&self, file: usize, midpoint: u64) -> usize {
        let tasks = &self.tasks_by_file[file];
        tasks.get((midpoint / self.split_bytes) as usize).or(tasks.last()).copied().unwrap_or(0)
    }
}
