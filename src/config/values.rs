//! Parsers of setting values. An error says what was expected.

use std::{ops::RangeInclusive, time::Duration};

use clap::ValueEnum;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pattern, Secret};

pub const SAMPLING_PARAMETERS: [&str; 3] = ["temperature", "top_p", "presence_penalty"];

type Parsed<T> = Result<T, String>;

fn expected(what: &str, text: &str) -> String {
    format!("expected {what}, found {text:?}")
}

pub fn optional<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Option<T>> {
    move |text| (!text.is_empty()).then(|| parse(text)).transpose()
}

pub fn list<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Vec<T>> {
    move |text| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(parse).collect()
}

pub fn word(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

pub fn path(text: &str) -> Parsed<std::path::PathBuf> {
    Ok(with_home(text.into()))
}

/// No shell has seen a path from a file or a program, and a folder named `~` is dangerous to remove.
pub fn with_home(path: std::path::PathBuf) -> std::path::PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path)
}

pub fn plain_name(text: &str) -> Parsed<String> {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        .then(|| text.to_owned())
        .ok_or_else(|| expected("letters, digits, `_` and `-`", text))
}

pub fn key(text: &str) -> Parsed<Secret> {
    let fits_a_header = text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    fits_a_header.then(|| Secret::new(text)).ok_or_else(|| "a key may hold only printable ASCII".to_owned())
}

pub fn hidden(text: &str) -> Parsed<Secret> {
    Ok(Secret::new(text))
}

pub fn url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
}

/// A whole number; `k` multiplies by 1024.
pub fn whole(range: RangeInclusive<u64>) -> impl Fn(&str) -> Parsed<u64> {
    move |text| {
        let (digits, unit) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1024));
        let number = digits.trim_end().replace('_', "").parse::<u64>().ok().and_then(|number| number.checked_mul(unit));
        let wanted = || expected(&format!("a whole number from {} to {}", range.start(), range.end()), text);
        number.filter(|number| range.contains(number)).ok_or_else(wanted)
    }
}

pub fn any_whole(text: &str) -> Parsed<u64> {
    whole(0..=1_000_000_000)(text)
}

pub fn count(text: &str) -> Parsed<u64> {
    whole(1..=1_000_000_000)(text)
}

pub fn number(range: RangeInclusive<f64>) -> impl Fn(&str) -> Parsed<f64> {
    move |text| {
        let wanted = || expected(&format!("a number from {} to {}", range.start(), range.end()), text);
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(wanted)
    }
}

pub fn seconds(text: &str) -> Parsed<Duration> {
    number(0.001..=1e9)(text).map(Duration::from_secs_f64)
}

pub fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(expected("true or false", text)),
    }
}

pub fn sampling_parameter(text: &str) -> Parsed<&'static str> {
    let known = SAMPLING_PARAMETERS.into_iter().find(|name| name.eq_ignore_ascii_case(text));
    known.ok_or_else(|| expected(&format!("one of {}", SAMPLING_PARAMETERS.join(", ")), text))
}

pub fn amount(text: &str) -> Parsed<f64> {
    number(0.0..=1e9)(text)
}

pub fn pattern(text: &str) -> Parsed<Pattern> {
    Pattern::try_from(text.to_owned()).map_err(|error| error.to_string())
}

pub fn choice<T: ValueEnum>(text: &str) -> Parsed<T> {
    let is_named = |value: &&T| value.to_possible_value().is_some_and(|name| name.matches(text, true));
    T::value_variants().iter().find(is_named).cloned().ok_or_else(|| expected(&choices::<T>(), text))
}

pub fn choices<T: ValueEnum>() -> String {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    let names: Vec<_> = values.map(|it| it.get_name().to_owned()).collect();
    let (last, others) = names.split_last().expect("a choice has values");
    format!("{} or {last}", others.join(", "))
}

#[derive(Clone, Debug, PartialEq, ValueEnum)]
pub enum MinerUMode {
    Fallback,
    Always,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum VotingMethod {
    Vote,
    Verifier,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum PageReader {
    Jina,
    ScrapeDo,
}
