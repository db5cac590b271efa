//! From a request's messages or items to a job's turns, and to the run that they continue.
//!
//! A client's history lacks the agent's own steps. So where it holds the result of a call that one of our runs
//! made, that run's conversation takes the place of everything before the call.

use std::collections::HashSet;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{
    ApiError, Server, ids,
    parts::Reader,
    wire::{Item, ItemKind, Role, TextOr},
};
use crate::{
    json::values_in,
    message::{ToolCall, Turn},
    runs::{ClientTurn, Earlier, Input, Owner, Record, RunId, State},
    text::excerpt,
};

const MAX_OPEN_CALLS: usize = 1000;
/// In the arguments of all a request's calls. Parsed, a value of two bytes takes 72 or more.
const MAX_ARGUMENT_VALUES: usize = 1_000_000;

#[derive(Default)]
pub struct History {
    pub system_messages: Vec<String>,
    known_system_messages: HashSet<String>,
    argument_values: usize,
    pub earlier: Option<Earlier>,
    /// The run whose files this one goes on with.
    pub lender: Option<Record>,
    pub turns: Vec<ClientTurn>,
    pub warnings: Vec<String>,
    /// Calls without a result so far, by the id that the client knows.
    open_calls: Vec<(String, ToolCall)>,
}

pub struct Source<'a> {
    pub server: &'a Server,
    pub owner: &'a Owner,
    pub model: &'a str,
    /// The request's name for its list.
    pub list: &'a str,
}

/// The content of a `compaction` item. It is opaque to clients, but not secret from them.
pub fn seal(run: &RunId, notes: &str) -> String {
    BASE64_STANDARD.encode(format!("{run}\n{notes}"))
}

