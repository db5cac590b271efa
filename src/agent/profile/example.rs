//! Worked examples, and the choice of those that suit a task.

use serde::Deserialize;

use crate::{
    config::Pattern,
    message::{Message, Object, ToolCall, ToolResult, Turn},
    tools::BASH,
};

/// Examples of one form. A task is shown the best of one set only.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExampleSet {
    task_lacks: Option<Pattern>,
    /// The task comes after this many lines of each file that it names, as the examples do.
    #[serde(default)]
    pub excerpt_lines: usize,
    /// The excerpt is a file's start, and not the lines that match the task.
    #[serde(default)]
    pub excerpt_from_start: bool,
    /// The set is for working over many lines, so it does not suit a task that singles out one.
    #[serde(default)]
    many_lines: bool,
    #[serde(default = "two")]
    shown: usize,
    list: Vec<Example>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// Phrases, between commas. Each that is in the task scores its number of words.
    #[serde(default)]
    cues: String,
    /// Phrases that score only beside a cue.
    #[serde(default)]
    also: String,
    #[serde(default)]
    excerpt: String,
    task: String,
    command: Option<String>,
    output: Option<String>,
    answer: String,
}

/// What is known of a task when its examples are chosen.
pub struct Situation<'a> {
    pub task: &'a str,
    pub has_excerpts: bool,
    pub singles_out_a_line: bool,
}

fn two() -> usize {
    2
}

/// With a space on both sides of every word. Of a file's name only the extension says anything of the task.
fn spaced(text: &str) -> String {
    let text = text.to_lowercase();
    let words =
        text.split(|c: char| c.is_whitespace() || ",;:!?\"`()".contains(c)).map(|word| word.trim_end_matches('.'));
    let words = words.filter(|word| !word.is_empty()).map(|word| word.rfind('.').map_or(word, |dot| &word[dot..]));
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}

/// The set with the best-scoring example, or else the first that has examples without cues. The best comes last.
pub fn choose<'a>(sets: &'a [ExampleSet], situation: &Situation) -> Option<(&'a ExampleSet, Vec<&'a Example>)> {
    let task = spaced(situation.task);
    let points = |phrases: &str| -> usize {
        let cues = phrases.split(',').map(spaced).filter(|cue| cue.len() > 1 && task.contains(cue.as_str()));
        cues.map(|cue| cue.split_whitespace().count()).sum()
    };
    let score = |example: &Example| match points(&example.cues) {
        0 => 0,
        cued => cued + points(&example.also),
    };
    let suits = |set: &&ExampleSet| {
        (set.excerpt_lines == 0 || situation.has_excerpts)
            && !(set.many_lines && situation.singles_out_a_line)
            && set.task_lacks.as_ref().is_none_or(|pattern| !pattern.is_in(situation.task))
    };
    let scored = sets.iter().filter(suits).filter_map(|set| {
        let scores = set.list.iter().map(|example| (score(example), example.cues.is_empty()));
        Some((scores.filter(|(score, is_general)| *score > 0 || *is_general).max()?.0, set))
    });
    let (_, set) = scored.rev().max_by_key(|(score, _)| *score)?;
    let mut examples: Vec<_> = set.list.iter().collect();
    examples.sort_by_cached_key(|example| std::cmp::Reverse(score(example)));
    Some((set, examples.into_iter().take(set.shown).rev().collect()))
}

impl Example {
    pub fn turns(&self, number: usize) -> Vec<Message> {
        let mut turns = vec![Message::user(format!("{}\n\n{}", self.excerpt, self.task).trim_start_matches('\n'))];
        if let Some(command) = &self.command {
            let arguments = Object::from_iter([("command".to_owned(), command.as_str().into())]);
            let call = ToolCall::new(format!("example{number:02}"), BASH, arguments);
            turns.push(Message::Assistant(Turn { calls: vec![call.clone()], ..Turn::default() }));
            let text = self.output.clone().unwrap_or_else(|| "Done.".to_owned());
            turns.push(Message::Tool(ToolResult { call, text, failed: false }));
        }
        turns.push(Message::Assistant(Turn { text: self.answer.clone(), ..Turn::default() }));
        turns
    }
}
