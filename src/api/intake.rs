//! Reading a request's body, within the memory that all bodies may take together.

use std::{sync::LazyLock, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::StatusCode,
};
use futures_util::StreamExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout, timeout_at},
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
const LONGEST_ARRIVAL: Duration = Duration::from_mins(15);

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
    let stalled = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body stalled for a minute, or took over 15");
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    // A slow client holds only what it has sent. One that is refused is still heard out, so that it sees the refusal.
    let (mut stream, mut size, mut kept) = (body.into_data_stream(), 0, Some(Arrived::default()));
    let deadline = Instant::now() + LONGEST_ARRIVAL;
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + LONGEST_SILENCE), stream.next()).await.map_err(stalled)?
    {
        let chunk = chunk
            .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, format!("the body could not be read: {error}")))?;
        size += chunk.len();
        if size > limit {
            return Err(too_large());
        }
        kept = kept.and_then(|arrived| arrived.and(&chunk));
    }
    let Arrived { bytes, room } = kept.ok_or_else(busy)?;
    static PARSERS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((memory_share(8) / PARSING_BYTES).max(1)));
    let turn = async || timeout(LONGEST_WAIT, PARSERS.acquire()).await.ok().and_then(Result::ok).ok_or_else(busy);
    let for_parsing = if room.is_some() { Some(turn().await?) } else { None };
    Ok((bytes.into(), Room { _for_the_bytes: room, for_parsing }))
}

#[derive(Default)]
struct Arrived {
    bytes: Vec<u8>,
    /// In kibibytes.
    room: Option<SemaphorePermit<'static>>,
}

impl Arrived {
    /// `None` if there is no room. What is larger than all the room may still have it alone.
    fn and(mut self, chunk: &[u8]) -> Option<Self> {
        static ALL_KIB: LazyLock<usize> = LazyLock::new(|| memory_share(8) >> 10);
        static FREE_KIB: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*ALL_KIB));
        self.bytes.extend_from_slice(chunk);
        if self.bytes.len() >= LARGE_BYTES {
            let held = self.room.as_ref().map_or(0, SemaphorePermit::num_permits);
            let more = FREE_KIB.try_acquire_many(((self.bytes.len() >> 10).min(*ALL_KIB) - held) as u32).ok()?;
            match &mut self.room {
                Some(room) => room.merge(more),
                none => *none = Some(more),
            }
        }
        Some(self)
    }
}

fn busy() -> ApiError {
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many large requests are arriving; try again later")
}
