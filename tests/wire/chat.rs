use crate::support::*;

fn glob() -> Step {
    call("Glob", json!({"pattern": "*"}))
}

#[test]
fn an_answer_sums_usage_and_names_its_run() {
    let rhea = start();
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 40}});
    let reply = rhea.ask([glob().counting(usage.clone()), say("four").counting(usage)], json!({}));
    assert_eq!((reply.text(), reply.ending()), ("four", ("stop", "result")));
    let summed = json!({"prompt_tokens": 200, "completion_tokens": 14, "total_tokens": 214, "prompt_tokens_details": {"cached_tokens": 80}});
    assert_eq!(reply.json["usage"], summed);
    let run = rhea.runs().remove(0);
    assert_eq!(reply.json["rhea"]["run_id"], run.file_name().unwrap().to_str().unwrap());
    assert_eq!(reply.json["rhea"]["workspace"], json!(run.join("agent_workspace")));
    has(&rhea.backend.heads()[0], &format!("authorization: Bearer {KEY}"));
}

#[test]
fn labels_choose_the_backend_model() {
    let rhea = start();
    for (label, model) in [
        (json!("RH"), "scripted"),
        (Value::Null, "scripted"),
        (json!("researchharness"), "scripted"),
        (json!("RH--a/b--c"), "a/b--c"),
    ] {
        rhea.ask([say("x")], json!({"model": label})).text();
        assert_eq!(rhea.backend.requests()[0]["model"], model);
    }
    assert_eq!(rhea.get("/v1/models").json["data"][0]["id"], "RH");
    assert_eq!(rhea.get("/v1/models/RH--a/b").json["id"], "RH--a/b");
    has(rhea.get("/v1/models/gpt-5.5").error(404), "RH--NAME");
}

#[test]
fn history_arrives_as_turns_and_instructions_in_one_system_message() {
    let rhea = setup().file("role.md", utf16("BE A CHEMIST\r\n")).flags("--role-prompt-file role.md").start();
    let messages = json!([
        {"role": "developer", "content": "BE BRIEF"},
        {"role": "user", "content": "first"},
        {"role": "assistant", "content": [{"type": "text", "text": "second"}]},
        {"role": "user", "content": [{"type": "text", "text": "third"}, {"type": "text", "text": "fourth"}]},
    ]);
    rhea.ask([say("x")], json!({"messages": messages})).text();
    let sent = &rhea.backend.requests()[0];
    has(&texts(sent, "system")[0], "BE A CHEMIST\n\nBE BRIEF\n\nToday: ");
    let turns = json!([{"role": "user", "content": "first"}, {"role": "assistant", "content": "second"}, {"role": "user", "content": "third\nfourth"}]);
    assert_eq!(json!(sent["messages"].as_array().unwrap()[1..]), turns);
}

#[test]
fn sampling_is_passed_on_but_max_tokens_and_stop_spare_the_agent() {
    let rhea = start();
    let fields = json!({
        "temperature": 0, "seed": 5, "max_tokens": 3, "stop": ["END", "\n\n"],
        "omit-generate-params": ["presence_penalty"], "llm-extra-body": {"top_k": 20, "top_p": 0.5},
    });
    assert_eq!(rhea.ask([say("one\n\ntwo END")], fields).text(), "one");
    let mut sent = rhea.backend.requests().remove(0);
    sent.as_object_mut()
        .unwrap()
        .retain(|name, _| !["messages", "tools", "stream", "stream_options"].contains(&name.as_str()));
    assert_eq!(
        sent,
        json!({"model": "scripted", "max_tokens": 10000, "temperature": 0, "top_p": 0.5, "seed": 5, "top_k": 20})
    );
}

#[test]
fn an_unusable_workspace_root_falls_back_with_a_warning() {
    let rhea = start();
    for root in [json!("work"), json!(rhea.home.join("missing"))] {
        let reply = rhea.ask([say("x")], json!({"workspace-root": root}));
        has(reply.json["rhea"]["warnings"][0].as_str().unwrap(), "workspace-root is not");
        has(reply.json["rhea"]["workspace"].as_str().unwrap(), "agent_workspace");
    }
}

