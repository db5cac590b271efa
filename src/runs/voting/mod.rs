//! More accuracy for more compute: several rollouts of one run, each in its own copy of the workspace.

mod choice;

use std::{io, path::PathBuf, sync::Arc};

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{
    Equipment, Report, RunId,
    admission::Slot,
    records::{Heading, TraceFile},
};
use crate::{
    agent::{Agent, Contract, Conversation, Failure, Outcome, Session, Sink, Step, profile::Profile},
    config::{Settings, VotingMethod},
    disk,
    message::{Message, Part, answer},
    pool,
    tools::{ASK_USER, ToolContext},
    workspace::{Fork, readdressed},
};

#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub struct Voting {
    pub rollouts: u64,
    pub method: VotingMethod,
}

impl Voting {
    pub fn of(settings: &Settings) -> Self {
        Self { rollouts: settings.voting_rollouts, method: settings.voting_method }
    }
}

/// The loop's part of a run, done once or several times.
pub struct Work<'a> {
    pub equipment: &'a Equipment,
    pub profile: &'a Profile,
    pub model: &'a str,
    pub contract: &'a Contract,
    pub instructions: &'a [&'a str],
    pub tools: &'a Arc<ToolContext>,
    pub voting: Voting,
    /// For the copies, while they last. No run may reach it.
    pub copies: PathBuf,
    /// Gets a trace of each rollout.
    pub traces: Option<PathBuf>,
    /// The run has one slot. `Some` lets another rollout work meanwhile.
    pub spare_slot: &'a (dyn Fn() -> Option<Slot> + Sync),
}

struct Rollout {
    number: u64,
    report: Report,
    steps: Vec<Step>,
    fork: Fork,
    scratch: PathBuf,
    changed: Vec<PathBuf>,
    /// Its answer and its changes.
    ballot: (String, [u8; 32]),
}

