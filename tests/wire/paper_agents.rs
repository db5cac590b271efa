//! The paper's main agent and its specialists.

use crate::support::*;

const MAIN: &str = "\\documentclass{article}\n\\usepackage{graphicx}\n\\begin{document}\nWe gain\n9 points.\n\\includegraphics{unsent}\n\\oldfault\n\\bibliography{refs}\n\\end{document}\n";

fn paper() -> Value {
    json!({"files": {"/main.tex": MAIN, "/refs.bib": "@book{a, title={A}}", "/loss.dat": "x y\n1 2\n2 1\n"}})
}

fn delegate(kind: &str) -> Step {
    call("delegate_to_subagent", json!({"agent_type": kind, "task_description": "See to it."}))
}

fn last_result(rhea: &Rhea, request: usize) -> String {
    texts(&rhea.backend.requests()[request], "tool").pop().unwrap()
}

#[test]
fn a_failed_edit_is_followed_up_and_the_turn_limit_is_told() {
    let rhea = setup().paper("serve").start();
    let view = || call("str_replace_editor", json!({"command": "view", "path": "/workspace/refs.bib"}));
    let steps = [
        replace("refs.bib", "{B}", "{C}"),
        replace("refs.bib", "{A}", "{C}"),
        say("Done."),
        view(),
        replace("refs.bib", "{A}", "{C}"),
        call("str_replace_editor", json!({"command": "view"})),
        say("Now it is."),
    ];
    let told = rhea.tell(steps, paper());
    has(&last_result(&rhea, 2), "View the file before");
    has(&last_result(&rhea, 6), "9 points");
    assert_eq!(told.accepted("refs.bib", "@book{a, title={A}}"), "@book{a, title={C}}");

    let mut limited = paper();
    limited["config"] = json!({"max_tool_iterations": 2});
    let told = rhea.tell([view(), view(), say("So far.")], limited);
    assert_eq!((&told.closed()[2]["tool"], &told.closed()[2]["status"]), (&json!("loop"), &json!("warning")));
}

#[test]
#[ignore = "needs pdflatex, which scripts/test installs"]
fn a_change_is_offered_once_it_compiles_or_else_with_a_warning() {
    let rhea = setup().paper("serve").start();
    let told = rhea.tell(
        [replace("main.tex", "9 points", "\\nine points"), replace("main.tex", "\\nine", "nine"), say("Done.")],
        paper(),
    );
    has(&last_result(&rhea, 1), "main.tex:5: Undefined control sequence: \\nine");
    lacks(&last_result(&rhea, 1), "oldfault");
    assert_eq!((told.all("patch").len(), told.accepted("main.tex", MAIN)), (1, MAIN.replace('9', "nine")));

    let told = rhea.tell([replace("main.tex", "9 points", "\\begin{table}"), say("Done.")], paper());
    has(told.all("patch")[0]["description"].as_str().unwrap(), "does not compile");
    assert_eq!(told.closed()[1]["status"], "warning");

    let told = rhea.tell(
        [replace("supp.tex", "9 points", "\\nine"), say("Done.")],
        json!({"files": {"/main.tex": MAIN, "/supp.tex": MAIN}}),
    );
    has(told.closed()[0]["detail"].as_str().unwrap(), "supp.tex:5");
}

#[test]
#[ignore = "needs pdflatex and pgfplots, which scripts/test installs"]
fn a_figure_is_saved_only_when_it_compiles() {
    let rhea = setup().paper("serve").start();
    let code = "\\begin{tikzpicture}\\begin{axis}[xlabel=x]\\addplot table {loss.dat};\\end{axis}\\end{tikzpicture}\n";
    let save = |path: &str, code: &str| call("save_figure", json!({"path": path, "code": code}));
    let steps = [
        delegate("figure"),
        save("main.tex", code),
        save("f/a.tex", &code.replace("xlabel", "xlable")),
        say("Made."),
        save("f/a.tex", code),
        say("Made."),
        say("Done."),
    ];
    let told = rhea.tell(steps, paper());
    has(&last_result(&rhea, 3), "xlable");
    has(
        &last_result(&rhea, 5),
        "It compiles. The paper can \\input{f/a.tex} in a figure, after adding \\usepackage{pgfplots}",
    );
    assert_eq!((told.all("patch").len(), &*told.accepted("f/a.tex", ""), &*told.text()), (1, code, "Done."));
}

