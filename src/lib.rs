//! Predicts skew in Spark SQL from Parquet files, and rewrites the query to avoid it.
//!
//! Each module imports only from those listed before it: [`error`], [`units`], [`spark`], [`syntax`], [`query`],
//! [`batch`], [`store`], [`connect`], [`table`], [`count`], [`cluster`], [`engine`], [`remedy`], [`plan`], [`check`], [`snippet`], [`verify`],
//! [`report`], [`cli`].
//! [`plan::plan`] is the main entry point.

pub mod batch;
pub mod check;
pub mod cli;
pub mod cluster;
pub mod connect;
pub mod count;
pub mod engine;
pub mod error;
pub mod plan;
pub mod query;
pub mod remedy;
pub mod report;
pub mod snippet;
pub mod spark;
pub mod store;
pub mod syntax;
pub mod table;
pub mod units;
pub mod verify;
