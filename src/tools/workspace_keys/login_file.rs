//! What is secret in the files in which Git, package managers and other programs keep their logins.

use super::{PLACEHOLDER, env_file::is_unmistakable};
use crate::text::pattern;

const NAMES: [&str; 9] =
    [".git-credentials", ".netrc", ".npmrc", ".pypirc", "kaggle.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const STEMS: [&str; 5] = ["secret", "credentials", "client_secret", "service_account", "service-account"];

pub fn is_named(name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let holds_data = ["", "json", "toml", "yaml", "yml"].contains(&extension);
    NAMES.contains(&name)
        || ["pem", "key"].contains(&extension)
        || (holds_data && STEMS.iter().any(|it| stem.starts_with(it)))
}

/// Texts to hide, each with what is shown in its place.
pub fn masks(text: &str) -> Vec<(String, String)> {
    let named = pattern!(
        r#"(?i)[[:word:]]*(?:password|passwd|secret|token|key|_auth|authorization)["']?(?:[ \t]*[:=][ \t]*|[ \t]+)["']?(?:(?:basic|bearer) )?([^\s"',]{4,})"#
    );
    let (with_a_user, alone) =
        (pattern!(r"://[^/:@\s]*:([^/\s]{4,})@"), pattern!(r"://([[:word:]-]{32,})(?::[[:word:]-]*)?@"));
    let mut masks = Vec::new();
    for found in [named, with_a_user, alone].into_iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let (whole, [secret]) = found.extract();
        if is_unmistakable(secret, "") {
            masks.push((secret.to_owned(), PLACEHOLDER.to_owned()));
        } else if (whole.starts_with("://") || whole.to_lowercase().contains("passw"))
            && !secret.starts_with(['$', '<'])
        {
            let (before, after) = whole.rsplit_once(secret).unwrap_or_default();
            masks.push((whole.to_owned(), [before, PLACEHOLDER, after].concat()));
        }
    }
    masks
}
