//! The log on standard error.

use anyhow::Result;
use tracing::{Level, subscriber::set_global_default};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
};

use super::flags::LogFormat;
use crate::config::Settings;

pub fn start(settings: &Settings, format: LogFormat) -> Result<()> {
    let level = if settings.debug_agent { Level::DEBUG } else { Level::INFO };
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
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
