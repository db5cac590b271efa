//! The model backend: one request, tried until it succeeds or cannot.

mod address;
mod consultant;
mod error;
mod exchange;
mod lessons;
mod protocol;
mod reply;
mod request;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use consultant::Consultant;
pub use error::{Fault, ModelError};
pub use lessons::CAPS;
use parking_lot::Mutex;
pub use protocol::{ApiProtocol, Dialect, Prompt};
pub use reply::{Finish, Reply};
pub use request::{Leash, Parameters, RESERVED_FIELDS, Request};
use reqwest::Url;
use tokio::time::{Instant, sleep_until};

use self::{
    exchange::Endpoint,
    lessons::{Lessons, Refusal, Wording},
};
use crate::{config::Settings, message::Object};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A backend that has never been reached is more likely mistyped than restarting.
const RETRIES_BEFORE_FIRST_CONTACT: u64 = 2;

/// A longer wait may be meant for one model or one request, so the other runs go and find out.
const LONGEST_SHARED_PAUSE: Duration = Duration::from_secs(60);
/// The shared pause after a rate limit that names no wait.
const DEFAULT_SHARED_PAUSE: Duration = Duration::from_secs(1);

/// A smaller prompt fits any model.
const LARGE_PROMPT_TOKENS: u64 = 4096;

/// What happens on the way to a reply.
pub enum Notice<'a> {
    Thinking(&'a str),
    /// As the backend sends it, so with any markup that the reply will lack.
    Text(&'a str),
    Tried(Attempt<'a>),
}

type Notify<'a> = &'a mut (dyn FnMut(Notice) + Send);

/// One HTTP request to the backend, and what came of it.
pub struct Attempt<'a> {
    pub dialect: Dialect,
    /// The body's fields other than the conversation and the tools.
    pub fields: &'a Object,
    pub has_tools: bool,
    /// Fields that were wanted, and that the backend has refused.
    pub left_out: &'a [String],
    pub result: Result<&'a Reply, &'a ModelError>,
    pub took: Duration,
}

/// Shared by every run, so that what one learns about the backend holds for all.
pub struct Backend {
    endpoint: Endpoint,
    max_retries: u64,
    lessons: Mutex<Lessons>,
    ever_reached: AtomicBool,
    /// After a rate limit, no run sends before this.
    paused_until: Mutex<Instant>,
}

impl Backend {
    pub fn new(base: &Url, settings: &Arc<Settings>) -> Result<Self, reqwest::Error> {
        Ok(Self {
            endpoint: Endpoint::new(base, settings.clone())?,
            max_retries: settings.max_retries,
            lessons: Mutex::default(),
            ever_reached: AtomicBool::new(false),
            paused_until: Mutex::new(Instant::now()),
        })
    }

    pub fn retrying_at_most(self, times: u64) -> Self {
        Self { max_retries: self.max_retries.min(times), ..self }
    }

    /// The size of the model's window, if the backend has ever said.
    pub fn stated_window(&self, model: &str, parameters: &Parameters) -> Option<u64> {
        let window = |refusal: &Refusal| if let Refusal::Window(tokens) = refusal { Some(*tokens) } else { None };
        self.lessons.lock().of(model, parameters).iter().filter_map(window).min()
    }

    pub fn has_refused_pictures(&self, model: &str, parameters: &Parameters) -> bool {
        self.lessons.lock().of(model, parameters).contains(&Refusal::Images)
    }

    /// Each model's id, and its name for people.
    pub async fn models(&self) -> Result<Vec<(String, String)>, ModelError> {
        self.endpoint.models().await
    }

    pub async fn complete(&self, request: &Request<'_>, notify: Notify<'_>) -> Result<Reply, ModelError> {
        let mut retries = 0;
        let (mut refused, mut last_refusal) = (Vec::new(), None::<String>);
        let subject = self.lessons.lock().subject(request.model, request.parameters);
        loop {
            request.leash.unless_stopped(self.sit_out_pause()).await?;
            let wording = self.lessons.lock().word(request, self.endpoint.address.protocol, &refused);
            let (Wording { dialect, fields, left_out }, prompt) = (&wording, request.prompt(wording.dialect));
            let began = Instant::now();
            let exchange = self.endpoint.exchange(request.model, &prompt, fields, notify);
            let result = request.leash.unless_stopped(exchange).await.flatten();
            let (has_tools, took) = (prompt.tools.is_some(), began.elapsed());
            notify(Notice::Tried(Attempt {
                dialect: *dialect,
                fields,
                has_tools,
                left_out,
                result: result.as_ref(),
                took,
            }));
            if result.as_ref().err().is_none_or(|error| error.fault != Fault::Unreachable) {
                self.ever_reached.store(true, Ordering::Relaxed);
            }
            let Err(mut error) = result else {
                // Only success shows that the refusals were read rightly.
                refused.iter().for_each(|refusal| self.lessons.lock().remember(subject, refusal));
                return result;
            };
            if (error.fault == Fault::Unexplained || (error.fault == Fault::Empty && retries > 0))
                && request.messages.iter().map(|entry| entry.tokens).sum::<u64>() > LARGE_PROMPT_TOKENS
            {
                error.fault = Fault::Overflow { window: None };
            }
            match error.fault {
                Fault::Overflow { window: Some(tokens) } => {
                    self.lessons.lock().remember(subject, &Refusal::Window(tokens))
                }
                Fault::Blind => self.lessons.lock().remember(subject, &Refusal::Images),
                _ => {}
            }
            if let Some(refusal) = lessons::refusal_in(&error, &wording, request, &refused) {
                refused.push(refusal);
                last_refusal = Some(error.message);
                continue;
            }
            // A refusal may have led to another route, which this backend lacks.
            if let Some(cause) = last_refusal.as_ref().filter(|_| error.is_unrouted) {
                error = error.noting(&format!("before that, {cause}"));
            }
            let resume = self.time_to_retry(error, retries, request.leash.deadline)?;
            request.leash.unless_stopped(sleep_until(resume)).await?;
            retries += 1;
        }
    }

    /// Gives the error back if another try is pointless.
    fn time_to_retry(&self, error: ModelError, retries: u64, deadline: Instant) -> Result<Instant, ModelError> {
        let allowed = match error.fault {
            Fault::Unreachable if !self.ever_reached.load(Ordering::Relaxed) => {
                self.max_retries.min(RETRIES_BEFORE_FIRST_CONTACT)
            }
            Fault::Unreachable | Fault::Passing | Fault::Empty | Fault::RateLimited => self.max_retries,
            _ => return Err(error),
        };
        if retries >= allowed {
            return Err(error.noting(&format!("tried {} times", retries + 1)));
        }
        let backoff = FIRST_BACKOFF.saturating_mul(1 << retries.min(16)).min(LONGEST_BACKOFF);
        // Jitter keeps the runs that failed together from coming back together.
        let wait = error.retry_after.unwrap_or(backoff / 2) + backoff.mul_f64(fastrand::f64() / 2.0);
        let resume = Instant::now() + wait;
        if resume >= deadline {
            return Err(
                error.noting(&format!("the next try, in {} s, would come after the run's time limit", wait.as_secs()))
            );
        }
        if error.fault == Fault::RateLimited {
            let pause = error.retry_after.unwrap_or(DEFAULT_SHARED_PAUSE).min(LONGEST_SHARED_PAUSE);
            let mut paused_until = self.paused_until.lock();
            *paused_until = paused_until.max(Instant::now() + pause);
        }
        Ok(resume)
    }

    async fn sit_out_pause(&self) {
        loop {
            let left = self.paused_until.lock().saturating_duration_since(Instant::now());
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
        }
    }
}
