//! Number formats that show every digit, since 0.0004 must not read as 0.00. They keep their units and separators.

use std::borrow::Cow;

use regex::Captures;

use crate::text::pattern;

/// Follows the added decimals, so that a point without any can be found.
const AFTER_DECIMALS: char = '\u{FDD3}';
/// More would show the error of a subtraction.
const MORE_DECIMALS: &str = "######";
/// Those that a workbook need not spell out, and that round.
const BUILT_IN: [(usize, &str); 14] = [
    (1, "0"),
    (2, "0.00"),
    (3, "#,##0"),
    (4, "#,##0.00"),
    (9, "0%"),
    (10, "0.00%"),
    (11, "0.00E+00"),
    (12, "0"),
    (13, "0"),
    (37, "#,##0;(#,##0)"),
    (38, "#,##0;(#,##0)"),
    (39, "#,##0.00;(#,##0.00)"),
    (40, "#,##0.00;(#,##0.00)"),
    (48, "##0.0E+0"),
];

/// To be defined after the workbook's own, whose place they then take.
pub fn unrounded(own: Vec<(usize, String)>) -> impl Iterator<Item = (usize, String)> {
    let built_in = BUILT_IN.map(|(id, code)| (id, code.to_owned()));
    built_in.into_iter().chain(own).map(|(id, code)| (id, with_more_decimals(&code)))
}

fn with_more_decimals(code: &str) -> String {
    let parts =
        pattern!(r#""[^"]*"|[\\_*].|\[[^\]]*\]|(?<number>[#0?,]*\.[#0?]+|[#0,]*[#0]\.?)(?<exponent>[Ee][+-]0+)?"#);
    let outline = parts.replace_all(code, |part: &Captures| if part.name("number").is_some() { "0" } else { " " });
    // A fraction is only the nearest one that fits.
    if pattern!(r"[?0]/[?\d]").is_match(&outline) {
        return "General".to_owned();
    }
    // A date, or groups of digits such as a telephone number's.
    if pattern!("[ymdhsYMDHS]|0[^;]*0").is_match(&outline) {
        return code.to_owned();
    }
    let longer = |part: &Captures| match (part.name("number").map(|it| it.as_str()), part.name("exponent")) {
        (Some(number), exponent) => {
            let point = if number.contains('.') { "" } else { "." };
            // Commas after the digits divide by a thousand, and must stay beside them.
            let is_scaled = code[part.get_match().end()..].starts_with(',');
            let end = exponent.map_or_else(|| format!("\"{AFTER_DECIMALS}\""), |it| it.as_str().to_owned());
            format!("{number}{point}{MORE_DECIMALS}{}", if is_scaled { "" } else { &end })
        }
        _ => part[0].to_owned(),
    };
    parts.replace_all(code, longer).into_owned()
}

pub fn without_bare_points(text: &str) -> Cow<'_, str> {
    pattern!("\\.?\u{FDD3}").replace_all(text, "")
}

pub fn in_xlsx_styles(xml: &str) -> String {
    // Conditional formats, further on, use the same ids for other codes.
    let of_cells = xml.split_once("</numFmts>").map_or_default(|(before, _)| before);
    let own = pattern!(r#"<numFmt [^>]*?formatCode="([^"]*)"[^>]*>"#).captures_iter(of_cells).filter_map(|format| {
        let id = pattern!(r#"numFmtId="(\d+)""#).captures(&format[0])?[1].parse().ok()?;
        Some((id, html_escape::decode_html_entities(&format[1]).into_owned()))
    });
    let element = |(id, code): (usize, String)| {
        format!(r#"<numFmt numFmtId="{id}" formatCode="{}"/>"#, html_escape::encode_double_quoted_attribute(&code))
    };
    let elements: String = unrounded(own.collect()).map(element).collect();
    xml.replace("</styleSheet>", &format!("<numFmts>{elements}</numFmts></styleSheet>"))
}

/// OpenDocument stores what a cell shows beside its value, which is added where digits are missing.
pub fn in_ods(xml: &str) -> Cow<'_, str> {
    let cells = pattern!(
        r#"(?s)<table:table-cell [^>]*office:value="([^"]*)"[^>]*[^/]>(?:<office:annotation.*?</office:annotation>)?<text:p>((?:[^<]|<text:s[^>]*/>)*)"#
    );
    let digits = |text: &str| -> String {
        text.split(['E', 'e']).take(1).flat_map(str::chars).filter(char::is_ascii_digit).collect()
    };
    cells.replace_all(xml, |cell: &Captures| {
        let (value, shown) = (&cell[1], pattern!(r"<[^>]*>|\p{L}").replace_all(&cell[2], ""));
        let (shown, without_noise) = (digits(&shown), format!("{:.9e}", value.parse::<f64>().unwrap_or_default()));
        let is_whole = [value, &without_noise].iter().any(|it| shown.contains(digits(it).trim_matches('0')));
        if is_whole || shown.is_empty() { cell[0].to_owned() } else { format!("{} ({value})", &cell[0]) }
    })
}
