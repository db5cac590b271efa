//! Runs in a folder of the user's own, each going on from the one before. They share one sandbox, and have no run
//! directory.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio_util::sync::CancellationToken;

use super::{
    ClientTurn, Equipment, Input, Report, RunId,
    admission::Slot,
    conversation,
    records::{self, Heading, Recalled},
    voting::{Voting, Work},
};
use crate::{
    agent::{Contract, Conversation, Failure, Outcome, Session, Sink, profile::Profile},
    disk,
    message::{Message, ToolResult},
    model::{Leash, Parameters},
    pool,
    tools::ToolContext,
};

/// What all the runs of a dialogue have in common.
pub struct Brief {
    pub equipment: Equipment,
    pub profile: Arc<Profile>,
    pub parameters: Parameters,

    /// Canonical, as is `trace_folder`.
    pub workspace: PathBuf,
    pub trace_folder: Option<PathBuf>,
}

pub struct Dialogue {
    brief: Arc<Brief>,
    tools: Arc<ToolContext>,
    history: Conversation,
}

/// A conversation from a trace.
pub struct Stored {
    pub workspace: PathBuf,
    /// Where the trace lies, unless that is a run directory, which holds only one.
    pub trace_folder: Option<PathBuf>,
    conversation: Conversation,
    outputs: Option<PathBuf>,
}

impl Stored {
    pub fn open(path: &Path, model: &str) -> io::Result<Self> {
        let state_file = records::find_state(path)?;
        let Recalled { mut conversation, workspace, outputs, .. } = records::recall(&state_file, model)?;
        // A run that was killed, or that waited for its client, has calls without results.
        let messages = &mut conversation.messages;
        let turn = messages.iter().rposition(|it| matches!(it, Message::Assistant(_))).map_or(0, |at| at + 1);
        let answered: Vec<_> = messages[turn..].iter().flat_map(Message::calls).map(|call| call.id.clone()).collect();
        let open = records::latest_calls(messages).iter().filter(|call| !answered.contains(&call.id)).cloned();
        let text = "Error: Interrupted: the run ended before this call had a result.";
        let results: Vec<_> =
            open.map(|call| Message::Tool(ToolResult { call, text: text.to_owned(), failed: true })).collect();
        messages.splice(turn + answered.len()..turn + answered.len(), results);
        // A trace from elsewhere must not open just any folder to the run.
        let is_beside = |folder: &PathBuf| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let depth = if name.starts_with("outputs_") {
                1
            } else if name == "agent_outputs" {
                2
            } else {
                return false;
            };
            folder.parent() == state_file.ancestors().nth(depth) && !folder.is_symlink()
        };
        let trace_folder =
            state_file.parent().filter(|folder| !folder.ends_with(super::directory::TRACE_FOLDER)).map(Path::to_owned);
        Ok(Self { workspace, trace_folder, conversation, outputs: outputs.filter(is_beside) })
    }

    /// Whether the model has yet to answer.
    pub fn is_unfinished(&self) -> bool {
        self.conversation.messages.last().is_some_and(|last| !matches!(last, Message::Assistant(_)))
    }
}

impl Dialogue {
    pub fn new(brief: Arc<Brief>, stored: Option<Stored>) -> Self {
        let (id, sandboxes) = (RunId::new(), &brief.equipment.sandboxes);
        let (history, outputs) = stored.map(|it| (it.conversation, it.outputs)).unwrap_or_default();
        let fresh = brief.trace_folder.as_ref().unwrap_or(&sandboxes.scratch).join(format!("outputs_{}", id.suffix()));
        let tools = brief.equipment.tools(
            id.random_part(),
            (brief.workspace.clone(), outputs.unwrap_or(fresh)),
            &brief.profile,
        );
        let given = history.messages.iter().filter(|it| !matches!(it, Message::Assistant(_)));
        given.map(Message::text).for_each(|text| tools.sources.scan(&text));
        Self { brief, tools, history }
    }

