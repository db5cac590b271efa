//! Comments, headers and footers, which the converter leaves out. They follow the text.

use crate::text::pattern;

/// `None` for a page number alone, which says nothing.
pub fn aside(place: &str, text: &str) -> Option<String> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words.contains(char::is_alphabetic).then(|| format!("[In a {place}: {words}]"))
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
