use std::time::Duration;

use crate::support::*;

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

#[test]
fn a_failure_is_a_502_without_the_key() {
    let rhea = start();
    let reply = rhea.ask([error(401, &format!("Incorrect API key: {KEY}"))], json!({}));
    has(reply.error(502), "Incorrect API key: [redacted]; check API_KEY");
    assert_eq!(
        (reply.headers["x-should-retry"].to_str().unwrap(), reply.ending().1, rhea.backend.count()),
        ("false", "backend_error", 1)
    );
    eventually(|| rhea.log.lock().unwrap().contains("backend_error"));
    for text in [
        rhea.record("trace_"),
        rhea.record("api_trace"),
        rhea.record("session_state"),
        rhea.log.lock().unwrap().clone(),
    ] {
        lacks(&text, KEY);
    }

    let streamed = rhea.post(json!({"stream": true}));
    has(streamed.frames().last().unwrap()["error"]["message"].as_str().unwrap(), "401");
    assert!(streamed.streamed("content").is_empty() && !streamed.raw.contains(KEY));
}

#[test]
fn nothing_incomplete_is_taken_for_an_answer() {
    let rhea = setup().env("LLM_MAX_RETRIES", "0").start();
    let half = chunk(json!({"content": "half"}), None);
    for (fault, cause) in [
        (events(std::slice::from_ref(&half)), "ended before it was complete"),
        (
            events(&[half.clone(), json!({"error": {"message": "upstream died", "code": 502}}), "[DONE]".into()]),
            "upstream died",
        ),
        (events(&[half.clone(), chunk(json!({}), Some("error")), "[DONE]".into()]), "broke off"),
        (events(&[half, chunk(json!({}), Some("content_filter"))]), "content filter"),
        (say("half").finishing("content_filter: PROHIBITED_CONTENT"), "content filter"),
        (say("half").finishing("function_call_filter: MALFORMED_FUNCTION_CALL"), "broke off"),
        (say("half").finishing("MALFORMED_FUNCTION_CALL"), "broke off"),
        (say("half").finishing("network_error"), "broke off"),
        (say("half").finishing("sensitive"), "content filter"),
        (say("Let me look.").finishing("function_call"), "sent none"),
        (events(&["[DONE]".into()]), "no choices"),
        (say("Let me look.").finishing("tool_calls"), "sent none"),
        (http(200, "", "<html>log in</html>"), "not a reply from /chat/completions: <html>"),
        (http(200, "", json!({"choices": []})), "no choices"),
        (http(200, "content-length: 900\r\n", "{"), "cut off"),
        (Step::Raw(vec![]), "no reply from the backend"),
    ] {
        has(rhea.ask([fault], json!({})).error(502), cause);
    }
}

#[test]
fn passing_faults_are_retried_up_to_the_limit() {
    let rhea = setup().env("MAX_RETRIES", "2").start();
    assert_eq!(
        rhea.ask([error(503, "busy"), http(429, "retry-after-ms: 1\r\n", ""), say("whole")], json!({})).text(),
        "whole"
    );
    for status in [402, 408, 502, 504, 529] {
        assert_eq!(rhea.ask([http(status, "retry-after: 0.001\r\n", ""), say("whole")], json!({})).text(), "whole");
    }
    has(rhea.ask([http(500, "retry-after: 0\r\n", "oops")], json!({})).error(502), "oops (tried 3 times)");
    assert_eq!(rhea.backend.count(), 3);
}

#[test]
fn hopeless_faults_fail_at_once() {
    let rhea = start();
    let far_off = format!(
        "retry-after: {}\r\n",
        (chrono::Utc::now() + Duration::from_secs(86_400)).format("%a, %d %b %Y %T GMT")
    );
    let elsewhere = Backend::start();
    for (fault, cause) in [
        (http(429, "", json!({"error": {"message": "Pay up", "type": "insufficient_quota"}})), "Pay up"),
        (http(400, "", json!([{"error": {"code": 400, "message": "Bad part"}}])), "400: Bad part"),
        (http(400, "", json!({"object": "error", "message": "Flat"})), "400: Flat"),
        (error(402, "No balance"), "No balance"),
        (events(&[json!({"error": {"message": "Policy", "code": "bio_policy"}})]), "Policy"),
        (events(&[json!({"error": {"message": "Unreadable", "code": "invalid_image_format"}})]), "Unreadable"),
        (http(429, "", json!({"error": {"message": "Spent", "code": "project_spend_limit_exceeded"}})), "Spent"),
        (http(429, "", json!({"type": "error", "error": {"message": "enforced_spend_limit_reached"}})), "spend_limit"),
        (http(429, "", json!([{"error": {"message": "Quota", "details": [{"quotaId": "RequestsPerDay"}]}}])), "Quota"),
        (http(429, "", json!([{"error": {"message": "Later", "details": [{"retryDelay": "90000s"}]}}])), "time limit"),
        (
            http(400, "", json!({"error": {"message": "Filtered", "code": "content_filter", "param": "prompt"}})),
            "Filtered",
        ),
        (http(403, "", json!({"error": {"message": "Flagged", "metadata": {"raw": "by us"}}})), "Flagged: by us"),
        (error(404, "model not found"), "the model's name"),
        (error(422, "Unprocessable"), "Unprocessable"),
        (http(307, &format!("location: {}/chat/completions\r\n", elsewhere.url), ""), "API_BASE"),
        (http(503, "retry-after: 300000\r\n", ""), "time limit"),
        (http(429, &far_off, ""), "time limit"),
    ] {
        has(rhea.ask([fault, say("too late")], json!({})).error(502), cause);
        assert_eq!((rhea.backend.count(), elsewhere.count()), (1, 0));
    }
}

