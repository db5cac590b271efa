//! Rows from CSV and TSV, as people and programs save them.

use csv::StringRecord;
use regex::Regex;

use super::rows::{Row, Visit, column_key};

/// A title and notes may stand above the header.
const HEADER_WITHIN: usize = 20;

struct Layout {
    separator: char,
    names: Vec<String>,
    /// A record in which each cell that begins with a quote also ends with one.
    well_quoted: Regex,
}

pub fn read(text: &str, questions: &[&str], visit: Visit) -> Result<(), String> {
    let records = |separator| {
        csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
            .into_records()
    };
    let header_by = |separator| {
        let is_a_header =
            |(_, record): &(usize, StringRecord)| record.iter().any(|cell| questions.contains(&&*column_key(cell)));
        let named = |record: &StringRecord| record.iter().filter(|cell| !cell.trim().is_empty()).count();
        // A title such as "Question" is followed by the header, which has more names.
        let candidates = records(separator).take(HEADER_WITHIN).flatten().enumerate().filter(is_a_header);
        candidates
            .map(|(at, record)| (named(&record), std::cmp::Reverse(at), separator, record))
            .max_by_key(|it| (it.0, it.1))
    };
    let Some((_, std::cmp::Reverse(at), separator, header)) =
        b"|;\t,".iter().filter_map(|it| header_by(*it)).max_by_key(|it| it.0)
    else {
        return Err(format!(
            "no header has a column named {}; name yours with --question-column",
            questions.join(", ")
        ));
    };
    let mut names: Vec<String> = header.iter().map(column_key).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| !name.is_empty() && names[..*at].contains(name))
    {
        return Err(format!("two columns are named `{name}`"));
    }
    let layout = Layout::new(separator.into(), names);
    let (mut records, mut line, mut counted) = (records(separator), 1, 0);
    records.nth(at);
    while let Some(record) = records.next() {
        let (record, end) = (record.map_err(|why| why.to_string())?, records.reader().position().byte() as usize);
        let start =
            end - text[record.position().map_or(0, |it| it.byte() as usize)..end].trim_start_matches('\n').len();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        let (place, written) = (format!("line {line}"), text[start..end].trim_end_matches(['\r', '\n']));
        match layout.cells(&record, written) {
            Ok(cells) if cells.is_empty() => {}
            Ok(cells) => {
                let cells = cells.into_iter().chain(std::iter::repeat(""));
                visit(Ok(Row::from_texts(place, layout.names.iter().zip(cells))));
            }
            Err(why) => visit(Err(format!("{place}: {why}"))),
        }
    }
    Ok(())
}

impl Layout {
    fn new(separator: char, names: Vec<String>) -> Self {
        let cell = format!(r#"(?:"(?:[^"]|"")*" *|[^"{separator}][^{separator}]*|)"#);
        let well_quoted = Regex::new(&format!("^{cell}(?:[{separator}]{cell})*$")).expect("the separators are fixed");
        Self { separator, names, well_quoted }
    }

    /// None for an empty row, or for the header of a second table that was joined on.
    fn cells<'a>(&self, record: &'a StringRecord, written: &'a str) -> Result<Vec<&'a str>, String> {
        let (has_tabs, has_lines, columns) = (self.separator == '\t', written.contains('\n'), self.names.len());
        let is_a_whole_row = |line: &str| line.split('\t').count() == columns;
        let stands_alone = |line: &str| is_a_whole_row(line) && !line.starts_with('\t');
        let cells: Vec<&str> = match !written.contains('"') || self.well_quoted.is_match(written) {
            true if has_tabs && has_lines && columns > 1 && written.lines().all(stands_alone) => {
                return Err("a quote joins several rows, or a cell has tabs and line breaks; use JSONL".to_owned());
            }
            true => record.iter().collect(),
            // Many programs that write tabs never quote.
            false if has_tabs && !has_lines && is_a_whole_row(written) => written.split('\t').collect(),
            false => {
                return Err("a quote is not closed at its cell's end; put the cell in quotes, and double those in it"
                    .to_owned());
            }
        };
        let Some(last) = cells.iter().rposition(|cell| !cell.trim().is_empty()) else { return Ok(Vec::new()) };
        if last >= columns || cells.len() < columns.min(2) {
            return Err(format!(
                "it has {} cell(s), and the header {columns}; put a cell that holds the separator in quotes",
                cells.len()
            ));
        }
        let keys = cells[..=last].iter().map(|cell| column_key(cell.trim_matches(['\u{feff}', '"'])));
        Ok(if keys.eq(self.names.iter().map(String::as_str)) { Vec::new() } else { cells })
    }
}
