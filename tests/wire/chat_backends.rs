//! The ways in which Chat Completions backends differ.

use crate::{pictures, responses_backend, support::*};

fn glob() -> Step {
    call("Glob", json!({"pattern": "*"}))
}

/// The assistant's message as it went back after a turn of these deltas.
fn replayed(rhea: &Rhea, deltas: &[Value]) -> Value {
    let frames = deltas.iter().map(|delta| chunk(delta.clone(), None)).chain([chunk(json!({}), Some("stop"))]);
    assert_eq!(rhea.ask([events(&frames.collect::<Vec<_>>()), say("done")], json!({})).text(), "done");
    rhea.backend.requests()[1]["messages"][2].clone()
}

fn one_call(id: Value, name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]})
}

#[test]
fn each_request_begins_with_the_one_before() {
    let rhea = setup().env("MAX_ROUNDS", "4").start();
    let steps =
        [glob().with("reasoning_content", "Hm."), say(""), bash("true"), call("Nothing", json!("{")), say("done")];
    assert_eq!(rhea.ask(steps, json!({})).text(), "done");
    rhea.assert_requests_only_grow("messages");
}

#[test]
fn azure_gets_its_own_header_its_version_and_the_deployment_that_was_asked_for() {
    let route = "/openai/deployments/main?api-version=2024-10-21";
    let rhea = setup().route(route).start();
    let first = json!({"id": "", "model": "", "object": "", "choices": []});
    let filter = json!({"choices": [{"index": 0, "finish_reason": null, "content_filter_results": {}}]});
    let stream = events(&[first, chunk(json!({"content": "x"}), Some("stop")), filter, "[DONE]".into()]);
    for (label, deployment) in [("RH", "main"), ("RH--a/../b", "a%2F..%2Fb")] {
        assert_eq!(rhea.ask([stream.clone()], json!({"model": label})).text(), "x");
        has(&rhea.backend.heads()[0], &format!("/deployments/{deployment}/chat/completions?api-version=2024-10-21 "));
        has(&rhea.backend.heads()[0], &format!("\napi-key: {KEY}"));
    }
    let rhea = setup().route(route).env("API_KEY", "eyJ0.entra.token").start();
    rhea.ask([stream], json!({})).text();
    has(&rhea.backend.heads()[0], "authorization: Bearer eyJ0");
    lacks(&rhea.backend.heads()[0], "api-key");
}

#[test]
fn reasoning_goes_back_as_it_came() {
    let (rhea, call) = (start(), one_call(json!("a"), "Glob", json!("{}")));
    for field in ["reasoning", "reasoning_content"] {
        assert_eq!(replayed(&rhea, &[json!({field: "H"}), json!({field: "m"}), call.clone()])[field], "Hm");
    }
    let both = replayed(&rhea, &[json!({"reasoning": "Hm", "reasoning_content": "Hm"}), call.clone()]);
    assert_eq!((&both["reasoning_content"], both.get("reasoning")), (&json!("Hm"), None));

    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let second = one_call(json!("b"), "Glob", json!("{}"));
    let gemini = replayed(&rhea, &[call.clone(), json!({"tool_calls": [{"extra_content": signature}]}), second]);
    assert_eq!(
        (&gemini["tool_calls"][0]["extra_content"], gemini["tool_calls"][1].get("extra_content")),
        (&signature, None)
    );

    let detail = |fields: Value| json!({"reasoning_details": [fields]});
    let encrypted = json!({"type": "reasoning.encrypted", "data": "x"});
    let pieces = [
        detail(json!({"type": "reasoning.text", "text": "H", "index": 0})),
        detail(json!({"type": "reasoning.text", "text": "m", "index": 0})),
        json!({"content": "Looking."}),
        detail(json!({"type": "reasoning.text", "signature": "s", "index": 0})),
        detail(encrypted.clone()),
        detail(encrypted.clone()),
        call.clone(),
    ];
    let joined = json!({"type": "reasoning.text", "text": "Hm", "index": 0, "signature": "s"});
    assert_eq!(replayed(&rhea, &pieces)["reasoning_details"], json!([joined, encrypted, encrypted]));

    let inline = "<think>\nHm\n</think>\n\nLooking.";
    assert_eq!(replayed(&rhea, &[json!({"content": inline}), call])["content"], inline);
}

