//! OpenAI Responses, with nothing stored at the backend.

use serde_json::{Value, json};

use super::*;
use crate::{
    json::{items, with_long_integers_quoted},
    message::{Part, Sealed, Usage},
    model::reply::PartialCall,
};

const LEAST_OUTPUT_TOKENS: u64 = 16;

/// Items go back without their ids, which a backend that stored nothing would try to look up.
const LAYOUT: Layout = Layout {
    sealed_field: Sealed::RESPONSES,
    text_type: "message",
    call_type: "function_call",
    text: |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]}),
    call: |call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments_json()}),
};

pub const RESPONSES: ApiProtocol = ApiProtocol::new("responses", "responses", &Responses);

struct Responses;

impl Format for Responses {
    fn fields(&self, request: &Request, _: Dialect) -> Object {
        let mut fields = Object::from_iter([
            ("store".to_owned(), false.into()),
            ("include".to_owned(), json!(["reasoning.encrypted_content"])),
            ("max_output_tokens".to_owned(), request.max_tokens.max(LEAST_OUTPUT_TOKENS).into()),
        ]);
        if request.tools.is_some() && !request.may_call {
            fields.insert("tool_choice".to_owned(), "none".into());
        }
        fields.extend(sampling(request, &["temperature", "top_p"]));
        let effort = sampling(request, &["reasoning_effort"]);
        fields.extend(effort.map(|(_, effort)| ("reasoning".to_owned(), json!({"effort": effort}))));
        fields
    }

    fn write(&self, body: &mut String, prompt: &Prompt) {
        let (system, messages) = prompt.split_system();
        body.extend(system.map(|text| format!(",\"instructions\":{}", to_json(text))));
        write_list(body, "input", messages.iter().map(|entry| prompt.translated(entry, items_of)));
        if prompt.tools.is_some() {
            // A strict schema makes the model fill in every optional argument.
            let tools = prompt.functions().into_iter().map(|mut tool| {
                (tool["type"], tool["strict"]) = ("function".into(), false.into());
                to_json(&tool)
            });
            write_list(body, "tools", tools);
        }
    }

    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
        let event: Value = serde_json::from_str(&with_long_integers_quoted(json)).map_err(|_| Unusable::NotAReply)?;
        match text_of(&event["type"]) {
            _ if !event["error"].is_null() => return Err(Unusable::Error),
            "error" | "response.failed" => return Err(Unusable::Error),
            "" if event["output"].is_array() => take_ending(&event, draft),
            "" => return Err(Unusable::NotAReply),
            "response.completed" | "response.incomplete" => take_ending(&event["response"], draft),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                thinking(text_of(&event["delta"]))
            }
            "response.output_text.delta" => draft.preview.get_or_insert_default().push_str(text_of(&event["delta"])),
            // The copy in `added` can lack the end of the encrypted content.
            "response.output_item.done" => take_item(&event["item"], draft),
            _ => {}
        }
        draft.has_begun = true;
        Ok(())
    }

    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        LAYOUT.tidy(reply, prompt);
        // Commentary announces work, and is no answer.
        let last = reply.turn.sealed.iter().flat_map(|sealed| &sealed.parts).rfind(|part| part["type"] == "message");
        if reply.turn.calls.is_empty() && last.is_some_and(|part| part["phase"] == "commentary") {
            reply.turn.text.clear();
        }
    }
}

fn items_of(message: &Message) -> String {
    let content = |part: &Part| match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Image(image) => json!({"type": "input_image", "image_url": image.data_url, "detail": "auto"}),
    };
    joined(&match message {
        Message::System(text) => vec![json!({"type": "message", "role": "system", "content": text})],
        Message::User(parts) => {
            vec![json!({"type": "message", "role": "user", "content": parts.iter().map(content).collect::<Value>()})]
        }
        Message::Assistant(turn) => LAYOUT.parts(turn),
        Message::Tool(result) => {
            vec![json!({"type": "function_call_output", "call_id": result.call.id, "output": result.text})]
        }
    })
}

fn take_ending(response: &Value, draft: &mut Draft) {
    if draft.turn.sealed.is_none() {
        items(&response["output"]).for_each(|item| take_item(item, draft));
    }
    let reason = match (text_of(&response["status"]), text_of(&response["incomplete_details"]["reason"])) {
        ("completed" | "", _) => "stop",
        ("incomplete", reason @ ("max_output_tokens" | "content_filter")) => reason,
        _ => "abort",
    };
    draft.finish_reason = Some(reason.to_owned());
    draft.usage = Some(&response["usage"]).filter(|usage| usage.is_object()).map(|usage| Usage {
        prompt_tokens: count_of(&usage["input_tokens"]),
        completion_tokens: count_of(&usage["output_tokens"]),
        cached_tokens: count_of(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count_of(&usage["input_tokens_details"]["cache_write_tokens"]),
        reasoning_tokens: count_of(&usage["output_tokens_details"]["reasoning_tokens"]),
    });
}

fn take_item(item: &Value, draft: &mut Draft) {
    let words = |field: &str| -> Vec<&str> {
        items(&item[field]).filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
    };
    let with = |mut part: Value, fields: &[&str]| {
        fields.iter().filter(|field| !item[**field].is_null()).for_each(|field| part[*field] = item[*field].clone());
        part
    };
    let part = match text_of(&item["type"]) {
        "function_call" => {
            let [id, name] = ["call_id", "name"].map(|field| text_of(&item[field]).to_owned());
            let arguments = item["arguments"].as_str().map_or_else(|| item["arguments"].to_string(), str::to_owned);
            draft.calls.push(PartialCall { id, name, arguments, ..PartialCall::default() });
            Some(json!({"type": "function_call"}))
        }
        "message" => {
            let text = words("content").concat();
            // Commentary that comes before it is no part of the answer.
            let had_answer = draft.sealed_parts(Sealed::RESPONSES).iter().any(|part| part["phase"] == "final_answer");
            if item["phase"] == "final_answer" && !had_answer {
                draft.turn.text.clear();
            }
            draft.turn.text.extend([if draft.turn.text.is_empty() { "" } else { "\n\n" }, &text]);
            (!text.is_empty()).then(|| with((LAYOUT.text)(&text), &["phase"]))
        }
        "reasoning" => {
            draft.think("reasoning_content", &[words("summary"), words("content")].concat().join("\n"));
            let can_be_replayed = !text_of(&item["encrypted_content"]).is_empty() || !words("content").is_empty();
            let bare = json!({"type": "reasoning", "summary": []});
            can_be_replayed.then(|| with(bare, &["summary", "content", "encrypted_content"]))
        }
        _ => None,
    };
    draft.sealed_parts(Sealed::RESPONSES).extend(part);
}
