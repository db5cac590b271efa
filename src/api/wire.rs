//! The Chat Completions request as clients send it. Fields that are not named here are ignored.

use std::{fmt, marker::PhantomData};

use axum::http::StatusCode;
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, SeqAccess, Visitor},
};
use serde_json::{Number, error::Category, value::RawValue};

use super::ApiError;
use crate::message::excerpt;

/// Bounds the memory that a body of many tiny items can take.
const MAX_ITEMS: usize = 100_000;

#[derive(Deserialize)]
pub struct ChatRequest {
    pub model: Option<String>,
    pub messages: Option<List<ChatMessage>>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    pub n: Option<u64>,
    pub max_tokens: Option<u64>,
    pub max_completion_tokens: Option<u64>,
    pub temperature: Option<Number>,
    pub top_p: Option<Number>,
    pub presence_penalty: Option<Number>,
    pub frequency_penalty: Option<Number>,
    pub seed: Option<i64>,
    pub reasoning_effort: Option<String>,
    pub stop: Option<TextOr<String>>,
    pub response_format: Option<Box<RawValue>>,
    pub tools: Option<Vec<IgnoredAny>>,
    pub functions: Option<Vec<IgnoredAny>>,
    pub tool_choice: Option<Box<RawValue>>,
    pub logprobs: Option<bool>,
    #[serde(rename = "workspace-root")]
    pub workspace_root: Option<String>,
    #[serde(rename = "llm-extra-body")]
    pub extra_body: Option<Box<RawValue>>,
    #[serde(rename = "omit-generate-params")]
    pub omitted_parameters: Option<TextOr<String>>,
    /// Ignoring one of these would send the run to the wrong folder in silence.
    #[serde(
        rename = "workspace_root",
        alias = "workspace-dir",
        alias = "workspace_dir",
        alias = "workspace",
        alias = "workspaceRoot"
    )]
    #[serde(default, deserialize_with = "refuse_misspelling")]
    _misspelt_workspace: (),
    #[serde(
        default,
        rename = "llm_extra_body",
        alias = "omit_generate_params",
        deserialize_with = "refuse_underscores"
    )]
    _misspelt_option: (),
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a message with a role and content")]
pub struct ChatMessage {
    pub role: Role,
    pub content: Option<TextOr<ContentPart>>,
    pub refusal: Option<String>,
    pub tool_calls: Option<Vec<IgnoredAny>>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    Developer,
    User,
    Assistant,
}

#[derive(Deserialize)]
#[serde(expecting = "a content part with a type")]
pub struct ContentPart {
    #[serde(rename = "type")]
    pub kind: PartKind,
    #[serde(alias = "refusal")]
    pub text: Option<String>,
    pub image_url: Option<ImageUrl>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text,
    Refusal,
    ImageUrl,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a url")]
pub struct ImageUrl {
    pub url: String,
}

impl ChatRequest {
    pub fn parse(body: &[u8]) -> Result<Self, ApiError> {
        let not_json = |why: &dyn fmt::Display| {
            ApiError::new(StatusCode::BAD_REQUEST, format!("the body is not valid JSON: {why}"))
        };
        let (text, _, malformed) = encoding_rs::UTF_8.decode(body);
        if malformed {
            return Err(not_json(&"it is not UTF-8"));
        }
        if !text.trim_start().starts_with('{') {
            return Err(ApiError::new(StatusCode::BAD_REQUEST, "the body must be a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_str(&text);
        let request = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let (field, why) = (excerpt(&error.path().to_string(), 100), excerpt(&error.inner().to_string(), 300));
            match error.inner().classify() {
                Category::Data if field == "." => ApiError::new(StatusCode::BAD_REQUEST, format!("the body: {why}")),
                Category::Data => ApiError::invalid(&field, why),
                _ if field == "." || field == "?" => not_json(&why),
                _ => ApiError::invalid(&field, format!("the body is not valid JSON: {why}")),
            }
        })?;
        json.end().map(|()| request).map_err(|error| not_json(&error))
    }
}

fn refuse_misspelling<'de, D: Deserializer<'de>>(value: D) -> Result<(), D::Error> {
    refuse(value, "this field is spelt `workspace-root`")
}

fn refuse_underscores<'de, D: Deserializer<'de>>(value: D) -> Result<(), D::Error> {
    refuse(value, "this field is spelt with hyphens")
}

fn refuse<'de, D: Deserializer<'de>>(value: D, why: &str) -> Result<(), D::Error> {
    Option::<IgnoredAny>::deserialize(value)?.map_or(Ok(()), |_| Err(de::Error::custom(why)))
}

/// An array of at most `MAX_ITEMS`.
pub struct List<T>(pub Vec<T>);

/// A string or an array. Serde's untagged enums would lose the path of an error inside the array.
pub enum TextOr<T> {
    Text(String),
    List(Vec<T>),
}

impl TextOr<String> {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text],
            Self::List(texts) => texts,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_seq(TextOrVisitor("an array", PhantomData))? {
            TextOr::List(items) => Ok(Self(items)),
            TextOr::Text(_) => Err(de::Error::custom("expected an array")),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrVisitor("a string or an array", PhantomData))
    }
}

struct TextOrVisitor<T>(&'static str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrVisitor<T> {
    type Value = TextOr<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOr::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            if items.len() == MAX_ITEMS {
                return Err(de::Error::custom(format!("more than {MAX_ITEMS} items")));
            }
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(TextOr::List(items))
    }
}
