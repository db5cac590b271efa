//! The log on standard error.

use std::{io, sync::OnceLock};

use anyhow::Result;
use tracing::{Level, subscriber::set_global_default};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::writer::EitherWriter,
    layer::SubscriberExt,
};

use super::flags::LogFormat;
use crate::config::Settings;

const MAX_WAITING_LINES: usize = 32_768;

static QUEUE: OnceLock<NonBlocking> = OnceLock::new();

/// From now on a thread writes the log, so that a server outlives a pipe that nobody reads. The guard flushes it.
pub fn write_behind() -> WorkerGuard {
    let (queue, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(io::stderr());
    let _ = QUEUE.set(queue);
    guard
}

pub fn start(settings: &Settings, format: LogFormat) -> Result<()> {
    let level = if settings.debug_agent { Level::DEBUG } else { Level::INFO };
    let writer = || QUEUE.get().cloned().map_or(EitherWriter::A(io::stderr()), EitherWriter::B);
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(writer);
    let own_events = Targets::new().with_target("rhea", level);
    let log = log.log_internal_errors(false);
    Ok(match format {
        LogFormat::Text => set_global_default(log.finish().with(own_events)),
        LogFormat::Plain => {
            // How each run ends is shown in other ways.
            let others = own_events.with_target("rhea::runs::start", LevelFilter::OFF);
            set_global_default(log.without_time().finish().with(others))
        }
        LogFormat::Json => set_global_default(log.json().flatten_event(true).finish().with(own_events)),
    }?)
}
