use crate::{pictures, support::*};

fn server() -> Setup {
    setup().route("/messages").env("LLM_MAX_RETRIES", "1")
}

/// A stream in which each block's text comes in two deltas.
pub fn turn(blocks: &[Value], stop_reason: &str) -> Step {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 300});
    let mut frames = vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}})];
    for (index, block) in blocks.iter().enumerate() {
        let (mut opening, mut deltas) = (block.clone(), Vec::new());
        for (field, sent_as) in
            [("text", "text"), ("thinking", "thinking"), ("signature", "signature"), ("input", "partial_json")]
        {
            let Some(value) = block.get(field) else { continue };
            opening[field] = if field == "input" { json!({}) } else { json!("") };
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let halves = <[&str; 2]>::from(text.split_at(text.len() / 2));
            deltas.extend(
                halves.map(|half| json!({"type": "content_block_delta", "index": index, "delta": {sent_as: half}})),
            );
        }
        frames.extend([
            json!({"type": "content_block_start", "index": index, "content_block": opening}),
            json!({"type": "ping"}),
        ]);
        frames.extend(deltas.into_iter().chain([json!({"type": "content_block_stop", "index": index})]));
    }
    frames.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 7}}));
    events(&[frames, vec![json!({"type": "message_stop"})]].concat())
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn answer(words: &str) -> Step {
    turn(&[text(words)], "end_turn")
}

pub fn using(id: &str, name: &str, path: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": {"path": path}})
}

fn signed(thinking: &str) -> Value {
    json!({"type": "thinking", "thinking": thinking, "signature": "c2lnbmVk"})
}

fn refusal(message: &str) -> Step {
    http(400, "", json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}}))
}

#[test]
fn blocks_go_back_in_order_with_results_pictures_and_cache_marks() {
    let rhea = server().env("ANTHROPIC_WORKSPACE_ID", "wrk_1").env("MAX_ROUNDS", "3").start();
    rhea.put("a.png", pictures::png(image::RgbImage::new(8, 8)));
    let blocks = [
        signed(""),
        text("Looking."),
        using("t1", "ReadImage", "a.png"),
        json!({"type": "redacted_thinking", "data": "opaque"}),
        using("t2", "Read", "none"),
    ];
    let steps = [
        turn(&blocks, "tool_use"),
        turn(&[signed("Hm."), text(" ")], "end_turn"),
        turn(&[using("t3", "Read", "gone")], "tool_use"),
        answer("done"),
    ];
    let reply = rhea.ask(steps, json!({"workspace-root": rhea.work, "temperature": 1.5, "seed": 1}));
    let details = json!({"cached_tokens": 8000, "cache_write_tokens": 1200});
    assert_eq!((reply.text(), &reply.json["usage"]["prompt_tokens_details"]), ("done", &details));
    assert_eq!((&reply.json["usage"]["total_tokens"], &reply.json["rhea"]["warnings"]), (&json!(9628), &json!([])));
    rhea.assert_requests_only_grow("messages");

    let head = &rhea.backend.heads()[0];
    [
        "POST /v1/messages ",
        &format!("x-api-key: {KEY}"),
        &format!("authorization: Bearer {KEY}"),
        "anthropic-version: 2023-06-01",
        "anthropic-workspace-id: wrk_1",
    ]
    .iter()
    .for_each(|line| has(head, line));
    let last = rhea.backend.requests().pop().unwrap();
    let fields: Vec<_> = last.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["model", "stream", "max_tokens", "tool_choice", "temperature", "system", "messages", "tools"]);
    assert_eq!((&last["temperature"], &last["tool_choice"]["type"]), (&json!(1), &json!("none")));
    assert!(last["tools"][0]["input_schema"].is_object() && last.to_string().matches("cache_control").count() == 4);
    assert_eq!(last["messages"][1]["content"], json!(blocks));
    let [picture, missing] = &last["messages"][2]["content"].as_array().unwrap()[..] else { panic!("{last}") };
    assert_eq!((&picture["tool_use_id"], &missing["is_error"]), (&json!("t1"), &json!(true)));
    let source = &picture["content"][1]["source"];
    assert!(source["media_type"] == "image/png" && source["data"].as_str().unwrap().starts_with("iVBOR"));
    assert_eq!(last["messages"][3]["content"], json!([signed("Hm."), text("(no reply)")]));
}

