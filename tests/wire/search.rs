use std::time::Duration;

use crate::support::*;

const SERVICE_KEY: &str = "service-key-8f14e45fceea";

/// Each query is new, so that no result comes from the cache.
fn ask(rhea: &Rhea, tool: &str) -> String {
    rhea.result(call(tool, json!({"query": format!("tides {}", fastrand::u32(..))})))
}

fn keyed(name: &str) -> Rhea {
    setup().env(name, SERVICE_KEY).start()
}

/// Checks that each reply gives a result with the given words, and no key.
fn check(rhea: &Rhea, tool: &str, route: &str, cases: &[(Vec<u8>, &str)]) {
    for (reply, words) in cases {
        rhea.site.serves(&[(route, reply.clone())]);
        let result = ask(rhea, tool);
        has(&result, words);
        lacks(&result, SERVICE_KEY);
        assert!(!(result.starts_with("Error") && result.contains("No results")), "{result}");
    }
}

const LISTED: &str = "1. Tides & moons\nhttps://sea.test/t\n2026\nThey rise.\n";

#[test]
fn serper() {
    let rhea = keyed("SERPER_KEY");
    let hit =
        json!({"title": "Tides &amp; moons", "link": "https://sea.test/t", "snippet": "They\nrise.", "date": "2026"});
    check(
        &rhea,
        "WebSearch",
        "/serper/search",
        &[
            (data(200, json!({"organic": [hit]})), LISTED),
            (data(200, json!({"searchParameters": {}})), "No results"),
            (data(200, json!({"answerBox": hit, "organic": []})), LISTED),
            (data(200, json!({"error": "no route"})), "Serper refused the request"),
            (
                data(
                    200,
                    json!({"organic": [{"title": "<b>: 10<sup>-6</sup> M CO<sub>2</sub>", "link": "https://a.test"}]}),
                ),
                "<b>: 10^{-6} M CO2",
            ),
            (data(400, json!({"message": "Not enough credits", "statusCode": 400})), "Serper has used up its quota"),
            (typed("text/html", "<html>proxy"), "Serper is unavailable"),
            (data(403, json!({"message": format!("Unauthorized. {SERVICE_KEY}")})), "Serper rejected its key"),
        ],
    );
    let [visit] = &rhea.site.visits("/")[..] else { panic!("a bad key was tried again") };
    has(&visit.head, &format!("x-api-key: {SERVICE_KEY}"));
    has(str::from_utf8(&visit.body).unwrap(), "{\"q\":\"tides ");
}

#[test]
fn searxng() {
    let setup = setup();
    let url = setup.site.url.clone();
    let rhea = setup.env("SEARXNG_BASE_URL", &url).start();
    let hit = json!({"title": "Tides & moons", "url": "https://sea.test/t", "content": "They rise.", "publishedDate": "2026"});
    check(
        &rhea,
        "WebSearch",
        "/search?q=tides+",
        &[
            (data(200, json!({"results": [hit]})), LISTED),
            (data(200, json!({"results": [], "unresponsive_engines": []})), "No results"),
            (
                data(
                    200,
                    json!({"results": [], "infoboxes": [{"infobox": "Tide", "id": "https://sea.test/t", "content": "It turns."}]}),
                ),
                "1. Tide\nhttps://sea.test/t\nIt turns.",
            ),
            (
                data(200, json!({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]})),
                "engines did not answer",
            ),
            (response(403, "", "Forbidden"), "search.formats"),
            (response(429, "retry-after: 0\r\n", ""), "rate limit"),
        ],
    );
    rhea.result(call("WebSearch", json!({"query": "!!g a&format=html"})));
    assert_eq!(rhea.site.visits("/").pop().unwrap().target(), "/search?q=%28%21%21g%29+a%26format%3Dhtml&format=json");
}

#[test]
fn brave() {
    let rhea = keyed("BRAVE_KEY");
    let hit = json!({"title": "<strong>Tides</strong> & moons", "url": "https://sea.test/t", "description": "They rise.", "age": "2026"});
    check(
        &rhea,
        "WebSearch",
        "/brave/web/search?q=tides",
        &[
            (data(200, json!({"web": {"results": [hit]}})), LISTED),
            (data(200, json!({"type": "search"})), "No results"),
            (data(429, json!({"error": {"code": "QUOTA_LIMITED"}})), "Brave has used up its quota"),
            (data(422, json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}})), "Brave rejected its key"),
        ],
    );
    has(&rhea.site.visits("/")[0].head, &format!("x-subscription-token: {SERVICE_KEY}"));
}

#[test]
fn tavily() {
    let rhea = keyed("TAVILY_KEY");
    let hit = json!({"title": "Tides & moons", "url": "https://sea.test/t", "content": "They rise.", "published_date": "2026"});
    check(
        &rhea,
        "WebSearch",
        "/tavily/search",
        &[
            (data(200, json!({"results": [hit]})), LISTED),
            (data(200, json!({"results": []})), "No results"),
            (data(432, json!({"detail": {"error": "Plan limit"}})), "Tavily has used up its quota"),
            (data(401, json!({"detail": {"error": "Unauthorized"}})), "Tavily rejected its key"),
        ],
    );
    has(&rhea.site.visits("/")[0].head, &format!("Bearer {SERVICE_KEY}"));
    rhea.result(call("WebSearch", json!({"query": "x".repeat(500)})));
    lacks(str::from_utf8(&rhea.site.visits("/")[1].body).unwrap(), &"x".repeat(401));
}

