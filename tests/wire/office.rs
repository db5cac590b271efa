//! The files in `office/` were saved by LibreOffice, and the preview picture was taken out of each `.ppt`.

use std::io::Write;

use crate::{documents::prose, support::*};

const DOSE: &str = "10^{-12} of H_2O and 5 μg";

fn read(name: &str, content: &[u8]) -> String {
    let rhea = start();
    rhea.put(name, content);
    rhea.result(call("Read", json!({"path": name})))
}

fn has_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| has(text, part));
}

const RELATED: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// A part that links to others, each by its kind and its path.
fn links(targets: &[(&str, &str)]) -> Vec<u8> {
    let link = |(kind, target): &(&str, &str)| {
        format!(r#"<Relationship Id="{kind}" Type="{RELATED}/{kind}" Target="{target}"/>"#)
    };
    let links: String = targets.iter().map(link).collect();
    format!(
        r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{links}</Relationships>"#
    )
    .into()
}

/// With each part for which `new` gives a text replaced by that.
fn repacked(file: &[u8], new: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(file)).unwrap();
    let parts: Vec<(String, String)> = (0..archive.len())
        .map(|at| {
            let part = archive.by_index(at).unwrap();
            let name = String::from_utf8_lossy(part.name_raw()).into_owned();
            let text = new(&name).unwrap_or_else(|| std::io::read_to_string(part).unwrap());
            (name, text)
        })
        .collect();
    zip(&parts.iter().map(|(name, text)| (&**name, text.as_bytes())).collect::<Vec<_>>())
}

