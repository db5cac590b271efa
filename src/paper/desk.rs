//! The copy of a project that the agents work on, and what they have to show the author.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::{
    Links, Parsed, Patch, Project,
    bib::Bibliography,
    compile::{Engine, Errors},
    latex::Document,
    patch::patches,
    project::{Texts, extension},
    tools::put,
};
use crate::{
    disk,
    sandbox::Sandboxes,
    tools::{ToolContext, ToolError},
};

const MAX_CHANGED_FILES: usize = 200;
const BY_PRODUCTS: &str = "aux log out toc lof lot bbl blg bcf fls fdb_latexmk nav snm idx ind ilg spl xcp pdf";

/// A private folder that holds a project until this is dropped.
pub struct Copy(pub PathBuf);

pub struct Desk {
    pub copy: Copy,
    original: Project,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// With every patch so far.
    offered: Texts,
    /// The copy as it was last seen, if anything has changed it.
    latest: Option<Arc<Project>>,
    /// What TeX says of each root file of the original.
    old_errors: HashMap<String, Errors>,
    /// Files that were not UTF-8, and so are not as a patch would take them to be.
    foreign: BTreeSet<String>,
    /// Why the latest changes have not been offered.
    held_for: Option<Errors>,
    /// Files in which an edit has failed, and whether each has been viewed since.
    pub failed_edits: HashMap<String, bool>,
    /// The BibTeX of each paper that a search has found, by key.
    pub records: HashMap<String, String>,
    pub outbox: Outbox,
}

/// What goes to the author with the end of a call.
#[derive(Default)]
pub struct Outbox {
    pub patches: Vec<Patch>,
    pub cards: Vec<Value>,
    /// For the author, word for word.
    pub words: String,
}

impl Copy {
    /// Blocks.
    pub fn new(project: &Project, sandboxes: &Sandboxes) -> io::Result<Self> {
        disk::create_own(&sandboxes.scratch)?;
        let copy = Self(sandboxes.scratch.join(format!("paper_{:032x}", fastrand::u128(..))));
        project.copy_to(&copy.0).map(|()| copy)
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        let _ = disk::remove_tree(&self.0);
    }
}

/// What TeX writes beside a source. A `.bbl` that came with the project may be all the bibliography that it has.
fn is_a_by_product(path: &str, before: &Texts, now: &Project) -> bool {
    let Some((stem, kind)) = path.rsplit_once('.') else { return false };
    let has_a_source = now.has(&format!("{stem}.tex")) || ["texput", "missfont"].contains(&stem);
    has_a_source && BY_PRODUCTS.split(' ').any(|known| known == kind) && !(kind == "bbl" && before.contains_key(path))
}

/// The text files that differ, but for TeX's by-products.
pub fn changed<'a>(before: &'a Texts, after: &'a Project) -> impl Iterator<Item = &'a String> {
    let paths: BTreeSet<&String> = before.keys().chain(after.texts.keys()).collect();
    let differs = |path: &&String| before.get(*path) != after.texts.get(*path) && !is_a_by_product(path, before, after);
    // A file that is hidden, or too large to be read back, has not been deleted.
    paths
        .into_iter()
        .filter(differs)
        .filter(|path| !after.others.contains(*path) && !path.split('/').any(|part| part.starts_with('.')))
}

fn broken(why: impl ToString) -> ToolError {
    ToolError::Broken(why.to_string())
}

