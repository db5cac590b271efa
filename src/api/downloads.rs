//! The files in a run's workspace: listed, one by one, or as an archive. A link is never followed out of it.

use std::{
    fs::File,
    io::{self, BufWriter, Read},
    os::unix::fs::MetadataExt,
    sync::{Arc, LazyLock},
};

use axum::{
    Extension,
    body::Body,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, sync::Semaphore};
use tokio_util::io::{ReaderStream, SyncIoBridge};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{ApiError, Checked, Server, Target, blocking, page::Page, runs, workspace_root};
use crate::{
    pool,
    runs::Owner,
    workspace::{Intent, Place, Workspace},
};

const CHUNK_BYTES: usize = 1 << 16;
/// Each archive holds a thread for as long as its client takes to read it.
static ARCHIVES: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(16)));

/// A browser saves it, and never shows it as a page.
fn attachment(body: Body, name: &str) -> Response {
    let name = utf8_percent_encode(name.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC)
        .to_string()
        .replace("%2E", ".");
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
    ];
    (headers, body).into_response()
}

pub fn send(file: File, name: &str) -> io::Result<Response> {
    let length = file.metadata()?.len();
    let body = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(length), CHUNK_BYTES);
    Ok(([(header::CONTENT_LENGTH, length)], attachment(Body::from_stream(body), name)).into_response())
}

async fn workspace_of(server: Arc<Server>, owner: &Owner, id: &str) -> Result<Workspace, ApiError> {
    let record = runs::find(&server, owner, id).await?;
    let root = blocking({
        let server = server.clone();
        move || workspace_root::of_earlier_run(&record, &server)
    });
    let root = root
        .await?
        .ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "the run has no workspace, or no longer has it"))?;
    Ok(Workspace::only(root, &server.runs.equipment.reach))
}

/// Links, pipes and devices are left out.
fn files_in<'a>(root: &'a Place, first: &str) -> impl Iterator<Item = io::Result<Place<'a>>> + use<'a> {
    root.walk_from(first.as_ref(), usize::MAX).filter_map(|found| match found.fault {
        Some(fault) => Some(Err(io::Error::other(found.place.explain(fault)))),
        None => found.is_file.then_some(Ok(found.place)),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct FileFilter {
    /// Only files written or put there at or after this time, in seconds since 1970.
    modified_since: Option<i64>,
    /// Only files whose path has at most this many parts.
    max_depth: Option<usize>,
}

pub async fn list(
    Target { server, owner, id }: Target,
    Checked(Query(mut page)): Checked<Query<Page>>,
    Checked(Query(filter)): Checked<Query<FileFilter>>,
) -> Result<Response, ApiError> {
    let workspace = workspace_of(server, &owner, &id).await?;
    page.order.get_or_insert(super::page::Order::Asc);
    blocking(move || {
        let root = workspace.locate("", Intent::Read).map_err(ApiError::internal)?;
        let is_forwards = page.order == Some(super::page::Order::Asc);
        let cursor = page.after.as_deref().filter(|_| is_forwards);
        let mut files = files_in(&root, cursor.unwrap_or_default());
        if cursor.is_some() && files.next().transpose()?.map(|place| place.shown()).as_deref() != cursor {
            return Err(Page::unknown_cursor());
        }
        let about = |path: String| {
            if filter.max_depth.is_some_and(|most| path.split('/').count() > most) {
                return None;
            }
            let file = workspace.locate(&path, Intent::Read).and_then(|place| place.open()).ok();
            let found = file.and_then(|file| file.metadata().ok());
            // A file that is unpacked or moved here keeps its old date.
            let arrived = found.as_ref().map(|it| it.mtime().max(it.ctime()));
            let (bytes, modified) = found.map(|it| (it.len(), it.mtime())).unzip();
            (arrived >= filter.modified_since)
                .then(|| json!({"id": path, "object": "run.file", "bytes": bytes, "modified_at": modified}))
        };
        let paths = files.map(|place| place.map(|place| place.shown()));
        if is_forwards {
            return page.reply_unless_broken(paths.filter_map(|path| path.map(about).transpose()));
        }
        page.reply(page.select(paths.collect::<io::Result<_>>()?, String::as_str)?.filter_map(about))
    })
    .await
}

pub async fn one(
    State(server): State<Arc<Server>>,
    Extension(owner): Extension<Owner>,
    Checked(Path((id, path))): Checked<Path<(String, String)>>,
) -> Result<Response, ApiError> {
    let workspace = workspace_of(server, &owner, &id).await?;
    blocking(move || {
        let file = workspace.locate(&path, Intent::Read).and_then(|place| place.open());
        send(file.map_err(|_| ApiError::not_found("file in the run's workspace"))?, &path).map_err(ApiError::internal)
    })
    .await
}

pub async fn archive(Target { server, owner, id }: Target) -> Result<Response, ApiError> {
    let workspace = workspace_of(server, &owner, &id).await?;
    let busy = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "16 archives are being sent; try again later");
    let turn = ARCHIVES.clone().try_acquire_owned().map_err(busy)?;
    let (reader, writer) = tokio::io::duplex(CHUNK_BYTES);
    let writer = BufWriter::with_capacity(CHUNK_BYTES, SyncIoBridge::new(writer));
    let written = pool::run(move || {
        let _turn = turn;
        write_zip(&workspace, writer)
    });
    // An error breaks the connection, so that part of an archive is not taken for the whole.
    let ending = stream::once(async { written.await?.map(|()| bytes::Bytes::new()) });
    Ok(attachment(
        Body::from_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES).chain(ending)),
        &format!("{id}.zip"),
    ))
}

fn write_zip(workspace: &Workspace, writer: impl io::Write) -> io::Result<()> {
    let mut zip = ZipWriter::new_stream(writer);
    let root = workspace.locate("", Intent::Read).map_err(io::Error::other)?;
    files_in(&root, "").try_for_each(|place| {
        let place = place?;
        let file = place.open().map_err(io::Error::other)?;
        let about = file.metadata()?;
        let options = SimpleFileOptions::default().compression_level(Some(1)).unix_permissions(about.mode() & 0o777);
        let changed = chrono::DateTime::from_timestamp_secs(about.mtime()).unwrap_or_default();
        let options = options.last_modified_time(changed.naive_utc().try_into().unwrap_or_default());
        // A backslash is a separator to programs that unpack on Windows.
        zip.start_file(place.shown().replace('\\', "%5C"), options.large_file(about.len() >= 1 << 31))?;
        io::copy(&mut file.take(about.len()), &mut zip).map(drop)
    })?;
    io::Write::flush(&mut zip.finish()?)
}
