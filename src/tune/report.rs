//! What a tuning found, for the terminal and for `report.html`.

use std::path::Path;

use indicatif::HumanCount;
use maud::html;

use super::{Conclusion, diff, lab::Candidate};
use crate::eval::{EvalError, page};

impl Conclusion {
    pub fn lines(&self) -> Vec<(String, String)> {
        let verdict = match &self.test {
            Some(_) if self.is_proven => "better: the gain's 95% interval is above zero",
            Some(_) => "not shown to be better: the gain's 95% interval reaches zero",
            None if self.ran_out_of_budget && self.changes_tried == 0 => "the budget ended before any change was tried",
            None if self.had_failures => "no change did better, so the test was not run",
            None => "the original fails no training or validation task",
        };
        let mut lines = vec![("verdict", verdict.to_owned())];
        if let Some(test) = &self.test {
            lines.extend([
                ("test before", test.before.percent()),
                ("test after", test.after.percent()),
                ("gain", test.gain.points()),
            ]);
            lines.extend(
                (test.errors > 0)
                    .then(|| ("left out", format!("{} pair(s), for errors of the infrastructure", test.errors))),
            );
        }
        let (spent, why) = (self.spent, if self.ran_out_of_budget { "; the budget ended the search" } else { "" });
        lines.push((
            "spent",
            format!(
                "{} evaluations, {} tokens, {:.0} s{why}",
                spent.evaluations,
                HumanCount(spent.tokens),
                spent.seconds
            ),
        ));
        lines.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

pub fn write(
    path: &Path,
    file: &Path,
    candidates: &[Candidate],
    conclusion: Option<&Conclusion>,
) -> Result<(), EvalError> {
    let validated: Vec<_> = candidates.iter().filter_map(|it| Some((it.validation?, it.was_accepted))).collect();
    let held = validated.iter().scan(None, |held, (score, was_accepted)| {
        *held = held.filter(|_| !was_accepted).or(Some(*score));
        *held
    });
    let series = [("best so far", held.collect()), ("candidate", validated.iter().map(|(score, _)| *score).collect())];
    let body = html! {
        @match conclusion {
            Some(conclusion) => (page::facts(conclusion.lines().iter().map(|(name, value)| (name, value)))),
            None => p { "This tuning has not ended. The same command goes on with it." },
        }
        @if let Some((conclusion, test)) = conclusion.and_then(|it| Some((it, it.test.as_ref()?))) {
            h2 { "On the sealed test split" }
            table { @for (name, rate) in [("before", test.before), ("after", test.after)] {
                tr { td width="15%" { (name) } td width="25%" { (rate.percent()) } td { (page::bar(rate)) } }
            } }
            h2 { "The change" }
            pre { (diff(&candidates[0].text, &candidates[conclusion.best].text)) }
        }
        h2 { "On the validation split" }
        (page::curve(0, "candidates that were validated", &series))
        h2 { "Candidates" }
        table {
            tr { th { "Candidate" } th { "Change" } th { "Training" } th { "Validation" } th { "Fate" } }
            @for (id, it) in candidates.iter().enumerate() {
                tr {
                    td { (id) @if id > 0 { small { "from " (it.parent) } } }
                    td { details { summary { (it.reason) } pre { (diff(if id > 0 { &candidates[it.parent].text } else { "" }, &it.text)) } } }
                    td { (it.train.0) " of " (it.train.1) }
                    td { @if let Some(score) = it.validation { (format!("{:.1}%", 100.0 * score)) } }
                    td class=[it.was_accepted.then_some("correct")] { (it.fate) }
                }
            }
        }
    };
    page::write(path, &format!("Tuning {}", file.file_name().unwrap_or_default().display()), |page| {
        page.write_all(body.into_string().as_bytes())
    })
}
