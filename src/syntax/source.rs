//! A SQL text as the user wrote it, and as it reads once its placeholders are filled.

use super::Dialect;
use super::placeholders::{self, Filling, Variables};
use crate::error::{Error, Place, Result};

pub const MAX_SQL_BYTES: usize = 4 << 20;

/// A range of bytes in the filled text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn at(offset: usize) -> Self {
        Self::new(offset, offset)
    }

    pub fn to(self, last: Span) -> Self {
        Self::new(self.start, last.end)
    }

    pub fn contains(self, inner: Span) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }
}

#[derive(Debug, Clone)]
pub struct Source {
    pub name: String,
    pub written: String,
    pub filled: String,
    pub dialect: Dialect,
    variables: Variables,
    fillings: Vec<Filling>,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, written: String, variables: &Variables) -> Result<Self> {
        if written.len() > MAX_SQL_BYTES {
            return Err(Error::file(
                name,
                "the SQL is over the limit of 4 MiB",
                "plan its statements in separate files",
            ));
        }
        let line_starts = [0].into_iter().chain(written.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let source = Self {
            name: name.into(),
            written,
            filled: String::new(),
            dialect: Dialect::Spark,
            variables: variables.clone(),
            fillings: Vec::new(),
            line_starts,
        };
        match placeholders::fill(&source.written, variables) {
            Ok((filled, fillings)) => Ok(Self { filled, fillings, ..source }),
            Err((offset, message)) => Err(source.error(Span::at(offset), message)),
        }
    }

    /// Another version of this text, with the same name and variables.
    pub fn revised(&self, written: String) -> Result<Self> {
        Ok(Self::new(&self.name, written, &self.variables)?.in_dialect(self.dialect))
    }

    pub fn in_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Where an offset lies in the written text; an error holds the start of the placeholder that it falls inside.
    pub fn written_offset(&self, offset: usize) -> Result<usize, usize> {
        let earlier = &self.fillings
            [..self.fillings.partition_point(|filling| filling.filled.start < offset || filling.filled.end <= offset)];
        match earlier.last() {
            Some(last) if offset < last.filled.end => Err(last.written.start),
            Some(last) => Ok(last.written.end + offset - last.filled.end),
            None => Ok(offset),
        }
    }

    /// The written text of a range, placeholders and all; `None` if the range cuts through one.
    pub fn quote(&self, span: Span) -> Option<&str> {
        self.written.get(self.written_offset(span.start).ok()?..self.written_offset(span.end).ok()?)
    }

    pub fn text(&self, span: Span) -> &str {
        &self.filled[span.start..span.end]
    }

    pub fn position(&self, span: Span) -> usize {
        self.written_offset(span.start).unwrap_or_else(|start| start)
    }

    pub fn line(&self, span: Span) -> usize {
        self.line_starts.partition_point(|start| *start <= self.position(span))
    }

    /// The white space that opens the line on which a range starts.
    pub fn indentation(&self, span: Span) -> &str {
        let line = &self.written[self.line_starts[self.line(span) - 1]..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        const CONTEXT: usize = 36;
        let (offset, line) = (self.position(span), self.line(span));
        let before: Vec<char> =
            self.written[self.line_starts[line - 1]..offset].trim_start_matches('\u{feff}').chars().collect();
        let plain = |character: &char| if character.is_control() { ' ' } else { *character };
        let after = self.written[offset..]
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(CONTEXT)
            .map(|c| plain(&c))
            .collect();
        let excerpt = (before[before.len().saturating_sub(CONTEXT)..].iter().map(plain).collect(), after);
        Error::Sql {
            message: message.into(),
            place: Place {
                file: self.name.clone(),
                line,
                column: before.len() + 1,
                excerpt,
                is_filled: self.fillings.iter().any(|filling| {
                    filling.filled.start < span.end.max(span.start + 1) && span.start < filling.filled.end
                }),
            },
        }
    }
}
