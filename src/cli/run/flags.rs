//! The flags of `rhea run`.

use std::{
    ffi::OsString,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::{
    Agent, Builder,
    config::{self, AgentFlags, SAMPLING_PARAMETERS},
    message::Object,
};

const MAX_PROMPT_BYTES: u64 = 100 << 20;

const AFTER_HELP: &str = "\
Steps go to standard error, and the answer to standard output.
Exit codes: 0 an answer, 1 a failure, 2 a usage error, 3 a limit, 130 interrupted.
Settings come from the environment or ./.env; `rhea serve --help` lists them.";

#[derive(Args)]
#[command(args_override_self = true, after_help = AFTER_HELP)]
pub struct RunFlags {
    /// The task. Standard input is read if there is none, or if the last word is -
    #[arg(allow_negative_numbers = true)]
    prompt: Vec<String>,
    /// Read the task from this file
    #[arg(long, value_name = "PATH", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// Attach these pictures, and copy them into inputs/images
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub images: Vec<PathBuf>,
    /// Ask for follow-ups, as is the default on a terminal
    #[arg(long, overrides_with = "no_chat")]
    chat: bool,
    /// End after one answer
    #[arg(long)]
    no_chat: bool,
    /// Go on from this trace, or from the newest in this folder
    #[arg(long, value_name = "PATH")]
    pub resume: Option<PathBuf>,
    /// Print every event as a line of JSON, in place of the steps and the answer
    #[arg(long)]
    pub json: bool,
    /// Show no steps
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub setup: Setup,
}

// The part that the Python package uses too.
#[derive(Args)]
pub struct Setup {
    /// The folder to work in, which is made if missing [default: WORKSPACE_ROOT]
    #[arg(long, value_name = "PATH")]
    pub workspace_root: Option<PathBuf>,
    /// Write traces into this folder, outside the workspace
    #[arg(long, value_name = "PATH")]
    pub trace_dir: Option<PathBuf>,
    /// Merge this JSON object into each request to the backend
    #[arg(long, value_name = "JSON", value_parser = object)]
    llm_extra_body_json: Option<Object>,
    /// Never send this sampling parameter (repeatable)
    #[arg(long, value_name = "NAME", value_parser = SAMPLING_PARAMETERS, value_delimiter = ',')]
    omit_generate_param: Vec<String>,
    #[command(flatten)]
    agent: AgentFlags,
}

fn object(json: &str) -> Result<Object, String> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    serde_json::from_str(json).map_err(|why| format!("it must be a JSON object ({why})"))
}

/// A sentence that begins with a dash is no flag. The space that hides the dash is trimmed later.
pub fn shield_prompt(argument: OsString) -> OsString {
    let is_a_sentence = |text: &&str| {
        text.starts_with('-') && text.split('=').next().is_some_and(|it| it.contains(char::is_whitespace))
    };
    argument.to_str().filter(is_a_sentence).map_or_else(|| argument.clone(), |text| format!(" {text}").into())
}

impl Setup {
    pub fn builder(self) -> Builder {
        let mut builder = Agent::builder();
        builder.flags = self.agent;
        builder.parameters.extra = self.llm_extra_body_json.unwrap_or_default();
        builder.parameters.omitted = self.omit_generate_param;
        let builder = self.workspace_root.into_iter().fold(builder, Builder::workspace);
        self.trace_dir.into_iter().fold(builder, Builder::trace_dir)
    }
}

impl RunFlags {
    pub fn chats(&self) -> bool {
        self.chat || (!self.no_chat && !self.json && io::stdin().is_terminal() && io::stdout().is_terminal())
    }

    /// `None` if the task is still to be typed, or is the resumed one.
    pub fn prompt(&self) -> Result<Option<String>> {
        if let Some(path) = &self.prompt_file {
            return Ok(Some(config::read_text(path)?));
        }
        if self.prompt.is_empty() {
            let piped = (!self.chat && !io::stdin().is_terminal()).then(standard_input).transpose()?;
            return Ok(piped.filter(|text| !text.trim().is_empty()));
        }
        // Among the words of an unquoted sentence, a dash is a dash.
        Ok(Some(match self.prompt.split_last() {
            Some((last, words)) if last == "-" => format!("{}\n\n{}", words.join(" "), standard_input()?),
            _ => self.prompt.join(" "),
        }))
    }
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_PROMPT_BYTES + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    ensure!(bytes.len() as u64 <= MAX_PROMPT_BYTES, "standard input is over the limit of 100 MiB");
    Ok(config::decode_text(&bytes[..], bytes.len(), "standard input".as_ref())?)
}
