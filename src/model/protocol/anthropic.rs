//! Anthropic Messages.

use serde_json::{Value, json};

use super::*;
use crate::{
    json::{items, with_long_integers_quoted},
    message::{Part, Sealed, Usage},
    model::reply::PartialCall,
};

const CACHE_MARK: &str = r#","cache_control":{"type":"ephemeral"}}"#;
const LEAST_THINKING_TOKENS: u64 = 1024;

const LAYOUT: Layout = Layout {
    sealed_field: Sealed::ANTHROPIC,
    text_type: "text",
    call_type: "tool_use",
    text: text_block,
    call: |call| {
        let input = call.arguments.clone().unwrap_or_default();
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    },
};

pub const ANTHROPIC: ApiProtocol = ApiProtocol {
    version: Some("v1"),
    recognise: |host, path| match path {
        // Anthropic's own clients take a base without the version.
        _ if path.ends_with("/anthropic") => Some(format!("{path}/v1")),
        _ if path.ends_with("/anthropic/v1") => Some(path.to_owned()),
        _ => (host == "api.anthropic.com").then(|| "/v1".to_owned()),
    },
    headers: &[("anthropic-version", "2023-06-01")],
    key_header: Some("x-api-key"),
    listing: &[("limit", "1000")],
    required_fields: &["max_tokens"],
    ..ApiProtocol::new("anthropic", "messages", &Anthropic)
};

struct Anthropic;

impl Format for Anthropic {
    fn fields(&self, request: &Request, dialect: Dialect) -> Object {
        let mut fields = Object::from_iter([("max_tokens".to_owned(), request.max_tokens.into())]);
        if request.tools.is_some() && !request.may_call {
            fields.insert("tool_choice".to_owned(), json!({"type": "none"}));
        }
        let effort = request.parameters.sampling.get("reasoning_effort").and_then(Value::as_str);
        match effort {
            // Thinking allows no other sampling than the default.
            Some(effort) if effort != "none" => fields.extend(thinking(effort, request.max_tokens, dialect)),
            _ => {
                // Current models refuse `top_p` beside `temperature`.
                let one = sampling(request, &["temperature", "top_p"]).take(1);
                fields
                    .extend(one.map(|(name, value)| (name, if value.as_f64() > Some(1.0) { 1.into() } else { value })));
                fields.extend(sampling(request, &["top_k"]));
                fields.extend(effort.map(|_| ("thinking".to_owned(), json!({"type": "disabled"}))));
            }
        }
        fields
    }

    /// There may be four cache marks. The one on the tools serves other runs, and the one on the
    /// user's turn before last finds the previous request however many blocks have come since.
    fn write(&self, body: &mut String, prompt: &Prompt) {
        // Writing to the cache costs extra, and a request without tools is seldom followed by another.
        let marked = |blocks: String| match blocks.strip_suffix('}').filter(|_| prompt.tools.is_some()) {
            Some(open) => [open, CACHE_MARK].concat(),
            None => blocks,
        };
        let (system, messages) = prompt.split_system();
        if let Some(text) = system.filter(|text| !text.trim().is_empty()) {
            write_list(body, "system", [marked(to_json(&text_block(text)))]);
        }
        let turns: Vec<_> = turns(messages).collect();
        let turns = turns.iter().enumerate().map(|(at, (role, entries))| {
            let blocks = match entries[0].message {
                Message::Tool(_) if entries.iter().any(|entry| entry.message.images().next().is_some()) => {
                    results_with_pictures(entries)
                }
                _ => entries.iter().map(|entry| prompt.translated(entry, blocks)).collect::<Vec<_>>().join(","),
            };
            let blocks = if *role == "user" && at + 3 >= turns.len() { marked(blocks) } else { blocks };
            format!(r#"{{"role":"{role}","content":[{blocks}]}}"#)
        });
        write_list(body, "messages", turns);
        if prompt.tools.is_some() {
            let tools = prompt.functions().into_iter().map(|tool| {
                json!({"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]})
            });
            write_list(body, "tools", [marked(joined(&tools.collect::<Vec<_>>()))]);
        }
    }

    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
        let event: Value = serde_json::from_str(&with_long_integers_quoted(json)).map_err(|_| Unusable::NotAReply)?;
        match text_of(&event["type"]) {
            _ if !event["error"].is_null() => return Err(Unusable::Error),
            "" => return Err(Unusable::NotAReply),
            "message" => take_message(&event, draft, thinking),
            "message_start" => take_message(&event["message"], draft, thinking),
            "content_block_start" => begin_block(&event["content_block"], event["index"].as_i64(), draft, thinking),
            "content_block_delta" => extend_block(&event["delta"], event["index"].as_i64(), draft, thinking),
            "message_delta" => {
                draft.finish_reason = event["delta"]["stop_reason"].as_str().map(str::to_owned);
                take_usage(&event["usage"], draft);
            }
            _ => {}
        }
        Ok(())
    }

    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        let is_blank = |block: &Value| block["type"] == "text" && text_of(&block["text"]).trim().is_empty();
        reply.turn.sealed.iter_mut().for_each(|sealed| sealed.parts.retain(|block| !is_blank(block)));
        LAYOUT.tidy(reply, prompt);
    }
}

fn thinking(effort: &str, max_tokens: u64, dialect: Dialect) -> Vec<(String, Value)> {
    let effort = if effort == "minimal" { "low" } else { effort };
    if !dialect.budgets_thinking {
        let adaptive = ("thinking".to_owned(), json!({"type": "adaptive"}));
        return vec![adaptive, ("output_config".to_owned(), json!({"effort": effort}))];
    }
    let quarters = ["low", "medium"].iter().position(|level| *level == effort).map_or(3, |at| at as u64 + 1);
    let budget = (max_tokens * quarters / 4).max(LEAST_THINKING_TOKENS);
    let enabled = ("thinking".to_owned(), json!({"type": "enabled", "budget_tokens": budget}));
    (budget < max_tokens).then_some(enabled).into_iter().collect()
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn blocks(message: &Message) -> String {
    joined(&blocks_of(message))
}

/// In the conversation, pictures follow a turn's results, each after its `[path]`. Here a result can hold its own.
fn results_with_pictures(entries: &[Arc<Entry>]) -> String {
    let mut blocks: Vec<Value> = Vec::new();
    for block in entries.iter().flat_map(|entry| blocks_of(&entry.message)) {
        let label = blocks.last().filter(|_| block["type"] == "image").map(|label| text_of(&label["text"]));
        let caption = label.and_then(|label| Some(format!("{}: ", label.strip_circumfix('[', ']')?)));
        let owner = caption
            .and_then(|caption| blocks.iter().position(|result| text_of(&result["content"]).starts_with(&caption)));
        match owner {
            Some(at) => {
                blocks.pop();
                blocks[at]["content"] = json!([text_block(text_of(&blocks[at]["content"])), block]);
            }
            None => blocks.push(block),
        }
    }
    joined(&blocks)
}

fn blocks_of(message: &Message) -> Vec<Value> {
    match message {
        Message::System(text) => vec![text_block(text)],
        Message::Assistant(turn) => LAYOUT.parts(turn),
        Message::Tool(result) => vec![
            json!({"type": "tool_result", "tool_use_id": result.call.id, "content": result.text, "is_error": result.failed}),
        ],
        Message::User(parts) => parts.iter().map(user_block).collect(),
    }
}

fn user_block(part: &Part) -> Value {
    match part {
        Part::Text(text) => text_block(text),
        Part::Image(image) => {
            let (kind, data) = image.data_url.trim_start_matches("data:").split_once(";base64,").unwrap_or_default();
            json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}})
        }
    }
}