impl Work<'_> {
    /// With `keeps_history`, also returns the conversation as it then stands.
    pub async fn run(
        &self,
        session: &mut Session,
        conversation: Conversation,
        keeps_history: bool,
    ) -> (Outcome, Vec<Message>) {
        let chosen =
            if self.voting.rollouts > 1 { Some(Box::pin(self.vote(session, &conversation)).await) } else { None };
        let mut agent = Agent::new(session, self.profile, self.contract, self.tools);
        let outcome = match chosen {
            Some((outcome, steps)) => {
                agent.adopt(self.instructions, conversation, steps).await;
                outcome
            }
            None => agent.run(self.instructions, conversation).await,
        };
        let history = if keeps_history { agent.into_history() } else { Vec::new() };
        self.tools.sandbox.rescue_home().await.into_iter().for_each(|warning| session.warn(warning));
        (outcome, history)
    }

    async fn vote(&self, session: &mut Session, conversation: &Conversation) -> (Outcome, Vec<Step>) {
        let broken = |why: String| (Outcome::Failed(Failure::Internal(why)), Vec::new());
        let copies =
            scopeguard::guard(self.copies.clone(), |copies| pool::detach(move || _ = disk::remove_tree(&copies)));
        let (mut rollouts, fault) = self.roll_out(session, conversation).await;
        rollouts.iter().for_each(|rollout| session.usage += rollout.report.usage);
        if session.is_cancelled() {
            discard(rollouts).await;
            return (Outcome::Cancelled, Vec::new());
        }
        if let Some(fault) = fault {
            let failure = if fault.kind() == io::ErrorKind::FileTooLarge {
                Failure::Unwieldy(format!("the workspace is too large for voting: {fault}; use one rollout"))
            } else {
                Failure::Internal(format!("the workspace could not be copied for a rollout, or read after it: {fault}"))
            };
            if rollouts.is_empty() {
                return (Outcome::Failed(failure), Vec::new());
            }
            session.warn(failure.to_string());
        }
        let winner = choice::choose(self.voting.method, &rollouts, session, (self.instructions, conversation)).await;
        let Rollout { report: Report { mut outcome, warnings, .. }, steps, fork, .. } = rollouts.swap_remove(winner);
        discard(rollouts).await;
        warnings.into_iter().for_each(|warning| session.warn(warning));
        if session.is_cancelled() {
            return (Outcome::Cancelled, Vec::new());
        }
        let (Outcome::Answered(text) | Outcome::CutShort { text, .. }) = &mut outcome else { return (outcome, steps) };
        *text = readdressed(text, &fork.root, &self.tools.workspace.folders.root);
        let kept = fork.root.clone();
        match pool::run(move || fork.apply()).await.flatten() {
            Ok(remarks) => remarks.into_iter().for_each(|remark| session.warn(remark)),
            Err(error) => {
                scopeguard::ScopeGuard::into_inner(copies);
                return broken(format!(
                    "the chosen rollout's changes could not all be applied ({error}); they are in {}",
                    kept.display()
                ));
            }
        }
        let copies = scopeguard::ScopeGuard::into_inner(copies);
        let _ = pool::run(move || disk::remove_tree(&copies)).await;
        (outcome, steps)
    }

    /// In their order, and why any other could not be made. It never waits for a slot, so it cannot deadlock.
    async fn roll_out(&self, session: &Session, conversation: &Conversation) -> (Vec<Rollout>, Option<io::Error>) {
        let (mut working, mut ended, mut fault) = (FuturesUnordered::new(), Vec::<Rollout>::new(), None);
        let (mut next, mut has_own_slot) = (0, true);
        loop {
            let is_decided =
                self.voting.method == VotingMethod::Vote && choice::has_majority(&ended, self.voting.rollouts);
            while next < self.voting.rollouts && !is_decided && fault.is_none() && (next == 0 || !session.is_stopped())
            {
                let spare = if std::mem::take(&mut has_own_slot) {
                    None
                } else {
                    Some(match (self.spare_slot)() {
                        Some(slot) => slot,
                        None => break,
                    })
                };
                let rollout = self.one(next, session, conversation.clone());
                working.push(async move { (rollout.await, spare.is_none()) });
                next += 1;
            }
            let Some((rollout, was_own)) = working.next().await else { break };
            has_own_slot |= was_own;
            match rollout {
                Ok(rollout) => ended.push(rollout),
                Err(error) => fault = Some(error),
            }
        }
        ended.sort_by_key(|rollout| rollout.number);
        (ended, fault)
    }

    async fn one(&self, number: u64, parent: &Session, mut conversation: Conversation) -> io::Result<Rollout> {
        let (id, real, reach) = (RunId::new(), &self.tools.workspace.folders, &self.equipment.reach);
        let (origin, root, protected) =
            (real.root.clone(), self.copies.join((number + 1).to_string()), reach.protected.clone());
        let folder = self.traces.as_ref().map(|traces| traces.join((number + 1).to_string()));
        let heading = folder.as_ref().map(|folder| Heading::new(&id, self.model, &root, folder));
        let (fork, trace) = pool::run(move || {
            folder.map(std::fs::create_dir_all).transpose()?;
            io::Result::Ok((Fork::new(&origin, root, &protected)?, heading.map(TraceFile::create).transpose()?))
        })
        .await??;

        // It begins like its run's, so that it is pruned with the run.
        let name = format!("{}_{}", real.scratch.file_name().unwrap_or_default().display(), id.random_part());
        let tools = self.equipment.tools(&name, (fork.root.clone(), real.outputs.clone()), self.profile);
        tools.sources.learn_from(&self.tools.sources);
        let sinks = trace.into_iter().map(|trace| Box::new(trace) as Box<dyn Sink>).collect();
        let (mut session, steps) = parent.fork(number, self.voting.rollouts, sinks);
        let contract = Contract {
            format: self.contract.format.clone(),
            withheld: [&self.contract.withheld[..], &[ASK_USER.to_owned()]].concat(),
            ..Contract::default()
        };
        // The rollout cannot reach the real workspace, which the task may name.
        let readdress = |text: &str| readdressed(text, &real.root, &fork.root);
        conversation.messages.iter_mut().flat_map(texts_in).for_each(|text| *text = readdress(text));
        let instructions: Vec<String> = self.instructions.iter().map(|text| readdress(text)).collect();
        let instructions: Vec<&str> = instructions.iter().map(String::as_str).collect();
        let outcome = Agent::new(&mut session, self.profile, &contract, &tools).run(&instructions, conversation).await;
        tools.sandbox.rescue_home().await.into_iter().for_each(|warning| session.warn(warning));
        tools.sandbox.close().await;
        let report = Report::conclude(session, &tools, outcome);
        let (changes, fork) = pool::run(move || (fork.changes(), fork)).await?;
        let ((changed, digest), answer) = (changes?, report.outcome.text().replace(&*fork.root.to_string_lossy(), ""));
        Ok(Rollout {
            number,
            ballot: (answer::key(&answer), digest),
            report,
            steps: steps.try_iter().collect(),
            fork,
            scratch: tools.workspace.folders.scratch.clone(),
            changed,
        })
    }
}

/// A home may have stayed for a file that left the copy, but the real workspace still has that file.
async fn discard(rollouts: Vec<Rollout>) {
    let _ = pool::run(move || rollouts.iter().for_each(|rollout| _ = disk::remove_tree(&rollout.scratch))).await;
}

fn texts_in(message: &mut Message) -> Vec<&mut String> {
    match message {
        Message::User(parts) => {
            parts.iter_mut().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None }).collect()
        }
        Message::Tool(result) => vec![&mut result.text],
        Message::Assistant(turn) => vec![&mut turn.text],
        Message::System(text) => vec![text],
    }
}
