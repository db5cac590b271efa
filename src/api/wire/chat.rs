//! The Chat Completions request. A Responses request is translated into one.

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Number, value::RawValue};

use super::{Item, List, TextOr, refuse_misspelling, refuse_underscores};

#[derive(Default, Deserialize, JsonSchema)]
pub struct ChatRequest {
    /// `RH`, or `RH--NAME` for another model on the same backend.
    pub model: Option<String>,
    pub messages: Option<List<Item>>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    pub n: Option<u64>,
    pub max_tokens: Option<u64>,
    pub max_completion_tokens: Option<u64>,
    pub temperature: Option<Number>,
    pub top_p: Option<Number>,
    pub presence_penalty: Option<Number>,
    pub frequency_penalty: Option<Number>,
    pub seed: Option<i64>,
    pub reasoning_effort: Option<String>,
    pub stop: Option<TextOr<String>>,
    pub response_format: Option<Box<RawValue>>,
    pub tools: Option<Box<RawValue>>,
    pub tool_choice: Option<Box<RawValue>>,
    pub parallel_tool_calls: Option<bool>,
    /// One of those that `/v1/profiles` lists.
    #[serde(rename = "agent-profile")]
    pub profile: Option<String>,
    /// Independent rollouts, from 1 to 16, of which one is chosen.
    #[serde(rename = "voting-rollouts")]
    pub voting_rollouts: Option<u64>,
    #[serde(rename = "voting-method")]
    pub voting_method: Option<crate::config::VotingMethod>,
    /// On workers: begin again if the worker is lost, though that repeats the run's commands.
    #[serde(rename = "retry-interrupted")]
    pub may_be_retried: Option<bool>,

    /// The absolute path of a folder to work in.
    #[serde(rename = "workspace-root")]
    pub workspace_root: Option<String>,
    /// Merged into each request to the backend.
    #[serde(rename = "llm-extra-body")]
    pub extra_body: Option<Box<RawValue>>,
    #[serde(rename = "omit-generate-params")]
    pub omitted_parameters: Option<TextOr<String>>,

    // Read only in order to be refused.
    #[schemars(skip)]
    pub functions: Option<Vec<IgnoredAny>>,
    #[schemars(skip)]
    pub logprobs: Option<bool>,
    #[schemars(skip)]
    pub logit_bias: Option<Box<RawValue>>,
    #[schemars(skip)]
    pub audio: Option<IgnoredAny>,
    /// Ignoring one of these would send the run to the wrong folder in silence.
    #[serde(
        rename = "workspace_root",
        alias = "workspace-dir",
        alias = "workspace_dir",
        alias = "workspace",
        alias = "workspaceRoot"
    )]
    #[serde(default, deserialize_with = "refuse_misspelling")]
    #[schemars(skip)]
    pub _misspelt_workspace: (),
    #[serde(
        default,
        rename = "llm_extra_body",
        alias = "omit_generate_params",
        alias = "voting_rollouts",
        alias = "voting_method",
        alias = "retry_interrupted",
        alias = "agent_profile",
        deserialize_with = "refuse_underscores"
    )]
    #[schemars(skip)]
    pub _misspelt_option: (),
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object")]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}
