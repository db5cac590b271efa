//! Counts for Prometheus.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{Report, Runs};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    runs: Family<Labels<1>, Counter>,
    tokens: Family<Labels<1>, Counter>,
    seconds: Histogram,
    queued: Gauge,
    working: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let (requests, runs, tokens, queued, working) = Default::default();
        let seconds = Histogram::new(exponential_buckets(0.25, 2.0, 16));
        let mut all =
            Self { registry: Registry::with_prefix("rhea"), requests, runs, tokens, seconds, queued, working };
        all.registry.register("requests", "HTTP requests, by route and status", all.requests.clone());
        all.registry.register("runs", "Runs that have ended, by termination", all.runs.clone());
        all.registry.register("tokens", "Tokens of runs that have ended; input includes cached", all.tokens.clone());
        all.registry.register("run_seconds", "Time from a run's arrival to its end", all.seconds.clone());
        all.registry.register("runs_queued", "Runs that wait for a slot", all.queued.clone());
        all.registry.register("runs_working", "Runs that hold a slot", all.working.clone());
        all
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_string())]).inc();
    }

    pub(super) fn count_run(&self, report: &Report, took: Duration) {
        self.runs.get_or_create(&[("termination", report.outcome.termination().to_owned())]).inc();
        let usage = report.usage;
        for (kind, tokens) in
            [("input", usage.prompt_tokens), ("cached", usage.cached_tokens), ("output", usage.completion_tokens)]
        {
            self.tokens.get_or_create(&[("kind", kind.to_owned())]).inc_by(tokens);
        }
        self.seconds.observe(took.as_secs_f64());
    }
}

impl Runs {
    /// In the OpenMetrics text format. Blocks.
    pub fn metrics_text(&self) -> std::io::Result<String> {
        let load = self.load()?;
        self.metrics.queued.set(load.queued as i64);
        self.metrics.working.set(load.working as i64);
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.metrics.registry);
        Ok(text)
    }
}
