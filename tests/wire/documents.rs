use crate::{pictures::last_sent, support::*};

const TOKEN: &str = "mineru-token-45c48cce2e2d";

pub fn prose(mark: &str) -> String {
    text_page(
        &["The gauge at", "Readings near", "Engineers from", "A survey of"]
            .map(|start| format!("{start} {mark} shows that the water rose."))
            .join("\n"),
    )
}

pub fn read_pdf(rhea: &Rhea, file: &[u8], mut arguments: Value) -> String {
    rhea.put("a.pdf", file);
    arguments["path"] = "a.pdf".into();
    rhea.result(call("ReadPDF", arguments))
}

fn is_red_in_the_middle(rhea: &Rhea) -> bool {
    let seen = image::load_from_memory(&last_sent(rhea)).unwrap().into_rgb8();
    let [red, green, _] = seen[(seen.width() / 2, seen.height() / 2)].0;
    red > 240 && green < 15
}

#[test]
fn a_pdf_is_read_by_pages_with_a_way_on() {
    let rhea = start();
    let file = pdf(&["Brest", "Cork", "Dover", "Emden", "Faro"].map(prose));
    let whole = read_pdf(&rhea, &file, json!({}));
    assert!(
        whole.starts_with("a.pdf: 5 page(s).")
            && whole.contains("--- Page 5 ---\nThe gauge at Faro")
            && !whole.contains("Go on"),
        "{whole}"
    );
    let part = read_pdf(&rhea, &file, json!({"pages": "2, 4-", "max_chars": 450}));
    assert!(
        part.contains("Cork")
            && part.contains("Emden")
            && !part.contains("Dover")
            && part.ends_with("[Go on with pages=\"5\".]"),
        "{part}"
    );
    has(&read_pdf(&rhea, &file, json!({"pages": 3})), "Dover");
    has(&read_pdf(&rhea, &file, json!({"pages": "9"})), "only 5 page(s)");
    has(&read_pdf(&rhea, &file, json!({"pages": "3-1"})), "Give pages as");
}

#[test]
fn figures_and_scanned_pages_reach_the_model_through_read_image() {
    let rhea = start();
    rhea.put("a.pdf", pdf(&[prose("Brest") + PICTURE, PICTURE.to_owned(), prose("Cork")]));
    let look = |path: &str| call("ReadImage", json!({"path": path}));
    let results = rhea.results([call("ReadPDF", json!({"path": "a.pdf"})), look("$OUTPUTS/figure_1.png")]);
    ["Brest", "[Figure: $OUTPUTS/figure_1.png]", "Use ReadImage on `a.pdf#page=2`", "Cork"]
        .iter()
        .for_each(|part| has(&results[0], part));
    assert!(results[1].contains("80x80") && is_red_in_the_middle(&rhea));
    assert!(rhea.result(look("a.pdf#page=2")).contains("x1568") && is_red_in_the_middle(&rhea));
    assert!(rhea.result(look("a.pdf#page=3")).contains("x1568") && !is_red_in_the_middle(&rhea));
    has(&rhea.result(look("a.pdf#page=4")), "only 3 page(s)");
}

#[test]
fn a_bad_document_is_repaired_or_its_trouble_named() {
    let rhea = start();
    let sound = String::from_utf8(pdf(&[prose("Brest")])).unwrap();
    let shifted = sound.replacen("%PDF-1.4\n", "%PDF-1.4\n%1234\n", 1);
    let hash = "ab".repeat(32);
    let lock = format!("/Encrypt << /Filter /Standard /V 1 /R 2 /O <{hash}> /U <{hash}> /P -1 >> /ID [<00> <00>]");
    for (file, expected) in [
        (shifted.into_bytes(), "Brest"),
        (pdf_with(&[prose("Brest")], FONT, &lock), "it is encrypted"),
        (sound[..30].into(), "it is damaged"),
        (sound[..sound.len() - 400].into(), "damaged"),
        (b"<html>Log in".to_vec(), "it is not a PDF"),
    ] {
        has(&read_pdf(&rhea, &file, json!({})), expected);
    }
    std::fs::File::create(rhea.work.join("huge.pdf")).unwrap().set_len(201 << 20).unwrap();
    has(&rhea.result(call("ReadPDF", json!({"path": "huge.pdf"}))), "too large: the limit is 200 MiB");
}

fn serve_mineru(rhea: &Rhea, result: Value, markdown: &str) {
    let batch = json!({"code": 0, "data": {"batch_id": "b1", "file_urls": [format!("{}/upload", rhea.site.url)]}});
    rhea.site.serves(&[
        ("/mineru/file-urls/batch", data(200, batch)),
        ("/upload", response(200, "", "")),
        ("/mineru/extract-results/batch/b1", data(200, json!({"code": 0, "data": {"extract_result": [result]}}))),
        ("/archive", response(200, "", zip(&[("full.md", markdown.as_bytes()), ("images/a.jpg", b"jpeg")]))),
    ]);
}

#[test]
fn mineru_takes_only_what_cannot_be_read_here() {
    let rhea = setup().env("MINERU_TOKEN", TOKEN).start();
    let (scan, done) =
        (pdf(&[PICTURE.to_owned()]), json!({"state": "done", "full_zip_url": format!("{}/archive", rhea.site.url)}));
    serve_mineru(&rhea, done.clone(), "OCR TEXT ![](images/a.jpg)");
    assert!(read_pdf(&rhea, &pdf(&[prose("Brest")]), json!({})).contains("Brest") && rhea.site.visits("/").is_empty());
    has(&read_pdf(&rhea, &scan, json!({})), "OCR TEXT ![]($OUTPUTS/figure_1.jpg)");
    let upload = rhea.site.visits("/upload").remove(0);
    assert!(upload.body == scan && !upload.head.contains("content-type") && !upload.head.contains(TOKEN));
    has(&rhea.site.visits("/mineru")[0].head, &format!("Bearer {TOKEN}"));

    for (result, cause) in
        [(done, "holds no text"), (json!({"state": "failed", "err_msg": "too blurred"}), "too blurred")]
    {
        serve_mineru(&rhea, result, "");
        has(&read_pdf(&rhea, &scan, json!({})), cause);
    }
    for (reply, cause) in [
        (data(200, json!({"code": -60018, "msg": "daily limit"})), "MinerU has used up its quota"),
        (data(401, json!({"success": false, "msgCode": "A0211", "msg": "expired"})), "MinerU rejected its key"),
    ] {
        rhea.site.serves(&[("/", reply)]);
        let result = read_pdf(&rhea, &scan, json!({}));
        assert!(result.contains(cause) && result.contains("a.pdf#page=1"), "{result}");
    }
}

#[test]
fn mineru_can_take_everything_but_not_for_ever() {
    let rhea =
        setup().env("MINERU_TOKEN", TOKEN).env("MINERU_MODE", "always").env("READPDF_TIMEOUT_SECONDS", "4").start();
    serve_mineru(&rhea, json!({"state": "pending"}), "");
    let result = read_pdf(&rhea, &pdf(&["Brest", "Cork", "Dover"].map(prose)), json!({"pages": "2-"}));
    assert!(result.contains("Cork") && result.contains("MinerU took over 4 s"), "{result}");
    has(str::from_utf8(&rhea.site.visits("/mineru")[0].body).unwrap(), "\"page_ranges\":\"2-3\"");
}
