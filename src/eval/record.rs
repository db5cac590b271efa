//! What is kept of one rollout.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{score::Grade, transcript::Transcript};

/// Every rollout is in exactly one, and all of them count.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Correct,
    Wrong,
    Unanswered,
    BackendFailure,
    JudgeFailure,
    /// The task has neither a reference nor checks.
    Unscored,
    NotRun,
}

impl Class {
    pub const ALL: [Self; 7] = [
        Self::Correct,
        Self::Wrong,
        Self::Unanswered,
        Self::BackendFailure,
        Self::JudgeFailure,
        Self::Unscored,
        Self::NotRun,
    ];

    pub fn name(self) -> &'static str {
        ["correct", "wrong", "unanswered", "backend failure", "judge failure", "unscored", "not run"][self as usize]
    }

    /// It says nothing about the agent, and is tried again.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::BackendFailure | Self::JudgeFailure | Self::NotRun)
    }
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl From<crate::message::Usage> for Tokens {
    fn from(usage: crate::message::Usage) -> Self {
        Self { input: usage.prompt_tokens, output: usage.completion_tokens }
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = Self { input: self.input + other.input, output: self.output + other.output };
    }
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub question_id: String,
    /// From 1.
    pub rollout_idx: u32,
    pub class: Class,
    /// The judge's words, the check that failed, or the error.
    pub remark: String,
    pub question: String,
    pub answer: Box<RawValue>,
    /// `None` if the agent gave none.
    pub reply: Option<String>,
    /// What the task's own checks found, if it has any.
    pub checks: Option<Checked>,
    /// The run's `termination`.
    pub ending: String,
    pub total_time: f64,
    pub tokens: Tokens,
    pub judge_tokens: Tokens,
    pub cost: Option<f64>,
    pub warnings: Vec<String>,
    /// From the evaluation's folder.
    pub trace: Option<String>,
    pub planning_port: Option<u16>,
    pub transcript: Transcript,
}

#[derive(Deserialize, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Checked {
    Passed,
    Failed(String),
}

impl Record {
    /// One without a reply stays as it is.
    pub async fn grade(&mut self, scorer: &super::Scorer) {
        let (Some(reply), reference) = (&self.reply, super::task::text_of(&self.answer)) else { return };
        let Grade { class, remark, usage } = match &self.checks {
            Some(Checked::Failed(fault)) => Grade::new(Class::Wrong, fault),
            _ if !reference.is_empty() => scorer.grade(&self.question, &reference, reply).await,
            Some(Checked::Passed) => Grade::new(Class::Correct, ""),
            None => Grade::new(Class::Unscored, "it has no reference"),
        };
        (self.class, self.remark, self.judge_tokens) = (class, remark, usage.into());
    }
}
