//! One number, within a tolerance.

use super::{Answered, EXACT, Method, Rule};
use crate::{eval::checks::mention::numbers, text::pattern};

const ROUNDING: f64 = 1e-9;
/// From here on, a float stands for several whole numbers.
const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub const NUMERIC: Rule = Rule {
    instruction: EXACT.instruction,
    objection: |reference| number_in(reference).is_none().then_some("its reference is not one number"),
    has_a_tolerance: true,
    ..Rule::new("numeric", Method::Plain(is_right))
};

fn is_right(it: &Answered) -> bool {
    number_in(it.answer).zip(number_in(it.reference)).is_some_and(|(given, wanted)| {
        let tolerance = it.tolerance.unwrap_or(if wanted.fract() == 0.0 { 0.0 } else { ROUNDING });
        let is_blurred = tolerance == 0.0 && wanted.abs() >= INEXACT;
        (given - wanted).abs() <= tolerance * wanted.abs() && (!is_blurred || digits(it.answer) == digits(it.reference))
    })
}

/// The significant ones.
fn digits(text: &str) -> String {
    let text = plain(text);
    let mantissa = text.trim_start_matches(|c: char| !c.is_ascii_digit()).split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
}

/// Without currency signs and the LaTeX that only lays a number out, and with one spelling of signs and exponents.
fn plain(text: &str) -> String {
    let layout = pattern!(r"\\(?:boxed|text(?:bf|rm)?|math(?:bf|rm)|approx)\b|\^\{?\\circ\b|\\[,;: %()\[\]]");
    let thin_space = pattern!(r"(\d)\\[,;](\d)");
    let spaced_sign = pattern!(r"-(?:\\(?:[,;: ]|(?:boxed|text|math)[a-z]*\{))+(\d)");
    let marks = pattern!(r"\\[!$]|[$€£¥{}]");
    let power = pattern!(r"(\d) *(?:[×x*·]|\\times|\\cdot) *10\^([-+]?\d)");
    let text = text.replace(['−', '–', '‑'], "-");
    [(thin_space, "$1$2"), (spaced_sign, "-$1"), (layout, " "), (marks, ""), (power, "${1}e$2")]
        .into_iter()
        .fold(text, |text, (pattern, with)| pattern.replace_all(&text, with).into_owned())
}

/// With units or words around it, but no second number, and nothing that makes it another.
fn number_in(text: &str) -> Option<f64> {
    let altered = pattern!(&{
        let scale = "hundred|thousand|million|billion|trillion|dozen|lakh|crore";
        let bound = "less|fewer|more|greater|under|over|above|below|at least|at most|not|minus|negative";
        let function = "sqrt|ln|log|exp|sin|cos|tan";
        let latex = format!(r"\\(?:{function}|arc|[dt]?frac|[lgn]eq|infty|(?:pi|pm|mp|[lgn]e|[lg]t)(?:\b|\d))");
        let applied = format!(r"\b(?:{function}|root of) ?\(?\d|\bpi/|\d ?(?:pi|squared|cubed)\b");
        let words = format!(r"\b(?:{scale})s?\b|\b(?:{bound})(?: than)? \W?\d|\bor (?:{bound})\b");
        format!(r"[<>≤≥≠±√π^×½¼¾万亿负]|不到|超过|至少|\d[²³]|\d(?:[kKMB]|bn)\b|{latex}|{applied}|(?i:{words})")
    });
    let text = &Some(plain(text)).filter(|text| !altered.is_match(text))?;
    let bare = text.trim().trim_end_matches('.').parse::<f64>().ok().filter(|number| number.is_finite());
    bare.or_else(|| {
        let mut words = text
            .split_whitespace()
            .map(|word| word.trim_end_matches(['.', ',']))
            .filter(|word| word.contains(|c: char| c.is_ascii_digit()));
        let (word, is_alone) = (words.next()?, words.next().is_none());
        word.parse()
            .ok()
            .or_else(|| if let [number] = numbers(word)[..] { Some(number) } else { None })
            .filter(|_| is_alone)
    })
}
