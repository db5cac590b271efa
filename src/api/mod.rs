//! The HTTP interface.

mod access;
mod chat;
mod error;
mod job;
mod resend;
mod stream;
mod wire;
mod workspace_root;

use std::{path::PathBuf, sync::Arc};

pub use access::{Access, Connection};
use axum::{
    Router,
    extract::{Path, State},
    http::{Method, StatusCode, Uri, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Serialize;
use serde_json::{Value, json};

use self::error::ApiError;
use crate::{message::to_json, runs::Runs};

pub struct Server {
    pub runs: Arc<Runs>,
    pub access: Access,
    pub default_model: String,
    /// As the operator gave them, for health.
    pub runs_directory: PathBuf,
    pub extra_tools: Vec<String>,
    pub started: i64,
    pub resends: Arc<resend::Resends>,
}

/// Serve it with `Connection` as its connect info.
pub fn router(server: Arc<Server>) -> Router {
    Router::new()
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/models", get(list_models))
        .route("/v1/models/{*label}", get(show_model))
        .route_layer(middleware::from_fn_with_state(server.clone(), access::guard))
        .route("/v1/health", get(health))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .fallback(async |uri: Uri| {
            let routes = "/v1/chat/completions, /v1/models and /v1/health";
            ApiError::new(StatusCode::NOT_FOUND, format!("there is no {}; the routes are {routes}", uri.path()))
        })
        .with_state(server)
}

fn json_response(body: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], to_json(body)).into_response()
}

async fn health(State(server): State<Arc<Server>>) -> Result<Response, ApiError> {
    server.refuse_if_stopping()?;
    let (options, equipment) = (&server.runs.options, &server.runs.equipment);
    let profile = equipment.profiles.for_model(&server.default_model);
    Ok(json_response(&json!({
        "status": "ok",
        "version": env!("CARGO_PKG_VERSION"),
        "api_runs_dir": server.runs_directory.to_string_lossy(),
        "input_wrapper": options.input_wrapper,
        "output_wrapper": options.output_wrapper,
        "max_concurrent_runs": options.max_concurrent,
        "extra_tools": server.extra_tools,
        "profile": profile.name,
        "tool_names": profile.toolbox.names(),
        "sandbox": equipment.sandboxes.abilities.level,
    })))
}

async fn list_models(State(server): State<Arc<Server>>) -> Response {
    json_response(&json!({"object": "list", "data": [server.describe_model(job::LABEL)]}))
}

async fn show_model(State(server): State<Arc<Server>>, Path(label): Path<String>) -> Result<Response, ApiError> {
    job::backend_model(&label, &server.default_model).map_err(|error| error.with_status(StatusCode::NOT_FOUND))?;
    Ok(json_response(&server.describe_model(&label)))
}

impl Server {
    fn refuse_if_stopping(&self) -> Result<(), ApiError> {
        if self.runs.is_draining() {
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))
        } else {
            Ok(())
        }
    }

    fn describe_model(&self, label: &str) -> Value {
        json!({"id": label, "object": "model", "created": self.started, "owned_by": "rhea"})
    }
}