fn with_styles(docx: Vec<u8>, styles: &str) -> Vec<u8> {
    let main = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
    let mut file = zip::ZipWriter::new_append(std::io::Cursor::new(docx)).unwrap();
    file.start_file("word/styles.xml", zip::write::SimpleFileOptions::default()).unwrap();
    write!(file, r#"<w:styles xmlns:w="{main}">{styles}</w:styles>"#).unwrap();
    file.finish().unwrap().into_inner()
}

/// A workbook of one row.
fn xlsx(styles: &str, cells: &str) -> Vec<u8> {
    let part = |root: &str, content: &str| {
        let main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
        format!(r#"<{root} xmlns="{main}" xmlns:r="{RELATED}">{content}</{root}>"#).into_bytes()
    };
    zip(&[
        ("_rels/.rels", &links(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", &part("workbook", r#"<sheets><sheet name="S" r:id="worksheet"/></sheets>"#)),
        ("xl/_rels/workbook.xml.rels", &links(&[("worksheet", "worksheets/sheet1.xml")])),
        ("xl/worksheets/sheet1.xml", &part("worksheet", &format!("<sheetData><row>{cells}</row></sheetData>"))),
        ("xl/styles.xml", &part("styleSheet", styles)),
    ])
}

#[test]
fn a_style_gives_its_font_and_its_height_to_the_text() {
    for text in [
        read("a.doc", include_bytes!("office/styled.doc")),
        read("a.docx", include_bytes!("office/styled.docx")),
        read("a.odt", include_bytes!("office/styled.odt")),
    ] {
        has_all(&text, &["5 μg[^1] Ω", "Plain note", "10^3", "7 μl and 2 mg"]);
        lacks(&text, "[This file");
    }
    for text in [read("a.ppt", include_bytes!("office/styled.ppt")), read("a.odp", include_bytes!("office/styled.odp"))]
    {
        has_all(&text, &["5 μg", "2 mg"]);
        lacks(&text, "[This file");
    }
}

#[test]
fn a_cell_gives_its_font_to_all_that_has_none_of_its_own() {
    for (text, numbers) in [
        (read("a.xls", include_bytes!("office/styled.xls")), "3E-15 | 2.500 |"),
        (read("a.xlsx", include_bytes!("office/styled.xlsx")), "3E-15 | 2.500 |"),
        (read("a.ods", include_bytes!("office/styled.ods")), "0.000 (3E-015) | 2.500 |"),
    ] {
        has(&text, &format!("| 5 μg | Ω | W | 2 mg | α | {numbers}"));
    }
    let styles = r#"<numFmts><numFmt numFmtId="164" formatCode="0.0&quot; W&quot;"/></numFmts>
        <fonts><font/><font><name val="Symbol"/></font><font><vertAlign val="superscript"/></font></fonts>
        <cellXfs><xf/><xf fontId="1"/><xf numFmtId="164" fontId="1"/><xf fontId="2"/><xf numFmtId="14" fontId="1"/></cellXfs>"#;
    let runs = r#"<r><t>m</t></r><r><rPr><rFont val="Arial"/></rPr><t>g</t></r>"#;
    let cells = format!(
        r#"<c s="1" t="inlineStr"><is>{runs}</is></c><c t="inlineStr"><is>{runs}</is></c><c s="2"><v>3e-15</v></c>
        <c s="3"><v>-3</v></c><c s="4"><v>45000</v></c><c s="1" t="str"><v>a|b*c*\</v></c>"#
    );
    has(&read("a.xlsx", &xlsx(styles, &cells)), r"| μg | mg | 3E-15 Ω | ^{-3} | 2023-03-15 | α\|β∗χ∗∴ |");
}

#[test]
fn a_slide_inherits_from_its_shape_its_layout_and_its_master() {
    let part = |root: &str, content: &str| {
        let main = |kind| format!("http://schemas.openxmlformats.org/{kind}ml/2006/main");
        let (p, a) = (main("presentation"), main("drawing"));
        format!(r#"<p:{root} xmlns:p="{p}" xmlns:a="{a}" xmlns:r="{RELATED}">{content}</p:{root}>"#).into_bytes()
    };
    let font = |level: u8, name: &str| {
        format!(r#"<a:lvl{level}pPr><a:defRPr><a:latin typeface="{name}"/></a:defRPr></a:lvl{level}pPr>"#)
    };
    let shape = |place: &str, list: &str, level: u8, text: &str| {
        format!(
            r#"<p:sp><p:nvSpPr><p:nvPr>{place}</p:nvPr></p:nvSpPr><p:txBody><a:lstStyle>{list}</a:lstStyle><a:p><a:pPr lvl="{level}"/><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"#
        )
    };
    let tree = |shapes: &[String]| format!("<p:cSld><p:spTree>{}</p:spTree></p:cSld>", shapes.concat());
    let [first, second] = [r#"<p:ph idx="1"/>"#, r#"<p:ph idx="2"/>"#];
    let slide = tree(&[
        shape(first, "", 0, "1 m"),
        shape(first, "", 1, "2 m"),
        shape(second, "", 0, "3 m"),
        shape(second, &font(1, "Arial"), 0, "4 m"),
        shape("", &font(1, "Symbol"), 0, "5 m"),
        shape("", "", 1, "6 m"),
    ]);
    let master = format!("<p:txStyles><p:bodyStyle>{}</p:bodyStyle></p:txStyles>", font(2, "Symbol"));
    let file = zip(&[
        ("_rels/.rels", &links(&[("officeDocument", "ppt/presentation.xml")])),
        ("ppt/presentation.xml", &part("presentation", r#"<p:sldIdLst><p:sldId id="256" r:id="slide"/></p:sldIdLst>"#)),
        ("ppt/_rels/presentation.xml.rels", &links(&[("slide", "slides/slide1.xml")])),
        ("ppt/slides/slide1.xml", &part("sld", &slide)),
        ("ppt/slides/_rels/slide1.xml.rels", &links(&[("slideLayout", "../slideLayouts/a.xml")])),
        (
            "ppt/slideLayouts/a.xml",
            &part("sldLayout", &tree(&[shape(first, "", 0, ""), shape(second, &font(1, "Symbol"), 0, "")])),
        ),
        ("ppt/slideLayouts/_rels/a.xml.rels", &links(&[("slideMaster", "../slideMasters/a.xml")])),
        ("ppt/slideMasters/a.xml", &part("sldMaster", &master)),
    ]);
    has_all(&read("a.pptx", &file), &["1 m", "2 μ", "3 μ", "4 m", "5 μ", "6 m"]);
}

#[test]
fn a_table_style_is_followed_or_else_owned_up_to() {
    let symbol = r#"<w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr>"#;
    let table = r#"</w:t></w:r></w:p><w:tbl><w:tblPr><w:tblStyle w:val="T"/></w:tblPr><w:tr><w:tc><w:p><w:r><w:t>1 m</w:t></w:r></w:p></w:tc></w:tr></w:tbl><w:p><w:r><w:t>2 m"#;
    let read = |style: &str| {
        read(
            "a.docx",
            &with_styles(docx(&[table]), &format!(r#"<w:style w:type="table" w:styleId="T">{style}</w:style>"#)),
        )
    };
    let text = read(symbol);
    has_all(&text, &["1 μ", "2 m"]);
    lacks(&text, "may be Greek");
    has_all(&read(&format!(r#"<w:tblStylePr w:type="lastRow">{symbol}</w:tblStylePr>"#)), &["1 m", "may be Greek"]);
}

#[test]
fn a_book_hands_down_the_font_of_a_paragraph() {
    let page = |css: &str| {
        let body = r#"<p class="greek">5 <b>m</b><span style="font-family: serif">g</span></p><p>2 mg</p>"#;
        format!(
            r#"<html xmlns="http://www.w3.org/1999/xhtml"><head><style>{css}</style></head><body>{body}</body></html>"#
        )
    };
    let read = |css| {
        let book = include_bytes!("office/report.epub");
        read("a.epub", &repacked(book, |name| name.ends_with("html").then(|| page(css))))
    };
    let text = read("p.greek { font-family: Symbol }");
    has_all(&text, &["5 **μ**g", "2 mg"]);
    lacks(&text, "may be Greek");
    has(&read("p:first-child b { font-family: Symbol }"), "may be Greek");
}

#[test]
fn no_number_but_zero_reads_as_zero() {
    let cases = [
        ("0.000", "3e-15", "3E-15"),
        ("0.000", "-1.23456789e-300", "-1.23457E-300"),
        ("0.000", "0.0000123456789", "0.0000123457"),
        ("0.000", "0", "0.000"),
        ("mm:ss.0", "4.62962962962963e-6", "00:00:00.400"),
        ("hh:mm:ss.000", "45000.5000014236", "12:00:00.123"),
        ("[h]:mm:ss.00", "1.50000289351852", "36:00:00.250"),
        ("hh:mm:ss", "0.5", "12:00:00"),
        ("yyyy-mm-dd hh:mm:ss.000", "45000.5000014236", "2023-03-15 12:00:00.123"),
        ("d/m/yy h:mm:ss.0", "45000.999999999", "2023-03-16 00:00:00.000"),
        ("d/m/yy h:mm:ss.0", "20240309", "20240309"),
        ("d/m/yy h:mm:ss.0", "-1.5", "-1.5"),
        ("d/m/yy h:mm:ss.0", "1.25", "1900-01-01 06:00:00.000"),
        ("0.00", "0.30000000000004", "0.30"),
        ("0.0%", "2.5e-12", "2.5E-10%"),
        ("0.0;(0.0);'nil'", "-4e-20", "(4E-20)"),
        ("0.0;(0.0);'nil'", "0", "nil"),
        ("0.0,,' M'", "3", "0.000003 M"),
        ("0,' k'", "5000", "5 k"),
        (r"#\ ##0.00", "4e-9", "4E-9"),
        (r"0.000\ 000", "4e-9", "4E-9"),
        ("[>1]h:mm;0.0", "4e-9", "4E-9"),
        ("???", "0.4", ".4"),
        (".00", "5", "5.00"),
        ("#,##0", "999999.99999999", "1,000,000"),
        ("0.0E+00", "3.25e-15", "3.25E-15"),
    ];
    let (mut formats, mut styles, mut cells) = (String::new(), String::new(), String::new());
    for (at, (code, value, _)) in cases.iter().enumerate() {
        formats += &format!(r#"<numFmt numFmtId="{}" formatCode="{}"/>"#, 164 + at, code.replace('\'', "&quot;"));
        styles += &format!(r#"<xf numFmtId="{}"/>"#, 164 + at);
        cells += &format!(r#"<c s="{at}"><v>{value}</v></c>"#);
    }
    let text = read("a.xlsx", &xlsx(&format!("<numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs>"), &cells));
    has(&text, &format!("| {} |", cases.map(|(.., shown)| shown).join(" | ")));
}

#[test]
fn a_fine_time_has_its_date_where_days_count_from_1904() {
    has(&read("a.xls", include_bytes!("office/from_1904.xls")), "2023-03-15 12:00:00.123");
    has(&read("a.xlsx", include_bytes!("office/from_1904.xlsx")), "2023-03-15 12:00:00.123");
}

#[test]
fn comments_hidden_slides_and_deleted_notes_are_told_from_the_text() {
    has(&read("a.xls", include_bytes!("office/comment.xls")), "[In a comment on sheet 1: B2: WRONG: use 12]");
    has(&read("a.ppt", include_bytes!("office/comment.ppt")), "[In a comment: Check the café]");
    has(&read("a.pptx", include_bytes!("office/hidden_slide.pptx")), "\"Old draft\" is hidden");
    assert_eq!(read("a.docx", include_bytes!("office/deleted_note.docx")).trim(), "Kept.");
}

#[test]
fn a_report_reads_alike_in_each_format() {
    let both = [DOSE, "Styled 2^8", "[^{7, 8}](https://example.org/a)", "| m^2 | 4 |", "Per m^3", "Boxed words"];
    has_all(&read("a.epub", include_bytes!("office/report.epub")), &both);
    for text in [read("a.doc", include_bytes!("office/report.doc")), read("a.odt", include_bytes!("office/report.odt"))]
    {
        has_all(&text, &both);
        has_all(&text, &["corrected to 42.[^1]\n", "[In a comment: Check the unit]"]);
    }
}

#[test]
fn an_old_deck_keeps_its_exponents_and_its_order() {
    assert_eq!(read("a.ppt", include_bytes!("office/deck.ppt")), format!("First\n\n{DOSE}\n\nPlain\n\nLast 2^8\n"));
}

#[test]
fn an_old_workbook_keeps_its_exponents_and_hidden_cells() {
    let text = read("a.xls", include_bytes!("office/book.xls"));
    has_all(&text, &[DOSE, "Folded column", "Folded row", "left out: \"Secret\"", "Last sheet"]);
    lacks(&text, "Unseen");
}

#[test]
fn no_format_rounds_a_number() {
    let kept = ["| 3 |", "| € 12 |", "| 00501 |", "| 555-1234 |", "2023-03-15 12:00"];
    for text in
        [read("a.xls", include_bytes!("office/numbers.xls")), read("a.xlsx", include_bytes!("office/numbers.xlsx"))]
    {
        has_all(&text, &kept);
        has_all(&text, &["| 0.0004 |", "| 2.5 |", "| 12.5% |", "(4.25)", "| 7.25 kg |", "| 33.3333333% |"]);
    }
    let text = read("a.ods", include_bytes!("office/numbers.ods"));
    has_all(&text, &kept);
    has_all(&text, &["| 0.00 (0.0004) |", "| 7.3 kg (7.25) |", "| 0.30 |"]);
}

#[test]
fn neither_a_fraction_nor_a_conditional_format_changes_a_number() {
    let conditional = r#"<dxfs><dxf><numFmt numFmtId="164" formatCode="0%"/></dxf></dxfs></styleSheet>"#;
    for code in ["# ?/8", "???.???", "0.0?"] {
        let styles = format!(
            r#"<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts><cellXfs>{}</cellXfs>{conditional}"#,
            r#"<xf numFmtId="164"/>"#.repeat(40)
        );
        let book =
            repacked(include_bytes!("office/numbers.xlsx"), |name| (name == "xl/styles.xml").then(|| styles.clone()));
        has(&read("a.xlsx", &book), ".0004 |");
    }
}

#[test]
fn a_binary_workbook_does_too() {
    let long = |number: usize| (number as u32).to_le_bytes().to_vec();
    let text = |text: &str| [long(text.len()), text.encode_utf16().flat_map(u16::to_le_bytes).collect()].concat();
    let record = |kind: &[u8], fields: &[&[u8]]| [kind, &[fields.concat().len() as u8], &fields.concat()].concat();
    let font = |shift, name| record(&[43], &[&[0; 6], &[shift], &[0; 14], &text(name)]);
    let fonts = [font(0, "Arial"), font(1, "Arial"), font(0, "Symbol")].concat();
    let cell_styles = [[2, 0], [0, 2], [164, 0]].map(|[id, font]| record(&[47], &[&[0, 0, id, 0, font, 0]])).concat();
    let (from_1904, fine_time) =
        (record(&[0x99, 1], &[&long(1)]), record(&[44], &[&[164, 0], &text("d/m/y h:mm:ss.0")]));
    let in_symbol = [
        record(&[6], &[&long(2), &long(1), &text("W")]),
        record(&[62], &[&long(3), &long(1), &[1], &text("mg"), &long(1), &[1, 0, 0, 0]]),
    ];
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationship Id="{kind}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let links = |links: String| {
        format!(
            r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{links}</Relationships>"#
        )
    };
    let sheet = |state, name| record(&[0x9C, 1], &[&long(state), &long(1), &text("worksheet"), &text(name)]);
    let hidden_row = record(&[0], &[&[0; 11], &[0x10], &[0; 5]]);
    let file = zip(&[
        ("_rels/.rels", links(link("officeDocument", "xl/workbook.bin")).as_bytes()),
        (
            "xl/_rels/workbook.bin.rels",
            links(link("worksheet", "worksheets/sheet1.bin") + &link("sharedStrings", "sharedStrings.bin")).as_bytes(),
        ),
        ("xl/workbook.bin", &[record(&[0x83, 1], &[]), from_1904, sheet(0, "Shown"), sheet(1, "Secret")].concat()),
        ("xl/sharedStrings.bin", &record(&[19], &[&[1], &text("103 g"), &long(2), &[2, 0, 1, 0, 3, 0, 0, 0]])),
        (
            "xl/comments1.bin",
            &[
                record(&[0xFB, 4], &[&[0, 6, 6, 27, 27].map(long).concat()]),
                record(&[0xFD, 4], &[&[1], &text("Unsure")]),
            ]
            .concat(),
        ),
        ("xl/styles.bin", &[fine_time, fonts, record(&[0xE9, 4], &[]), cell_styles].concat()),
        (
            "xl/worksheets/sheet1.bin",
            &[
                hidden_row,
                record(&[7], &[&[0; 12]]),
                record(&[5], &[&long(1), &long(0), &0.0004f64.to_le_bytes()]),
                in_symbol.concat(),
                record(&[5], &[&long(4), &long(2), &1.5f64.to_le_bytes()]),
            ]
            .concat(),
        ),
    ]);
    has_all(
        &read("a.xlsb", &file),
        &[
            "| 10^3 g | 0.0004 | Ω | μg | 1904-01-02 12:00:00.000 |",
            "Hidden rows",
            "AB7: Unsure",
            "left out: \"Secret\"",
        ],
    );
}

#[test]
fn word_raises_text_by_its_style_or_by_hand() {
    let styles = r#"<w:style w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>"#;
    let run = |properties: &str, text: &str| format!("</w:t></w:r><w:r><w:rPr>{properties}</w:rPr><w:t>{text}");
    let runs = [
        run(r#"<w:rStyle w:val="Up"/>"#, "3"),
        run("<w:b w:val=\"0\"/>", ",2"),
        run(r#"<w:position w:val="8"/>"#, "&lt;5"),
        run(r#"<w:rFonts w:ascii="Symbol"/><w:rPrChange w:id="1"><w:rPr><w:b/></w:rPr></w:rPrChange>"#, "m"),
        run(r#"<w:position w:val="-10"/>"#, "T"),
    ];
    has(&read("a.docx", &with_styles(docx(&[&format!("10{}", runs.concat())]), styles)), "10^3,2^{<5}μT");
}

#[test]
fn read_opens_office_files() {
    let rhea = start();
    let word = docx(&["First café", "Second"]);
    let encrypted = [&b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0\0"[..], &utf16("EncryptedPackage")].concat();
    for (name, content, expected) in [
        ("a.DOCX", &word[..], "First café\n\nSecond\n"),
        ("b.docx", &word[..word.len() / 2], "it is damaged"),
        ("c.xlsx", &encrypted, "it is encrypted"),
        ("e.docx", &pdf(&[prose("Brest")]), "PDF"),
        ("d.xls", b"really\ttext", "really\ttext"),
    ] {
        rhea.put(name, content);
        has(&rhea.result(call("Read", json!({"path": name}))), expected);
    }
    assert_eq!(rhea.result(call("Read", json!({"path": "a.DOCX", "start_line": 3}))), "Second\n");
}

#[test]
fn a_formula_without_a_value_does_not_pass_for_an_empty_cell() {
    let (rhea, main) = (start(), "http://schemas.openxmlformats.org/spreadsheetml/2006/main");
    let related = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="r" Type="{related}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let book = format!(
        r#"<workbook xmlns="{main}" xmlns:r="{related}"><sheets><sheet name="S" sheetId="1" r:id="r"/><sheet name="H" sheetId="2" state="hidden" r:id="r"/></sheets><calcPr fullCalcOnLoad="1"/></workbook>"#
    );
    for (value, is_told) in [("<v></v>", true), ("<v />", true), ("<v>0</v>", true), ("<v>14</v>", false)] {
        let cells = format!(r#"<c r="A1"><v>7</v></c><c r="B1"><f>A1*2</f>{value}</c>"#);
        let sheet = format!(
            r#"<worksheet xmlns="{main}"><sheetData><row r="1">{cells}</row><row r="2" hidden="1"><c r="A2"><v>88</v></c></row></sheetData></worksheet>"#
        );
        rhea.put(
            "a.xlsx",
            zip(&[
                ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
                ("xl/workbook.xml", book.as_bytes()),
                ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml").as_bytes()),
                ("xl/worksheets/sheet1.xml", sheet.as_bytes()),
            ]),
        );
        let result = rhea.result(call("Read", json!({"path": "a.xlsx"})));
        assert!(result.contains('7') && result.contains("hold formulas") == is_told, "{result}");
        assert!(
            result.contains("88") && result.contains("Hidden rows") && result.contains("left out: \"H\""),
            "{result}"
        );
    }
}

#[test]
fn word_keeps_its_exponents_and_symbols() {
    let rhea = start();
    let symbol = |code| format!(r#"</w:t><w:sym w:font="Symbol" w:char="{code}"/><w:t>"#);
    let raised = r#"</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/><w:lang w:val="en"/></w:rPr><w:t>"#;
    let text = format!(
        "3{}1{}g,5</w:t><w:noBreakHyphen/><w:t>9,10{raised}</w:t><w:noBreakHyphen/><w:t>1{raised}2",
        symbol("F0B1"),
        symbol("F06D")
    );
    rhea.put("a.docx", docx(&[&text]));
    has(&rhea.result(call("Read", json!({"path": "a.docx"}))), "3±1μg,5-9,10^{-12}");
}
