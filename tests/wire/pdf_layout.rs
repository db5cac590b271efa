//! What the text of a PDF's page comes out as. The files in `pdf/` were made by LibreOffice, Chromium and Ghostscript.

use crate::{
    documents::{prose, read_pdf},
    support::*,
};

fn at(size: u32, (x, y): (u32, u32), text: &str) -> String {
    format!("BT /F {size} Tf {x} {y} Td ({text}) Tj ET ")
}

fn read(page: String) -> String {
    read_pdf(&start(), &pdf(&[page]), json!({}))
}

#[test]
fn a_page_that_is_only_a_table_keeps_its_text_and_number() {
    let rhea = start();
    let cell = |row: usize, column: usize| {
        let (x, y) = (72 + 120 * column, 700 - 20 * row);
        format!("{x} {y} 120 20 re S BT /F 10 Tf {} {} Td (r{row}c{column}) Tj ET ", x + 5, y + 5)
    };
    let table: String = (0..6).flat_map(|row| (0..3).map(move |column| cell(row, column))).collect();
    let result = read_pdf(&rhea, &pdf(&[table.clone(), prose("Brest"), table]), json!({}));
    let cells_by_page: Vec<usize> =
        result.split("--- Page").skip(1).map(|page| page.matches("r4c1|").count()).collect();
    assert_eq!(cells_by_page, [1, 0, 1], "{result}");
}

#[test]
fn text_in_an_unknown_bitmap_font_is_readable_and_comes_with_a_warning() {
    let names: String = (32..127).map(|code| format!("/a{code}")).collect();
    let font = format!(
        "<< /Type /Font /Subtype /Type3 /FontBBox [0 0 1000 1000] /FontMatrix [.001 0 0 .001 0 0] /CharProcs << >> \
         /FirstChar 32 /LastChar 126 /Widths [{}] /Encoding << /Differences [32{names}] >> >>",
        "500 ".repeat(95)
    );
    let (rhea, file) = (setup().flags("--allow-private-fetch").start(), pdf_with(&[prose("Brest")], &font, ""));
    let result = read_pdf(&rhea, &file, json!({}));
    has(&result, "The gauge at Brest shows");
    has(&result, "signs on this page may be wrong. Use ReadImage on `a.pdf#page=1`");
    rhea.site.serves(&[("/a.pdf", typed("application/pdf", &file))]);
    has(&rhea.result(call("WebFetch", json!({"url": format!("{}/a.pdf", rhea.site.url)}))), "may be wrong");
    lacks(&read(prose("Brest")), "may be wrong");
}

#[test]
fn nothing_is_dropped_as_a_running_head_or_passed_off_as_a_whole_page() {
    let rhea = start();
    let record = |n: u32| {
        text_page(&format!("Results for patient 10{n}\nThe rest of this record is as usual."))
            .replace("72 700", "72 770")
    };
    let result = read_pdf(
        &rhea,
        &pdf(&[record(1), record(2), record(3), record(4), text_page("Downloaded today") + PICTURE]),
        json!({}),
    );
    ["patient 103", "Use ReadImage on `a.pdf#page=5`"].iter().for_each(|part| has(&result, part));
}

#[test]
fn a_number_in_the_margin_is_kept() {
    let result = read(prose("Brest") + &at(12, (500, 40), "120") + &at(12, (72, 770), "1042"));
    assert!(result.contains("---\n1042\n\nThe gauge") && result.ends_with("120\n"), "{result}");
}

#[test]
fn a_table_keeps_its_exponents_and_blank_cells_in_whatever_order_it_is_drawn() {
    let rows = [["Item", "Count", "Rate"], ["Bolt", "12", "10"], ["Nut", "", "20"], ["Washer", "100", ""]];
    let cell = |row: usize, column: usize| {
        let exponent = if (row, column) == (1, 2) { at(7, (191, 391), "-3") } else { String::new() };
        at(10, ([72, 130, 180][column], 400 - 13 * row as u32), rows[row][column]) + &exponent
    };
    let by_rows: String = (0..12).map(|n| cell(n / 3, n % 3)).collect();
    let by_columns: String = (0..12).map(|n| cell(n % 4, n / 4)).collect();
    for table in [by_rows, by_columns] {
        has(&read(prose("Brest") + &table), "|Item|Count|Rate|\n|-|-|-|\n|Bolt|12|10^{-3}|\n|Nut||20|\n|Washer|100||");
    }
}

