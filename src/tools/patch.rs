//! Unified-diff hunks as models write them: the text is trusted, and line numbers only settle doubt.

use std::ops::Range;

use memchr::memmem;

use crate::text::excerpt;

const FORM: &str = "A hunk is a line `@@ -START,COUNT +START,COUNT @@`, then lines that each begin with a space \
                    (kept), `-` (removed) or `+` (added).";

/// What the envelopes of Git and `apply_patch` can say beyond changes to lines.
const FILE_ORDERS: [&str; 6] =
    ["--- /dev/null", "+++ /dev/null", "*** Move to:", "*** Add File:", "*** Delete File:", "rename to "];

pub struct Patch<'a>(Vec<Hunk<'a>>);

#[derive(Default)]
struct Hunk<'a> {
    /// The start and count of the old lines, as the header gives them.
    stated: Option<(usize, usize)>,
    /// The blocks that the hunk is in, as in `@@ class A:` and then `@@ def f():`.
    anchors: Vec<&'a str>,
    lines: Vec<(Mark, &'a str)>,
    /// Set by `\ No newline at end of file`.
    ends_with_newline: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Kept,
    Removed,
    Added,
}

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut lines: Vec<&str> = text.lines().collect();
        if let Some(order) = lines.iter().find(|line| FILE_ORDERS.iter().any(|order| line.starts_with(order))) {
            return Err(format!("`{}` cannot be done: a patch only changes lines.", excerpt(order, 80)));
        }
        lines.drain(..preamble(&lines));
        while lines.pop_if(|line| line.is_empty() || line.starts_with("```") || line.starts_with("*** End")).is_some() {
        }
        let hunks = lines.chunk_by(|line, next| !is_a_header(next) || is_a_header(line)).map(Hunk::parse);
        let patch = Self(hunks.collect::<Result<_, _>>()?);
        if patch.removed() + patch.added().count() == 0 {
            return Err(format!("The patch changes nothing. {FORM}"));
        }
        Ok(patch)
    }

    pub fn added(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|hunk| &hunk.lines).filter(|(mark, _)| *mark == Mark::Added).map(|(_, text)| *text)
    }

    pub fn removed(&self) -> usize {
        self.0.iter().flat_map(|hunk| &hunk.lines).filter(|(mark, _)| *mark == Mark::Removed).count()
    }

    /// Every hunk applies, or none does.
    pub fn apply(&self, file: &[u8]) -> Result<Vec<u8>, String> {
        let lines: Vec<&[u8]> = file.split_inclusive(|byte| *byte == b'\n').collect();
        let index = Index::new(&lines);
        let mut removed = vec![false; lines.len()];
        let mut added: Vec<(usize, &str)> = Vec::new();
        let mut ends_with_newline = file.is_empty() || file.ends_with(b"\n");
        for (hunk, number) in self.0.iter().zip(1..) {
            let mut at = hunk.locate(&index).map_err(|why| format!("Hunk {number} {why}"))?;
            for (mark, text) in &hunk.lines {
                match mark {
                    Mark::Added => added.push((at, text)),
                    Mark::Removed if removed[at] => {
                        return Err(format!("Hunk {number} removes line {} a second time.", at + 1));
                    }
                    Mark::Removed => removed[at] = true,
                    Mark::Kept => {}
                }
                at += usize::from(*mark != Mark::Added);
            }
            ends_with_newline = hunk.ends_with_newline.filter(|_| at == lines.len()).unwrap_or(ends_with_newline);
        }
        added.sort_by_key(|(at, _)| *at);

        let mut added = added.into_iter().peekable();
        let mut result = Vec::with_capacity(file.len());
        let mut newline = lines.first().and_then(|line| ending(line)).unwrap_or(b"\n");
        for (at, line) in lines.iter().zip(removed).map(Some).chain([None]).enumerate() {
            while let Some((_, text)) = added.next_if(|(place, _)| *place == at) {
                result.extend([text.as_bytes(), newline].concat());
            }
            let Some((line, is_removed)) = line else { break };
            newline = ending(line).unwrap_or(newline);
            if !is_removed {
                result.extend_from_slice(line);
                result.extend(ending(line).map_or(newline, |_| b""));
            }
        }
        if !ends_with_newline && result.ends_with(newline) {
            result.truncate(result.len() - newline.len());
        }
        Ok(result)
    }
}

fn is_a_header(line: &str) -> bool {
    line.starts_with("@@")
}