#[test]
fn demands_about_reasoning_are_met_and_remembered() {
    let rhea = start();
    let stand_in = "skip_thought_signature_validator";
    for (n, (first, refusal, wanted, is_there)) in [
        (glob(), "Function call is missing a thought_signature in functionCall parts", stand_in, true),
        (
            glob(),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
            "reasoning_content",
            true,
        ),
        (
            glob(),
            "thinking is enabled but reasoning_content is missing in assistant tool call message",
            "reasoning_content",
            true,
        ),
        (glob().with("reasoning_content", "Hm"), "The reasoning_content is for display only. Remove it.", "Hm", false),
        (glob().with("reasoning", "Hm"), "'messages.2' : property 'reasoning' is unsupported", "Hm", false),
    ]
    .into_iter()
    .enumerate()
    {
        for steps in [vec![first.clone(), error(400, refusal), say("done")], vec![first, say("done")]] {
            assert_eq!(rhea.ask(steps, json!({"model": format!("RH--{n}")})).text(), "done");
            assert_eq!(rhea.backend.requests().pop().unwrap()["messages"][2].to_string().contains(wanted), is_there);
        }
    }
    has(rhea.ask([error(400, "reasoning_content is missing")], json!({})).error(502), "missing");
}

#[test]
fn tools_with_an_effort_move_to_the_responses_api_or_lose_the_effort() {
    let message = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.";
    let refusal = http(400, "", json!({"error": {"message": message, "param": "reasoning_effort", "code": null}}));
    let rhea = start();
    assert_eq!(rhea.ask([refusal.clone(), responses_backend::answer("x")], json!({})).text(), "x");
    assert_eq!((rhea.ask([responses_backend::answer("x")], json!({})).text(), rhea.backend.count()), ("x", 1));
    has(&rhea.backend.heads()[0], "POST /v1/responses ");

    let fields = json!({"model": "RH--behind-a-gateway", "reasoning_effort": "high"});
    let pinned = setup().env("API_PROTOCOL", "chat").start();
    for (rhea, steps) in
        [(&rhea, vec![refusal.clone(), error(404, "no route"), say("x")]), (&pinned, vec![refusal, say("x")])]
    {
        has(&rhea.ask(steps, fields.clone()).json["rhea"]["warnings"].to_string(), "`reasoning_effort`");
        assert_eq!(rhea.backend.requests().pop().unwrap()["reasoning_effort"], "none");
    }
}

