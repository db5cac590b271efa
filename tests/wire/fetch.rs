use std::io::Write;

use crate::support::*;

const READER_KEY: &str = "reader-key-c9f0f895fb98";

fn open() -> Setup {
    setup().flags("--allow-private-fetch")
}

/// The result of fetching a new path that gives `reply`.
fn fetched(rhea: &Rhea, reply: Vec<u8>, others: &[(&str, Vec<u8>)]) -> String {
    rhea.site.serves(&[&[("/page", reply)], others].concat());
    rhea.result(call("WebFetch", json!({"url": format!("{}/page/{}", rhea.site.url, fastrand::u32(..))})))
}

fn html(body: impl AsRef<[u8]>) -> Vec<u8> {
    typed("text/html", body)
}

#[test]
fn a_page_keeps_its_title_tables_code_and_links() {
    let rhea = open().start();
    let page = format!(
        "<title>Tide\n tables</title><style>p {{}}</style><nav><a href=/>MENU</a></nav><script>SCRIPT</script><h2>Heights</h2><p>{}\
         <a href='../more?a=1' title=TIP>More</a> <a href='javascript:x()'>inert</a> <img src='data:image/png;base64,AAAA' alt='a plot'></p>\
         <table><tr><td>Port<td>m<tr><td>Brest<td>7.1</table><pre><code class='language-python'>if a &lt; b:\n    pass</code></pre>",
        "The sea rises, and it falls. ".repeat(30)
    );
    let result = fetched(&rhea, html(page), &[]);
    let link = format!("[More]({}/more?a=1) inert a plot", rhea.site.url);
    [
        "Title: Tide tables\n",
        "## Heights",
        &link,
        "| Port | m |",
        "| Brest | 7.1 |",
        "```python\nif a < b:\n    pass\n```",
    ]
    .iter()
    .for_each(|part| has(&result, part));
    ["MENU", "SCRIPT", "TIP", "base64", "p {"].iter().for_each(|part| lacks(&result, part));
}

#[test]
fn any_declared_charset_and_kind_is_read() {
    let rhea = open().start();
    let picture = crate::pictures::png(image::RgbImage::new(4, 4));
    for (reply, expected) in [
        (typed("text/html; charset=\"ISO-8859-1\"", b"<meta charset=utf-8><p>caf\xe9"), "café"),
        (html(b"<meta http-equiv=Content-Type content='text/html; CHARSET=gbk'><p>\xb3\xb1\xcf\xab"), "潮汐"),
        (html(utf16("<p>café")), "café"),
        (typed("text/plain; charset=shift_jis", b"<p>\x92\xaa"), "<p>潮"),
        (response(200, "", "<!DOCTYPE html><b>bold</b>"), "**bold**"),
        (typed("application/octet-stream", pdf(&[text_page("The tide turns at noon.")])), "The tide turns at noon."),
        (
            typed("application/vnd.openxmlformats-officedocument.wordprocessingml.document", docx(&["In Word"])),
            "In Word",
        ),
        (typed("image/png", picture), "$OUTPUTS/download_1.png, for ReadImage"),
        (typed("application/zip", b"PK\x03\x04\0\0"), "not text"),
        (response(404, "", "gone"), "HTTP 404"),
    ] {
        has(&fetched(&rhea, reply, &[]), expected);
    }
}

#[test]
fn a_page_that_ties_up_its_parser_costs_only_a_result() {
    let rhea = open().env("WEBFETCH_TIMEOUT_SECONDS", "2").start();
    has(&fetched(&rhea, html("<div>".repeat(2_000_000)), &[]), "The page was not fetched");
}

#[test]
fn line_ranges_page_through_one_download() {
    let rhea = open().env("WEBFETCH_MAX_CHARS", "5000").start();
    rhea.site.serves(&[("/", typed("text/plain", format!("one\n{}\nlast", "word ".repeat(2000))))]);
    let page = |line: u32, fragment: &str| {
        ("WebFetch", json!({"url": format!("{}/{fragment}", rhea.site.url), "start_line": line, "max_chars": 99_999}))
    };
    let results = rhea.results([calls(&[page(1, ""), page(4, "#end")])]);
    assert!(
        results[0].contains("Lines: 5\n")
            && results[0].ends_with("Go on with start_line=3.]")
            && results[1].ends_with("\nlast\n"),
        "{results:?}"
    );
    assert_eq!(rhea.site.visits("/").len(), 1);
}

