use std::{fmt::Write, io, sync::Arc};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Called, Effect, Tool, ToolContext, glob, mistake, result_chars, text_file::Abortable};
use crate::{
    message::head,
    workspace::{Intent, PathError, Place},
};

/// A line is searched whole, so this bounds the memory.
const MAX_LINE_BYTES: usize = 32 << 20;
const SHOWN_LINE_CHARS: usize = 400;

pub struct Grep;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Regular expression
    pattern: String,
    /// File or folder
    path: Option<String>,
    /// Only files such as `*.py`
    glob: Option<String>,
    #[serde(default)]
    case_sensitive: bool,
    max_results: Option<usize>,
    max_chars: Option<usize>,
}

impl Tool for Grep {
    const NAME: &str = "Grep";
    const DESCRIPTION: &str = "Find matching lines in text files.";
    const EFFECT: Effect = Effect::Reads;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        context.blocking(move |context, abandoned| grep(&arguments, context, abandoned)).await
    }
}

fn grep(arguments: &Arguments, context: &ToolContext, abandoned: &CancellationToken) -> Called {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(!arguments.case_sensitive).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    let matcher = builder.build(&arguments.pattern).or_else(|error| {
        mistake(format!(
            "Bad pattern: {}\nPut a backslash before any of ()[]{{}}.*+?|^$ that is meant literally.",
            head(&error.to_string(), 600)
        ))
    })?;
    let names = arguments.glob.as_deref().filter(|names| !names.is_empty());
    let names = names.map(|names| glob::compile(&format!("**/{}", names.trim_start_matches("./")))).transpose()?;
    let mut search = Search {
        searcher: SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .build(),
        matcher,
        abandoned,
        matches_left: arguments.max_results.filter(|most| *most > 0).unwrap_or(100),
        max_chars: result_chars(arguments.max_chars),
        text: String::new(),
        is_full: false,
    };

    let start = context.workspace.locate(arguments.path.as_deref().unwrap_or(""), Intent::Read)?;
    let (mut searched, mut unread, mut first_fault) = (0, 0, None);
    if start.is_folder()? {
        let everything = start.walk(usize::MAX).take_while(|_| !abandoned.is_cancelled());
        for found in everything.filter(|found| names.as_ref().is_none_or(|names| names.is_match(found.subpath()))) {
            // A link to a file counts if it leads somewhere that may be read.
            let target = found.is_link.then(|| context.workspace.locate(&found.place.shown(), Intent::Read).ok());
            let place = target.as_ref().map_or(Some(&found.place), Option::as_ref).filter(|_| !found.is_folder);
            match place.map(|place| search.file(place, &found.place)) {
                Some(Ok(())) => searched += 1,
                Some(Err(fault @ PathError::Io { .. })) => {
                    (unread, first_fault) = (unread + 1, first_fault.or(Some(fault)))
                }
                _ => {}
            }
            if search.is_full {
                break;
            }
        }
    } else {
        search.file(&start, &start)?;
        searched = 1;
    }

    let mut text = search.text;
    if search.is_full {
        text += "[More lines match. Narrow the search, or raise max_results and max_chars.]";
    } else if text.is_empty() {
        text = format!("No match in {searched} file(s).");
    }
    if let Some(fault) = first_fault {
        let _ = write!(text, "\n[{unread} file(s) could not be searched, such as {fault}]");
    }
    Ok(text.into())
}

struct Search<'a> {
    searcher: Searcher,
    matcher: RegexMatcher,
    abandoned: &'a CancellationToken,
    matches_left: usize,
    max_chars: usize,
    text: String,
    is_full: bool,
}

impl Search<'_> {
    fn file(&mut self, place: &Place, name: &Place) -> Result<(), PathError> {
        let file = Abortable(place.open()?, self.abandoned);
        let on_match = |number: u64, line: &[u8]| -> io::Result<bool> {
            let at = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
            let row = format!("{}:{number}: {}\n", name.shown(), around(line.trim_ascii_end(), at));
            self.is_full =
                self.matches_left == 0 || (!self.text.is_empty() && self.text.len() + row.len() > self.max_chars);
            if !self.is_full {
                self.matches_left -= 1;
                self.text += &row;
            }
            Ok(!self.is_full)
        };
        self.searcher.search_reader(&self.matcher, file, sinks::Bytes(on_match)).map_err(|error| place.explain(error))
    }
}

/// The line, or of a long one the part around byte `at`.
fn around(line: &[u8], at: usize) -> String {
    let is_inside_character = |byte: &u8| byte & 0xC0 == 0x80;
    let mut start =
        if line.len() <= SHOWN_LINE_CHARS { 0 } else { at.min(line.len()).saturating_sub(SHOWN_LINE_CHARS / 4) };
    start += line[start..].iter().take_while(|byte| start > 0 && is_inside_character(byte)).count();
    let part = String::from_utf8_lossy(&line[start..line.len().min(start + 5 * SHOWN_LINE_CHARS)]);
    let shown = head(&part, SHOWN_LINE_CHARS);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", mark(start > 0), mark(shown.len() < part.len()))
}
