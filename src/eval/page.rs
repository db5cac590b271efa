//! The parts of a report page. It has no script, and loads nothing.

use std::{io, path::Path};

use maud::{DOCTYPE, Html, html};

use super::{EvalError, stats::Estimate, write_whole};

/// The body is written in pieces, since it may have a row for each of a great many rollouts.
pub fn write(
    path: &Path,
    title: &str,
    body: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
) -> Result<(), EvalError> {
    let head = html! {
        (DOCTYPE) (Html::from_already_escaped_const("<html lang=en>"))
        meta charset="utf-8";
        meta name="viewport" content="width=device-width, initial-scale=1";
        meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'";
        title { (title) }
        style { (Html::from_already_escaped_const(include_str!("page.css"))) }
        h1 { (title) }
    };
    write_whole(path, |file| file.write_all(head.into_string().as_bytes()).and_then(|()| body(file)))
}

pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a String, &'a String)>) -> Html {
    html! { dl { @for (name, value) in facts { dt { (name) } dd { (value) } } } }
}

/// A share, with its interval as a line.
pub fn bar(Estimate { value, low, high }: Estimate) -> Html {
    let at = |share: f64| format!("{:.1}%", 100.0 * share);
    html! { svg.bar aria-hidden="true" { rect width=(at(value)) height="100%" {} line x1=(at(low)) x2=(at(high)) y1="50%" y2="50%" {} } }
}

/// One or two named series of shares, at the steps that count up from `first`.
pub fn curve(first: usize, axis: &str, series: &[(&str, Vec<f64>)]) -> Html {
    let steps = series.iter().map(|(_, values)| values.len()).max().unwrap_or_default();
    let (x, y) = (|at: usize| 50.0 + 460.0 * at as f64 / (steps.max(2) - 1) as f64, |share: f64| 190.0 - 180.0 * share);
    let points = |values: &[f64]| {
        values.iter().enumerate().map(|(at, value)| format!("{:.1},{:.1} ", x(at), y(*value))).collect::<String>()
    };
    html! { svg.curve viewBox="0 0 620 230" role="img" aria-label=(axis) {
        @for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
            line x1="50" x2="510" y1=(y(share)) y2=(y(share)) {}
            text x="42" y=(y(share) + 4.0) text-anchor="end" { (100.0 * share) "%" }
        }
        @for at in (0..steps).step_by(steps / 12 + 1) { text x=(x(at)) y="207" text-anchor="middle" { (first + at) } }
        text x="280" y="225" text-anchor="middle" { (axis) }
        @for ((name, values), (class, row)) in series.iter().zip([("first", 24), ("second", 42)]) {
            g class=(class) {
                polyline points=(points(values)) {}
                @for (at, value) in values.iter().enumerate() { circle cx=(x(at)) cy=(y(*value)) r="3" {} }
                text x="525" y=(row) { (name) }
            }
        }
    } }
}

/// To a file, from the page's folder or from the root.
pub fn href(path: &str) -> String {
    let parts = path
        .split('/')
        .map(|part| percent_encoding::utf8_percent_encode(part, percent_encoding::NON_ALPHANUMERIC).to_string());
    parts.collect::<Vec<_>>().join("/").replace("%5F", "_").replace("%2E", ".")
}
