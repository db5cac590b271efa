//! What is secret in the files in which Git, package managers and other programs keep their logins.

use super::{Mask, Search, everywhere, randomness::has_a_random_run, values};
use crate::text::pattern;

const NAMES: [&str; 8] =
    [".git-credentials", ".npmrc", ".pypirc", "kaggle.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const STEMS: [&str; 3] = ["client_secret", "service_account", "service-account"];

/// How to search a file of this name, if it holds logins.
pub fn search_for(name: &str) -> Option<Search> {
    Some(match name.rsplit_once('.').unwrap_or((name, "")) {
        _ if name == ".netrc" => in_netrc,
        _ if NAMES.contains(&name) => masks,
        (_, "pem" | "key") => bare_key,
        ("secret" | "secrets", "json" | "toml" | "yaml" | "yml") => in_secrets,
        ("credentials", "" | "json" | "toml" | "yaml" | "yml") => masks,
        (stem, "json") if STEMS.iter().any(|start| stem.starts_with(start)) => masks,
        _ => return None,
    })
}

pub fn masks(text: &str) -> Vec<Mask> {
    let urls = pattern!(r#"\w+://[^\s"']+"#).find_iter(text).map(|url| (url.as_str(), String::new(), url.as_str()));
    settings(text).chain(urls).flat_map(|(written, name, value)| values::masks(written, &name, value)).collect()
}

/// Here a random value is a secret under any name.
fn in_secrets(text: &str) -> Vec<Mask> {
    let random = settings(text).map(|(.., value)| value).filter(|it| has_a_random_run(it) && !it.contains(['/', ' ']));
    random.map(everywhere).chain(masks(text)).collect()
}

fn in_netrc(text: &str) -> Vec<Mask> {
    let passwords = pattern!(r"(?m)^[^#\n]*?\b(password\s+(\S+))").captures_iter(text).map(|found| found.extract().1);
    passwords.flat_map(|[written, value]| values::masks(written, "PASSWORD", value)).collect()
}

fn bare_key(text: &str) -> Vec<Mask> {
    Some(text.trim())
        .filter(|it| !it.contains(char::is_whitespace) && has_a_random_run(it))
        .map(everywhere)
        .into_iter()
        .collect()
}

/// Each as it is written, its name as a `.env` would spell it, and its value. JSON, TOML, YAML and INI are alike in this.
fn settings(text: &str) -> impl Iterator<Item = (&str, String, &str)> {
    let setting =
        pattern!(r#"([[:word:]-]+)["']?[ \t\xA0]*[:=][ \t\xA0]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[][^\s]*))"#);
    setting.captures_iter(text).filter_map(|found| {
        let (written, [name, value]) = found.extract();
        // Schemas and translations have such names too.
        (!pattern!("(?i)^(password|string)$").is_match(value))
            .then(|| (written, format!("_{}", values::in_capitals(name)), value))
    })
}
