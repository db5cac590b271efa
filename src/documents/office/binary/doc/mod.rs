//! Word 97 to 2003 [MS-DOC]. Changed characters are appended to the stream, and a new piece table points at them.

mod pieces;
mod runs;

use std::ops::Range;

use self::{
    pieces::Piece,
    runs::{BOLD, Formatting},
};
use super::{number, put_offset, wide};
use crate::{
    documents::office::{Mended, asides::aside},
    text::pattern,
};

pub const STREAM: &str = "WordDocument";
/// Where the FIB has the offset and the length of each of these in the table stream.
const STYLES: usize = 0xA2;
const CHARACTER_PAGES: usize = 0xFA;
const PARAGRAPH_PAGES: usize = 0x102;
const FONTS: usize = 0x112;
const PIECES: usize = 0x1A2;
/// Where it has the length of each story. They follow one another, and the converter reads those without a name.
const STORIES: usize = 0x4C;
const STORY_NAMES: [&str; 7] = ["", "", "header or footer", "", "comment", "", "text box"];

pub fn table_stream(main: &[u8]) -> Option<&'static str> {
    let flags = number::<2>(main, 0x0A).filter(|flags| flags & 0x0100 == 0)?;
    Some(if flags & 0x0200 == 0 { "0Table" } else { "1Table" })
}

pub fn mend(mut main: Vec<u8>, mut table: Vec<u8>, mended: &mut Mended) -> Option<(Vec<u8>, Vec<u8>)> {
    let part = |at| table.get(number::<4>(&main, at)?..)?.get(..number::<4>(&main, at + 4)?);
    let formatting = Formatting::new(part(FONTS)?, part(STYLES)?)?;
    let runs = runs::read(part(CHARACTER_PAGES)?, &main, &formatting)?;
    let paragraphs = runs::paragraphs(part(PARAGRAPH_PAGES)?, &main)?;
    mended.has_unplaced_look = formatting.has_look_in_a_table_style;
    let (mut modifiers, pieces) = pieces::read(part(PIECES)?)?;
    // Appended text is in no run, so it takes its emphasis from one of these.
    let first_emphasis = modifiers.len();
    let emphasis = |bits: u8| (0..3).flat_map(|bit| [BOLD as u8 + bit, (BOLD >> 8) as u8, bits >> bit & 1]).collect();
    modifiers.extend((0..8).map(emphasis));

    let (mut text, mut appended, mut new_pieces, mut fields) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let parts = by_paragraph(&pieces, &paragraphs, &main)?;
    for ((piece, run), style) in parts.iter().flat_map(|(part, style)| part.split(&runs).map(|it| (it, *style))) {
        let (before, run) = (piece.text(&main)?, formatting.apply(&piece.properties(&modifiers), run));
        let mut after = before.clone();
        run.rewrite(&mut after, formatting.of_paragraph(style), mended);
        // The converter follows a field's instruction, so that stays as it is.
        for (old, new) in before.iter().zip(&mut after) {
            match old {
                0x13 => fields.push(true),
                0x14 => fields.last_mut().into_iter().for_each(|is_instruction| *is_instruction = false),
                0x15 => drop(fields.pop()),
                _ if fields.last() == Some(&true) => *new = *old,
                _ => {}
            }
        }
        let mut start = 0;
        let is_changed: Vec<bool> = before.iter().zip(&after).map(|(old, new)| old != new).collect();
        // Paragraph marks must stay in place: their formatting is found by their offset.
        for stretch in is_changed.chunk_by(PartialEq::eq) {
            let mut new = Piece { offset: piece.offset + start * piece.width, length: stretch.len(), ..piece };
            if stretch[0] {
                (new.offset, new.width) = (main.len() + appended.len(), 2);
                new.modifier = ((first_emphasis + run.emphasis) << 1 | 1) as u16;
                appended.extend(wide(&after[start..][..stretch.len()]));
            }
            new_pieces.push(new);
            start += stretch.len();
        }
        text.extend(after);
    }

    mended.asides = asides(&main, &text);
    let modifiers = modifiers.iter().map(|it| [&[1][..], &(it.len() as u16).to_le_bytes(), it].concat());
    let clx = modifiers.chain([pieces::write(&new_pieces)]).collect::<Vec<_>>().concat();
    put_offset(&mut main, PIECES, table.len())?;
    put_offset(&mut main, PIECES + 4, clx.len())?;
    main.extend(appended);
    table.extend(clx);
    Some((main, table))
}

/// Each part with its paragraph's style. That is stored with the closing mark, which a fast save may put elsewhere.
fn by_paragraph(pieces: &[Piece], paragraphs: &[(Range<usize>, usize)], main: &[u8]) -> Option<Vec<(Piece, usize)>> {
    let mut parts: Vec<_> = pieces.iter().flat_map(|piece| piece.split(paragraphs)).collect();
    let mut of_mark = 0;
    for (part, style) in parts.iter_mut().rev() {
        // The end of a cell, of a section or of a paragraph.
        if matches!(part.text(main)?.last(), Some(0x07 | 0x0C | 0x0D)) {
            of_mark = *style;
        }
        *style = of_mark;
    }
    Some(parts)
}

fn asides(main: &[u8], mut text: &[u16]) -> Vec<String> {
    let mut asides = Vec::new();
    for (index, name) in STORY_NAMES.iter().enumerate() {
        let story = number::<4>(main, STORIES + 4 * index).and_then(|length| text.split_off(..length));
        let story = String::from_utf16_lossy(story.filter(|_| !name.is_empty()).unwrap_or_default());
        let story = pattern!(r"\x13[^\x13-\x15]*|[\x00-\x06\x08\x14\x15\x1F]").replace_all(&story, "");
        asides.extend(story.split('\r').filter_map(|it| aside(name, &it.replace('\x07', " "))));
    }
    asides
}
