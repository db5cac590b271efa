//! The settings of single commands.

use std::path::PathBuf;

use reqwest::Url;

use super::{Secret, table::table, values::*};

table! {
    EvalSettings {
        /// The key of the agent at `--url`.
        agent_key: Option<Secret> = ["AGENT_API_KEY"], "", optional(key);
        /// The default of `--workers`.
        workers: u64 = ["MAX_WORKERS"], "20", whole(1..=10_000);
        /// The default of `--rollouts`.
        rollouts: u64 = ["ROLL_OUT_COUNT"], "1", whole(1..=1000);
        /// `false` stands for `--scorer none`.
        scores: bool = ["SUMMARY_ENABLE"], "true", switch;
    }
}

table! {
    TuneSettings {
        /// The proposer: `anthropic:NAME`, `openai:NAME`, or a model of `API_BASE`.
        model: String = ["RALPH_MODEL"], "anthropic:claude-opus-4-8", word;
        /// Its base URL, if that is not the provider's.
        base: Option<Url> = ["RALPH_BASE_URL"], "", optional(url);
        /// Its key.
        key: Option<Secret> = ["RALPH_API_KEY"], "", optional(key);
        /// The key of an `anthropic:` proposer that has no other.
        anthropic_key: Option<Secret> = ["ANTHROPIC_API_KEY"], "", optional(key);
        /// Its turns in one attempt.
        max_turns: u64 = ["RALPH_MAX_TURNS"], "500", count;
        /// The default of `--evals-dir`.
        evals_dir: Option<PathBuf> = ["HEP_EVALS_DIR"], "", optional(path);
    }
}

table! {
    PaperSettings {
        /// `openai`, `custom` or `anthropic`. Saved as `provider_type`.
        provider: String = ["RESEARCHKIT_PROVIDER_TYPE"], "openai", word;
        /// For `openai` and `custom`; without it `API_BASE`, or else OpenAI's. Saved as `base_url`.
        openai_base: Option<Url> = ["OPENAI_BASE_URL"], "", optional(url);
        /// The key for `OPENAI_BASE_URL`, or else for OpenAI. `API_BASE` gets `API_KEY`. Saved as `api_key`.
        openai_key: Option<Secret> = ["OPENAI_API_KEY"], "", optional(key);
        /// For `anthropic`. Saved as `base_url`.
        anthropic_base: Url = ["ANTHROPIC_BASE_URL"], "https://api.anthropic.com", url;
        /// The key for that address. Saved as `api_key`.
        anthropic_key: Option<Secret> = ["ANTHROPIC_API_KEY"], "", optional(key);
        /// The model; without it `MODEL_NAME`, or else `gpt-4o`. Saved as `model`.
        model: Option<String> = ["RESEARCHKIT_MODEL"], "", optional(word);
        /// Turns on Asta for finding papers. Saved as `asta_api_key`.
        asta_key: Option<Secret> = ["RESEARCHKIT_ASTA_API_KEY"], "", optional(key);
        /// Asta's MCP server.
        asta_url: Url = ["RESEARCHKIT_ASTA_MCP_URL"], "https://asta-tools.allen.ai/mcp/v1", url;
        /// A folder to work from when a chat brings no files. Saved as `workspace_path`.
        workspace: Option<String> = ["RESEARCHKIT_WORKSPACE_PATH"], "", optional(word);
        /// Where such folders may be, colon-separated. Whoever may save settings can choose any folder under them.
        workspace_roots: String = ["RESEARCHKIT_ALLOWED_WORKSPACE_ROOTS"], "", word;
        /// Seconds for a command that asks for none, up to 3,600. Saved as `bash_default_timeout_seconds`.
        bash_seconds: u64 = ["RESEARCHKIT_BASH_TIMEOUT_SECONDS"], "60", any_whole;
        /// Turns with tools in one chat, up to 100. Saved as `max_tool_iterations`.
        turns: u64 = ["RESEARCHKIT_MAX_TOOL_ITERATIONS"], "8", any_whole;
        /// Longest result of a tool. Saved as `tool_output_max_chars`.
        output_chars: u64 = ["RESEARCHKIT_TOOL_OUTPUT_MAX_CHARS"], "12000", any_whole;
        /// Encrypts the saved keys; `openssl rand -hex 32` makes one.
        encryption_key: Option<Secret> = ["RESEARCHKIT_CONFIG_ENCRYPTION_KEY"], "", optional(key);
        /// A MongoDB to keep settings and conversations in, in place of `--data-dir`.
        mongodb_url: Option<Secret> = ["MONGODB_URL"], "", optional(hidden);
        /// A runner for commands, which otherwise run in the service's own sandbox. Saved as `runner_url`.
        runner_url: Option<String> = ["RESEARCHKIT_RUNNER_URL"], "", optional(word);
        /// What a runner asks for. The service sends it only to `RESEARCHKIT_RUNNER_URL`.
        runner_token: Option<Secret> = ["RESEARCHKIT_RUNNER_TOKEN"], "", optional(key);
        /// Most seconds that a runner gives a command.
        runner_seconds: u64 = ["RESEARCHKIT_RUNNER_MAX_TIMEOUT_SECONDS"], "300", any_whole;
        /// Most bytes of output that it returns.
        runner_output: u64 = ["RESEARCHKIT_RUNNER_MAX_OUTPUT_CHARS"], "20000", any_whole;
        /// Largest changed file that it returns, in bytes.
        runner_file_bytes: u64 = ["RESEARCHKIT_RUNNER_MAX_TEXT_FILE_BYTES"], "2000000", any_whole;
        /// Most changed files that it returns.
        runner_files: u64 = ["RESEARCHKIT_RUNNER_MAX_CHANGED_FILES"], "200", any_whole;
    }
}
