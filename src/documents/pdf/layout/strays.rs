//! Phrases that are drawn apart from their line: a browser's exponents, a sign, a value typed into a blank.

use super::{Letter, phrases::Phrase};

/// In letters.
const SENTENCE: usize = 20;
const MOST_CANDIDATES: usize = 1000;
/// A page with more has a plot whose points are letters.
const MOST_PHRASES: usize = 10_000;
const TOUCHING: f64 = 0.15;
const SPACE: f64 = 0.36;

/// The letters with each stray moved to where it is read, if there is any.
pub fn gathered(letters: &[Letter], phrases: &[Phrase]) -> Option<Vec<Letter>> {
    let mut lengths = vec![0; letters.len()];
    phrases.iter().for_each(|it| lengths[it.order..][..it.letters.len()].fill(it.letters.len()));
    let mut by_height: Vec<usize> = (0..letters.len()).filter(|at| !letters[*at].is_blank()).collect();
    by_height.sort_by(|a, b| letters[*a].y.total_cmp(&letters[*b].y));
    // Odd ranks lie between the letters.
    let mut ranks: Vec<usize> = (1..=letters.len()).map(|at| 2 * at).collect();
    for phrase in phrases.iter().take(MOST_PHRASES) {
        let own = phrase.order..phrase.order + phrase.letters.len();
        let first = by_height.partition_point(|at| letters[*at].y < phrase.y - phrase.size);
        let near = by_height[first..].iter().copied().take_while(|at| letters[*at].y < phrase.y + phrase.size);
        let line = near.take(MOST_CANDIDATES).filter(|at| !own.contains(at) && is_on_line_of(phrase, &letters[*at]));
        if let Some(rank) = rank(letters, phrase, &line.collect::<Vec<_>>(), &lengths) {
            ranks[own].fill(rank);
        }
    }
    let mut ranked: Vec<_> = (!ranks.is_sorted()).then(|| ranks.into_iter().zip(letters).collect())?;
    ranked.sort_by_key(|(rank, _)| *rank);
    Some(ranked.into_iter().map(|(_, letter)| letter.clone()).collect())
}

fn is_on_line_of(phrase: &Phrase, letter: &Letter) -> bool {
    let rise = (letter.y - phrase.y) / letter.size;
    if phrase.size < 0.9 * letter.size {
        (-0.35..0.6).contains(&rise)
    } else {
        rise.abs() < 0.3 && phrase.size < 1.6 * letter.size
    }
}

/// What is drawn later goes to what was drawn first, but for a sign, which goes to its number.
fn rank(letters: &[Letter], phrase: &Phrase, line: &[usize], lengths: &[usize]) -> Option<usize> {
    let is_a_sign = |at: usize| lengths[at] == 1 && ["-", "−", "+", "$"].contains(&&*letters[at].text);
    let line = line.iter().copied().filter(|at| is_a_sign(phrase.order) || (*at < phrase.order && !is_a_sign(*at)));
    let is_under = |at: &usize| (phrase.left..phrase.right).contains(&letters[*at].middle());
    if line.clone().filter(is_under).any(|at| !["_", ".", "…"].contains(&&*letters[at].text)) {
        return None;
    }
    let by_place = |a: &usize, b: &usize| letters[*a].left.total_cmp(&letters[*b].left);
    let before = line.clone().filter(|at| letters[*at].middle() < phrase.left).max_by(by_place);
    let after = line.filter(|at| letters[*at].middle() >= phrase.left).min_by(by_place);
    let are_adjacent = |a: usize, b: usize| a < b && letters[a + 1..b].iter().all(Letter::is_blank);
    let is_near = |at: usize, gap: f64| gap < phrase.size * if lengths[at] > SENTENCE { SPACE } else { TOUCHING };
    match (before, after) {
        (Some(a), Some(b)) if are_adjacent(a, b) => Some(2 * a + 3),
        (_, Some(b)) if is_near(b, letters[b].left - phrase.right) => Some(2 * b + 1),
        (Some(a), _) if is_near(a, phrase.left - letters[a].right) && !are_adjacent(a, phrase.order) => Some(2 * a + 3),
        _ => None,
    }
}