/// How many lines come before the first hunk, which need not have a header.
fn preamble(lines: &[&str]) -> usize {
    let mut before_a_header = lines.iter().take_while(|line| !is_a_header(line));
    // A commit's message comes before that.
    let mut rest = &lines[before_a_header.position(|line| line.starts_with("diff --git ")).unwrap_or(0)..];
    let names_a_file =
        |line: &str, mark| line.strip_prefix(mark).is_some_and(|it: &str| it.is_empty() || it.starts_with(' '));
    loop {
        rest = match rest {
            [old, new, rest @ ..] if names_a_file(old, "---") && names_a_file(new, "+++") => rest,
            [one, next, ..] if is_a_header(next) && (names_a_file(one, "---") || names_a_file(one, "+++")) => {
                &rest[1..]
            }
            [line, rest @ ..] if !is_a_header(line) && !line.starts_with([' ', '-', '+']) => rest,
            _ => return lines.len() - rest.len(),
        }
    }
}

fn is_of_a_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Words such as `async` may come before the anchor, but no name may go on after it.
fn is_named_by(line: &str, anchor: &str) -> bool {
    line.split_once(anchor).is_some_and(|(before, after)| {
        before.chars().all(|c| is_of_a_name(c) || c.is_whitespace())
            && !(anchor.ends_with(is_of_a_name) && after.starts_with(is_of_a_name))
    })
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Such as `def`, `\section` or `[`.
fn keyword(line: &str) -> &str {
    let line = line.trim_start();
    let length = line.find(|c: char| !is_of_a_name(c) && c != '\\').unwrap_or(line.len());
    &line[..line.ceil_char_boundary(length.max(1))]
}

fn ending(line: &[u8]) -> Option<&'static [u8]> {
    [&b"\r\n"[..], b"\n"].into_iter().find(|ending| line.ends_with(ending))
}

impl<'a> Hunk<'a> {
    fn parse(lines: &[&'a str]) -> Result<Self, String> {
        let (headers, mut body) = lines.split_at(lines.iter().take_while(|line| is_a_header(line)).count());
        let headers: Vec<&str> = headers.iter().map(|line| line.trim_matches('@').trim()).collect();
        let range = headers.last().and_then(|header| header.strip_prefix('-')?.split([' ', '@']).next());
        let stated = range.and_then(|range| {
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            Some((start.parse().ok()?, count.parse().ok()?))
        });
        let anchors =
            headers.into_iter().filter(|header| stated.is_none() && header.contains(char::is_alphanumeric)).collect();
        let mut hunk = Self { stated, anchors, ..Self::default() };
        // Blank lines between hunks are layout.
        while let [rest @ .., ""] = body {
            body = rest;
        }
        for line in body {
            match line.split_at_checked(1) {
                _ if line.is_empty() => hunk.lines.push((Mark::Kept, "")),
                Some((" ", text)) => hunk.lines.push((Mark::Kept, text)),
                Some(("-", text)) => hunk.lines.push((Mark::Removed, text)),
                Some(("+", text)) => hunk.lines.push((Mark::Added, text)),
                Some(("\\", text)) if text.starts_with(" No newline") => {
                    hunk.ends_with_newline = hunk.lines.last().map(|(mark, _)| *mark == Mark::Removed);
                }
                _ => {
                    return Err(format!(
                        "The patch line `{}` has no mark. {FORM} Patch one file at a time.",
                        excerpt(line, 80)
                    ));
                }
            }
        }
        Ok(hunk)
    }

    /// The index of the file's line at which the hunk starts.
    fn locate(&self, index: &Index) -> Result<usize, String> {
        let old: Vec<&str> =
            self.lines.iter().filter(|(mark, _)| *mark != Mark::Added).map(|(_, text)| *text).collect();
        let Some(first) = old.first() else {
            return match self.stated {
                _ if index.starts.is_empty() => Ok(0),
                // With no old lines, the header names the line after which to add.
                Some((after, 0)) if after <= index.starts.len() => Ok(after),
                _ => Err("does not say where it goes. Add a kept line before or after the new ones.".to_owned()),
            };
        };
        let wanted = comparable(old.iter().map(|line| line.as_bytes()), |_| {});
        let stated = self.stated.map(|(start, _)| start.saturating_sub(1));
        if let Some(at) =
            stated.filter(|at| index.starts.get(*at).is_some_and(|start| index.text[*start..].starts_with(&wanted)))
        {
            return Ok(at);
        }
        let (Range { start: anchor, end }, is_indented) = index.scope(&self.anchors);
        // The anchor may be one of the hunk's own lines.
        let mut places = index.find(&wanted, (anchor + 1).saturating_sub(old.len()));
        // An indented line beyond an indented block is in another.
        if places.iter().any(|at| *at < end) || (is_indented && indent(first) > 0) {
            places.retain(|at| *at < end);
        }
        match places.as_slice() {
            [only] => Ok(*only),
            [] if !index.find(&wanted, 0).is_empty() => {
                Err(format!("does not match under line {}, which its header names.", anchor + 1))
            }
            [] => {
                let absent =
                    old.iter().take(50).find(|line| index.find(&comparable([line.as_bytes()], |_| {}), 0).is_empty());
                let why = match absent {
                    Some(line) => format!("the file has no line `{}`", crate::text::head(line, 200)),
                    None => format!("the lines from `{}` on do not follow each other in the file", excerpt(first, 80)),
                };
                Err(format!("does not match: {why}. Read the file and copy its lines exactly."))
            }
            several => {
                let numbers: Vec<String> = several.iter().map(|at| (at + 1).to_string()).collect();
                Err(format!("matches at lines {}. Give the right start line, or more kept lines.", numbers.join(", ")))
            }
        }
    }
}

/// The file as the model saw it, so that hunks can be found by a plain search.
struct Index {
    text: String,
    /// Where in `text` the newline before each line is.
    starts: Vec<usize>,
}

impl Index {
    fn new(lines: &[&[u8]]) -> Self {
        let mut starts = Vec::with_capacity(lines.len());
        Self { text: comparable(lines.iter().copied(), |start| starts.push(start)), starts }
    }

