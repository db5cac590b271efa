//! A chat message or a Responses item, and their parts. The two APIs spell much the same things in two ways.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{List, TextOr};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a message with a role and content")]
#[schemars(
    description = "Chat spells `call_id` as `tool_call_id`, and a `function_call_output` has `output` for `content`."
)]
pub struct Item {
    #[serde(rename = "type")]
    pub kind: Option<ItemKind>,
    pub id: Option<String>,
    pub role: Option<Role>,
    #[serde(alias = "output")]
    pub content: Option<TextOr<ContentPart>>,
    pub refusal: Option<String>,
    pub tool_calls: Option<List<Call>>,
    #[serde(alias = "tool_call_id")]
    pub call_id: Option<String>,
    pub name: Option<String>,
    pub arguments: Option<String>,
    pub encrypted_content: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Message,
    FunctionCall,
    FunctionCallOutput,
    Reasoning,
    ItemReference,
    Compaction,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a call with an id and a function")]
pub struct Call {
    pub id: String,
    pub function: Function,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object with a name and arguments")]
pub struct Function {
    pub name: String,
    pub arguments: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a content part with a type")]
pub struct ContentPart {
    #[serde(rename = "type")]
    pub kind: PartKind,
    #[serde(alias = "refusal")]
    pub text: Option<String>,
    pub image_url: Option<ImageUrl>,
    pub file: Option<FilePart>,
    pub file_id: Option<String>,
    pub file_data: Option<String>,
    pub file_url: Option<String>,
    pub filename: Option<String>,
    /// What a remote URL held.
    #[serde(skip)]
    pub fetched: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["text", "input_text", "output_text", "refusal", "image_url", "input_image", "file", "input_file"]))]
pub enum PartKind {
    #[serde(alias = "input_text", alias = "output_text", alias = "refusal", alias = "reasoning_text")]
    Text,
    #[serde(alias = "input_image")]
    ImageUrl,
    #[serde(alias = "input_file")]
    File,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a URL, or an object with a url")]
pub enum ImageUrl {
    Plain(String),
    Wrapped { url: String },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "an object with file_id or file_data")]
pub struct FilePart {
    pub file_id: Option<String>,
    pub file_data: Option<String>,
    pub filename: Option<String>,
}

impl Item {
    /// Responses lets a message and a reference leave out their type.
    pub fn kind(&self) -> ItemKind {
        match (self.kind, self.role) {
            (_, Some(Role::Tool)) => ItemKind::FunctionCallOutput,
            (None, None) if self.id.is_some() => ItemKind::ItemReference,
            (kind, _) => kind.unwrap_or(ItemKind::Message),
        }
    }

    /// The first piece of text.
    pub fn words(&self) -> Option<&str> {
        match self.content.as_ref()? {
            TextOr::Text(text) => Some(text),
            TextOr::List(parts) => parts.iter().find_map(|part| part.text.as_deref()),
        }
    }

    pub fn parts(&mut self) -> &mut [ContentPart] {
        if let Some(TextOr::List(parts)) = &mut self.content { parts } else { &mut [] }
    }
}

impl ContentPart {
    /// The address of an image or a file, and the field that holds it.
    pub fn url(&self) -> Option<(&str, &'static str)> {
        match (self.kind, &self.image_url) {
            (PartKind::ImageUrl, Some(ImageUrl::Plain(url))) => Some((url, "image_url")),
            (PartKind::ImageUrl, Some(ImageUrl::Wrapped { url })) => Some((url, "image_url.url")),
            (PartKind::File, _) => Some((self.file_url.as_ref()?, "file_url")),
            _ => None,
        }
    }
}
