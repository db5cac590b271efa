//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

use std::{
    collections::BTreeSet,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt};

use super::Command;
use crate::{config::Folders, text::pattern};

const KEPT_IN: &str = "from_home";
/// The paths come escaped, since a name need not be UTF-8. Hidden files may hold logins, so Git is told to skip them.
const COPY: &str = r#"cd && mkdir "$0" || exit
top=()
for escaped; do
    printf -v path "./${escaped//%/%%}"
    [[ $path == ./.* && ! -e $0/.gitignore ]] && echo '.*' >"$0/.gitignore"
    case $path in
        ./*/*) mkdir -p "$0/${path%/*}" && cp -RPp "$path" "$0/$path" || failed=1 ;;
        *) top+=("$path") ;;
    esac
done
((${#top[@]} == 0)) || cp -RPp "${top[@]}" "$0/" || failed=1
exit $failed"#;
/// As deep as `.local/bin/tool`, so that no cache is walked whole.
const SEARCH_DEPTH: usize = 3;
const TRASH: &str = ".local/share/Trash";
const ENVIRONMENT_PARTS: [&str; 10] =
    ["bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore", ".lock", "CACHEDIR.TAG"];
/// Patterns for the names that begin with a dot, and for the others.
const PROGRAMS_HIDDEN: &str = r"cache config local pki dbus fontconfig gnupg ssh netrc git-credentials gitconfig rnd
    lesshst wget-hsts viminfo \w*_?history(\.\w+)? ipython jupyter matplotlib keras astropy nv triton streamlit kaggle
    huggingface aws duckdb conda condarc mamba pyenv pixi npm npmrc nvm node-gyp yarn pnpm-store bun deno cargo rustup
    m2 gradle ivy2 java dotnet nuget gem cpanm? julia elan ghcup cabal stack opam texlive\d* TinyTeX npm-global
    pgpass my\.cnf pypirc cdsapirc docker kube azure boto gsutil s3cfg databrickscfg vault-token";
const PROGRAMS_PLAIN: &str = r"go/(pkg|bin) R/[^/]*-library node_modules perl5 texmf snap Library nltk_data
    scikit_learn_data seaborn-data tensorflow_datasets";

/// When a file's content or place last changed, in seconds and nanoseconds.
pub type Change = (i64, i64);

/// What the server and the supervisor both know of a home.
#[derive(Clone, Default)]
pub struct Ledger {
    pub rescued_until: Change,
    /// Where commands have moved files to, from the home.
    pub destinations: BTreeSet<PathBuf>,
}

/// What has yet to be copied to the workspace.
pub struct Unsaved {
    /// From the home.
    pub paths: Vec<PathBuf>,
    pub last_change: Change,
    /// The name of a new folder in the workspace.
    pub kept_in: String,
}

impl Unsaved {
    /// Blocks.
    pub fn find(folders: &Folders, ledger: &Ledger) -> Option<Self> {
        let (home, began) = (&folders.home, folders.scratch.metadata().ok()?.modified().ok()?);
        let is_older_than_the_run =
            |path: &Path| path.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|at| at < began);
        // A command can put a link in the place of `~` itself.
        let (mut entries, mut found) =
            (WalkDir::new(home).follow_root_links(false).min_depth(1).into_iter(), Vec::new());
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(home).ok()?;
            let was_moved_in =
                path == TRASH || ledger.destinations.contains(path) || is_older_than_the_run(entry.path());
            let change = match was_moved_in {
                true => last_change(entry.path(), |_| true),
                false if entry.depth() == 1 => last_change(entry.path(), |it| !belongs_to_a_program(home, it)),
                false => None,
            };
            let goes_deeper = (entry.depth() < SEARCH_DEPTH && !belongs_to_an_environment(&entry))
                || ledger.destinations.iter().any(|it| it.starts_with(path));
            if entry.file_type().is_dir() && (change.is_some() || !goes_deeper) {
                entries.skip_current_dir();
            }
            found.extend(change.filter(|at| *at > ledger.rescued_until).map(|at| (path.to_owned(), at)));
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
        let paths = self.paths.iter().map(|path| path.as_os_str().as_bytes().escape_ascii().to_string());
        Command { words: start.into_iter().chain(paths).collect(), folder: folders.root.clone(), terminal: false }
    }
}

/// Where in the home the command's `mv` puts things. The age of a file that the run has edited does not tell.
pub fn destinations(command: &Command) -> Vec<PathBuf> {
    let texts = command.words.iter().filter(|word| word.contains("mv "));
    let moves = texts.flat_map(|text| {
        pattern!(r#"(?-u:\b)mv +([^;&|\n]*) "?(?:~|\$HOME|\$\{HOME\})"?/*([^\s"';&|)]*)"#).captures_iter(text)
    });
    let paths = moves.map(|found| found.extract().1).flat_map(|[sources, destination]| match destination {
        "" | "." => {
            sources.split([' ', '"', '\'']).filter_map(|it| Path::new(it).file_name()).map(PathBuf::from).collect()
        }
        _ => vec![PathBuf::from(destination)],
    });
    paths.filter(|path| path.components().all(|part| matches!(part, Component::Normal(_)))).collect()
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
fn belongs_to_a_program(home: &Path, entry: &DirEntry) -> bool {
    let known = pattern!(&{
        let [hidden, plain] =
            [PROGRAMS_HIDDEN, PROGRAMS_PLAIN].map(|it| Vec::from_iter(it.split_whitespace()).join("|"));
        format!(r"^(\.({hidden})|{plain})$")
    });
    known.is_match(&entry.path().strip_prefix(home).unwrap_or(entry.path()).to_string_lossy())
        || belongs_to_an_environment(entry)
}

fn belongs_to_an_environment(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    (ENVIRONMENT_PARTS.contains(&&*name) && path.with_file_name("pyvenv.cfg").exists())
        || (entry.file_type().is_dir() && path.join("conda-meta").exists())
}
