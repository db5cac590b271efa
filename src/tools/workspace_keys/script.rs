//! What is secret in source code, notebooks, notes and settings.
//!
//! Code is full of names such as `password` that hold none, so only a literal value that looks the part counts.

use std::path::Path;

use super::{Mask, everywhere, values};
use crate::text::pattern;

/// How to search a file, if it is of a kind that people paste keys into. The path is from the workspace.
pub fn search_for(path: &Path) -> Option<fn(&str) -> Vec<Mask>> {
    let name = path.file_name()?.to_str()?;
    let code = pattern!(
        r"(?i-u)\.(py|ipynb|r|rmd|qmd|jl|m|do|sas|[cm]?[jt]sx?|vue|rb|php|pl|go|rs|java|kt|scala|cs|swift|c|cpp|h|lua|sql|tf|ps1)$"
    );
    let settings = pattern!(
        r"(?i-u)\.(sh|bash|zsh|bat|slurm|sbatch|ya?ml|toml|ini|cfg|conf|properties|tfvars|md|renviron|rprofile|bashrc|zshrc)$|^(makefile|dockerfile)|(config|settings|mcp|keys?|tokens?)[a-z._-]*\.(json|txt)$"
    );
    let is_made_up =
        pattern!(r"(?i-u)(^|[/._-])(test|spec|fixture|mock|example|sample|template|doc|locale|readme)s?[/._-]");
    match (code.is_match(name), settings.is_match(name)) {
        (false, false) => None,
        _ if is_made_up.is_match(path.to_str()?) => Some(issued_keys),
        (true, _) => Some(|text| masks(text, Quotes::Needed)),
        (_, true) => Some(|text| masks(text, Quotes::Optional)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    Needed,
    Optional,
}

fn masks(text: &str, quotes: Quotes) -> Vec<Mask> {
    let mut masks = issued_keys(text);
    let bodies = super::private_keys(text).filter(|(line, _)| is_random(line));
    let in_urls = pattern!(r#"://[^\s/:@"']*:([^\s/"']+)@"#).captures_iter(text).map(|found| found.extract());
    let in_urls = in_urls.filter(|(_, [password])| could_be_a_password(password));
    masks.extend(bodies.chain(in_urls.flat_map(|(url, _)| values::masks(url, "", url))));
    for Setting { written, name, value } in settings(text, quotes) {
        if values::is_a_password(&name) && could_be_a_password(value) {
            masks.extend(values::masks(written, &name, value));
        } else if names_a_key(&name) && is_random(value) && !is_public(value) {
            masks.push(everywhere(value));
        }
    }
    masks
}

/// Those that their issuers mark with a prefix.
fn issued_keys(text: &str) -> Vec<Mask> {
    let key = pattern!(
        r"(?-u)\b(?:sk-|[sr]k_(?:live|test)_|gh[opsur]_|github_pat_|glpat-|hf_|xox[abprs]-|AIza|npm_|pypi-|gsk_|xai-|tvly-|jina_|r8_|pplx-)([\w-]{24,})"
    );
    let keys = key.captures_iter(text).map(|found| found.extract());
    keys.filter(|(_, [rest])| is_random(rest)).map(|(key, _)| everywhere(key)).collect()
}

struct Setting<'a> {
    /// From the name to the value.
    written: &'a str,
    name: String,
    value: &'a str,
}

/// Assignments, arguments, flags and headers. The search begins at a word in the name, since that is quick to find.
fn settings(text: &str, quotes: Quotes) -> impl Iterator<Item = Setting<'_>> {
    let setting = pattern!(
        r#"((?i-u:key|token|secret|pass|pwd|bearer)[[:word:]]*)(?:\\?["']\]?)?((?::[ &]*[[:alpha:]]+)? *(?:=>?|:=?|<-|,) *| )(\\?["'])?([^\s"'`\\]{6,})"#
    );
    setting.captures_iter(text).filter_map(move |found| {
        let (word, value) = (found.get(1)?, found.get(4)?);
        let start =
            text[..word.start()].trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "_-".contains(it)).len();
        let name = &text[start..word.end()];
        let is_a_flag_or_header = name.starts_with("--") || name == "Bearer";
        let is_whole = found.get(3).is_some() && text[value.end()..].starts_with(['"', '\'', '\\']);
        let is_literal = is_whole || is_a_flag_or_header || (quotes == Quotes::Optional && found.get(3).is_none());
        let is_set = found[2] != *" " || is_a_flag_or_header;
        (is_literal && is_set).then(|| Setting {
            written: &text[start..value.end()],
            name: values::in_capitals(name),
            value: value.as_str(),
        })
    })
}

fn names_a_key(name: &str) -> bool {
    pattern!("(^|_)((API|ACCESS|SECRET)?KEY|TOKEN|SECRET|BEARER)[0-9]*(_|$)").is_match(name)
        && !pattern!("PUB|PAGE|NEXT|CACHE|SITE|GPG|ZOTERO|_(ID|ADDRESS|URL|FILE|PATH|NAME|HASH|SHA[0-9]*)$")
            .is_match(name)
}

