//! The reference itself, but for its spelling.

use super::{Answered, Method, Rule};
use crate::{message::answer::normalise, text::pattern};

pub const EXACT: Rule = Rule {
    instruction: Some(
        "End your reply with a line `Final answer: ...` that has the answer alone, as short as it can be.",
    ),
    ..Rule::new("exact", Method::Plain(is_right))
};

/// A reference may itself look like a labelled answer, so the whole reply counts too.
fn is_right(it: &Answered) -> bool {
    [it.answer, it.reply].iter().any(|text| plain(text) == plain(it.reference))
}

fn plain(text: &str) -> String {
    let text = normalise(text);
    if pattern!(r"^-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$").is_match(&text) { text.replace(',', "") } else { text }
}