#[test]
fn local_addresses_are_refused_before_any_request() {
    let rhea = setup().env("JINA_KEY", READER_KEY).start();
    for url in [
        rhea.site.url.clone(),
        rhea.site.url.replace("127.0.0.1", "localhost"),
        rhea.site.url.replace("127.0.0.1", "0x7f.1"),
    ] {
        has(&rhea.result(call("WebFetch", json!({"url": url}))), "--allow-private-fetch");
    }
    has(&rhea.result(call("WebFetch", json!({"url": "file:///etc/hostname"}))), "only http and https");
    assert!(rhea.site.visits("/").is_empty());
}

#[test]
fn each_redirect_is_checked_and_downloads_are_capped_after_decompression() {
    let rhea = open().start();
    let to = |place: &str| response(302, &format!("location: {place}\r\n"), "");
    has(&fetched(&rhea, to("/moved"), &[("/moved", typed("text/plain", "here"))]), "/moved\nLines: 1\n\nhere");
    has(&fetched(&rhea, to("file:///etc/hostname"), &[]), "only http and https");
    has(&fetched(&rhea, to("/page"), &[]), "more than 10 times");

    // One compressed mebibyte, sixty times over.
    let mut member = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&vec![b'a'; 1 << 20]).and_then(|()| member.flush()).unwrap();
    let bomb = [&b"\x1f\x8b\x08\0\0\0\0\0\0\xff"[..], &member.get_ref().repeat(60)].concat();
    has(&fetched(&rhea, response(200, "content-encoding: gzip\r\n", bomb), &[]), "over 50 MiB");
}

#[test]
fn jina_steps_in_only_for_blocked_and_empty_pages() {
    let rhea = open().env("JINA_KEY", READER_KEY).start();
    let jina = |reply| [("/jina", reply)];
    let good = jina(data(200, json!({"data": {"title": "T", "content": "RENDERED"}})));
    let (blocked, shell) = (|| response(403, "", ""), || html("<div id=app></div><script src=a.js></script>"));
    for reply in [html("<title>Just a moment...</title>Checking"), shell(), blocked()] {
        has(&fetched(&rhea, reply, &good), "RENDERED");
    }
    has(&rhea.site.visits("/jina")[0].head, &format!("Bearer {READER_KEY}"));
    lacks(&rhea.site.visits("/page")[0].head, READER_KEY);
    for reply in [html("<p>plain"), response(404, "", "")] {
        lacks(&fetched(&rhea, reply, &good), "RENDERED");
    }
    for (reply, cause) in [
        (data(200, json!({"data": {"content": "Not found", "warning": "Target URL returned error 404"}})), "error 404"),
        (data(200, json!({"data": {"content": ""}})), "got no page"),
        (response(402, "", ""), "Jina has used up its quota"),
        (response(401, "", ""), "Jina rejected its key"),
    ] {
        let result = fetched(&rhea, blocked(), &jina(reply));
        assert!(result.starts_with("Error") && result.contains("HTTP 403") && result.contains(cause), "{result}");
    }
    has(&fetched(&rhea, shell(), &[]), "may need a browser");
}

#[test]
fn scrapedo_steps_in_and_its_key_stays_out_of_the_records() {
    let rhea = open().env("SCRAPEDO_KEY", READER_KEY).start();
    let through = |reply| fetched(&rhea, response(429, "", ""), &[("/scrapedo", reply)]);
    has(
        &through(response(401, "", format!("bad token={READER_KEY}"))),
        "ScrapeDo rejected its key: it answers the same when out of credit",
    );
    has(rhea.site.visits("/scrapedo")[0].target(), &format!("token={READER_KEY}&url=http%3A%2F%2F127"));
    [rhea.record("trace_"), rhea.log.lock().unwrap().clone()].iter().for_each(|text| lacks(text, READER_KEY));
    has(&through(response(401, "scrape.do-request-cost: 5\r\n", "Sign in")), "ScrapeDo refused the request: HTTP 401");
    has(&through(html("<p>RENDERED")), "RENDERED");
    has(&through(html("")), "HTTP 429");
    let cut = through(Vec::new());
    assert!(cut.contains("ScrapeDo is unavailable") && !cut.contains(READER_KEY), "{cut}");
}

#[test]
fn every_cell_of_a_table_keeps_its_column() {
    let rhea = open().start();
    let page = "<table><tr><th>Kind<td>neap<tr><th>Range<td>low</table>\
        <table><thead><tr><th rowspan=2>Port<th colspan=2>Height<tr><th>May<th>June</thead>\
        <tr><td rowspan=2>Cork<td>1<td>2<tr><td>3<td>4</table>\
        <table><tr><td>Note<td><pre>run <b>this</b><br>now</pre></table>";
    let result = fetched(&rhea, html(page), &[]);
    let rows = [
        "| Kind | neap |",
        "| Range | low |",
        "| Port | May | June |",
        "| Cork | 1 | 2 |\n| Cork | 3 | 4 |",
        "Note\n\n```\nrun this\nnow\n```",
    ];
    rows.iter().for_each(|part| has(&result, part));
}

