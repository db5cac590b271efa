//! What all outside services share: pacing, one more try, and errors that name their cause but never a key.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, Response, Url, redirect::Policy};
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout},
};

use crate::{
    config::{Secret, Settings},
    http::{self, BodyError},
    text::excerpt,
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A look-up that would have to wait longer for its turn fails at once.
const LONGEST_QUEUE: Duration = Duration::from_secs(12);
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const MAX_REDIRECTS: usize = 3;
const MAX_REPLY_BYTES: usize = 50 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    BadKey,
    Quota,
    RateLimit,
    /// Down, or out of reach.
    Unavailable,
    /// It objects to this request.
    Refused,
}

#[derive(Debug, thiserror::Error)]
#[error("{service} {}: {detail}", match .trouble {
    Trouble::BadKey => "rejected its key",
    Trouble::Quota => "has used up its quota",
    Trouble::RateLimit => "is at its rate limit",
    Trouble::Unavailable => "is unavailable",
    Trouble::Refused => "refused the request",
})]
pub struct ServiceError {
    pub service: &'static str,
    pub trouble: Trouble,
    pub detail: String,
    /// It answered 404.
    pub is_missing: bool,
}

/// Makes the request, once for each try.
type Build<'a> = &'a (dyn Fn(&Client) -> RequestBuilder + Sync);

/// Clients are built at first use, since loading certificates would slow the server's start.
pub struct Http {
    /// By whether the service is local, and whether it has a key.
    clients: [[OnceLock<Client>; 2]; 2],
    verbose: bool,
}

impl Http {
    pub fn new(settings: &Settings) -> Self {
        Self { clients: Default::default(), verbose: settings.debug_web }
    }
}

pub struct Service {
    pub name: &'static str,
    pub base: Url,
    key: Option<Secret>,
    /// The least time between requests, from all runs together.
    interval: Duration,
    next_turn: Mutex<Instant>,
    connections: Semaphore,
    http: Arc<Http>,
}

impl Service {
    pub fn new(name: &'static str, base: &Url, key: Option<&Secret>, http: &Arc<Http>) -> Self {
        Self {
            name,
            base: base.clone(),
            key: key.cloned(),
            interval: Duration::ZERO,
            next_turn: Mutex::new(Instant::now()),
            connections: Semaphore::new(Semaphore::MAX_PERMITS),
            http: http.clone(),
        }
    }

    pub fn every(self, milliseconds: u64) -> Self {
        Self { interval: Duration::from_millis(milliseconds), ..self }
    }

