//! What TeX would obey of a file: no comments, verbatim text or switched-off passages.

use std::{collections::HashSet, ops::Range};

use super::cursor::Cursor;

const MAX_NAME_BYTES: usize = 40;
const LITERAL_ENVIRONMENTS: [&str; 10] = [
    "verbatim",
    "Verbatim",
    "BVerbatim",
    "lstlisting",
    "minted",
    "comment",
    "filecontents",
    "CCSXML",
    "alltt",
    "tcblisting",
];
const DEFINE_LITERALS: [&str; 5] =
    ["\\lstnewenvironment", "\\DefineVerbatimEnvironment", "\\newtcblisting", "\\NewTCBListing", "\\newminted"];
/// They begin with `if`, and take arguments in place of a `\fi`.
const NOT_CONDITIONALS: [&str; 8] =
    ["iff", "ifthenelse", "iftoggle", "ifbool", "ifdef", "ifundef", "ifdefempty", "ifstrequal"];

/// The author's own environments for verbatim text.
pub type Literals = HashSet<String>;

pub fn literals_in(live: &str) -> impl Iterator<Item = String> {
    let places = DEFINE_LITERALS.iter().flat_map(|command| live.match_indices(command).take(100));
    places.filter_map(|(at, command)| {
        let mut cursor = Cursor::new(&live[at + command.len()..]);
        let (option, name) = (cursor.option(), cursor.between('{', b'}', MAX_NAME_BYTES)?);
        Some(if command == "\\newminted" {
            option.map_or(format!("{name}code"), str::to_owned)
        } else {
            name.to_owned()
        })
    })
}

/// With every line where it was, and `\n` at its end.
pub fn live_text(source: &str, own: &Literals) -> String {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (mut live, mut cursor, mut kept) = (String::with_capacity(source.len()), Cursor::new(&source), 0);
    while let Some(found) = memchr::memchr2(b'\\', b'%', cursor.rest().as_bytes()) {
        let start = cursor.at + found;
        cursor.at = start + 1;
        let dead = match source.as_bytes()[start] {
            b'%' => Some(start..cursor.at + line_of(cursor.rest()).len()),
            _ => dead_after(&mut cursor, start, own),
        };
        if let Some(dead) = dead {
            live += &source[kept..dead.start];
            (kept, cursor.at) = (dead.end, dead.end);
            live.extend(source[dead].matches('\n'));
        }
    }
    live + &source[kept..]
}

fn line_of(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// Reads the command at `start`, and says what TeX would not obey of it and of what follows.
fn dead_after(cursor: &mut Cursor, start: usize, own: &Literals) -> Option<Range<usize>> {
    let text = cursor.text;
    match cursor.name() {
        name @ ("verb" | "lstinline" | "mintinline" | "url" | "href") => {
            cursor.at += usize::from(cursor.rest().starts_with('*'));
            let _language = match name {
                "lstinline" => cursor.option(),
                "mintinline" => cursor.option().and(None).or_else(|| cursor.between('{', b'}', 40)),
                _ => None,
            };
            let opening =
                cursor.rest().chars().next().filter(|mark| *mark == '{' || !matches!(name, "url" | "href"))?;
            let (inside, closing) = (cursor.at + opening.len_utf8(), if opening == '{' { '}' } else { opening });
            Some(
                start
                    ..text[inside..]
                        .find([closing, '\n'])
                        .map_or(text.len(), |at| text.ceil_char_boundary(inside + at + 1)),
            )
        }
        "begin" => {
            let mut body = cursor.clone();
            let name = body.between('{', b'}', MAX_NAME_BYTES)?;
            let stem = name.trim_end_matches('*');
            if !LITERAL_ENVIRONMENTS.contains(&stem) && !own.contains(stem) {
                return None;
            }
            let end = body.rest().find(&format!("\\end{{{name}}}")).map_or(text.len(), |length| body.at + length);
            // A listing has its label there.
            if name == "lstlisting" || (own.contains(stem) && body.rest().starts_with('[')) {
                body.option();
            }
            Some(body.at.min(end)..end)
        }
        // After `\let\ifdraft` it is a value.
        "iffalse"
            if !text[text.floor_char_boundary(start.saturating_sub(40))..start]
                .rsplit('\n')
                .next()?
                .contains("\\let") =>
        {
            Some(start..cursor.at + false_branch(cursor.rest()))
        }
        "if" if ["0\n", "0 ", " 0\n"].iter().any(|test| cursor.rest().starts_with(test)) => {
            Some(start..cursor.at + false_branch(cursor.rest()))
        }
        _ => None,
    }
}

fn false_branch(text: &str) -> usize {
    let (mut cursor, mut depth) = (Cursor::new(text), 0);
    while let Some(found) = memchr::memchr2(b'\\', b'%', cursor.rest().as_bytes()) {
        cursor.at += found + 1;
        if text.as_bytes()[cursor.at - 1] == b'%' {
            cursor.at += line_of(cursor.rest()).len();
            continue;
        }
        match cursor.name() {
            "fi" | "else" if depth == 0 => return cursor.at,
            "fi" => depth -= 1,
            name if name.starts_with("if") && !NOT_CONDITIONALS.contains(&name) => depth += 1,
            _ => {}
        }
    }
    text.len()
}
