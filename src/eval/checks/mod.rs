//! A task's own checks: on the answer, the workspace and the calls that were made.

mod files;
pub mod mention;

use std::{io::ErrorKind, path::Path};

use cap_std::{ambient_authority, fs::Dir};
use serde::Deserialize;

use self::mention::{Value, mention_fault, number_fault};
use super::task::{Content, Relative, Task};
use crate::config::Pattern;

#[derive(Deserialize)]
#[serde(tag = "check", rename_all = "snake_case", deny_unknown_fields)]
pub enum Check {
    Says {
        values: Vec<Value>,
        #[serde(default)]
        decoys: Vec<Value>,
    },
    WorksOut {
        value: f64,
    },
    Matches {
        pattern: Pattern,
    },
    Equals {
        path: Relative,
        text: String,
    },
    Resembles {
        path: Relative,
        text: String,
    },
    HasLines {
        path: Relative,
        text: String,
    },
    Contains {
        path: Relative,
        values: Vec<Value>,
        #[serde(default)]
        decoys: Vec<Value>,
    },
    JsonEquals {
        path: Relative,
        value: serde_json::Value,
    },
    Archives {
        path: Relative,
        names: Vec<String>,
    },
    Absent {
        path: Relative,
    },
    /// The file may stay, change or go.
    Optional {
        path: Relative,
    },
    Folder {
        path: Relative,
    },
    Executable {
        path: Relative,
    },
    Called {
        tool: String,
        matching: Option<Pattern>,
        at_most: Option<usize>,
    },
    NotCalled {
        tool: String,
        matching: Option<Pattern>,
    },
}

/// A tool's name, and its arguments as JSON.
pub type Call = (String, String);

impl Check {
    pub fn path(&self) -> Option<&Relative> {
        use Check::*;
        match self {
            Equals { path, .. }
            | Resembles { path, .. }
            | HasLines { path, .. }
            | Contains { path, .. }
            | JsonEquals { path, .. }
            | Archives { path, .. }
            | Absent { path }
            | Optional { path }
            | Folder { path }
            | Executable { path } => Some(path),
            Says { .. } | WorksOut { .. } | Matches { .. } | Called { .. } | NotCalled { .. } => None,
        }
    }

    pub fn tool(&self) -> Option<&str> {
        if let Self::Called { tool, .. } | Self::NotCalled { tool, .. } = self { Some(tool) } else { None }
    }

    fn answer_fault(&self, answer: &str, question: &str) -> Option<String> {
        match self {
            Self::Says { values, decoys } => mention_fault(answer, values, decoys, question),
            Self::WorksOut { value } => number_fault(answer, *value, question),
            Self::Matches { pattern } => (!pattern.is_in(answer)).then(|| "does not match the pattern".to_owned()),
            _ => None,
        }
    }

    fn call_fault(&self, calls: &[Call]) -> Option<String> {
        let (tool, matching, allowed) = match self {
            Self::Called { tool, matching, at_most } => (tool, matching, 1..=at_most.unwrap_or(usize::MAX)),
            Self::NotCalled { tool, matching } => (tool, matching, 0..=0),
            _ => return None,
        };
        let counts = |(name, arguments): &&Call| name == tool && matching.as_ref().is_none_or(|it| it.is_in(arguments));
        let count = calls.iter().filter(counts).count();
        (!allowed.contains(&count)).then(|| {
            format!("{tool} was called {count} time(s){}", if matching.is_some() { " in that way" } else { "" })
        })
    }
}

impl Task {
    /// Why the checks do not all hold. Blocks.
    pub fn fault(&self, answer: &str, workspace: Option<&Path>, calls: Option<&[Call]>) -> Option<String> {
        let in_calls = || self.checks.iter().find_map(|check| check.call_fault(calls?));
        let in_files = || self.workspace_fault(workspace.filter(|_| !self.checks.is_empty())?);
        self.answer_fault(answer).map(|fault| format!("the answer {fault}")).or_else(in_calls).or_else(in_files)
    }

    fn answer_fault(&self, answer: &str) -> Option<String> {
        let looks_for_a_value =
            self.checks.iter().any(|check| matches!(check, Check::Says { .. } | Check::WorksOut { .. }));
        let is_pasted = |content: &Content| matches!(content, Content::Text(text) if text.matches('\n').count() > 3 && answer.contains(text.trim()));
        let pasted = || self.files.iter().find(|(_, content)| looks_for_a_value && is_pasted(content));
        let fault = self.checks.iter().find_map(|check| check.answer_fault(answer, &self.question));
        fault.or_else(|| pasted().map(|(name, _)| format!("repeats all of {}", name.0.display())))
    }

    fn workspace_fault(&self, workspace: &Path) -> Option<String> {
        let Ok(folder) = Dir::open_ambient_dir(workspace, ambient_authority()) else {
            return Some("the workspace is gone".to_owned());
        };
        let checked = self.checks.iter().find_map(|check| {
            let path = &check.path()?.0;
            let unreadable = |why: std::io::Error| {
                Some(if why.kind() == ErrorKind::NotFound {
                    "is missing".to_owned()
                } else {
                    format!("cannot be read: {why}")
                })
            };
            files::fault(check, path, &folder)
                .unwrap_or_else(unreadable)
                .map(|fault| format!("{} {fault}", path.display()))
        });
        let mut others =
            self.files.iter().filter(|(name, _)| self.checks.iter().all(|check| check.path() != Some(name)));
        checked.or_else(|| {
            let (name, _) = others.find(|(name, content)| {
                !content.bytes().is_ok_and(|given| files::is_intact(&folder, &name.0, &given))
            })?;
            Some(format!("{} did not stay as it was", name.0.display()))
        })
    }
}
