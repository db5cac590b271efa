//! What is secret in source code, notebooks, notes and settings.
//!
//! Code is full of names such as `password` that hold none, so only a literal value that looks the part counts.

use std::path::Path;

use super::{Mask, PLACEHOLDER, Search, everywhere, randomness::is_random, values};
use crate::text::pattern;

const MAX_NAME_BYTES: usize = 100;

/// How to search a file, if it is of a kind that people paste keys into. The path is from the workspace.
pub fn search_for(path: &Path) -> Option<Search> {
    let name = path.file_name()?.to_str()?;
    let code = pattern!(
        r"(?i-u)\.(py|ipynb|r|rmd|qmd|jl|m|do|sas|[cm]?[jt]sx?|vue|rb|php|pl|go|rs|java|kt|scala|cs|swift|c|cpp|h|lua|sql|tf|ps1)$"
    );
    let settings = pattern!(
        r"(?i-u)\.(sh|bash|zsh|bat|slurm|sbatch|ya?ml|toml|ini|cfg|conf|properties|tfvars|md|renviron|rprofile|bashrc|zshrc)$|^(makefile|dockerfile)|(config|settings|mcp|keys?|tokens?)[a-z._-]*\.(json|txt)$"
    );
    let is_made_up = pattern!(
        r"(?i-u)(^|/)(_*tests?_*|testdata|fixtures|locales?)/|(^|/)test_|_test\.(go|py)$|\.(test|spec|example|sample)\."
    );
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
    let bodies = super::private_keys(text).filter(|(line, _)| is_random(line));
    let alone = Some(text.trim()).filter(|it| pattern!(r"^[[:word:].+/=-]+$").is_match(it) && is_random(it));
    let keys = issued_keys(text).into_iter().chain(bodies).chain(named_keys(text).chain(alone).map(everywhere));
    keys.chain(passwords_in_addresses(text)).chain(named_passwords(text, quotes)).collect()
}

/// Those that their issuers mark with a prefix.
fn issued_keys(text: &str) -> Vec<Mask> {
    let key = pattern!(
        r"(?-u)\b(?:sk-|[sr]k_(?:live|test)_|gh[opsur]_|github_pat_|glpat-|hf_|xox[abprs]-|AIza|npm_|pypi-|gsk_|xai-|tvly-|jina_|r8_|pplx-)([\w-]{24,})"
    );
    let keys = key.captures_iter(text).map(|found| found.extract());
    keys.filter(|(_, [rest])| is_random(rest)).map(|(key, _)| everywhere(key)).collect()
}

/// Random values after a name, however the language joins the two.
fn named_keys(text: &str) -> impl Iterator<Item = &str> {
    let named = pattern!(
        r#"(?-u)(?<word>(?i:key|token|secret|bearer|login)\w*)(?:[\s"'\]=:(<>,&-]|(?u:\xA0)|\\[n"]|str\b|[Ss]tring\b)+(?<value>[\w+/.~-]{20,}=*)"#
    );
    named.captures_iter(text).filter_map(|found| {
        let (word, value) = (found.name("word")?, found.name("value")?.as_str().trim_end_matches('.'));
        let name = values::in_capitals(&text[start_of_name(text, word.start())..word.end()]);
        let opens_something = pattern!(
            "(^|_)((API|ACCESS|SECRET|PRIVATE|AUTH|APP|SUBSCRIPTION)_?KEY|TOKEN|SECRET|BEARER|LOGIN)[0-9]*(_|$)"
        );
        // Rows, files and datasets have keys too.
        let may_be_a_key = pattern!("(^|_)KEY[0-9]*$").is_match(&name) && !value.contains(['/', '.', '-']);
        let is_public = pattern!("PUB|PAGE|NEXT|CACHE|SITE|GPG|DATA|_(ID|ADDRESS|URL|FILE|PATH|NAME|HASH|SHA[0-9]*)$")
            .is_match(&name)
            || pattern!(r"^0x[[:xdigit:]]{40}$|^[~.]*/[a-z]+/").is_match(value);
        ((opens_something.is_match(&name) || may_be_a_key) && !is_public && is_random(value)).then_some(value)
    })
}

