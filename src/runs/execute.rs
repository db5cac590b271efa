//! One run, from its directory to its report.

use std::{io, sync::Arc};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    ClientTurn, Input, Job, Report, RunId, Runs, WorkspaceChoice,
    directory::RunDirectory,
    records::{ApiTrace, Heading, StateFile, TraceFile},
    wrappers::Wrappers,
};
use crate::{
    agent::{Agent, Failure, Outcome, Session, Sink, Stop},
    config::Folders,
    message::{Image, Message, Part, Turn},
    model::Leash,
    tools::ToolContext,
    workspace::{Intent, PathError, Workspace},
};

const MAX_LINK_WARNINGS: usize = 100;
pub const UPLOADS_FOLDER: &str = "inputs/images";

/// A run whose files exist.
struct Prepared {
    job: Job,
    tools: Arc<ToolContext>,
    conversation: Result<Vec<Message>, PathError>,
    api_trace: ApiTrace,
    sinks: Vec<Box<dyn Sink>>,
    warning: Option<String>,
}

impl Runs {
    pub(super) async fn execute(
        self: &Arc<Self>,
        id: &RunId,
        job: Job,
        watcher: Option<Box<dyn Sink>>,
        cancel: CancellationToken,
    ) -> Report {
        let (runs, run_id) = (self.clone(), id.clone());
        let prepare = move || {
            runs.prepare(&run_id, job)
                .inspect_err(|_| _ = std::fs::remove_dir_all(runs.options.directory.join(run_id.as_str())))
        };
        let prepared = tokio::task::spawn_blocking(prepare).await.map_err(io::Error::from).flatten();
        let Prepared { job, tools, conversation, mut api_trace, mut sinks, warning } = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                return Report::unstarted(Outcome::Failed(Failure::Internal(format!(
                    "the run's directory could not be written: {error}"
                ))));
            }
        };
        sinks.extend(watcher);
        let mut session = Session::new(
            self.equipment.backend.clone(),
            &job.profile,
            job.model.clone(),
            job.parameters.clone(),
            sinks,
            Leash { deadline: tools.deadline, cancel },
        );
        session.warnings.extend(warning);

        let mut outcome = match conversation {
            Ok(conversation) => self
                .answer(&job, conversation, &tools, &mut session, &mut api_trace)
                .await
                .unwrap_or_else(Outcome::from),
            Err(error) => {
                Outcome::Failed(Failure::Internal(format!("an image could not be saved in the workspace: {error}")))
            }
        };
        tools.sandbox.close().await;
        if let Outcome::Answered(text) | Outcome::CutShort { text, .. } = &mut outcome {
            text.truncate(job.stop.iter().filter_map(|stop| text.find(stop)).min().unwrap_or(text.len()));
        }
        let (citations, unseen) = tools.sources.check(outcome.answer().unwrap_or_default());
        for url in unseen.into_iter().take(MAX_LINK_WARNINGS) {
            session.warn(format!("the answer links to {}, which the run never saw", crate::message::head(url, 500)));
        }
        let outcome = session.finish(outcome);
        Report {
            outcome,
            usage: session.usage,
            cost: session.cost(),
            workspace: Some(tools.workspace.folders.root.clone()),
            warnings: session.warnings,
            citations,
        }
    }

    async fn answer(
        &self,
        job: &Job,
        mut conversation: Vec<Message>,
        tools: &Arc<ToolContext>,
        session: &mut Session,
        api_trace: &mut ApiTrace,
    ) -> Result<Outcome, Stop> {
        let options = &self.options;
        let mut wrappers = (options.input_wrapper || options.output_wrapper).then(|| Wrappers::new(job, &conversation));
        if let Some(wrappers) = wrappers.as_mut().filter(|_| options.input_wrapper) {
            wrappers.restate_task(&mut conversation, session, api_trace).await?;
        }

        let format = job
            .response_format
            .as_ref()
            .map(|format| format!("The final answer must follow this response format: {format}"));
        let instructions: Vec<&str> =
            options.role_prompts.iter().chain(&job.instructions).chain(&format).map(String::as_str).collect();
        let outcome = Agent::new(session, &job.profile, tools).run(&instructions, conversation).await;
        api_trace.agent_result(&outcome)?;

        match wrappers.filter(|_| options.output_wrapper) {
            Some(wrappers) => wrappers.format_answer(outcome, session, api_trace).await,
            None => Ok(outcome),
        }
    }

    /// Blocks.
    fn prepare(&self, id: &RunId, mut job: Job) -> io::Result<Prepared> {
        let equipment = &self.equipment;
        let directory = RunDirectory::new(&self.options.directory, id);
        let (root, requested, source, reason) = match &job.workspace {
            WorkspaceChoice::Fresh => (&directory.default_workspace, "", "default", "not_provided"),
            WorkspaceChoice::Given { requested, path } => (path, requested.as_str(), "request", ""),
            WorkspaceChoice::Unusable { requested, reason } => {
                (&directory.default_workspace, requested.as_str(), "default", *reason)
            }
        };
        directory.create(*root == directory.default_workspace)?;
        let heading = Heading::new(id, &job.model, root, &directory.trace);
        let selection = json!({
            "field": "workspace-root",
            "requested_workspace_root": requested,
            "default_workspace_root": directory.default_workspace.to_string_lossy(),
            "workspace_root": heading.workspace_root,
            "source": source,
            "reason": reason,
        });
        let api_trace = ApiTrace::create(&heading, &job, selection)?;

        let folders =
            Folders::new(root.clone(), directory.outputs.clone(), self.options.scratch.join(id.random_part()));
        let workspace = Workspace::new(folders, equipment.reach.clone());
        let conversation = conversation(std::mem::take(&mut job.turns), &workspace);
        let task =
            conversation.iter().flatten().rfind(|message| matches!(message, Message::User(_))).map(Message::text);
        let state = StateFile::create(&heading, &task.unwrap_or_default(), &job.profile.settings)?;
        let sinks: Vec<Box<dyn Sink>> = vec![Box::new(state), Box::new(TraceFile::create(heading)?)];
        let tools = Arc::new(ToolContext::new(workspace, equipment.sandboxes.clone(), job.profile.settings.clone()));
        let warning = match &job.workspace {
            WorkspaceChoice::Unusable { reason, .. } => Some(format!("workspace-root {reason}, so the run got a new, empty workspace")),
            WorkspaceChoice::Given { path, .. } if equipment.sandboxes.locks_out_of(path) => {
                Some("workspace-root is another user's, and commands have none of root's powers; run the server as its owner".to_owned())
            }
            WorkspaceChoice::Given { .. } | WorkspaceChoice::Fresh => None,
        };
        // A link that the client gave is no invention of the model's.
        let given =
            conversation.iter().flatten().filter(|message| matches!(message, Message::User(_))).map(Message::text);
        given.chain(job.instructions.iter().map(Into::into)).for_each(|text| tools.sources.scan(&text));
        Ok(Prepared { job, tools, conversation, api_trace, sinks, warning })
    }
}

