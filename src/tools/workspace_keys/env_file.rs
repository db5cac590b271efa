//! What is secret in another program's `.env`.
//!
//! A value that only its name marks as secret is hidden in its own line alone, since `12345678` may be data elsewhere.
//! One that cannot come up by chance is hidden everywhere.

use super::PLACEHOLDER;
use crate::{config::dotenv, text::pattern};

/// Texts to hide, each with what is shown in its place.
pub fn masks(text: &str) -> Vec<(String, String)> {
    let mut masks = Vec::new();
    let everywhere = |secret: &str| (secret.to_owned(), PLACEHOLDER.to_owned());
    let mut is_in_a_private_key = false;
    for line in text.lines().map(|line| line.trim_start_matches(['#', ' ', '\t']).trim_end()) {
        is_in_a_private_key =
            (is_in_a_private_key || line.contains("PRIVATE KEY-----")) && !line.starts_with("-----END");
        if is_in_a_private_key {
            masks.extend(pattern!("[A-Za-z0-9+/]{40,}").find_iter(line).map(|run| everywhere(run.as_str())));
            is_in_a_private_key = !line.contains("-----END");
        }
        // Line by line, so that one in another syntax spoils no other.
        let Some((name, value)) = dotenv::parse(line).ok().and_then(|all| all.into_iter().next()) else { continue };
        let (secrets, (start, rest)) = (secrets_in(&name, &value), line.split_once('=').unwrap_or_default());
        let shown = secrets.iter().fold(rest.to_owned(), |shown, secret| shown.replace(secret, PLACEHOLDER));
        masks.extend((shown != rest).then(|| (line.to_owned(), format!("{start}={shown}"))));
        masks.extend(secrets.into_iter().filter(|secret| is_unmistakable(secret, &name)).map(everywhere));
    }
    masks
}

fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_a_key =
        pattern!("(^|_)((API|ACCESS)?KEYS?|TOKEN|SECRET|CREDENTIALS?|AUTH|DSN|WEBHOOK(_URL)?)(_BASE|_JSON|_[0-9]+)?$");
    let least = if is_a_password(name) {
        4
    } else if is_a_key.is_match(name) {
        16
    } else {
        usize::MAX
    };
    let is_a_stand_in = pattern!(r"^\$\{?[A-Za-z_]+\}?$|^<.*>$|(?i)your[-_ ]|change[-_ ]?me|xxxx").is_match(value);
    let is_a_path = pattern!(r"^(~|\.\.?)/|^/?([a-z0-9_.-]+/)+[A-Za-z0-9_.-]+$").is_match(value);
    if value.len() >= least && !is_a_stand_in && !is_a_path {
        return vec![value];
    }
    let within = pattern!(
        r#"://[^/:@]*:([^/$][^/]{3,})@|(?i)\b(?:password|pwd|accountkey|sharedaccesskey|token|api_?key)=([^;&\s"'$]{4,})"#
    );
    within.captures_iter(value).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).collect()
}

fn is_a_password(name: &str) -> bool {
    pattern!("PASSWORD$|(^|_)(PASS|PASSWD|PASSPHRASE)$|_PWD$").is_match(name)
}

fn is_unmistakable(secret: &str, name: &str) -> bool {
    let has = |text: &str, kind: fn(&u8) -> bool| text.as_bytes().iter().any(kind);
    let is_mixed = |text: &str| {
        [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit]
            .into_iter()
            .filter(|kind| has(text, *kind))
            .count()
            > 1
    };
    let mut long_runs = pattern!("[A-Za-z0-9]{20,}|^[A-Za-z0-9+/=_-]{32,}$").find_iter(secret);
    let is_a_strong_password =
        is_a_password(name) && secret.len() >= 12 && is_mixed(secret) && has(secret, u8::is_ascii_digit);
    is_a_strong_password || long_runs.any(|run| is_mixed(run.as_str()))
}

#[cfg(test)]
mod tests {
    use super::super::Masks;

    fn shown(env_file: &str, text: &str) -> String {
        let mut text = text.to_owned();
        Masks::of(super::masks(env_file)).apply(&mut text);
        text.replace(super::PLACEHOLDER, "*")
    }

    #[test]
    fn secrets_are_hidden_as_people_write_them() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
        let pem = format!("use nix\nK=\"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\"");
        for (line, expected) in [
            ("HF_TOKEN=hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ", "HF_TOKEN=*"),
            ("AWS_SECRET_ACCESS_KEY=/Jalr1UtnFEMI/K7MDENG/bPxRfiCYabcdefghij", "AWS_SECRET_ACCESS_KEY=*"),
            ("export app_key='base64:q83vEjRWeJq83vEjRWeJ' # ours", "export app_key='*' # ours"),
            ("# DB_PASS=Tr0ub,4dor", "# DB_PASS=*"),
            ("DB=postgres://me:p@ss@db/x", "DB=postgres://me:*@db/x"),
            ("STORE=AccountName=a;AccountKey=q83vEjRW==;Suffix=b", "STORE=AccountName=a;AccountKey=*;Suffix=b"),
            (&pem, &pem.replace(body, "*")),
        ] {
            assert_eq!(shown(line, line), expected);
        }
    }

    #[test]
    fn data_is_left_alone() {
        let data = "TOKENIZER=NousResearch/Llama-2-7b-hf\nKEYCLOAK_HOST=authentication.dev1.example.com\n\
                    S3_KEY=datasets/2024/measurements.csv\nSSH_PRIVATE_KEY=keys/id_ed25519\nSORT_KEY=created_at_2024\n\
                    OPENAI_API_KEY=your_openai_api_key_here\nPASSWORD=${OTHER}\nPWD=/home/me";
        assert_eq!(shown(data, data), data);
        let elsewhere = "912345678,0.123456789 postgres";
        assert_eq!(shown("DB_PASSWORD=12345678\nPGPASSWORD=postgres", elsewhere), elsewhere);
    }
}
