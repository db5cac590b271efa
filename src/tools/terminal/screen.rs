//! A terminal's unread output, as the text that a person would have seen.

use std::{num::NonZeroU16, sync::Arc};

use crate::tools::{MAX_RESULT_CHARS, capture::Capture, outputs::Outputs};

/// Output is drawn a slice at a time, on a screen tall enough for nothing to scroll away.
const SLICE_BYTES: usize = 32 << 10;
const SLICE_LINES: usize = 400;
const LINE_FEEDS: [u8; 3] = *b"\n\x0B\x0C";
/// Cursor home, clear, reset, and entering or leaving the alternate screen.
const WIPES: [&[u8]; 4] = [b"\x1B[H", b"\x1B[2J", b"\x1Bc", b"\x1B[?1049"];

pub struct Screen {
    rows: u16,
    columns: u16,
    undrawn: Vec<u8>,
    unread: Capture,
    outputs: Arc<Outputs>,
}

impl Screen {
    pub fn new(rows: u16, columns: u16, outputs: Arc<Outputs>) -> Self {
        Self { rows, columns, undrawn: Vec::new(), unread: Capture::new("terminal", MAX_RESULT_CHARS), outputs }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.undrawn.extend_from_slice(bytes);
        if self.undrawn.len() > SLICE_BYTES {
            let line_end = memchr::memrchr(b'\n', &self.undrawn).map(|at| at + 1);
            self.draw(line_end.or_else(|| memchr::memrchr(b'\r', &self.undrawn)).filter(|end| *end > 0));
        }
    }

    pub fn take(&mut self, room: usize) -> String {
        self.draw(None);
        std::mem::replace(&mut self.unread, Capture::new("terminal", MAX_RESULT_CHARS)).show(room, &self.outputs)
    }

    /// Draws up to `end`, or else all but a last character that has only partly arrived.
    fn draw(&mut self, end: Option<usize>) {
        let partial = self.undrawn.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let bytes: Vec<u8> = self.undrawn.drain(..end.unwrap_or(self.undrawn.len() - partial)).collect();
        for scene in scenes(&bytes) {
            let lines: Vec<&[u8]> = scene.split_inclusive(|byte| LINE_FEEDS.contains(byte)).collect();
            for slice in lines.chunks(SLICE_LINES) {
                self.unread.push(render(&slice.concat(), self.rows, self.columns).as_bytes(), &self.outputs);
            }
        }
    }
}

/// Splits before each wipe of the screen, so that what was on it is not lost unread.
fn scenes(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let wipes = memchr::memchr_iter(0x1B, bytes).filter(|at| WIPES.iter().any(|wipe| bytes[*at..].starts_with(wipe)));
    let mut start = 0;
    wipes.chain([bytes.len()]).map(move |end| &bytes[std::mem::replace(&mut start, end)..end])
}

fn render(bytes: &[u8], rows: u16, columns: u16) -> String {
    let plain = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    if !plain.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return plain;
    }
    let weight = |byte: &u8| match byte {
        _ if LINE_FEEDS.contains(byte) => usize::from(columns),
        b'\t' => 8,
        _ => 1,
    };
    let tall = u16::try_from(bytes.iter().map(weight).sum::<usize>() / usize::from(columns) + usize::from(rows))
        .unwrap_or(u16::MAX);
    let [tall, columns] = [tall, columns].map(|edge| NonZeroU16::new(edge).unwrap_or(NonZeroU16::MIN));
    let mut terminal = vt100::Parser::new(tall, columns, 0);
    terminal.process(bytes);
    let mut text = terminal.screen().contents();
    if text.is_empty() {
        return text;
    }
    // The screen does not show line ends after its last text, and the next slice must not run on.
    let line_ends = plain.len() - plain.trim_end_matches('\n').len();
    text.extend(std::iter::repeat_n('\n', line_ends.max(usize::from(terminal.screen().cursor_position().1 == 0))));
    text
}
