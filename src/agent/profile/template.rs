//! `{name}` in a profile's text. `{{name}}` is the text itself.

pub const IN_PROMPTS: [&str; 2] = ["date", "workspace"];
pub const IN_RULES: [&str; 2] = ["task", "files"];

/// The text before the next placeholder, its name, and the text after it.
fn next(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let name = text[at + 1..].split(|c: char| !c.is_ascii_lowercase()).next()?;
        let after = text[at + 1 + name.len()..].strip_prefix('}').filter(|_| !name.is_empty())?;
        Some((&text[..at], name, after))
    })
}

fn is_escaped(before: &str, after: &str) -> bool {
    before.ends_with('{') && after.starts_with('}')
}

pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let all = std::iter::successors(next(text), |(_, _, after)| next(after));
    all.filter(|(before, _, after)| !is_escaped(before, after)).map(|(_, name, _)| name)
}

/// In one pass, so that braces in a value stay as they are.
pub fn fill(mut text: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::new();
    while let Some((before, name, after)) = next(text) {
        let value = values.iter().find(|(known, _)| *known == name && !is_escaped(before, after));
        filled.extend([before, value.map_or(name, |(_, value)| value)]);
        text = after;
    }
    filled + text
}
