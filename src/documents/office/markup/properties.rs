//! What the properties of a run, a style or a rule in CSS say of the look.

use crate::{
    documents::office::look::{LOWER, RAISE, Setting, is_symbol_font},
    text::pattern,
};

pub fn setting_of(properties: &str) -> Setting {
    // LibreOffice numbers the fonts that it declares twice.
    let font = pattern!(
        r#"(?:(?:w:ascii|(?:rFont|name) val|a:latin typeface|style:font-name|fo:font-family| face)="|font-family\s*:)(?:[\s'"]|&apos;|&quot;)*([^\d"',;&!]*)"#
    );
    let is_symbol = |name: regex::Captures| is_symbol_font(name[1].trim());
    Setting {
        mark: moved_by_a_length(properties).map(Some).or_else(|| shift(properties)),
        is_symbol: match properties.contains("w:asciiTheme=") {
            true => Some(false),
            false => font.captures(properties).map(is_symbol),
        },
        has_symbol_signs: pattern!(r#"<a:sym typeface="([^"]*)"#).captures(properties).map(is_symbol),
        lift: pattern!(r#"w:position w:val="(-?\d+)""#).captures(properties).and_then(|it| it[1].parse().ok()),
    }
}

fn shift(properties: &str) -> Option<Option<char>> {
    let shift = pattern!(
        r#"(?:vertAlign (?:w:)?val|text-position| baseline)="(?:(sub|-[1-9])|(super|[1-9])|baseline|0)|vertical-align\s*:\s*(?:(sub)|(super))"#
    );
    let found = shift.captures(properties)?;
    Some(found.get(1).or(found.get(3)).map(|_| LOWER).or(found.get(2).or(found.get(4)).map(|_| RAISE)))
}

/// A style sheet may do that to small text.
fn moved_by_a_length(properties: &str) -> Option<char> {
    let moved = pattern!(
        r"(?:vertical-align\s*:\s*(?<down>-)?|[\s;]top\s*:\s*(?<up>-)?)(?:0?\.[2-6]\d*em|[2-6]\d%|[2-9](?:\.\d+)?p[xt])"
    );
    let is_small = pattern!(r"font-size\s*:\s*(?:0?\.[5-8]|[5-8]\d%|small)").is_match(properties);
    let moved = moved.captures(properties).filter(|_| is_small)?;
    let is_up = moved.name("up").is_some() || (moved[0].starts_with('v') && moved.name("down").is_none());
    Some(if is_up { RAISE } else { LOWER })
}