#[test]
fn odd_calls_and_contents_are_put_in_order() {
    let rhea = start();
    let odd = [json!(""), Value::Null, json!("null"), json!({"pattern": "*"})];
    let ids = [json!(""), Value::Null, json!("same"), json!("same")];
    let calls = odd.iter().zip(ids).enumerate().map(|(index, (arguments, id))| {
        json!({"index": index, "id": id, "function": {"name": format!("functions.Glob {}", "x".repeat(index * 30)), "arguments": arguments}})
    });
    let message = replayed(&rhea, &[json!({"tool_calls": calls.collect::<Vec<_>>()})]);
    let calls = message["tool_calls"].as_array().unwrap();
    let ids: std::collections::HashSet<_> = calls.iter().map(|call| call["id"].as_str().unwrap()).collect();
    assert!(ids.len() == 4 && ids.iter().all(|id| (1..=40).contains(&id.len())));
    let arguments: Vec<_> = calls.iter().map(|call| &call["function"]["arguments"]).collect();
    assert_eq!(arguments, ["{}", "{}", "{}", r#"{"pattern":"*"}"#]);
    assert!(
        calls
            .iter()
            .map(|call| call["function"]["name"].as_str().unwrap())
            .all(|name| name.len() <= 64 && !name.contains(['.', ' ']))
    );

    let parts =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text", "text": "x"}]);
    let choice = json!({"delta": {"content": parts}, "finish_reason": "stop", "usage": {"prompt_tokens": 1234}});
    let stream = format!(": OPENROUTER PROCESSING\n\n: keep-alive\n\ndata: {}\n\n", json!({"choices": [choice]}));
    let reply = rhea.ask([http(200, "content-type: text/event-stream\r\n", stream)], json!({}));
    assert_eq!((reply.text(), &reply.json["usage"]["prompt_tokens"]), ("x", &json!(1234)));
}

#[test]
fn think_tags_never_reach_the_answer_unless_it_is_about_them() {
    let rhea = start();
    for written in [
        "<think>Hm</think>\n\n4",
        "Hm, 2 + 2.\n</think>\n\n4",
        "\n<think>\n\n</think>4",
        "It is 4.</think>4",
        "```py\n2+2</think>\n\n4",
    ] {
        assert_eq!(rhea.ask([say(written)], json!({})).text(), "4");
    }
    assert_eq!(rhea.ask([say("\n\n4").with("reasoning", "Hm")], json!({})).text(), "4");
    for about in ["It ends with `</think>`\nalways.", "The </think> tag ends it.", "Wrap it:\n<think>\nx\n</think>\n"] {
        assert_eq!(rhea.ask([say(about)], json!({})).text(), about);
    }
    let log = "The first half.\n</think>\nThe second half.";
    rhea.put("log.txt", log);
    rhea.put("log.jsonl", json!({"text": log}).to_string());
    for look in [call("Read", json!({"path": "log.txt"})), bash("grep -Hn . log.txt"), bash("cat log.jsonl")] {
        let steps = [look, say(&format!("The first half.2\n</think>\n\n{log}"))];
        assert_eq!(rhea.ask(steps, json!({"workspace-root": rhea.work})).text(), log);
    }
    assert_eq!(rhea.ask([say(log)], json!({"messages": [{"role": "user", "content": log}]})).text(), log);
    has(rhea.ask([say("<think>Hm").finishing("length")], json!({})).error(502), "used up its output tokens");
}

#[test]
fn a_backend_that_refuses_pictures_loses_read_image_and_never_answers_blind() {
    let rhea = start();
    let picture = pictures::png(image::RgbImage::new(8, 8));
    rhea.put("a.png", &picture);
    for (n, refusal) in [
        error(500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
        error(400, "messages[1]: unknown variant `image_url`, expected `text`"),
        error(404, "No endpoints found that support image input"),
    ]
    .into_iter()
    .enumerate()
    {
        let fields = json!({"workspace-root": rhea.work, "model": format!("RH--{n}")});
        let reply =
            rhea.ask([call("ReadImage", json!({"path": "a.png"})), refusal.clone(), say("done")], fields.clone());
        has(&reply.json["rhea"]["warnings"].to_string(), "takes no pictures");
        let last = rhea.backend.requests().pop().unwrap();
        has(texts(&last, "user").last().unwrap(), "cannot see pictures");
        assert!(!last.to_string().contains("image_url") && !tool_names(&last).contains(&"ReadImage"));

        rhea.ask([say("x")], fields).text();
        assert!(!tool_names(&rhea.backend.requests()[0]).contains(&"ReadImage"));
        let reply = rhea.ask([refusal, say("a guess")], pictures::with_images(&[&picture]));
        has(reply.error(400), "takes no images");
        assert_eq!((reply.ending().1, rhea.backend.count()), ("images_not_supported", 1));
    }
}

#[test]
fn an_empty_200_that_comes_twice_for_a_large_prompt_is_an_overflow() {
    let rhea = start();
    let history = (0..20)
        .flat_map(|_| ["user", "assistant"])
        .map(|role| json!({"role": role, "content": "some words ".repeat(100)}));
    let messages: Vec<_> = history.chain([json!({"role": "user", "content": "Go on."})]).collect();
    let model = decide(|request| if prompt_tokens(request) > 9000 { http(200, "", "") } else { say("x") });
    assert_eq!(rhea.ask([model], json!({"messages": messages})).text(), "x");
}

#[test]
fn ollama_is_asked_whether_its_model_saw_the_picture() {
    let rhea = start();
    let reply =
        http(200, "", json!({"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "green"}}]}));
    let mut fields = pictures::with_images(&[&pictures::png(image::RgbImage::new(8, 8))]);
    assert_eq!(rhea.ask([reply.clone()], fields.clone()).text(), "green");
    fields["model"] = "RH--text-only".into();
    has(rhea.ask([reply], fields).error(400), "no vision");
}

#[test]
fn what_one_clients_extra_fields_bring_about_is_no_lesson_for_the_others() {
    let rhea = start();
    let narrow = json!({"llm-extra-body": {"provider": {"only": ["one"]}}});
    rhea.ask([error(404, "No endpoints found that support tool use"), say("x")], narrow).text();
    let usage = json!({"prompt_tokens": 1500, "prompt_cache_hit_tokens": 1024});
    let reply = rhea.ask([say("x").counting(usage)], json!({}));
    assert!(rhea.backend.requests()[0].get("tools").is_some());
    assert_eq!(reply.json["usage"]["prompt_tokens_details"]["cached_tokens"], 1024);
}

#[test]
fn a_cut_reply_is_known_by_any_backends_word_for_it() {
    let rhea = start();
    for word in ["model_length", "MAX_TOKENS"] {
        assert_eq!(rhea.ask([say("The ans").finishing(word)], json!({})).ending().0, "length");
    }
}
