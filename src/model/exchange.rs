//! One HTTP round trip to the backend.

use std::{pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{
    Client, RequestBuilder, Response, Url,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::{
    ApiProtocol, Fault, ModelError, Notice, Notify, Prompt, Reply, address::Address, protocol::Unusable, reply::Draft,
};
use crate::{
    config::Settings,
    http::{self, innermost, root_cause},
    message::Object,
};

/// A stream spends a few hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// How long a body may stay open after `[DONE]`. Reading it to its end lets the connection be used again.
const LINGER: Duration = Duration::from_millis(200);

const CAPABILITIES_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CAPABILITIES_BYTES: usize = 8 << 20;

pub struct Endpoint {
    http: Client,
    pub address: Address,
    settings: Arc<Settings>,
}

impl Endpoint {
    pub fn new(base: &Url, settings: Arc<Settings>) -> reqwest::Result<Self> {
        // A proxy that compresses a stream tends to hold it back.
        let mut http = http::client_for(base).no_gzip().no_brotli();
        if base.scheme() == "http" {
            // Loading the system's certificates would be most of the server's start-up time.
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, address: Address::new(base), settings })
    }

    pub async fn exchange(
        &self,
        model: &str,
        prompt: &Prompt<'_>,
        fields: &Object,
        notify: Notify<'_>,
    ) -> Result<Reply, ModelError> {
        let limit = self.settings.model_timeout;
        let too_slow = |_| {
            ModelError::passing(format!(
                "the backend's reply took over {} s (LLM_TIMEOUT_SECONDS)",
                limit.as_secs_f64()
            ))
        };
        let protocol = prompt.dialect.protocol;
        let round_trip = async { self.read(self.send(model, prompt, fields).await?, protocol, notify).await };
        let mut reply = timeout(limit, round_trip).await.map_err(too_slow)??;
        if self.may_have_dropped_pictures(prompt, &reply) && self.ollama_says_blind(model).await {
            return Err(ModelError::new(
                Fault::Blind,
                format!("Ollama lists no vision for {model}, and drops pictures silently"),
            ));
        }
        protocol.format.tidy(&mut reply, prompt);
        Ok(reply)
    }

    /// Where Ollama does not name itself, any local server may be it.
    fn may_have_dropped_pictures(&self, prompt: &Prompt, reply: &Reply) -> bool {
        let is_unnamed = !prompt.dialect.protocol.names_ollama;
        (reply.is_from_ollama || (is_unnamed && self.address.base.scheme() == "http"))
            && prompt.messages.iter().any(|entry| entry.message.images().next().is_some())
    }

    async fn ollama_says_blind(&self, model: &str) -> bool {
        let mut url = self.address.base.clone();
        url.set_path(&format!("{}/api/show", url.path().trim_end_matches('/').trim_end_matches("/v1")));
        let request = self.http.post(url).json(&json!({"model": model})).timeout(CAPABILITIES_TIMEOUT);
        let Ok(mut response) = self.address.authorize(request, Default::default(), &self.settings).send().await else {
            return false;
        };
        let body = http::read_body(&mut response, MAX_CAPABILITIES_BYTES).await.unwrap_or_default();
        let shown: Value = serde_json::from_slice(&body).unwrap_or_default();
        shown["capabilities"].as_array().is_some_and(|all| !all.contains(&"vision".into()))
    }

    pub async fn models(&self) -> Result<Vec<(String, String)>, ModelError> {
        let protocol = ApiProtocol::set_in(&self.settings)?.unwrap_or(self.address.protocol);
        let request = self.http.get(self.address.route(protocol, None, "models")).query(protocol.listing);
        let mut response = self.deliver(request.timeout(CAPABILITIES_TIMEOUT), protocol).await?;
        let body = http::read_body(&mut response, MAX_CAPABILITIES_BYTES).await.unwrap_or_default();
        let listed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let failure = || self.failure(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body));
        let named = |model: &Value| {
            let id = model["id"].as_str()?;
            Some((id.to_owned(), model["display_name"].as_str().unwrap_or(id).to_owned()))
        };
        Ok(listed["data"].as_array().ok_or_else(failure)?.iter().filter_map(named).collect())
    }

    async fn send(&self, model: &str, prompt: &Prompt<'_>, fields: &Object) -> Result<Response, ModelError> {
        let protocol = prompt.dialect.protocol;
        let request = self.http.post(self.address.url(protocol, model, &self.settings));
        self.deliver(request.header(CONTENT_TYPE, "application/json").body(prompt.body(fields)), protocol).await
    }

    async fn deliver(&self, request: RequestBuilder, protocol: ApiProtocol) -> Result<Response, ModelError> {
        self.address.authorize(request, protocol, &self.settings).send().await.map_err(|error| {
            let fault = if error.is_connect() { Fault::Unreachable } else { Fault::Passing };
            let origin = self.address.base.origin().ascii_serialization();
            ModelError::new(fault, format!("no reply from the backend at {origin}: {}", root_cause(error)))
        })
    }

    async fn read(
        &self,
        mut response: Response,
        protocol: ApiProtocol,
        notify: Notify<'_>,
    ) -> Result<Reply, ModelError> {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let is_stream = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let explain = |unusable, text: &str| match unusable {
            Unusable::Error => self.failure(status.as_u16(), &headers, text),
            Unusable::NotAReply if text.trim().is_empty() => {
                ModelError::new(Fault::Empty, "the backend's reply was empty")
            }
            Unusable::NotAReply => {
                self.failure(status.as_u16(), &headers, &format!("this is not a reply from /{}: {text}", protocol.path))
            }
        };
        let (mut draft, mut shown) = (Draft::default(), 0);
        let mut take = |json: &str, draft: &mut Draft| {
            protocol.format.read(json, draft, &mut |text| notify(Notice::Thinking(text)))?;
            let text = draft.preview.as_ref().unwrap_or(&draft.turn.text);
            if let Some(more) = text.get(shown..).filter(|more| !more.is_empty()) {
                notify(Notice::Text(more));
                shown = text.len();
            }
            Ok(())
        };
        if !(is_stream && status.is_success()) {
            let chunks: Vec<Bytes> = self.chunks(response).try_collect().await?;
            let body = chunks.concat();
            let text = String::from_utf8_lossy(&body);
            let taken = if status.is_success() { take(&text, &mut draft) } else { Err(Unusable::Error) };
            taken.map_err(|unusable| explain(unusable, &text))?;
            return draft.finish(true);
        }

        // The parser drops a last event that lacks its blank line, and some backends send none.
        let mut events = pin!(SseByteStream::new(self.chunks(response).chain(stream::iter([Ok(Bytes::from("\n\n"))]))));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| ModelError::passing(innermost(&error).to_string()))?;
            match event.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => {
                    let _ = timeout(LINGER, events.count()).await;
                    return draft.finish(true);
                }
                Some(data) => take(data, &mut draft).map_err(|unusable| explain(unusable, data))?,
            }
        }
        draft.finish(false)
    }

    /// The body, within the limits on size and silence.
    fn chunks(&self, response: Response) -> impl Stream<Item = Result<Bytes, ModelError>> {
        let idle = self.settings.model_idle_timeout;
        stream::try_unfold((response, 0), move |(mut response, size)| async move {
            let silent = |_| {
                ModelError::passing(format!(
                    "the backend fell silent for {} s (LLM_IDLE_TIMEOUT_SECONDS)",
                    idle.as_secs_f64()
                ))
            };
            let cut = |error| ModelError::passing(format!("the backend's reply was cut off: {}", root_cause(error)));
            let Some(chunk) = timeout(idle, response.chunk()).await.map_err(silent)?.map_err(cut)? else {
                return Ok(None);
            };
            match size + chunk.len() {
                size @ ..=MAX_REPLY_BYTES => Ok(Some((chunk, (response, size)))),
                _ => Err(ModelError::passing("the backend's reply passed 256 MiB")),
            }
        })
    }

    /// Backends quote the credentials that they reject.
    fn failure(&self, status: u16, headers: &HeaderMap, body: &str) -> ModelError {
        let mut body = body.to_owned();
        let in_url = self.address.base.query_pairs().filter(|(name, _)| name.contains("key") || name.contains("token"));
        let in_url = in_url.map(|(_, value)| value).chain(self.address.base.password().map(Into::into));
        let in_url: Vec<_> = in_url.map(|value| crate::config::Secret::new(&value)).collect();
        self.settings.api_key.iter().chain(&in_url).for_each(|key| key.redact(&mut body));
        ModelError::from_reply(status, headers, &body)
    }
}
