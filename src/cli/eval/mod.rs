//! `rhea eval`.

pub mod flags;
pub mod plan;
mod trial;

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
pub use flags::EvalFlags;

use self::flags::Command;
use super::{
    FAILURE, INTERRUPTED,
    flags::LogFormat,
    log,
    progress::Meter,
    signals::unless_interrupted,
    text::{harmless, harmless_json},
};
use crate::{
    config::{EvalSettings, Table},
    disk,
    eval::{
        self, Class, EvalError, Evaluation, Examiner, Progress, Solver, Store, compare::Comparison, dataset::Dataset,
    },
    runs::equipment,
};

pub fn run(mut flags: EvalFlags) -> Result<ExitCode> {
    super::allow_many_descriptors();
    tokio::runtime::Runtime::new()?.block_on(async {
        match flags.command.take() {
            None if flags.check => check(&flags).await,
            None => evaluate(&flags).await,
            Some(Command::Compare { a, b, json }) => {
                print(&Comparison::of(&Store::read(&a)?, &Store::read(&b)?)?, json).map(|()| ExitCode::SUCCESS)
            }
            Some(Command::Merge { shards, output }) => {
                conclude(&mut eval::merge(&shards, &output)?, Some(Ok(())), false)
            }
            Some(Command::Judge { folder, mut scoring }) => {
                let (mut store, settings) = (Store::open(&folder)?, scoring.settings(&[])?.remove(0));
                scoring.tolerance = scoring.tolerance.or(store.manifest.tolerance);
                // A judge is named in order to be used.
                let usual = Some(store.manifest.rule)
                    .filter(|rule| rule.has_a_judge() || (scoring.judge_model.is_none() && rule.scores()));
                let (scorer, workers) = (scoring.scorer(&settings, usual)?, scoring.workers(&settings)?);
                let ended = unless_interrupted(eval::rejudge(&mut store, scorer, workers, &mut watcher())).await?;
                conclude(&mut store, ended, false)
            }
        }
    })
}

async fn evaluate(flags: &EvalFlags) -> Result<ExitCode> {
    let (trial, mut each_server) = (&flags.trial, flags.trial.settings(flags.vote)?);
    log::start(&each_server[0], LogFormat::Plain)?;
    let dataset = Dataset::load(flags.dataset(), &trial.columns)?;
    let (tasks, workers) = (flags.chosen(&dataset)?, trial.scoring.workers(&each_server[0])?);
    let usual = if EvalSettings::of(&each_server[0])?.scores {
        dataset.known_as.map(|(_, rule)| rule)
    } else {
        Some(eval::rules::NONE)
    };
    let scorer = trial.scoring.scorer(&each_server[0], usual)?;
    let mut solvers =
        Vec::from_iter(flags.url.as_ref().map(|url| trial.remote_solver(&each_server[0], url)).transpose()?);
    let model = solvers.first().map_or(&each_server[0], |solver| solver.settings()).model_name.clone();
    let folder = disk::destination(&flags.folder(&model.unwrap_or_default()))?;
    let agent = trial.agent_for(dataset.known_as.is_some() && flags.url.is_none());
    for settings in each_server.drain(..).filter(|_| flags.url.is_none()) {
        solvers.push(trial.own_solver(settings, &folder, &[flags.dataset().canonicalize()?], &agent).await?);
    }
    let mut manifest = flags.manifest(&dataset, &tasks, &solvers, &scorer)?;
    let votes = matches!(&solvers[0], Solver::Own { profile, .. } if profile.settings.voting_rollouts > 1);
    let has_ballots =
        (votes || manifest.rollouts > 1) && scorer.rule.has_a_judge() && scorer.rule.instruction.is_none();
    manifest.settings.extend(has_ballots.then(|| ("a `Final answer:` line".to_owned(), "asked for".to_owned())));
    let unscored = tasks.iter().filter(|task| task.is_unscored() && scorer.rule.scores()).count();
    // GAIA's test split and LiteResearcher's runs may go without references.
    let needs_references = dataset.known_as.is_none() && flags.layout.dataset.is_none();
    anyhow::ensure!(
        unscored < tasks.len() || !needs_references,
        "no task has a reference or checks; name the column with --answer-column, or give --scorer none"
    );
    let examiner = Examiner { scorer, folder, seed: trial.seed.map(u64::from), has_ballots };
    examiner.admit(&solvers[0], &tasks)?;
    let mut store = Store::begin(&examiner.folder, manifest)?;
    let (name, repeats) =
        (dataset.known_as.map(|(name, _)| format!(" of {name}")).unwrap_or_default(), dataset.repeats);
    let merged = if repeats > 0 { format!("; {repeats} repeated row(s) left out") } else { String::new() };
    let (planned, done) = (store.manifest.tasks.len(), store.marks().filter(|mark| !mark.class.is_pending()).count());
    let unscored = if unscored > 0 { format!("; {unscored} without a reference or checks") } else { String::new() };
    eprintln!("{planned} task(s){name}{merged}{unscored}; {done} rollout(s) done before");
    let lists = tasks.iter().filter(|task| task.answer.get().starts_with('[')).count();
    if lists > 0 {
        eprintln!("{lists} reference(s) are lists. Each is one answer with commas, and not a choice of answers.");
    }

    let evaluation = Evaluation { examiner: Arc::new(examiner), solvers, tasks, workers };
    let ended = unless_interrupted(evaluation.run(&mut store, &mut watcher())).await?;
    for solver in &evaluation.solvers {
        if let Solver::Own { runs, .. } = solver {
            runs.cancel_all().await;
        }
    }
    conclude(&mut store, ended, flags.json)
}

