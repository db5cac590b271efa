//! Commands as fenced blocks, over plain Chat Completions. Small models write these far better than JSON.

use serde_json::json;

use super::{chat::Chat, *};
use crate::model::{Finish, reply::PartialCall};

const HOW: &str = "To run a shell command, reply with only the command, in a ```bash block.";

const FENCES: [&str; 3] = ["```bash", "```sh", "```shell"];

/// Only a profile asks for this, since it can carry no other tool.
pub const SHELL: ApiProtocol =
    ApiProtocol { names_ollama: true, can_be_set: false, ..ApiProtocol::new("shell", CHAT.path, &Shell) };

struct Shell;

impl Format for Shell {
    fn fields(&self, request: &Request, dialect: Dialect) -> Object {
        Chat.fields(request, dialect)
    }

    fn write(&self, body: &mut String, prompt: &Prompt) {
        text::write_turns(body, prompt, HOW, spelt_out);
    }

    fn read(&self, json: &str, draft: &mut Draft, thinking: Thinking) -> Result<(), Unusable> {
        Chat.read(json, draft, thinking)
    }

    /// A block that follows other words is shown to the user, not run. What follows the block is invented.
    fn tidy(&self, reply: &mut Reply, prompt: &Prompt) {
        tags::separate_thinking(&mut reply.turn, prompt.messages);
        let (fence, block) = reply.turn.text.trim_start().split_once('\n').unwrap_or_default();
        let tool = prompt.functions().pop().filter(|_| FENCES.contains(&fence.trim_end()));
        let Some(tool) = tool else {
            markup::take_calls(reply, prompt, markup::Mode::Leaked);
            return;
        };
        // A block that is not closed may have been cut, so it is left as arguments that cannot be read.
        let arguments =
            command_in(block).map_or_else(|| "```".to_owned(), |command| json!({"command": command}).to_string());
        if reply.finish == Finish::Stop {
            reply.finish = Finish::ToolCalls;
        }
        reply.turn.text.clear();
        PartialCall { name: text_of(&tool["name"]).to_owned(), arguments, ..PartialCall::default() }
            .add_to(&mut reply.turn);
    }
}

/// Up to the closing fence. A fence within a here-document is part of the command.
fn command_in(block: &str) -> Option<&str> {
    let (mut end, mut delimiter) = (0, None);
    for line in block.split_inclusive('\n') {
        match delimiter {
            Some(word) if line.trim() == word => delimiter = None,
            Some(_) => {}
            None if line.trim() == "```" => return Some(block[..end].trim()),
            None => delimiter = here_document_in(line),
        }
        end += line.len();
    }
    None
}

fn here_document_in(line: &str) -> Option<&str> {
    let after = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = after.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    word.starts_with(char::is_alphabetic).then_some(word)
}

fn spelt_out(message: &Message) -> String {
    match message {
        Message::Tool(result) => format!("Output: {}", result.text.trim_end()),
        Message::Assistant(turn) if !turn.calls.is_empty() => {
            let commands = turn.calls.iter().filter_map(|call| call.arguments.as_ref().ok()?.get("command")?.as_str());
            format!("```bash\n{}\n```", commands.collect::<Vec<_>>().join("\n"))
        }
        other => other.text().into_owned(),
    }
}
