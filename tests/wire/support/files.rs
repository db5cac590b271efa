//! Small documents, made from scratch.

use std::io::{Cursor, Write};

pub fn text_page(text: &str) -> String {
    let lines = text.lines().map(|line| format!("({line}) Tj 0 -16 Td "));
    format!("BT /F 12 Tf 72 700 Td {}ET ", lines.collect::<String>())
}

pub const FONT: &str = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>";
/// Draws the document's one picture, which is red, over most of the page.
pub const PICTURE: &str = "q 500 0 0 500 50 50 cm /P Do Q";

/// `pages` are content streams, and `trailer` is added to the trailer.
pub fn pdf_with(pages: &[String], font: &str, trailer: &str) -> Vec<u8> {
    let stream = |fields: &str, data: &str| format!("<< {fields} /Length {} >>\nstream\n{data}\nendstream", data.len());
    let kids: String = (0..pages.len()).map(|n| format!("{} 0 R ", 5 + 2 * n)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        font.to_owned(),
        stream(
            "/Subtype /Image /Width 80 /Height 80 /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /ASCIIHexDecode",
            &("FF0000".repeat(6400) + ">"),
        ),
    ];
    for content in pages {
        let picture = if content.contains(PICTURE) { "/XObject << /P 4 0 R >>" } else { "" };
        let resources = format!("/Resources << /Font << /F 3 0 R >> {picture} >>");
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {resources} /Contents {} 0 R >>",
            objects.len() + 2
        ));
        objects.push(stream("", content));
    }
    let (mut file, size) = (String::from("%PDF-1.4\n"), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{}\n%%EOF\n", file.len())
        .into_bytes()
}

pub fn pdf(pages: &[String]) -> Vec<u8> {
    pdf_with(pages, FONT, "")
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn docx(paragraphs: &[&str]) -> Vec<u8> {
    const SCHEMAS: &str = "http://schemas.openxmlformats.org";
    let body: String = paragraphs.iter().map(|text| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")).collect();
    let document =
        format!("<w:document xmlns:w='{SCHEMAS}/wordprocessingml/2006/main'><w:body>{body}</w:body></w:document>");
    let main = format!(
        "<Relationship Id='a' Type='{SCHEMAS}/officeDocument/2006/relationships/officeDocument' Target='word/document.xml'/>"
    );
    let relationships = format!("<Relationships xmlns='{SCHEMAS}/package/2006/relationships'>{main}</Relationships>");
    zip(&[("_rels/.rels", relationships.as_bytes()), ("word/document.xml", document.as_bytes())])
}
