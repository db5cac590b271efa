//! `report.html`.

use maud::{Html, html};

use super::{Class, EvalError, Store, Summary, page, record::Record, stats::Estimate, task::text_of};
use crate::{message::answer, text::excerpt};

pub fn write(store: &Store, summary: &Summary) -> Result<(), EvalError> {
    let named = |field| {
        store.manifest.metadata.get(field).and_then(|name| name.as_str()?.rsplit('/').next()).unwrap_or_default()
    };
    page::write(&store.folder.join("report.html"), &format!("{} on {}", named("model"), named("dataset")), |file| {
        file.write_all(figures(store, summary).into_string().as_bytes())?;
        write!(file, "<h2>Rollouts</h2><table><tr><th>Question<th>Reference<th>Answer<th>Result<th>Tokens<th>Seconds")?;
        store.marks().try_for_each(|mark| file.write_all(row(&store.record(mark)?).into_string().as_bytes()))?;
        writeln!(file, "</table>")
    })
}

fn figures(store: &Store, summary: &Summary) -> Html {
    let values = |estimates: &[Estimate]| estimates.iter().map(|estimate| estimate.value).collect();
    let exactly = |value| Estimate { value, low: value, high: value };
    html! {
        (page::facts(summary.lines().iter().map(|(name, value)| (name, value))))
        small { "Intervals are 95%, and clustered by question." }
        h2 { "Outcomes" }
        table { @for (class, count) in summary.classes.iter().filter(|(_, count)| **count > 0) {
            tr { td width="25%" { (class.name()) } td width="25%" { (count) } td { (page::bar(exactly(*count as f64 / summary.rollouts as f64))) } }
        } }
        @if summary.pass_at_k.len() > 1 {
            h2 { "With more rollouts" }
            (page::curve(1, "k", &[("pass@k", values(&summary.pass_at_k)), ("pass^k", values(&summary.pass_all_k))]))
        }
        @if summary.categories.len() > 1 {
            h2 { "By category" }
            table { @for (name, (tasks, rate)) in &summary.categories {
                tr { td width="25%" { (name) } td width="25%" { (rate.percent()) " of " (tasks) } td { (page::bar(*rate)) } }
            } }
        }
        h2 { "Settings" }
        (page::facts(&store.manifest.settings))
    }
}

fn row(record: &Record) -> Html {
    let tone = if matches!(record.class, Class::Correct | Class::Wrong) { record.class.name() } else { "other" };
    html! { tr {
        td { (excerpt(&record.question, 200)) small { (record.question_id) ", rollout " (record.rollout_idx) } }
        td { (excerpt(&text_of(&record.answer), 100)) }
        td {
            (excerpt(answer::extract(record.reply.as_deref().unwrap_or_default()), 200))
            @for note in record.warnings.iter().chain((record.class != Class::Correct).then_some(&record.remark)) { small { (excerpt(note, 300)) } }
        }
        td { @match &record.trace {
            Some(trace) => a class=(tone) href=(page::href(trace)) title="Open the trace" { (record.class.name()) },
            None => span class=(tone) { (record.class.name()) },
        } }
        td { (record.tokens.input + record.tokens.output) }
        td { (format!("{:.1}", record.total_time)) }
    } }
}
