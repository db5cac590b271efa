//! A stream of output in bounded memory: its head, its tail, and a file with the whole.

use std::fmt::Write;

use super::outputs::{OutputFile, Outputs};

/// From this many equal lines in a row, only the first is shown.
const FOLD_FROM: usize = 4;

pub struct Capture {
    /// Names the file.
    kind: &'static str,
    /// Bytes held of each end.
    held: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    pub total: usize,
    file: Option<OutputFile>,
}

impl Capture {
    /// `held` is the most that `show` will be asked for.
    pub fn new(kind: &'static str, held: usize) -> Self {
        Self { kind, held, head: Vec::new(), tail: Vec::new(), total: 0, file: None }
    }

    /// `text`, or if it is too long its two ends and the way to the rest.
    pub fn whole(kind: &'static str, text: &str, room: usize, outputs: &Outputs) -> String {
        let mut capture = Self::new(kind, room);
        capture.push(text.as_bytes(), outputs);
        capture.show(room, outputs)
    }

    pub fn push(&mut self, bytes: &[u8], outputs: &Outputs) {
        let (early, late) = bytes.split_at(bytes.len().min(self.held - self.head.len()));
        self.head.extend_from_slice(early);
        if !late.is_empty() && self.tail.is_empty() {
            self.file = outputs.create(self.kind);
            self.file.iter_mut().for_each(|file| outputs.append(file, &self.head));
        }
        self.file.iter_mut().for_each(|file| outputs.append(file, late));
        self.tail.extend_from_slice(&late[late.len().saturating_sub(self.held)..]);
        if self.tail.len() > 2 * self.held {
            self.tail.drain(..self.tail.len() - self.held);
        }
        self.total += bytes.len();
    }

    /// About `room` bytes of it, with a note on where the rest is.
    pub fn show(mut self, room: usize, outputs: &Outputs) -> String {
        if self.head.len() + self.tail.len() == self.total {
            let whole = [&self.head[..], &self.tail].concat();
            let folded = fold(&String::from_utf8_lossy(&whole));
            if folded.len() <= room {
                return folded;
            }
            if self.tail.is_empty() {
                self.file = outputs.create(self.kind);
                self.file.iter_mut().for_each(|file| outputs.append(file, &whole));
            }
            self.tail = whole;
        }
        // Cut at line ends, unless that would waste much of the room.
        let half = room / 2;
        let head = &self.head[..half.min(self.head.len())];
        let head = memchr::memrchr(b'\n', head).filter(|end| *end > half / 2).map_or(head, |end| &head[..end]);
        let tail = &self.tail[self.tail.len().saturating_sub(half)..];
        let tail = memchr::memchr(b'\n', tail).filter(|end| *end < half / 2).map_or(tail, |end| &tail[end + 1..]);
        let way_back = match &self.file {
            Some(file) if file.is_cut => {
                format!("The start is in {}; for all of it, redirect the output to a file", file.shown)
            }
            Some(file) => format!("All of it is in {}", file.shown),
            None => "For all of it, redirect the output to a file".to_owned(),
        };
        let left_out = self.total.saturating_sub(head.len() + tail.len());
        let [head, tail] = [head, tail].map(|end| fold(&String::from_utf8_lossy(end)));
        format!("{head}\n[{left_out} bytes left out. {way_back}.]\n{tail}")
    }
}

/// Without colours, the earlier states of progress bars, and repeated lines.
fn fold(text: &str) -> String {
    let plain = if text.contains('\x1b') { console::strip_ansi_codes(text) } else { text.into() };
    let text =
        if plain.contains('\r') { &plain.split_inclusive('\n').map(last_drawn).collect::<String>() } else { &*plain };
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut folded = String::with_capacity(text.len());
    for same in lines.chunk_by(|a, b| a == b) {
        if same.len() >= FOLD_FROM && same.len() * same[0].len() > 80 {
            let _ = writeln!(folded, "{}[the line above, {} more times]", same[0], same.len() - 1);
        } else {
            folded.extend(same.iter().copied());
        }
    }
    folded
}

/// A lone carriage return also ends the rows of some data, so only what looks like a bar is dropped.
fn last_drawn(line: &str) -> String {
    let is_a_bar = |state: &str| {
        let is_tqdms = state.contains("%|") || state.contains("it/s]") || state.contains("s/it]");
        // Whatever follows tqdm's bar is a message.
        if is_tqdms { state.trim_end().ends_with([']', '|']) } else { state.contains("% (") || state.contains("B/s") }
    };
    let mut states = line.split_inclusive('\r').peekable();
    std::iter::from_fn(|| Some((states.next()?, states.peek().is_some_and(|next| !next.trim().is_empty()))))
        .filter_map(|(state, is_redrawn)| (!(is_redrawn && is_a_bar(state))).then_some(state))
        .collect()
}
