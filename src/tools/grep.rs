use std::{io, path::Path, sync::Arc};

use globset::GlobSet;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Called, Effect, Tool, ToolContext, ToolError, glob, mistake, result_chars, text_file::Abortable};
use crate::{
    text::head,
    workspace::{Intent, PathError, Place},
};

/// A line is searched whole, so this bounds the memory. Its line feed needs one more byte.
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
    let names = arguments.glob.as_deref().filter(|names| !names.is_empty());
    let names = names.map(|names| Names::new(names, &context.workspace.folders.root)).transpose()?;
    let start = context.workspace.locate(arguments.path.as_deref().unwrap_or(""), Intent::Read)?;
    let is_folder = start.is_folder()?;
    // A file that is asked for by name is searched whatever it holds, since a crash can leave NULs in a log.
    let binary = if is_folder { BinaryDetection::quit(0) } else { BinaryDetection::convert(0) };
    let mut searcher = SearcherBuilder::new().binary_detection(binary).heap_limit(Some(MAX_LINE_BYTES + 1)).build();
    let matcher = compile(arguments)?;
    let mut findings = Findings {
        matches_left: arguments.max_results.filter(|most| *most > 0).unwrap_or(100),
        max_chars: result_chars(arguments.max_chars),
        ..Findings::default()
    };
    let mut search = |place: &Place, name: &Place, findings: &mut Findings| {
        let file = Abortable(place.open()?, abandoned);
        findings.files += 1;
        searcher
            .search_reader(&matcher, file, InFile { findings, name, matcher: &matcher })
            .map_err(|error| place.explain(in_plain_words(error)))
    };

    if !is_folder {
        search(&start, &start, &mut findings)?;
    }
    for found in start.walk(usize::MAX).take_while(|_| is_folder && !abandoned.is_cancelled()) {
        let searched = match found.fault {
            Some(fault) => Err(found.place.explain(fault)),
            None if found.is_folder
                || names.as_ref().is_some_and(|names| !names.admit(found.subpath(), &found.place)) =>
            {
                Ok(())
            }
            // A link to a file counts if it leads somewhere that may be read.
            None if found.is_link => context
                .workspace
                .locate(&found.place.shown(), Intent::Read)
                .and_then(|target| search(&target, &found.place, &mut findings)),
            None => search(&found.place, &found.place, &mut findings),
        };
        match searched {
            Ok(()) | Err(PathError::Special(_) | PathError::Missing { .. }) => {}
            Err(PathError::Folder { .. }) => {
                findings.skip(|| format!("`{}` is a link to a folder.", found.place.shown()))
            }
            Err(fault) => findings.skip(|| fault.to_string()),
        }
        if findings.is_full {
            break;
        }
    }
    Ok(findings.report(arguments).into())
}

/// Which files to search.
struct Names {
    globs: GlobSet,
    /// As after ripgrep's `!`, which models know.
    excludes: bool,
    has_folders: bool,
}

impl Names {
    fn new(given: &str, workspace: &Path) -> Result<Self, ToolError> {
        if given.replace(' ', "").contains(",!") {
            return mistake("`glob` either chooses files or, after `!`, leaves them out. Narrow `path` for the rest.");
        }
        let names = Path::new(given.trim_prefix("!"));
        let names = names.strip_prefix(workspace).unwrap_or(names).to_string_lossy();
        let names = names.trim_prefix("./").trim_matches('/');
        let is_a_list = !names.contains('{') && names.contains(',') && names.split(',').all(|it| it.contains('*'));
        let names = if is_a_list { &format!("{{{}}}", names.replace(", ", ",")) } else { names };
        let globs = glob::compile(&format!("**/{names}"))?;
        Ok(Self { globs, excludes: given.starts_with('!'), has_folders: names.contains('/') })
    }

    /// Folders in the pattern may count from the workspace, and not from where the search starts.
    fn admit(&self, below_start: &Path, file: &Place) -> bool {
        let is_named = self.globs.is_match(below_start) || (self.has_folders && self.globs.is_match(file.shown()));
        let mut folders = below_start.ancestors().skip(1).take_while(|folder| !folder.is_empty());
        if self.excludes { !is_named && !folders.any(|folder| self.globs.is_match(folder)) } else { is_named }
    }
}

fn compile(arguments: &Arguments) -> Result<RegexMatcher, ToolError> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(!arguments.case_sensitive).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.build(&arguments.pattern).or_else(|error| {
        let advice = "Put a backslash before any of ()[]{}.*+?|^$ that is meant literally.";
        mistake(format!("Bad pattern: {}\n{advice}", head(&error.to_string(), 600)))
    })
}

#[derive(Default)]
struct Findings {
    text: String,
    matches_left: usize,
    max_chars: usize,
    is_full: bool,
    files: usize,
    skipped: usize,
    first_skipped: Option<String>,
}

impl Findings {
    fn skip(&mut self, why: impl FnOnce() -> String) {
        self.skipped += 1;
        self.first_skipped.get_or_insert_with(why);
    }

    fn report(self, arguments: &Arguments) -> String {
        let mut text = match self.text {
            text if self.is_full => text + "[More lines match. Narrow the search, or raise max_results and max_chars.]",
            text if !text.is_empty() => text,
            _ if self.files == 0 && arguments.glob.is_some() => {
                "No file matches `glob`. Give a name such as `*.py`.".to_owned()
            }
            _ if arguments.pattern.is_ascii() => format!("No match in {} file(s).", self.files),
            _ => format!("No match in {} file(s). Only UTF-8 and UTF-16 files can match non-ASCII text.", self.files),
        };
        text.extend(
            self.first_skipped
                .map(|why| format!("\n[{} path(s) could not be searched. The first: {why}]", self.skipped)),
        );
        text
    }
}

struct InFile<'a> {
    findings: &'a mut Findings,
    name: &'a Place<'a>,
    matcher: &'a RegexMatcher,
}

impl Sink for InFile<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let (findings, line) = (&mut *self.findings, found.bytes());
        let at = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let row = format!(
            "{}:{}: {}\n",
            self.name.shown(),
            found.line_number().unwrap_or_default(),
            around(line.trim_ascii_end(), at)
        );
        findings.is_full = findings.matches_left == 0
            || (!findings.text.is_empty() && findings.text.len() + row.len() > findings.max_chars);
        if !findings.is_full {
            findings.matches_left -= 1;
            findings.text += &row;
        }
        Ok(!findings.is_full)
    }

    fn binary_data(&mut self, searcher: &Searcher, _: u64) -> io::Result<bool> {
        if searcher.binary_detection().quit_byte().is_some() {
            self.findings.skip(|| format!("`{}` is binary; give it as `path` to search it anyway.", self.name.shown()));
        }
        Ok(true)
    }
}

/// The searcher tells of a full buffer only by its wording.
fn in_plain_words(error: io::Error) -> io::Error {
    match error.to_string().contains("allocation limit") {
        true => io::Error::other("it has a line of over 32 MiB, which only a command can search."),
        false => error,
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
