//! Any harness whose suite can print a report. A configuration may be code, so the suite runs only in the sandbox.

use std::{collections::HashSet, fs, io, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    config::Folders,
    eval::{EvalError, dataset::of_categories},
    json::to_json,
    runs::digest,
    sandbox::{Command, Exit, Finished, Sandbox, Sandboxes},
    tune::{Adapter, Case, Trial, splits::with_twins_grouped},
};

const MAX_REPORT_BYTES: u64 = 64 << 20;
const LAST_WORDS_BYTES: usize = 3000;
const PLUGIN: (&str, &str) = ("rhea_tune_plugin.py", include_str!("rhea_tune_plugin.py"));

pub struct Suite {
    pub run: String,
    pub validate: Option<String>,
    /// Where the commands start. They can read it, but not write in it.
    pub folder: PathBuf,
    /// The configuration's own name, which its copies keep.
    pub file_name: String,
    pub model: Option<String>,
    pub levers: String,
    pub sources: Vec<PathBuf>,
    pub time_limit: Duration,
    pub sandboxes: Arc<Sandboxes>,
}

pub struct SuiteAdapter {
    suite: Suite,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Printed<T> {
    results: Vec<T>,
}

struct Ran {
    succeeded: bool,
    output: String,
    last_words: String,
}

impl Suite {
    /// For a `HarnessProfile` file with `register()`, and a pytest suite such as deepagents' own.
    pub async fn for_deepagents(mut self) -> Self {
        let python = r#"PYTHONPATH="$RHEA_TUNE_PLUGINS${PYTHONPATH:+:$PYTHONPATH}" python3"#;
        let tests = if self.folder.join("tests/evals").is_dir() { "tests/evals" } else { "." };
        self.run = format!("{python} -m pytest -q -p rhea_tune_plugin -p no:cacheprovider {tests}");
        self.validate = Some(format!("{python} -m rhea_tune_plugin"));
        include_str!("deepagents_levers.md").clone_into(&mut self.levers);
        let locate = "python3 -c \"import importlib.util as it; \
                      print(it.find_spec('deepagents').submodule_search_locations[0])\"";
        let package = self.execute(locate, "", &[]).await.ok().filter(|ran| ran.succeeded);
        self.sources.extend(package.map(|ran| ran.output.trim().into()));
        self
    }

    /// Of the files that the command names, such as its script, but for the configuration itself.
    pub fn fingerprint(&self) -> String {
        let words = self.run.split_whitespace().map(|word| self.folder.join(word.trim_matches(['"', '\''])));
        let named = words.filter(|path| path.is_file() && !path.ends_with(&self.file_name));
        let contents: Vec<_> = named.filter_map(|path| fs::read(path).ok()).collect();
        digest(&contents.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    async fn execute(&self, command: &str, text: &str, ids: &[&str]) -> io::Result<Ran> {
        let holder = tempfile::tempdir()?;
        let root = holder.path().canonicalize()?;
        let [workspace, outputs, scratch] = ["workspace", "outputs", "scratch"].map(|name| root.join(name));
        let [config, cases] = [&*self.file_name, "rhea-tune-cases.json"].map(|name| workspace.join(name));
        fs::create_dir(&workspace)?;
        [(&config, text), (&cases, &*to_json(ids)), (&workspace.join(PLUGIN.0), PLUGIN.1)]
            .iter()
            .try_for_each(|(path, text)| fs::write(path, text))?;
        let paths = [
            ("RHEA_TUNE_CONFIG", &config),
            ("HEP_PROFILE_FILE", &config),
            ("RHEA_TUNE_CASES", &cases),
            ("RHEA_TUNE_PLUGINS", &workspace),
        ];
        let variables = paths
            .map(|(name, path)| format!("{name}={}", path.display()))
            .into_iter()
            .chain(self.model.iter().map(|it| format!("RHEA_TUNE_MODEL={it}")));
        let words =
            ["env".to_owned()].into_iter().chain(variables).chain(["bash", "-c", command].map(str::to_owned)).collect();

        let sandbox = Sandbox::new(self.sandboxes.clone(), Folders::new(workspace, outputs, scratch));
        let command = Command { words, folder: self.folder.clone(), terminal: false };
        let Finished { exit, stdout, stderr } = sandbox.run(&command, self.time_limit, MAX_REPORT_BYTES).await?;
        sandbox.close().await;
        let ending = exit.as_ref().map_or_else(|| "it ran out of time".to_owned(), |exit| format!("exit code {exit}"));
        let last_words = format!("{ending}\n{}\n{}", end_of(&stdout), end_of(&stderr));
        Ok(Ran { succeeded: matches!(exit, Some(Exit::Code(0))), output: stdout, last_words })
    }

    /// The exit code says nothing: a suite with failures exits 1, and one that never ran may exit 0.
    async fn report<T: DeserializeOwned>(&self, text: &str, ids: &[&str]) -> Result<Vec<T>, String> {
        let ran = self.execute(&self.run, text, ids).await.map_err(|why| why.to_string())?;
        let line = ran.output.lines().rfind(|line| line.starts_with('{') && line.contains("\"results\""));
        let line = line.ok_or_else(|| format!("it printed no report; {}", ran.last_words.trim()))?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(line))
            .map(|Printed { results }| results)
            .map_err(|why| format!("its report cannot be read: {why}"))
    }
}

fn end_of(text: &str) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(LAST_WORDS_BYTES))..].trim()
}

impl SuiteAdapter {
    /// Has the suite list its cases, and keeps those of `categories`, if there are any.
    pub async fn new(suite: Suite, original: &str, categories: &[String]) -> Result<Self, EvalError> {
        let mut cases: Vec<Case> = suite
            .report(original, &[])
            .await
            .map_err(|why| EvalError(format!("the suite did not list its tasks: {why}")))?;
        let mut ids = HashSet::new();
        if let Some(case) = cases.iter().find(|case| case.id.is_empty() || !ids.insert(&case.id)) {
            return Err(EvalError(format!(
                "each of the suite's tasks needs an id of its own, and `{}` is not one",
                case.id
            )));
        }
        cases = of_categories(cases, categories, |case| &case.category)?;
        cases.iter_mut().filter(|case| case.group.is_empty()).for_each(|case| case.group = case.id.clone());
        cases.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { suite, cases: with_twins_grouped(cases) })
    }
}

impl Adapter for SuiteAdapter {
    fn cases(&self) -> &[Case] {
        &self.cases
    }

    async fn validate(&self, text: &str) -> Result<(), String> {
        let Some(command) = &self.suite.validate else { return Ok(()) };
        let ran = self.suite.execute(command, text, &[]).await.map_err(|why| why.to_string())?;
        if ran.succeeded { Ok(()) } else { Err(ran.last_words) }
    }

    async fn evaluate(&self, text: &str, cases: &[&Case], _: u32, ended: &mut dyn FnMut(Trial)) -> Result<(), String> {
        let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
        let mut unreported: HashSet<&str> = ids.iter().copied().collect();
        // A suite may run more than it was asked to. What it says of the others goes no further.
        self.suite
            .report::<Trial>(text, &ids)
            .await?
            .into_iter()
            .filter(|trial| unreported.remove(&*trial.id))
            .for_each(ended);
        unreported.iter().next().map_or(Ok(()), |id| Err(format!("its report lacks {id}")))
    }

    fn levers(&self) -> &str {
        &self.suite.levers
    }

    fn sources(&self) -> Vec<PathBuf> {
        self.suite.sources.clone()
    }
}