#[test]
fn a_cell_of_several_lines_is_one_cell() {
    let cells = [
        (72, 400, "Drug"),
        (200, 400, "Dose"),
        (72, 380, "Warfarin sodium, by"),
        (72, 368, "mouth"),
        (200, 380, "5"),
        (72, 348, "Heparin"),
        (200, 348, "9"),
    ];
    has(&read(cells.map(|(x, y, text)| at(10, (x, y), text)).concat()), "|Warfarin sodium, by mouth|5|\n|Heparin|9|");
}

#[test]
fn a_short_second_column_follows_the_first() {
    let line =
        |x, n: u32, side| at(10, (x, 700 - 12 * n), &format!("line {n} of the {side} column runs right across it"));
    let page: String = (0..9).map(|n| line(72, n, "left")).chain((0..2).map(|n| line(320, n, "right"))).collect();
    let result = read(page);
    assert!(result.rfind("left") < result.find("the right") && !result.contains('|'), "{result}");
}

#[test]
fn a_forms_values_stand_beside_their_labels() {
    let field = |y: u32, entries: &str| format!("<< /Subtype /Widget /Rect [150 {y} 300 {}] {entries} >>", y + 14);
    let fields = [
        field(697, "/T (who) /V <FEFF005A006F00EB>"),
        field(600, "/T (sum) /V <8AA035>"),
        field(677, "/T (smokes) /FT /Btn /V /No /AS /Off"),
    ];
    let file = String::from_utf8(pdf(&[at(10, (72, 700), "Name:") + &at(10, (72, 680), "Smoker:")])).unwrap();
    let file = file.replace("/Contents", &format!("/Annots [{}] /Contents", fields.concat()));
    let result = read_pdf(&start(), file.as_bytes(), json!({}));
    for part in ["[sum: −€5]", "Name: [who: Zoë]", "Smoker: [smokes: Off]"] {
        has(&result.replace('|', " "), part);
    }
}

/// Without a map of outline fonts, pdfTeX falls back on bitmaps.
const BITMAPS: &str = r"\pdfmapfile{}";

fn typeset(preamble: &str, body: &str) -> String {
    let rhea = start();
    rhea.put("a.tex", format!("\\documentclass{{article}}{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"));
    let mut tex = std::process::Command::new("pdflatex");
    assert!(tex.args(["-interaction=batchmode", "a.tex"]).current_dir(&rhea.work).output().unwrap().status.success());
    rhea.result(call("ReadPDF", json!({"path": "a.pdf"})))
}

