//! The routes that Overleaf calls, on both stores.

use std::{io::Read, thread, time::Duration};

use crate::support::*;

const INTRO: &str = "\\section{Introduction}\nIt is 😀 good.\nThe end.\n";

fn files() -> Value {
    json!({
        "/main.tex": "\\title{On Things}\n\\begin{document}\n\\begin{abstract}We study things.\\end{abstract}\n\\input{parts/intro}\n\\end{document}\n",
        "/parts/intro.tex": INTRO,
        "/old/intro.tex": "Something else.\n",
    })
}

fn every_route(rhea: &Rhea) {
    assert_eq!(rhea.get("/api/health").json, json!({"status": "ok", "service": "researchkit"}));
    assert_eq!(rhea.get("/api/memory/p1").status, 404);
    assert!(rhea.api("chat", json!({"project_id": 1})).json["detail"].is_array());
    assert_eq!(
        rhea.api("project/index", json!({"project_id": "p1", "files": files()})).json["summary"],
        "We study things."
    );
    assert_eq!(rhea.get("/api/memory/p1").json["structure_map"][0]["file_path"], "parts/intro.tex");

    let mut open = files();
    let buffer = format!("% unsaved é\n{INTRO}");
    open["intro.tex"] = buffer.clone().into();
    let steps = [replace("/parts/intro.tex", "good", "fine").with("content", "Editing."), say("Done.")];
    let told = rhea.tell(
        steps,
        json!({"files": open, "file_path": "intro.tex", "selected_text": "good", "line_from": 3, "line_to": 3}),
    );
    assert_eq!(
        told.0.iter().map(|(name, _)| &**name).collect::<Vec<_>>(),
        ["response", "action", "action", "patch", "response", "done"]
    );
    assert_eq!(told.accepted("parts/intro.tex", &buffer), buffer.replace("good", "fine"));
    let patch = told.all("patch")[0];
    assert_eq!(
        (&patch["original_text"], &patch["action_id"]),
        (&json!("It is 😀 good.\n"), &told.closed()[0]["action_id"])
    );
    has(&question(&rhea.backend.requests()[0]), "parts/intro.tex, lines 3-3");
    assert_eq!(rhea.get("/api/memory/p1").json["structure_map"][0]["line_start"], 2);

    rhea.tell([say("Yes.")], json!({"files": files(), "conversation_id": " "}));
    assert_eq!(texts(&rhea.backend.requests()[0], "tool"), ["Edited parts/intro.tex."]);
    let messages = rhea.get("/api/conversation/p1").json["messages"].clone();
    assert_eq!(
        (messages.as_array().unwrap().len(), &messages[1]["patches"][0], messages[1].get("calls")),
        (5, patch, None)
    );

    rhea.backend.script([say("Yes,\n  that.")]);
    thread::scope(|scope| {
        (0..16).for_each(|_| drop(scope.spawn(|| rhea.api("chat", chat_body(json!({"conversation_id": "../b"}))))))
    });
    let listed = rhea.get("/api/conversation/p1/list").json["conversations"].clone();
    assert_eq!(
        (&listed[0]["message_count"], &listed[0]["last_message_preview"], &listed[1]["conversation_id"]),
        (&json!(32), &json!("Yes, that."), &json!("default"))
    );
    assert!(listed[0]["updated_at"].as_str().unwrap().ends_with('Z'));
    for _ in 0..2 {
        assert_eq!(rhea.send("DELETE", "/api/conversation/p1?conversation_id=", &[], "").json["status"], "cleared");
    }
    assert_eq!(rhea.get("/api/conversation/p1").json["messages"], json!([]));
    assert_eq!(rhea.get("/api/conversation/p1?conversation_id=..%2Fb").json["messages"].as_array().unwrap().len(), 20);

    let base = format!("{}/v1", rhea.site.url);
    let settings = json!({"provider_type": "custom", "base_url": base, "model": "b", "workspace_path": null, "api_key": "sk-project-0123456789", "clear_api_key": false});
    assert_eq!(rhea.api("config/p1", settings).json["status"], "updated");
    let shown = rhea.get("/api/config/p1");
    assert_eq!((&shown.json["has_api_key"], &shown.json["max_tool_iterations"]), (&json!(true), &json!(8)));
    lacks(&shown.raw, "sk-");
    rhea.site.serves(&[("/v1/models", data(200, json!({"data": [{"id": "b"}, {"id": "a", "display_name": "A"}]})))]);
    let models = rhea.api("models/p1", json!({"provider_type": null, "api_key": null, "base_url": null})).json;
    assert_eq!(
        models,
        json!({"provider_type": "custom", "models": [{"id": "a", "label": "A"}, {"id": "b", "label": "b"}], "selected_model": "b"})
    );
    has(&rhea.site.visits("/v1")[0].head, "Bearer sk-project-0123456789");
    assert_eq!(
        [json!({}), json!({"model": " "}), json!({"provider_type": "x"})]
            .map(|it| rhea.api("config/p1/test", it).status),
        [502, 400, 400]
    );
    assert_eq!(
        rhea.api("config/p1/test", json!({"base_url": rhea.backend.url})).json["response_preview"],
        "Yes,\n  that."
    );
}

