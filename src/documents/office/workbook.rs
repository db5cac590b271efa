//! What a reader must be told of a workbook, since its cells as they are shown are not all that it holds.

use std::borrow::Cow;

use super::{cell_formats, number_formats};
use crate::text::pattern;

#[derive(Default)]
pub struct Workbook {
    pub counts_from_1904: bool,
    has_hidden_cells: bool,
    hidden_sheets: Vec<String>,
    has_blank_formulas: bool,
    has_zero_formulas: bool,
    /// XlsxWriter stores 0 for every formula, and asks for this.
    wants_calculating: bool,
}

impl Workbook {
    /// Returns the part with no row, column or digit hidden.
    pub fn take_in<'a>(&mut self, name: &str, xml: &'a str) -> Cow<'a, str> {
        if name.starts_with("xl/worksheets/") {
            // A formula whose result is an empty string has `t="str"`.
            let blank =
                pattern!(r#"<c r="\w+"(?: s="\d+")?(?: t="n")?><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"#);
            self.has_blank_formulas |= blank.is_match(xml);
            self.has_zero_formulas |= xml.contains("</f><v>0</v>");
        }
        self.wants_calculating |= name == "xl/workbook.xml" && xml.contains(r#"fullCalcOnLoad="1""#);
        match name {
            "xl/styles.xml" => return cell_formats::in_xlsx_styles(xml).into(),
            "content.xml" => return number_formats::in_ods(xml),
            _ => {}
        }
        if name == "xl/workbook.xml" {
            self.counts_from_1904 = pattern!(r#"\sdate1904\s*=\s*["']\s*(1|true)"#).is_match(xml);
            let hidden = pattern!(r#"<sheet [^>]*state="(?:hidden|veryHidden)"[^>]*>"#).find_iter(xml);
            let names = hidden.filter_map(|sheet| pattern!(r#" name="([^"]*)""#).captures(sheet.as_str()));
            names.for_each(|name| self.take_in_hidden_sheet(&html_escape::decode_html_entities(&name[1])));
        }
        let hidden = pattern!(r#"(<(?:row|col)\b[^>]*?) hidden="(?:1|true)"([^>]*)"#);
        hidden.replace_all(xml, |tag: &regex::Captures| {
            // Those that are hidden up to the last column are mostly unused.
            self.has_hidden_cells |= !tag[0].contains(r#"max="16384""#);
            [&tag[1], &tag[2]].concat()
        })
    }

    pub fn take_in_hidden_sheet(&mut self, name: &str) {
        self.hidden_sheets.push(format!("\"{name}\""));
    }

    /// Clears the bit that hides a row or a column in a binary format.
    pub fn show(&mut self, flags: &mut u8, hidden: u8) {
        self.has_hidden_cells |= *flags & hidden != 0;
        *flags &= !hidden;
    }

    pub fn notes(&self, is_whole: bool) -> Vec<String> {
        let notes = [
            (
                self.has_blank_formulas || (self.has_zero_formulas && self.wants_calculating),
                "[Some blank or 0 cells hold formulas whose values were never stored. Work them out from the file.]",
            ),
            (self.has_hidden_cells && is_whole, "[Hidden rows and columns are shown too.]"),
            (
                self.has_hidden_cells && !is_whole,
                "[Hidden rows and columns are left out, and numbers rounded as shown.]",
            ),
            (
                !self.hidden_sheets.is_empty(),
                &format!("[Hidden sheets are left out: {}.]", self.hidden_sheets.join(", ")),
            ),
        ];
        notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
    }
}
