//! From the letters of a page to Markdown. Writers nearly always draw text in the order in which it is read, so that
//! order stands, and places decide only what belongs to one line, one cell or one formula.
//!
//! Lengths are in points, downwards and to the right. Constants are in sizes of the type, unless they say otherwise.

mod blocks;
mod formulas;
mod grid;
mod late_cells;
mod matrices;
mod ornaments;
mod phrases;
mod prose;
mod row;
mod strays;
mod tables;

use hayro::kurbo::Rect;

/// How far a minus sign or a fraction's bar stands above the line.
pub const AXIS: f64 = 0.25;

#[derive(Default)]
pub struct Sheet {
    pub letters: Vec<Letter>,
    pub rules: Vec<Rule>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug)]
pub struct Letter {
    pub text: String,
    pub left: f64,
    pub right: f64,
    /// Of the line that it stands on.
    pub y: f64,
    pub size: f64,
    /// If it stands for a cell of several lines, how far the first was from the last.
    pub folded: f64,
}

pub struct Rule {
    pub area: Rect,
    /// How many letters were drawn before it.
    pub after: usize,
}

pub struct Remark {
    pub text: String,
    pub area: Rect,
}

impl Letter {
    pub fn spanning(self, other: &Self) -> Self {
        Self { left: self.left.min(other.left), right: self.right.max(other.right), ..self }
    }

    fn middle(&self) -> f64 {
        self.left.midpoint(self.right)
    }

    fn is_space(&self) -> bool {
        self.text == " "
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub fn markdown(Sheet { mut letters, rules, remarks }: Sheet) -> String {
    let bars = formulas::assemble(&mut letters, &rules);
    matrices::assemble(&mut letters, &bars);
    ornaments::close_up(&mut letters);
    ornaments::lower_initials(&mut letters);
    let (style, phrases) = (prose::Style::of(&letters), phrases::gather(&letters, &rules));
    let in_rows = late_cells::gathered(&letters, &phrases);
    let (letters, phrases) = in_rows.as_ref().map_or((&letters, phrases), |it| (it, phrases::gather(it, &rules)));
    let mended = strays::gathered(letters, &phrases);
    let phrases = mended.as_ref().map_or(phrases, |letters| phrases::gather(letters, &rules));
    let mut parts = Vec::new();
    for mut block in blocks::arrange(phrases, remarks) {
        let mut rest = &mut block[..];
        while !rest.is_empty() {
            let (table, rows) = tables::find(rest, &style, &rules).unzip();
            let rows = rows.unwrap_or(rest.len()..rest.len());
            blocks::untangle(&mut rest[..rows.start]);
            parts.extend(style.paragraphs(&rest[..rows.start]).into_iter().chain(table));
            rest = &mut rest[rows.end..];
        }
    }
    parts.join("\n\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Each letter is a different one, since the same one twice in a place is faked bold.
        #[test]
        fn no_letter_is_lost_or_doubled(
            steps in prop::collection::vec((-3..9i32, -9..12i32, 0..8, 0..20usize), 0..120),
            bars in prop::collection::vec((0..120usize, 1.0..40.0, any::<bool>()), 0..12),
        ) {
            let (mut sheet, mut x, mut y, mut drawn) = (Sheet::default(), 0.0, 0.0, Vec::new());
            for (at, (across, down, small, sign)) in steps.into_iter().enumerate() {
                x += if across < 0 { 30.0 * f64::from(across) } else { 5.0 + f64::from(across.max(5) - 5) * 4.0 };
                y += if down % 3 == 0 { 2.0 * f64::from(down) } else { 0.0 };
                let text = match [" ", "√", "∑", "¨", "∣", "א", ".", "(", ")", "{"].get(sign) {
                    Some(sign) => sign.to_string(),
                    None => {
                        drawn.push(char::from_u32(0x4E00 + at as u32).unwrap());
                        drawn[drawn.len() - 1].to_string()
                    }
                };
                sheet.letters.push(Letter { text, left: x, right: x + 5.0, y, size: if small == 0 { 7.0 } else { 10.0 }, folded: 0.0 });
            }
            for (after, length, is_upright) in bars {
                let Some(Letter { left, y, .. }) = sheet.letters.get(after) else { continue };
                let size = if is_upright { (0.4, length) } else { (length, 0.4) };
                sheet.rules.push(Rule { area: Rect::from_origin_size((*left, y - 7.0), size), after });
            }
            let mut read: Vec<char> = markdown(sheet).chars().filter(|it| ('\u{4E00}'..'\u{5000}').contains(it)).collect();
            read.sort_unstable();
            prop_assert_eq!(read, drawn);
        }
    }
}
