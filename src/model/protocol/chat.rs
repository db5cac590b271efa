//! Chat Completions. The stored form of a message is already its wire form.

use serde_json::json;

use super::{ApiProtocol, Dialect, Draft, Format, Prompt, Request, Thinking, Unusable, chat_reply, write_list};
use crate::{
    json::to_json,
    message::{ChatJson, Message, Object, Reasoning, Turn},
};

pub const CHAT: ApiProtocol =
    ApiProtocol { withholds_tools: true, names_ollama: true, ..ApiProtocol::new("chat", "chat/completions", &Chat) };

pub struct Chat;

impl Format for Chat {
    fn fields(&self, request: &Request, _: Dialect) -> Object {
        let mut fields = Object::from_iter([("stream_options".to_owned(), json!({"include_usage": true}))]);
        if !request.parameters.extra.contains_key("max_completion_tokens") {
            fields.insert("max_tokens".to_owned(), request.max_tokens.into());
        }
        fields.extend(request.parameters.sampling.clone());
        fields
    }

    fn write(&self, body: &mut String, prompt: &Prompt) {
        let messages = prompt.messages.iter().map(|entry| match &entry.message {
            Message::Assistant(turn) if prompt.dialect != Dialect::default() => {
                prompt.translated(entry, |_| to_json(&ChatJson::Whole(&adapted(turn.clone(), prompt.dialect))))
            }
            _ => entry.json.as_str().into(),
        });
        write_list(body, "messages", messages);
        body.extend(prompt.tools.into_iter().flat_map(|tools| [",\"tools\":", tools.get()]));
    }

    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
        chat_reply::read(json, draft, thinking)
    }
}

fn adapted(mut turn: Turn, dialect: Dialect) -> Message {
    if dialect.refuses_reasoning {
        (turn.reasoning, turn.sealed) = (None, None);
    }
    if dialect.demands_reasoning && !turn.calls.is_empty() {
        // An empty string counts as missing.
        let text = turn.reasoning.map_or_else(|| " ".to_owned(), |reasoning| reasoning.text);
        turn.reasoning = Some(Reasoning { field: "reasoning_content", text });
    }
    if let Some(first) = turn.calls.first_mut().filter(|_| dialect.demands_signatures) {
        let stand_in = || Box::new(json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
        first.signature.get_or_insert_with(stand_in);
    }
    Message::Assistant(turn)
}