/// In URLs and connection strings.
fn passwords_in_addresses(text: &str) -> impl Iterator<Item = Mask> {
    let in_urls = pattern!(r#"(://[^\s/:@"']*:([^\s/"']+)@)"#).captures_iter(text);
    let in_strings =
        pattern!(r#"(?i-u:host|dbname|user|uid|server|database)=[^\s;,"']+[; ]+((?i-u:password|pwd)=([^\s;,"'\\]+))"#);
    let found = in_urls.chain(in_strings.captures_iter(text)).map(|found| found.extract().1);
    found
        .filter(|[_, password]| could_be_a_password(password))
        .flat_map(|[written, _]| values::masks(written, "", written))
}

/// Assignments, arguments, flags and the defaults of `getenv`.
fn named_passwords(text: &str, quotes: Quotes) -> impl Iterator<Item = Mask> {
    let named = pattern!(
        r#"(?<word>(?i-u:pass|pwd)[[:word:]]*)(?:\\?["']\]?)?(?<joint>(?::[ &]*[[:alpha:]]+)?[ \t\xA0]*(?:=>?|:=?|<-|,)[ \t\xA0]*| )(?<quote>\\?["'])?(?<value>[^\s"'`\\]{6,})"#
    );
    // A filter, a test and a reading each have a pass too.
    let names_one = pattern!(
        "(PASS(WORD|WD|PHRASE)|(^|_)PWD|(DB|SQL|PG|REDIS|MONGO|SMTP|MAIL|FTP|SSH|PROXY|USER|ADMIN|ROOT|AUTH|LOGIN)_?PASS)$"
    );
    let found = named.captures_iter(text).filter_map(move |found| {
        let (word, value) = (found.name("word")?, found.name("value")?);
        let start = start_of_name(text, word.start());
        let (name, is_a_flag) = (values::in_capitals(&text[start..word.end()]), text[start..].starts_with("--"));
        let is_assigned = match found["joint"].trim() {
            "" => is_a_flag,
            "," => ["getenv(", "environ.get("]
                .iter()
                .any(|it| text[..start].trim_end_matches(['"', '\'', '\\']).ends_with(it)),
            _ => true,
        };
        let is_literal = match found.name("quote") {
            Some(quote) => text[value.end()..].starts_with(quote.as_str()),
            None => (is_a_flag || quotes == Quotes::Optional) && !value.as_str().contains(['(', '$']),
        };
        (names_one.is_match(&name) && is_assigned && is_literal && could_be_a_password(value.as_str()))
            .then(|| (&text[start..value.end()], value.as_str()))
    });
    found.flat_map(|(written, value)| {
        // As a program prints its settings, or a notebook's cell.
        let quoted = ['"', '\''].map(|mark| (format!("{mark}{value}{mark}"), format!("{mark}{PLACEHOLDER}{mark}")));
        values::masks(written, "PASSWORD", value).into_iter().chain(quoted)
    })
}

/// The patterns begin at a word within the name, since that is quick to find.
fn start_of_name(text: &str, within: usize) -> usize {
    let before = text.as_bytes()[..within].iter().rev().take(MAX_NAME_BYTES);
    within - before.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count()
}

fn could_be_a_password(value: &str) -> bool {
    let is_code_or_made_up = pattern!(
        r"^([%~./#]|\$([A-Z_0-9]+$|\())|[{<|\[]|(?i-u:^test|pass|pwd|secret|example|dummy|fake|change_?me|your|xxx|\*\*\*)"
    );
    let is_a_word = !value.contains(|it: char| it.is_ascii_digit() || "!@#$%^&*".contains(it));
    value.len() >= 6 && !is_a_word && !is_code_or_made_up.is_match(value)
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
            ("a.py", "get('https://api.test/?apikey=§&q=1')", KEY),
            ("mass_spec.py", "API_KEY = (\n    \"§\"\n)", KEY),
            ("a.py", "connect('host=db password=§ port=1')", "Winter27x"),
            ("a.py", "connect('UID=me;PWD=§;')", "Winter27x"),
            ("a.py", "pwd = '§'", "$Latest(26)!"),
            ("a.py", "os.getenv('DB_PASS', '§')", "Winter27x"),
            ("t_test.R", "census_api_key(\"§\")", KEY),
            ("run.sh", "wandb login §; echo ${K_TOKEN:-§}", KEY),
            ("token.txt", "§\n", KEY),
            ("a.ini", "api_key\u{a0}= §", KEY),
            ("a.ini", "password\t=\u{a0}§", "hunter22"),
            ("a.R", "api.key <- \"§\"", KEY),
            ("a.rs", "const API_KEY: &str = \"§\";", KEY),
            ("a.ts", "const mapsApiKey = '§';", "123e4567-e89b-12d3-a456-426614174999"),
            ("run.sh", "export PGPASSWORD=§", "hunter22"),
            ("run.sh", "tool --api-key § --fast", KEY),
            ("compose.yaml", "  MYSQL_ROOT_PASSWORD: §", "hunter22"),
            ("app/config.json", "{\"apiKey\": \"§\"}", KEY),
            ("tests/test_a.py", "Client('§')", &issued),
            ("tests/README.md", "Use §.", &issued),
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
             colours = {{'pass': '#2ca02c'}}\nisin(['PASS', 'LowQ30', 'password', 'address1'])\n\
             dataset_key = '7ddf754f-d193-4cc9-b351-99906754a03b'\nkey = 'raw/{KEY}.parquet'\nisinstance(key, ed25519.Ed25519PrivateKey)\n# the password hash2024",
            "x".repeat(40)
        );
        assert_eq!(shown("a.py", &code), code);
        for (path, text) in [
            ("tests/login.py", "login(password='hunter22')".to_owned()),
            ("a.yaml", "band_pass: 0.5-40\nfirst_pass: bwa-mem2\nSecond pass: 2024-03-01".to_owned()),
            ("rows.json", format!("{{\"key\": \"{KEY}\"}}")),
            ("ci.yml", "password: ${{ secrets.PW1 }}\nkey: cargo-${{ hashFiles('a') }}\nDB_PASS: $DB_PASS1".to_owned()),
        ] {
            assert_eq!(shown(path, &text), text);
        }
    }
}
