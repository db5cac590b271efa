//! Writing our own JSON, and reading it back from disk or out of a model's words.

use std::{borrow::Cow, io};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// Why a call is refused if it has a long integer.
pub const LONG_INTEGER: &str = "an integer beyond 64 bits would be rounded, so send its digits as a string, or give it \
                                an exponent if it need not be exact";

/// Serialises one of our own types, none of which can fail to.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("our types have string keys and infallible serialisers")
}

/// The JSON objects of this type in a model's reply, where they may stand in a code fence or among words.
pub fn objects_in<T: DeserializeOwned>(reply: &str) -> impl Iterator<Item = T> {
    reply
        .match_indices('{')
        .take(20)
        .filter_map(|(at, _)| serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok())
}

/// Nothing, unless it is an array.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// About how many values a JSON text has within it, found without the memory that parsing them would take.
pub fn values_in(text: &str) -> usize {
    let (mut count, mut is_quoted, mut bytes) = (0, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// Whether a JSON or JSON5 text has an integer that parsing would round. Once parsed, it looks like any other float.
pub fn has_long_integer(text: &str) -> bool {
    long_integers(text).next().is_some()
}

/// Where nobody can be asked to send them as strings.
pub fn with_long_integers_quoted(text: &str) -> Cow<'_, str> {
    let (mut quoted, mut done) = (String::new(), 0);
    for digits in long_integers(text) {
        let start = digits.as_ptr().addr() - text.as_ptr().addr();
        quoted.extend([&text[done..start], "\"", digits, "\""]);
        done = start + digits.len();
    }
    if done == 0 { text.into() } else { (quoted + &text[done..]).into() }
}

fn long_integers(text: &str) -> impl Iterator<Item = &str> {
    let is_long = |word: &&str| {
        let digits = word.trim_prefix('-');
        let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_integer && word.parse::<i64>().is_err() && word.parse::<u64>().is_err()
    };
    let (mut quote, mut is_escaped) = (None, false);
    // Every character of a string counts as a gap between words.
    let is_gap = move |character: char| {
        match quote {
            Some(_) if is_escaped => is_escaped = false,
            Some(open) => (quote, is_escaped) = (quote.filter(|_| character != open), character == '\\'),
            None => quote = Some(character).filter(|it| matches!(it, '"' | '\'')),
        }
        quote.is_some() || !(character.is_ascii_alphanumeric() || matches!(character, '.' | '-' | '+'))
    };
    text.split(is_gap).filter(is_long)
}

/// About how much memory it takes.
pub fn held_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(held_bytes).sum(),
            Value::Object(fields) => held_by_fields(fields),
            _ => 0,
        }
}

pub fn held_by_fields(fields: &Map<String, Value>) -> usize {
    fields.iter().map(|(name, value)| size_of::<String>() + name.len() + held_bytes(value)).sum()
}

/// A stored object. Its `version` is read first, since a later one may have another shape.
pub fn versioned<T: DeserializeOwned>(bytes: &[u8], newest: u64) -> io::Result<T> {
    #[derive(Deserialize)]
    struct Stamp {
        version: u64,
    }
    if serde_json::from_slice::<Stamp>(bytes).is_ok_and(|stamp| stamp.version > newest) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "a newer Rhea wrote it"));
    }
    Ok(serde_json::from_slice(bytes)?)
}