#[test]
fn search_falls_over_and_equal_queries_share_one_request() {
    let rhea = setup().env("SERPER_KEY", SERVICE_KEY).env("TAVILY_KEY", "other").start();
    rhea.site.serves(&[
        ("/serper", response(403, "", "")),
        ("/tavily", data(200, json!({"results": [{"url": "https://sea.test/"}]}))),
    ]);
    let same = ("WebSearch", json!({"query": "tides"}));
    for result in rhea.results([calls(&[same.clone(), same.clone(), same])]) {
        assert!(result.starts_with("1. https://sea.test/") && result.contains("Serper rejected its key"), "{result}");
    }
    assert_eq!(rhea.site.visits("/").len(), 2);
    lacks(&rhea.site.visits("/tavily")[0].head, SERVICE_KEY);
}

#[test]
fn only_tools_that_can_work_are_offered() {
    let names = |rhea: Rhea| rhea.get("/v1/health").json["tool_names"].to_string();
    assert!(names(start()).contains("\"ScholarSearch\",\"WebFetch\"") && !names(start()).contains("WebSearch"));
    lacks(&names(setup().env("SERPER_KEY", "k").flags("--sandbox-network off").start()), "Web");
    has(&setup().flags("--tool WebSearch").refusal().1, "SEARXNG_BASE_URL");
}

fn feed(entries: &str) -> Vec<u8> {
    typed("application/atom+xml", format!("<feed xmlns='http://www.w3.org/2005/Atom'>{entries}</feed>"))
}

#[test]
fn open_libraries_are_merged_by_doi_arxiv_id_and_title() {
    let rhea = start();
    let openalex = json!({"results": [
        {"title": "Tidal Locking", "doi": "https://doi.org/10.1/ABC", "publication_year": 2021, "cited_by_count": 7,
         "authorships": [{"author": {"display_name": "A"}}], "primary_location": {"source": {"display_name": "Icarus"}},
         "abstract_inverted_index": {"slow": [1], "Moons": [0], "down.": [2]}},
        {"title": "Neap tides", "doi": "https://doi.org/10.48550/arXiv.2001.00002", "primary_location": null},
        {"title": "Tides", "doi": "https://doi.org/10.1/one"},
    ]});
    let semantic = json!({"data": [
        {"title": "Tidal locking (revised)", "externalIds": {"DOI": "10.1/abc"}, "citationCount": 9, "abstract": null},
        {"title": "Tides", "externalIds": {"DOI": "10.1/two"}, "openAccessPdf": {"url": "https://sea.test/two.pdf"}},
    ]});
    let arxiv = "<entry><id>http://arxiv.org/abs/2001.00001v3</id><title>Tidal\n  locking.</title><published>2020-01-01</published></entry>\
        <entry><id>http://arxiv.org/abs/2001.00002v1</id><title>On neaps</title></entry>";
    rhea.site.serves(&[
        ("/openalex/works?search=tides+", data(200, openalex)),
        ("/semantic_scholar/paper/search", data(200, semantic)),
        ("/arxiv/query", feed(arxiv)),
    ]);
    let result = ask(&rhea, "ScholarSearch");
    has(
        &result,
        "1. Tidal Locking\nhttps://doi.org/10.1/abc\nA; Icarus; 2021; cited by 9\nPDF: https://arxiv.org/pdf/2001.00001\nMoons slow down.\n",
    );
    has(&result, "2. Neap tides\nhttps://arxiv.org/abs/2001.00002\n");
    assert!(result.contains("two.pdf") && result.contains("\n4. Tides") && !result.contains("\n5. "), "{result}");
}

#[test]
fn a_librarys_failure_is_named_and_is_never_no_results() {
    let rhea = setup().env("OPENALEX_KEY", SERVICE_KEY).env("SEMANTIC_SCHOLAR_KEY", "s2").start();
    let run = |openalex, semantic, arxiv| {
        rhea.site.serves(&[("/openalex", openalex), ("/semantic_scholar", semantic), ("/arxiv", arxiv)]);
        (ask(&rhea, "ScholarSearch"), rhea.site.visits("/"))
    };
    let (empty, first) = run(data(200, json!({"results": []})), data(200, json!({"total": 0, "offset": 0})), feed(""));
    assert_eq!(empty, "No results. Try other or fewer words.\n");

    let bad_query =
        "<entry><id>http://arxiv.org/api/errors#x</id><title>Error</title><summary>malformed</summary></entry>";
    let (failed, second) = run(response(429, "", "Insufficient budget"), response(403, "", ""), feed(bad_query));
    [
        "did not run",
        "OpenAlex has used up its quota",
        "Semantic Scholar rejected its key",
        "arXiv refused the request: malformed",
    ]
    .iter()
    .for_each(|part| has(&failed, part));
    let arxiv_time = |visits: &[Visit]| visits.iter().find(|visit| visit.target().starts_with("/arxiv")).unwrap().at;
    assert!(arxiv_time(&second) - arxiv_time(&first) > Duration::from_secs(2), "the rate was not kept across runs");

    let busy = || response(429, "retry-after: 60\r\n", "");
    let (limited, _) = run(response(401, "", format!("bad api_key={SERVICE_KEY}")), busy(), busy());
    ["OpenAlex rejected its key", "Semantic Scholar is at its rate limit", "arXiv is at its rate limit"]
        .iter()
        .for_each(|part| has(&limited, part));
    lacks(&limited, SERVICE_KEY);
}

