//! `/v1/files`: uploads for later runs.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{FromRequest, Multipart, Query, Request, State, multipart::MultipartError},
    http::StatusCode,
    response::Response,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ApiError, Checked, Server, Target, blocking, downloads, json_response, launch::MAX_BODY_BYTES, page::Page,
    read_body,
};
use crate::{
    runs::{Owner, StoredFile},
    text::head,
};

/// For the form around a file.
const FORM_BYTES: usize = 1 << 16;
const PURPOSES: [&str; 6] = ["user_data", "assistants", "vision", "batch", "fine-tune", "evals"];

fn describe(file: &StoredFile) -> Value {
    let StoredFile { id, filename, purpose, bytes, created_at, .. } = file;
    json!({"id": id, "object": "file", "bytes": bytes, "created_at": created_at, "filename": filename, "purpose": purpose, "status": "processed"})
}

async fn with_file(
    server: Arc<Server>,
    owner: Owner,
    id: String,
    act: impl FnOnce(&(dyn crate::runs::Shelf + 'static), StoredFile) -> std::io::Result<Response> + Send + 'static,
) -> Result<Response, ApiError> {
    let files = server.runs.files_of(&owner);
    blocking(move || Ok(act(&*files, files.find(&id)?.ok_or_else(|| ApiError::not_found("file"))?)?)).await
}

pub async fn upload(
    State(server): State<Arc<Server>>,
    Extension(owner): Extension<Owner>,
    request: Request,
) -> Result<Response, ApiError> {
    let unreadable = |error: MultipartError| ApiError::new(error.status(), error.body_text());
    let (head_of_request, body) = request.into_parts();
    let (body, _room) = read_body(body, MAX_BODY_BYTES + FORM_BYTES).await?;
    let form = Multipart::from_request(Request::from_parts(head_of_request, body.into()), &()).await;
    let mut form = form.map_err(|_| ApiError::invalid("file", "send it as multipart/form-data"))?;
    let (mut file, mut purpose) = (None, PURPOSES[0]);
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        match field.name().unwrap_or_default() {
            "file" => {
                file = Some((
                    head(field.file_name().unwrap_or("file"), 255).to_owned(),
                    field.bytes().await.map_err(unreadable)?,
                ))
            }
            "purpose" => {
                let given = field.text().await.map_err(unreadable)?;
                let unknown = || ApiError::invalid("purpose", format!("use one of {}", PURPOSES.join(", ")));
                purpose = PURPOSES.into_iter().find(|known| *known == given).ok_or_else(unknown)?;
            }
            name if name.starts_with("expires_after") => {
                return Err(ApiError::invalid("expires_after", "files stay until they are deleted"));
            }
            _ => {}
        }
    }
    let (name, content) = file.ok_or_else(|| ApiError::invalid("file", "it is missing"))?;
    if content.len() > MAX_BODY_BYTES {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "a file may have 100 MiB"));
    }
    let stored =
        blocking(move || server.runs.files_of(&owner).add(name, purpose.to_owned(), &content).map_err(ApiError::from));
    Ok(json_response(&describe(&stored.await?)))
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    purpose: Option<String>,
}

pub async fn list(
    State(server): State<Arc<Server>>,
    Extension(owner): Extension<Owner>,
    Checked(Query(page)): Checked<Query<Page>>,
    Checked(Query(filter)): Checked<Query<Filter>>,
) -> Result<Response, ApiError> {
    let files = server.runs.files_of(&owner);
    blocking(move || {
        let mut ids = files.ids()?;
        // A client may delete each file as it goes through the list.
        if let Some((after, Err(at))) = page.after.as_ref().map(|after| (after, ids.binary_search(after))) {
            ids.insert(at, after.clone());
        }
        let found = page.select(ids, String::as_str)?.filter_map(|id| files.find(&id).transpose());
        let is_wanted = |file: &StoredFile| filter.purpose.as_ref().is_none_or(|it| *it == file.purpose);
        page.reply_unless_broken(
            found.filter(|file| file.as_ref().map_or(true, is_wanted)).map(|file| Ok(describe(&file?))),
        )
    })
    .await
}

pub async fn show(Target { server, owner, id }: Target) -> Result<Response, ApiError> {
    with_file(server, owner, id, |_, file| Ok(json_response(&describe(&file)))).await
}

pub async fn content(Target { server, owner, id }: Target) -> Result<Response, ApiError> {
    with_file(server, owner, id, |files, file| {
        downloads::send(std::fs::File::open(files.content_of(&file)?)?, &file.filename)
    })
    .await
}

pub async fn delete(Target { server, owner, id }: Target) -> Result<Response, ApiError> {
    with_file(server, owner, id, |files, file| {
        files.delete(&file).map(|()| json_response(&json!({"id": file.id, "object": "file", "deleted": true})))
    })
    .await
}