#[test]
fn awkward_markup_keeps_its_meaning() {
    let rhea = open().start();
    for (page, expected) in [
        (
            "10<sup>6</sup> of H<sub>2</sub>O at 5×10<sup>-3</sup>, <del>$100</del> $80",
            "10^6 of H_2O at 5×10^{-3}, ~~$100~~ $80",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi><mn>3</mn></msup></math>", r"$\frac{1}{2}x^3$"),
        (
            r"<math><semantics><mn>1</mn><annotation encoding='application/x-tex'>\pi</annotation></semantics></math>",
            r"$\pi$",
        ),
        (r"Energy <script type='math/tex'>E_0</script> and \(a_1\)", r"Energy $E_0$ and \(a_1\)"),
        (
            "<header><h1>Headline</h1></header><p>Question<div class='comments'><p>The answer</div>",
            "# Headline\n\nQuestion\n\nThe answer",
        ),
        ("<h3><button>Is it wet?</button></h3><div hidden>Yes.</div>", "### Is it wet?\n\nYes."),
        ("<script src=a.js></script><body><noscript><p>The posts</p></noscript>", "The posts"),
        ("<script src='a.js'/><body><p>After</p>", "After"),
        ("<pre><code><div>a = 1</div><div>b = 2</div></code></pre>", "a = 1\nb = 2"),
        (
            "<table><tr><th>A<th>B<th>C<tr><td><pre>x</pre><td><td><svg aria-label=yes></svg></table>",
            "| `x` |   | yes |",
        ),
        ("<meta http-equiv=refresh content='0; url=/next'>", "/next]"),
        ("<p>Text.</p><section id=informed-consent><p>All agreed.</section>", "All agreed."),
        ("<table><tr><th>A<th>B<tr><td><span style='display: none'>7001</span>12<td>3</table>", "| 12 | 3 |"),
        ("<p>Rank<span hidden>9</span>3", "Rank 9 3"),
        ("<div role=row><span role=cell>12</span><span role=cell>34</span></div>", "12 | 34"),
        ("<iframe src=/paper.pdf></iframe>", "/paper.pdf ]"),
    ] {
        has(&fetched(&rhea, typed("text/html;; charset=utf-8", page), &[]), expected);
    }
    let busy = format!(
        "<div class=sidebar><a href=/a>OTHER STORIES</a></div><div id=cookie-banner>ACCEPT</div><aside>A real aside.</aside><p>{}",
        "Text. ".repeat(30)
    );
    let result = fetched(&rhea, html(busy), &[]);
    assert!(result.contains("A real aside.") && !result.contains("OTHER") && !result.contains("ACCEPT"), "{result}");
    has(&fetched(&rhea, typed("text/xml", b"<?xml version='1.0' encoding='ISO-8859-1'?><a>Caf\xe9</a>"), &[]), "Café");
    has(&fetched(&rhea, html(b"5 \xb5g"), &[]), "charset");
}

#[test]
fn a_cookie_lasts_through_the_redirects_of_one_fetch() {
    let rhea = open().start();
    rhea.site.answers(|visit| match visit.head.contains("cookie: seen=1") {
        true => typed("text/plain", "inside"),
        false => response(302, "set-cookie: seen=1; Path=/\r\nlocation: /again\r\n", ""),
    });
    let fetch = |path| call("WebFetch", json!({"url": format!("{}/{path}", rhea.site.url)}));
    rhea.results([fetch("a"), fetch("b")]).iter().for_each(|result| has(result, "inside"));
    assert_eq!(rhea.site.visits("/").len(), 4);
}

#[test]
fn a_page_that_may_not_be_kept_is_fetched_again_and_an_apis_reason_is_shown() {
    let rhea = open().start();
    let fetch =
        |line| rhea.result(call("WebFetch", json!({"url": format!("{}/job", rhea.site.url), "start_line": line})));
    for (status, line, expected) in [("running", 1, "running"), ("done", 2, "running"), ("done", 1, "done")] {
        rhea.site.serves(&[("/job", response(200, "cache-control: private, no-store\r\n", format!("job\n{status}")))]);
        has(&fetch(line), expected);
    }
    has(&fetched(&rhea, data(400, json!({"error": "bad date"})), &[]), r#"HTTP 400: {"error":"bad date"}"#);
}
