//! One run, from its directory to its report.

use std::{io, sync::Arc};

use super::{
    Goal, Job, Report, RunId, Runs, WorkspaceChoice, conversation,
    live::Live,
    records,
    records::{ApiTrace, Heading},
    voting::Work,
    wrappers::Wrappers,
};
use crate::{
    agent::{Agent, Conversation, Failure, Outcome, Session, Sink, Stop},
    message::Message,
    model::Leash,
    pool,
    tools::ToolContext,
    workspace::PathError,
};

/// A run whose files exist.
struct Prepared {
    job: Job,
    tools: Arc<ToolContext>,
    conversation: Result<Conversation, PathError>,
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
        live: &Arc<Live>,
        api_trace: &mut ApiTrace,
    ) -> Report {
        let (runs, run_id, run) = (self.clone(), id.clone(), live.clone());
        let prepare = move || {
            let is_announced = job.keeping.is_detached;
            let prepared = runs.prepare(&run_id, job, &run);
            if prepared.is_err() && !is_announced {
                let _ = std::fs::remove_dir_all(runs.directory(&run_id).root);
            }
            prepared
        };
        let prepared = pool::run(prepare).await.flatten();
        let Prepared { job, tools, conversation, api_trace: begun, mut sinks, warning } = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return Report::broken(format!("the run's directory could not be written: {error}")),
        };
        *api_trace = begun;
        // Followers are woken after the trace has been written.
        sinks.extend([Box::new(live.clone()) as Box<dyn Sink>].into_iter().chain(watcher));
        let mut session = Session::new(
            self.equipment.backend.clone(),
            &job.profile,
            job.model.clone(),
            job.asked.parameters.clone(),
            sinks,
            Leash { deadline: tools.deadline(), cancel: live.cancel.clone() },
        );
        session.warnings.extend(job.asked.warnings.iter().cloned().chain(warning));

        let mut outcome = match conversation {
            Ok(conversation) => self
                .answer((id, &job), conversation, &tools, &mut session, api_trace)
                .await
                .unwrap_or_else(Outcome::from),
            Err(error) => {
                Outcome::Failed(Failure::Internal(format!("an upload could not be saved in the workspace: {error}")))
            }
        };
        tools.sandbox.close().await;
        if let Outcome::Answered(text) | Outcome::CutShort { text, .. } = &mut outcome {
            text.truncate(job.asked.stop.iter().filter_map(|stop| text.find(stop)).min().unwrap_or(text.len()));
        }
        // The output wrapper, `stop` and a last turn all come after the loop's own check.
        if let Some(text) = outcome.answer() {
            outcome = match (job.asked.contract.accept(text).await, outcome) {
                (Ok(text), Outcome::CutShort { limit, .. }) => Outcome::CutShort { text, limit },
                (Ok(text), _) => Outcome::Answered(text),
                (Err(_), cut @ Outcome::CutShort { .. }) => cut,
                (Err(objection), _) => Outcome::Failed(Failure::broken_contract(&objection)),
            };
        }
        Report::conclude(session, &tools, outcome)
    }

    async fn answer(
        &self,
        (id, job): (&RunId, &Job),
        mut conversation: Conversation,
        tools: &Arc<ToolContext>,
        session: &mut Session,
        api_trace: &mut ApiTrace,
    ) -> Result<Outcome, Stop> {
        if job.asked.goal == Goal::Summary {
            return Agent::new(session, &job.profile, &job.asked.contract, tools).take_notes(conversation).await;
        }
        let (options, is_a_new_task) = (&self.options, conversation.task + 1 == conversation.messages.len());
        let mut wrappers =
            (options.input_wrapper || options.output_wrapper).then(|| Wrappers::new(job, &conversation.messages));
        if let Some(wrappers) = wrappers.as_mut().filter(|_| options.input_wrapper && is_a_new_task) {
            wrappers.restate_task(&mut conversation.messages, session, api_trace).await?;
        }

        let instructions =
            self.equipment.role_prompts.iter().chain(&job.asked.instructions).chain(&job.asked.system_messages);
        let instructions: Vec<&str> = instructions.map(String::as_str).collect();
        let directory = self.directory(id);
        let work = Work {
            equipment: &self.equipment,
            profile: &job.profile,
            model: &job.model,
            contract: &job.asked.contract,
            instructions: &instructions,
            tools,
            voting: job.asked.voting,
            copies: directory.root.join("rollout_workspaces"),
            traces: Some(directory.trace.join("rollouts")),
            spare_slot: &|| self.admission.spare_slot(&job.owner),
        };
        let (outcome, _) = work.run(session, conversation, false).await;
        api_trace.agent_result(&outcome);

        match wrappers.filter(|_| options.output_wrapper) {
            Some(wrappers) => wrappers.format_answer(outcome, session, api_trace).await,
            None => Ok(outcome),
        }
    }

    /// Blocks.
    fn prepare(&self, id: &RunId, mut job: Job, live: &Live) -> io::Result<Prepared> {
        let equipment = &self.equipment;
        let directory = self.directory(id);
        let root = job.given_workspace().unwrap_or(&directory.default_workspace);
        let heading = Heading::new(id, &job.model, root, &directory.trace);
        let api_trace = ApiTrace::begin(&directory, &heading, &job, &live.note)?;
        let outputs = job.earlier.as_ref().map_or(&directory.outputs, |earlier| &earlier.outputs);
        if *root == directory.default_workspace {
            std::fs::create_dir_all(root)?;
        }
        let _ = live.workspace.set(root.clone());

        let tools = equipment.tools(id.random_part(), (root.clone(), outputs.clone()), &job.profile);
        if *root == directory.default_workspace {
            tools.take_the_workspace_as_new();
        }
        let earlier = job.earlier.take().map(|earlier| earlier.conversation).unwrap_or_default();
        let conversation = conversation::assemble(earlier, std::mem::take(&mut job.turns), &tools.workspace);
        let task = conversation.as_ref().ok().and_then(|it| it.messages.get(it.task)).map(Message::text);
        let sinks = records::create(heading, &task.unwrap_or_default(), &tools)?;
        let warning = match &job.asked.workspace {
            WorkspaceChoice::Unusable { reason, .. } => {
                Some(format!("workspace-root {reason}, so the run got a new, empty workspace"))
            }
            WorkspaceChoice::Given { path, .. } if equipment.sandboxes.locks_out_of(path) => Some(
                "workspace-root is another user's, and commands have none of root's powers; run the server as its \
                 owner"
                    .to_owned(),
            ),
            WorkspaceChoice::Given { .. } | WorkspaceChoice::Fresh => None,
        };
        // A link that the client or a tool gave is no invention of the model's.
        let given = conversation.iter().flat_map(|it| &it.messages).filter(|it| !matches!(it, Message::Assistant(_)));
        let instructions = job.asked.system_messages.iter().chain(&job.asked.instructions).map(Into::into);
        given.map(Message::text).chain(instructions).for_each(|text| tools.sources.scan(&text));
        Ok(Prepared { job, tools, conversation, api_trace, sinks, warning })
    }
}
