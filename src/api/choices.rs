//! What a request may choose from: profiles, and folders to work in.

use std::{path::Path, sync::Arc};

use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::Response,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, Checked, Server, blocking, job, json_response, workspace_root};

const MAX_FOLDERS: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct ForModel {
    /// `RH` by default.
    model: Option<String>,
}

pub async fn profiles(
    State(server): State<Arc<Server>>,
    Checked(Query(asked)): Checked<Query<ForModel>>,
) -> Result<Response, ApiError> {
    blocking(move || {
        let equipment = &server.runs.equipment;
        let model = job::backend_model(job::label_of(asked.model.as_deref()), &equipment.default_model)?;
        let choices = equipment.profiles.choices(model).map_err(ApiError::internal)?;
        let described = choices.iter().map(
            |it| json!({"id": it.name, "object": "profile", "description": it.description, "asks_user": it.would_ask && it.settings.voting_rollouts == 1}),
        );
        Ok(json_response(&json!({"object": "list", "backend_model": model, "data": described.collect::<Value>()})))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
pub struct Within {
    /// An absolute path. By default, the allowed roots, or else the server's working folder.
    path: Option<String>,
}

pub async fn folders(
    State(server): State<Arc<Server>>,
    Checked(Query(within)): Checked<Query<Within>>,
) -> Result<Response, ApiError> {
    blocking(move || {
        let roots = server.access.workspace_roots.as_ref();
        let forbidden = |why| ApiError::new(StatusCode::FORBIDDEN, why);
        let asked = match (within.path, roots) {
            (_, Some(roots)) if roots.is_empty() => {
                return Err(forbidden("this server lets no request choose its workspace"));
            }
            (None, Some(roots)) => {
                return Ok(json_response(
                    &json!({"path": null, "parent": null, "refusal": "choose one of these folders", "folders": roots}),
                ));
            }
            (None, None) => std::env::current_dir().map_err(ApiError::internal)?,
            (Some(path), _) => path.into(),
        };
        // Whether a path outside the roots exists is not told.
        let real =
            asked.canonicalize().ok().filter(|path| asked.is_absolute() && path.is_dir() && may_show(&server, path));
        let folder = real.ok_or_else(|| ApiError::not_found("folder that a request may use"))?;
        let entries = folder.read_dir().map_err(|why| ApiError::invalid("path", why))?.flatten();
        let visible =
            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path());
        let usable =
            visible.filter(|path| path.is_dir() && path.canonicalize().is_ok_and(|real| may_show(&server, &real)));
        let mut folders: Vec<String> = usable.filter_map(|path| path.into_os_string().into_string().ok()).collect();
        folders.sort_by_cached_key(|path| path.to_lowercase());
        let (has_more, path) = (folders.len() > MAX_FOLDERS, folder.to_string_lossy());
        folders.truncate(MAX_FOLDERS);
        let refusal = workspace_root::choose(Some(path.to_string()), &server).err().map(|error| error.message);
        let parent = folder.parent().filter(|parent| may_show(&server, parent)).map(Path::to_string_lossy);
        Ok(json_response(
            &json!({"path": path, "parent": parent, "refusal": refusal, "folders": folders, "has_more": has_more}),
        ))
    })
    .await
}

fn may_show(server: &Server, real: &Path) -> bool {
    let is_under = |folders: &Vec<std::path::PathBuf>| folders.iter().any(|folder| real.starts_with(folder));
    server.access.workspace_roots.as_ref().is_none_or(is_under) && !is_under(&server.runs.equipment.reach.protected)
}
