//! Which settings of other programs are secret.
//!
//! A value that only its name marks as secret is hidden in its own line alone, since `12345678` may be data elsewhere.
//! One that cannot come up by chance is hidden everywhere.

use super::{
    Mask, PLACEHOLDER, everywhere,
    randomness::{has_a_random_run, is_mixed, random_runs},
};
use crate::text::pattern;

/// `written` holds the value, and mostly its name before it. The name is in capitals.
pub fn masks(written: &str, name: &str, value: &str) -> Vec<Mask> {
    let secrets = secrets_in(name, value);
    if secrets.is_empty() {
        return Vec::new();
    }
    let hidden = |text: &str| secrets.iter().fold(text.to_owned(), |shown, secret| shown.replace(secret, PLACEHOLDER));
    // The name may have the same letters as the secret.
    let after_its_name = written.find(['=', ':']).unwrap_or(0);
    let (start, rest) = written.split_at(after_its_name.min(written.rfind(value).unwrap_or(0)));
    // As `env` prints it, or a program its URL.
    let label = if secrets == [value] { format!("{name}=") } else { String::new() };
    let mut masks = vec![
        (written.to_owned(), format!("{start}{}", hidden(rest))),
        (format!("{label}{value}"), format!("{label}{}", hidden(value))),
    ];
    masks.extend(secrets.iter().copied().filter(|secret| is_unmistakable(secret, name)).map(everywhere));
    // These are the secret of a webhook's URL.
    masks.extend(secrets.iter().filter(|it| it.contains("://")).flat_map(|url| random_runs(url)).map(everywhere));
    masks
}

fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_a_stand_in = pattern!(r"^\$([A-Z_]+|\{\w+\})$|^<.*>$|(?i)your[-_ ]|change[-_ ]?me|xxxx").is_match(value);
    let is_a_switch_or_an_amount = pattern!(r"(?i)^(true|false|none|null|\d{1,5}|\d+\.\d+)$").is_match(value);
    let is_a_path = pattern!(r"^(~|\.\.?)/|^/?([a-z0-9_.-]+/)+[\w.-]+$").is_match(value) && !has_a_random_run(value);
    if !(is_a_stand_in || is_a_switch_or_an_amount || is_a_path) && is_secret_by_name(name, value) {
        return vec![value];
    }
    let within = pattern!(
        r#"://([[:word:]-]{32,})(?::[[:word:]-]*)?@|://[^/:@]*:([^/$][^/]{3,})@|(?i)\b(?:password|pwd|accountkey|sharedaccesskey|token|api_?key)=([^;&\s"'$]{4,})"#
    );
    within.captures_iter(value).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
}

fn is_secret_by_name(name: &str, value: &str) -> bool {
    let ends_as_a_key =
        pattern!("(^|_)((API|ACCESS)?KEYS?|TOKEN|SECRET|CREDENTIALS?|AUTH|DSN|WEBHOOK(_URL)?)(_BASE|_JSON)?$");
    let mentions_a_key = pattern!("(^|_)(KEY|TOKEN|SECRET|PASSWORD|PAT)[0-9]*(_|$)").is_match(name)
        && !pattern!("PUBLIC|_(ID|ADDRESS|HOST|URL|FILE|PATH|NAME)$").is_match(name);
    // A table's or a cache's key is a name.
    let is_a_name = is_made_of_words(value) && !pattern!("SECRET|API|ACCESS|TOKEN|CRYPT").is_match(name);
    (is_a_password(name) && value.len() >= 4)
        || (ends_as_a_key.is_match(name) && value.len() >= 16 && !is_a_name)
        || (mentions_a_key && has_a_random_run(value))
}

/// A name as a `.env` would spell it.
pub fn in_capitals(name: &str) -> String {
    pattern!("([a-z])([A-Z])").replace_all(name, "${1}_$2").replace('-', "_").to_uppercase()
}

fn is_a_password(name: &str) -> bool {
    pattern!("PASSWORD$|(^|_)(PASS|PASSWD|PASSPHRASE)$|_PWD$").is_match(name)
}

fn is_unmistakable(secret: &str, name: &str) -> bool {
    let least = if is_a_password(name) { 12 } else { 32 };
    has_a_random_run(secret) || (secret.len() >= least && is_mixed(secret) && !is_made_of_words(secret))
}

fn is_made_of_words(text: &str) -> bool {
    pattern!(r"^[A-Za-z][a-z]*([_.: -]([A-Za-z]?[a-z]*[0-9]{0,4}))+$").is_match(text)
}