impl Desk {
    /// Blocks.
    pub fn new(original: Project, sandboxes: &Sandboxes) -> io::Result<Self> {
        let state =
            State { offered: original.texts.clone(), foreign: original.foreign.clone(), ..State::default() }.into();
        Ok(Self { copy: Copy::new(&original, sandboxes)?, original, state })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// As it stands.
    pub async fn project(&self, context: &Arc<ToolContext>) -> Result<Project, ToolError> {
        let root = self.copy.0.clone();
        let read = context.blocking(move |_, _| {
            Project::read(&root, Links::Skip)
                .map_err(|why| ToolError::Mistake(format!("The project cannot be read: {why}.")))
        });
        let project = read.await?;
        Ok(Project { origin: project.origin.filter(|_| self.original.origin.is_some()), ..project })
    }

    pub async fn parsed(&self, context: &Arc<ToolContext>) -> Result<(Project, Parsed), ToolError> {
        let project = self.project(context).await?;
        context
            .blocking(move |_, _| Ok((Parsed::new(&project, None), project)))
            .await
            .map(|(parsed, project)| (project, parsed))
    }

    /// Offers what has changed, unless it breaks the paper. Returns a remark for the model.
    pub async fn settle(&self, context: &Arc<ToolContext>) -> Result<String, ToolError> {
        let mut now = self.project(context).await?;
        let remark = self.note_losses(context, &mut now).await?;
        let now = Arc::new(now);
        let paths = {
            let mut state = self.state();
            state.latest = Some(now.clone());
            changed(&state.offered, &now).cloned().collect::<Vec<_>>()
        };
        if paths.len() > MAX_CHANGED_FILES {
            return Err(ToolError::Mistake(format!(
                "{} files have changed, and at most {MAX_CHANGED_FILES} can be offered. Remove the others.",
                paths.len()
            )));
        }
        let (errors, doubt) =
            if paths.is_empty() { Default::default() } else { self.new_errors(context, &now, &paths).await? };
        let mut state = self.state();
        state.held_for = Some(errors).filter(|errors| !errors.is_empty());
        if let Some(errors) = &state.held_for {
            return Err(ToolError::Mistake(format!(
                "The change is made, but the paper no longer compiles, so the author has not been offered it. Mend \
                 these errors, or undo it:\n{errors}"
            )));
        }
        state.offer(&now, doubt);
        Ok(remark)
    }

    /// Tells the model of changes that no patch can carry. A file that went with them may have been moved, so it stays.
    async fn note_losses(&self, context: &Arc<ToolContext>, now: &mut Project) -> Result<String, ToolError> {
        let latest = self.state().latest.clone();
        let earlier = latest.as_deref().unwrap_or(&self.original);
        let is_new = |path: &&String| earlier.texts.get(*path) != now.texts.get(*path) || !earlier.has(path);
        let unfit = now
            .others
            .iter()
            .chain(now.foreign.union(&self.original.foreign))
            .filter(|path| !is_a_by_product(path, &earlier.texts, now));
        let was_there =
            |path: &&String| earlier.hidden.contains(*path) || earlier.texts.keys().any(|file| file.starts_with(*path));
        let lost: Vec<String> =
            unfit.filter(is_new).chain(now.hidden.iter().filter(|path| !was_there(path))).take(10).cloned().collect();
        if lost.is_empty() {
            return Ok(String::new());
        }
        let mut remark = format!(
            "\n[Only visible files that were and are UTF-8 text can reach the author, so this is lost: {}.",
            lost.join(", ")
        );
        let gone: Vec<&String> = changed(&earlier.texts, now)
            .filter_map(|path| earlier.texts.get_key_value(path))
            .map(|(path, _)| path)
            .filter(|path| !now.has(path))
            .collect();
        for path in gone {
            put(context, format!("./{path}"), earlier.texts.get(path).cloned()).await?;
            now.texts.insert(path.clone(), earlier.texts[path].clone());
            remark += &format!(" {path} has been put back.");
        }
        Ok(remark + "]")
    }

    /// With what the author should know if the changes could not be tried.
    async fn new_errors(
        &self,
        context: &Arc<ToolContext>,
        now: &Arc<Project>,
        paths: &[String],
    ) -> Result<(Errors, &'static str), ToolError> {
        let (project, touched) = (now.clone(), paths.to_vec());
        let document = context.blocking(move |_, _| Ok(Document::that_reads(&project, &touched))).await?;
        let can_matter = paths.iter().any(|path| !["bib", "md", "py", "txt"].contains(&&*extension(path)));
        let (Some(root), true) = (document.root.as_ref().filter(|_| !document.class().is_empty()), can_matter) else {
            return Ok(Default::default());
        };
        // TeX would find it in the copy.
        let is_lost = |path: &&String| now.others.contains(*path) && !self.original.has(path);
        if let Some(path) = document.pictures.iter().find(is_lost) {
            return Ok((Errors::only(root, format!("the picture {path} cannot reach the author")), ""));
        }
        let compile =
            async |folder: &Path| {
                let errors = Engine::of(&document).run(context, folder, root).await.map_err(broken)?;
                Ok::<_, ToolError>(errors.map(|errors| {
                    if self.original.origin.is_some() { errors } else { errors.without_missing_pictures() }
                }))
            };
        let Some(errors) = compile(&self.copy.0).await?.filter(|errors| !errors.is_empty()) else {
            return Ok(Default::default());
        };
        if !self.state().old_errors.contains_key(root) && self.original.has(root) {
            // Commands can read this folder, and cannot change it.
            let before = Copy(context.workspace.folders.outputs.join("before"));
            let (sources, folder) =
                (Project { texts: self.original.texts.clone(), ..Project::default() }, before.0.clone());
            context.blocking(move |_, _| sources.copy_to(&folder).map_err(broken)).await?;
            let old_errors = compile(&before.0).await?;
            self.state().old_errors.insert(root.clone(), old_errors.unwrap_or_default());
        }
        let doubt =
            if errors.are_fatal() { " (not compiled: the paper did not compile here before it either)" } else { "" };
        Ok((errors.beyond(&self.state().old_errors.get(root).cloned().unwrap_or_default()), doubt))
    }

    /// What the agent should see to before it ends.
    pub fn loose_end(&self) -> Option<String> {
        let state = self.state();
        let failed = state.failed_edits.keys().next().map(|path| {
            format!(
                "Your edit of {path} failed, so nothing was changed. View the file and make it, or tell the author \
                 that you could not."
            )
        });
        state
            .held_for
            .as_ref()
            .map(|errors| format!("The paper does not compile with your change. Mend it or undo it:\n{errors}"))
            .or(failed)
    }

    /// At the end, changes that still break the paper are offered as such. Returns their errors.
    pub fn release(&self) -> Option<String> {
        let mut state = self.state();
        let (errors, now) = (state.held_for.take()?, state.latest.take()?);
        state.offer(&now, " (the paper does not compile with it)");
        Some(errors.to_string())
    }
}

impl State {
    fn offer(&mut self, now: &Project, caveat: &str) {
        let paths: Vec<String> = changed(&self.offered, now)
            .filter(|path| !now.foreign.contains(*path) && !self.foreign.contains(*path))
            .cloned()
            .collect();
        for path in paths {
            let after = now.texts.get(&path);
            let before = match after {
                Some(text) => self.offered.insert(path.clone(), text.clone()),
                None => self.offered.remove(&path),
            };
            for mut patch in patches(&path, before.as_deref(), after.map(String::as_str)) {
                patch.description += &(self.unsourced(&patch) + caveat);
                self.outbox.patches.push(patch);
            }
        }
    }

    /// A model can write a reference from memory, and get it wrong.
    fn unsourced(&self, patch: &Patch) -> String {
        if extension(&patch.file_path) != "bib" {
            return String::new();
        }
        let earlier = Bibliography::of(&patch.original_text).entries;
        let is_sourced = |key: &str, source: &str| {
            earlier.iter().any(|entry| entry.key == key)
                || self.records.get(key).is_some_and(|record| record.lines().eq(source.lines()))
        };
        let added = Bibliography::of(&patch.replacement_text).entries;
        let keys: Vec<&str> =
            added.iter().filter(|it| !is_sourced(&it.key, &it.source)).map(|it| &*it.key).take(20).collect();
        if keys.is_empty() { String::new() } else { format!(" (not from a library's record: {})", keys.join(", ")) }
    }
}
