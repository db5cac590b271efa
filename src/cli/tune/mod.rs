//! `rhea tune`.

mod flags;
mod proposer;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use flags::Command;

use self::flags::{Hep, RalphFlags, TuneFlags};
use super::{
    FAILURE, INTERRUPTED, eval::plan, flags::LogFormat, log, progress::Meter, signals::unless_interrupted,
    text::harmless,
};
use crate::{
    agent::profile::Profile,
    config::{Settings, Table, TuneSettings, read_text},
    eval::{Examiner, Solver, dataset::Dataset},
    runs::{Equipment, digest, equipment},
    sandbox::Level,
    text::excerpt,
    tune::{
        Adapter, Budget, Job, Lab, Optimiser, Ralph, Splits, Status, Sweep,
        adapters::{ProfileAdapter, Suite, SuiteAdapter},
    },
};

/// The suite or the proposer could not work, which says nothing about the configuration.
const BROKEN: u8 = 3;

type Conditions = BTreeMap<String, String>;

pub fn run(command: Command) -> Result<ExitCode> {
    super::allow_many_descriptors();
    let runtime = || tokio::runtime::Runtime::new();
    match command {
        Command::Sweep(flags) => runtime()?.block_on(async {
            let (job, settings) = flags.open()?;
            flags.on_profile(&job, settings, &Sweep, [("optimiser".to_owned(), "sweep".to_owned())].into()).await
        }),
        Command::Ralph(flags) | Command::Langchain(Hep::Ralph(flags)) => runtime()?.block_on(flags.run()),
    }
}

impl TuneFlags {
    fn file(&self) -> Result<&Path> {
        let [file] = &self.trial.agent.profile[..] else { bail!("give one --profile") };
        Ok(file.as_ref())
    }

    fn open(&self) -> Result<(Job, Settings)> {
        let (file, settings) = (self.file()?, self.trial.settings(None)?.remove(0));
        log::start(&settings, LogFormat::Plain)?;
        let usual = || Path::new(Job::USUAL_PLACE).join(file.file_stem().unwrap_or_default());
        Ok((Job::open(&self.output.clone().unwrap_or_else(usual), file)?, settings))
    }

