//! Undoes what a designer does to a word: letters set apart, and a large initial.

use super::Letter;

const LOOSE_GAPS: std::ops::Range<f64> = 0.04..0.6;
const LEAST_LOOSE_LETTERS: usize = 4;
const INITIAL_SIZE: f64 = 1.8;
/// In letters. Each is compared with the whole page.
const MOST_INITIALS: usize = 10;

pub fn close_up(letters: &mut [Letter]) {
    let gap = |a: &Letter, b: &Letter| (b.left - a.right) / a.size;
    let is_loose =
        |a: &Letter, b: &Letter| LOOSE_GAPS.contains(&gap(a, b)) && (a.y - b.y).abs() < 0.01 && a.size == b.size;
    for run in letters.chunk_by_mut(is_loose).filter(|run| run.len() >= LEAST_LOOSE_LETTERS) {
        let mut gaps: Vec<f64> = run.array_windows().map(|[a, b]| gap(a, b)).collect();
        let usual = *gaps.select_nth_unstable_by(run.len() / 2 - 1, f64::total_cmp).1;
        // A formula and a row of digits have such gaps too, though no spaces.
        let is_all = |test: fn(char) -> bool| run.iter().all(|it| it.text.starts_with(test));
        let is_a_word = (usual < 0.3 && is_all(char::is_alphabetic)) || (usual < 0.16 && is_all(char::is_alphanumeric));
        if is_a_word || run.iter().any(Letter::is_space) {
            run.iter_mut().for_each(|letter| letter.right += usual * letter.size);
        }
    }
}

pub fn lower_initials(letters: &mut [Letter]) {
    let stands_out = |at: &usize| {
        let is_small = |other: usize| letters.get(other).is_none_or(|it| INITIAL_SIZE * it.size < letters[*at].size);
        is_small(at + 1) && is_small(at.wrapping_sub(1)) && letters[*at].text.starts_with(char::is_uppercase)
    };
    for at in (0..letters.len()).filter(stands_out).take(MOST_INITIALS).collect::<Vec<_>>().into_iter().rev() {
        let initial = letters[at].clone();
        let begins_line = |it: &Letter| {
            let is_beside = (-0.1..0.35).contains(&((it.left - initial.right) / initial.size));
            is_beside
                && INITIAL_SIZE * it.size < initial.size
                && (0.25..0.8).contains(&((initial.y - it.y) / initial.size))
        };
        let Some(first) = letters[at..].iter().position(begins_line).map(|found| at + found) else { continue };
        let Letter { left, y, size, .. } = letters[first];
        letters[at] = Letter { right: left, y, size, ..initial };
        letters[at..first].rotate_left(1);
    }
}
