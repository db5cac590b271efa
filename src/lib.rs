//! A tool-using research agent, for your own program.
//!
//! ```no_run
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     rhea::init();
//!     tokio::runtime::Runtime::new()?.block_on(async {
//!         let agent = rhea::Agent::builder().workspace("./workspace").build().await?;
//!         println!("{}", agent.run("Which file here is the largest?").await?.text);
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Start with [`init`] and [`Builder`]. Settings come from the environment and `./.env`, as they do for the `rhea`
//! program.
#![warn(missing_docs)]
#![cfg_attr(not(any(test, feature = "fuzz")), warn(unused_crate_dependencies))]

// Each module imports only from the groups below its own; `docs/architecture.md` gives their jobs.
mod cli;

mod fleet;
mod paper;
mod tune;

mod library;
mod ui;

mod api;
mod eval;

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

mod diff;
mod disk;
mod generated;
mod json;
mod memo;
mod pool;
mod text;

pub use api::Connection;
#[cfg(feature = "fuzz")]
pub use cli::fuzz::fuzz;
#[doc(hidden)]
pub use cli::main;
pub use library::{Agent, Answer, Builder, Conversation, Error, Event, Run, Task, Tokens, init, use_helper};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
