//! What each model has refused, learnt from its errors and not from a list of names.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use serde_json::Value;

use super::{
    ApiProtocol, Dialect, Fault, ModelError, Parameters, Request,
    protocol::{CHAT, RESPONSES, SHELL, TEXT},
};
use crate::message::Object;

/// Clients choose model names and values, so what is remembered about them is bounded.
const MODELS_KEPT: usize = 256;
const REFUSALS_KEPT: usize = 64;

pub const CAPS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Wordings that reject a field whatever its value.
const UNKNOWN_FIELD: [&str; 10] = [
    "unsupported parameter",
    "unknown name",
    "unknown parameter",
    "unknown field",
    "unrecognized",
    "extra inputs",
    "extra_forbidden",
    "is unsupported",
    "deprecated",
    "not enabled",
];

/// Wordings that ask for another way of speaking, whatever the status.
const DEMANDS: [(&str, Refusal); 15] = [
    ("function tools with reasoning_effort", Refusal::ToolsWithEffort),
    ("enable-auto-tool-choice", Refusal::Tools),
    ("requires --jinja", Refusal::Tools),
    ("does not support tools", Refusal::Tools),
    ("does not support function calling", Refusal::Tools),
    ("that support tool use", Refusal::Tools),
    ("function calling is not enabled", Refusal::Tools),
    ("function calling is not supported", Refusal::Tools),
    ("tool calling is not supported", Refusal::Tools),
    ("tools is not supported", Refusal::Tools),
    ("missing a thought_signature", Refusal::UnsignedCalls),
    ("thinking mode must be passed back", Refusal::MissingReasoning),
    ("reasoning_content is missing", Refusal::MissingReasoning),
    ("adaptive thinking is not supported", Refusal::AdaptiveThinking),
    ("input tag adaptive", Refusal::AdaptiveThinking),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Field(String),
    /// One client's bad temperature must not cost the others theirs.
    Value(String, Value),
    OldCapName,
    /// Any output cap above this.
    Cap(u64),
    /// Any prompt above this many tokens.
    Window(u64),
    Tools,
    Images,
    /// Over Chat Completions. The Responses API allows them.
    ToolsWithEffort,
    ResponsesApi,
    ReplayedReasoning,
    MissingReasoning,
    UnsignedCalls,
    AdaptiveThinking,
}

/// How one try at a request is put.
pub struct Wording {
    pub dialect: Dialect,
    /// The body's fields other than the conversation and the tools.
    pub fields: Object,
    /// What the request wanted and the backend has refused.
    pub left_out: Vec<String>,
}

/// A model, with the fields that can change what it takes. One client's must not teach a lesson for the others.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Subject(u64);

#[derive(Default)]
pub struct Lessons {
    hasher: RandomState,
    known: HashMap<Subject, Vec<Refusal>>,
}

impl Lessons {
    pub fn subject(&self, model: &str, parameters: &Parameters) -> Subject {
        Subject(self.hasher.hash_one((model, &parameters.extra, parameters.sampling.get("reasoning_effort"))))
    }

    pub fn remember(&mut self, subject: Subject, refusal: &Refusal) {
        if self.known.len() >= MODELS_KEPT && !self.known.contains_key(&subject) {
            self.known.clear();
        }
        let known = self.known.entry(subject).or_default();
        if known.len() < REFUSALS_KEPT && !known.contains(refusal) {
            known.push(refusal.clone());
        }
    }

    pub fn of(&self, model: &str, parameters: &Parameters) -> &[Refusal] {
        self.known.get(&self.subject(model, parameters)).map_or(&[], Vec::as_slice)
    }

