//! The kinds of configuration that can be tuned.

mod command;
mod edits;
mod profile;

pub use command::{Suite, SuiteAdapter};
pub use profile::ProfileAdapter;