#[test]
fn every_route_works_on_files() {
    let rhea = setup().paper("serve").start();
    every_route(&rhea);
    assert_eq!(rhea.restart().get("/api/config/p1").json["has_api_key"], true);
}

#[test]
#[cfg(feature = "mongodb")]
#[ignore = "needs mongod, which scripts/test installs"]
fn every_route_works_on_mongodb_and_researchkits_documents_open() {
    use mongodb::bson::{DateTime, doc};
    // By Python's `cryptography`, with `CIPHER`.
    const TOKEN: &str = "gAAAAABrO5hLrB_5vJAd_1mM5UZts6cIA0TEqQlW-jmHxMAiUtw7pAL3H22X0-HSfFyiuZMKGsWOB5ivx9jg036Lo2ZQh_1UNDfGfl4B8JSYROGvDgvLssk=";
    let mongo = Mongo::start();
    let rhea = setup().paper("serve").env("MONGODB_URL", &mongo.url).start();
    every_route(&rhea);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let database = runtime.block_on(mongodb::Client::with_uri_str(&mongo.url)).unwrap().database("sharelatex");
    let insert =
        |name, document| runtime.block_on(database.collection(name).insert_one(document).into_future()).unwrap();
    insert(
        "researchkitConfig",
        doc! {"project_id": "old", "provider_type": "custom", "base_url": &rhea.backend.url, "model": "m", "max_tool_iterations": 5, "runner_url": null, "api_key_encrypted": TOKEN, "asta_api_key": "in-clear"},
    );
    insert(
        "researchkitConversations",
        doc! {"project_id": "old", "messages": [{"role": "user", "content": "Earlier.", "actions": null}], "updated_at": DateTime::now()},
    );
    insert(
        "researchkitMemory",
        doc! {"project_id": "old", "paper_summary": "Of old.", "venue": null, "last_indexed_at": "2026-01-01T00:00:00"},
    );
    rhea.tell([say("Yes.")], json!({"project_id": "old", "files": {}}));
    has(&rhea.backend.heads()[0], "Bearer sk-from-python-0123456789");
    ["Earlier.", "Of old."].iter().for_each(|part| has(&rhea.backend.requests()[0].to_string(), part));
    assert_eq!(rhea.get("/api/conversation/old/list").json["conversations"][0]["message_count"], 3);
    rhea.api("config/old", json!({"model": "m"}));
    let saved = runtime.block_on(
        database
            .collection::<mongodb::bson::Document>("researchkitConfig")
            .find_one(doc! {"project_id": "old"})
            .into_future(),
    );
    lacks(&saved.unwrap().unwrap().to_string(), "in-clear");
    assert_eq!(rhea.get("/api/config/old").json["has_asta_api_key"], true);

    for (name, route) in [("researchkitMemory", "memory"), ("researchkitConversations", "conversation")] {
        let collection = database.collection::<mongodb::bson::Document>(name);
        assert!(runtime.block_on(collection.count_documents(doc! {"version": 1}).into_future()).unwrap() > 0);
        insert(name, doc! {"project_id": "later", "version": 2});
        has(&rhea.get(&format!("/api/{route}/later")).raw, "a newer Rhea");
    }
}