#[test]
fn a_review_is_tied_to_lines_by_its_quotes() {
    let rhea = setup().paper("serve").start();
    let submit = |quote: &str| {
        call(
            "submit_review",
            json!({"findings": [{"file": "/main.tex", "quote": quote, "kind": "evidence", "comment": "No table shows it."}]}),
        )
    };
    let told = rhea
        .tell([delegate("review"), submit("We gain 10"), submit("gain 9 points"), say("Weak."), say("Done.")], paper());
    ["limitations are stated", "9 points."].iter().for_each(|part| has(&question(&rhea.backend.requests()[1]), part));
    has(&last_result(&rhea, 2), "is not in");
    has(&told.text(), "- `main.tex:4` **Evidence**: No table shows it.");
}

#[test]
fn references_come_from_records_and_others_are_marked() {
    let record = json!({"title": "BERT & \\input{x} 100%", "year": 2019, "venue": "NAACL Conference", "authors": [{"name": "Jörg Müller"}], "externalIds": {"DOI": "10.1000/x"}});
    let it = setup().paper("serve");
    let asta = format!("{}/asta", it.site.url);
    let rhea = it.env("RESEARCHKIT_ASTA_MCP_URL", &asta).start();
    rhea.site.answers(move |visit| {
        let asked: Value = serde_json::from_slice(&visit.body).unwrap_or_default();
        let reply = |result: Value| data(200, json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}));
        match asked["method"].as_str() {
            _ if visit.target().starts_with("/semantic_scholar") => data(200, json!({"data": [record]})),
            Some("initialize") => reply(json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}})),
            Some("tools/call") if asked["params"]["name"] == "search_paper_by_title" => reply(json!({"isError": true, "content": [{"type": "text", "text": "Title match not found"}]})),
            Some("tools/call") if visit.head.contains("x-api-key: asta-1") => reply(json!({"content": [{"type": "text", "text": record.to_string()}]})),
            Some("notifications/initialized") => response(202, "", ""),
            _ => response(404, "", ""),
        }
    });
    for (key, source) in [("", "open libraries"), ("wrong", "open libraries"), ("asta-1", "asta")] {
        let mut fields = paper();
        fields["config"] = json!({"asta_api_key": key});
        let told = rhea.tell(
            [delegate("research"), call("search_literature", json!({"query": "bert"})), say("One."), say("Found.")],
            fields,
        );
        let found = &told.closed()[0]["artifacts"][0]["papers"][0];
        assert_eq!((&found["cite_key"], &found["source"]), (&json!("muller2019bert"), &json!(source)));
    }
    // A title that ASTA does not know is no failure of ASTA.
    let mut fields = paper();
    fields["config"] = json!({"asta_api_key": "asta-1"});
    rhea.tell(
        [delegate("research"), call("search_literature", json!({"query": "\"bert\""})), say("One."), say("Found.")],
        fields,
    );
    let result = rhea.backend.requests()[2].to_string();
    assert!(result.contains("muller2019bert") && !result.contains("ASTA failed"), "{result}");
    let add = |key: &str| call("add_references", json!({"keys": [key]}));
    let steps = [
        add("made2020up"),
        add("muller2019bert"),
        replace("refs.bib", "@book{a", "@article{b, title={B}}\n@book{a"),
        say("Done."),
    ];
    let told = rhea.tell(steps, paper());
    has(&last_result(&rhea, 1), "No search has found");
    has(
        &told.accepted("refs.bib", "@book{a, title={A}}"),
        "@inproceedings{muller2019bert,\n  title = {{BERT} \\& \\textbackslash{}inputx 100\\%},\n  author = {Jörg Müller},",
    );
    lacks(&told.all("patch")[0]["description"].to_string(), "record");
    has(&told.all("patch")[1]["description"].to_string(), "not from a library's record: b)");
}

