//! BibTeX, read so that a broken entry costs no other.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::{
    Note, Spot,
    latex::{Cursor, Macros, plain},
};
use crate::text::head;

/// `@string`s can be joined to each other without end.
const MAX_STRING_CHARS: usize = 1000;
const MAX_VALUE_BYTES: usize = 1 << 20;
const KEPT_FIELDS: [&str; 13] = [
    "title",
    "author",
    "editor",
    "year",
    "date",
    "journal",
    "journaltitle",
    "booktitle",
    "doi",
    "eprint",
    "url",
    "crossref",
    "ids",
];

static ENTRY_AT_LINE_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?mR)^[ \t]*@[ \t]*[A-Za-z]+[ \t\r\n]*[{(]").expect("the pattern is fixed"));

pub struct Entry {
    pub kind: String,
    pub key: String,
    pub spot: Spot,
    /// As it was written.
    pub source: String,
    fields: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Bibliography {
    pub entries: Vec<Entry>,
    pub notes: Vec<Note>,
    /// Entries with a `%` among their fields, which only Biber takes for a comment.
    pub commented: Vec<Spot>,
    is_for_biber: bool,
    strings: HashMap<String, String>,
}

pub struct Name {
    /// Given names first.
    pub full: String,
    /// Empty for an organisation.
    pub family: String,
}

impl Bibliography {
    pub fn of(text: &str) -> Self {
        let mut bibliography = Self::default();
        bibliography.read(Spot::new("BibTeX", 1), text);
        bibliography
    }

    pub fn new(is_for_biber: bool) -> Self {
        Self { is_for_biber, ..Self::default() }
    }

    pub fn read(&mut self, mut spot: Spot, text: &str) {
        let starts = ENTRY_AT_LINE_START.find_iter(text).map(|found| found.start());
        let mut start = 0;
        // An entry ends where the next begins, whatever its braces say.
        for end in starts.chain([text.len()]) {
            let (mut cursor, mut counted) = (Cursor { has_escaped_braces: false, ..Cursor::new(&text[start..end]) }, 0);
            let mut count_to = |spot: &mut Spot, at: usize| {
                let passed = &text[start + counted..start + at];
                spot.line +=
                    passed.matches('\n').count() + passed.matches('\r').count() - passed.matches("\r\n").count();
                counted = at;
            };
            while let Some(found) = cursor.rest().find(['@', '%']) {
                cursor.at += found;
                count_to(&mut spot, cursor.at);
                if cursor.rest().starts_with('%') {
                    self.pass_comment(&mut cursor, &spot);
                } else if let Err(why) = self.entry(&mut cursor, &spot) {
                    self.notes.push(Note::error(spot.clone(), why));
                    break;
                }
            }
            count_to(&mut spot, end - start);
            start = end;
        }
    }

    /// BibTeX reads an entry after a `%`, unless the other lines of it have one too.
    fn pass_comment(&mut self, cursor: &mut Cursor, spot: &Spot) {
        cursor.at += cursor.rest().find(['@', '\n', '\r']).unwrap_or(cursor.rest().len());
        let (mut ahead, entries, commented) = (cursor.clone(), self.entries.len(), self.commented.len());
        let is_read = !self.is_for_biber && cursor.rest().starts_with('@') && self.entry(&mut ahead, spot).is_ok();
        if is_read && self.commented.len() == commented && self.entries.len() > entries {
            *cursor = ahead;
        } else {
            self.entries.truncate(entries);
            self.commented.truncate(commented);
            cursor.at += cursor.rest().find(['\n', '\r']).unwrap_or(cursor.rest().len());
        }
    }

    fn entry(&mut self, cursor: &mut Cursor, spot: &Spot) -> Result<(), String> {
        let start = cursor.at;
        cursor.at += 1;
        let kind = word(cursor).to_lowercase();
        let Some((_, closing)) = [('{', '}'), ('(', ')')].into_iter().find(|(opening, _)| cursor.eat(*opening)) else {
            return Ok(());
        };
        if ["", "comment", "preamble"].contains(&&*kind) {
            return Ok(());
        }
        let mut entry =
            Entry { kind, key: String::new(), spot: spot.clone(), source: String::new(), fields: Vec::new() };
        if entry.kind == "string" {
            return self.fields(cursor, closing, &mut entry).map_err(|why| format!("this @string is broken: {why}"));
        }
        let key = cursor.rest().trim_start().split([',', closing, ' ', '\t', '\r', '\n']).next().unwrap_or_default();
        cursor.at = cursor.text.len() - cursor.rest().trim_start().len() + key.len();
        if key.is_empty() || key.contains('=') || cursor.eat('=') {
            return Err("this entry has no key".to_owned());
        }
        entry.key = head(key, MAX_STRING_CHARS).to_owned();
        let read = match cursor.eat(',') || cursor.clone().eat(closing) {
            true => self.fields(cursor, closing, &mut entry),
            false => Err("a comma is missing after its key".to_owned()),
        };
        entry.source = cursor.text[start..cursor.at].to_owned();
        // What was read of it is kept, so that its citations are not blamed too.
        let read = read.map_err(|why| format!("the entry `{}` is broken: {why}", entry.key));
        self.entries.push(entry);
        read
    }

    fn pass_comments(&mut self, cursor: &mut Cursor, entry: &Entry) {
        if cursor.clone().eat('%') && self.commented.last() != Some(&entry.spot) {
            self.commented.push(entry.spot.clone());
        }
        skip_comments(cursor);
    }

    fn fields(&mut self, cursor: &mut Cursor, closing: char, entry: &mut Entry) -> Result<(), String> {
        loop {
            self.pass_comments(cursor, entry);
            if cursor.eat(closing) {
                return Ok(());
            }
            let name = word(cursor).to_lowercase();
            if name.is_empty() || !cursor.eat('=') {
                return Err(if name.is_empty() {
                    format!("its closing `{closing}` is missing")
                } else {
                    format!("`=` is missing after `{}`", head(&name, 40))
                });
            }
            let value = self.value(cursor).ok_or_else(|| format!("the value of `{name}` is empty or not closed"))?;
            self.pass_comments(cursor, entry);
            let is_last = !cursor.eat(',');
            if entry.kind == "string" {
                self.strings.insert(name.clone(), head(&value, MAX_STRING_CHARS).to_owned());
            } else if let Some(kept) = KEPT_FIELDS.iter().find(|kept| **kept == name) {
                entry.fields.push((kept, value));
            }
            if is_last {
                let missing = || format!("a comma or the closing `{closing}` is missing after `{name}`");
                return cursor.eat(closing).then_some(()).ok_or_else(missing);
            }
        }
    }

    fn value(&self, cursor: &mut Cursor) -> Option<String> {
        let mut value = String::new();
        for _ in 0..100 {
            match cursor.between('{', b'}', MAX_VALUE_BYTES).or_else(|| cursor.between('"', b'"', MAX_VALUE_BYTES)) {
                Some(text) => value += text,
                None => {
                    let name = Some(word(cursor)).filter(|name| !name.is_empty())?;
                    value += self.strings.get(&name.to_lowercase()).map_or(name, String::as_str);
                }
            }
            if !cursor.eat('#') {
                break;
            }
        }
        Some(value)
    }
}

fn word<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let rest = cursor.rest().trim_start();
    let word = rest.split(|c: char| c.is_whitespace() || "{}()=,#\"%@".contains(c)).next().unwrap_or_default();
    cursor.at = cursor.text.len() - rest.len() + word.len();
    word
}

fn skip_comments(cursor: &mut Cursor) {
    while cursor.eat('%') {
        cursor.at += cursor.rest().find(['\n', '\r']).unwrap_or(cursor.rest().len());
    }
}

impl Entry {
    /// The first of these that it has, as it was written.
    pub fn field(&self, names: &[&str]) -> &str {
        let found = names.iter().find_map(|name| self.fields.iter().find(|(own, _)| own == name));
        found.map_or_default(|(_, value)| value.trim())
    }

    pub fn title(&self) -> String {
        plain(self.field(&["title"]), &Macros::new())
    }

    pub fn venue(&self) -> String {
        plain(self.field(&["journal", "journaltitle", "booktitle"]), &Macros::new())
    }

    pub fn year(&self) -> Option<u64> {
        self.field(&["year", "date"])
            .split(|c: char| !c.is_ascii_digit())
            .find(|digits| digits.len() == 4)?
            .parse()
            .ok()
    }

    pub fn authors(&self) -> Vec<Name> {
        let words = split_outside_braces(self.field(&["author"]), char::is_whitespace);
        let names = words.split(|word| word.eq_ignore_ascii_case("and")).map(|words| match words {
            [name @ .., "et", "al" | "al."] | [name @ .., "et~al." | "Jr" | "Jr." | "Sr." | "II" | "III"] => name,
            name => name,
        });
        names.filter(|words| !matches!(words, [] | ["others"])).map(Name::of).collect()
    }
}

impl Name {
    fn of(words: &[&str]) -> Self {
        let (written, read) = (words.join(" "), |text: &str| plain(text, &Macros::new()));
        match (&split_outside_braces(&written, |c| c == ',')[..], words) {
            ([family, .., given], _) => Self { full: read(&format!("{given} {family}")), family: read(family) },
            (_, [whole]) if whole.starts_with('{') => Self { full: read(whole), family: String::new() },
            _ => Self { full: read(&written), family: read(words.last().unwrap_or(&"")) },
        }
    }
}

fn split_outside_braces(text: &str, is_a_break: impl Fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0;
    let pieces = text.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth <= 0 && is_a_break(c)
    });
    pieces.filter(|piece| !piece.trim().is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

        #[test]
        fn no_wreck_costs_the_entry_after_it(wreck in r#"(@article|@string|author|title|[{}()=,#"%@\\ \né😀x]){0,30}"#) {
            let read = Bibliography::of(&format!("{wreck}\n@Book{{whole, TITLE = {{A {{B}}}}, year = 1999}}"));
            read.entries.iter().for_each(|entry| drop((entry.title(), entry.authors())));
            let last = read.entries.last().unwrap();
            prop_assert_eq!((&*last.key, &*last.title(), last.year()), ("whole", "A B", Some(1999)));
            prop_assert_eq!(last.spot.line, wreck.matches('\n').count() + 2);
        }
    }
}
