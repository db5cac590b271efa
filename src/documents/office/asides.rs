//! Comments, headers and footers, which the converter leaves out. They follow the text.

use std::collections::HashSet;

use crate::text::{excerpt, pattern};

/// `None` for a page number alone, which says nothing.
pub fn aside(place: &str, text: &str) -> Option<String> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words.contains(char::is_alphabetic).then(|| format!("[In a {place}: {words}]"))
}

/// As in `B7: text`. Rows and columns count from 0.
pub fn comment_on_cell(row: usize, column: usize, text: &[u16]) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters = places.fold(String::new(), |name, place| format!("{}{name}", char::from(b'A' + (place % 26) as u8)));
    format!("{letters}{}: {}", row + 1, String::from_utf16_lossy(text))
}

/// The text of a header or a footer, or of each comment, in a part of an Office file.
pub fn passages(xml: &str) -> Vec<String> {
    let Ok(document) = roxmltree::Document::parse(xml) else { return Vec::new() };
    let text_of = |passage: roxmltree::Node| {
        let pieces = passage.descendants().filter_map(|node| match node.tag_name().name() {
            "p" | "tab" | "br" | "cr" => Some(" "),
            "t" | "text" => node.text(),
            _ => None,
        });
        let cell = passage.attribute("ref").map_or_default(|cell| format!("{cell}: "));
        cell + &pieces.collect::<String>()
    };
    let passages = document.descendants().filter(|it| ["hdr", "ftr", "comment", "cm"].contains(&it.tag_name().name()));
    passages.map(text_of).collect()
}

/// The converter would run the date and the words of an OpenDocument comment into the sentence.
pub fn take_out_annotations(xml: &mut String) -> Vec<String> {
    let mut asides = Vec::new();
    let rest =
        pattern!(r"(?s)<office:annotation[ >].*?</office:annotation>").replace_all(xml, |found: &regex::Captures| {
            let paragraphs = found[0].find("<text:p").map_or_default(|start| &found[0][start..]);
            let spaced = pattern!(r"</text:p>|<text:(?:line-break|tab|s)\b[^>]*>").replace_all(paragraphs, " ");
            asides.extend(aside(
                "comment",
                &html_escape::decode_html_entities(&pattern!("<[^>]*>").replace_all(&spaced, "")),
            ));
            ""
        });
    *xml = rest.into_owned();
    asides
}

/// The footnotes or endnotes of `part`, but for those whose mark a tracked change deletes.
pub fn without_deleted_notes(notes: &str, part: &str, document: &str) -> String {
    let deletions = pattern!(r"(?s)<w:del(?: [^>]*[^/>])?>.*?</w:del>").find_iter(document);
    let marks =
        deletions.flat_map(|it| pattern!(r#"<w:(\w+note)Reference [^>]*w:id="(\d+)""#).captures_iter(it.as_str()));
    let deleted: HashSet<String> =
        marks.filter(|mark| part.contains(&mark[1])).map(|mark| mark[2].to_owned()).collect();
    let each = pattern!(r#"(?s)<w:(?:foot|end)note [^>]*w:id="(\d+)"(?:[^>]*[^/>])?>.*?</w:(?:foot|end)note>"#);
    let kept = |note: &regex::Captures| if deleted.contains(&note[1]) { String::new() } else { note[0].to_owned() };
    each.replace_all(notes, kept).into_owned()
}

/// It is named by its words, since the number of its part need not be its place in the show.
pub fn hidden_slide(xml: &str) -> Option<String> {
    pattern!(r#"<p:sld\b[^>]* show="(0|false)""#).find(xml)?;
    let words: Vec<_> = pattern!("<a:t>([^<]*)").captures_iter(xml).map(|found| found.extract::<1>().1[0]).collect();
    let start = excerpt(&html_escape::decode_html_entities(&words.join(" ")), 60);
    (!words.is_empty()).then(|| format!("[The slide that begins \"{start}\" is hidden in the show.]"))
}
