use crate::{pictures, support::*};

fn server() -> Rhea {
    setup().env("API_PROTOCOL", "Responses").env("LLM_MAX_RETRIES", "0").start()
}

#[test]
fn an_unknown_protocol_is_refused_with_the_known_ones() {
    for name in ["grpc", "shell"] {
        let in_a_profile = setup().profile(&format!("[settings]\napi_protocol = '{name}'"));
        for (it, place) in [(setup().env("API_PROTOCOL", name), "API_PROTOCOL"), (in_a_profile, "line 2")] {
            let (code, why) = it.refusal();
            assert_eq!(code, 2);
            has(&why, place);
            has(&why, "expected chat, anthropic, responses or text");
        }
    }
}

fn ending(kind: &str, fields: Value) -> Value {
    json!({"type": format!("response.{kind}"), "response": fields})
}

fn turn(items: &[Value]) -> Step {
    let frames = items.iter().flat_map(|item| {
        let early = json!({"type": item["type"], "encrypted_content": "cut"});
        [
            json!({"type": "response.output_item.added", "item": early}),
            json!({"type": "response.output_item.done", "item": item}),
        ]
    });
    let usage = json!({
        "input_tokens": 1500, "input_tokens_details": {"cached_tokens": 1024},
        "output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 40},
    });
    let end = ending("completed", json!({"status": "completed", "error": null, "output": items, "usage": usage}));
    events(&frames.chain([end]).collect::<Vec<_>>())
}

fn message(text: &str, phase: Value) -> Value {
    json!({"type": "message", "id": "msg_1", "phase": phase, "content": [{"type": "output_text", "text": text}]})
}

pub fn answer(text: &str) -> Step {
    turn(&[message(text, Value::Null)])
}

fn step() -> Step {
    turn(&[
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "whole"}),
        json!({"type": "reasoning", "id": "rs_2", "summary": [{"type": "summary_text", "text": "Hm."}]}),
        message("Looking.", json!("commentary")),
        json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "Glob", "arguments": "{\"pattern\":\"*\"}"}),
    ])
}

#[test]
fn reasoning_is_replayed_in_its_place_and_nothing_is_stored() {
    let rhea = server();
    let mut fields = pictures::with_images(&[&pictures::png(image::RgbImage::new(8, 8))]);
    fields["reasoning_effort"] = "low".into();
    let last = turn(&[message("Nearly.", json!("commentary")), message("done", json!("final_answer"))]);
    let reply = rhea.ask([step(), last], fields);
    let usage = &reply.json["usage"];
    assert_eq!((reply.text(), &usage["prompt_tokens_details"]["cached_tokens"]), ("done", &json!(2048)));
    assert_eq!(usage["completion_tokens_details"]["reasoning_tokens"], 80);
    rhea.assert_requests_only_grow("input");

    has(&rhea.backend.heads()[0], "POST /v1/responses ");
    let sent = rhea.backend.requests().pop().unwrap();
    assert_eq!((&sent["store"], &sent["include"][0]), (&json!(false), &json!("reasoning.encrypted_content")));
    assert_eq!((&sent["reasoning"]["effort"], &sent["max_output_tokens"]), (&json!("low"), &json!(10000)));
    assert_eq!((&sent["tools"][0]["name"], &sent["tools"][0]["strict"]), (&json!("Glob"), &json!(false)));
    assert!(sent["instructions"].is_string() && sent.get("presence_penalty").is_none());
    let input = sent["input"].as_array().unwrap();
    has(input[0]["content"][2]["image_url"].as_str().unwrap(), "data:image/png");
    assert_eq!(input[1], json!({"type": "reasoning", "summary": [], "encrypted_content": "whole"}));
    assert_eq!((&input[2]["phase"], &input[3]["call_id"]), (&json!("commentary"), &json!("call_1")));
    assert_eq!((&input[4]["type"], &input[4]["call_id"]), (&json!("function_call_output"), &json!("call_1")));
    assert!(input.len() == 5 && input.iter().all(|item| item.get("id").is_none()));
}

#[test]
fn reasoning_and_fields_that_are_refused_are_left_out() {
    let rhea = server();
    let refuse = |status, error: Value| http(status, "", json!({"error": error}));
    for stale in [
        refuse(400, json!({"message": "It could not be verified.", "code": "invalid_encrypted_content"})),
        refuse(404, json!({"message": "Items are not persisted when `store` is set to false."})),
    ] {
        assert_eq!(rhea.ask([step(), stale, answer("done")], json!({})).text(), "done");
        lacks(&rhea.backend.requests()[2]["input"].to_string(), "encrypted_content");
    }
    let steps = [
        refuse(400, json!({"message": "Unsupported value.", "param": "reasoning.effort"})),
        refuse(400, json!({"message": "Encrypted content is not supported with this model.", "param": "include"})),
        answer("done"),
    ];
    let reply = rhea.ask(steps, json!({"reasoning_effort": "max"}));
    assert_eq!(reply.json["rhea"]["warnings"], json!(["the backend refuses `reasoning`, so it was not sent"]));
    assert!(rhea.backend.requests()[2].get("include").is_none());
}

#[test]
fn every_ending_is_read() {
    let rhea = server();
    let incomplete = |reason, output: &[Value]| {
        events(&[ending(
            "incomplete",
            json!({"status": "incomplete", "incomplete_details": {"reason": reason}, "output": output}),
        )])
    };
    let half = [message("ha", Value::Null)];
    assert_eq!(rhea.ask([incomplete("max_output_tokens", &half)], json!({})).ending(), ("length", "output_limit"));
    let whole = json!({"object": "response", "status": "completed", "error": null, "output": half});
    assert_eq!(rhea.ask([http(200, "", whole)], json!({})).text(), "ha");
    assert_eq!(rhea.ask([turn(&[message("I will look.", json!("commentary"))]), answer("4")], json!({})).text(), "4");
    let failed = |code| {
        let response =
            json!({"instructions": "the prompt is too long", "error": {"code": code, "message": "It broke."}});
        events(&[ending("failed", response)])
    };
    for (step, status, cause) in [
        (incomplete("max_output_tokens", &[]), 502, "used up its output tokens"),
        (incomplete("content_filter", &half), 502, "content filter"),
        (incomplete("other", &half), 502, "broke off"),
        (events(&[json!({"type": "response.output_item.done", "item": half[0]})]), 502, "before it was complete"),
        (events(&[json!({"type": "error", "code": "server_error", "message": "Flat."})]), 502, "Flat."),
        (failed("server_error"), 502, "It broke."),
        (failed("context_length_exceeded"), 400, "context window"),
    ] {
        has(rhea.ask([step], json!({})).error(status), cause);
    }
}
