//! The HTTP interface. Both APIs are translations to one kind of job, and from one kind of report.

mod access;
mod assemble;
mod chat;
mod choices;
mod contract;
mod downloads;
mod ending;
mod error;
mod files;
mod history;
mod ids;
mod intake;
mod job;
mod launch;
mod page;
mod parts;
mod resend;
mod responses;
mod routes;
mod runs;
mod status;
mod stream;
mod tool_routes;
mod wire;
mod workspace_root;

use std::{path::PathBuf, sync::Arc};

pub use access::{Access, Connection, OR_SET_KEYS, guard_page};
pub use assemble::shares;
use axum::{
    BoxError,
    extract::{FromRequestParts, Path},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response, Sse, sse},
};
use futures_util::Stream;
pub use intake::read_body;
pub use routes::router;
use serde::Serialize;

use self::error::ApiError;
use crate::{
    json::to_json,
    pool,
    runs::{Owner, Runs},
    text::excerpt,
};

pub struct Server {
    pub runs: Arc<Runs>,
    pub access: Access,

    /// As the operator gave them, for health.
    pub runs_directory: PathBuf,
    pub extra_tools: Vec<String>,
    /// A request may give an image or a file as a link.
    pub fetches_urls: bool,
    pub has_tool_routes: bool,
    pub started: i64,
    pub resends: Arc<resend::Resends>,
}

impl Server {
    fn refuse_if_stopping(&self) -> Result<(), ApiError> {
        if self.runs.is_draining() {
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))
        } else {
            Ok(())
        }
    }
}

/// One of axum's extractors, with its refusal in our shape.
struct Checked<T>(T);

impl<S: Send + Sync, T: FromRequestParts<S, Rejection: ToString>> FromRequestParts<S> for Checked<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let refuse = |why: T::Rejection| ApiError::new(StatusCode::BAD_REQUEST, excerpt(&why.to_string(), 300));
        T::from_request_parts(parts, state).await.map(Self).map_err(refuse)
    }
}

/// What a route's `{id}` names, and who is asking.
struct Target {
    server: Arc<Server>,
    owner: Owner,
    id: String,
}

impl FromRequestParts<Arc<Server>> for Target {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, ApiError> {
        let Checked(Path(id)) = Checked::<Path<String>>::from_request_parts(parts, server).await?;
        let owner = parts.extensions.remove().ok_or_else(|| ApiError::internal("the route has no guard"))?;
        Ok(Self { server: server.clone(), owner, id })
    }
}

pub fn json_response(body: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], to_json(body)).into_response()
}

pub fn event_stream<E: Into<BoxError>>(events: impl Stream<Item = Result<sse::Event, E>> + Send + 'static) -> Response {
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(sse::KeepAlive::new())).into_response()
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    pool::run(work).await.map_err(ApiError::internal)?
}
