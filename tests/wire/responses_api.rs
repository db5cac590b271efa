use std::io::{BufRead, BufReader};

use crate::support::*;

fn kinds(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["type"].as_str().unwrap()).collect()
}

#[test]
fn a_response_shows_steps_as_reasoning_and_can_be_fetched_continued_and_deleted() {
    let rhea = start();
    let input = json!([{"role": "developer", "content": "Standing."}, {"role": "user", "content": "First."}]);
    let first = rhea.respond(
        [bash("echo hidden > a; seq 9999"), say("one")],
        json!({"input": &input, "instructions": "Once.", "metadata": {"k": "v"}}),
    );
    assert_eq!((first.output_text(), kinds(&first.json["output"])), ("one", vec!["reasoning", "message"]));
    has(first.json["output"][0]["summary"][0]["text"].as_str().unwrap(), "→ Bash");
    let route = format!("{RESPONSES}/{}", first.id());
    assert_eq!(rhea.get(&route).json, first.json);
    let items = rhea.get(&format!("{route}/input_items?limit=1")).json;
    assert_eq!((&items["data"][0]["content"][0]["text"], &items["has_more"]), (&json!("First."), &json!(true)));
    let rest = rhea.get(&format!("{route}/input_items?after={}", items["last_id"].as_str().unwrap())).json;
    assert_eq!((&rest["data"][0]["role"], &rest["has_more"]), (&json!("developer"), &json!(false)));

    let input = json!([input[0], {"role": "user", "content": "Second."}]);
    let next = json!({"input": input, "previous_response_id": first.id()});
    let second = rhea.respond([bash("cat a; ls $OUTPUTS; seq 9999"), say("two")], next.clone());
    let sent = rhea.backend.requests().pop().unwrap();
    assert_eq!((texts(&sent, "user"), texts(&sent, "tool").len()), (vec!["First.".into(), "Second.".into()], 2));
    ["hidden\nstdout_1.txt", "stdout_2.txt"].iter().for_each(|part| has(&texts(&sent, "tool")[1], part));
    assert!(
        texts(&sent, "system")[0].matches("Standing.").count() == 1 && !texts(&sent, "system")[0].contains("Once.")
    );
    assert_eq!(second.json["output"][0]["summary"].as_array().unwrap().len(), 2);

    assert_eq!(rhea.send("DELETE", &route, &[], "").json["deleted"], true);
    rhea.get(&route).error(404);
    rhea.respond([say("x")], next).error(404);
    assert_eq!(rhea.get(&format!("/v1/runs/{}/files/a", second.id())).raw, "hidden\n");
    if std::env::var(NATS_FOR_ALL).is_err() {
        let folders: Vec<_> = rhea.runs().iter().map(|run| run.display().to_string()).collect();
        assert_eq!(rhea.printed(&format!("trace export {}", folders.join(" "))).lines().count(), 2);
    }
    rhea.send("DELETE", &format!("{RESPONSES}/{}", second.id()), &[], "");
    assert!(rhea.runs().is_empty());
}

#[test]
fn an_unstored_response_cannot_be_fetched() {
    let rhea = start();
    let id = rhea.respond([say("x")], json!({"store": false})).id().to_owned();
    for route in ["responses/ID", "responses/ID/input_items", "runs/ID", "runs/ID/events", "runs/ID/archive"] {
        rhea.get(&format!("/v1/{}", route.replace("ID", &id))).error(404);
    }
    rhea.respond([say("x")], json!({"previous_response_id": id})).error(404);
    assert_eq!(rhea.get("/v1/runs").json["data"], json!([]));
}

#[test]
fn every_ending_has_its_status_and_last_event() {
    let rhea = start();
    for (step, status) in
        [(say("x"), "completed"), (say("x").finishing("length"), "incomplete"), (error(401, "No."), "failed")]
    {
        let frames = rhea.respond([step], json!({"stream": true})).frames();
        let last = frames.last().unwrap();
        assert_eq!(
            (&last["type"], &last["response"]["status"]),
            (&json!(format!("response.{status}")), &json!(status))
        );
        assert_eq!(
            rhea.get(&format!("{RESPONSES}/{}", last["response"]["id"].as_str().unwrap())).json,
            last["response"]
        );
    }
    has(rhea.respond([error(401, "No.")], json!({})).error(502), "No.");
}

#[test]
fn a_background_stream_resumes_without_loss_also_after_a_restart() {
    let rhea = start();
    rhea.backend.script([
        bash("echo one"),
        bash("until [ -e go ]; do sleep 0.02; done"),
        bash("echo three"),
        say("done"),
    ]);
    let body = json!({"input": "Go.", "background": true, "stream": true, "workspace-root": rhea.work});
    let lines = BufReader::new(rhea.open_route(RESPONSES, "", &body)).lines().map_while(Result::ok);
    let mut seen: Vec<Value> =
        lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).take(9).collect();
    let route = format!("{RESPONSES}/{}", seen[0]["response"]["id"].as_str().unwrap());
    assert_eq!(rhea.get(&route).json["status"], "in_progress");

    rhea.put("go", "");
    seen.extend(rhea.get(&format!("{route}?stream=true&starting_after=8")).frames());
    assert!(seen.iter().zip(0..).all(|(event, number)| event["sequence_number"] == number));
    assert_eq!(seen.last().unwrap()["response"]["output"][0]["summary"].as_array().unwrap().len(), 6);
    let rhea = rhea.restart();
    assert_eq!(rhea.get(&format!("{route}?stream=true")).frames(), seen);
}

