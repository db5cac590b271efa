//! `POST /v1/chat/completions`.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{ApiError, Server, json_response, resend::SdkSend, stream, wire::ChatRequest};
use crate::{
    agent::{Failure, Outcome},
    documents::picture,
    runs::{Job, QueueFull, Report, RunId, Ticket},
};

const MAX_BODY_BYTES: usize = 100 << 20;
/// A body up to this size is parsed in less time than a hand-over to another thread takes.
const SMALL_BODY_BYTES: usize = 64 << 10;

pub async fn complete(State(server): State<Arc<Server>>, headers: HeaderMap, body: Body) -> Result<Response, ApiError> {
    let body = read_body(body).await?;
    let send = server.resends.identify(&headers, &body);
    if let Some(earlier) = &send
        && let Some((ticket, envelope)) = server.resends.take_over(earlier).await
    {
        return Ok(await_whole_reply(&server, send, ticket, &envelope).await);
    }

    server.refuse_if_stopping()?;
    let request = off_runtime_if(body.len() > SMALL_BODY_BYTES, move || ChatRequest::parse(&body)).await?;
    let (watcher, progress) = (request.stream == Some(true)).then(stream::progress).unzip();
    let with_usage = request.stream_options.as_ref().and_then(|options| options.include_usage) == Some(true);
    let job = validate(request, &server).await?;
    let label = job.label.clone();
    let ticket = server
        .runs
        .start(job, watcher)
        .map_err(|full: QueueFull| ApiError::new(StatusCode::TOO_MANY_REQUESTS, full.to_string()))?;
    let envelope = Envelope { id: ticket.id.clone(), label };
    Ok(match progress {
        Some(progress) => {
            (envelope.request_id(), stream::respond(ticket, progress, envelope, with_usage)).into_response()
        }
        None => await_whole_reply(&server, send, ticket, &envelope).await,
    })
}

/// Nothing is sent until the run ends: bytes to keep the client waiting would fix the status at 200.
async fn await_whole_reply(
    server: &Server,
    send: Option<SdkSend>,
    mut ticket: Ticket,
    envelope: &Envelope,
) -> Response {
    let report = match send {
        Some(send) => server.resends.wait(send, ticket, envelope).await,
        None => ticket.report().await,
    };
    (envelope.request_id(), whole_reply(envelope, &report)).into_response()
}

async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    let too_large = || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 100 MiB");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|error| match error.into_inner() {
        error if error.is::<http_body_util::LengthLimitError>() => too_large(),
        error => ApiError::new(StatusCode::BAD_REQUEST, format!("the body could not be read: {error}")),
    })
}

async fn validate(request: ChatRequest, server: &Arc<Server>) -> Result<Job, ApiError> {
    let slot = if request.image_count() > 0 { Some(picture::decoding_slot().await) } else { None };
    let server = server.clone();
    off_runtime_if(slot.is_some() || request.workspace_root.is_some(), move || {
        let _slot = slot;
        request.into_job(&server)
    })
    .await
}

async fn off_runtime_if<T: Send + 'static>(
    is_slow: bool,
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    if !is_slow {
        return work();
    }
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, format!("reading the request failed: {error}"))
    })?
}

fn whole_reply(envelope: &Envelope, report: &Report) -> Result<Response, ApiError> {
    let Answer { text, finish_reason, rhea } = envelope.answer(report)?;
    let message = json!({"role": "assistant", "content": text, "refusal": null, "annotations": annotations(report)});
    let mut body = envelope.wrap(
        "chat.completion",
        json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason}]),
    );
    body["usage"] = json!(report.usage);
    body["rhea"] = rhea;
    Ok(json_response(&body))
}

pub fn annotations(report: &Report) -> Value {
    report.citations.iter().map(|citation| json!({"type": "url_citation", "url_citation": citation})).collect()
}

/// What a whole reply and the chunks of a stream have in common.
#[derive(Clone)]
pub struct Envelope {
    id: RunId,
    label: String,
}

pub struct Answer<'a> {
    pub text: &'a str,
    pub finish_reason: &'static str,
    pub rhea: Value,
}

impl Envelope {
    fn request_id(&self) -> [(&'static str, String); 1] {
        [("x-request-id", self.id.to_string())]
    }

    pub fn wrap(&self, object: &str, choices: Value) -> Value {
        let id = format!("chatcmpl_{}", self.id.suffix());
        let mut body = json!({"id": id, "object": object, "created": self.id.created.timestamp(), "model": self.label});
        body["choices"] = choices;
        body
    }

    /// A failure is never an answer.
    pub fn answer<'a>(&self, report: &'a Report) -> Result<Answer<'a>, ApiError> {
        let mut rhea = json!({
            "run_id": self.id.as_str(),
            "termination": report.outcome.termination(),
            "workspace": report.workspace.as_ref().map(|path| path.to_string_lossy()),
            "warnings": report.warnings,
        });
        if let Some(cost) = report.cost {
            rhea["cost"] = cost.into();
        }
        let (status, why) = match &report.outcome {
            Outcome::Answered(text) => return Ok(Answer { text, finish_reason: "stop", rhea }),
            Outcome::CutShort { text, .. } => return Ok(Answer { text, finish_reason: "length", rhea }),
            Outcome::Cancelled if report.workspace.is_none() => {
                return Err(ApiError::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the server is stopping, and the run had not begun",
                ));
            }
            Outcome::Cancelled => {
                (StatusCode::SERVICE_UNAVAILABLE, "the server is stopping, and has cancelled the run")
            }
            Outcome::Failed(Failure::Backend(why) | Failure::StaleReasoning(why)) => {
                (StatusCode::BAD_GATEWAY, why.as_str())
            }
            Outcome::Failed(Failure::TooLong(why) | Failure::Blind(why)) => (StatusCode::BAD_REQUEST, why.as_str()),
            Outcome::Failed(Failure::Internal(why)) => (StatusCode::INTERNAL_SERVER_ERROR, why.as_str()),
        };
        Err(ApiError::new(status, why).of_run(rhea))
    }
}
