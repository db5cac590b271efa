//! The message that a job is.

use std::{collections::BTreeMap, io, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Broker;
use crate::{
    config::{AgentFlags, Network, PROFILE_SETTINGS, Settings},
    json,
    runs::{Note, Owner, Parcel, RunId},
};

const VERSION: u64 = 2;
/// They describe its backend, or cap what it spends. They hold unless an evaluation gives its own.
const OF_THE_WORKER: [&str; 6] = [
    "API_PROTOCOL",
    "MAX_INPUT_TOKENS",
    "OMIT_GENERATE_PARAMS",
    "IMAGE_PART_TOKEN_ESTIMATE",
    "MAX_RUN_COST",
    "MAX_RUN_TOKENS",
];

#[derive(Deserialize, Serialize)]
pub struct Order {
    pub version: u64,
    pub id: String,
    pub note: Note,
    pub shared_workspace: Option<PathBuf>,
    /// A large one is an object, since each look at the run reads this message.
    pub parcel: Option<Box<RawValue>>,
    pub has_luggage: bool,
    pub may_be_retried: bool,
    /// An evaluation's own profile, whole, and conditions. Any other run gets the worker's.
    pub trial: Option<(String, Conditions)>,
}

/// What an evaluation decides for its rollouts, wherever they run.
#[derive(Clone, Deserialize, Serialize)]
pub struct Conditions {
    settings: BTreeMap<String, String>,
    tools: Vec<String>,
    extra_tools: Vec<String>,
    pub(super) role_prompts: Vec<String>,
    has_network: bool,
    /// Where commands have no network.
    #[serde(default)]
    has_web_tools: bool,
}

/// Where an order is kept, which decides who gets it.
#[derive(Clone, Copy)]
pub enum Stage {
    Queued,
    /// Until its owner's share has room.
    Held,
    /// It was cancelled before it began, and no longer counts as waiting.
    Withdrawn,
}

impl Stage {
    /// In the order in which to look for a run.
    pub const ALL: [Self; 3] = [Self::Queued, Self::Held, Self::Withdrawn];

    pub fn topics_of(self, owner: &str) -> String {
        let name = match self {
            Self::Queued => "job",
            Self::Held => "held",
            Self::Withdrawn => "withdrawn",
        };
        format!("{name}.{owner}")
    }

    pub fn topic(self, owner: &Owner, id: &RunId) -> String {
        format!("{}.{id}", self.topics_of(owner.as_str()))
    }
}

pub fn parcel_object(id: &str) -> String {
    format!("{id}/parcel.json")
}

pub fn luggage_object(id: &str) -> String {
    format!("{id}/luggage.tar.gz")
}

impl Order {
    pub fn read(payload: &[u8]) -> io::Result<Self> {
        json::versioned(payload, VERSION)
    }

    pub async fn parcel(&self, broker: &Broker) -> io::Result<Parcel> {
        Ok(match &self.parcel {
            Some(json) => serde_json::from_str(json.get()),
            None => serde_json::from_slice(&broker.bytes(&parcel_object(&self.id)).await?),
        }?)
    }
}

impl Conditions {
    pub fn of(settings: &Settings, flags: &AgentFlags, role_prompts: Vec<String>) -> Self {
        let given = PROFILE_SETTINGS
            .iter()
            .chain(&["BLOCKED_URLS"])
            .filter_map(|name| Some(((*name).to_owned(), settings.given(name)?.to_owned())));
        Self {
            settings: given.collect(),
            tools: flags.tool.clone(),
            extra_tools: flags.extra_tool.clone(),
            role_prompts,
            has_network: flags.network() == Network::On,
            has_web_tools: flags.network() >= Network::WebTools,
        }
    }

    /// The oldest that can say this. A worker that knows only the first would drop the web tools.
    pub(super) fn version(&self) -> u64 {
        if self.has_web_tools && !self.has_network { 2 } else { 1 }
    }

    /// Over a worker's own. They can take the network away and block more addresses, but allow nothing.
    pub(super) fn over(&self, settings: &Settings, flags: &AgentFlags) -> io::Result<(Settings, AgentFlags)> {
        let theirs = |name: &str| self.settings.get(name).map(String::as_str);
        let blocked = [settings.given("BLOCKED_URLS"), theirs("BLOCKED_URLS")]
            .into_iter()
            .flatten()
            .map(|pattern| format!("(?:{pattern})"));
        let decided =
            PROFILE_SETTINGS.into_iter().filter(|name| theirs(name).is_some() || !OF_THE_WORKER.contains(name));
        let values = decided.map(|name| (name, theirs(name).unwrap_or_default().to_owned()));
        let settings = settings.with(values.chain([("BLOCKED_URLS", blocked.collect::<Vec<_>>().join("|"))]));
        let network = match (self.has_network, self.has_web_tools) {
            (true, _) => Network::On,
            (false, true) => Network::WebTools,
            (false, false) => Network::Off,
        };
        let flags = AgentFlags {
            tool: self.tools.clone(),
            extra_tool: self.extra_tools.clone(),
            sandbox_network: Some(flags.network().min(network)),
            profile: Vec::new(),
            role_prompt_file: Vec::new(),
            ..flags.clone()
        };
        Ok((settings.map_err(io::Error::other)?, flags))
    }
}
