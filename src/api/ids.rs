//! The ids that clients see. Each holds its run's, so that nothing has to be looked up to find the run.

use crate::runs::RunId;

pub fn with_prefix(prefix: &str, run: &RunId) -> String {
    format!("{prefix}_{}", run.suffix())
}

/// Within the 40 characters that OpenAI allows a call's id.
pub fn numbered(prefix: &str, run: &RunId, number: usize) -> String {
    format!("{prefix}_{}_{number}", run.suffix())
}

/// A run's id, or that of its chat completion or response.
pub fn run_of(id: &str) -> Option<RunId> {
    RunId::from_suffix(["run_", "resp_", "chatcmpl_"].iter().find_map(|prefix| id.strip_prefix(prefix))?)
}

pub fn parse_numbered(prefix: &str, id: &str) -> Option<(RunId, usize)> {
    let (suffix, number) = id.strip_prefix(prefix)?.strip_prefix('_')?.rsplit_once('_')?;
    Some((RunId::from_suffix(suffix)?, number.parse().ok()?))
}