#[test]
fn scholar_search_prefers_serper_and_falls_back() {
    let rhea = keyed("SERPER_KEY");
    let paper = json!({"title": "Tides", "link": "https://sea.test/t", "publicationInfo": "A - Icarus", "year": 2020, "citedBy": 3, "pdfUrl": "https://sea.test/t.pdf"});
    let listed = "1. Tides\nhttps://sea.test/t\nA - Icarus; 2020; cited by 3\nPDF: https://sea.test/t.pdf\n";
    check(
        &rhea,
        "ScholarSearch",
        "/serper/scholar",
        &[(data(200, json!({"organic": []})), "No results"), (data(200, json!({"organic": [paper]})), listed)],
    );
    assert_eq!(rhea.site.visits("/").len(), 1);

    let open = data(200, json!({"results": [{"title": "Open tides"}]}));
    for (refusal, cause) in [
        (response(400, "", "Not enough credits"), "has used up its quota"),
        (response(403, "", ""), "rejected its key"),
    ] {
        rhea.site.serves(&[("/serper", refusal), ("/openalex", open.clone())]);
        let result = ask(&rhea, "ScholarSearch");
        assert!(result.starts_with("1. Open tides") && result.contains(&format!("Serper Scholar {cause}")), "{result}");
    }
}

#[test]
fn links_that_the_run_saw_are_cited_and_the_others_warned_of() {
    let rhea = keyed("SERPER_KEY");
    rhea.site
        .serves(&[("/", data(200, json!({"organic": [{"title": "Tides", "link": "https://www.sea.test/a_(b)/"}]})))]);
    let answer = "Év: [tides](https://sea.test/a_(b)#top), **https://given.test/x** and https://made-up.test/y.";
    let steps = || {
        [
            call("WebSearch", json!({"query": "tides"})),
            call("Read", json!({"path": "https://made-up.test/y"})),
            say(answer),
        ]
    };
    let messages = json!([{"role": "user", "content": "Start at https://given.test/x."}]);
    let reply = rhea.ask(steps(), json!({"messages": messages}));
    let cited = json!([
        {"type": "url_citation", "url_citation": {"start_index": 12, "end_index": 38, "url": "https://sea.test/a_(b)#top", "title": "Tides"}},
        {"type": "url_citation", "url_citation": {"start_index": 43, "end_index": 63, "url": "https://given.test/x", "title": "https://given.test/x"}},
    ]);
    assert_eq!(reply.json["choices"][0]["message"]["annotations"], cited);
    assert_eq!(
        reply.json["rhea"]["warnings"],
        json!(["the answer links to https://made-up.test/y, which the run never saw"])
    );
    let stuck = say("https://given.test/x[1] 见https://given.test/x了解\n```\ncurl http://localhost:8000\n```");
    let reply = rhea.ask([stuck], json!({"messages": messages}));
    assert_eq!(
        (&reply.json["rhea"]["warnings"], reply.json["choices"][0]["message"]["annotations"].as_array().unwrap().len()),
        (&json!([]), 2)
    );
    let frames = rhea.ask(steps(), json!({"messages": messages, "stream": true})).frames();
    assert!(frames.iter().any(|frame| frame["choices"][0]["delta"]["annotations"] == cited));
}

#[test]
fn a_blocked_pdf_is_not_listed_under_its_papers_doi() {
    let rhea = setup().env("BLOCKED_URLS", "sea.test").start();
    let paper = json!({"title": "Tides", "externalIds": {"DOI": "10.1/two"}, "openAccessPdf": {"url": "https://sea.test/a.pdf"}});
    rhea.site.serves(&[("/semantic_scholar", data(200, json!({"data": [paper]})))]);
    let result = ask(&rhea, "ScholarSearch");
    assert!(result.contains("10.1/two") && !result.contains("sea.test"), "{result}");
}

#[test]
fn a_link_in_a_role_prompt_counts_as_seen() {
    let rhea = setup().file("role.md", "Cite https://sea.test/guide.").flags("--role-prompt-file role.md").start();
    assert_eq!(rhea.ask([say("See https://sea.test/guide")], json!({})).json["rhea"]["warnings"], json!([]));
}
