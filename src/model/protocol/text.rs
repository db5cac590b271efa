//! Tool calls as text, over plain Chat Completions.

use serde_json::json;

use super::{chat::Chat, *};
use crate::message::Reasoning;

const BEFORE_TOOLS: &str = "You can call these tools:";
const AFTER_TOOLS: &str = "To call one, end your reply with its name and arguments as JSON:\n<tool_call>\n{\"name\": \
                           \"NAME\", \"arguments\": {\"ARGUMENT\": \"VALUE\"}}\n</tool_call>\nIts result will come in \
                           <tool_response> tags. Write your final answer between <answer> and </answer>.";

/// A model may go on to invent its result. The bare tag would also stop an answer that mentions it.
const STOPS: [&str; 3] =
    ["</tool_call><tool_response>", "</tool_call>\n<tool_response>", "</tool_call>\n\n<tool_response>"];

pub const TEXT: ApiProtocol = ApiProtocol { names_ollama: true, ..ApiProtocol::new("text", CHAT.path, &Text) };

pub struct Text;

impl Format for Text {
    fn fields(&self, request: &Request, dialect: Dialect) -> Object {
        let mut fields = Chat.fields(request, dialect);
        if request.tools.is_some() {
            fields.entry("stop").or_insert(json!(STOPS));
        }
        fields
    }

    fn write(&self, body: &mut String, prompt: &Prompt) {
        let functions = prompt.functions().into_iter();
        let lines: String =
            functions.map(|function| to_json(&json!({"type": "function", "function": function})) + "\n").collect();
        write_turns(body, prompt, &format!("{BEFORE_TOOLS}\n<tools>\n{lines}</tools>\n{AFTER_TOOLS}"), spelt_out);
    }

    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
        Chat.read(json, draft, thinking)
    }

    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        tags::separate_thinking(&mut reply.turn, prompt.messages);
        if !markup::take_calls(reply, prompt, markup::Mode::Asked) && reply.turn.calls.is_empty() {
            tags::unwrap_answer(&mut reply.turn.text);
        }
    }
}

/// Writes the conversation with only the three plain roles. `how` tells the model how to call its tools.
pub fn write_turns(body: &mut String, prompt: &Prompt, how: &str, spell: fn(&Message) -> String) {
    let (system, messages) = prompt.split_system();
    let system = match (system.unwrap_or_default(), prompt.tools) {
        (system, None) => system.to_owned(),
        // The last paragraph holds what varies, so it stays last.
        (system, Some(_)) => {
            let (start, end) = system.rsplit_once("\n\n").unwrap_or((system, ""));
            [start, how, end].join("\n\n").trim().to_owned()
        }
    };
    let system = (!system.is_empty()).then(|| to_json(&json!({"role": "system", "content": system})));
    let inside_of_a_json_string = |message: &Message| {
        let quoted = to_json(&spell(message));
        quoted[1..quoted.len() - 1].to_owned()
    };
    // Many chat templates demand that the user and the assistant take turns.
    let turns = turns(messages).map(|(role, entries)| {
        if entries.iter().any(|entry| entry.message.images().next().is_some()) {
            let parts = entries.iter().flat_map(|entry| match &entry.message {
                Message::User(parts) => parts.iter().map(|part| json!(part)).collect(),
                other => vec![json!({"type": "text", "text": spell(other)})],
            });
            return to_json(&json!({"role": role, "content": parts.collect::<Value>()}));
        }
        let texts = entries.iter().map(|entry| prompt.translated(entry, inside_of_a_json_string)).collect::<Vec<_>>();
        format!(r#"{{"role":"{role}","content":"{}"}}"#, texts.join("\\n"))
    });
    write_list(body, "messages", system.into_iter().chain(turns));
}

fn spelt_out(message: &Message) -> String {
    match message {
        // A page must not be able to close the tag and speak as the user.
        Message::Tool(result) => {
            let text = result.text.trim_end_matches('\n').replace("</tool_response", "<\\/tool_response");
            format!("<tool_response>\n{text}\n</tool_response>")
        }
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| {
                format!(
                    "<tool_call>\n{{\"name\": \"{}\", \"arguments\": {}}}\n</tool_call>",
                    call.name,
                    call.arguments_json()
                )
            });
            let pieces: Vec<String> =
                Some(turn.text.clone()).filter(|text| !text.is_empty()).into_iter().chain(calls).collect();
            turn.reasoning.as_ref().map(Reasoning::in_tags).unwrap_or_default() + &pieces.join("\n")
        }
        other => other.text().into_owned(),
    }
}
