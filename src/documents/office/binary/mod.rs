//! The binary formats, rewritten so that the converter loses less of them. Names of fields and records are those of
//! Microsoft's specifications. A reader returns `None` for a file that breaks them, which then stays as it is.

mod doc;
mod ppt;
mod stand_ins;
mod xls;
pub mod xlsb;

use std::io::{Cursor, Read, Write};

use cfb::CompoundFile;

pub use self::stand_ins::StandIns;
use super::Mended;

pub fn mend(bytes: &[u8]) -> Option<Mended> {
    let (mut file, mut mended) = (CompoundFile::open(Cursor::new(bytes)).ok()?, Mended::default());
    let mut read = |name: &str| {
        let mut stream = Vec::new();
        file.open_stream(name).ok()?.read_to_end(&mut stream).ok().map(|_| stream)
    };
    let streams = if let Some(main) = read(doc::STREAM) {
        let name = doc::table_stream(&main)?;
        let (main, table) = doc::mend(main, read(name)?, &mut mended)?;
        vec![(doc::STREAM, main), (name, table), ("Data", read("Data").unwrap_or_default())]
    } else if let Some(main) = read(ppt::STREAM) {
        vec![(ppt::STREAM, ppt::mend(main, &mut mended)?), ("Current User", read("Current User")?)]
    } else {
        vec![(xls::STREAM, xls::mend(read(xls::STREAM)?, &mut mended)?)]
    };
    let mut copy = CompoundFile::create(Cursor::new(Vec::new())).ok()?;
    for (name, stream) in streams {
        copy.create_stream(name).and_then(|mut it| it.write_all(&stream).and_then(|()| it.flush())).ok()?;
    }
    Some(Mended { bytes: Some(copy.into_inner().into_inner()), ..mended })
}

/// The little-endian number of `N` bytes at this offset.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    Some(bytes.get(at..at + N)?.iter().rev().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn put_offset(bytes: &mut [u8], at: usize, offset: usize) -> Option<()> {
    bytes.get_mut(at..at + 4)?.copy_from_slice(&u32::try_from(offset).ok()?.to_le_bytes());
    Some(())
}

/// UTF-16, of which narrow text keeps only the low bytes.
fn units(bytes: &[u8], is_wide: bool) -> Vec<u16> {
    match is_wide {
        true => bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect(),
        false => bytes.iter().copied().map(u16::from).collect(),
    }
}

fn wide(units: &[u16]) -> impl Iterator<Item = u8> {
    units.iter().flat_map(|unit| unit.to_le_bytes())
}

fn is_symbol_font(name: &[u16]) -> bool {
    super::look::is_symbol_font(&String::from_utf16_lossy(name.split(|unit| *unit == 0).next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index};

    const FILES: [&[u8]; 3] = [
        include_bytes!("../../../../tests/wire/office/report.doc"),
        include_bytes!("../../../../tests/wire/office/deck.ppt"),
        include_bytes!("../../../../tests/wire/office/book.xls"),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, ..crate::seeded() })]

        #[test]
        fn mending_a_damaged_file_keeps_its_format(file in 0..3usize, damage in prop::collection::vec((any::<Index>(), any::<u8>()), 0..12)) {
            let mut bytes = FILES[file].to_vec();
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            match super::mend(&bytes).and_then(|mended| mended.bytes) {
                Some(mended) => prop_assert_eq!(anydoc::Format::from_bytes(&mended), anydoc::Format::from_bytes(FILES[file])),
                None => prop_assert!(!damage.is_empty()),
            }
        }
    }
}
