//! Mending what the converter would drop from a `.docx`, `.pptx` or `.xlsx` without a word.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    io::{Cursor, Read, Write},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::documents::html::raised;

const MAX_PART_BYTES: u64 = 256 << 20;
const UNCALCULATED: &str =
    "[Some blank or 0 cells hold formulas whose values were never stored. Work them out from the file.]";
const UNHIDDEN: &str = "[Hidden rows, columns or sheets are shown too.]";
const ROUNDED: &str = "[Numbers are rounded as the workbook shows them.]";
/// The Symbol font's characters, from these codes on.
const SYMBOLS: [(usize, &str); 2] = [
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    (0xA1, "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
];

#[derive(Default)]
pub struct Mended {
    /// `None` if the file can be read as it is.
    pub bytes: Option<Vec<u8>>,
    /// What goes before the text.
    pub notes: BTreeSet<String>,
}

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("the pattern is fixed"));
        &*PATTERN
    }};
}

/// `None` if it is no sound archive, which the converter will say.
pub fn mend(bytes: &[u8]) -> Option<Mended> {
    let (mut archive, mut mended) = (ZipArchive::new(Cursor::new(bytes)).ok()?, Mended::default());
    let (mut changed, mut seen) = (Vec::new(), Workbook::default());
    for index in 0..archive.len() {
        let (part, mut xml) = (archive.by_index(index).ok()?, String::new());
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        let is_wanted = pattern!(r"^(word|ppt|xl)/.*\.xml$").is_match(&name) && part.size() <= MAX_PART_BYTES;
        if !is_wanted || part.take(MAX_PART_BYTES).read_to_string(&mut xml).is_err() {
            continue;
        }
        seen.take_in(&name, &xml);
        let spelt = spelt_out(&xml);
        let shown = if name.starts_with("xl/") { unhidden(&spelt) } else { Cow::Borrowed(&*spelt) };
        mended.notes.extend(aside(&name, &shown).into_iter().chain((shown != spelt).then(|| UNHIDDEN.to_owned())));
        if shown != xml {
            changed.push((index, name, shown.into_owned()));
        }
    }
    mended.notes.extend(seen.notes().map(str::to_owned));
    if !changed.is_empty() {
        let (mut copy, mut changed) = (ZipWriter::new(Cursor::new(Vec::new())), changed.into_iter().peekable());
        for index in 0..archive.len() {
            match changed.next_if(|(at, ..)| *at == index) {
                Some((_, name, xml)) => {
                    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
                    copy.start_file(name, stored).ok()?;
                    copy.write_all(xml.as_bytes()).ok()?;
                }
                None => copy.raw_copy_file(archive.by_index_raw(index).ok()?).ok()?,
            }
        }
        mended.bytes = Some(copy.finish().ok()?.into_inner());
    }
    Some(mended)
}

/// With raised and lowered text marked, and symbols as characters: 10³ must not become 103.
fn spelt_out(xml: &str) -> Cow<'_, str> {
    let special = pattern!(
        r#"(?x) <w:noBreakHyphen\s*/>
        | <w:sym\ (?<symbol>[^>]*)/>
        | (?<run>
            (?: vertAlign\ (?:w:)?val="(?:superscript|(?<sub>subscript))"\s*/> (?:<[^>]*/>)* </(?:w:)?rPr>
              | \ baseline="(?<minus>-)?[1-9]\d*"[^>]*> (?:</?a:[^pt/][^>]*>)* )
            (?:<w:lastRenderedPageBreak/>)? <(?:[wa]:)?t(?:\ [^>]*)?> )
          (?<text>[^<]*[^<\s])"#
    );
    special.replace_all(xml, |found: &Captures| match (found.name("run"), found.name("symbol")) {
        (Some(run), _) => {
            let sign = if found.name("sub").or(found.name("minus")).is_some() { '_' } else { '^' };
            run.as_str().to_owned() + &raised(sign, &found["text"])
        }
        (_, Some(attributes)) => {
            format!("<w:t>&#{};</w:t>", u32::from(symbol(attributes.as_str()).unwrap_or(char::REPLACEMENT_CHARACTER)))
        }
        _ => "<w:t>-</w:t>".to_owned(),
    })
}

fn symbol(attributes: &str) -> Option<char> {
    let code = pattern!(r#"char="(?:[Ff]0|00)?(\w\w)""#).captures(attributes)?;
    let code = usize::from_str_radix(&code[1], 16).ok().filter(|_| attributes.contains(r#"font="Symbol""#))?;
    SYMBOLS.iter().find_map(|(first, characters)| characters.chars().nth(code.checked_sub(*first)?))
}

fn unhidden(xml: &str) -> Cow<'_, str> {
    pattern!(r#"(<(?:row|col|sheet)\b[^>]*?) (?:hidden="(?:1|true)"|state="(?:hidden|veryHidden)")"#)
        .replace_all(xml, "$1")
}

/// The text of a header, a footer or a list of comments.
fn aside(name: &str, xml: &str) -> Option<String> {
    let kind = pattern!(r"/(header|footer|comment)s?\d*\.xml$").captures(name)?;
    let document = roxmltree::Document::parse(xml).ok()?;
    let pieces = document.descendants().filter_map(|node| match node.tag_name().name() {
        "p" | "tab" | "comment" | "cm" => Some(node.attribute("ref").map_or(" ".to_owned(), |it| format!(" {it}: "))),
        "t" | "text" => node.text().map(str::to_owned),
        _ => None,
    });
    let text = pieces.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    // A page number alone says nothing.
    text.contains(char::is_alphabetic).then(|| format!("[In a {}: {}]", &kind[1], crate::text::excerpt(&text, 4000)))
}

/// What several of its parts show together.
#[derive(Default)]
struct Workbook {
    has_blank_formulas: bool,
    has_zero_formulas: bool,
    /// XlsxWriter stores 0 for every formula, and asks for this.
    wants_calculating: bool,
    has_fractions: bool,
    has_rounding_formats: bool,
}

impl Workbook {
    fn take_in(&mut self, name: &str, xml: &str) {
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
    }

    fn notes(&self) -> impl Iterator<Item = &'static str> {
        let is_uncalculated = self.has_blank_formulas || (self.has_zero_formulas && self.wants_calculating);
        let is_rounded = self.has_fractions && self.has_rounding_formats;
        is_uncalculated.then_some(UNCALCULATED).into_iter().chain(is_rounded.then_some(ROUNDED))
    }
}