/// The client's turns, with each upload saved in the workspace and named in the text.
fn conversation(turns: Vec<ClientTurn>, workspace: &Workspace) -> Result<Vec<Message>, PathError> {
    let mut messages = Vec::with_capacity(turns.len() + 1);
    let mut next_number = None;
    for turn in turns {
        let inputs = match turn {
            ClientTurn::User(inputs) => inputs,
            ClientTurn::Assistant(text) => {
                messages.push(Message::Assistant(Turn { text, ..Turn::default() }));
                continue;
            }
        };
        let mut parts = Vec::new();
        for input in inputs {
            match (input, parts.last_mut()) {
                // Text-only backends take nothing but a plain string.
                (Input::Text(text), Some(Part::Text(earlier))) => earlier.extend(["\n", &text]),
                (Input::Text(text), _) => parts.push(Part::Text(text)),
                (Input::Upload { bytes, picture }, _) => {
                    let number = next_number.get_or_insert_with(|| first_free_number(workspace));
                    let path = save(&bytes, picture.extension, number, workspace)?;
                    parts.push(Part::Text(format!("[Attached image, saved as {path}]")));
                    parts.push(Part::Image(Image { path, data_url: picture.data_url }));
                }
            }
        }
        messages.push(Message::User(parts));
    }
    Ok(messages)
}

fn first_free_number(workspace: &Workspace) -> u64 {
    let Ok(folder) = workspace.locate(UPLOADS_FOLDER, Intent::Read) else { return 0 };
    let numbers = folder
        .walk(1)
        .filter_map(|found| found.subpath().file_stem()?.to_str()?.strip_prefix("image_")?.parse::<u32>().ok());
    numbers.max().map_or(0, |highest| u64::from(highest) + 1)
}

/// Another run may be saving into the same workspace.
fn save(bytes: &[u8], extension: &str, number: &mut u64, workspace: &Workspace) -> Result<String, PathError> {
    loop {
        let path = format!("{UPLOADS_FOLDER}/image_{number:03}.{extension}");
        *number += 1;
        let place = workspace.locate(&path, Intent::Write)?;
        match place.create(bytes) {
            Err(PathError::Exists(_)) if place.is_present() => {}
            saved => return saved.map(|()| path),
        }
    }
}
