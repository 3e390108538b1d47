pub mod error;
pub mod spark;
pub mod syntax;
pub mod query;
pub mod batch;
pub mod table;
pub mod count;
pub mod engine;
