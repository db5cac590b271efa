//! Whether a request may have the workspace that it names.

use std::path::{Path, PathBuf};

use axum::http::StatusCode;

use super::{ApiError, Server};
use crate::{
    runs::{Record, RunId, UPLOADS_FOLDER, WorkspaceChoice},
    workspace,
};

/// Blocks.
pub fn choose(requested: Option<String>, server: &Server) -> Result<WorkspaceChoice, ApiError> {
    let Some(requested) = requested.filter(|path| !path.is_empty()) else { return Ok(WorkspaceChoice::Fresh) };
    let refuse = |why: &str| Err(ApiError::invalid("workspace-root", why).with_status(StatusCode::FORBIDDEN));
    if Path::new(&requested).is_relative() {
        return Ok(WorkspaceChoice::Unusable { requested, reason: "is not an absolute path".to_owned() });
    }
    // A path that does not exist is judged by its nearest ancestor, so that a refusal tells nothing about it.
    let nearest = Path::new(&requested)
        .ancestors()
        .enumerate()
        .find_map(|(depth, path)| Some((depth == 0, path.canonicalize().ok()?)));
    let (exists, path) = nearest.unwrap_or_default();
    if server.access.workspace_roots.as_ref().is_some_and(|roots| !roots.iter().any(|root| path.starts_with(root))) {
        let flag = if server.runs.is_remote() { "--shared-workspace-root" } else { "--allow-workspace-root" };
        return refuse(&format!("it must lie under a folder that the server was given with {flag}"));
    }
    if !exists || !path.is_dir() {
        return Ok(WorkspaceChoice::Unusable { requested, reason: "is not an existing directory".to_owned() });
    }

    let (reach, runs) = (&server.runs.equipment.reach, &server.runs.options.directory);
    if let Some(held) = reach.protected_within(&path) {
        return refuse(&format!("it holds {}, which runs must not reach; choose a folder of its own", held.display()));
    }
    // With keys, an earlier run may have been another client's.
    let is_earlier_workspace = server.access.keys.is_empty() && RunId::is_in_a_workspace(&path, runs);
    if reach.protected.iter().any(|protected| path.starts_with(protected)) && !is_earlier_workspace {
        return refuse("it lies among the files of other runs");
    }
    if let Some(why) = workspace::unfit(&path) {
        return refuse(why);
    }
    Ok(WorkspaceChoice::Given { requested, path })
}

/// The workspace of one of the caller's own runs, if it is still there and still allowed. Blocks.
pub fn of_earlier_run(record: &Record, server: &Server) -> Result<Option<PathBuf>, ApiError> {
    let Some(path) = record.workspace.clone() else { return Ok(None) };
    if RunId::is_in_a_workspace(&path, &server.runs.options.directory) {
        server.runs.fetch(&record.id)?;
        // A command may have put a link in the place of a folder.
        return Ok(path.canonicalize().ok().filter(|real| *real == path && real.is_dir()));
    }
    match choose(path.to_str().map(str::to_owned), server)? {
        WorkspaceChoice::Given { path, .. } => Ok(Some(path)),
        WorkspaceChoice::Fresh | WorkspaceChoice::Unusable { .. } => Ok(None),
    }
}

/// Blocks.
pub fn check_room_for_uploads(root: &Path) -> Result<(), ApiError> {
    let uploads = root.join(UPLOADS_FOLDER);
    let nearest =
        uploads.ancestors().find(|path| path.symlink_metadata().is_ok()).and_then(|path| path.canonicalize().ok());
    let is_writable =
        |folder: &Path| folder.is_dir() && rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok();
    match nearest {
        Some(folder) if folder.starts_with(root) && is_writable(&folder) => Ok(()),
        _ => Err(ApiError::invalid(
            "workspace-root",
            format!("uploads are saved in its {UPLOADS_FOLDER} and the folder above, which cannot be written"),
        )),
    }
}