#[test]
fn bad_input_names_its_field_and_leaves_nothing() {
    let rhea = start();
    let user = |content| json!({"messages": [{"role": "user", "content": content}]});
    for (fields, field) in [
        (json!({"model": "gpt-5.5"}), "model"),
        (json!({"model": "RH--"}), "model"),
        (json!({"n": 2}), "n"),
        (json!({"temperature": "hot"}), "temperature"),
        (json!({"top_p": 7}), "top_p"),
        (json!({"max_tokens": -1}), "max_tokens"),
        (json!({"stop": [1]}), "stop[0]"),
        (json!({"messages": []}), "messages"),
        (json!({"messages": "hi"}), "messages"),
        (json!({"messages": [{"role": "tool", "content": "x"}]}), "messages[0].tool_call_id"),
        (user(json!(" ")), "messages"),
        (user(json!(7)), "messages[0].content"),
        (user(json!([{"type": "input_audio"}])), "messages[0].content[0].type"),
        (
            user(json!([{"type": "image_url", "image_url": {"url": "/etc/hostname"}}])),
            "messages[0].content[0].image_url.url",
        ),
        (json!({"workspace_root": "/x"}), "workspace_root"),
        (json!({"workspace-dir": "/x"}), "workspace-dir"),
        (json!({"workspace-root": 3}), "workspace-root"),
        (json!({"llm_extra_body": {}}), "llm_extra_body"),
        (json!({"tools": [{"type": "function"}]}), "tools[0]"),
        (json!({"logit_bias": {"7": 1}}), "logit_bias"),
        (json!({"llm-extra-body": {"messages": []}}), "llm-extra-body"),
        (json!({"omit-generate-params": ["seed"]}), "omit-generate-params"),
    ] {
        let reply = rhea.post(fields);
        has(reply.error(400), field);
        assert_eq!(reply.json["error"]["param"], field);
    }
    for body in ["", "[]", "{\"messages\": [", &"[".repeat(100_000), "{} {}"] {
        has(rhea.send("POST", CHAT, &[], body).error(400), "body");
    }
    has(rhea.get(CHAT).error(405), "GET");
    has(rhea.get("/chat/completions").error(404), CHAT);
    assert!(rhea.runs().is_empty() && rhea.backend.count() == 0);
}

#[test]
fn an_oversized_body_is_refused_before_it_is_read() {
    let rhea = start();
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", rhea.port)).unwrap();
    let head = format!(
        "POST {CHAT} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        (100 << 20) + 1
    );
    std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
    let reply = rest_of(stream);
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("100 MiB"), "{reply}");
}

#[test]
fn a_stream_has_progress_as_reasoning_and_only_the_answer_as_content() {
    let rhea = start();
    let steps = [glob().with("content", "Let me look.").with("reasoning_content", "Hmm"), say("the\nanswer")];
    let reply = rhea.ask(steps, json!({"stream": true, "stream_options": {"include_usage": true}}));
    assert_eq!(reply.streamed("content"), "the\nanswer");
    has(&reply.streamed("reasoning_content"), "Hmm\nLet me look.\n→ Glob");
    assert!(reply.raw.lines().all(|line| line.is_empty() || line.starts_with("data: ")));
    let [first, .., last, usage, done] = &reply.frames()[..] else { panic!("{}", reply.raw) };
    assert_eq!(
        (&first["choices"][0]["delta"]["role"], &last["choices"][0]["finish_reason"]),
        (&json!("assistant"), &json!("stop"))
    );
    assert_eq!(
        (&last["rhea"]["termination"], &usage["usage"]["completion_tokens"], done),
        (&json!("result"), &json!(20), &json!("[DONE]"))
    );
    assert_eq!(rhea.backend.requests()[1]["messages"][2]["reasoning_content"], "Hmm");
}

#[test]
fn each_limit_gets_a_last_turn_without_tools() {
    let look = || {
        decide(|request| {
            if request.get("tools").is_some() {
                call("Glob", json!({"pattern": fastrand::u64(..).to_string()}))
            } else {
                say("so far")
            }
        })
    };
    for (name, value, termination, requests) in
        [("MAX_AGENT_ROUNDS", "2", "round_limit", 3), ("MAX_LLM_CALL_PER_RUN", "2", "call_limit", 3)]
    {
        let rhea = setup().env(name, value).start();
        let reply = rhea.ask([look()], json!({}));
        assert_eq!((reply.text(), reply.ending(), rhea.backend.count()), ("so far", ("length", termination), requests));
    }
    let (rhea, nap) = (setup().env("MAX_AGENT_RUNTIME_SECONDS", "2").start(), Nap::new());
    let reply = rhea.ask(
        [
            calls(&[
                ("Bash", json!({"command": format!("echo partial; {}", nap.0)})),
                ("Glob", json!({"pattern": "*"})),
            ]),
            look(),
        ],
        json!({}),
    );
    assert_eq!((reply.text(), reply.ending()), ("so far", ("length", "time_limit")));
    let results = texts(&rhea.backend.requests()[1], "tool");
    assert!(results[0].contains("partial") && results[1].contains("Not run") && !nap.is_running());
}

#[test]
fn a_cut_answer_ends_in_length_and_an_empty_one_is_no_answer() {
    let rhea = start();
    assert_eq!(rhea.ask([say("half").finishing("length")], json!({})).ending(), ("length", "output_limit"));
    assert_eq!(rhea.ask([say(""), say("now")], json!({})).text(), "now");
    has(rhea.ask([say(" ")], json!({})).error(502), "no answer");
}