/// An account on a blockchain, a path or a URL.
fn is_public(value: &str) -> bool {
    pattern!(r"^0x[[:xdigit:]]{40}$|://|^[~.]*/[a-z]+/|[${(<]").is_match(value)
}

fn could_be_a_password(value: &str) -> bool {
    let is_code_or_made_up =
        pattern!(r"^[$%~./]|[{(<|\[]|(?i-u:pass|pwd|secret|test|example|dummy|fake|change|your|xxx|\*\*\*)");
    let is_a_word = !value.contains(|it: char| it.is_ascii_digit() || "!@#$%^&*".contains(it));
    value.len() >= 6 && !is_a_word && !is_code_or_made_up.is_match(value)
}

/// Unlike a name in camel case, it has digits all over it, or changes case at every other letter.
fn is_random(value: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_mixed_up = |run: &str| {
        let stretches = || run.as_bytes().chunk_by(|one, other| kind(one) == kind(other));
        stretches().filter(|it| it[0].is_ascii_digit()).count() > 2 || stretches().count() * 5 > run.len() * 2
    };
    let is_a_uuid = pattern!("^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}$").is_match(value);
    let is_made_up = pattern!("(?i-u)example|xxxx|abcdefg|1234567|00000000").is_match(value);
    let mut runs = pattern!("[A-Za-z0-9]{16,}").find_iter(value).map(|run| run.as_str());
    value.len() >= 20 && !is_made_up && (is_a_uuid || runs.any(is_mixed_up))
}

#[cfg(test)]
mod tests {
    use super::super::{Masks, PLACEHOLDER};

    const KEY: &str = "8f14e45fceea167a5a36dedd4bea2543";

    fn shown(path: &str, file: &str) -> String {
        let mut text = file.to_owned();
        Masks::of(super::search_for(path.as_ref()).map_or_default(|search| search(file))).apply(&mut text);
        text.replace(PLACEHOLDER, "*")
    }

    #[test]
    fn secrets_are_hidden_as_people_paste_them() {
        let issued = format!("sk-proj-{KEY}");
        for (path, line, secret) in [
            ("a.py", "client = OpenAI(api_key='§')", KEY),
            ("a.py", "os.environ[\"HF_TOKEN\"] = \"§\"", KEY),
            ("a.py", "key = os.getenv('SHOP_API_KEY', '§')", KEY),
            ("a.py", "SECRET_KEY: str = '§'", KEY),
            ("a.py", "headers = {'Authorization': 'Bearer §'}", KEY),
            ("a.py", "connect(user='me', password='§')", "Tr0ub4dor&3"),
            ("a.py", "create_engine('postgresql://me:§@db/x')", "hunter22"),
            ("a.ipynb", r#""wandb.login(key=\"§\")\n","#, KEY),
            ("a.R", "api.key <- \"§\"", KEY),
            ("a.rs", "const API_KEY: &str = \"§\";", KEY),
            ("a.ts", "const mapsApiKey = '§';", "123e4567-e89b-12d3-a456-426614174999"),
            ("run.sh", "export PGPASSWORD=§", "hunter22"),
            ("run.sh", "tool --api-key § --fast", KEY),
            ("compose.yaml", "  MYSQL_ROOT_PASSWORD: §", "hunter22"),
            ("app/config.json", "{\"apiKey\": \"§\"}", KEY),
            ("tests/test_a.py", "Client('§')", &issued),
            ("README.md", "Use §.", &issued),
        ] {
            assert_eq!(shown(path, &line.replace('§', secret)), line.replace('§', "*"));
        }
    }

    #[test]
    fn code_is_left_alone() {
        let code = format!(
            "password = args.password1\nTOKEN_KEY = 'userAuthenticationTokenKey'\ntoken = fetchAccessTokenForUser2(x)\n\
             rules = {{'password': 'required|min:8'}}\nlabel = {{password: 'Passwort'}}\nkey = 'your-api-key-goes-here-123'\n\
             url = f'postgres://me:{{password}}@db'\nPUBLIC_KEY = '{KEY}'\ncommit = '{KEY}'\ncache_key = '{KEY}'\n\
             model = 'sk-learn-random-forest-classifier-v2'\nlow_pass = '0.25000'\nkey = 'sk-{}'\n\
             if 'BEGIN PRIVATE KEY-----' in certificateBundleText and '-----END' in it: pass\n\
             # the password hash2024 and a token {KEY}",
            "x".repeat(40)
        );
        assert_eq!(shown("a.py", &code), code);
        for (path, text) in [
            ("tests/login.py", "login(password='hunter22')".to_owned()),
            ("rows.json", format!("{{\"key\": \"{KEY}\"}}")),
            ("ci.yml", "password: ${{ secrets.PW1 }}\nkey: cargo-${{ hashFiles('a') }}\nDB_PASS: $DB_PASS1".to_owned()),
        ] {
            assert_eq!(shown(path, &text), text);
        }
    }
}
