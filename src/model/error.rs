//! What a backend's failure means for the run.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::text::excerpt;

const MESSAGE_CHARS: usize = 600;

/// These come with 429, like a rate limit, but waiting does not help.
const SPENT_QUOTA: [&str; 7] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "perday",
    "requests per day",
];

/// How backends say that the prompt is too long, whatever the status.
const OVERFLOW: [&str; 20] = [
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "input tokens exceed the configured limit",
    "request too large for",
    "prompt is too long",
    "exceed context limit",
    "input token count",
    "exceeded model token limit",
    "context length is only",
    "longer than the model's context length",
    "requested token count exceeds",
    "exceeds the available context size",
    "context size has been exceeded",
    "longer than the context length",
    "greater than the context length",
    "input is too long",
    "maximum prompt length",
    "reduce the length of the messages",
    "context window exceeds limit",
];

/// How backends say that a model takes no pictures at all.
const BLIND: [&str; 10] = [
    "image input is not supported",
    "missing data required for image input",
    "does not support image",
    "does not support vision",
    "does not support multimodal",
    "not a multimodal model",
    "image_url is only supported by",
    "unknown variant `image_url`",
    "that support image input",
    "at most 0 image",
];

/// How backends say that signed or encrypted reasoning no longer fits its conversation or account.
const STALE_REASONING: [&[&str]; 6] = [
    &["invalid", "signature", "thinking"],
    &["thinking", "cannot be modified"],
    &["thought signature is not valid"],
    &["corrupted thought signature"],
    &["invalid_encrypted_content"],
    &["items are not persisted"],
];

/// The window's size comes right after these.
const BEFORE_THE_WINDOW: [&str; 9] = [
    "maximum context length",
    "context length is only",
    "model's context length",
    "maximum prompt length",
    "configured limit",
    "model token limit",
    "tokens allowed",
    "tokens >",
    "\"n_ctx\"",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Unreachable,
    /// Another try may succeed.
    Passing,
    RateLimited,
    /// The backend objects to something in the request.
    BadRequest,
    /// The prompt is too long. The backend may have said how large its window is.
    Overflow {
        window: Option<u64>,
    },
    /// A 400 with no body, which is all that some backends say of a prompt that is too long.
    Unexplained,
    /// A 200 with no body. If it comes again, it may mean the same.
    Empty,
    /// The model takes no pictures.
    Blind,
    /// Sealed reasoning in the history is no longer accepted.
    StaleReasoning,
    Permanent,
    Cancelled,
    OutOfTime,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: Fault,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// The field that the backend blames.
    pub param: Option<String>,
    /// The status was 404 or 405.
    pub is_unrouted: bool,
}

impl From<crate::config::ConfigError> for ModelError {
    fn from(error: crate::config::ConfigError) -> Self {
        Self::new(Fault::Permanent, error.to_string())
    }
}

impl ModelError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), retry_after: None, param: None, is_unrouted: false }
    }

    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self::new(Fault::Passing, message)
    }

    pub(super) fn noting(self, note: &str) -> Self {
        Self { message: format!("{} ({note})", self.message), ..self }
    }

    /// `body` must already be free of keys: cutting it could otherwise leave part of one.
    pub(super) fn from_reply(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in an array, and SGLang does not wrap it at all.
        let outer = json.get(0).or(json.get("response")).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        // OpenRouter passes the provider's own words on.
        let relayed = error["metadata"]["raw"].as_str().map(|raw| format!(": {raw}")).unwrap_or_default();
        let said = error["message"].as_str().or(error.as_str()).unwrap_or(body).to_owned() + &relayed;
        // An error inside a 200 carries its real status, if any, as its code.
        let named_status = [&error["type"], &error["code"]].into_iter().find_map(|name| match name.as_str()? {
            "invalid_request_error" | "invalid_prompt" => Some(400),
            "rate_limit_error" | "rate_limit_exceeded" => Some(429),
            "bio_policy" | "misalignment_policy_violation" | "data_residency_mismatch" => Some(403),
            name if name.contains("image") => Some(400),
            _ => None,
        });
        let inner_status = error["code"].as_u64().filter(|code| (400..600).contains(code)).or(named_status);
        let status = if status < 300 { inner_status.map_or(status, |code| code as u16) } else { status };
        let delay = error["details"].as_array().into_iter().flatten().find_map(|detail| detail["retryDelay"].as_str());
        let delay = delay
            .and_then(|delay| Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse::<f64>().ok()?.min(1e9)).ok());
        let retry_after = crate::http::retry_after(headers).or(delay);

        // A failed response repeats the request, whose words say nothing of the fault.
        let lower =
            if json.get("response").or(json.get("output")).is_some() { error.to_string() } else { body.to_owned() }
                .to_lowercase();
        let says_all =
            |words: &&[&str]| words.iter().all(|word| said.to_lowercase().contains(word) || error["code"] == *word);
        let fault = match status {
            _ if SPENT_QUOTA.iter().any(|phrase| lower.contains(phrase)) => Fault::Permanent,
            _ if status == 413 || OVERFLOW.iter().any(|phrase| lower.contains(phrase)) => {
                Fault::Overflow { window: stated_window(&lower) }
            }
            _ if BLIND.iter().any(|phrase| lower.contains(phrase)) => Fault::Blind,
            _ if STALE_REASONING.iter().any(says_all) => Fault::StaleReasoning,
            400 if body.trim().is_empty() => Fault::Unexplained,
            429 => Fault::RateLimited,
            402 if retry_after.is_some() => Fault::RateLimited,
            400 | 422 => Fault::BadRequest,
            ..300 | 408 | 409 | 425 | 500.. => Fault::Passing,
            _ => Fault::Permanent,
        };
        let advice = match status {
            300..=399 => "; set API_BASE to the address that it redirects to",
            401 => "; check API_KEY",
            404 => "; check API_BASE and the model's name",
            _ => "",
        };
        let what = if status < 300 { "reported an error".to_owned() } else { format!("answered {status}") };
        let message = format!("the backend {what}: {}{advice}", excerpt(&said, MESSAGE_CHARS));
        let param = error["param"].as_str().map(str::to_owned);
        Self { fault, message, retry_after, param, is_unrouted: matches!(status, 404 | 405) }
    }
}

fn stated_window(message: &str) -> Option<u64> {
    BEFORE_THE_WINDOW.iter().find_map(|phrase| {
        let after = message
            .split_once(phrase)?
            .1
            .trim_start_matches(" is")
            .trim_start_matches(" of")
            .trim_start_matches([' ', ':', '(']);
        after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|tokens| *tokens >= 1024)
    })
}
