//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

use std::{fs, path::Path, sync::Arc, time::Duration};

use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt};

use super::ToolContext;
use crate::{
    message::ToolCall,
    sandbox::{Command, Exit},
    text::{excerpt, pattern},
    workspace::Intent,
};

pub const NOTE: &str = "`~` is temporary, and is not the user's home. Keep files in the workspace.";
const KEPT_IN: &str = "from_home";
const PATIENCE: Duration = Duration::from_secs(600);
const COPY: &str = r#"cd && mkdir "$0" && cp -RPp -- "$@" "$0/""#;
const ENVIRONMENT_PARTS: [&str; 8] = ["bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore"];

/// When a file's content or place last changed, in seconds and nanoseconds.
pub type Change = (i64, i64);

impl ToolContext {
    pub(super) async fn has_filled_home(self: &Arc<Self>, call: &ToolCall) -> bool {
        let mut texts =
            call.arguments.iter().flat_map(|arguments| arguments.values()).filter_map(|value| value.as_str());
        let names_it = texts.any(|text| ["~", "HOME", "home("].iter().any(|sign| text.contains(sign)));
        names_it && !self.new_in_home().await.is_empty()
    }

    /// Copies them, since a conversation may go on with them, and by a command, so that no link leads the server
    /// astray. Returns a warning.
    pub async fn rescue_home(self: &Arc<Self>) -> Option<String> {
        let (names, changes): (Vec<_>, Vec<_>) = self.new_in_home().await.into_iter().unzip();
        *self.last_rescued.lock() = changes.into_iter().max()?;
        let root = self.workspace.folders.root.clone();
        let mut numbered =
            (1..).map(|number| if number == 1 { KEPT_IN.to_owned() } else { format!("{KEPT_IN}_{number}") });
        let kept_in = numbered.find(|name| root.join(name).symlink_metadata().is_err())?;
        let start = ["bash", "-c", COPY, &root.join(&kept_in).to_string_lossy()].map(str::to_owned);
        let command = Command { words: [&start[..], &names].concat(), folder: root, terminal: false };
        let fate = match self.sandbox.run(&command, PATIENCE, 1000).await {
            Ok(finished) if matches!(finished.exit, Some(Exit::Code(0))) => String::new(),
            Ok(finished) => format!(", though not all: {}", excerpt(&finished.stderr, 300)),
            Err(error) => format!(", though not all: {error}"),
        };
        let names = excerpt(&names.join(", "), 200);
        Some(format!("the run's ~ is temporary, so {names} went from it to {kept_in}/ in the workspace{fate}"))
    }

    /// The names at its top under which something has changed since the last rescue.
    async fn new_in_home(self: &Arc<Self>) -> Vec<(String, Change)> {
        if !self.sandbox.has_started().await {
            return Vec::new();
        }
        let list = |context: &Self, _: &_| {
            let (home, since) = (&context.workspace.folders.home, *context.last_rescued.lock());
            let names = fs::read_dir(home).into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
            // A command can put a link in the place of `~` itself.
            let is_its_own = |name: &String| {
                context.workspace.locate(&format!("~/{name}"), Intent::Write).is_ok_and(|it| it.is_present())
            };
            let changes =
                names.filter(is_its_own).filter_map(|name| last_change(home, &home.join(&name)).map(|at| (name, at)));
            Ok(changes.filter(|(_, at)| *at > since).collect())
        };
        self.blocking(list).await.unwrap_or_default()
    }
}

/// `None` if there is no file to keep.
fn last_change(home: &Path, path: &Path) -> Option<Change> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().filter_entry(|it| !is_a_programs(home, it));
    // Moving a folder changes nothing of the files in it.
    let changes =
        entries.flatten().flat_map(|it| it.metadata()).map(|it| (it.is_file(), (it.ctime(), it.ctime_nsec())));
    let (has_a_file, last) = changes.reduce(|all, one| (all.0 || one.0, all.1.max(one.1)))?;
    has_a_file.then_some(last)
}

/// Programs keep their own settings, caches and packages there.
fn is_a_programs(home: &Path, entry: &DirEntry) -> bool {
    let known = pattern!(&{
        let data = "nltk_data|scikit_learn_data|seaborn-data|tensorflow_datasets";
        format!(r"^(\..*|go/(pkg|bin)|R/[^/]*-library|node_modules|perl5|texmf|snap|Library|{data})$")
    });
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    known.is_match(&path.strip_prefix(home).unwrap_or(path).to_string_lossy())
        || (ENVIRONMENT_PARTS.contains(&&*name) && path.with_file_name("pyvenv.cfg").exists())
        || (entry.file_type().is_dir() && path.join("conda-meta").exists())
}