#[test]
fn background_runs_can_be_cancelled_and_a_crash_leaves_them_failed() {
    let (rhea, nap) = (setup().flags("--max-concurrent-runs 1").start(), Nap::new());
    rhea.backend.script([bash(&nap.0)]);
    let post = || rhea.send("POST", RESPONSES, &[], json!({"input": "Go.", "background": true}).to_string());
    let [working, cancelled, waiting] = [post(), post(), post()].map(|reply| format!("{RESPONSES}/{}", reply.id()));
    eventually(|| nap.is_running());
    assert_eq!(rhea.get(&waiting).json["status"], "queued");
    for _ in 0..2 {
        assert_eq!(rhea.send("POST", &format!("{cancelled}/cancel"), &[], "").json["status"], "cancelled");
    }
    let rhea = rhea.restart();
    assert_eq!(rhea.get(&cancelled).json["status"], "cancelled");
    for route in [working, waiting] {
        has(rhea.get(&route).json["error"]["message"].as_str().unwrap(), "stopped before");
        assert_eq!(rhea.get(&format!("{route}?stream=true")).frames().last().unwrap()["type"], "response.failed");
    }
}

#[test]
fn leaving_a_foreground_stream_cancels_its_run() {
    let (rhea, nap) = (start(), Nap::new());
    rhea.backend.script([bash(&nap.0)]);
    let client = rhea.open_route(RESPONSES, "", &json!({"input": "Go.", "stream": true}));
    eventually(|| nap.is_running());
    drop(client);
    eventually(|| rhea.get("/v1/runs").json["data"][0]["status"] == "cancelled");
}

#[test]
fn compaction_gives_notes_that_carry_the_conversation_and_its_workspace() {
    let rhea = start();
    let first = rhea.respond([bash("echo kept > a; echo finding"), say("one")], json!({}));
    rhea.backend.script([say("NOTES")]);
    let body = json!({"previous_response_id": first.id(), "input": "More."}).to_string();
    let compacted = rhea.send("POST", &format!("{RESPONSES}/compact"), &[], body).json;
    assert_eq!(kinds(&compacted["output"]), ["message", "compaction"]);
    has(&rhea.backend.requests()[0].to_string(), "finding");

    let mut input = compacted["output"].clone();
    input.as_array_mut().unwrap().push(json!({"role": "user", "content": "Next."}));
    rhea.respond([bash("cat a"), say("two")], json!({"input": input})).output_text();
    let sent = rhea.backend.requests().pop().unwrap();
    has(&texts(&sent, "assistant")[0], "NOTES");
    has(&texts(&sent, "tool")[0], "kept");
}

#[test]
fn what_would_change_the_result_is_refused_by_name() {
    let rhea = start();
    for (fields, field) in [
        (json!({"conversation": "c"}), "conversation"),
        (json!({"prompt": {"id": "p"}}), "prompt"),
        (json!({"max_tool_calls": 1}), "max_tool_calls"),
        (json!({"include": ["message.output_text.logprobs"]}), "include"),
        (json!({"tools": [{"type": "web_search"}]}), "tools[0]"),
        (json!({"background": true, "store": false}), "store"),
        (json!({"text": {"format": {"type": "grammar"}}}), "text.format"),
        (json!({"input": [{"type": "web_search_call"}]}), "input[0].type"),
        (json!({"input": [{"type": "compaction", "encrypted_content": "x"}]}), "input[0].encrypted_content"),
        (json!({"input": []}), "input"),
        (json!({"workspace_root": "/x"}), "workspace_root"),
    ] {
        let reply = rhea.respond([say("x")], fields);
        assert_eq!((reply.status, reply.json["error"]["param"].as_str()), (400, Some(field)), "{}", reply.raw);
    }
    assert!(rhea.runs().is_empty());
    let harmless = json!({"include": ["reasoning.encrypted_content"], "truncation": "disabled", "service_tier": "flex", "user": "u", "conversation": null});
    assert_eq!(rhea.respond([say("x")], harmless).output_text(), "x");
}

#[test]
fn deleting_a_response_spares_the_files_of_a_continuation_that_is_still_queued() {
    let rhea = setup().flags("--max-concurrent-runs 1").start();
    let first = rhea.respond([bash("echo kept > a"), say("x")], json!({}));
    let gate = bash("until [ -e go ]; do sleep 0.02; done");
    rhea.respond([gate, say("x"), bash("cat a"), say("x")], json!({"background": true, "workspace-root": rhea.work}));
    let next = json!({"input": "More.", "background": true, "previous_response_id": first.id()});
    rhea.send("POST", RESPONSES, &[], next.to_string()).id();
    rhea.send("DELETE", &format!("{RESPONSES}/{}", first.id()), &[], "").id();
    rhea.put("go", "");
    eventually(|| rhea.backend.count() == 4);
    has(&texts(&rhea.backend.requests()[3], "tool")[1], "kept");
}

#[test]
fn notes_that_were_cut_or_have_lost_their_run_are_warned_of() {
    let rhea = start();
    rhea.backend.script([say("Half of the no").finishing("length")]);
    let body = json!({"model": "RH", "input": "Count."}).to_string();
    let compacted = rhea.send("POST", &format!("{RESPONSES}/compact"), &[("content-type", "application/json")], body);
    has(&compacted.raw, "cut off");
    let notes = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, "run_20200101_000000_0123456789ab\nNotes.");
    let input = json!([{"type": "compaction", "encrypted_content": notes}, {"role": "user", "content": "Go on."}]);
    has(&rhea.respond([say("x")], json!({"input": input})).raw, "is gone");
}
