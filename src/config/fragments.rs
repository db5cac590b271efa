//! What a cut leaves of a key: its start or its end.

use std::{iter, ops::Range};

/// Less than this is mostly a prefix that all of a provider's keys share.
const LEAST: usize = 16;

/// The start of a URL is no secret.
pub fn both(text: &str, key: &str) -> [Vec<Range<usize>>; 2] {
    match key.len() > LEAST && !key.contains("://") {
        true => [starts(text, key, LEAST), ends(text, key)],
        false => Default::default(),
    }
}

/// Where `text` has `least` bytes of the key's start, each time with as much more as follows.
pub fn starts(text: &str, key: &str, least: usize) -> Vec<Range<usize>> {
    let sought = &key[..key.ceil_char_boundary(least)];
    let next = |last: &Range<usize>| {
        let start = last.end + text[last.end..].find(sought)?;
        Some(start..start + shared(text[start..].chars(), key.chars()))
    };
    iter::successors(Some(0..0), next).skip(1).collect()
}

fn ends(text: &str, key: &str) -> Vec<Range<usize>> {
    let sought = &key[key.floor_char_boundary(key.len() - LEAST)..];
    let next = |last: &Range<usize>| {
        let end = last.end + text[last.end..].find(sought)? + sought.len();
        Some(end - shared(text[last.end..end].chars().rev(), key.chars().rev())..end)
    };
    iter::successors(Some(0..0), next).skip(1).collect()
}

fn shared(some: impl Iterator<Item = char>, others: impl Iterator<Item = char>) -> usize {
    some.zip(others).take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
}

/// The places may come in any order, and overlap.
pub fn hide(text: &mut String, mut places: Vec<Range<usize>>, shown: &str) {
    places.sort_by_key(|place| place.start);
    let (mut rebuilt, mut done) = (String::new(), 0);
    for place in places {
        rebuilt.extend(text.get(done..place.start).map(|kept| [kept, shown]).into_iter().flatten());
        done = done.max(place.end);
    }
    if done > 0 {
        *text = rebuilt + &text[done..];
    }
}
