//! One rollout of one task, from its files to its graded record.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use super::{
    Class, EvalError, Scorer, Solver, Task,
    record::{Checked, Record, Tokens},
    rules,
    solver::{Attempt, Solved},
    task::text_of,
};
use crate::{
    agent::{Failure, Outcome},
    config::MAX_ROLLOUTS,
    pool,
    runs::digest,
};

pub struct Examiner {
    pub scorer: Scorer,
    /// Canonical, and out of the agent's reach. Workspaces are made below it.
    pub folder: PathBuf,
    pub seed: Option<u64>,
    /// Answers are compared with each other, and so must be short even if a judge reads them.
    pub has_ballots: bool,
}

impl Examiner {
    /// Refuses a task that this solver and scorer could only get wrong.
    pub fn admit(&self, solver: &Solver, tasks: &[Arc<Task>]) -> Result<(), EvalError> {
        let objection = |task: &Task| match solver {
            Solver::Remote(_) if task.checks.iter().any(|check| check.tool().is_some()) => {
                Some("it checks calls, which an agent behind --url does not show".to_owned())
            }
            Solver::Remote(agent)
                if task.needs_a_workspace()
                    && !agent.settings.api_base.as_ref().is_some_and(crate::http::is_loopback) =>
            {
                Some("it has files, which an agent behind --url can reach only on this machine".to_owned())
            }
            Solver::Own { runs, .. } => {
                let mut tools = task.checks.iter().filter_map(|check| check.tool());
                tools.find_map(|tool| runs.equipment.profiles.catalogue.tool(tool).err()).map(|why| why.to_string())
            }
            Solver::Remote(_) => None,
        };
        let refused = tasks.iter().find_map(|task| {
            let why = objection(task).or(self.scorer.objection(&text_of(&task.answer)).map(str::to_owned))?;
            Some(format!("the task {} ({}) cannot be scored: {why}", task.id, crate::text::excerpt(&task.question, 60)))
        });
        refused.map_or(Ok(()), |why| Err(EvalError(why)))
    }

    pub async fn examine(&self, solver: &Solver, task: &Arc<Task>, rollout: u32) -> Record {
        let name = || format!("workspaces/{}_{rollout}", &digest(&[task.id.as_bytes()])[..16]);
        let workspace = task.needs_a_workspace().then(|| self.folder.join(name()));
        let for_ballots = rules::EXACT.instruction.filter(|_| self.has_ballots);
        let instruction = self.scorer.rule.instruction.or(for_ballots).filter(|_| task.checks.is_empty());
        // A vote counts on from its run's seed.
        let seed = self.seed.map(|seed| seed.wrapping_add(MAX_ROLLOUTS * u64::from(rollout - 1)));
        let began = Instant::now();
        let Solved { report, transcript, trace } = match lay_out(task, workspace.as_deref()).await {
            Ok(()) => solver.solve(Attempt { task, instruction, workspace: workspace.as_deref(), seed }).await,
            Err(why) => Solved::failed(Failure::Internal(format!("the task's files could not be laid out: {why}"))),
        };
        let (total_time, reply) = (began.elapsed().as_secs_f64(), report.outcome.answer().map(str::to_owned));
        let mut checks = None;
        if let Some(reply) = reply.clone().filter(|_| !task.checks.is_empty()) {
            let (task, calls) = (task.clone(), transcript.calls());
            let fault = pool::run(move || task.fault(&reply, workspace.as_deref(), Some(&calls))).await;
            checks = Some(fault.unwrap_or_else(|why| Some(why.to_string())).map_or(Checked::Passed, Checked::Failed));
        }
        let is_infrastructure = matches!(
            report.outcome,
            Outcome::Cancelled
                | Outcome::Failed(Failure::Backend(_) | Failure::StaleReasoning(_) | Failure::Internal(_))
        );
        let mut record = Record {
            question_id: task.id.clone(),
            rollout_idx: rollout,
            class: if is_infrastructure { Class::BackendFailure } else { Class::Unanswered },
            remark: report.outcome.error().to_owned(),
            question: task.question.clone(),
            answer: task.answer.clone(),
            ending: report.outcome.termination().to_owned(),
            tokens: report.usage.into(),
            judge_tokens: Tokens::default(),
            cost: report.cost,
            warnings: report.warnings,
            trace: trace.map(|path| path.strip_prefix(&self.folder).unwrap_or(&path).display().to_string()),
            planning_port: solver.settings().api_base.as_ref().and_then(|base| base.port()),
            reply,
            checks,
            total_time,
            transcript,
        };
        record.grade(&self.scorer).await;
        record
    }
}

async fn lay_out(task: &Arc<Task>, workspace: Option<&Path>) -> io::Result<()> {
    let Some((task, workspace)) = workspace.map(|path| (task.clone(), path.to_owned())) else { return Ok(()) };
    pool::run(move || task.lay_out(&workspace)).await?
}
