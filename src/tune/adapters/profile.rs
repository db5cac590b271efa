//! Rhea's own profiles, measured as `rhea eval` measures them.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream};

use super::edits;
use crate::{
    agent::profile::{BUILT_IN, Profile},
    eval::{Class, Examiner, Solver, Task},
    runs::Runs,
    text::head,
    tune::{Adapter, Case, Edit, Trial, Verdict, splits::with_twins_grouped},
};

const MESSAGE_CHARS: usize = 3000;
/// A trace keeps its end, where the run went wrong.
const LAST_MESSAGES: usize = 30;

pub struct ProfileAdapter {
    path: PathBuf,
    original: toml::Table,
    runs: Arc<Runs>,
    examiner: Examiner,
    tasks: HashMap<String, Arc<Task>>,
    cases: Vec<Case>,
    workers: usize,
}

impl ProfileAdapter {
    pub fn new(
        (path, original): (PathBuf, &str),
        runs: Arc<Runs>,
        examiner: Examiner,
        tasks: &[Arc<Task>],
        workers: usize,
    ) -> Self {
        let case = |task: &Arc<Task>| Case {
            id: task.id.clone(),
            group: task.group.clone(),
            category: task.category.clone(),
            source: task.outline(),
            answers: task.answers(),
        };
        let (cases, tasks) = (
            with_twins_grouped(tasks.iter().map(case).collect()),
            tasks.iter().map(|task| (task.id.clone(), task.clone())).collect(),
        );
        Self { path, original: original.parse().unwrap_or_default(), runs, examiner, tasks, cases, workers }
    }

    fn load(&self, text: &str) -> Result<Profile, String> {
        let (table, equipment) = (text.parse::<toml::Table>().unwrap_or_default(), &self.runs.equipment);
        for key in ["extends", "delegate"] {
            let is_allowed = |name: &toml::Value| {
                self.original.get(key) == Some(name) || BUILT_IN.iter().any(|(known, _)| name.as_str() == Some(known))
            };
            if !table.get(key).is_none_or(is_allowed) {
                return Err(format!("`{key}` may name only a built-in profile, or what it did before"));
            }
        }
        if let Some(key) =
            ["models", "prices"].into_iter().find(|key| !table.is_empty() && table.get(*key) != self.original.get(*key))
        {
            return Err(format!("`{key}` must stay as it is"));
        }
        Profile::from_text(&self.path, text, &equipment.settings, &equipment.profiles.catalogue)
            .map_err(|why| why.to_string())
    }
}

/// Without the settings that the environment overrides.
fn in_force(profile: &Profile) -> toml::Table {
    let mut table: toml::Table = profile.source.parse().unwrap_or_default();
    if let toml::Value::Table(settings) = table.entry("settings").or_insert(toml::Table::new().into()) {
        settings.retain(|name, _| !profile.overridden.contains(&name.to_uppercase()));
    }
    table
}

impl Adapter for ProfileAdapter {
    fn cases(&self) -> &[Case] {
        &self.cases
    }

    async fn validate(&self, text: &str) -> Result<(), String> {
        let (profile, table) = (self.load(text)?, text.parse::<toml::Table>().unwrap_or_default());
        let value = |table: &toml::Table, name: &str| table.get("settings")?.get(name.to_lowercase()).cloned();
        let is_in_vain =
            |name: &&String| value(&table, name).is_some_and(|new| Some(new) != value(&self.original, name));
        let in_vain = profile.overridden.iter().find(is_in_vain);
        in_vain.map_or(Ok(()), |name| Err(format!("the environment sets {name}, so a change to it has no effect")))
    }

    async fn evaluate(
        &self,
        text: &str,
        cases: &[&Case],
        repeat: u32,
        ended: &mut dyn FnMut(Trial),
    ) -> Result<(), String> {
        let solver = Solver::Own { runs: self.runs.clone(), profile: Arc::new(self.load(text)?) };
        let examined = cases.iter().map(|case| self.examiner.examine(&solver, &self.tasks[&case.id], repeat + 1));
        let mut records = stream::iter(examined).buffer_unordered(self.workers);
        while let Some(record) = records.next().await {
            let status = match record.class {
                Class::Correct => Verdict::Passed,
                Class::Wrong | Class::Unanswered => Verdict::Failed,
                Class::BackendFailure | Class::JudgeFailure | Class::Unscored | Class::NotRun => Verdict::Error,
            };
            let messages = &record.transcript.messages;
            let trace = messages[messages.len().saturating_sub(LAST_MESSAGES)..]
                .iter()
                .map(|it| format!("[{}]\n{}\n", it.role, head(&it.content, MESSAGE_CHARS)));
            let message = if record.remark.is_empty() {
                format!("the answer is wrong; the reference is {}", record.answer)
            } else {
                record.remark
            };
            let tokens =
                record.tokens.input + record.tokens.output + record.judge_tokens.input + record.judge_tokens.output;
            ended(Trial { id: record.question_id, status, message, trace: trace.collect(), tokens });
        }
        Ok(())
    }

    fn levers(&self) -> &str {
        include_str!("profile_levers.md")
    }

    fn edits(&self, text: &str) -> Vec<Edit> {
        let Ok(now) = self.load(text) else { return Vec::new() };
        let before = in_force(&now);
        let changes_something = |edit: &Edit| self.load(&edit.text).is_ok_and(|it| in_force(&it) != before);
        edits::all(text, &now).into_iter().filter(changes_something).collect()
    }

    fn prunings(&self, text: &str, original: &str) -> Vec<Edit> {
        edits::prunings(text, original)
    }
}
