//! What both APIs do to get from a request to a run.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::{HeaderMap, StatusCode},
};

use super::{
    ApiError, Server, blocking,
    intake::{LARGE_BYTES, Room, read_body},
    job::Order,
    parts,
    resend::SdkSend,
};
use crate::{
    agent::Sink,
    documents::picture,
    runs::{Claim, Owner, Report, StartError, Ticket, digest},
};

pub const MAX_BODY_BYTES: usize = 100 << 20;

/// A request that makes a run.
pub struct Submission {
    pub server: Arc<Server>,
    pub owner: Owner,
    pub body: Bytes,
    route: String,
    headers: HeaderMap,
    room: Room,
}

/// A run that has begun, or an earlier one that this request has joined.
pub struct Launched {
    pub ticket: Ticket,
    server: Arc<Server>,
    send: Option<SdkSend>,
}

impl FromRequest<Arc<Server>> for Submission {
    type Rejection = ApiError;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, ApiError> {
        let (mut head, body) = request.into_parts();
        let owner = head.extensions.remove().ok_or_else(|| ApiError::internal("the route has no guard"))?;
        let (body, room) = read_body(body, MAX_BODY_BYTES).await?;
        Ok(Self { server: server.clone(), owner, body, room, route: head.uri.path().to_owned(), headers: head.headers })
    }
}

impl Submission {
    pub async fn read<T: Send + 'static>(&self, parse: fn(&[u8]) -> Result<T, ApiError>) -> Result<T, ApiError> {
        let body = self.body.clone();
        if body.len() < LARGE_BYTES { parse(&body) } else { blocking(move || parse(&body)).await }
    }

    pub async fn launch(self, mut order: Order, watcher: Option<Box<dyn Sink>>) -> Result<Launched, ApiError> {
        let claim = self.claim().await?;
        let Self { server, owner, body, route, headers, mut room } = self;
        order.keeping.is_detached |= claim.is_some();
        let send = server.resends.identify(&headers, &route, &body).filter(|_| !order.keeping.is_detached);
        drop(body);
        let earlier = match (&claim, &send) {
            (Some(claim), _) => {
                let (runs, claim, owner) = (server.runs.clone(), claim.clone(), owner.clone());
                blocking(move || Ok(runs.rejoin(&claim, &owner)?)).await?
            }
            (None, Some(send)) => server.resends.take_over(send).await,
            (None, None) => None,
        };
        if let Some(ticket) = earlier {
            return Ok(Launched { ticket, server, send });
        }

        server.refuse_if_stopping()?;
        let (uploads, contract) = (order.check_limits()?, order.contract().await?);
        if uploads > 0 {
            if server.fetches_urls {
                room.let_others_parse();
            }
            let list = order.names.list;
            parts::fetch_remote(order.items(), list, &server).await?;
        }
        let slot = if uploads > 0 { Some(picture::decoding_slot().await) } else { None };
        let (is_slow, shared) =
            (uploads > 0 || order.needs_more_than_text() || server.runs.is_remote(), server.clone());
        let start = move || {
            let job = order.into_job(&shared, owner, contract, uploads > 0)?;
            drop(slot);
            Ok(match &claim {
                Some(claim) => shared.runs.start_once(claim, job, watcher),
                None => shared.runs.start(job, watcher),
            }?)
        };
        Ok(Launched { ticket: if is_slow { blocking(start).await? } else { start()? }, server, send })
    }

    async fn claim(&self) -> Result<Option<Arc<Claim>>, ApiError> {
        let Some(key) = self.headers.get("idempotency-key").filter(|key| !key.is_empty()) else { return Ok(None) };
        let (key, route, body) =
            (digest(&[self.owner.as_str().as_bytes(), key.as_bytes()]), self.route.clone(), self.body.clone());
        blocking(move || Ok(Some(Arc::new(Claim { key, request: digest(&[route.as_bytes(), &body]) })))).await
    }
}

impl Launched {
    /// Nothing is sent until the run ends: bytes to keep the client waiting would fix the status at 200.
    pub async fn report(mut self) -> Report {
        match self.send {
            Some(send) => self.server.resends.wait(send, self.ticket).await,
            None => self.ticket.report().await,
        }
    }
}

impl From<StartError> for ApiError {
    fn from(error: StartError) -> Self {
        let status = match error {
            StartError::QueueFull => StatusCode::TOO_MANY_REQUESTS,
            StartError::KeyInUse => StatusCode::UNPROCESSABLE_ENTITY,
            StartError::Unrecorded(ref why) if why.kind() == std::io::ErrorKind::NotConnected => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            StartError::Unrecorded(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}