impl Source<'_> {
    /// Blocks if there is more than text.
    pub fn read(&self, items: Vec<Item>, previous: Option<&str>) -> Result<History, ApiError> {
        let mut history = History::default();
        let mut replaced = 0;
        if let Some(id) = previous {
            let record = self.previous(id)?;
            history.system_messages.clone_from(&record.note.system_messages);
            history.known_system_messages.extend(history.system_messages.clone());
            self.resume(record, &mut history)?;
        } else if let Some((run, first_result)) = last_answered_run(&items) {
            match self.server.runs.find_unlisted_too(&run, self.owner)?.filter(|record| record.report().is_some()) {
                Some(record) => {
                    let (record, unknown_from) = self.furthest(record, &items, first_result)?;
                    self.resume(record, &mut history)?;
                    replaced = unknown_from;
                    // Between tasks a client may edit or trim its history, and then that is what it means.
                    let said =
                        items[..replaced].iter().filter(|item| item.role == Some(Role::User)).filter_map(Item::words);
                    let has_a_new_task = items[replaced..].iter().any(|item| item.role == Some(Role::User));
                    let task = said.clone().next_back().filter(|_| !has_a_new_task).map(str::trim);
                    let is_edited = history.earlier.as_ref().zip(task).is_some_and(|(it, task)| !it.has_heard(task));
                    if history.earlier.take_if(|earlier| has_a_new_task && !earlier.agrees_with(said)).is_some() {
                        (replaced, history.open_calls) = (0, Vec::new());
                    } else if is_edited {
                        history.warnings.push(format!(
                            "{run} goes on with its own messages; to edit them, send a new user message"
                        ));
                    }
                }
                None => {
                    history.warnings.push(format!("{run} is not on this server, so its steps and files are missing"))
                }
            }
        }
        let mut reader = Reader { server: self.server, owner: self.owner, stored_bytes: 0 };
        for (index, item) in items.into_iter().enumerate() {
            if index >= replaced || matches!(item.role, Some(Role::System | Role::Developer)) {
                self.add(item, &format!("{}[{index}]", self.list), &mut history, &mut reader)?;
            }
        }
        history.expect_no_open_call(self.list)?;
        Ok(history)
    }

    /// Follows the runs that gave the answers after the item at `from`. Returns the last, and the item after its answer.
    fn furthest(&self, mut record: Record, items: &[Item], mut from: usize) -> Result<(Record, usize), ApiError> {
        let mut task = None;
        for (at, item) in items.iter().enumerate().skip(from) {
            let is_its_answer = |next: &Record| {
                let answer = next.report().and_then(|report| report.outcome.answer());
                let is_referred_to = item.id.as_ref().is_some_and(|id| *id == ids::with_prefix("msg", &next.id));
                answer.is_some()
                    && (is_referred_to || (answer == item.words() && task.is_none_or(|task| next.note.has_task(task))))
            };
            if item.role == Some(Role::User) {
                task = item.words();
            } else if item.role == Some(Role::Assistant) || item.id.as_ref().is_some_and(|id| id.starts_with("msg_")) {
                let Some(next) = self.server.runs.continuations(&record)?.into_iter().find(is_its_answer) else {
                    break;
                };
                (record, from, task) = (next, at + 1, None);
            }
        }
        Ok((record, from))
    }

    fn previous(&self, id: &str) -> Result<Record, ApiError> {
        let invalid = |why: &str| ApiError::invalid("previous_response_id", why);
        let record = ids::run_of(id).map(|run| self.server.runs.find(&run, self.owner)).transpose()?.flatten();
        match record.ok_or_else(|| invalid("there is no such stored response").with_status(StatusCode::NOT_FOUND))? {
            Record { state: State::Queued | State::Running, .. } => Err(invalid("that response has not ended")),
            record if record.report().is_some_and(|report| report.workspace.is_some()) => Ok(record),
            _ => Err(invalid("that response was interrupted or never began, so it cannot be continued")),
        }
    }

    fn resume(&self, record: Record, history: &mut History) -> Result<(), ApiError> {
        let earlier = self.server.runs.resume(&record, self.model);
        let earlier = earlier.map_err(|error| {
            std::io::Error::new(error.kind(), format!("{} cannot be continued: {error}", record.id))
        })?;
        let numbered = earlier.open_calls.iter().enumerate();
        history.open_calls =
            numbered.map(|(number, call)| (ids::numbered("call", &record.id, number), call.clone())).collect();
        (history.earlier, history.lender) = (Some(earlier), Some(record));
        Ok(())
    }

    fn add(&self, item: Item, field: &str, history: &mut History, reader: &mut Reader) -> Result<(), ApiError> {
        let missing = |name: &str| ApiError::invalid(&format!("{field}.{name}"), "it is missing");
        match item.kind() {
            // They are summaries of steps that the earlier run's conversation holds in full.
            ItemKind::Reasoning => Ok(()),
            ItemKind::ItemReference => self.add_reference(&item.id.ok_or_else(|| missing("id"))?, field, history),
            ItemKind::Compaction => self.add_notes(&item.encrypted_content.unwrap_or_default(), field, history),
            ItemKind::FunctionCall => {
                let (id, name) =
                    (item.call_id.ok_or_else(|| missing("call_id"))?, item.name.ok_or_else(|| missing("name"))?);
                history.add_call(id, name, &item.arguments.unwrap_or_default(), field)
            }
            ItemKind::FunctionCallOutput => {
                let id = item
                    .call_id
                    .ok_or_else(|| missing(if item.role.is_some() { "tool_call_id" } else { "call_id" }))?;
                if history.open_calls.len() > MAX_OPEN_CALLS {
                    return Err(ApiError::invalid(field, "over 1,000 calls are waiting for a result"));
                }
                let at = history.open_calls.iter().position(|(open, _)| *open == id);
                let at = at.ok_or_else(|| {
                    ApiError::invalid(field, format!("no call `{}` is waiting for a result", excerpt(&id, 80)))
                })?;
                let inputs = item.content.map(|content| reader.inputs(content, field)).transpose()?.unwrap_or_default();
                history.turns.push(ClientTurn::Result(history.open_calls.remove(at).1, inputs));
                Ok(())
            }
            ItemKind::Message => {
                let role = item.role.ok_or_else(|| missing("role"))?;
                let inputs = match item.content.or(item.refusal.map(TextOr::Text)) {
                    None if role == Role::Assistant => Vec::new(),
                    content => reader.inputs(content.ok_or_else(|| missing("content"))?, field)?,
                };
                history.add_message(role, inputs, field)?;
                for call in item.tool_calls.into_iter().flat_map(|calls| calls.0) {
                    history.add_call(call.id, call.function.name, &call.function.arguments, field)?;
                }
                Ok(())
            }
        }
    }

    /// Clients that know a response to be stored send its items back by id alone.
    fn add_reference(&self, id: &str, field: &str, history: &mut History) -> Result<(), ApiError> {
        let unknown = || {
            ApiError::invalid(&format!("{field}.id"), "there is no such stored item").with_status(StatusCode::NOT_FOUND)
        };
        let (run, number) = match (id.split_once('_'), ids::parse_numbered("fc", id)) {
            (Some(("rs", _)), _) => return Ok(()),
            (Some(("msg", suffix)), _) => (RunId::from_suffix(suffix).ok_or_else(unknown)?, None),
            (_, Some((run, number))) => (run, Some(number)),
            _ => return Err(unknown()),
        };
        let record = self.server.runs.find(&run, self.owner)?.ok_or_else(unknown)?;
        let outcome = &record.report().ok_or_else(unknown)?.outcome;
        let Some(number) = number else {
            return history.add_message(Role::Assistant, vec![Input::Text(outcome.text().to_owned())], field);
        };
        let call = outcome.calls().get(number).ok_or_else(unknown)?;
        history.add_call(ids::numbered("call", &run, number), call.name.clone(), &call.arguments_json(), field)
    }

    fn add_notes(&self, sealed: &str, field: &str, history: &mut History) -> Result<(), ApiError> {
        let text =
            BASE64_STANDARD.decode(sealed).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        let opened = text.split_once('\n').and_then(|(run, notes)| Some((RunId::parse(run)?, notes)));
        let (run, notes) =
            opened.ok_or_else(|| ApiError::invalid(&format!("{field}.encrypted_content"), "Rhea did not make it"))?;
        if history.lender.is_none() {
            history.lender = self.server.runs.find_unlisted_too(&run, self.owner)?;
            let gone = || format!("{run} is gone, so its files and system messages did not come with its notes");
            history.warnings.extend(history.lender.is_none().then(gone));
        }
        for text in history.lender.as_ref().map(|lender| lender.note.system_messages.clone()).unwrap_or_default() {
            history.add_message(Role::System, vec![Input::Text(text)], field)?;
        }
        // Some backends refuse a conversation that the assistant opens.
        if history.turns.is_empty() && history.earlier.is_none() {
            history.add_message(Role::User, vec![Input::Text("Recall our work so far.".to_owned())], field)?;
        }
        history.add_message(Role::Assistant, vec![Input::Text(format!("My notes on the work so far:\n{notes}"))], field)
    }
}

