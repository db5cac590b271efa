//! Commands as fenced blocks, over plain Chat Completions. Small models write these far better than JSON.

use serde_json::json;

use super::{chat::Chat, *};
use crate::model::{Finish, reply::PartialCall};

const HOW: &str = "To run a shell command, reply with only the command, in a ```bash block.";

pub struct Shell;

impl Protocol for Shell {
    fn path(&self) -> &'static str {
        Chat.path()
    }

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
        markup::separate_thinking(&mut reply.turn);
        let block = ["```bash\n", "```sh\n"].iter().find_map(|fence| reply.turn.text.trim_start().strip_prefix(fence));
        let (Some(block), Some(tool)) = (block, prompt.functions().pop()) else { return };
        let closed = block.split_once("\n```").map(|(command, _)| command);
        let arguments = json!({"command": closed.unwrap_or(block).trim()}).to_string();
        if closed.is_some() || reply.finish == Finish::Stop {
            reply.finish = Finish::ToolCalls;
        }
        reply.turn.text.clear();
        PartialCall { name: text_of(&tool["name"]).to_owned(), arguments, ..PartialCall::default() }
            .add_to(&mut reply.turn);
    }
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
