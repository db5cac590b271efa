//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

mod listing;
mod programs;

use std::{
    collections::{HashMap, HashSet},
    fs::Metadata,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub use listing::Listing;
use listing::{Missing, Stamp};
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
    pub paths: Vec<PathBuf>,
    pub last_change: Change,
    /// The name of a new folder in the workspace.
    pub kept_in: String,
}

impl Remains {
    /// Blocks.
    pub fn find(folders: &Folders, rescued_until: Change) -> Self {
        let home = &folders.home;
        if last_change(home, |_| true).is_none() {
            return Self::default();
        }
        let missing = Missing::find(folders);
        let came_from_the_workspace = recognizer(folders, &missing);
        let (mut entries, mut kept, mut is_any_left) = (walk(home).min_depth(1).into_iter(), Vec::new(), false);
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let change = match entry.depth() {
                _ if came_from_the_workspace(&entry) => last_change(entry.path(), |_| true),
                1 => last_change(entry.path(), |it| !programs::owns(home, it)),
                _ => None,
            };
            let is_passed_over = change.is_none() && (entry.file_type().is_file() || programs::is_generated(&entry));
            if entry.file_type().is_dir() && (change.is_some() || is_passed_over) {
                entries.skip_current_dir();
            }
            is_any_left |= is_passed_over;
            kept.extend(change.map(|at| (entry.into_path(), at)));
        }
        let doubt = is_any_left.then(|| doubt(&missing, &kept)).flatten();
        kept.retain(|(_, at)| *at > rescued_until);
        Self {
            unsaved: Unsaved::of(folders, &kept),
            doubt: doubt
                .map(|why| format!("{why}, so in case of a move there the run's ~ stays in {}", home.display())),
        }
    }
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

    /// It copies, since a conversation may go on with the files. It is confined, so no link can lead it astray.
    pub fn command(&self, folders: &Folders) -> Command {
        let start = ["bash", "-c", COPY, &folders.root.join(&self.kept_in).to_string_lossy()].map(str::to_owned);
        let paths = self.paths.iter().map(|path| path.as_os_str().as_bytes().escape_ascii().to_string());
        Command { words: start.into_iter().chain(paths).collect(), folder: folders.root.clone(), terminal: false }
    }
}

/// It may miss a file, for which the home then stays.
fn recognizer(folders: &Folders, missing: &Missing) -> impl Fn(&DirEntry) -> bool {
    let began = folders.scratch.metadata().and_then(|it| it.modified()).ok();
    // A whole tree has names that any program uses.
    let lone = missing.files.iter().filter(|(path, _)| folders.root.join(path).parent().is_some_and(Path::exists));
    let names: HashSet<_> = lone.filter_map(|(path, _)| path.file_name()).collect();
    move |entry| {
        let was_edited_and_moved = |found: &Metadata| {
            let written = found.modified().ok();
            let was_written_elsewhere = written < found.created().ok();
            found.is_file() && written >= began && (was_written_elsewhere || names.contains(entry.file_name()))
        };
        let found = entry.path().symlink_metadata();
        found.is_ok_and(|it| missing.stamps.contains(&Stamp::of(&it)) || was_edited_and_moved(&it))
    }
}

/// Why some file of the workspace may be in the home, other than among those that are kept.
fn doubt(missing: &Missing, kept: &[(PathBuf, Change)]) -> Option<String> {
    let mut saved = HashMap::<Stamp, usize>::new();
    let files = kept.iter().flat_map(|(path, _)| walk(path)).flatten().flat_map(|it| it.path().symlink_metadata());
    files.for_each(|found| *saved.entry(Stamp::of(&found)).or_default() += 1);
    let mut is_saved = |stamp| saved.get_mut(stamp).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    let lost = missing.files.iter().filter(|(_, stamp)| !is_saved(stamp));
    match Vec::from_iter(lost.map(|(path, _)| path.to_string_lossy())).join(", ") {
        names if !names.is_empty() => Some(format!("the workspace no longer has {}", excerpt(&names, 200))),
        _ => missing.may_be_more.then(|| "the workspace is too large to tell whether a file has left it".to_owned()),
    }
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
