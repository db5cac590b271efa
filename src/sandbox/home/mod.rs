//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

mod listing;
mod programs;

use std::{
    collections::HashMap,
    fs::Metadata,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub use listing::Listing;
use listing::{Difference, Stamp};
use walkdir::{DirEntry, WalkDir, os::unix::MetadataExt};

use super::Command;
use crate::{config::Folders, text::excerpt};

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

/// When a file's content or place last changed, in seconds and nanoseconds.
pub type Change = (i64, i64);

#[derive(Default)]
pub struct Remains {
    pub unsaved: Option<Unsaved>,
    /// A warning, if the home must stay because a file of the workspace may be in it.
    pub doubt: Option<String>,
}

/// What has yet to be copied to the workspace.
pub struct Unsaved {
    /// From the home.
    paths: Vec<PathBuf>,
    pub last_change: Change,
    /// The name of a new folder in the workspace.
    kept_in: String,
}

impl Remains {
    /// Blocks.
    pub fn find(folders: &Folders, rescued_until: Change) -> Self {
        if !has_files(&folders.scratch) {
            return Self::default();
        }
        let workspace = Difference::find(folders);
        let (mut kept, is_any_left) = sort_out(folders, &workspace);
        let doubt = (is_any_left || has_files(&folders.temp)).then(|| doubt(&workspace, &kept)).flatten();
        kept.retain(|(_, at)| *at > rescued_until);
        Self { unsaved: Unsaved::of(folders, &kept), doubt: doubt.map(|why| staying(folders, &why)) }
    }
}

/// Whether there is a file that no program keeps for itself. Blocks.
pub fn has_loose_files(home: &Path) -> bool {
    last_change(home, |it| it.depth() == 0 || !programs::owns(home, it)).is_some()
}

impl Unsaved {
    fn of(folders: &Folders, found: &[(PathBuf, Change)]) -> Option<Self> {
        let last_change = found.iter().map(|(_, at)| *at).max()?;
        let mut numbered =
            (1..).map(|number| if number == 1 { KEPT_IN.to_owned() } else { format!("{KEPT_IN}_{number}") });
        let kept_in = numbered.find(|name| folders.root.join(name).symlink_metadata().is_err())?;
        let paths = found.iter().flat_map(|(path, _)| path.strip_prefix(&folders.home)).map(Path::to_owned).collect();
        Some(Self { paths, last_change, kept_in })
    }

    pub fn warning(&self) -> String {
        let paths = Vec::from_iter(self.paths.iter().map(|it| it.to_string_lossy())).join(", ");
        let (paths, kept_in) = (excerpt(&paths, 200), &self.kept_in);
        format!("the run's ~ is temporary, so {paths} went from it to {kept_in}/ in the workspace")
    }

    /// It copies, since a conversation may go on with the files. It is confined, so no link can lead it astray.
    pub fn command(&self, folders: &Folders) -> Command {
        let start = ["bash", "-c", COPY, &folders.root.join(&self.kept_in).to_string_lossy()].map(str::to_owned);
        let paths = self.paths.iter().map(|path| path.as_os_str().as_bytes().escape_ascii().to_string());
        Command { words: start.into_iter().chain(paths).collect(), folder: folders.root.clone(), terminal: false }
    }
}

/// What to copy, and whether any file is left besides.
fn sort_out(folders: &Folders, workspace: &Difference) -> (Vec<(PathBuf, Change)>, bool) {
    let (home, began) = (&folders.home, folders.scratch.metadata().and_then(|it| it.created()).ok());
    let was_moved_in = |found: Metadata| {
        let (stamp, born, edited) = (Stamp::of(&found), found.created().ok(), found.modified().ok());
        let was_made_here = began <= born && born <= edited;
        let is_the_runs_work = found.is_file() && began <= edited && !workspace.present.contains(&stamp);
        !was_made_here && (workspace.departed.contains(&stamp) || is_the_runs_work)
    };
    let (mut entries, mut kept, mut is_any_left) = (walk(home).min_depth(1).into_iter(), Vec::new(), false);
    let mut programs_folder = None::<PathBuf>;
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        programs_folder = programs_folder
            .filter(|folder| entry.path().starts_with(folder))
            .or_else(|| programs::owns(home, &entry).then(|| entry.path().to_owned()));
        let goes_whole = match programs_folder {
            Some(_) => entry.path().symlink_metadata().is_ok_and(was_moved_in),
            None => !walk(entry.path()).into_iter().flatten().any(|it| programs::owns(home, &it)),
        };
        if goes_whole && entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
        is_any_left |= !goes_whole && entry.file_type().is_file();
        kept.extend(
            goes_whole.then(|| last_change(entry.path(), |_| true)).flatten().map(|at| (entry.into_path(), at)),
        );
    }
    (kept, is_any_left)
}

/// A file that was edited or packed on its way cannot be told from a program's own.
fn doubt(workspace: &Difference, kept: &[(PathBuf, Change)]) -> Option<String> {
    let Some(gone) = &workspace.gone else { return Some("the workspace is too large to watch".to_owned()) };
    // Files from one archive may share a stamp, so each copy makes up for one alone.
    let mut lost = HashMap::<Stamp, Vec<&str>>::new();
    gone.iter().for_each(|(path, stamp)| lost.entry(*stamp).or_default().push(path));
    for copy in kept.iter().flat_map(|(path, _)| stamps_below(path)) {
        lost.get_mut(&copy).and_then(Vec::pop);
    }
    let mut names = Vec::from_iter(lost.into_values().flatten());
    names.sort_unstable();
    (!names.is_empty()).then(|| format!("{} may have been moved rather than deleted", excerpt(&names.join(", "), 200)))
}

pub fn staying(folders: &Folders, why: &str) -> String {
    format!("{why}, so what the run left in ~ and $TMPDIR stays in {}", folders.scratch.display())
}

/// Of files alone, since a folder's is too weak to vouch for a repository.
fn stamps_below(path: &Path) -> impl Iterator<Item = Stamp> {
    let all = walk(path).into_iter().flatten().flat_map(|it| it.path().symlink_metadata());
    all.filter(Metadata::is_file).map(|found| Stamp::of(&found))
}

fn has_files(folder: &Path) -> bool {
    walk(folder).into_iter().flatten().any(|it| it.file_type().is_file())
}

/// `None` if there is no file to keep.
fn last_change(path: &Path, counts: impl Fn(&DirEntry) -> bool) -> Option<Change> {
    let entries = walk(path).into_iter().filter_entry(counts);
    // Moving a folder changes nothing of the files in it.
    let changes =
        entries.flatten().flat_map(|it| it.metadata()).map(|it| (it.is_file(), (it.ctime(), it.ctime_nsec())));
    let (has_a_file, last) = changes.reduce(|all, one| (all.0 || one.0, all.1.max(one.1)))?;
    has_a_file.then_some(last)
}

/// A command can put a link in the place of `~` itself.
fn walk(path: &Path) -> WalkDir {
    WalkDir::new(path).follow_root_links(false)
}
