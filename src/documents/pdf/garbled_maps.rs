//! Ghostscript 9.55 to 10.01 garbles a font's map to Unicode as it copies it, so that θ may read as ¹ and | as ♣.
//! Without that map, the names of the glyphs say what they are.

use hayro::hayro_syntax::{
    Pdf,
    object::{Array, Dict, Name, Stream},
};

use super::characters::decoded;
use crate::text::pattern;

/// A copy of the file with those maps blanked, if it has any.
pub fn without(pdf: &Pdf) -> Option<Vec<u8>> {
    pattern!(r"Ghostscript (9\.5[56]|10\.0[01]?)\b").find(&decoded(pdf.metadata().producer.as_ref()?))?;
    let (file, mut copy) = (pdf.data().as_ref(), None);
    for fonts in pdf.pages().iter().map(|page| &page.resources().fonts) {
        let maps = fonts.keys().filter_map(|name| needless_map(&fonts.get(name)?));
        for place in maps.filter_map(|map| file.subslice_range(&map.raw_data())) {
            copy.get_or_insert_with(|| file.to_vec())[place].fill(b' ');
        }
    }
    copy
}

fn needless_map<'a>(font: &Dict<'a>) -> Option<Stream<'a>> {
    let changes = font.get::<Dict<'_>>(b"Encoding").and_then(|encoding| encoding.get::<Array<'_>>(b"Differences"));
    let has_only_numbers = changes
        .is_some_and(|it| pattern!(r"/([a-zA-Z]{1,2}|cid|char|glyph|index)[0-9A-F]?\d").is_match(&decoded(it.data())));
    font.get(b"ToUnicode")
        .filter(|_| font.get::<Name<'_>>(b"Subtype").is_some_and(|it| &*it == b"Type1") && !has_only_numbers)
}
