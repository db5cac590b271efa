//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

use std::path::Path;

use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt};

use super::Command;
use crate::{config::Folders, text::pattern};

const KEPT_IN: &str = "from_home";
const COPY: &str = r#"cd && mkdir "$0" || exit
for path; do
    mkdir -p "$0/$(dirname "./$path")" && cp -RPp "./$path" "$0/$path" || failed=1
done
exit $failed"#;
/// As deep as `.local/bin/tool`. Further down, programs unpack archives, whose files are old too.
const DEEPEST_MOVE: usize = 3;
const TRASH: &str = ".local/share/Trash";
const ENVIRONMENT_PARTS: [&str; 8] = ["bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore"];
/// Patterns for the names that begin with a dot, and for the others.
const PROGRAMS_HIDDEN: &str = r"cache config local pki dbus fontconfig gnupg ssh netrc git-credentials gitconfig rnd
    lesshst wget-hsts viminfo \w*_?history(\.\w+)? ipython jupyter matplotlib keras astropy nv triton streamlit kaggle
    huggingface aws duckdb conda condarc mamba pyenv pixi npm npmrc nvm node-gyp yarn pnpm-store bun deno cargo rustup
    m2 gradle ivy2 java dotnet nuget gem cpanm? julia elan ghcup cabal stack opam texlive\d* TinyTeX";
const PROGRAMS_PLAIN: &str = r"go/(pkg|bin) R/[^/]*-library node_modules perl5 texmf snap Library nltk_data
    scikit_learn_data seaborn-data tensorflow_datasets";

/// When a file's content or place last changed, in seconds and nanoseconds.
pub type Change = (i64, i64);

/// What has yet to be copied to the workspace.
pub struct Unsaved {
    /// From the home.
    pub paths: Vec<String>,
    pub last_change: Change,
    /// The name of a new folder in the workspace.
    pub kept_in: String,
}

impl Unsaved {
    /// Blocks.
    pub fn find(folders: &Folders, since: Change) -> Option<Self> {
        let (home, began) = (&folders.home, folders.scratch.metadata().ok()?.modified().ok()?);
        // A command can put a link in the place of `~` itself.
        let mut entries = WalkDir::new(home).follow_root_links(false).min_depth(1).max_depth(DEEPEST_MOVE).into_iter();
        let mut found = Vec::new();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(home).ok()?;
            let was_moved_in =
                path == TRASH || entry.metadata().is_ok_and(|it| it.modified().is_ok_and(|at| at < began));
            let change = match was_moved_in {
                true => last_change(entry.path(), |_| true),
                false if entry.depth() == 1 => last_change(entry.path(), |it| !is_a_programs(home, it)),
                false => None,
            };
            if entry.file_type().is_dir() && (change.is_some() || is_an_environments(&entry)) {
                entries.skip_current_dir();
            }
            found.extend(change.filter(|at| *at > since).map(|at| (path.to_string_lossy().into_owned(), at)));
        }
        let last_change = found.iter().map(|(_, at)| *at).max()?;
        let mut numbered =
            (1..).map(|number| if number == 1 { KEPT_IN.to_owned() } else { format!("{KEPT_IN}_{number}") });
        let kept_in = numbered.find(|name| folders.root.join(name).symlink_metadata().is_err())?;
        Some(Self { paths: found.into_iter().map(|(path, _)| path).collect(), last_change, kept_in })
    }

    /// It copies, since a conversation may go on with the files. It is confined, so no link can lead it astray.
    pub fn command(&self, folders: &Folders) -> Command {
        let start = ["bash", "-c", COPY, &folders.root.join(&self.kept_in).to_string_lossy()].map(str::to_owned);
        Command { words: [&start[..], &self.paths].concat(), folder: folders.root.clone(), terminal: false }
    }
}

/// `None` if there is no file to keep.
fn last_change(path: &Path, counts: impl Fn(&DirEntry) -> bool) -> Option<Change> {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().filter_entry(counts);
    // Moving a folder changes nothing of the files in it.
    let changes =
        entries.flatten().flat_map(|it| it.metadata()).map(|it| (it.is_file(), (it.ctime(), it.ctime_nsec())));
    let (has_a_file, last) = changes.reduce(|all, one| (all.0 || one.0, all.1.max(one.1)))?;
    has_a_file.then_some(last)
}

/// Programs keep their own settings, caches and packages there.
fn is_a_programs(home: &Path, entry: &DirEntry) -> bool {
    let known = pattern!(&{
        let [hidden, plain] =
            [PROGRAMS_HIDDEN, PROGRAMS_PLAIN].map(|it| Vec::from_iter(it.split_whitespace()).join("|"));
        format!(r"^(\.({hidden})|{plain})$")
    });
    known.is_match(&entry.path().strip_prefix(home).unwrap_or(entry.path()).to_string_lossy())
        || is_an_environments(entry)
}

fn is_an_environments(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    (ENVIRONMENT_PARTS.contains(&&*name) && path.with_file_name("pyvenv.cfg").exists())
        || (entry.file_type().is_dir() && path.join("conda-meta").exists())
}
