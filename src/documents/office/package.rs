//! A document that is a ZIP archive, packed anew so that the converter loses less of it.

use std::io::{Cursor, Read, Write};

use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    characters::{self, Styles},
    workbook::Workbook,
};
use crate::text::pattern;

const MAX_PART_BYTES: u64 = 256 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

#[derive(Default)]
pub struct Mended {
    /// `None` if the file can be read as it is.
    pub bytes: Option<Vec<u8>>,
    pub workbook: Workbook,
    /// Headers, footers and comments.
    pub asides: Vec<String>,
}

/// `None` if it is no sound archive, which the converter will say.
pub fn mend(bytes: &[u8]) -> Option<Mended> {
    let (mut archive, mut mended) = (ZipArchive::new(Cursor::new(bytes)).ok()?, Mended::default());
    let (mut changed, mut remarks, mut links) = (Vec::new(), Vec::new(), Vec::new());
    let mut styles = Styles::default();
    for name in ["word/styles.xml", "styles.xml", "content.xml"] {
        styles.take_in(&archive.by_name(name).ok().and_then(text_of).unwrap_or_default());
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).ok()?;
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        let is_wanted = pattern!(r"^(word|ppt|xl)/.*\.(xml|rels)$|^content\.xml$|\.x?html?$").is_match(&name);
        let Some(xml) = is_wanted.then(|| text_of(part)).flatten() else { continue };
        if let Some(owner) = pattern!(r"/(sheet|slide)(\d+)\.xml\.rels$").captures(&name) {
            links.push((format!(" on {} {}", &owner[1], &owner[2]), xml));
            continue;
        }
        let shown = characters::spelt_out(&mended.workbook.take_in(&name, &xml), &styles);
        if let Some(found) = pattern!(r"/(header|footer|comment)s?\d*\.xml$").captures(&name) {
            remarks.push((found[0].to_owned(), found[1].to_owned(), passages(&shown)));
        }
        if shown != xml {
            changed.push((index, name, shown));
        }
    }
    for (file, kind, passages) in remarks {
        let place = links.iter().find(|(_, xml)| xml.contains(&file)).map_or_default(|(place, _)| place.as_str());
        mended.asides.extend(passages.iter().map(|text| format!("[In a {kind}{place}: {text}]")));
    }
    mended.asides.dedup();
    mended.bytes = if changed.is_empty() { None } else { packed(&mut archive, changed).ok() };
    Some(mended)
}

fn text_of(part: impl Read) -> Option<String> {
    std::io::read_to_string(part.take(MAX_PART_BYTES)).ok().filter(|text| (text.len() as u64) < MAX_PART_BYTES)
}

fn packed(archive: &mut Archive, changed: Vec<(usize, String, String)>) -> zip::result::ZipResult<Vec<u8>> {
    let (mut copy, mut changed) = (ZipWriter::new(Cursor::new(Vec::new())), changed.into_iter().peekable());
    for index in 0..archive.len() {
        match changed.next_if(|(at, ..)| *at == index) {
            Some((_, name, xml)) => {
                copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
                copy.write_all(xml.as_bytes())?;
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
        cell + &pieces.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let passages = document.descendants().filter(|it| ["hdr", "ftr", "comment", "cm"].contains(&it.tag_name().name()));
    // A page number alone says nothing.
    passages.map(text_of).filter(|text| text.contains(char::is_alphabetic)).collect()
}