#[test]
fn a_key_goes_only_where_it_was_saved() {
    let it = setup().paper("serve");
    let (home, other) = (format!("{}/home", it.site.url), format!("{}/other", it.site.url));
    let rhea = it
        .env("OPENAI_API_KEY", "sk-of-the-server")
        .env("OPENAI_BASE_URL", &home)
        .env("ANTHROPIC_BASE_URL", &other)
        .start();
    rhea.api("config/p1", json!({"base_url": home, "api_key": "sk-of-the-project"}));
    rhea.tell([], json!({"config": {"base_url": other}}));
    ["models/p1", "config/p1/test", "models/p2"]
        .iter()
        .for_each(|route| drop(rhea.api(route, json!({"base_url": other}))));
    rhea.api("models/p2", json!({"provider_type": "anthropic"}));
    rhea.api("config/p1", json!({"base_url": other, "api_key": ""}));
    has(&rhea.api("models/p1", json!({})).raw, "no key was sent");
    assert_eq!(rhea.site.visits("/other").len(), 6);
    rhea.site.visits("/other").iter().for_each(|visit| lacks(&visit.head, "sk-"));
    for (project, key) in [("p1", "sk-of-the-project"), ("p2", "sk-of-the-server")] {
        rhea.api(&format!("models/{project}"), json!({"base_url": home}));
        has(&rhea.site.visits("/home").last().unwrap().head, key);
    }
    let without_a_cipher = setup().paper("serve").env("RESEARCHKIT_CONFIG_ENCRYPTION_KEY", "short").start();
    assert_eq!(without_a_cipher.api("config/p1", json!({"api_key": "k"})).status, 400);
}

