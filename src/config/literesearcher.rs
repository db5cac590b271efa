//! LiteResearcher's names for settings. They are too common to be read by every command.

use super::{ConfigError, Settings};

const NAMES: [(&str, &str); 7] = [
    ("MODEL", "MODEL_NAME"),
    ("MAIN_MAX_MODEL_LEN", "MAX_INPUT_TOKENS"),
    ("MAX_TIMEOUT_SECONDS", "MAX_AGENT_RUNTIME_SECONDS"),
    ("TOOL_SERVER_TIMEOUT", "WEBFETCH_TIMEOUT_SECONDS"),
    ("SERPER_KEY_ID", "SERPER_KEY"),
    ("JINA_API_KEY", "JINA_KEY"),
    ("SCRAPEDO_API_KEY", "SCRAPEDO_KEY"),
];

/// The settings for each of the model's servers, of which there is at least one. Rhea's own names win.
pub fn translate(settings: &Settings) -> Result<Vec<Settings>, ConfigError> {
    let unset = NAMES.into_iter().filter(|(_, ours)| settings.given(ours).is_none());
    let mut values: Vec<_> =
        unset.filter_map(|(theirs, ours)| Some((ours, settings.variable(theirs)?.to_owned()))).collect();
    let local = |ports: &str| {
        ports
            .split([',', ' '])
            .filter(|port| !port.is_empty())
            .map(|port| format!("http://127.0.0.1:{port}/v1"))
            .collect()
    };
    let bases: Vec<String> = match (settings.variable("SGLANG_API_BASE"), settings.variable("PLANNING_PORTS")) {
        _ if settings.api_base.is_some() && settings.variable("SGLANG_API_BASE").is_none() => Vec::new(),
        (Some(base), _) => vec![base.to_owned()],
        (None, Some(ports)) => local(ports),
        (None, None) => local(if settings.variable("MODEL").is_some() { "6001" } else { "" }),
    };
    if bases.is_empty() {
        return Ok(vec![settings.with(values)?]);
    }
    if settings.given("API_BASE").is_some_and(|own| own.trim_end_matches('/') != bases[0].trim_end_matches('/')) {
        let reason = "API_BASE names another server; set only one of the two".to_owned();
        return Err(ConfigError::Value { name: "SGLANG_API_BASE", origin: "the settings", reason });
    }
    // To LiteResearcher, `API_KEY` is the judge's.
    let key = settings.variable("SGLANG_API_KEY").or(settings.given("API_BASE").and(settings.given("API_KEY")));
    values.push(("API_KEY", key.unwrap_or_default().to_owned()));
    if settings.judge_model.is_some() && settings.judge_base.is_none() {
        let summary: Vec<String> = local(settings.variable("SUMMARY_PORTS").unwrap_or("7001"));
        values.extend(summary.into_iter().next().map(|base| ("JUDGE_API_BASE", base)));
    }
    bases.into_iter().map(|base| settings.with(values.iter().cloned().chain([("API_BASE", base)]))).collect()
}
