//! A document that is a ZIP archive, packed anew so that the converter loses less of it.

use std::{
    borrow::Cow,
    io::{Cursor, Read, Write},
};

use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    Mended,
    asides::{aside, hidden_slide, passages, take_out_annotations, without_deleted_notes},
    binary::xlsb,
    cell_formats::{self, CellFormats},
    markup::{self, Styles, Templates},
};
use crate::text::pattern;

const MAX_PART_BYTES: u64 = 256 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// `None` if it is no sound archive, which the converter will say.
pub fn mend(bytes: &[u8]) -> Option<Mended> {
    let (mut archive, mut mended) = (ZipArchive::new(Cursor::new(bytes)).ok()?, Mended::default());
    let (mut changed, mut remarks, mut links) = (Vec::new(), Vec::new(), Vec::new());
    let (mut styles, mut templates, mut formats) = (styles(&mut archive), Templates::default(), CellFormats::default());
    let mut binary_styles = archive.by_name("xl/styles.bin").ok().and_then(bytes_of).unwrap_or_default();
    xlsb::mend_styles(&mut binary_styles, &mut formats)?;
    for index in 0..archive.len() {
        let part = archive.by_index(index).ok()?;
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        if pattern!(r"^xl/(workbook|sharedStrings|worksheets/[^/]*sheet\d+)\.bin$").is_match(&name) {
            changed.push((index, name, xlsb::mend(&mut bytes_of(part)?, &formats.fonts, &mut mended)?));
            continue;
        } else if pattern!(r"^xl/comments\d*\.bin$").is_match(&name) {
            remarks.push((name["xl".len()..].to_owned(), "comment".to_owned(), xlsb::comments(&mut bytes_of(part)?)?));
            continue;
        } else if name == "xl/styles.bin" {
            changed.push((index, name, binary_styles.clone()));
            continue;
        }
        let is_wanted = pattern!(r"^(word|ppt|xl)/.*\.(xml|rels)$|^content\.xml$|\.x?html?$").is_match(&name);
        let Some(xml) = is_wanted.then(|| text_of(part)).flatten() else { continue };
        if let Some(owner) = pattern!(r"/(sheet|slide)(\d+)\.(?:xml|bin)\.rels$").captures(&name) {
            links.push((format!(" on {} {}", &owner[1], &owner[2]), xml));
            continue;
        }
        pattern!(r"(?s)<style\b[^>]*>(.*?)</style>")
            .captures_iter(&xml)
            .for_each(|sheet| styles.take_in_css(&sheet[1]));
        if pattern!(r"/(theme|tableStyles)\d*\.xml$").is_match(&name) {
            mended.has_unplaced_look |= xml.contains(r#"<a:latin typeface="Symbol""#);
        }
        mended.asides.extend(name.starts_with("ppt/slides/").then(|| hidden_slide(&xml)).flatten());
        let whole = mended.workbook.take_in(&name, &xml);
        let mut shown = if pattern!(r"^xl/(sharedStrings|worksheets/)").is_match(&name) {
            // Few sheets have any runs, and a sheet may have millions of tags.
            match cell_formats::in_xlsx_strings(&whole) {
                Cow::Owned(marked) => markup::spelt_out(&marked, &styles, &Default::default()),
                Cow::Borrowed(_) => whole.into_owned(),
            }
        } else {
            markup::spelt_out(&whole, &styles, &templates.under(&name, &mut |name| text_named(&mut archive, name)))
        };
        if let Some(found) = pattern!(r"/(header|footer|comment)s?\d*\.xml$").captures(&name) {
            remarks.push((found[0].to_owned(), found[1].to_owned(), passages(&shown)));
        }
        if pattern!(r"^word/(foot|end)notes\.xml$").is_match(&name) {
            shown = without_deleted_notes(&shown, &name, &text_named(&mut archive, "word/document.xml"));
        }
        mended.asides.extend(take_out_annotations(&mut shown));
        if shown != xml {
            changed.push((index, name, shown.into_bytes()));
        }
    }
    for (file, kind, passages) in remarks {
        let place = links.iter().find(|(_, xml)| xml.contains(&file)).map_or_default(|(place, _)| place.as_str());
        mended.asides.extend(passages.iter().filter_map(|text| aside(&format!("{kind}{place}"), text)));
    }
    mended.has_unplaced_look |= styles.has_unplaced_look;
    mended.bytes = if changed.is_empty() { None } else { Some(packed(&mut archive, changed).ok()?) };
    Some(mended)
}

fn styles(archive: &mut Archive) -> Styles {
    let mut styles = Styles::default();
    for name in ["word/styles.xml", "styles.xml", "content.xml"] {
        styles.take_in_xml(&text_named(archive, name));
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

fn text_named(archive: &mut Archive, name: &str) -> String {
    archive.by_name(name).ok().and_then(text_of).unwrap_or_default()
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
