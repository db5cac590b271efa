//! What is secret in another program's `.env`.
//!
//! A value that only its name marks as secret is hidden in its own line alone, since `12345678` may be data elsewhere.
//! One that cannot come up by chance is hidden everywhere.

use super::PLACEHOLDER;
use crate::{config::dotenv, text::pattern};

/// Texts to hide, each with what is shown in its place.
pub fn masks(text: &str) -> Vec<(String, String)> {
    let everywhere = |secret: &str| (secret.to_owned(), PLACEHOLDER.to_owned());
    let mut masks = Vec::new();
    // Line by line, so that one in another syntax spoils no other.
    for line in text.lines().map(|line| line.trim_start_matches(['#', ' ', '\t']).trim_end()) {
        let Some((name, value)) = dotenv::parse(line).ok().and_then(|all| all.into_iter().next()) else { continue };
        let secrets = secrets_in(&name, &value);
        if secrets.is_empty() {
            continue;
        }
        let hidden =
            |text: &str| secrets.iter().fold(text.to_owned(), |shown, secret| shown.replace(secret, PLACEHOLDER));
        let (start, rest) = line.split_once('=').unwrap_or_default();
        masks.push((line.to_owned(), format!("{start}={}", hidden(rest))));
        // As `env` prints it, or a program its URL.
        let label = if secrets == [&value] { format!("{name}=") } else { String::new() };
        masks.push((format!("{label}{value}"), format!("{label}{}", hidden(&value))));
        masks.extend(secrets.iter().copied().filter(|secret| is_unmistakable(secret, &name)).map(everywhere));
        // These are the secret of a webhook's URL.
        masks.extend(secrets.iter().filter(|it| it.contains("://")).flat_map(|url| random_runs(url)).map(everywhere));
    }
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
        r#"://[^/:@]*:([^/$][^/]{3,})@|(?i)\b(?:password|pwd|accountkey|sharedaccesskey|token|api_?key)=([^;&\s"'$]{4,})"#
    );
    within.captures_iter(value).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).collect()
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

fn is_a_password(name: &str) -> bool {
    pattern!("PASSWORD$|(^|_)(PASS|PASSWD|PASSPHRASE)$|_PWD$").is_match(name)
}

pub fn is_unmistakable(secret: &str, name: &str) -> bool {
    let least = if is_a_password(name) { 12 } else { 32 };
    has_a_random_run(secret) || (secret.len() >= least && is_mixed(secret) && !is_made_of_words(secret))
}

fn has_a_random_run(text: &str) -> bool {
    random_runs(text).next().is_some()
}

fn random_runs(text: &str) -> impl Iterator<Item = &str> {
    pattern!("[A-Za-z0-9]{20,}").find_iter(text).map(|run| run.as_str()).filter(|run| is_mixed(run))
}

fn is_mixed(text: &str) -> bool {
    let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    kinds.into_iter().filter(|kind| text.as_bytes().iter().any(kind)).count() > 1
}

fn is_made_of_words(text: &str) -> bool {
    pattern!(r"^[A-Za-z][a-z]*([_.: -]([A-Za-z]?[a-z]*[0-9]{0,4}))+$").is_match(text)
}

#[cfg(test)]
mod tests {
    use super::super::Masks;

    fn shown(env_file: &str, text: &str) -> String {
        let mut text = text.to_owned();
        Masks::of(super::super::private_keys(env_file).chain(super::masks(env_file)).collect()).apply(&mut text);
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
            ("OPENAI_API_KEY_PROD=8f14e45fceea167a5a36dedd4bea2543", "OPENAI_API_KEY_PROD=*"),
            ("SECRET_KEY=ab3/def6hij9klm2nop5qrs8tuv1wxy", "SECRET_KEY=*"),
            ("R_PASSWORD=$ecretPass", "R_PASSWORD=*"),
            (&pem, &pem.replace(body, "*")),
        ] {
            assert_eq!(shown(line, line), expected);
        }
        let file = "export SMTP_PASS=hunter2x # ours\nURL='postgres://me:hunter3@db'";
        assert_eq!(shown(file, "SMTP_PASS=hunter2x at postgres://me:hunter3@db"), "SMTP_PASS=* at postgres://me:*@db");
    }

    #[test]
    fn a_part_is_hidden_beside_a_cut_alone() {
        let (header, token) = ("eyJhbGciOiJIUzI1NiJ9.eyJ", "8f14e45fceea167a5a36dedd");
        let file =
            format!("A_TOKEN={header}{token}\nDB=pg://me:hünter22@db\nWEBHOOK=https://hooks.test/services/{token}");
        for (text, expected) in [
            (format!("x={header}8f14…"), "x=*…"),
            (format!("…J9.eyJ{} y", token), "…J9.eyJ* y"),
            (format!("cut\n{} y", &token[4..]), "cut\n* y"),
            (format!("at https://hooks.test/services/{}\n", &token[..20]), "at https://hooks.test/services/*\n"),
            ("at pg://me:hünte\n[cut]".to_owned(), "at pg://me:*\n[cut]"),
            (format!("'{header}8f14'..."), "'*'..."),
        ] {
            assert_eq!(shown(&file, &text), expected);
        }
        let others =
            format!("{header}zdWIi\nhttps://hooks.test/services\npg://me:hünted@db\npg://me:hünt\nMY_A_TOKEN=eyJh\n");
        assert_eq!(shown(&file, &others), others);
    }

    #[test]
    fn data_is_left_alone() {
        let data = "TOKENIZER=NousResearch/Llama-2-7b-hf\nKEYCLOAK_HOST=authentication.dev1.example.com\n\
                    S3_KEY=datasets/2024/measurements.csv\nSSH_PRIVATE_KEY=keys/id_ed25519\nSORT_KEY=created_at_2024\n\
                    OPENAI_API_KEY=your_openai_api_key_here\nPASSWORD=${OTHER}\nPWD=/home/me\nREQUIRE_PASSWORD=false\n\
                    LOW_PASS=0.25\nCACHE_KEY=experiment_2024_classification_v2\n# No PRIVATE KEY----- here\n\
                    COMMIT=8f14e45fceea167a5a36dedd4bea25438f14e45f";
        assert_eq!(shown(data, data), data);
        let elsewhere = "912345678,0.123456789 postgres my_project_2024 MAIL_PASSWORD=testing PASSWORD=test_password()";
        assert_eq!(
            shown("DB_PASSWORD=12345678\nPGPASSWORD=postgres\nPASSWORD=test\nA_PASS=my_project_2024", elsewhere),
            elsewhere
        );
    }
}
