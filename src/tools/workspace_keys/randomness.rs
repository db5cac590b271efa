//! Whether a text looks like a key. In a file of secrets a hint is enough; code needs more, being full of long names.

use crate::text::pattern;

pub fn has_a_random_run(text: &str) -> bool {
    random_runs(text).next().is_some()
}

pub fn random_runs(text: &str) -> impl Iterator<Item = &str> {
    pattern!("[A-Za-z0-9]{20,}").find_iter(text).map(|run| run.as_str()).filter(|run| is_mixed(run))
}

pub fn is_mixed(text: &str) -> bool {
    let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    kinds.into_iter().filter(|kind| text.as_bytes().iter().any(kind)).count() > 1
}

/// Unlike a name in camel case, it has digits all over it, or changes case at every other letter.
pub fn is_random(value: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_mixed_up = |run: &str| {
        let in_words: usize = pattern!("[A-Za-z][a-z]{3,}").find_iter(run).map(|word| word.len()).sum();
        let stretches = || run.as_bytes().chunk_by(|one, other| kind(one) == kind(other));
        stretches().filter(|it| it[0].is_ascii_digit()).count() > 2
            || (stretches().count() * 5 > run.len() * 2 && in_words * 3 < run.len() * 2)
    };
    let is_a_uuid = pattern!("^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){4}[[:xdigit:]]{8}$").is_match(value);
    let is_a_name_or_made_up = pattern!("Key|Token|Secret|(?i-u)example|xxxx|abcdefg|1234567|00000000").is_match(value);
    let mut runs = pattern!("[A-Za-z0-9]{16,}").find_iter(value).map(|run| run.as_str());
    value.len() >= 20 && !is_a_name_or_made_up && (is_a_uuid || runs.any(is_mixed_up))
}