#[test]
fn a_reply_may_neither_drip_nor_stall_for_ever() {
    let drip = std::iter::repeat_n((Duration::from_millis(100), ": alive\n\n".to_owned()), 600);
    let rhea = setup().env("LLM_MAX_RETRIES", "0").env("LLM_TIMEOUT_SECONDS", "1").start();
    let reply =
        rhea.ask([Step::Raw([(Duration::ZERO, STREAM_HEAD.to_owned())].into_iter().chain(drip).collect())], json!({}));
    has(reply.error(502), "LLM_TIMEOUT_SECONDS");

    let rhea = setup().env("LLM_MAX_RETRIES", "0").env("LLM_IDLE_TIMEOUT_SECONDS", "0.3").start();
    let stall = Step::Raw(vec![(Duration::ZERO, STREAM_HEAD.to_owned()), (Duration::from_secs(60), String::new())]);
    has(rhea.ask([stall], json!({})).error(502), "LLM_IDLE_TIMEOUT_SECONDS");
}

#[test]
fn refused_parameters_are_dropped_or_renamed_and_remembered_by_model() {
    let rhea = start();
    let strict = || {
        decide(|request| {
            let refuse =
                |message: &str, param: Value| http(400, "", json!({"error": {"message": message, "param": param}}));
            match request {
                _ if request.get("max_tokens").is_some() => {
                    refuse("Unsupported parameter. Use 'max_completion_tokens' instead.", "max_tokens".into())
                }
                _ if request.get("presence_penalty").is_some() => {
                    refuse("Unknown name \"presence_penalty\"", Value::Null)
                }
                _ if request["temperature"] == 1.9 => refuse("invalid temperature", Value::Null),
                _ => say("x"),
            }
        })
    };
    // A complaint that dropping the field does not cure teaches nothing.
    rhea.ask([error(400, "top_p is not the trouble")], json!({})).error(502);
    let reply = rhea.ask([strict()], json!({"temperature": 1.9}));
    assert_eq!(rhea.backend.requests()[0]["top_p"], 0.95);
    has(&reply.json["rhea"]["warnings"].to_string(), "`temperature`");
    assert_eq!((reply.text(), rhea.backend.count()), ("x", 4));

    rhea.ask([strict()], json!({"temperature": 0.2, "presence_penalty": 0.3})).text();
    let [only] = &rhea.backend.requests()[..] else { panic!("the lesson was lost") };
    assert_eq!((&only["max_completion_tokens"], &only["temperature"]), (&json!(10000), &json!(0.2)));
    rhea.ask([say("x")], json!({"model": "RH--other"})).text();
    assert_eq!(rhea.backend.requests()[0]["max_tokens"], 10000);
    has(rhea.ask([error(400, "Unknown name \"top_k\"")], json!({"llm-extra-body": {"top_k": 1}})).error(502), "top_k");
}

#[test]
fn a_backend_that_does_not_stream_or_count_still_works() {
    let rhea = start();
    let whole = json!({"choices": [{"message": {"role": "assistant", "content": "whole"}}]});
    let reply = rhea.ask([http(200, "content-type: application/json\r\n", format!("\n\n{whole}"))], json!({}));
    assert!(reply.text() == "whole" && reply.json["usage"]["prompt_tokens"].as_u64() > Some(100));
    has(&reply.json["rhea"]["warnings"].to_string(), "estimates");
}

#[test]
fn a_rate_limit_holds_back_the_other_runs_too() {
    let rhea = start();
    rhea.backend.script([http(429, "retry-after: 2\r\n", ""), say("x")]);
    let began = std::time::Instant::now();
    let first = rhea.open("", json!({}));
    eventually(|| rhea.backend.count() == 1 && rhea.record("trace_").contains("429"));
    assert!(rhea.post(json!({})).text() == "x" && began.elapsed() >= Duration::from_secs(2));
    has(&rest_of(first), "200 OK");
}
