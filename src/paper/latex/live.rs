//! What TeX would obey of a file: no comments, verbatim text or switched-off passages.

use super::cursor::Cursor;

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
/// They begin with `if`, and take arguments in place of a `\fi`.
const NOT_CONDITIONALS: [&str; 8] =
    ["iff", "ifthenelse", "iftoggle", "ifbool", "ifdef", "ifundef", "ifdefempty", "ifstrequal"];

/// With every line where it was, and `\n` at its end.
pub fn live_text(source: &str) -> String {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (mut live, mut cursor, mut kept) = (String::with_capacity(source.len()), Cursor::new(&source), 0);
    while let Some(found) = memchr::memchr2(b'\\', b'%', cursor.rest().as_bytes()) {
        let start = cursor.at + found;
        cursor.at = start + 1;
        let dead = if source.as_bytes()[start] == b'%' {
            Some(line_of(cursor.rest()).len())
        } else {
            dead_after(&mut cursor, start)
        };
        if let Some(length) = dead {
            cursor.at += length;
            live += &source[kept..start];
            live.extend(source[start..cursor.at].matches('\n'));
            kept = cursor.at;
        }
    }
    live + &source[kept..]
}

fn line_of(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// Reads a command. If TeX would not obey what follows, says how much more of that there is.
fn dead_after(cursor: &mut Cursor, start: usize) -> Option<usize> {
    match cursor.name() {
        name @ ("verb" | "lstinline" | "mintinline" | "url" | "href") => {
            let mut rest = cursor.rest().trim_start_matches('*');
            if let Some(closing) = [('[', ']'), ('{', '}')].iter().find(|(opening, _)| {
                rest.starts_with(*opening) && name == if *opening == '[' { "lstinline" } else { "mintinline" }
            }) {
                rest = rest.split_once(closing.1).map_or("", |(_, after)| after);
            }
            let opening = rest.chars().next().filter(|mark| *mark == '{' || !matches!(name, "url" | "href"))?;
            let (inside, closing) = (&rest[opening.len_utf8()..], if opening == '{' { '}' } else { opening });
            let end = inside.find([closing, '\n']).map_or(inside.len(), |at| inside.ceil_char_boundary(at + 1));
            Some(cursor.rest().len() - inside.len() + end)
        }
        "begin" => {
            let name = cursor
                .clone()
                .between('{', b'}', 20)
                .filter(|name| LITERAL_ENVIRONMENTS.contains(&name.trim_end_matches('*')))?;
            let end = format!("\\end{{{name}}}");
            Some(cursor.rest().find(&end).map_or(cursor.rest().len(), |at| at + end.len()))
        }
        // After `\let\ifdraft` it is a value.
        "iffalse"
            if !cursor.text[cursor.text.floor_char_boundary(start.saturating_sub(40))..start]
                .rsplit('\n')
                .next()?
                .contains("\\let") =>
        {
            Some(false_branch(cursor.rest()))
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
