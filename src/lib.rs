//! Rhea: a tool-using research agent behind an OpenAI-compatible endpoint.
//!
//! Each module imports only from the groups below its own; `docs/architecture.md` gives their jobs.

pub mod cli;

mod api;

mod runs;

mod agent;

mod model;
mod tools;

mod documents;
mod sandbox;
mod web;
mod workspace;

mod config;
mod http;
mod message;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