#[test]
fn signed_thinking_survives_a_trim_or_is_dropped_when_the_backend_binds_it() {
    for binds in [false, true] {
        let rhea = server().env("AUTO_COMPACT_TRIGGER_TOKENS", "8k").env("RECENT_HISTORY_BUDGET_TOKENS", "1").start();
        (0..8).for_each(|n| rhea.put(&n.to_string(), format!("{n} some words to read\n").repeat(200)));
        // A signature is good only for the conversation that came before its block.
        let signature = |earlier: &[Value]| {
            json!(earlier).to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "").len().to_string()
        };
        let model = decide(move |request| {
            let messages = request["messages"].as_array().unwrap();
            let is_stale = |(at, message): (usize, &Value)| {
                message["content"][0].get("signature").is_some_and(|given| *given != signature(&messages[..at]))
            };
            if binds && messages.iter().enumerate().any(is_stale) {
                return refusal("messages.1.content.0: Invalid `signature` in `thinking` block");
            }
            let n = messages.len() / 2;
            let thinking = json!({"type": "thinking", "thinking": "", "signature": signature(messages)});
            let content = if n < 8 {
                json!([thinking, using(&format!("t{n}"), "Read", &n.to_string())])
            } else {
                json!([text("done")])
            };
            let usage = json!({"input_tokens": prompt_tokens(request), "output_tokens": 5});
            http(200, "", json!({"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}))
        });
        assert_eq!(rhea.ask([model], json!({"workspace-root": rhea.work})).text(), "done");
        let last = rhea.backend.requests().pop().unwrap();
        has(&last.to_string(), "Cut to save room");
        assert_eq!(last["messages"][1]["content"][0]["type"], if binds { "tool_use" } else { "thinking" });
        assert_eq!(last["messages"][15]["content"][0]["type"], "thinking");
        assert_eq!(crate::records::exported_requests(&rhea), rhea.backend.requests());
    }
}

#[test]
fn effort_sampling_and_the_cap_follow_what_the_model_takes() {
    let rhea = server().start();
    let last = |steps: Vec<Step>, fields| {
        rhea.ask(steps.into_iter().chain([answer("x")]), fields).text();
        rhea.backend.requests().pop().unwrap()
    };
    let adaptive = last(vec![], json!({"reasoning_effort": "high"}));
    assert_eq!(
        (&adaptive["thinking"]["type"], &adaptive["output_config"]["effort"]),
        (&json!("adaptive"), &json!("high"))
    );
    assert!(adaptive.get("temperature").is_none());
    let older = vec![
        refusal("adaptive thinking is not supported on this model"),
        refusal("max_tokens: 10000 > 8192, which is the maximum allowed number of output tokens for m-20240307"),
    ];
    let budgeted = last(older, json!({"reasoning_effort": "medium", "model": "RH--old"}));
    assert_eq!((&budgeted["thinking"]["budget_tokens"], &budgeted["max_tokens"]), (&json!(4096), &json!(8192)));
    let newer = vec![
        refusal("`temperature` is deprecated for this model."),
        refusal("thinking.type.disabled is not supported"),
    ];
    let bare = last(newer, json!({"reasoning_effort": "none"}));
    assert!(bare.get("temperature").is_none() && bare.get("thinking").is_none() && bare.get("top_p").is_none());
}

#[test]
fn every_ending_is_read() {
    let rhea = server().start();
    for reason in ["max_tokens", "model_context_window_exceeded"] {
        assert_eq!(rhea.ask([turn(&[text("ha")], reason)], json!({})).ending(), ("length", "output_limit"));
    }
    assert_eq!(rhea.ask([turn(&[text("ha")], "stop_sequence")], json!({})).ending(), ("stop", "result"));
    has(rhea.ask([turn(&[text("ha")], "refusal")], json!({})).error(502), "refused");
    let too_small = refusal("`max_tokens` must be greater than `thinking.budget_tokens`");
    has(rhea.ask([too_small, answer("x")], json!({})).error(502), "must be greater");
    let steps = [refusal("m does not support tools"), error(404, "no route")];
    has(rhea.ask(steps, json!({"model": "RH--m"})).error(502), "does not support tools");
    let start = json!({"type": "message_start", "message": {"content": [text("ha")]}});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for passing in [events(&[start.clone(), overloaded]), events(&[start]), turn(&[text("ha")], "pause_turn")] {
        assert_eq!(rhea.ask([passing, answer("whole")], json!({})).text(), "whole");
    }
    let usage = json!({"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 6}});
    let thought = [
        json!({"type": "message_start", "message": {"content": [text("ha")]}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    assert_eq!(
        rhea.ask([events(&thought)], json!({})).json["usage"]["completion_tokens_details"]["reasoning_tokens"],
        6
    );
    let bare = json!({"type": "tool_use", "id": "t", "name": "Glob"});
    rhea.ask([turn(&[bare], "tool_use"), answer("x")], json!({})).text();
    assert_eq!(rhea.backend.requests()[1]["messages"][1]["content"][0]["input"], json!({}));
}

#[test]
fn a_continuation_still_marks_a_failed_result() {
    let rhea = server().start();
    let first = rhea.respond([turn(&[using("a", "Read", "missing")], "tool_use"), answer("one")], json!({}));
    rhea.respond([answer("two")], json!({"previous_response_id": first.id()})).output_text();
    assert_eq!(rhea.backend.requests()[0]["messages"][2]["content"][0]["is_error"], true);
}
