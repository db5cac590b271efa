//! The settings that every command reads.

use std::{path::PathBuf, time::Duration};

use reqwest::Url;

use super::{
    Pattern, Secret, Setting, Table,
    sources::{Source, secrets_in},
    table::table,
    values::*,
};

pub const MAX_ROLLOUTS: u64 = 16;
pub const ENV_FILE: &str = ".env";

pub const SETTINGS: &[Setting] = Settings::ROWS;

table! { Settings {
    /// Base URL of the model backend. Required.
    api_base: Option<Url> = ["API_BASE"], "", optional(url);
    /// The backend model that `RH` stands for. Required.
    model_name: Option<String> = ["MODEL_NAME"], "", optional(word);
    /// The backend's key, if it needs one.
    api_key: Option<Secret> = ["API_KEY"], "", optional(key);
    /// One of {protocols}. By default it is inferred from `API_BASE`.
    api_protocol: Option<String> = ["API_PROTOCOL"], "", optional(word);
    /// For an Anthropic key that is not tied to one workspace.
    anthropic_workspace: Option<Secret> = ["ANTHROPIC_WORKSPACE_ID"], "", optional(key);
    /// Comma-separated bearer keys that clients must present.
    server_api_keys: Vec<Secret> = ["SERVER_API_KEYS"], "", list(key);
    /// The most runs at work for each of those keys: one number for all, or one for each, comma-separated.
    server_key_slots: Vec<u64> = ["SERVER_KEY_SLOTS"], "", list(count);
    /// The workspace of `rhea run` and the libraries, unless they are given one.
    workspace_root: PathBuf = ["WORKSPACE_ROOT"], "./workspace", path;
    /// Model turns with tools in one run.
    max_rounds: u64 = ["MAX_AGENT_ROUNDS", "MAX_ROUNDS"], "100", count;
    /// Model calls by the agent, without retries, summaries and wrappers.
    max_model_calls: u64 = ["MAX_LLM_CALL_PER_RUN", "MAX_ROUNDS"], "100", count;
    /// Seconds from the start of a run until it must give its last answer.
    max_runtime: Duration = ["MAX_AGENT_RUNTIME_SECONDS", "MAX_RUNTIME_SECONDS"], "9000", seconds;
    /// Tokens, sent and received, after which a run must give its last answer.
    max_run_tokens: Option<u64> = ["MAX_RUN_TOKENS"], "", optional(count);
    /// Cost, at the profile's prices, after which a run must give its last answer.
    max_run_cost: Option<f64> = ["MAX_RUN_COST"], "", optional(amount);
    /// Rounds in a row with nothing new, after which a run must give its last answer.
    max_repeats: u64 = ["MAX_REPEATED_ROUNDS"], "4", count;
    /// Independent rollouts of each run, of which one is chosen; up to 16.
    voting_rollouts: u64 = ["VOTING_ROLLOUTS"], "1", whole(1..=MAX_ROLLOUTS);
    /// How that one is chosen: by `vote`, or by the model as a `verifier`.
    voting_method: VotingMethod = ["VOTING_METHOD"], "vote", choice;
    /// Seconds for one whole backend request.
    model_timeout: Duration = ["LLM_TIMEOUT_SECONDS", "TIMEOUT_SECONDS"], "600", seconds;
    /// Seconds of silence after which a reply that has begun is given up.
    model_idle_timeout: Duration = ["LLM_IDLE_TIMEOUT_SECONDS"], "300", seconds;
    /// Retries of a backend request after a passing fault.
    max_retries: u64 = ["LLM_MAX_RETRIES", "MAX_RETRIES"], "10", whole(0..=1000);
    /// Output tokens asked for in each model call.
    max_output_tokens: u64 = ["LLM_MAX_OUTPUT_TOKENS", "MAX_OUTPUT_TOKENS"], "10000", count;
    /// The model's context window, in tokens.
    max_input_tokens: u64 = ["MAX_INPUT_TOKENS"], "320000", whole(1024..=1 << 30);
    /// Prompt size, in tokens, at which old turns are trimmed, if the window does not force that sooner.
    compaction_trigger: u64 = ["AUTO_COMPACT_TRIGGER_TOKENS", "COMPACT_TRIGGER_TOKENS"], "128k", whole(1024..=1 << 30);
    /// Tokens of the newest turns that a trim leaves whole.
    recent_tokens: u64 = ["RECENT_HISTORY_BUDGET_TOKENS"], "8192", count;
    /// Longest summary of dropped turns, in tokens.
    summary_tokens: u64 = ["COMPACT_SUMMARY_MAX_TOKENS"], "8192", count;
    /// Sampling temperature, unless the request gives one.
    temperature: f64 = ["TEMPERATURE"], "0.6", number(0.0..=2.0);
    /// Nucleus sampling, unless the request gives it.
    top_p: f64 = ["TOP_P"], "0.95", number(0.0..=1.0);
    /// Presence penalty, unless the request gives one.
    presence_penalty: f64 = ["PRESENCE_PENALTY"], "1.1", number(-2.0..=2.0);
    /// Which of `temperature`, `top_p` and `presence_penalty` never to send, comma-separated.
    omitted_parameters: Vec<&'static str> = ["OMIT_GENERATE_PARAMS"], "", list(sampling_parameter);
    /// Give a command's output without headings, and its exit code only if it failed.
    brief_commands: bool = ["BRIEF_COMMAND_RESULTS"], "false", switch;
    /// Tokens counted for a picture until the backend reports its own count.
    tokens_per_image: u64 = ["IMAGE_PART_TOKEN_ESTIMATE"], "1536", count;
    /// Longest edge, in pixels, of a picture sent to the model.
    image_max_edge: u64 = ["LLM_IMAGE_MAX_EDGE"], "1568", whole(16..=16_384);
    /// Largest size, in bytes, of a picture sent to the model.
    image_max_bytes: u64 = ["LLM_IMAGE_MAX_BYTES"], "524288", whole(2048..=1 << 26);
    /// First JPEG quality tried for a picture that must be compressed.
    image_jpeg_quality: u64 = ["LLM_IMAGE_JPEG_QUALITY"], "85", whole(1..=100);
    /// The model that judges evaluations, and that sums up pages for `visit` in place of `MODEL_NAME`.
    judge_model: Option<String> = ["JUDGE_MODEL", "SUMMARY_MODEL_NAME"], "", optional(word);
    /// Its base URL, if that is not `API_BASE`.
    judge_base: Option<Url> = ["JUDGE_API_BASE", "VISIT_API_BASE"], "", optional(url);
    /// Its key. `API_KEY` goes only to `API_BASE`.
    judge_key: Option<Secret> = ["JUDGE_API_KEY"], "", optional(key);
    /// A pattern of URLs that the web tools neither list nor fetch.
    blocked_urls: Option<Pattern> = ["BLOCKED_URLS"], "", optional(pattern);
    /// Turns on Serper for WebSearch and ScholarSearch.
    serper_key: Option<Secret> = ["SERPER_KEY"], "", optional(key);
    /// Base URL of Serper.
    serper_url: Url = ["SERPER_BASE_URL"], "https://google.serper.dev", url;
    /// Turns on your SearXNG for WebSearch.
    searxng_url: Option<Url> = ["SEARXNG_BASE_URL"], "", optional(url);
    /// Turns on Brave for WebSearch.
    brave_key: Option<Secret> = ["BRAVE_KEY"], "", optional(key);
    /// Base URL of Brave Search.
    brave_url: Url = ["BRAVE_BASE_URL"], "https://api.search.brave.com/res/v1", url;
    /// Turns on Tavily for WebSearch.
    tavily_key: Option<Secret> = ["TAVILY_KEY"], "", optional(key);
    /// Base URL of Tavily.
    tavily_url: Url = ["TAVILY_BASE_URL"], "https://api.tavily.com", url;
    /// Raises OpenAlex's daily allowance.
    openalex_key: Option<Secret> = ["OPENALEX_KEY"], "", optional(key);
    /// Base URL of OpenAlex.
    openalex_url: Url = ["OPENALEX_BASE_URL"], "https://api.openalex.org", url;
    /// Takes Semantic Scholar out of the pool that keyless callers share.
    semantic_scholar_key: Option<Secret> = ["SEMANTIC_SCHOLAR_KEY"], "", optional(key);
    /// Base URL of Semantic Scholar.
    semantic_scholar_url: Url = ["SEMANTIC_SCHOLAR_BASE_URL"], "https://api.semanticscholar.org/graph/v1", url;
    /// Base URL of arXiv.
    arxiv_url: Url = ["ARXIV_BASE_URL"], "https://export.arxiv.org/api", url;
    /// Base URL of Crossref, for checking citations.
    crossref_url: Url = ["CROSSREF_BASE_URL"], "https://api.crossref.org", url;
    /// Base URL of DataCite, for checking citations.
    datacite_url: Url = ["DATACITE_BASE_URL"], "https://api.datacite.org", url;
    /// Turns on Jina for pages that WebFetch cannot read directly.
    jina_key: Option<Secret> = ["JINA_KEY"], "", optional(key);
    /// Base URL of Jina Reader.
    jina_url: Url = ["JINA_BASE_URL"], "https://r.jina.ai", url;
    /// Turns on ScrapeDo for those pages, after Jina.
    scrapedo_key: Option<Secret> = ["SCRAPEDO_KEY"], "", optional(key);
    /// Base URL of ScrapeDo.
    scrapedo_url: Url = ["SCRAPEDO_BASE_URL"], "https://api.scrape.do", url;
    /// `jina` or `scrapedo`, to try that one first. `jina` turns it on even without a key.
    first_reader: Option<PageReader> = ["BROWSER_PROVIDER"], "", optional(choice);
    /// Turns on MinerU for ReadPDF.
    mineru_token: Option<Secret> = ["MINERU_TOKEN"], "", optional(key);
    /// Base URL of MinerU.
    mineru_url: Url = ["MINERU_BASE_URL"], "https://mineru.net/api/v4", url;
    /// Which PDFs are uploaded to MinerU: `fallback` for scanned and damaged ones, or `always`.
    mineru_mode: MinerUMode = ["MINERU_MODE"], "fallback", choice;
    /// Seconds for one WebFetch call.
    fetch_timeout: Duration = ["WEBFETCH_TIMEOUT_SECONDS"], "180", seconds;
    /// Most characters of a page in one WebFetch result.
    fetch_max_chars: u64 = ["WEBFETCH_MAX_CHARS"], "30000", count;
    /// Seconds for reading one PDF or Office file, and again for MinerU.
    document_timeout: Duration = ["READPDF_TIMEOUT_SECONDS"], "300", seconds;
    /// Seconds for one call of an MCP tool.
    mcp_timeout: Duration = ["MCP_TIMEOUT_SECONDS"], "180", seconds;
    /// The servers of a NATS cluster, comma-separated, with any user and password. With it, runs go to workers.
    nats_urls: Vec<Secret> = ["NATS_URL"], "", list(key);
    /// A NATS credentials file.
    nats_credentials: Option<PathBuf> = ["NATS_CREDS"], "", optional(path);
    /// The certificate that signed the NATS servers', as PEM.
    nats_ca: Option<PathBuf> = ["NATS_CA"], "", optional(path);
    /// A client certificate for NATS, as PEM.
    nats_certificate: Option<PathBuf> = ["NATS_CERT"], "", optional(path);
    /// Its private key.
    nats_key: Option<PathBuf> = ["NATS_KEY"], "", optional(path);
    /// The name of the stream and the object store, and the start of every subject.
    nats_namespace: String = ["NATS_NAMESPACE"], "rhea", plain_name;
    /// Copies of those, when they are made. By default 3 in a cluster, and else 1.
    nats_replicas: Option<u64> = ["NATS_REPLICAS"], "", optional(count);
    /// Seconds of silence after which a worker counts as lost, when the queue is made.
    nats_lease: Duration = ["NATS_LEASE_SECONDS"], "30", seconds;
    /// Log every request to a search, literature or reader service.
    debug_web: bool = ["DEBUG_SEARCH", "DEBUG_SCHOLAR", "DEBUG_VISIT"], "false", switch;
    /// Log every step of every run.
    debug_agent: bool = ["DEBUG_AGENT"], "false", switch;
}
and pub secrets: Vec<Secret> = secrets_in;
and pub(super) sources: Vec<Source> = <[_]>::to_vec;
}

/// The settings that a profile may give. It has no say over addresses and keys.
pub const PROFILE_SETTINGS: [&str; 22] = [
    "VOTING_ROLLOUTS",
    "VOTING_METHOD",
    "API_PROTOCOL",
    "MAX_AGENT_ROUNDS",
    "MAX_LLM_CALL_PER_RUN",
    "MAX_AGENT_RUNTIME_SECONDS",
    "MAX_RUN_TOKENS",
    "MAX_RUN_COST",
    "MAX_REPEATED_ROUNDS",
    "LLM_MAX_OUTPUT_TOKENS",
    "MAX_INPUT_TOKENS",
    "AUTO_COMPACT_TRIGGER_TOKENS",
    "RECENT_HISTORY_BUDGET_TOKENS",
    "COMPACT_SUMMARY_MAX_TOKENS",
    "TEMPERATURE",
    "TOP_P",
    "PRESENCE_PENALTY",
    "OMIT_GENERATE_PARAMS",
    "BRIEF_COMMAND_RESULTS",
    "IMAGE_PART_TOKEN_ESTIMATE",
    "WEBFETCH_MAX_CHARS",
    "WEBFETCH_TIMEOUT_SECONDS",
];
