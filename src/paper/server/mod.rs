//! The routes of the service and of the runner. Overleaf's proxy parses every reply, so each has a JSON body.

mod chat;
mod conversations;
mod memory;
mod runner;
mod settings;

use std::sync::Arc;

use axum::{
    Router,
    extract::{FromRequest, Request, State},
    http::StatusCode,
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::runner::{Runner, runner_router};
use super::{Store, Studio, store::StoreError};
use crate::{
    api::{Access, OR_SET_KEYS, json_response},
    sandbox::Sandboxes,
    text::{excerpt, head},
};

const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_ID_CHARS: usize = 128;
/// Chats, or a runner's commands, at once.
const SLOTS: usize = 64;

pub struct Service {
    studio: Studio,
    store: Box<dyn Store>,
    slots: Arc<Semaphore>,
    /// Saving settings reads them first.
    saving: Mutex<()>,
    chats: TaskTracker,
    stopping: CancellationToken,
}

struct Refusal(StatusCode, Value);

type Reply = Result<Response, Refusal>;

/// A JSON body, refused as FastAPI would.
struct Body<T>(T);

impl Service {
    pub fn new(studio: Studio, store: Box<dyn Store>) -> Arc<Self> {
        let (saving, chats, stopping) = Default::default();
        Arc::new(Self { studio, store, slots: Arc::new(Semaphore::new(SLOTS)), saving, chats, stopping })
    }

    pub fn router(self: &Arc<Self>, access: Access) -> Router {
        let routes = Router::new()
            .route("/api/chat", post(chat::chat))
            .route("/api/conversation/{project}", get(conversations::read).delete(conversations::clear))
            .route("/api/conversation/{project}/list", get(conversations::list))
            .route("/api/project/index", post(memory::index))
            .route("/api/memory/{project}", get(memory::read))
            .route("/api/config/{project}", get(settings::read).post(settings::save))
            .route("/api/config/{project}/test", post(settings::test))
            .route("/api/models/{project}", post(settings::models));
        guarded(routes.with_state(self.clone()), access, &self.studio.sandboxes, ("/api/health", "researchkit"))
    }

    /// Cancels every chat, and returns when all have been stored.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.chats.close();
        self.chats.wait().await;
    }
}

fn guarded(routes: Router, access: Access, sandboxes: &Arc<Sandboxes>, (health, name): (&str, &'static str)) -> Router {
    routes
        .route_layer(from_fn_with_state((Arc::new(access), sandboxes.clone()), guard))
        .route(health, get(async move || json_response(&json!({"status": "ok", "service": name}))))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "Not Found".into()))
        .method_not_allowed_fallback(async || Refusal(StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed".into()))
}

async fn guard(
    State((access, sandboxes)): State<(Arc<Access>, Arc<Sandboxes>)>,
    request: Request,
    next: Next,
) -> Reply {
    match access.admit(request.headers(), request.extensions().get(), &sandboxes).await {
        Ok(_) => Ok(next.run(request).await),
        Err(_) if !access.keys.is_empty() => {
            Err(Refusal(StatusCode::UNAUTHORIZED, "send RESEARCHKIT_RUNNER_TOKEN as a bearer token".into()))
        }
        // The advice to set keys is for `rhea serve`.
        Err(error) => Err(Refusal(error.status, error.message.split(OR_SET_KEYS).next().into())),
    }
}

fn take_slot(slots: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    let busy = |_| {
        Refusal(StatusCode::TOO_MANY_REQUESTS, format!("{SLOTS} requests are at work already; try again soon").into())
    };
    slots.clone().try_acquire_owned().map_err(busy)
}

fn id(given: &str) -> String {
    Some(head(given.trim(), MAX_ID_CHARS)).filter(|id| !id.is_empty()).unwrap_or("default").to_owned()
}

impl Refusal {
    fn bad(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string().into())
    }

    fn broken(why: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, why.to_string().into())
    }

    fn of_field(place: &str, why: &str) -> Self {
        let place: Vec<&str> = ["body"].into_iter().chain(place.split('.').filter(|part| !part.is_empty())).collect();
        Self(StatusCode::UNPROCESSABLE_ENTITY, json!([{"loc": place, "msg": excerpt(why, 300), "type": "value_error"}]))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::warn!("{error}");
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string().into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, json_response(&json!({"detail": self.1}))).into_response()
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let body = crate::api::read_body(request.into_body(), MAX_BODY_BYTES).await;
        let (bytes, _room) = body.map_err(|why| Refusal(why.status, why.message.into()))?;
        let read = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&bytes));
        read.map(Self).map_err(|why| Refusal::of_field(&why.path().to_string(), &why.inner().to_string()))
    }
}
