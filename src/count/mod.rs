//! Batches of keys become a [`KeyProfile`]: hot keys, NULLs, distinct keys and partition loads, with bounds.
//!
//! Memory is fixed. Each worker counts keys exactly until it has seen too many, then keeps only the most
//! frequent and counts the rest by hash bucket. A bucket's remainder bounds every other key in it, which
//! usually proves that no hot key was missed; where it does not, those buckets alone are read again.

mod census;
mod distinct;
mod profile;
pub mod sampling;
mod tally;
mod tracker;

pub use census::{Census, EXACT_SHARE, Request};
pub use profile::{Count, HotKey, KeyProfile};
pub use tally::{Entries, Tally};
