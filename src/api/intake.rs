//! Reading a request's body, within the memory that all bodies may take together.

use std::{sync::LazyLock, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
};
use futures_util::StreamExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::ApiError;
use crate::sandbox::memory_share;

/// A smaller body never waits, and is parsed in less time than a hand-over to another thread takes.
pub const LARGE_BYTES: usize = 64 << 10;
/// Two megabytes of tiny JSON values become this much.
const PARSING_BYTES: usize = 128 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A client that stalls must not keep its room.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Kept until the body has been parsed, and what was made of it is counted elsewhere or gone.
pub struct Room {
    _for_the_bytes: Option<SemaphorePermit<'static>>,
    for_parsing: Option<SemaphorePermit<'static>>,
}

impl Room {
    /// Before a wait that may be long.
    pub fn let_others_parse(&mut self) {
        self.for_parsing = None;
    }
}

/// `limit` is named in whole mebibytes.
pub async fn read_body(body: Body, limit: usize) -> Result<(Bytes, Room), ApiError> {
    let too_large =
        || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {} MiB", limit >> 20));
    let stalled = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body stalled for a minute");
    let expected = body.size_hint().exact().map_or(limit, |bytes| bytes as usize);
    if expected > limit {
        return Err(too_large());
    }
    let (mut chunks, mut bytes, mut room) = (body.into_data_stream(), Vec::new(), None);
    while let Some(chunk) = timeout(LONGEST_SILENCE, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk
            .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, format!("the body could not be read: {error}")))?;
        match bytes.len() + chunk.len() {
            size if size > limit => return Err(too_large()),
            LARGE_BYTES.. if room.is_none() => {
                room = Some(room_for(expected).await?);
                bytes.reserve_exact(expected - bytes.len());
            }
            _ => {}
        }
        bytes.extend_from_slice(&chunk);
    }
    bytes.shrink_to_fit();
    static PARSERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((memory_share(8) / PARSING_BYTES).max(1)));
    let for_parsing = if room.is_some() { Some(wait_for(&PARSERS, 1).await?) } else { None };
    Ok((bytes.into(), Room { _for_the_bytes: room, for_parsing }))
}

async fn room_for(bytes: usize) -> Result<SemaphorePermit<'static>, ApiError> {
    static ALL_KIB: LazyLock<usize> = LazyLock::new(|| memory_share(16) >> 10);
    static FREE_KIB: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*ALL_KIB));
    wait_for(&FREE_KIB, (bytes >> 10).min(*ALL_KIB)).await
}

async fn wait_for(semaphore: &'static Semaphore, permits: usize) -> Result<SemaphorePermit<'static>, ApiError> {
    let granted = timeout(LONGEST_WAIT, semaphore.acquire_many(permits as u32)).await;
    let busy = || ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many large requests are arriving; try again later");
    granted.ok().and_then(Result::ok).ok_or_else(busy)
}