    /// `just_refused` holds even when memory is full.
    pub fn word(&self, request: &Request, inferred: ApiProtocol, just_refused: &[Refusal]) -> Wording {
        let known = self.of(request.model, request.parameters);
        let refusals = || known.iter().chain(just_refused);
        let has = |wanted: Refusal| refusals().any(|refusal| *refusal == wanted);
        let may_move = request.protocol.is_none() && !has(Refusal::ResponsesApi);
        let protocol = match request.protocol.unwrap_or(inferred) {
            usual if usual == CHAT && request.prefers_shell && request.protocol.is_none() => SHELL,
            _ if has(Refusal::Tools) => TEXT,
            usual if usual == CHAT && has(Refusal::ToolsWithEffort) && may_move => RESPONSES,
            usual => usual,
        };
        let dialect = Dialect {
            protocol,
            refuses_reasoning: has(Refusal::ReplayedReasoning),
            demands_reasoning: has(Refusal::MissingReasoning),
            demands_signatures: has(Refusal::UnsignedCalls),
            budgets_thinking: has(Refusal::AdaptiveThinking),
        };
        let caps = refusals().filter_map(|refusal| if let Refusal::Cap(most) = refusal { Some(*most) } else { None });
        let capped = Request { max_tokens: caps.fold(request.max_tokens, u64::min), ..*request };

        let mut fields =
            Object::from_iter([("model".to_owned(), request.model.into()), ("stream".to_owned(), true.into())]);
        fields.extend(protocol.format.fields(&capped, dialect));
        let (extra, mut left_out) = (&request.parameters.extra, Vec::new());
        if let Some(cap) = has(Refusal::OldCapName).then(|| fields.shift_remove("max_tokens")).flatten() {
            fields.extend((!extra.contains_key("max_tokens")).then(|| ("max_completion_tokens".to_owned(), cap)));
        }
        for refusal in refusals() {
            let name = match refusal {
                Refusal::Field(name) => name,
                Refusal::Value(name, value) if fields.get(name) == Some(value) => name,
                _ => continue,
            };
            let is_our_own =
                ["stream", "stream_options", "include", "store", "stop", "tool_choice"].contains(&name.as_str());
            left_out.extend(fields.shift_remove(name).filter(|_| !is_our_own).map(|_| name.clone()));
        }
        if protocol == CHAT && has(Refusal::ToolsWithEffort) && request.tools.is_some() {
            let wanted = fields.insert("reasoning_effort".to_owned(), "none".into());
            left_out.extend(wanted.filter(|effort| effort != "none").map(|_| "reasoning_effort".to_owned()));
        }
        if !fields.contains_key("stream") {
            fields.shift_remove("stream_options");
        }
        left_out.retain(|name| !extra.contains_key(name));
        fields.extend(extra.clone());
        Wording { dialect, fields, left_out }
    }
}

/// What `error` objects to, if that can be left out or put another way.
pub fn refusal_in(error: &ModelError, sent: &Wording, request: &Request, earlier: &[Refusal]) -> Option<Refusal> {
    if !matches!(error.fault, Fault::BadRequest | Fault::Passing | Fault::Permanent) {
        return None;
    }
    let message = error.message.to_lowercase().replace(['`', '\''], "");
    let demand = DEMANDS.into_iter().find(|(phrase, _)| message.contains(phrase)).map(|(_, refusal)| refusal);
    let has_just_moved = sent.dialect.protocol == RESPONSES && earlier.contains(&Refusal::ToolsWithEffort);
    let refusal = match demand {
        Some(Refusal::Tools) if request.tools.is_none() => None,
        None if has_just_moved && error.is_unrouted => Some(Refusal::ResponsesApi),
        None if error.fault == Fault::BadRequest => refused_field(&message, error, &sent.fields, request),
        demand => demand,
    };
    let is_required = |refusal: &Refusal| {
        let required = sent.dialect.protocol.required_fields;
        matches!(refusal, Refusal::Field(name) | Refusal::Value(name, _) if required.contains(&name.as_str()))
    };
    refusal.filter(|refusal| !earlier.contains(refusal) && !is_required(refusal))
}

fn refused_field(message: &str, error: &ModelError, sent: &Object, request: &Request) -> Option<Refusal> {
    let is_unknown = UNKNOWN_FIELD.iter().any(|phrase| message.contains(phrase));
    // In prose, these are just words.
    let is_prose = |word: &&str| ["stream", "include", "store", "stop", "reasoning"].contains(word) && !is_unknown;
    let blamed = error.param.as_deref().and_then(|param| param.split(['.', '[']).next());
    let words = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let named = || blamed.into_iter().chain(words.clone().filter(|word| !is_prose(word)));
    let optional =
        |name: &&str| *name != "model" && sent.contains_key(*name) && !request.parameters.extra.contains_key(*name);
    let Some(name) = named().find(optional) else {
        let is_about = |names: &[&str]| named().any(|word| names.contains(&word));
        let is_about_reasoning =
            is_about(&["reasoning_content", "reasoning_details"]) || (is_unknown && is_about(&["reasoning"]));
        let is_about_tools = is_unknown && request.tools.is_some() && is_about(&["tools"]) && !is_about(&["function"]);
        return is_about_reasoning.then_some(Refusal::ReplayedReasoning).or(is_about_tools.then_some(Refusal::Tools));
    };
    let numbers = words.filter_map(|word| word.parse().ok());
    let lower_cap = numbers.filter(|number| (1024..sent[name].as_u64().unwrap_or(0)).contains(number)).max();
    Some(match lower_cap {
        _ if name == "max_tokens" && message.contains("max_completion_tokens") && message.contains("instead") => {
            Refusal::OldCapName
        }
        Some(most) if CAPS.contains(&name) => Refusal::Cap(most),
        _ if is_unknown => Refusal::Field(name.to_owned()),
        _ => Refusal::Value(name.to_owned(), sent[name].clone()),
    })
}
