//! LiteResearcher's names for settings. They are too common to be read by every command.

use super::{ConfigError, Secret, Settings, Table, table::table, values::*};

table! {
    LiteResearcherSettings {
        /// Stands for `MODEL_NAME`. With no address set, the model is on port 6001.
        model: Option<String> = ["MODEL"], "", optional(word);
        /// Stands for `MAX_INPUT_TOKENS`.
        window: Option<String> = ["MAIN_MAX_MODEL_LEN"], "", optional(word);
        /// Stands for `MAX_AGENT_RUNTIME_SECONDS`.
        runtime: Option<String> = ["MAX_TIMEOUT_SECONDS"], "", optional(word);
        /// Stands for `WEBFETCH_TIMEOUT_SECONDS`.
        fetch_timeout: Option<String> = ["TOOL_SERVER_TIMEOUT"], "", optional(word);
        /// Stands for `API_BASE`, which may not name another server.
        base: Option<String> = ["SGLANG_API_BASE"], "", optional(word);
        /// Without an address, the local ports of the model's servers.
        ports: Option<String> = ["PLANNING_PORTS"], "", optional(word);
        /// Stands for `API_KEY`.
        key: Option<Secret> = ["SGLANG_API_KEY"], "", optional(key);
        /// Without `JUDGE_API_BASE`, the first is the judge's local port.
        judge_ports: String = ["SUMMARY_PORTS"], "7001", word;
        /// Stands for `SERPER_KEY`.
        serper_key: Option<String> = ["SERPER_KEY_ID"], "", optional(word);
        /// Stands for `JINA_KEY`.
        jina_key: Option<String> = ["JINA_API_KEY"], "", optional(word);
        /// Stands for `SCRAPEDO_KEY`.
        scrapedo_key: Option<String> = ["SCRAPEDO_API_KEY"], "", optional(word);
    }
}

fn on_loopback(ports: &str) -> Vec<String> {
    ports.split([',', ' ']).filter(|port| !port.is_empty()).map(|port| format!("http://127.0.0.1:{port}/v1")).collect()
}

/// The settings for each of the model's servers, of which there is at least one. Rhea's own names win.
pub fn translate(settings: &Settings) -> Result<Vec<Settings>, ConfigError> {
    let theirs = LiteResearcherSettings::of(settings)?;
    let bases = match (theirs.base, theirs.ports) {
        (Some(base), _) => vec![base],
        _ if settings.api_base.is_some() => Vec::new(),
        (None, Some(ports)) => on_loopback(&ports),
        (None, None) => on_loopback(if theirs.model.is_some() { "6001" } else { "" }),
    };
    let renamed = [
        ("MODEL_NAME", theirs.model),
        ("MAX_INPUT_TOKENS", theirs.window),
        ("MAX_AGENT_RUNTIME_SECONDS", theirs.runtime),
        ("WEBFETCH_TIMEOUT_SECONDS", theirs.fetch_timeout),
        ("SERPER_KEY", theirs.serper_key),
        ("JINA_KEY", theirs.jina_key),
        ("SCRAPEDO_KEY", theirs.scrapedo_key),
    ];
    let unset = renamed.into_iter().filter(|(ours, _)| settings.given(ours).is_none());
    let mut values: Vec<_> = unset.filter_map(|(ours, value)| Some((ours, value?))).collect();
    if bases.is_empty() {
        return Ok(vec![settings.with(values)?]);
    }
    if settings.given("API_BASE").is_some_and(|own| own.trim_end_matches('/') != bases[0].trim_end_matches('/')) {
        let reason = "API_BASE names another server; set only one of the two".to_owned();
        return Err(settings.fault("SGLANG_API_BASE", reason));
    }
    // To LiteResearcher, `API_KEY` is the judge's.
    let key = theirs.key.as_ref().or(settings.api_base.as_ref().and(settings.api_key.as_ref()));
    values.push(("API_KEY", key.map_or_default(Secret::expose).to_owned()));
    if settings.judge_model.is_some() && settings.judge_base.is_none() {
        values.extend(on_loopback(&theirs.judge_ports).into_iter().next().map(|base| ("JUDGE_API_BASE", base)));
    }
    bases.into_iter().map(|base| settings.with(values.iter().cloned().chain([("API_BASE", base)]))).collect()
}