fn take_message(message: &Value, draft: &mut Draft, thinking: Thinking) {
    draft.has_begun = true;
    draft.finish_reason = message["stop_reason"].as_str().map(str::to_owned);
    items(&message["content"]).for_each(|block| begin_block(block, None, draft, thinking));
    take_usage(&message["usage"], draft);
}

/// Counts are cumulative, and `input_tokens` leaves out what went through the cache.
fn take_usage(wire: &Value, draft: &mut Draft) {
    if !wire.is_object() {
        return;
    }
    let old = draft.usage.unwrap_or_default();
    let latest = |name: &str, old: u64| Some(count_of(&wire[name])).filter(|count| *count > 0).unwrap_or(old);
    let fresh = latest("input_tokens", old.prompt_tokens - old.cached_tokens - old.cache_write_tokens);
    let cached_tokens = latest("cache_read_input_tokens", old.cached_tokens);
    let cache_write_tokens = latest("cache_creation_input_tokens", old.cache_write_tokens);
    draft.usage = Some(Usage {
        prompt_tokens: fresh + cached_tokens + cache_write_tokens,
        completion_tokens: latest("output_tokens", old.completion_tokens),
        cached_tokens,
        cache_write_tokens,
        reasoning_tokens: count_of(&wire["output_tokens_details"]["thinking_tokens"]).max(old.reasoning_tokens),
    });
}

fn begin_block(block: &Value, index: Option<i64>, draft: &mut Draft, thinking: Thinking) {
    let part = match text_of(&block["type"]) {
        "tool_use" => {
            let input = block["input"].as_object().filter(|input| !input.is_empty());
            let (id, name) = (text_of(&block["id"]).to_owned(), text_of(&block["name"]).to_owned());
            let arguments = input.map(to_json).unwrap_or_default();
            draft.calls.push(PartialCall { index, id, name, arguments, signature: None });
            json!({"type": "tool_use"})
        }
        "text" => text_block(text_of(&block["text"])),
        "thinking" | "redacted_thinking" => block.clone(),
        _ => return,
    };
    take_words(block, draft, thinking);
    draft.sealed_parts(Sealed::ANTHROPIC).push(part);
}

fn extend_block(delta: &Value, index: Option<i64>, draft: &mut Draft, thinking: Thinking) {
    take_words(delta, draft, thinking);
    if let Some(call) = draft.calls.iter_mut().rfind(|call| call.index == index) {
        call.arguments += text_of(&delta["partial_json"]);
    }
    for (field, kind) in [("text", "text"), ("thinking", "thinking"), ("signature", "thinking")] {
        let block = draft.sealed_parts(Sealed::ANTHROPIC).iter_mut().rfind(|block| block["type"] == kind);
        if let Some((block, piece)) = block.zip(delta[field].as_str()) {
            append(&mut block[field], piece);
        }
    }
}

fn take_words(block: &Value, draft: &mut Draft, thinking: Thinking) {
    draft.turn.text += text_of(&block["text"]);
    if let Some(text) = block["thinking"].as_str().filter(|text| !text.is_empty()) {
        thinking(text);
        draft.think("reasoning_content", text);
    }
}
