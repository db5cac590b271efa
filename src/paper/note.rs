//! Something to say about a line of a paper.

use std::{fmt, sync::Arc};

#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Spot {
    pub file: Arc<str>,
    pub line: usize,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Note {
    pub spot: Spot,
    pub severity: Severity,
    pub message: String,
}

impl Spot {
    pub fn new(file: &str, line: usize) -> Self {
        Self { file: file.into(), line }
    }
}

impl Note {
    pub fn error(spot: Spot, message: impl Into<String>) -> Self {
        Self { spot, severity: Severity::Error, message: message.into() }
    }

    pub fn warning(spot: Spot, message: impl Into<String>) -> Self {
        Self { spot, severity: Severity::Warning, message: message.into() }
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        write!(formatter, "{}: {severity}: {}", self.spot, self.message)
    }
}