#[test]
fn in_a_terminal_only_what_is_accepted_is_written() {
    let it = setup().file("p/a.tex", "\u{feff}one\r\n").file("p/b.tex", "two\n").file("p/c.tex", b"caf\xe9 three\n");
    it.backend.script([
        replace("a.tex", "one", "1\n2"),
        replace("b.tex", "two", "2"),
        replace("c.tex", "three", "3"),
        say("Done."),
    ]);
    let ran = it.pipe("paper chat p", "Use digits.\ny\nn\n");
    has(ran.exits(0), "-two\n+2\n");
    has(&texts(&it.backend.requests()[3], "tool")[2], "this is lost: c.tex");
    let now = ["a", "b", "c"].map(|name| std::fs::read(it.home.join(format!("p/{name}.tex"))).unwrap());
    assert_eq!(
        (now, &*ran.out),
        (["\u{feff}1\r\n2\r\n".into(), "two\n".into(), b"caf\xe9 three\n".to_vec()], "Done.\n")
    );
}

#[test]
fn sigterm_leaves_no_copy_of_the_paper() {
    let (it, nap) = (setup().file("p/a.tex", "one").file("tmp/.keep", ""), Nap::new());
    it.backend.script([call("bash", json!({"command": nap.0}))]);
    let mut chat = it.program("paper chat p").env("TMPDIR", it.home.join("tmp")).spawn().unwrap();
    std::io::Write::write_all(chat.stdin.as_mut().unwrap(), b"Wait.\n").unwrap();
    eventually(|| nap.is_running());
    rustix::process::kill_process(rustix::process::Pid::from_child(&chat), rustix::process::Signal::TERM).unwrap();
    eventually(|| chat.try_wait().unwrap().is_some());
    assert!(walkdir::WalkDir::new(it.home.join("tmp")).into_iter().flatten().all(|it| it.file_name() != "a.tex"));
}

#[test]
fn sigterm_at_the_question_is_no_success() {
    let it = setup().file("p/a.tex", "one\n");
    it.backend.script([replace("a.tex", "one", "1"), say("Done.")]);
    let mut chat = it.program("paper chat p Digits").spawn().unwrap();
    let (_open, mut said) =
        (chat.stdin.take(), std::io::BufRead::lines(std::io::BufReader::new(chat.stderr.take().unwrap())));
    assert!(said.any(|line| line.unwrap().contains("Accept?")));
    rustix::process::kill_process(rustix::process::Pid::from_child(&chat), rustix::process::Signal::TERM).unwrap();
    assert_eq!(chat.wait().unwrap().code(), Some(130));
}

#[test]
fn no_file_is_deleted_through_a_link() {
    let it = setup().file("p/a.tex", "one").file("common/x.tex", "kept");
    std::os::unix::fs::symlink("../common", it.home.join("p/alias")).unwrap();
    it.backend.script([call("bash", json!({"command": "rm -r alias"})), say("Done.")]);
    has(it.pipe("paper chat p Tidy -y", "").exits(1), "linked folder");
    assert!(it.home.join("common/x.tex").exists());
}

#[test]
fn a_paper_that_needs_a_lost_picture_is_broken() {
    let main = "\\documentclass{article}\\begin{document}\\includegraphics{a.png}\\end{document}";
    let it = setup().file("p/main.tex", main).file("p/a.png", [0x89, 0]);
    it.backend
        .script([call("bash", json!({"command": "mv a.png b.png; sed -i s/a.png/b.png/ main.tex"})), say("Done.")]);
    has(it.pipe("paper chat p Rename -y", "").exits(1), "b.png cannot reach the author");
}