#[test]
fn wrappers_restate_the_task_and_format_the_answer() {
    let rhea = setup().flags("--no-input-wrapper --input-wrapper --output-wrapper").start();
    let plan = say(
        "Here:\n```json\n{\"agent_instruction\": \"ADD THEM\", \"output_contract\": \"A DIGIT\", \"wrapper_notes\": []}\n```",
    );
    let reply = rhea.ask(
        [plan, say(r#"{"sum": "four"}"#), say(r#"{"sum": 4}"#)],
        json!({"max_completion_tokens": 9, "response_format": {"type": "json_object"}}),
    );
    assert_eq!((reply.text(), &reply.json["usage"]["completion_tokens"]), (r#"{"sum": 4}"#, &json!(30)));
    let [restate, agent, format] = &rhea.backend.requests()[..] else { panic!() };
    assert_eq!(
        (&restate["temperature"], restate.get("tools"), &agent["max_tokens"], &format["max_tokens"]),
        (&json!(0), None, &json!(10000), &json!(9))
    );
    ["ADD THEM", "Do the task."].iter().for_each(|part| has(&texts(agent, "user")[0], part));
    ["four", "A DIGIT", "Do the task.", "object"].iter().for_each(|part| has(&texts(format, "user")[0], part));
    let events: Vec<Value> = json_lines(&rhea.record("api_trace")).iter().map(|row| row["event"].clone()).collect();
    assert_eq!(
        events,
        [
            "request",
            "workspace_selection",
            "model_selection",
            "input_wrapper",
            "agent_result",
            "output_wrapper",
            "report"
        ]
    );

    let reply = rhea.ask([say("no plan"), say("raw"), error(401, "no")], json!({}));
    has(reply.error(502), "401");
    has(&reply.json["rhea"]["warnings"].to_string(), "input wrapper");
}

#[test]
fn runs_wait_in_order_while_health_answers() {
    let rhea = setup().flags("--max-concurrent-runs 1").start();
    let gate = rhea.home.join("gate");
    let opened = gate.clone();
    rhea.backend.script([decide(move |_| (eventually(|| opened.exists()), say("x")).1)]);
    // A stream's first chunk shows that its run is in the queue.
    let clients: Vec<_> = ["1", "2", "3", "4"]
        .iter()
        .map(|n| {
            let stream = rhea.open("", json!({"stream": true, "messages": [{"role": "user", "content": n}]}));
            stream.peek(&mut [0]).unwrap();
            stream
        })
        .collect();
    eventually(|| rhea.backend.count() == 1);
    assert_eq!((rhea.get("/v1/health").json["status"].as_str(), rhea.backend.count()), (Some("ok"), 1));
    write(&gate, "");
    clients.into_iter().for_each(|client| has(&rest_of(client), "[DONE]"));
    assert_eq!(
        rhea.backend.requests().iter().map(|request| texts(request, "user").remove(0)).collect::<Vec<_>>(),
        ["1", "2", "3", "4"]
    );
}

#[test]
fn mistakes_are_results_that_name_the_next_step() {
    let rhea = start();
    rhea.put("a.tsv", "x");
    let results = rhea.results([
        call("Open", json!({})),
        call("Read", json!("{\"path\": ")),
        call("Read", json!({})),
        call("Read", json!({"path": "a.csv"})),
        call(
            "Read",
            json!(
                json!(
                    json!({"path": "a.tsv", "end_line": null, "start_line": "1", "max_chars": 50.0, "offset": 2})
                        .to_string()
                )
                .to_string()
            ),
        ),
        call("Write", json!({"path": "half", "content": "x"})).finishing("length"),
    ]);
    let advice = [
        "Glob, Grep, Read",
        "Read(path, start_line?",
        "missing field `path`",
        "has: a.tsv",
        "x\n[Took `start_line` as 1. Ignored: offset",
        "Not run",
    ];
    results.iter().zip(advice).for_each(|(result, advice)| has(result, advice));
    assert_eq!(rhea.backend.requests()[2]["messages"][4]["tool_calls"][0]["function"]["arguments"], "{}");
    assert!(!rhea.work.join("half").exists());
}

#[test]
fn schemas_use_only_what_every_provider_takes() {
    let rhea = setup().flags("--extra-tool str_replace_editor").start();
    rhea.ask([say("x")], json!({})).text();
    let tools = rhea.backend.requests()[0]["tools"].to_string();
    has(&tools, "\"enum\":[\"view\"");
    ["\"type\":[", "anyOf", "oneOf", "allOf", "$ref", "null"].iter().for_each(|part| lacks(&tools, part));
}

#[test]
fn the_words_before_a_call_are_no_last_answer() {
    let rhea = setup().env("MAX_ROUNDS", "1").start();
    let announce = || call("Write", json!({"path": "late", "content": ""})).with("content", "One more thing.");
    assert_eq!(rhea.ask([glob(), announce(), say("so far")], json!({"workspace-root": rhea.work})).text(), "so far");
    has(rhea.ask([glob(), announce()], json!({"workspace-root": rhea.work})).error(502), "limit on rounds");
    assert!(!rhea.work.join("late").exists());
}