    async fn on_profile(
        &self,
        job: &Job,
        settings: Settings,
        optimiser: &impl Optimiser,
        mut conditions: Conditions,
    ) -> Result<ExitCode> {
        let (trial, path) =
            (&self.trial, self.dataset.as_ref().context("a Rhea profile is tuned on a dataset; give its path")?);
        let (dataset, sealed) = (
            Dataset::load(path, &trial.columns)?,
            self.test.as_ref().map(|it| Dataset::load(it, &trial.columns)).transpose()?,
        );
        let is_sealed_set_public = sealed.as_ref().is_some_and(|it| it.known_as.is_some());
        let sealed = sealed.map(|it| plan::of_categories(&it.tasks, &self.category)).transpose()?.unwrap_or_default();
        let tasks = [plan::of_categories(&dataset.tasks, &self.category)?, sealed.clone()].concat();
        ensure!(
            tasks.iter().map(|task| &task.id).collect::<std::collections::HashSet<_>>().len() == tasks.len(),
            "the test has a task or an id of the training data"
        );
        let (scorer, workers) = (
            trial.scoring.scorer(&settings, dataset.known_as.map(|(_, rule)| rule))?,
            trial.scoring.workers(&settings)?,
        );
        let agent = trial.agent_for(dataset.known_as.is_some() || is_sealed_set_public);
        let Solver::Own { runs, .. } = trial.own_solver(settings, &job.folder, &self.private(job)?, &agent).await?
        else {
            bail!("only Rhea's own agent can be tuned")
        };
        // Not the file as it is now, which a finished job has replaced.
        let Equipment { settings, profiles, .. } = &runs.equipment;
        let profile = Arc::new(Profile::from_text(self.file()?, &job.original, settings, &profiles.catalogue)?);
        let solver = Solver::Own { runs: runs.clone(), profile };
        conditions.extend(trial.conditions(&solver));
        conditions.extend(
            [("tasks", plan::fingerprint(&tasks)), ("test", plan::fingerprint(&sealed)), ("scorer", scorer.describe())]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        let examiner =
            Examiner { scorer, folder: job.folder.clone(), seed: trial.seed.map(u64::from), has_ballots: false };
        examiner.admit(&solver, &tasks)?;
        let adapter =
            ProfileAdapter::new((self.file()?.to_owned(), &job.original), runs.clone(), examiner, &tasks, workers);
        let ended = self.search(job, (&adapter, sealed.len()), optimiser, conditions).await;
        runs.cancel_all().await;
        ended
    }

    /// What neither the agent nor the proposer may reach.
    fn private(&self, job: &Job) -> Result<Vec<PathBuf>> {
        let datasets: Vec<_> = self.dataset.iter().chain(&self.test).cloned().collect();
        Ok([job.private_folders(), equipment::existing("the dataset", &datasets)?].concat())
    }

    async fn search(
        &self,
        job: &Job,
        (adapter, sealed): (&impl Adapter, usize),
        optimiser: &impl Optimiser,
        mut conditions: Conditions,
    ) -> Result<ExitCode> {
        adapter.validate(&job.original).await.map_err(|why| anyhow!("--profile is not valid as it is: {why}"))?;
        let splits = Splits::deal(adapter.cases(), sealed)?;
        let budget = Budget {
            evaluations: self.max_evaluations,
            tokens: self.max_tokens,
            seconds: self.max_time.map(|time| time.as_secs_f64()),
        };
        let least = splits.least_evaluations(self.repeats) + optimiser.least_evaluations(adapter, &job.original);
        ensure!(
            budget.evaluations >= least || !job.is_new,
            "with these tasks and repeats, trying one change and the test take {least} evaluations; raise \
             --max-evaluations"
        );
        let limits = [
            ("--repeats", Some(self.repeats.into())),
            ("--max-evaluations", Some(budget.evaluations)),
            ("--max-tokens", budget.tokens),
            ("--max-time", self.max_time.map(|it| it.as_secs())),
        ];
        conditions.extend(limits.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_string()))));
        let ledger = job.begin(conditions)?;
        eprintln!(
            "{} training, {} validation and {} sealed test task(s)",
            splits.train.len(),
            splits.validation.len(),
            splits.test.len()
        );

        let mut meter = Meter::new();
        let mut watch = move |status: Status| match status {
            Status::At { doing, done, most } => meter.show(done, most, doing.to_owned()),
            Status::Judged(id, it) => {
                let score =
                    it.validation.map(|score| format!(" ({:.1}% on validation)", 100.0 * score)).unwrap_or_default();
                meter.say(&harmless(&format!(
                    "{id}. {}\n   {}{score}",
                    excerpt(&it.reason, 200),
                    excerpt(&it.fate, 200)
                )));
            }
        };
        let mut lab = Lab::new(adapter, splits, (self.repeats, budget), ledger, &mut watch);
        let ended = unless_interrupted(lab.tune(&job.original, optimiser)).await?;
        let candidates = std::mem::take(&mut lab.candidates);
        drop(watch);
        job.record(&candidates, ended.as_ref().and_then(|ended| ended.as_ref().ok()))?;
        eprintln!("{}", job.folder.join("report.html").display());
        let Some(Ok(conclusion)) = ended else {
            ended.iter().filter_map(|ended| ended.as_ref().err()).for_each(|why| super::complain(&anyhow!("{why}")));
            eprintln!(
                "The file is unchanged. The same command goes on from here, while the tasks and settings stay the same."
            );
            return Ok(if ended.is_some() { BROKEN } else { INTERRUPTED }.into());
        };
        let fate = job.deliver(&candidates, &conclusion)?;
        conclusion.lines().iter().try_for_each(|(name, value)| writeln!(io::stdout(), "{name:12} {value}"))?;
        writeln!(io::stdout(), "{fate}")?;
        Ok(if conclusion.is_proven || !conclusion.had_failures { ExitCode::SUCCESS } else { FAILURE.into() })
    }
}

