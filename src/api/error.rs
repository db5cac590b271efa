//! Errors in OpenAI's shape.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::json_response;

#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    param: Option<String>,
    /// The `rhea` object, if a run was made.
    run: Option<Box<Value>>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), param: None, run: None }
    }

    pub fn invalid(field: &str, why: impl std::fmt::Display) -> Self {
        Self { param: Some(field.to_owned()), ..Self::new(StatusCode::BAD_REQUEST, format!("{field}: {why}")) }
    }

    /// The first of these that holds: each is a condition, a field and a reason.
    pub fn first_of<const N: usize>(faults: [(bool, &str, &str); N]) -> Result<(), Self> {
        faults.into_iter().find(|(holds, ..)| *holds).map_or(Ok(()), |(_, field, why)| Err(Self::invalid(field, why)))
    }

    /// Also for what is another key's, so that a refusal tells nothing about it.
    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn internal(why: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, why.to_string())
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn of_run(self, run: Value) -> Self {
        Self { run: Some(Box::new(run)), ..self }
    }

    pub fn body(&self) -> Value {
        let termination = self.run.as_ref().and_then(|run| run["termination"].as_str());
        let (kind, code) = match self.status {
            StatusCode::UNAUTHORIZED => ("authentication_error", Some("invalid_api_key")),
            StatusCode::FORBIDDEN => ("permission_error", None),
            StatusCode::TOO_MANY_REQUESTS => ("rate_limit_error", Some("queue_full")),
            status if status.is_server_error() => ("server_error", termination),
            _ => ("invalid_request_error", termination),
        };
        let mut body = json!({"error": {"message": self.message, "type": kind, "param": self.param, "code": code}});
        if let Some(run) = &self.run {
            body["rhea"] = Value::clone(run);
        }
        body
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        let is_an_outage = error.kind() == std::io::ErrorKind::NotConnected;
        Self::new(
            if is_an_outage { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR },
            error.to_string(),
        )
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, json_response(&self.body())).into_response();
        let headers = response.headers_mut();
        // The OpenAI SDKs resend after a 5xx, which would repeat all that the run has done.
        if self.run.is_some() {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("10"));
            // An open connection keeps its buffers, and memory may be what is short.
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