/// The run that made the last of our calls that has a result here, and where its first result is.
fn last_answered_run(items: &[Item]) -> Option<(RunId, usize)> {
    let run_of = |item: &Item| {
        let id = item.call_id.as_deref().filter(|_| item.kind() == ItemKind::FunctionCallOutput)?;
        Some(ids::parse_numbered("call", id)?.0)
    };
    let run = items.iter().rev().find_map(run_of)?;
    let first = items.iter().position(|item| run_of(item).is_some_and(|other| other.as_str() == run.as_str()))?;
    Some((run, first))
}

impl History {
    fn add_message(&mut self, role: Role, inputs: Vec<Input>, field: &str) -> Result<(), ApiError> {
        if role != Role::User && inputs.iter().any(|input| input.text().is_none()) {
            return Err(ApiError::invalid(
                &format!("{field}.content"),
                "only a user message or a result may hold an image or a file",
            ));
        }
        let text = || inputs.iter().filter_map(Input::text).collect::<Vec<_>>().join("\n");
        let turn = match (role, self.turns.last_mut()) {
            _ if inputs.is_empty() => return Ok(()),
            (Role::System | Role::Developer, _) => {
                self.system_messages
                    .extend(Some(text()).filter(|text| self.known_system_messages.insert(text.clone())));
                return Ok(());
            }
            // Responses lets a turn's words follow its calls.
            (Role::Assistant, Some(ClientTurn::Assistant(turn))) if !turn.calls.is_empty() => {
                turn.text += &text();
                return Ok(());
            }
            (Role::Assistant, _) => ClientTurn::Assistant(Turn { text: text(), ..Turn::default() }),
            (Role::User | Role::Tool, _) => ClientTurn::User(inputs),
        };
        self.expect_no_open_call(field)?;
        self.turns.push(turn);
        Ok(())
    }

    fn add_call(&mut self, id: String, name: String, arguments: &str, field: &str) -> Result<(), ApiError> {
        // Some clients repeat the previous response's calls beside their results.
        if self.turns.is_empty() && self.open_calls.iter().any(|(open, _)| *open == id) {
            return Ok(());
        }
        self.argument_values += values_in(arguments);
        if self.argument_values > MAX_ARGUMENT_VALUES {
            return Err(ApiError::invalid(field, "the arguments of the calls have over a million values in all"));
        }
        let call = ToolCall::new(
            &id,
            name,
            serde_json::from_str(&crate::json::with_long_integers_quoted(arguments)).unwrap_or_default(),
        );
        self.open_calls.push((id, call.clone()));
        match self.turns.last_mut() {
            Some(ClientTurn::Assistant(turn)) => turn.calls.push(call),
            _ => self.turns.push(ClientTurn::Assistant(Turn { calls: vec![call], ..Turn::default() })),
        }
        Ok(())
    }

    fn expect_no_open_call(&self, field: &str) -> Result<(), ApiError> {
        let unanswered = |(id, _): &(String, _)| {
            Err(ApiError::invalid(field, format!("the call `{}` has no result", excerpt(id, 80))))
        };
        self.open_calls.first().map_or(Ok(()), unanswered)
    }
}