impl RalphFlags {
    async fn run(&self) -> Result<ExitCode> {
        let (job, settings) = self.tune.open()?;
        let proposer = self.proposer(&settings)?;
        let attempts =
            format!("{} ({} a cause, {} to verify)", self.max_iters, self.max_iters_per_failure, self.verify_runs);
        let mut conditions: Conditions = [
            ("optimiser".to_owned(), format!("ralph, by {}", proposer.model_name.as_deref().unwrap_or_default())),
            ("attempts".to_owned(), attempts),
        ]
        .into();
        let mut ralph = Ralph {
            settings: Arc::new(proposer),
            attempts: self.max_iters,
            attempts_a_cause: self.max_iters_per_failure,
            verify_runs: self.verify_runs,
            protected: self.tune.private(&job)?,
            traces: job.folder.join("proposer"),
        };
        if self.tune.dataset.is_some() {
            return self.tune.on_profile(&job, settings, &ralph, conditions).await;
        }
        let suite = self.suite(&job, &settings, &ralph.settings).await?;
        ralph.protected.push(suite.folder.clone());
        let (command, model) =
            (self.suite.command.clone().unwrap_or("deepagents".to_owned()), suite.model.clone().unwrap_or_default());
        let script = suite.fingerprint();
        let adapter = match SuiteAdapter::new(suite, &job.original, &self.tune.category).await {
            Ok(adapter) => adapter,
            Err(why) => {
                super::complain(&why.into());
                return Ok(BROKEN.into());
            }
        };
        let tasks = digest(
            &adapter.cases().iter().flat_map(|case| [case.id.as_bytes(), case.source.as_bytes()]).collect::<Vec<_>>(),
        );
        conditions.extend(
            [("suite", command), ("the suite's script", script), ("model", model), ("tasks", tasks)]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        self.tune.search(&job, (&adapter, 0), &ralph, conditions).await
    }

    async fn suite(&self, job: &Job, settings: &Settings, proposer: &Settings) -> Result<Suite> {
        let (flags, mut agent) = (&self.suite, self.tune.trial.agent.clone());
        let folder = flags
            .evals_dir
            .clone()
            .or(TuneSettings::of(settings)?.evals_dir)
            .or(flags.command.as_ref().map(|_| ".".into()));
        let folder =
            equipment::existing("--evals-dir", &[folder.context("give a dataset, --evals-dir or --command")?])?
                .remove(0);
        let holds_the_key = |name: &&String| {
            proposer
                .api_key
                .as_ref()
                .is_some_and(|key| !key.could_be_a_word() && std::env::var(name).is_ok_and(|it| key.matches(it.trim())))
        };
        if let Some(name) = agent.pass_env.iter().find(holds_the_key) {
            bail!(
                "--pass-env {name} would hand the proposer's key to the code that it writes; give the suite a key of \
                 its own"
            );
        }
        if let Some(name) = agent.pass_env.iter().find(|name| std::env::var_os(name).is_none()) {
            bail!("--pass-env {name} is not in the environment; export it");
        }
        let sources = equipment::existing("--source", &flags.source)?;
        ensure!(
            !sources.contains(&folder),
            "--source names the suite's own folder, whose tasks the proposer must not see; name the files or folders in it"
        );
        agent.allow_read.push(folder.clone());
        agent.allow_listing.push(folder.clone());
        let (_, sandboxes) = equipment::confinement(&agent, job.private_folders(), Vec::new())?;
        ensure!(
            matches!(sandboxes.abilities.level, Level::Full | Level::Partial),
            "a suite runs code that a model wrote, and so needs the sandbox; see `rhea doctor`"
        );
        let suite = Suite {
            run: flags.command.clone().unwrap_or_default(),
            validate: flags.validate_command.clone(),
            file_name: self.tune.file()?.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            model: self.tune.trial.model.clone(),
            levers: flags
                .levers
                .as_deref()
                .map(read_text)
                .transpose()?
                .unwrap_or("The file itself is all that is known of its form.".to_owned()),
            sources,
            time_limit: flags.suite_timeout,
            folder,
            sandboxes,
        };
        Ok(if flags.command.is_some() { suite } else { suite.for_deepagents().await })
    }
}
