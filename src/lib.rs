pub mod error;
pub mod spark;
pub mod syntax;
pub mod query;
