//! A document that is a ZIP archive, packed anew so that the converter loses less of it.

use std::io::{Cursor, Read, Write};

use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    Mended, aside,
    binary::xlsb,
    markup::{self, Styles},
};
use crate::text::pattern;

const MAX_PART_BYTES: u64 = 256 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// `None` if it is no sound archive, which the converter will say.
pub fn mend(bytes: &[u8]) -> Option<Mended> {
    let (mut archive, mut mended) = (ZipArchive::new(Cursor::new(bytes)).ok()?, Mended::default());
    let (mut changed, mut remarks, mut links) = (Vec::new(), Vec::new(), Vec::new());
    let (styles, mut fonts) = (styles(&mut archive), Vec::new());
    if let Some(mut part) = archive.by_name("xl/styles.bin").ok().and_then(bytes_of) {
        xlsb::mend(&mut part, &mut fonts, &mut mended);
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).ok()?;
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        if pattern!(r"^xl/(workbook|sharedStrings|worksheets/[^/]*sheet\d+)\.bin$").is_match(&name) {
            let mut part = bytes_of(part)?;
            xlsb::mend(&mut part, &mut fonts, &mut mended)?;
            changed.push((index, name, part));
            continue;
        }
        let is_wanted = pattern!(r"^(word|ppt|xl)/.*\.(xml|rels)$|^content\.xml$|\.x?html?$").is_match(&name);
        let Some(xml) = is_wanted.then(|| text_of(part)).flatten() else { continue };
        if let Some(owner) = pattern!(r"/(sheet|slide)(\d+)\.xml\.rels$").captures(&name) {
            links.push((format!(" on {} {}", &owner[1], &owner[2]), xml));
            continue;
        }
        let shown = markup::spelt_out(&mended.workbook.take_in(&name, &xml), &styles);
        if let Some(found) = pattern!(r"/(header|footer|comment)s?\d*\.xml$").captures(&name) {
            remarks.push((found[0].to_owned(), found[1].to_owned(), passages(&shown)));
        }
        // The converter would run the date and the words of an OpenDocument comment into the sentence.
        let comments = pattern!(r"(?s)<office:annotation[ >].*?</office:annotation>");
        for comment in comments.find_iter(&shown) {
            let paragraphs = comment.as_str().find("<text:p").map_or_default(|start| &comment.as_str()[start..]);
            let words = pattern!("<[^>]*>").replace_all(&paragraphs.replace("</text:p>", " "), "").into_owned();
            mended.asides.extend(aside("comment", &html_escape::decode_html_entities(&words)));
        }
        let shown = comments.replace_all(&shown, "").into_owned();
        if shown != xml {
            changed.push((index, name, shown.into_bytes()));
        }
    }
    for (file, kind, passages) in remarks {
        let place = links.iter().find(|(_, xml)| xml.contains(&file)).map_or_default(|(place, _)| place.as_str());
        mended.asides.extend(passages.iter().filter_map(|text| aside(&format!("{kind}{place}"), text)));
    }
    mended.bytes = if changed.is_empty() { None } else { packed(&mut archive, changed).ok() };
    Some(mended)
}

fn styles(archive: &mut Archive) -> Styles {
    let mut styles = Styles::default();
    for name in ["word/styles.xml", "styles.xml", "content.xml"] {
        styles.take_in_xml(&archive.by_name(name).ok().and_then(text_of).unwrap_or_default());
    }
    for index in 0..archive.len() {
        let sheet = archive.by_index(index).ok().filter(|part| part.name_raw().ends_with(b".css"));
        styles.take_in_css(&sheet.and_then(text_of).unwrap_or_default());
    }
    styles
}

fn bytes_of(part: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = part.take(MAX_PART_BYTES).read_to_end(&mut bytes).ok()?;
    ((length as u64) < MAX_PART_BYTES).then_some(bytes)
}

fn text_of(part: impl Read) -> Option<String> {
    String::from_utf8(bytes_of(part)?).ok()
}

fn packed(archive: &mut Archive, changed: Vec<(usize, String, Vec<u8>)>) -> zip::result::ZipResult<Vec<u8>> {
    let (mut copy, mut changed) = (ZipWriter::new(Cursor::new(Vec::new())), changed.into_iter().peekable());
    for index in 0..archive.len() {
        match changed.next_if(|(at, ..)| *at == index) {
            Some((_, name, part)) => {
                copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
                copy.write_all(&part)?;
            }
            None => copy.raw_copy_file(archive.by_index_raw(index)?)?,
        }
    }
    Ok(copy.finish()?.into_inner())
}

/// The text of a header or a footer, or of each comment.
fn passages(xml: &str) -> Vec<String> {
    let Ok(document) = roxmltree::Document::parse(xml) else { return Vec::new() };
    let text_of = |passage: roxmltree::Node| {
        let pieces = passage.descendants().filter_map(|node| match node.tag_name().name() {
            "p" | "tab" => Some(" "),
            "t" | "text" => node.text(),
            _ => None,
        });
        let cell = passage.attribute("ref").map_or_default(|cell| format!("{cell}: "));
        cell + &pieces.collect::<String>()
    };
    let passages = document.descendants().filter(|it| ["hdr", "ftr", "comment", "cm"].contains(&it.tag_name().name()));
    passages.map(text_of).collect()
}
