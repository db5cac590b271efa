//! Applying a profile's rules to a run.

use std::collections::HashMap;

use super::{
    Agent,
    profile::{Moment, Rule, template},
};
use crate::{config::Pattern, workspace::Intent};

const FILES_NAMED: usize = 30;

/// What the rules know of the run so far.
#[derive(Default)]
pub struct Steering {
    /// In the user's own words.
    pub task: String,
    /// By the rule's place in the profile.
    spoken: HashMap<usize, u32>,
    calls: HashMap<String, u64>,
    latest: Subject,
}

/// A call, with its arguments or its result.
#[derive(Clone, Default)]
pub struct Subject {
    pub tool: String,
    pub failed: bool,
    pub text: String,
    /// The arguments that are strings, without the escapes that they have in `text`.
    pub strings: Vec<String>,
}

#[derive(Default)]
pub struct Advice {
    pub words: Vec<String>,
    /// The rule that ends the run.
    pub stop: Option<String>,
}

impl Steering {
    pub fn count(&mut self, tool: &str) {
        *self.calls.entry(tool.to_owned()).or_default() += 1;
    }

    pub fn note(&mut self, result: Subject) {
        self.latest = result;
    }

    pub fn latest(&self) -> Subject {
        self.latest.clone()
    }
}

impl Agent<'_> {
    fn has_rules(&self, moment: Moment) -> bool {
        self.profile.rules.iter().any(|(_, rule)| rule.on == moment)
    }

    pub(super) async fn consult(&mut self, moment: Moment, subject: impl FnOnce(&Steering) -> Subject) -> Advice {
        let mut advice = Advice::default();
        if !self.has_rules(moment) {
            return advice;
        }
        let subject = subject(&self.steering);
        for (at, (name, rule)) in self.profile.rules.iter().enumerate().filter(|(_, (_, rule))| rule.on == moment) {
            let may_speak = self.steering.spoken.get(&at).copied().unwrap_or_default() < rule.most_times();
            if !(may_speak || rule.stop) || !self.holds(rule, &subject).await {
                continue;
            }
            if !may_speak {
                advice.stop.get_or_insert_with(|| name.clone());
            // An answer is sent back for one reason at a time.
            } else if moment != Moment::Answer || advice.words.is_empty() {
                *self.steering.spoken.entry(at).or_default() += 1;
                advice.words.push(self.wording(rule).await);
            }
        }
        let what = if self.session.is_delegated() { "a helper" } else { "the run" };
        advice.stop.iter().for_each(|name| self.session.warn(format!("the rule `{name}` stopped {what}")));
        advice
    }

    async fn holds(&self, rule: &Rule, subject: &Subject) -> bool {
        let calls = &self.steering.calls;
        let tool = rule.tool.as_ref().map(|name| name.get_ref());
        let count = tool.map_or_else(|| calls.values().sum(), |tool| calls.get(tool).copied().unwrap_or_default());
        let is_in_it = |pattern: &Pattern| subject.strings.iter().chain([&subject.text]).any(|it| pattern.is_in(it));
        let is_met = tool.is_none_or(|tool| *tool == subject.tool)
            && rule.failed.is_none_or(|failed| failed == subject.failed)
            && self.rounds >= rule.after_rounds
            && count >= rule.after_calls
            && rule.called.iter().all(|name| calls.contains_key(name.get_ref()))
            && !rule.not_called.iter().any(|name| calls.contains_key(name.get_ref()))
            && rule.matches.as_ref().is_none_or(is_in_it)
            && rule.lacks.as_ref().is_none_or(|pattern| !is_in_it(pattern))
            && rule.task.as_ref().is_none_or(|pattern| pattern.is_in(&self.steering.task))
            && rule.task_lacks.as_ref().is_none_or(|pattern| !pattern.is_in(&self.steering.task));
        let Some(path) = rule.missing_file.clone().filter(|_| is_met) else { return is_met };
        let opened = self.tools.blocking(move |tools, _| Ok(tools.workspace.locate(&path, Intent::Read)?.open()?));
        opened.await.is_err()
    }

    async fn wording(&self, rule: &Rule) -> String {
        let mut files = String::new();
        if template::placeholders(&rule.say).any(|name| name == "files") {
            let (names, _) = self.tools.blocking(|tools, _| Ok(tools.workspace.files())).await.unwrap_or_default();
            files = match names.len() {
                0 => "none".to_owned(),
                1..=FILES_NAMED => names.join(", "),
                _ => names[..FILES_NAMED].join(", ") + ", and more",
            };
        }
        template::fill(rule.say.trim(), &[("task", &self.steering.task), ("files", &files)])
    }
}