#[test]
#[ignore = "needs pdflatex, which scripts/test installs"]
fn what_tex_sets_in_two_dimensions_is_written_in_one() {
    let cases = [
        (
            r"We gave $\frac{1}{2}$ dose at $37^\circ$C, and $1\frac{3}{4}$ cups.",
            "We gave 1/2 dose at 37°C, and 1 3/4 cups.",
        ),
        (r"It falls as $1/\sqrt{n}$ if $x \neq 3\times10^{-4}$.", "It falls as 1/√n if x ≠ 3 × 10^{−4}."),
        (r#"M\"uller's efficient my\_file is \underline{here}."#, "Müller’s efficient my_file is here."),
        (r"\[x=\frac{-b\pm\sqrt{b^2-4ac}}{2a}\]", "x = (−b ± √(b^2 − 4ac))/(2a)"),
        (r"\[L=\sum_{i=1}^N \left(\frac{\hat{y}_i}{n}\right)^2\]", "L = ∑_{i=1}^N ((ŷ_i)/n)^2"),
        (r"\begin{tabular}{@{}lr@{}}Model&Acc\\\hline Base&91.2\\Large&90.3\end{tabular}", "|Base|91.2|\n|Large|90.3|"),
        (r"\[q=\frac{n}{\widehat\sigma^2_\theta}\]", "q = n/(σ̂^2_θ)"),
        (r"\[p=\frac{e^{z_i}}{\sum_j e^{z_j}}\]", "p = (e^{z_i})/(∑_j e^{z_j})"),
        (r"So $2^{\frac{10^3}{4}}$ and $10^{2}5$ hold.", "So 2^{(10^3)/4} and 10^{2}5 hold."),
        ("\\begin{verbatim}\nif a:\n    b = 1\n\\end{verbatim}", "if a:\n    b = 1"),
    ];
    for preamble in ["", BITMAPS] {
        let result = typeset(preamble, &cases.map(|(tex, _)| tex).join("\n\n"));
        cases.iter().for_each(|(_, text)| has(&result, text));
    }
}

#[test]
#[ignore = "needs pdflatex, which scripts/test installs"]
fn a_matrix_keeps_its_rows_and_its_blanks() {
    let cases = [
        (r"\[R=\left(\matrix{\cos t&1\cr\sin t&x_1^2}\right)^{-1}\]", r"R = (cos t & 1 \\ sin t & x^{2}_1)^{−1}"),
        (
            r"\[\left[\matrix{a&&\cr\vdots&\ddots&\cr c&&f(x)}\right]\left[\matrix{1\cr\frac12\cr\frac13\cr-3}\right]=0\]",
            r"[a & & \\ ⋮ & ⋱ & \\ c & & f(x)] [1 \\ 1/2 \\ 1/3 \\ −3] = 0",
        ),
        (r"\[v=\left(\matrix{\displaystyle\frac12\cr\displaystyle\frac xy\cr0}\right)\]", r"v = (1/2 \\ x/y \\ 0)"),
        (r"\[\left|\matrix{a&b\cr c&d}\right|=5\]", r"|a & b \\ c & d| = 5"),
        (
            r"$$g=\cases{\frac{f_1^2}{2f_2}&if so\cr0&if not}\eqno(7)$$",
            r"g = {(f^{2}_1)/(2f_2) & if so \\ 0 & if not} (7)",
        ),
        (r"Of ${n\choose k}$ atoms of $({}^{235}\mathrm{U})$ few split.", r"Of (n \\ k) atoms of (^{235}U) few"),
    ];
    for preamble in ["", BITMAPS] {
        let result = typeset(preamble, &cases.map(|(tex, _)| format!("{tex} and so on.")).join("\n\n"));
        cases.iter().for_each(|(_, text)| has(&result, text));
    }
}

#[test]
fn a_map_that_ghostscript_garbled_is_not_believed() {
    has(&read_pdf(&start(), include_bytes!("pdf/ghostscript.pdf"), json!({})), "θ − ψ ≤ 3 ∈ A^⊤ and ∑_i x_i.");
}

#[test]
fn old_style_figures_are_figures() {
    let font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /FirstChar 49 /LastChar 50 /Widths [556 556] \
                /Encoding << /Differences [49 /oneoldstyle /twooldstyle] >> >>";
    has(&read_pdf(&start(), &pdf_with(&[at(10, (72, 400), "1221")], font, ""), json!({})), "1221");
}

#[test]
fn wrapped_cells_without_gridlines_stay_in_their_rows() {
    let rhea = start();
    let sheets: [&[u8]; 3] = [
        include_bytes!("pdf/sheet_top.pdf"),
        include_bytes!("pdf/sheet_middle.pdf"),
        include_bytes!("pdf/sheet_bottom.pdf"),
    ];
    let rows = "|A1|North|Collected after heavy rain near the old mill|12.5|ok|\n\
                |A2|South|Dry|13.1|Lid was loose when it arrived|\n\
                |A3|East|Split in two and frozen on the same day|9.8|ok|\n";
    sheets.iter().for_each(|sheet| has(&read_pdf(&rhea, sheet, json!({})), rows));
}

#[test]
fn late_cells_may_touch_each_other_or_make_a_row_of_their_own() {
    let early = sheet(&[
        (700, ["Part", "Use", "Count"]),
        (676, ["Nut", "", "1"]),
        (652, ["Pin", "", "2"]),
        (616, ["Cap", "Any", "3"]),
    ]);
    let late = [
        (174, 688, "Not for"),
        (174, 676, "boats"),
        (174, 664, "Only for"),
        (174, 652, "cars"),
        (74, 640, "Long"),
        (74, 628, "bolt"),
        (174, 640, "For all"),
        (174, 628, "else"),
    ];
    let late: String = late.iter().map(|(x, y, text)| at(10, (*x, *y), text)).collect();
    has(&read(early + &late), "|Nut|Not for boats|1|\n|Pin|Only for cars|2|\n|Long bolt|For all else||\n|Cap|Any|3|");
}

#[test]
fn a_cell_that_overflows_its_row_stays_in_it() {
    let rows =
        "|1|Stainless steel bolt with hex head and washer|40|ok|\n|2|Nut|12|Back ordered until the end of March|";
    has(&read_pdf(&start(), include_bytes!("pdf/sheet_fixed_rows.pdf"), json!({})), rows);
}

#[test]
fn a_short_side_bar_is_not_mixed_into_the_text() {
    let result = read_pdf(&start(), include_bytes!("pdf/side_bar.pdf"), json!({}));
    ["Clerk, Mill Office 2015 – 2019\nKept", "estuary.\n\n## Skills\n\nRust"]
        .iter()
        .for_each(|part| has(&result, part));
}

#[test]
#[ignore = "needs pdflatex, which scripts/test installs"]
fn the_signs_of_tex_bitmap_fonts_are_told_by_their_measures() {
    let cases = [
        (
            r"An ``efficient'' fit---pages 3--5, \textbf{off} \textit{fluff}.",
            "An “efficient” fit—pages 3–5, off fluff.",
        ),
        (r"If $\alpha = -3.5 \times \mu \le x < y/2$, stop.", "If α = −3.5 × μ ≤ x < y/2, stop."),
        (
            r"So $\Omega \pm 1 \approx \infty$ and $x \in \mathbb{R}$ if $a \lesssim b$.",
            "So Ω ± 1 ≈ ∞ and x ∈ ℝ if a ≲ b.",
        ),
        (r"Take $\{1\}$ or $\beta$ and $\epsilon$.", "Take {1} or β and ϵ."),
        (r"Type \verb+a_b{c}<d+ at 5\textperthousand.", "Type a_b{c}<d at 5‰."),
        (r"\fontencoding{T1}\selectfont \L\'od\'z and \oe{}uvre cost \{3\}.", "Łódź and œuvre cost {3}."),
        (r"Call \verb+f('a')+ now.", "Call f('a') now."),
    ];
    let result = typeset(&format!(r"{BITMAPS}\usepackage{{amssymb}}"), &cases.map(|(tex, _)| tex).join("\n\n"));
    cases.iter().for_each(|(_, text)| has(&result, text));
    lacks(&result, "may be wrong");
    let as_dingbats = r"\immediate\pdfobj stream{begincmap 1 begincodespacerange <00> <FF> endcodespacerange
        1 beginbfchar <65> <2761> endbfchar endcmap}\pdffontattr\font{/ToUnicode \the\pdflastobj\space 0 R}";
    has(&typeset(BITMAPS, &format!("{as_dingbats} Seven geese")), "Seven geese");
    has(&typeset(BITMAPS, r"In Cyrillic: \font\other=wncyr10 \other Moskva"), "signs on this page may be wrong");
}

