//! What a reader must be told of an `.xlsx`, since its cells as they are shown are not all that it holds.

use std::borrow::Cow;

use crate::text::pattern;

#[derive(Default)]
pub struct Workbook {
    has_hidden_cells: bool,
    hidden_sheets: Vec<String>,
    has_blank_formulas: bool,
    has_zero_formulas: bool,
    /// XlsxWriter stores 0 for every formula, and asks for this.
    wants_calculating: bool,
    has_fractions: bool,
    has_rounding_formats: bool,
}

impl Workbook {
    /// Returns the part with no row or column hidden.
    pub fn take_in<'a>(&mut self, name: &str, xml: &'a str) -> Cow<'a, str> {
        if name.starts_with("xl/worksheets/") {
            // A formula whose result is an empty string has `t="str"`.
            let blank =
                pattern!(r#"<c r="\w+"(?: s="\d+")?(?: t="n")?><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"#);
            self.has_blank_formulas |= blank.is_match(xml);
            self.has_zero_formulas |= xml.contains("</f><v>0</v>");
            self.has_fractions |= pattern!(r"<v>-?\d+\.\d").is_match(xml);
        }
        self.wants_calculating |= name == "xl/workbook.xml" && xml.contains(r#"fullCalcOnLoad="1""#);
        self.has_rounding_formats |= name == "xl/styles.xml"
            && pattern!(r#"<xf numFmtId="(?:[1-9]|1[0-3]|3[7-9]|4[0-48])"|formatCode="[^"]*0"#).is_match(xml);
        if name == "xl/workbook.xml" {
            let hidden = pattern!(r#"<sheet [^>]*state="(?:hidden|veryHidden)"[^>]*>"#).find_iter(xml);
            let names = hidden.filter_map(|sheet| pattern!(r#" name=("[^"]*")"#).captures(sheet.as_str()));
            self.hidden_sheets = names.map(|name| html_escape::decode_html_entities(&name[1]).into_owned()).collect();
        }
        let hidden = pattern!(r#"(<(?:row|col)\b[^>]*?) hidden="(?:1|true)"([^>]*)"#);
        // Those that are hidden up to the last column are merely unused.
        let shown = hidden.replace_all(xml, |tag: &regex::Captures| {
            if tag[0].contains(r#"max="16384""#) { tag[0].to_owned() } else { [&tag[1], &tag[2]].concat() }
        });
        self.has_hidden_cells |= shown.len() < xml.len();
        shown
    }

    pub fn notes(&self, is_whole: bool) -> Vec<String> {
        let notes = [
            (
                self.has_blank_formulas || (self.has_zero_formulas && self.wants_calculating),
                "[Some blank or 0 cells hold formulas whose values were never stored. Work them out from the file.]",
            ),
            (self.has_fractions && self.has_rounding_formats, "[Numbers are rounded as the workbook shows them.]"),
            (self.has_hidden_cells && is_whole, "[Hidden rows and columns are shown too.]"),
            (self.has_hidden_cells && !is_whole, "[Hidden rows and columns are left out.]"),
            (
                !self.hidden_sheets.is_empty(),
                &format!("[Hidden sheets are left out: {}.]", self.hidden_sheets.join(", ")),
            ),
        ];
        notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
    }
}