    pub fn one_at_a_time(self) -> Self {
        Self { connections: Semaphore::new(1), ..self }
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_ref().map(Secret::expose)
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    pub fn error(&self, trouble: Trouble, detail: &str) -> ServiceError {
        ServiceError {
            service: self.name,
            trouble,
            detail: excerpt(&self.redacted(detail.to_owned()), 300),
            is_missing: false,
        }
    }

    pub fn redacted(&self, mut text: String) -> String {
        self.key.iter().for_each(|key| key.redact(&mut text));
        text
    }

    pub async fn json(&self, request: Build<'_>) -> Result<Value, ServiceError> {
        let (_, body) = self.send(request).await?;
        let json = serde_json::from_slice(&body).ok().filter(Value::is_object);
        json.ok_or_else(|| {
            self.error(Trouble::Unavailable, &format!("its reply is not JSON: {}", String::from_utf8_lossy(&body)))
        })
    }

    /// A reply whose `list` may be absent if nothing was found. A proxy or a gateway may send its error as a success.
    pub async fn listing(&self, list: &str, request: Build<'_>) -> Result<Value, ServiceError> {
        let reply = self.json(request).await?;
        let is_error = reply[list].is_null() && ["error", "detail", "message"].iter().any(|key| !reply[key].is_null());
        if is_error { Err(self.error(Trouble::Refused, &reply.to_string())) } else { Ok(reply) }
    }

    /// The reply's head and body. A passing fault gets one more try.
    pub async fn send(&self, request: Build<'_>) -> Result<(Response, Vec<u8>), ServiceError> {
        let sent = match self.send_once(request).await {
            Err(first) if matches!(first.trouble, Trouble::RateLimit | Trouble::Unavailable) => self
                .send_once(request)
                .await
                .map_err(|second| if second.trouble == first.trouble { first } else { second }),
            sent => sent,
        };
        match &sent {
            Err(error) if matches!(error.trouble, Trouble::BadKey | Trouble::Quota) || self.http.verbose => {
                tracing::warn!("{error}")
            }
            Ok((_, body)) if self.http.verbose => tracing::info!("{} sent {} bytes", self.name, body.len()),
            _ => {}
        }
        sent
    }

    async fn send_once(&self, request: Build<'_>) -> Result<(Response, Vec<u8>), ServiceError> {
        sleep_until(self.take_turn()?).await;
        let busy = |_| self.error(Trouble::RateLimit, "an earlier request is still at work");
        let _connection = timeout(LONGEST_QUEUE, self.connections.acquire()).await.map_err(busy)?;
        let unavailable = |error| self.error(Trouble::Unavailable, &http::root_cause(error));
        let mut response = request(self.client().map_err(unavailable)?).send().await.map_err(unavailable)?;
        let body = http::read_body(&mut response, MAX_REPLY_BYTES).await.map_err(|error| match error {
            BodyError::TooLarge => self.error(Trouble::Refused, "its reply is over 50 MiB"),
            BodyError::Cut(error) => unavailable(error),
        })?;
        if response.status().is_success() {
            return Ok((response, body));
        }
        let error = self.classify(&response, &String::from_utf8_lossy(&body));
        if error.trouble == Trouble::RateLimit {
            let pause = http::retry_after(response.headers()).unwrap_or(DEFAULT_PAUSE).min(LONGEST_PAUSE);
            let mut next_turn = self.next_turn.lock();
            *next_turn = next_turn.max(Instant::now() + pause);
        }
        Err(error)
    }

    fn take_turn(&self) -> Result<Instant, ServiceError> {
        let mut next_turn = self.next_turn.lock();
        let turn = next_turn.max(Instant::now());
        match turn - Instant::now().min(turn) {
            wait if wait > LONGEST_QUEUE => {
                Err(self.error(Trouble::RateLimit, &format!("the next free turn is in {} s", wait.as_secs())))
            }
            _ => {
                *next_turn = turn + self.interval;
                Ok(turn)
            }
        }
    }

    fn client(&self) -> reqwest::Result<&Client> {
        let slot = &self.http.clients[usize::from(http::is_loopback(&self.base))][usize::from(self.key.is_some())];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        // Crossref redirects from a DOI's alias, and MinerU's storage to its files. A key must not go along.
        let redirects = if self.key.is_some() { Policy::none() } else { Policy::limited(MAX_REDIRECTS) };
        let client = http::client_for(&self.base).redirect(redirects).timeout(TIMEOUT).build()?;
        Ok(slot.get_or_init(|| client))
    }

    fn classify(&self, response: &Response, body: &str) -> ServiceError {
        let (status, lower) = (response.status().as_u16(), body.to_lowercase());
        let was_billed = response.headers().get("scrape.do-request-cost").is_some_and(|cost| cost != "0");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let trouble = match status {
            // The status is then the page's, and not the reader's.
            _ if was_billed => Trouble::Refused,
            402 | 432 | 433 => Trouble::Quota,
            400 if says(&["not enough credits"]) => Trouble::Quota,
            429 if says(&["budget", "quota_limited"]) => Trouble::Quota,
            429 => Trouble::RateLimit,
            401 | 403 if self.key.is_some() => Trouble::BadKey,
            422 if says(&["subscription_token_invalid"]) => Trouble::BadKey,
            406 | 408 | 500.. => Trouble::Unavailable,
            _ => Trouble::Refused,
        };
        ServiceError { is_missing: status == 404, ..self.error(trouble, &format!("HTTP {status} {body}")) }
    }
}
