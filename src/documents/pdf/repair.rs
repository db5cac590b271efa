//! Mending files that the text reader would refuse or misread.

use hayro_write::{
    ChunkSettings, ExtractionQuery,
    hayro_syntax::{LoadPdfError, Pdf},
    pdf_writer,
};
use lopdf::{Document, Object};

use crate::documents::{DocumentError, damaged};

/// Where TeX's T1 encoding differs from ASCII, by code.
const T1_GLYPHS: [(i64, &str); 11] = [
    (16, "quotedblleft"),
    (17, "quotedblright"),
    (21, "endash"),
    (22, "emdash"),
    (25, "dotlessi"),
    (27, "ff"),
    (28, "fi"),
    (29, "fl"),
    (30, "ffi"),
    (31, "ffl"),
    (255, "germandbls"),
];

/// The same pages in a new file, by way of a parser that forgives more.
pub fn rewritten(bytes: Vec<u8>) -> Result<Vec<u8>, DocumentError> {
    let old = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => DocumentError::Encrypted,
        LoadPdfError::Invalid => damaged("its structure cannot be read"),
    })?;
    let mut ids = pdf_writer::Ref::new(1);
    let catalog = ids.bump();
    let every_page: Vec<_> = (0..old.pages().len()).map(ExtractionQuery::new_page).collect();
    let copied = hayro_write::extract(&old, Box::new(|| ids.bump()), ChunkSettings::default(), &every_page);
    let copied = copied.map_err(|error| damaged(format!("{error:?}")))?;
    let pages: Vec<_> =
        copied.root_refs.iter().copied().collect::<Result<_, _>>().map_err(|error| damaged(format!("{error:?}")))?;
    let mut new = pdf_writer::Pdf::new();
    new.extend(&copied.chunk);
    new.pages(copied.page_tree_parent_ref).count(pages.len() as i32).kids(pages);
    new.catalog(catalog).pages(copied.page_tree_parent_ref);
    Ok(new.finish())
}

/// TeX's bitmap fonts name each glyph by its code, as in `a65`, and those are also the names of dingbats.
pub fn is_misread_letter(c: char) -> bool {
    ('\u{2741}'..='\u{2767}').contains(&c)
}

/// The file with real glyph names in those fonts, if it has any.
pub fn with_named_bitmap_fonts(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut document = Document::load_mem(bytes).ok()?;
    let is_bitmap = |font: &&mut lopdf::Dictionary| {
        font.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Type3") && !font.has(b"ToUnicode")
    };
    let (mut renamed, mut shared_encodings) = (0, Vec::new());
    for font in document.objects.values_mut().filter_map(|object| object.as_dict_mut().ok()).filter(is_bitmap) {
        match font.get_mut(b"Encoding") {
            Ok(Object::Reference(id)) => shared_encodings.push(*id),
            Ok(encoding) => renamed += rename_glyphs(encoding).unwrap_or(0),
            Err(_) => {}
        }
    }
    renamed +=
        shared_encodings.into_iter().filter_map(|id| rename_glyphs(document.get_object_mut(id).ok()?)).sum::<usize>();
    let mut named = Vec::new();
    (renamed > 0 && document.save_to(&mut named).is_ok()).then_some(named)
}

fn rename_glyphs(encoding: &mut Object) -> Option<usize> {
    let (mut code, mut renamed) = (0, 0);
    for entry in encoding.as_dict_mut().ok()?.get_mut(b"Differences").ok()?.as_array_mut().ok()? {
        match entry {
            Object::Integer(next) => code = *next,
            Object::Name(name) => {
                if *name == format!("a{code}").as_bytes() {
                    let special = T1_GLYPHS.iter().find(|(at, _)| *at == code);
                    *name =
                        special.map_or_else(|| format!("uni{code:04X}"), |(_, name)| (*name).to_owned()).into_bytes();
                    renamed += 1;
                }
                code = code.saturating_add(1);
            }
            _ => {}
        }
    }
    Some(renamed)
}