#[test]
fn what_is_drawn_apart_from_its_line_is_read_in_it() {
    let lines = at(10, (72, 700), "10")
        + &at(10, (90, 700), "m in all")
        + &at(10, (72, 688), "A loss of")
        + &at(10, (120, 688), "45");
    let result = read(lines + &at(7, (83, 704), "6") + &at(10, (117, 688), "-"));
    ["10^6 m in all", "A loss of -45"].iter().for_each(|part| has(&result, part));
}

#[test]
fn amounts_that_are_drawn_first_find_their_labels() {
    let column = |x, texts: [&str; 3]| [0, 1, 2].map(|n| at(10, (x, 700 - 14 * n as u32), texts[n])).concat();
    let result = read(column(400, ["100.00", "21.00", "121.00"]) + &column(72, ["Net", "Tax", "Total"]));
    has(&result, "|Tax|21.00|\n|Total|121.00|");
}

#[test]
fn letters_that_are_set_apart_stay_words_and_numbers() {
    has(&read(format!("2 Tc {}", at(10, (72, 700), "INVOICE 10452 OF 2025"))), "INVOICE 10452 OF 2025");
}

/// Cells of 100 by 16 points, with words set left and figures set right, as a spreadsheet prints them.
fn sheet(rows: &[(u32, [&str; 3])]) -> String {
    let cell = |(y, column, text): (u32, u32, &str)| {
        let indent = if text.starts_with(char::is_numeric) { 97 - 6 * text.len() as u32 } else { 2 };
        at(10, (72 + 100 * column + indent, y), text)
    };
    rows.iter().flat_map(|(y, row)| (0..).zip(row).map(|(column, text)| (*y, column, *text))).map(cell).collect()
}

