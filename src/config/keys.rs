//! Which values are keys, and so must not appear in a tool's result. They are known by name, so none is forgotten.

use super::{SETTINGS, Secret, dotenv};
use crate::text::pattern;

/// Among the variables that Rhea itself was given.
pub fn keys_among<'a>(variables: impl Iterator<Item = (&'a String, &'a String)>) -> Vec<Secret> {
    let values = variables.flat_map(|(name, text)| text.split(',').map(move |text| (name.as_str(), text.trim())));
    hidden(values.filter(|(name, text)| is_a_key(name, text)).map(|(_, text)| text))
}

/// In another program's `.env`, where a password need not look random. A line that cannot be read spoils no other.
pub fn keys_in_env_file(text: &str) -> Vec<Secret> {
    let lines = text.lines().map(|line| line.trim_start_matches(['#', ' ']));
    let parsed: Vec<_> = lines.chain([text]).flat_map(dotenv::parse).flatten().collect();
    let pieces = parsed.iter().flat_map(|(name, text)| text.split([',', '\n']).map(move |piece| (name, piece.trim())));
    let keys = pieces.filter_map(|(name, piece)| key_in(name, piece));
    // The first and last lines of a PEM block are the same in every one.
    let mut keys: Vec<&str> = keys.filter(|key| !key.starts_with("-----") || key.contains("\\n")).collect();
    keys.sort_unstable();
    keys.dedup();
    hidden(keys.into_iter())
}

fn key_in<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    if let Some(url) = pattern!(r"://[^/:@]*:([^/]+)@").captures(text) {
        return Some(url.get(1)?.as_str()).filter(|password| !password.contains("${"));
    }
    let points_elsewhere = pattern!(r"^[/.~][\w/.-]*$").is_match(text) || text.contains("${");
    let is_a_password =
        pattern!("(PASSWORD|PASSWD|PASSPHRASE|(^|_)PASS|_PWD|SECRET|SECRET_KEY|PRIVATE_KEY)$").is_match(name);
    let is_a_token = pattern!("KEY|TOKEN|SECRET").is_match(name) && looks_random(text);
    (!points_elsewhere && (is_a_password || is_a_token || is_a_key(name, text))).then_some(text)
}

fn hidden<'a>(keys: impl Iterator<Item = &'a str>) -> Vec<Secret> {
    keys.map(Secret::new).filter(|key| !key.could_be_a_word()).collect()
}

fn is_a_key(name: &str, text: &str) -> bool {
    let is_named_a_key = ["_KEY", "_KEYS", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end));
    let is_ours = || {
        SETTINGS.iter().any(|it| it.names.contains(&name))
            || name.ends_with("_API_KEY")
            || name.starts_with("RESEARCHKIT_")
    };
    match name {
        "NATS_URL" | "MONGODB_URL" => true,
        "NATS_KEY" => false,
        _ => is_named_a_key && (is_ours() || looks_random(text)),
    }
}

/// Another program's `SORT_KEY` or `PAD_TOKEN` is data, and hiding it would corrupt files.
fn looks_random(text: &str) -> bool {
    text.len() >= 20
        && text.contains(|c: char| c.is_ascii_digit())
        && !text.starts_with(['/', '.'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+/=".contains(c))
        && text.split(['-', '_', '.', '/']).any(|part| part.len() >= 12)
}
