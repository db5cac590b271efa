//! Whether a reply gives the reference answer.

mod gaia;
mod judge;

use std::sync::LazyLock;

use clap::ValueEnum;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Class, EvalError, checks::mention::numbers};
use crate::{
    message::{Usage, answer},
    model::Consultant,
};

const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    Exact,
    Numeric,
    Judge,
    Gaia,
    Hle,
    Browsecomp,
    Simpleqa,
    Frames,
    Xbench,
    /// Leaves references alone.
    None,
}

pub struct Scorer {
    pub rule: Rule,
    /// For `Numeric`, as a share of the reference.
    pub tolerance: Option<f64>,
    judge: Option<Consultant>,
}

pub struct Grade {
    pub class: Class,
    /// The judge's words, or why there is no verdict.
    pub remark: String,
    pub usage: Usage,
}

impl Grade {
    pub fn new(class: Class, remark: impl Into<String>) -> Self {
        Self { class, remark: remark.into(), usage: Usage::default() }
    }
}

impl Rule {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn has_a_judge(self) -> bool {
        judge::Form::of(self).is_some()
    }

    /// What the agent is told, so that the rule can find its answer.
    pub fn instruction(self) -> Option<&'static str> {
        Some(match self {
            Self::Exact | Self::Numeric => {
                "End your reply with a line `Final answer: ...` that has the answer alone, as short as it can be."
            }
            Self::Gaia => {
                "End your reply with a line `FINAL ANSWER: ...`. Give a number without separators or units, or the fewest \
                words that will do, without articles or abbreviations, or a list of those with commas, unless the question asks for another form."
            }
            Self::Hle | Self::Browsecomp => {
                "End your reply with three lines: `Explanation: ...`, `Exact Answer: ...` and `Confidence: ...%`."
            }
            Self::Xbench => "请在回复的最后一行写 `最终答案: ...`，只写答案本身。",
            Self::Judge | Self::Simpleqa | Self::Frames | Self::None => return None,
        })
    }
}

impl Scorer {
    pub fn new(rule: Rule, tolerance: Option<f64>, judge: Option<Consultant>) -> Result<Self, EvalError> {
        let needs_a_judge = rule.has_a_judge();
        if needs_a_judge && judge.is_none() {
            return Err(EvalError(format!(
                "the scorer `{}` needs a judge; give --judge-model or set JUDGE_MODEL, or choose another --scorer",
                rule.name()
            )));
        }
        Ok(Self { rule, tolerance, judge: judge.filter(|_| needs_a_judge) })
    }

    /// A number means little without this.
    pub fn describe(&self) -> String {
        match (&self.judge, self.rule, self.tolerance) {
            (Some(judge), rule, _) => format!("{}, by {}", rule.name(), judge.model),
            (None, Rule::Numeric, Some(share)) => format!("numeric, within {share}"),
            (None, rule, _) => rule.name(),
        }
    }

    /// Why this rule can never be met.
    pub fn objection(&self, reference: &str) -> Option<&'static str> {
        let is_unfit = self.rule == Rule::Numeric && !reference.is_empty() && number_in(reference).is_none();
        is_unfit.then_some("its reference is not one number")
    }

    pub async fn grade(&self, question: &str, reference: &str, reply: &str) -> Grade {
        let given = answer::extract(reply);
        let is_right = match (self.rule, judge::Form::of(self.rule).zip(self.judge.as_ref())) {
            (Rule::None, _) => return Grade::new(Class::Unscored, "judging is off"),
            (_, Some(_)) if given == reference => {
                return Grade::new(Class::Correct, "the answer is the reference itself");
            }
            (_, Some((form, judge))) => return form.ask(judge, question, reference, reply).await,
            (Rule::Gaia, _) => gaia::is_right(given, reference),
            (Rule::Numeric, _) => number_in(given).zip(number_in(reference)).is_some_and(|(a, b)| {
                (a - b).abs() <= self.tolerance.unwrap_or(if b.fract() == 0.0 { 0.0 } else { ROUNDING }) * b.abs()
            }),
            // A reference may itself look like a labelled answer.
            _ => [given, reply].iter().any(|text| answer::normalise(text) == answer::normalise(reference)),
        };
        Grade::new(if is_right { Class::Correct } else { Class::Wrong }, "")
    }
}

/// With units or words around it, but no second number, and nothing that makes it another.
fn number_in(text: &str) -> Option<f64> {
    static ALTERED: LazyLock<Regex> = LazyLock::new(|| {
        let scale = "hundred|thousand|million|billion|trillion|dozen|lakh|crore";
        let bound = "less|fewer|more|greater|under|over|above|below|at least|at most|not|minus|negative";
        Regex::new(&format!(r"[<>≤≥≠±√π^×½¼¾万亿]|\d[²³]|\d(?:[kKMB]|bn)\b|(?i:\b(?:{scale})s?\b|\b(?:{bound})(?: than)? \W?\d|\bor (?:{bound})\b)"))
            .expect("the pattern is fixed")
    });
    let text = &Some(text).filter(|text| !ALTERED.is_match(text))?.replace(['$', '€', '£', '¥'], "");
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
