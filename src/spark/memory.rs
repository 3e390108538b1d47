//! Spark's memory model: a task's share of an executor, and what a broadcast needs.

use super::settings::*;

const MEBIBYTE: f64 = 1_048_576.0;
/// One row, and so one group's `collect_list`, cannot be larger.
pub const MAX_ROW_BYTES: f64 = 2_147_483_632.0;

fn unified(heap: f64, settings: &Settings) -> f64 {
    ((heap - settings.number(RESERVED_MEMORY)) * settings.number(MEMORY_FRACTION)).max(0.0)
}

/// The execution memory of one task while all of its executor's cores are busy.
pub fn task_share(settings: &Settings) -> f64 {
    unified(settings.number(EXECUTOR_MEMORY), settings) / settings.tasks_per_executor() as f64
}

/// The executor heap at which [`task_share`] reaches `bytes`.
pub fn heap_for_task(bytes: f64, settings: &Settings) -> f64 {
    bytes * settings.tasks_per_executor() as f64 / settings.number(MEMORY_FRACTION) + settings.number(RESERVED_MEMORY)
}

/// What the cluster manager must grant for an executor with this heap.
pub fn container(heap: f64, settings: &Settings) -> f64 {
    heap + settings
        .optional(EXECUTOR_OVERHEAD)
        .unwrap_or((heap * settings.number(OVERHEAD_FACTOR)).max(384.0 * MEBIBYTE))
}

/// The rows, and a pointer and a key prefix for each with as much again to sort them in.
pub fn sort_bytes(rows: f64, bytes: f64) -> f64 {
    bytes + rows * 36.0
}

/// One side of a join, as it would be sent to every executor.
#[derive(Debug, Clone, Copy)]
pub struct Broadcast {
    pub rows: f64,
    pub bytes: f64,
    pub compressed_bytes: f64,
    /// Integer keys of eight bytes in all get a more compact table.
    pub long_key: bool,
}

/// The limit that a broadcast would pass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overflow {
    Rows,
    /// A setting, the size that counts against it, and what the setting leaves room for.
    Bytes {
        setting: Setting,
        needed: f64,
        room: f64,
    },
}

impl Broadcast {
    /// The size of the hash table that the driver builds.
    pub fn table_bytes(&self) -> f64 {
        let power_of_two = |n: f64| n.max(1.0).log2().ceil().exp2();
        if self.long_key {
            power_of_two(self.bytes + 8.0 * self.rows) + 16.0 * power_of_two(2.0 * self.rows)
        } else {
            self.bytes + 48.0 * self.rows + 16.0 * power_of_two(1.5 * self.rows)
        }
    }

    pub fn overflow(&self, settings: &Settings) -> Option<Overflow> {
        if self.rows >= if self.long_key { 512_000_000.0 } else { 357_913_941.0 } {
            return Some(Overflow::Rows);
        }
        let table = self.table_bytes();
        let result_limit = Some(settings.number(MAX_RESULT_SIZE)).filter(|limit| *limit > 0.0).unwrap_or(f64::MAX);
        let driver = settings.number(DRIVER_MEMORY) - settings.number(RESERVED_MEMORY);
        let limits = [
            (MAX_BROADCAST, table, settings.number(MAX_BROADCAST)),
            (MAX_RESULT_SIZE, self.compressed_bytes, result_limit),
            // The driver holds the collected rows, the table and its serialised copy at once.
            (DRIVER_MEMORY, table + self.bytes + self.compressed_bytes, driver),
            (EXECUTOR_MEMORY, table, unified(settings.number(EXECUTOR_MEMORY), settings)),
        ];
        limits.into_iter().find(|(_, needed, room)| needed >= room).map(|(setting, needed, room)| Overflow::Bytes {
            setting,
            needed,
            room,
        })
    }
}
