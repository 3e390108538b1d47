//! Columns of values in memory, and the keys made from them.

mod column;
mod encoding;
mod hashing;
mod index;
mod keys;
mod lookup;
mod string_hashing;

pub use column::{Column, Rows};
pub use hashing::{remainders, spark_hashes};
pub use index::{ABSENT, KeyIndex};
pub use keys::Keys;
pub use lookup::Lookup;

/// How many rows travel together.
pub const BATCH_ROWS: usize = 8192;
