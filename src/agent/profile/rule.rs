//! A rule: when its conditions hold at its moment, it says something to the model or stops the run.

use serde::Deserialize;

use super::file::Name;
use crate::config::Pattern;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// Before each model turn. The words are a reminder.
    Round,
    /// Before a call runs. The words are its result, and it does not run.
    Call,
    /// The words are a note on the result.
    Result,
    /// The words send the answer back.
    Answer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub on: Moment,
    /// The call at hand, or else the latest, is to this tool.
    pub tool: Option<Name>,
    /// That call has failed, or its command has.
    pub failed: Option<bool>,
    /// In the call's arguments, the result or the answer.
    pub matches: Option<Pattern>,
    pub lacks: Option<Pattern>,
    pub task: Option<Pattern>,
    pub task_lacks: Option<Pattern>,
    #[serde(default)]
    pub after_rounds: u64,
    /// Counts the calls to `tool`, or else all.
    #[serde(default)]
    pub after_calls: u64,
    #[serde(default)]
    pub called: Vec<Name>,
    #[serde(default)]
    pub not_called: Vec<Name>,
    pub missing_file: Option<String>,
    #[serde(default)]
    pub say: String,
    pub times: Option<u32>,
    /// Ends the run once it has nothing more to say.
    #[serde(default)]
    pub stop: bool,
}

impl Rule {
    pub fn tool_names(&self) -> impl Iterator<Item = &Name> {
        self.tool.iter().chain(&self.called).chain(&self.not_called)
    }

    /// How often it may speak in one run.
    pub fn most_times(&self) -> u32 {
        match self.on {
            _ if self.say.is_empty() => 0,
            Moment::Round | Moment::Answer => self.times.unwrap_or(1),
            Moment::Call | Moment::Result => self.times.unwrap_or(u32::MAX),
        }
    }

    pub fn check(&self) -> Result<(), &'static str> {
        match self.on {
            _ if self.most_times() == 0 && !self.stop => Err("a rule needs `say`, at least once, or `stop = true`"),
            Moment::Call if self.failed.is_some() => Err("`failed` is not known before a call"),
            _ => Ok(()),
        }
    }
}
