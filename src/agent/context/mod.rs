//! Keeping the prompt within the model's window. The trace keeps the history; this changes only what is sent.

mod policy;
mod summary;
mod window;

use std::sync::Arc;

pub use window::Window;

use self::policy::{Fate, Plan};
use super::{Agent, Compaction, Purpose, Stop, Trigger};
use crate::{
    message::{Entry, Message, Part, ToolResult},
    tools::{OutputFile, Outputs},
};

impl Agent<'_> {
    /// Trims the prompt if it has outgrown its budget, and returns whether it did.
    pub(super) async fn make_room(&mut self, trigger: Trigger) -> Result<bool, Stop> {
        let toolbox = self.toolbox.clone();
        let tools = toolbox.json.as_deref();
        let budget = self.session.window.budget(&self.prompt, tools);
        let Some(Plan { fates, summary_tokens }) = policy::plan(&self.prompt, self.given, budget) else {
            return Ok(false);
        };
        self.session.flush()?;
        let tokens_before = self.session.window.size_of(&self.prompt, tools);
        let before = self.prompt.clone();
        let with_fates = || before.iter().zip(fates.iter().copied());

        let dropped: Vec<&Entry> =
            with_fates().filter(|(_, fate)| *fate == Fate::Drop).map(|(entry, _)| &**entry).collect();
        let summary = if dropped.is_empty() { None } else { Some(self.summarise(&dropped, summary_tokens).await?) };
        let mut pointers = Pointers { outputs: &self.tools.outputs, file: None, lines: 0 };
        let kept = with_fates().filter_map(|(entry, fate)| match fate {
            Fate::Keep => Some(entry.clone()),
            Fate::Shorten { tokens } => Some(self.session.add(pointers.shorten(entry, tokens), Purpose::Compaction)),
            Fate::Drop => None,
        });
        self.prompt = kept.collect();
        self.given = fates[..self.given].iter().filter(|fate| **fate != Fate::Drop).count();
        let groups =
            |entries: &mut dyn Iterator<Item = &Entry>| entries.filter(|entry| policy::starts_a_group(entry)).count();
        let kept_group_count = groups(&mut self.prompt[self.given..].iter().map(|entry| &**entry));
        let notes = summary
            .iter()
            .flat_map(|summary| summary.as_turns())
            .map(|message| self.session.add(message, Purpose::Compaction));
        self.prompt.splice(self.given..self.given, notes);

        self.session.compacted(
            &self.prompt,
            &Compaction {
                trigger_reason: trigger,
                status: "ok",
                prior_token_estimate: tokens_before,
                new_token_estimate: self.session.window.size_of(&self.prompt, tools),
                prior_message_count: before.len(),
                new_message_count: self.prompt.len(),
                shortened_message_count: fates.iter().filter(|fate| matches!(fate, Fate::Shorten { .. })).count(),
                compacted_group_count: groups(&mut dropped.into_iter()),
                kept_group_count,
                summary_text: summary.as_ref().map_or("", |summary| &summary.text),
                summary_exchanges: summary.as_ref().map_or(&[], |summary| &summary.exchanges),
            },
        );
        self.repeats.forget();
        Ok(true)
    }

    /// Replaces the messages that `change` has a new form for, and returns whether there were any.
    pub(super) fn rewrite(&mut self, trigger: Trigger, change: impl Fn(&Message) -> Option<Message>) -> bool {
        let size = |agent: &Self| agent.session.window.size_of(&agent.prompt, agent.toolbox.json.as_deref());
        let (before, mut changed) = (size(self), 0);
        for entry in &mut self.prompt {
            if let Some(message) = change(&entry.message) {
                (*entry, changed) = (self.session.add(message, Purpose::Compaction), changed + 1);
            }
        }
        if changed > 0 {
            let compaction = Compaction {
                trigger_reason: trigger,
                status: "ok",
                prior_token_estimate: before,
                new_token_estimate: size(self),
                prior_message_count: self.prompt.len(),
                new_message_count: self.prompt.len(),
                shortened_message_count: changed,
                ..Compaction::default()
            };
            self.session.compacted(&self.prompt, &compaction);
        }
        changed > 0
    }

    /// The user's latest message, which no trim removes.
    fn task(&self) -> &Arc<Entry> {
        &self.prompt[policy::task_index(&self.prompt[..self.given])]
    }
}

/// Makes the short forms of one batch of messages, keeping their results in one file.
struct Pointers<'a> {
    outputs: &'a Outputs,
    file: Option<OutputFile>,
    lines: usize,
}

impl Pointers<'_> {
    fn shorten(&mut self, entry: &Entry, tokens: u64) -> Message {
        match &entry.message {
            Message::Tool(ToolResult { call, text, failed }) => {
                let start = &text[..text.floor_char_boundary((text.len() as u64 * tokens / entry.tokens) as usize)];
                let text = format!("{start}\n[Cut to save room. {}]", self.way_back_to(text));
                Message::Tool(ToolResult { call: call.clone(), text, failed: *failed })
            }
            Message::User(parts) => {
                let texts = parts.iter().map(|part| match part {
                    Part::Text(text) => text.clone(),
                    Part::Image(image) if image.path.is_empty() => "[Picture removed to save room.]".to_owned(),
                    Part::Image(image) => format!("[Picture removed to save room. It is still at {}.]", image.path),
                });
                Message::user(texts.collect::<Vec<_>>().join("\n"))
            }
            other => other.clone(),
        }
    }

    fn way_back_to(&mut self, text: &str) -> String {
        let lost = || "Repeat the call to see it again.".to_owned();
        self.file = self.file.take().or_else(|| self.outputs.create("results"));
        let Some(file) = &mut self.file else { return lost() };
        let lines = format!("{}\n", text.trim_end_matches('\n'));
        self.outputs.append(file, lines.as_bytes());
        let first = self.lines + 1;
        self.lines += lines.lines().count();
        if file.is_cut { lost() } else { format!("Whole result: {} lines {first}-{}", file.shown, self.lines) }
    }
}