#[test]
fn text_streams_without_markup_and_leaving_cancels() {
    let (rhea, nap) = (setup().paper("serve").start(), Nap::new());
    let pieces = |pieces: &[&str]| {
        events(
            &pieces
                .iter()
                .map(|it| chunk(json!({"content": it}), None))
                .chain([chunk(json!({}), Some("stop"))])
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(rhea.tell([pieces(&["a <", " b", " c"])], json!({})).all("response").len(), 3);
    assert_eq!(rhea.tell([pieces(&["<th", "ink>hm</think>", "Yes."])], json!({})).text(), "Yes.");
    has(rhea.tell([error(400, "no such model")], json!({})).all("message")[0].as_str().unwrap(), "[Error]");

    let start = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {}\n\n",
        chunk(json!({"content": "Early"}), None)
    );
    rhea.backend.script([Step::Raw(vec![(Duration::ZERO, start), (Duration::from_secs(60), String::new())])]);
    let (mut stream, mut seen) = (rhea.open_route("/api/chat", "", &chat_body(json!({}))), Vec::new());
    while !seen.ends_with(b"Early") {
        seen.push(0);
        stream.read_exact(std::slice::from_mut(seen.last_mut().unwrap())).unwrap();
    }
    rhea.backend.script([call("bash", json!({"command": nap.0}))]);
    let stream = rhea.open_route("/api/chat", "", &chat_body(json!({"conversation_id": "left"})));
    eventually(|| nap.is_running());
    drop(stream);
    eventually(|| {
        !nap.is_running()
            && rhea.get("/api/conversation/p1?conversation_id=left").json["messages"][1]["actions"][0]["status"]
                == "error"
    });
}

#[test]
fn a_workspace_needs_a_root_and_is_never_changed() {
    let serve = |has_roots: bool| {
        let it = setup().paper("serve").file("work/a.tex", "old\n");
        let work = it.home.join("work").display().to_string();
        it.env("RESEARCHKIT_WORKSPACE_PATH", &work)
            .env("RESEARCHKIT_ALLOWED_WORKSPACE_ROOTS", if has_roots { &work } else { "" })
            .start()
    };
    let steps = || [replace("a.tex", "old", "new"), say("Done.")];
    assert!(serve(false).tell(steps(), json!({})).all("patch").is_empty());
    let rhea = serve(true);
    let told = rhea.tell(steps(), json!({"config": {"workspace_path": "/etc"}}));
    assert_eq!((&*told.accepted("a.tex", "old\n"), &*rhea.read("a.tex")), ("new\n", &b"old\n"[..]));
    assert_eq!(rhea.api("chat", chat_body(json!({"files": {"/../a.tex": ""}}))).status, 422);
    assert_eq!(rhea.send("GET", "/api/config/p1", &[("origin", "https://example.com")], "").status, 403);
    assert_eq!(rhea.send("GET", "/api/config/p1", &[("host", "researchkit:3020")], "").status, 200);
}

#[test]
fn a_reader_chooses_no_folder_or_runner_and_sees_no_password() {
    let it = setup().paper("serve").file("work/b/secret.tex", "");
    let (roots, base) = (it.home.join("work").display().to_string(), it.backend.url.replace("//", "//u:hunter2@"));
    let rhea = it.env("RESEARCHKIT_ALLOWED_WORKSPACE_ROOTS", &roots).env("OPENAI_BASE_URL", &base).start();
    let config = json!({"workspace_path": rhea.work.join("b"), "runner_url": rhea.site.url});
    let told = rhea.tell([call("bash", json!({"command": "ls"})), say("Done.")], json!({"config": config}));
    assert_eq!((&told.closed()[0]["output"], rhea.site.visits("/").len()), (&json!("exit_code: 0"), 0));
    lacks(&rhea.get("/api/config/p1").raw, "hunter2");
    has(
        setup().env("API_BASE", "").env("ANTHROPIC_API_KEY", "k").pipe("paper chat work", "").exits(2),
        "no key for the provider `openai`",
    );
}

#[test]
fn the_buffer_finds_its_file_even_when_it_comes_alone() {
    let rhea = setup().paper("serve").start();
    let edit = |path: &str, files: Value| {
        rhea.tell([replace(path, "one", "1"), say("Done.")], json!({"files": files, "file_path": "intro.tex"}))
            .all("patch")
            .len()
    };
    assert_eq!(
        edit(
            "b/intro.tex",
            json!({"/a/intro.tex": "", "/b/intro.tex": "old\nold two\n", "intro.tex": "old one!\nold two!\n"})
        ),
        1
    );
    rhea.api("project/index", json!({"project_id": "p1", "files": files()}));
    assert_eq!(edit("parts/intro.tex", json!({"intro.tex": "one"})), 1);
    assert_eq!(rhea.get("/api/memory/p1").json["root_file"], "main.tex");
}

#[test]
fn a_file_that_is_moved_where_no_patch_can_follow_is_not_deleted() {
    let rhea = setup().paper("serve").start();
    let commands = ["mkdir .old; mv a.txt .old", "mv b.txt b.out; echo new > main.log"]
        .map(|command| call("bash", json!({"command": command})));
    let told = rhea.tell(
        commands.into_iter().chain([say("Done.")]),
        json!({"files": {"/a.txt": "a", "/b.txt": "b", "/main.tex": "", "/main.log": "old"}}),
    );
    has(told.closed()[0]["output"].as_str().unwrap(), "this is lost: .old. a.txt has been put back");
    assert_eq!(
        told.all("patch").iter().map(|it| &it["description"]).collect::<Vec<_>>(),
        ["Create b.out", "Delete b.txt"]
    );
}

#[test]
fn commands_become_patches_here_or_at_a_runner() {
    let it = setup();
    has(it.pipe("paper runner --host 0.0.0.0", "").exits(2), "RESEARCHKIT_RUNNER_TOKEN");
    has(it.pipe("paper serve --host 0.0.0.0", "").exits(2), "--no-auth");
    let runner = it.paper("runner").env("RESEARCHKIT_RUNNER_TOKEN", "secret-1").start();
    let execute =
        |order: Value| runner.send("POST", "/execute", &[("authorization", "Bearer secret-1")], order.to_string());
    assert_eq!((runner.send("POST", "/execute", &[], "{}").status, runner.get("/health").status), (401, 200));
    let bad = [
        json!({"command": " "}),
        json!({"command": "ls", "working_subdir": ".."}),
        json!({"command": "ls", "files": {"../a": ""}}),
        json!({"command": "ls", "workspace_path": runner.work}),
    ];
    assert_eq!(bad.map(|order| execute(order).status), [400; 4]);
    assert_eq!(execute(json!({"command": "sleep 9", "timeout_seconds": 1})).json["exit_code"], 124);

    for url in [String::new(), format!("http://127.0.0.1:{}", runner.port)] {
        let rhea = setup()
            .paper("serve")
            .env("RESEARCHKIT_RUNNER_URL", &url)
            .env("RESEARCHKIT_RUNNER_TOKEN", "secret-1")
            .start();
        let command = "sed -i s/good/fine/ parts/intro.tex; rm old/intro.tex; mkdir n; echo 1 > n/a.csv; touch main.aux; ln -s /etc/hostname l.tex; pwd 2>&1";
        let steps = [call("bash", json!({"command": command})), replace("n/a.csv", "1", "2"), say("Done.")];
        let told = rhea.tell(steps, json!({"files": files()}));
        assert_eq!(
            told.all("patch").iter().map(|it| it["change_type"].as_str().unwrap()).collect::<Vec<_>>(),
            ["create", "delete", "edit", "edit"]
        );
        assert_eq!(
            (&*told.accepted("n/a.csv", ""), &told.closed()[0]["output"]),
            ("2\n", &json!("exit_code: 0\nstdout:\n."))
        );
    }
}

#[test]
fn a_save_without_a_model_keeps_the_servers() {
    let rhea = setup().paper("serve").start();
    let before = rhea.get("/api/config/p").json["model"].clone();
    rhea.api("config/p", json!({"max_tool_iterations": 20}));
    assert!(before != "gpt-4o" && rhea.get("/api/config/p").json["model"] == before);
}