    /// From the innermost line that the anchors name beyond doubt to the next of its kind, and whether an indented
    /// body follows that line. Other anchors are taken for remarks.
    fn scope(&self, anchors: &[&str]) -> (Range<usize>, bool) {
        anchors.iter().fold((0..self.starts.len(), false), |(scope, is_indented), anchor| {
            let lines = self.text.lines().skip(1).enumerate().take(scope.end).skip(scope.start);
            let mut named = lines.clone().filter(|(_, line)| is_named_by(line, anchor));
            let (Some((start, head)), None) = (named.next(), named.next()) else { return (scope, is_indented) };
            let mut body = lines.skip(start + 1 - scope.start);
            let is_indented = body.clone().next().is_some_and(|(_, line)| indent(line) > indent(head));
            let next = body.find(|(_, line)| indent(line) <= indent(head) && keyword(line) == keyword(head));
            (start..next.map_or(scope.end, |(at, _)| at), is_indented)
        })
    }

    /// The first few lines, from `first` on, at which `wanted` starts.
    fn find(&self, wanted: &str, first: usize) -> Vec<usize> {
        let finder = memmem::Finder::new(wanted);
        let next = |from: usize| finder.find(&self.text.as_bytes()[from..]).map(|offset| from + offset);
        let offsets =
            std::iter::successors(self.starts.get(first).copied().and_then(next), |last| next(last + 1)).take(6);
        offsets.filter_map(|offset| self.starts.binary_search(&offset).ok()).collect()
    }
}

/// Lines between newlines, without the trailing white space that a model cannot see.
fn comparable<'a>(lines: impl IntoIterator<Item = &'a [u8]>, mut on_start: impl FnMut(usize)) -> String {
    let mut text = String::from("\n");
    for line in lines {
        on_start(text.len() - 1);
        text.extend([&String::from_utf8_lossy(line.trim_ascii_end()), "\n"]);
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Patch;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_true_diff_gives_the_new_file(
            old in prop::collection::vec("[ab+@ -]{0,3}", 1..12),
            new in prop::collection::vec("[cd+@ -]{0,3}", 1..4),
            at: prop::sample::Index,
            removed in 0usize..3,
            newline in "\r?\n",
        ) {
            let at = at.index(old.len());
            let (from, to) = (at.saturating_sub(1), (at + removed).min(old.len()));
            let marked = |mark, lines: &[String]| lines.iter().map(|line| format!("{mark}{line}\n")).collect::<String>();
            let header = format!("@@ -{},{} +1 @@\n", if to == from { from } else { from + 1 }, to - from);
            let patch = header + &marked(' ', &old[from..at]) + &marked('-', &old[at..to]) + &marked('+', &new);
            let file = |lines: &[String]| lines.iter().map(|line| format!("{line}{newline}")).collect::<String>().into_bytes();
            let expected = file(&[&old[..at], &new, &old[to..]].concat());
            prop_assert_eq!(Patch::parse(&patch).unwrap().apply(&file(&old)).unwrap(), expected);
        }

        #[test]
        fn any_patch_applies_or_explains(patch in "((@@( -[0-3](,[0-2])?| a)?\n){0,2}([ +\\-\\\\]?[aé]?\n){0,4}){0,3}", file in "([aé]?\r?\n?){0,5}") {
            match Patch::parse(&patch).and_then(|patch| patch.apply(file.as_bytes())) {
                Ok(result) => prop_assert!(String::from_utf8(result).is_ok()),
                Err(why) => prop_assert!(why.ends_with('.')),
            }
        }
    }
}
