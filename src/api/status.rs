//! What the server says of itself.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{ApiError, Checked, Server, blocking, job, json_response};

pub async fn health(State(server): State<Arc<Server>>) -> Result<Response, ApiError> {
    server.refuse_if_stopping()?;
    let (options, equipment) = (&server.runs.options, &server.runs.equipment);
    let profile = equipment.profiles.for_model(&server.runs.equipment.default_model).map_err(ApiError::internal)?;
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

/// For a load balancer.
pub async fn ready(State(server): State<Arc<Server>>) -> Result<Response, ApiError> {
    server.refuse_if_stopping()?;
    let full = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the queue is full");
    blocking(move || Ok(server.runs.load()?))
        .await?
        .has_room
        .then(|| json_response(&json!({"status": "ready"})))
        .ok_or_else(full)
}

pub async fn metrics(State(server): State<Arc<Server>>) -> Result<Response, ApiError> {
    let text = blocking(move || Ok(server.runs.metrics_text()?)).await?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

pub async fn list_models(State(server): State<Arc<Server>>) -> Response {
    json_response(&json!({"object": "list", "data": [describe_model(&server, job::LABEL)]}))
}

pub async fn show_model(
    State(server): State<Arc<Server>>,
    Checked(Path(label)): Checked<Path<String>>,
) -> Result<Response, ApiError> {
    job::backend_model(&label, &server.runs.equipment.default_model)
        .map_err(|error| error.with_status(StatusCode::NOT_FOUND))?;
    Ok(json_response(&describe_model(&server, &label)))
}

fn describe_model(server: &Server, label: &str) -> Value {
    json!({"id": label, "object": "model", "created": server.started, "owned_by": "rhea"})
}
