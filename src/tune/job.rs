//! A tuning's folder, and the one write to the user's file.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Conclusion, lab::Candidate, ledger::Ledger, report};
use crate::{
    config::read_text,
    disk,
    eval::{EvalError, differences, write_whole},
    json::versioned,
};

const VERSION: u64 = 1;
const PLAN: &str = "tune.json";

#[derive(Deserialize, Serialize)]
struct Plan {
    version: u64,
    original: String,
    settings: BTreeMap<String, String>,
}

pub struct Job {
    pub folder: PathBuf,
    file: PathBuf,
    pub original: String,
    pub is_new: bool,
    _lock: File,
}

impl Job {
    pub const USUAL_PLACE: &str = "tune_results";

    /// A job that has replaced the file still knows what it started from.
    pub fn open(folder: &Path, file: &Path) -> Result<Self, EvalError> {
        let now = read_text(file)?;
        if file.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return Err(EvalError::at(file, "it is read-only, and a better one would replace it; tune a copy"));
        }
        let lock = disk::occupy(folder, "tuning").map_err(|why| EvalError::at(folder, why))?;
        let folder = folder.canonicalize().map_err(|why| EvalError::at(folder, why))?;
        let mut job = Self {
            is_new: !folder.join(PLAN).exists(),
            folder,
            file: file.to_owned(),
            original: now.clone(),
            _lock: lock,
        };
        if !job.is_new {
            job.original = job.plan()?.original;
            if now != job.original && read_text(&job.best()).ok() != Some(now) {
                return Err(EvalError::at(
                    file,
                    format!("it has changed since the tuning in {} began; give another --output", job.folder.display()),
                ));
            }
        } else if job.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(EvalError::at(&job.folder, "it holds other files; give an empty or new --output"));
        }
        Ok(job)
    }

    fn plan(&self) -> Result<Plan, EvalError> {
        let path = self.folder.join(PLAN);
        versioned(read_text(&path)?.as_bytes(), VERSION).map_err(|why| EvalError::at(&path, why))
    }

    fn copy(&self, name: &str) -> PathBuf {
        self.folder.join(name).with_extension(self.file.extension().unwrap_or_default())
    }

    fn best(&self) -> PathBuf {
        self.copy("best")
    }

    /// This job's folder, and those of other tunings nearby, whose records hold sealed tasks too.
    pub fn private_folders(&self) -> Vec<PathBuf> {
        let places = self.folder.parent().into_iter().chain([Path::new(Self::USUAL_PLACE)]);
        let nearby = places
            .filter_map(|place| place.read_dir().ok())
            .flatten()
            .filter_map(|it| it.ok()?.path().canonicalize().ok());
        nearby
            .filter(|folder| folder.join(PLAN).is_file())
            .chain([self.folder.clone()])
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Other settings would mix measurements, or let a second search see the test.
    pub fn begin(&self, settings: BTreeMap<String, String>) -> Result<Ledger, EvalError> {
        if self.is_new {
            let plan = Plan { version: VERSION, original: self.original.clone(), settings };
            write_whole(&self.folder.join(PLAN), |file| Ok(serde_json::to_writer_pretty(file, &plan)?))?;
        } else if let changes @ [_, ..] = &differences(&self.plan()?.settings, &settings)[..] {
            return Err(EvalError::at(
                &self.folder,
                format!(
                    "it was begun with other settings:\n  {}\nGive another --output to start afresh",
                    changes.join("\n  ")
                ),
            ));
        }
        Ledger::open(&self.folder.join("ledger.jsonl"))
    }

    /// Also for a search that has not ended.
    pub fn record(&self, candidates: &[Candidate], conclusion: Option<&Conclusion>) -> Result<(), EvalError> {
        let result = json!({"version": VERSION, "conclusion": conclusion, "candidates": candidates});
        write_whole(&self.folder.join("result.json"), |file| Ok(serde_json::to_writer_pretty(file, &result)?))?;
        report::write(&self.folder.join("report.html"), &self.file, candidates, conclusion)
    }

    /// With the byte order mark and line ends that the file has.
    fn replace_with(&self, text: &str) -> Result<(), EvalError> {
        let before = fs::read(&self.file).map_err(|why| EvalError::at(&self.file, why))?;
        write_whole(&self.copy("original"), |copy| copy.write_all(&before))?;
        let mark = Some("\u{feff}").filter(|mark| before.starts_with(mark.as_bytes())).unwrap_or_default();
        let line_end = if memchr::memmem::find(&before, b"\r\n").is_some() { "\r\n" } else { "\n" };
        write_whole(&self.file, |file| write!(file, "{mark}{}", text.replace('\n', line_end)))
    }

    /// Says what has become of the user's file.
    pub fn deliver(&self, candidates: &[Candidate], conclusion: &Conclusion) -> Result<String, EvalError> {
        let (best, file) = (&candidates[conclusion.best].text, self.file.display());
        write_whole(&self.best(), |copy| copy.write_all(best.as_bytes()))?;
        let now = fs::exists(&self.file).is_ok_and(|exists| exists).then(|| read_text(&self.file)).transpose()?;
        Ok(match now {
            _ if conclusion.test.is_none() => format!("{file} is unchanged."),
            _ if !conclusion.is_proven => {
                format!("{file} is unchanged. The best measured is {}.", self.best().display())
            }
            Some(now) if now == self.original || now == *best => {
                if now == self.original {
                    self.replace_with(best)?;
                }
                format!("{file} has been replaced; the original is {}.", self.copy("original").display())
            }
            _ => format!("{file} was changed meanwhile, and stays. The better one is {}.", self.best().display()),
        })
    }
}
