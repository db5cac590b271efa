//! Finding papers, and writing BibTeX from nothing but their records.

use std::{fmt::Write, time::Duration};

use serde_json::{Value, json};

use crate::{
    message::Object,
    tools::mcp,
    web::{Paper, Sought, Web, from_semantic_scholar},
};

const ASTA_PATIENCE: Duration = Duration::from_secs(60);
const MAX_PAPERS: usize = 10;
const MAX_AUTHORS: usize = 30;
const SMALL_WORDS: [&str; 12] = ["a", "an", "the", "on", "of", "in", "to", "for", "and", "is", "are", "towards"];
const MEETINGS: [&str; 5] = ["conference", "proceedings", "workshop", "symposium", "meeting"];

pub struct Findings {
    pub papers: Vec<Paper>,
    pub source: &'static str,
    /// Of the services that did not answer.
    pub failures: Vec<String>,
}

/// ASTA if there is a key for it; else, or if it fails, the open libraries. An error means that nothing answered.
pub async fn search(web: &Web, asta: Option<&mcp::Service>, query: &str) -> Result<Findings, String> {
    let mut failures = Vec::new();
    if let Some(asta) = asta {
        match ask_asta(asta, query).await {
            Ok(papers) => return Ok(Findings { papers, source: "asta", failures }),
            Err(why) if why.to_lowercase().contains("title match not found") => {}
            Err(why) => failures.push(format!("ASTA failed: {}", crate::text::excerpt(&why, 300))),
        }
    }
    let found = web.find_papers(query, Sought::Records).await;
    failures
        .extend(found.as_ref().map_or_else(|all| &all[..], |found| &found.failures).iter().map(ToString::to_string));
    match found {
        Ok(found) => Ok(Findings { papers: found.items.clone(), source: "open libraries", failures }),
        Err(_) => Err(failures.join(". ")),
    }
}

async fn ask_asta(asta: &mcp::Service, query: &str) -> Result<Vec<Paper>, String> {
    let (tool, arguments) = match query.strip_circumfix('"', '"') {
        Some(title) => ("search_paper_by_title", vec![("title", json!(title))]),
        None => ("search_papers_by_relevance", vec![("keyword", json!(query)), ("limit", json!(MAX_PAPERS))]),
    };
    let fields = ("fields", json!("title,abstract,year,venue,citationCount,authors,externalIds,url"));
    let arguments: Object =
        arguments.into_iter().chain([fields]).map(|(name, value)| (name.to_owned(), value)).collect();
    let results = asta.call(tool, arguments, ASTA_PATIENCE).await?;
    let records = results.iter().flat_map(|result| {
        let inner = ["result", "data"].iter().fold(result, |value, name| value.get(name).unwrap_or(value));
        inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice)
    });
    Ok(records.map(from_semantic_scholar).filter(|paper| !paper.title.is_empty()).take(MAX_PAPERS).collect())
}

/// Lower-case ASCII words, from any script.
pub fn folded_words(text: &str) -> Vec<String> {
    let ascii = deunicode::deunicode(text).to_lowercase();
    ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Surname, year and the title's first word.
pub fn key_of(paper: &Paper) -> String {
    let surname =
        paper.authors.first().and_then(|name| name.split_whitespace().last()).map(|name| folded_words(name).concat());
    let word = folded_words(&paper.title).into_iter().find(|word| !SMALL_WORDS.contains(&&**word));
    [surname, paper.year.map(|year| year.to_string()), word].into_iter().flatten().collect()
}

/// A record's text must not become commands in the paper.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' => format!("\\{c}"),
        '^' | '~' => format!("\\{c}{{}}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '{' | '}' => String::new(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn bibtex(key: &str, paper: &Paper) -> String {
    let lower = paper.venue.to_lowercase();
    let (kind, venue) = match () {
        () if lower.is_empty() || lower.contains("arxiv") => ("misc", None),
        () if MEETINGS.iter().any(|word| lower.contains(word)) => ("inproceedings", Some("booktitle")),
        () => ("article", Some("journal")),
    };
    let name = |name: &String| if name.contains(" and ") { format!("{{{}}}", escaped(name)) } else { escaped(name) };
    let more = (paper.authors.len() > MAX_AUTHORS).then(|| "others".to_owned());
    let verbatim = |text: &str| text.replace(|c: char| "{}\\".contains(c) || c.is_whitespace(), "");
    // Styles lower a title's case, which would spoil a name such as BERT.
    let guarded = |word: &str| {
        let tex = with_exponents(word);
        if word.chars().skip(1).any(char::is_uppercase) { format!("{{{tex}}}") } else { tex }
    };
    let fields = [
        (Some("title"), paper.title.split(' ').map(guarded).collect::<Vec<_>>().join(" ")),
        (
            Some("author"),
            paper.authors.iter().take(MAX_AUTHORS).map(name).chain(more).collect::<Vec<_>>().join(" and "),
        ),
        (venue, escaped(&paper.venue)),
        (Some("year"), paper.year.map(|year| year.to_string()).unwrap_or_default()),
        (Some("doi"), verbatim(&paper.doi)),
        (Some("eprint"), verbatim(&paper.arxiv)),
        ((!paper.arxiv.is_empty()).then_some("archivePrefix"), "arXiv".to_owned()),
    ];
    let mut entry = format!("@{kind}{{{key},\n");
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        name.iter().for_each(|name| _ = writeln!(entry, "  {name} = {{{value}}},"));
    }
    entry + "}"
}

fn with_exponents(word: &str) -> String {
    let found = crate::text::pattern!(r"^(.*?)\^(?:\{([^{}]*)\}|([^{]))(.*)").captures(word);
    found.map_or_else(
        || escaped(word),
        |found| {
            let (_, [before, exponent, rest]) = found.extract();
            format!(r"{}\textsuperscript{{{}}}{}", escaped(before), escaped(exponent), with_exponents(rest))
        },
    )
}

/// As the panel's cards have it.
pub fn card(paper: &Paper, key: &str, source: &str) -> Value {
    let authors: Vec<_> =
        paper.authors.iter().take(MAX_AUTHORS).map(|name| json!({"name": name, "affiliation": ""})).collect();
    let url =
        Some(paper.url()).filter(|url| url.starts_with("https://") || url.starts_with("http://")).unwrap_or_default();
    json!({
        "paper_id": if url.is_empty() { key } else { &url },
        "title": paper.title,
        "authors": authors,
        "year": paper.year.unwrap_or_default(),
        "abstract": paper.summary,
        "venue": paper.venue,
        "citation_count": paper.citations.unwrap_or_default(),
        "doi": paper.doi,
        "arxiv_id": paper.arxiv,
        "url": url,
        "source": source,
        "cite_key": key,
    })
}
