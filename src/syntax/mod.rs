//! SQL text: placeholders, tokens, a syntax tree whose ranges are safe to cut on, edits and literals.

pub mod ast;
mod dialect;
pub mod edit;
mod lexer;
pub mod literal;
mod parser;
mod placeholders;
pub mod source;
pub mod template;

pub use dialect::Dialect;
pub use edit::Edit;
pub use lexer::{essence, token_starts};
pub use parser::{is_reserved, parse_column_list, parse_expression, parse_script};
pub use placeholders::Variables;
pub use source::{Source, Span};