fn watcher() -> impl FnMut(Progress) {
    let mut meter = Meter::new();
    move |Progress { planned, done, correct, failures }| {
        let failures = if failures > 0 { format!(", {failures} failed") } else { String::new() };
        meter.show(done, planned, format!("{:.1}% correct{failures}", 100.0 * correct as f64 / done.max(1) as f64));
    }
}

/// `ended` is `None` after an interrupt.
fn conclude(store: &mut Store, ended: Option<Result<(), EvalError>>, json: bool) -> Result<ExitCode> {
    let summary = eval::publish(store)?;
    print(&summary, json)?;
    let [report, results] =
        ["report.html".as_ref(), &*store.manifest.results].map(|name: &std::path::Path| store.folder.join(name));
    eprintln!("{}\n{}", report.display(), disk::destination(&results)?.display());
    let failure = store
        .marks()
        .find(|mark| matches!(mark.class, Class::BackendFailure | Class::JudgeFailure))
        .map(|mark| store.record(mark));
    let why = match &ended {
        Some(Err(error)) => Some(error.to_string()),
        _ => failure.transpose()?.map(|record| format!("a {}: {}", record.class.name(), record.remark)),
    };
    why.into_iter().for_each(|why| super::complain(&anyhow::anyhow!(why)));
    if summary.pending() > 0 {
        eprintln!("{} rollout(s) count as not correct until the same command has done them", summary.pending());
    }
    Ok(match ended {
        None => INTERRUPTED.into(),
        Some(Ok(())) if summary.pending() == 0 => ExitCode::SUCCESS,
        Some(_) => FAILURE.into(),
    })
}

fn print(figures: &(impl std::fmt::Display + serde::Serialize), json: bool) -> Result<()> {
    let text = if json { harmless_json(figures) + "\n" } else { harmless(&figures.to_string()) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

async fn check(flags: &EvalFlags) -> Result<ExitCode> {
    let tasks = flags.chosen(&Dataset::load(flags.dataset(), &flags.trial.columns)?)?;
    let (_, sandboxes) = equipment::confinement(&flags.trial.agent, Vec::new(), Vec::new())?;
    anyhow::ensure!(
        sandboxes.can_run_commands() || tasks.iter().all(|task| task.solution.is_none()),
        "solutions need the sandbox; see `rhea doctor`"
    );
    let (mut out, mut flaws) = (io::stdout(), 0);
    for task in &tasks {
        for flaw in eval::prove(task, &sandboxes).await? {
            flaws += 1;
            writeln!(out, "{}", harmless(&format!("{}: {flaw}", task.id)))?;
        }
    }
    writeln!(out, "{} task(s), {flaws} flaw(s)", tasks.len())?;
    Ok(if flaws == 0 { ExitCode::SUCCESS } else { FAILURE.into() })
}