    /// Goes on from messages that were kept elsewhere than in a trace.
    pub fn after(brief: Arc<Brief>, messages: Vec<Message>) -> Self {
        let (workspace, conversation) = (brief.workspace.clone(), Conversation { messages, task: 0 });
        Self::new(brief, Some(Stored { workspace, trace_folder: None, conversation, outputs: None }))
    }

    /// With no inputs, the work on the latest task goes on.
    pub async fn say(
        &mut self,
        id: &RunId,
        inputs: Vec<Input>,
        watcher: Box<dyn Sink>,
        cancel: CancellationToken,
    ) -> Report {
        let (brief, tools, run_id, history) =
            (self.brief.clone(), self.tools.clone(), id.clone(), self.history.clone());
        let prepared = pool::run(move || prepare(&brief, &tools, &run_id, history, inputs));
        let (conversation, mut sinks) = match prepared.await.map_err(|error| error.to_string()).flatten() {
            Ok(prepared) => prepared,
            Err(why) => return Report::broken(why),
        };
        sinks.push(watcher);
        let Brief { equipment, profile, parameters, .. } = &*self.brief;
        self.tools.begin_again();
        let (model, leash) = (equipment.default_model.clone(), Leash { deadline: self.tools.deadline(), cancel });
        let mut session = Session::new(equipment.backend.clone(), profile, model, parameters.clone(), sinks, leash);
        if equipment.sandboxes.locks_out_of(&self.brief.workspace) {
            session.warn("the workspace is another user's, and commands have none of root's powers".to_owned());
        }
        let instructions: Vec<&str> = equipment.role_prompts.iter().map(String::as_str).collect();
        let work = Work {
            equipment,
            profile,
            model: &equipment.default_model,
            contract: &Contract::default(),
            instructions: &instructions,
            tools: &self.tools,
            voting: Voting::of(&profile.settings),
            copies: equipment.sandboxes.scratch.join(format!("rollouts_{}", id.random_part())),
            traces: self.brief.trace_folder.as_ref().map(|folder| folder.join(format!("rollouts_{}", id.suffix()))),
            spare_slot: &|| Some(Slot::default()),
        };
        let (outcome, messages) = work.run(&mut session, conversation, true).await;
        // A message that the model cannot take would fail every later run too.
        let is_refused = matches!(outcome, Outcome::Failed(Failure::Blind(_) | Failure::TooLong(_)));
        if !is_refused || session.rounds() > 1 {
            self.history.messages = messages;
        }
        Report::conclude(session, &self.tools, outcome)
    }

    /// Returns once every process that the runs started is dead.
    pub async fn close(&self) {
        self.tools.sandbox.close().await;
    }
}

impl Drop for Dialogue {
    /// Long output is kept only beside a trace.
    fn drop(&mut self) {
        let outputs = &self.tools.workspace.folders.outputs;
        if outputs.starts_with(&self.brief.equipment.sandboxes.scratch) {
            let _ = disk::remove_tree(outputs);
        } else {
            let _only_if_empty = std::fs::remove_dir(outputs);
        }
    }
}

/// Blocks.
fn prepare(
    brief: &Brief,
    tools: &ToolContext,
    id: &RunId,
    history: Conversation,
    inputs: Vec<Input>,
) -> Result<(Conversation, Vec<Box<dyn Sink>>), String> {
    disk::create_own(&brief.equipment.sandboxes.scratch).map_err(|error| error.to_string())?;
    let turns = (!inputs.is_empty()).then_some(ClientTurn::User(inputs)).into_iter().collect();
    let conversation = conversation::assemble(history, turns, &tools.workspace)
        .map_err(|error| format!("an attachment could not be saved in the workspace: {error}"))?;
    let task = conversation.messages.get(conversation.task).map(Message::text).unwrap_or_default();
    tools.sources.scan(&task);
    let records = |folder: &PathBuf| {
        records::create(Heading::new(id, &brief.equipment.default_model, &brief.workspace, folder), &task, tools)
    };
    let sinks =
        brief.trace_folder.as_ref().map(records).transpose().map_err(|error| Failure::unrecorded(error).to_string())?;
    Ok((conversation, sinks.unwrap_or_default()))
}