#[test]
fn a_figure_stays_under_its_heading() {
    let page = sheet(&[
        (700, ["Account", "Current", ""]),
        (684, ["Item", "Debit", "Credit"]),
        (668, ["Cash", "900", ""]),
        (652, ["Stock", "100", "200"]),
        (604, ["Loans", "", "600"]),
    ]);
    has(&read(page), "|Item|Debit|Credit|\n|Cash|900||\n|Stock|100|200|\n|Loans||600|");
    let rows = [["tool", "in ms", "in ms"], ["grep", "", "is ms"], ["sed", "is ms", "is ms"], ["ack", "", "is ms"]];
    has(&read(sheet(&[0, 1, 2, 3].map(|row| (700 - 16 * row, rows[row as usize])))), "|grep||is ms|");
}

#[test]
fn a_heading_parts_two_tables() {
    let table =
        |y, year| sheet(&[(y, ["Item", year, "2026"]), (y - 16, ["Cash", "1", "2"]), (y - 32, ["Stock", "3", "4"])]);
    has(&read(table(700, "2025") + &at(14, (74, 636), "Staff") + &table(610, "2021")), "Staff\n\n|Item|2021|");
}

#[test]
fn a_wrapped_cell_that_is_drawn_last_is_whole() {
    let frames = [(696, 16), (680, 16), (652, 28), (636, 16)]
        .iter()
        .flat_map(|(y, height)| [72, 172, 272].map(|x| format!("{x} {y} 100 {height} re S ")));
    let rows = [
        (700, ["Part", "Use", "Count"]),
        (684, ["Nut", "Any", "1"]),
        (656, ["Plug", "", "2"]),
        (640, ["Pin", "Any", "3"]),
    ];
    let wrapped = at(10, (174, 668), "Not approved for") + &at(10, (174, 656), "outdoor use");
    has(&read(frames.collect::<String>() + &sheet(&rows) + &wrapped), "|Plug|Not approved for outdoor use|2|");
}

#[test]
fn two_columns_that_are_centred_on_each_other_are_read_in_turn() {
    let lines = [(72, 700, "Before"), (72, 686, "Slow"), (72, 672, "Dear"), (300, 693, "After"), (300, 679, "Fast")];
    has(&read(lines.map(|(x, y, text)| at(10, (x, y), text)).concat()), "Before\nSlow\nDear\n\nAfter\nFast");
}

#[test]
fn what_lies_beyond_the_page_is_left_out() {
    let result = read(prose("Brest") + "BT /F 10 Tf 500 300 Td [(Shown) -20000 (Cropped)] TJ ET");
    assert!(result.contains("Shown") && !result.contains("Cropped"), "{result}");
}
