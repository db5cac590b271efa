//! What each model has refused, learnt from its errors and not from a list of names.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Fault, ModelError, Request};
use crate::message::Object;

/// Clients choose model names and values, so what is remembered about them is bounded.
const MODELS_KEPT: usize = 256;
const REFUSALS_KEPT: usize = 64;

/// Wordings that reject a field whatever its value.
const UNKNOWN_FIELD: [&str; 8] = [
    "unsupported parameter",
    "unknown name",
    "unknown parameter",
    "unknown field",
    "unrecognized",
    "extra inputs",
    "deprecated",
    "not enabled",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Field(String),
    /// One client's bad temperature must not cost the others theirs.
    Value(String, Value),
    OldCapName,
    /// Any prompt above this many tokens.
    Window(u64),
}

#[derive(Default)]
pub struct Lessons(HashMap<String, Vec<Refusal>>);

impl Lessons {
    pub fn remember(&mut self, model: &str, refusal: &Refusal) {
        if self.0.len() >= MODELS_KEPT && !self.0.contains_key(model) {
            self.0.clear();
        }
        let known = self.0.entry(model.to_owned()).or_default();
        if known.len() < REFUSALS_KEPT && !known.contains(refusal) {
            known.push(refusal.clone());
        }
    }

    pub fn window(&self, model: &str) -> Option<u64> {
        self.0
            .get(model)?
            .iter()
            .filter_map(|refusal| if let Refusal::Window(tokens) = refusal { Some(*tokens) } else { None })
            .min()
    }

    /// The body's fields other than the messages and tools. `just_refused` holds even when memory is full.
    pub fn fields_for(&self, request: &Request, just_refused: &[Refusal]) -> Object {
        let refusals = || self.0.get(request.model).into_iter().flatten().chain(just_refused);
        let renamed = refusals().any(|refusal| *refusal == Refusal::OldCapName);
        let extra = &request.parameters.extra;
        let mut fields = Object::from_iter([
            ("model".to_owned(), request.model.into()),
            ("stream".to_owned(), true.into()),
            ("stream_options".to_owned(), json!({"include_usage": true})),
        ]);
        if !extra.contains_key("max_tokens") && !extra.contains_key("max_completion_tokens") {
            fields.insert(
                if renamed { "max_completion_tokens" } else { "max_tokens" }.to_owned(),
                request.max_tokens.into(),
            );
        }
        fields.extend(request.parameters.sampling.clone());
        for refusal in refusals() {
            match refusal {
                Refusal::Field(name) => drop(fields.shift_remove(name)),
                Refusal::Value(name, value) if fields.get(name) == Some(value) => drop(fields.shift_remove(name)),
                Refusal::Value(..) | Refusal::OldCapName | Refusal::Window(_) => {}
            }
        }
        if !fields.contains_key("stream") {
            fields.shift_remove("stream_options");
        }
        fields.extend(extra.clone());
        fields
    }
}

/// The optional field, among those just sent, that `error` objects to.
pub fn refusal_in(error: &ModelError, sent: &Object, request: &Request) -> Option<Refusal> {
    if error.fault != Fault::BadRequest {
        return None;
    }
    let message = error.message.to_lowercase();
    let optional =
        |name: &&str| *name != "model" && sent.contains_key(*name) && !request.parameters.extra.contains_key(*name);
    // In prose, `stream` is just a word.
    let mut named = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| *word != "stream");
    let name = error.param.as_deref().filter(optional).or_else(|| named.find(optional))?;
    Some(if name == "max_tokens" && message.contains("max_completion_tokens") && message.contains("instead") {
        Refusal::OldCapName
    } else if UNKNOWN_FIELD.iter().any(|phrase| message.contains(phrase)) {
        Refusal::Field(name.to_owned())
    } else {
        Refusal::Value(name.to_owned(), sent[name].clone())
    })
}
