use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::{pictures, records::exported_requests, support::*};

/// Files of about 1,000 tokens, each with a mark of its own at both ends.
fn with_files(rhea: Rhea, count: usize) -> Rhea {
    (0..count).for_each(|n| {
        rhea.put(&n.to_string(), format!("start-{n}.\n{}end-{n}.\n", "some words to read\n".repeat(200)))
    });
    rhea
}

/// Takes `count` steps and then answers. A request without tools gets a summary.
fn worker(count: usize, step: impl Fn(usize) -> Step + Send + Sync + 'static) -> Step {
    let (taken, summaries) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    decide(move |request| match request.get("tools").map(|_| taken.fetch_add(1, Ordering::Relaxed)) {
        None => say(&format!("NOTES-{}.", summaries.fetch_add(1, Ordering::Relaxed))),
        Some(n) if n < count => step(n),
        Some(_) => say("done"),
    })
}

fn read(n: usize) -> Step {
    call("Read", json!({"path": n.to_string()}))
}

/// Runs the script, and checks what must hold of every request.
fn run(rhea: &Rhea, script: Step) -> Vec<Value> {
    assert_eq!(rhea.ask([script], json!({"workspace-root": rhea.work})).text(), "done");
    let requests = rhea.backend.requests();
    for request in &requests {
        has(&request.to_string(), "Do the task.");
        let messages = request["messages"].as_array().unwrap();
        let calls =
            messages.iter().filter_map(|message| message["tool_calls"].as_array()).flatten().map(|call| &call["id"]);
        assert!(calls.eq(messages.iter().filter_map(|message| message.get("tool_call_id"))));
    }
    requests
}

fn compactions(rhea: &Rhea) -> Vec<Value> {
    rhea.trace()
        .into_iter()
        .filter(|row| row["capture_type"] == "compaction")
        .map(|row| row["payload"].clone())
        .collect()
}

#[test]
fn old_results_give_way_to_pointers_in_batches() {
    let rhea = with_files(setup().env("COMPACT_TRIGGER_TOKENS", "16k").start(), 30);
    let requests = run(&rhea, worker(30, read));
    assert!(requests.len() == 31 && requests.iter().all(|request| prompt_tokens(request) <= 16 << 10));
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    let breaks = requests.windows(2).filter(|pair| !messages(&pair[1]).starts_with(&messages(&pair[0]))).count();
    assert!((1..=3).contains(&breaks) && breaks == compactions(&rhea).len(), "{breaks}");

    let results = texts(requests.last().unwrap(), "tool");
    (27..30).for_each(|n| has(&results[n], &format!("end-{n}.")));
    assert!(
        results[1].starts_with("start-1.") && results[1].ends_with("$OUTPUTS/results_1.txt lines 203-404]"),
        "{}",
        results[1]
    );
    let kept = std::fs::read_to_string(rhea.runs()[0].join("agent_outputs/results_1.txt")).unwrap();
    assert_eq!((kept.lines().nth(202), kept.lines().nth(403)), (Some("start-1."), Some("end-1.")));
}

#[test]
fn every_dropped_turn_reaches_a_summary_and_the_records() {
    let rhea = setup().env("AUTO_COMPACT_TRIGGER_TOKENS", "6k").start();
    let write = |n: usize| {
        call("Write", json!({"path": n.to_string(), "content": format!("mark-{n}. {}", "word ".repeat(400))}))
    };
    let requests = run(&rhea, worker(30, write));
    let summaries: Vec<String> =
        requests.iter().filter(|request| request.get("tools").is_none()).map(Value::to_string).collect();
    let last = requests.last().unwrap().to_string();
    (0..30).for_each(|n| has(&(summaries.concat() + &last), &format!("mark-{n}.")));
    summaries.iter().skip(1).chain([&last]).enumerate().for_each(|(n, next)| has(next, &format!("NOTES-{n}.")));

    let rows = compactions(&rhea);
    assert!(
        rows.len() == summaries.len()
            && rows[0]["new_token_estimate"].as_u64() < rows[0]["prior_token_estimate"].as_u64()
    );
    assert_eq!(
        json!([rows[0]["trigger_reason"], rows[0]["summary_response"]["content"]]),
        json!(["threshold", "NOTES-0."])
    );
    has(&rows[0]["summary_request"].to_string(), "mark-0.");
    let state: Value = serde_json::from_str(&rhea.record("session_state")).unwrap();
    assert_eq!(state["compactions"].as_array().unwrap().len(), rows.len());
    assert_eq!(
        json!(state["messages"].as_array().unwrap().split_last().unwrap().1),
        requests.last().unwrap()["messages"]
    );
    assert_eq!(exported_requests(&rhea), requests);
}

#[test]
fn old_pictures_give_way_but_the_tasks_own_stays() {
    let rhea = setup().env("COMPACT_TRIGGER_TOKENS", "12k").start();
    let picture = pictures::png(image::RgbImage::new(4, 4));
    (0..14).for_each(|n| rhea.put(&n.to_string(), &picture));
    let mut fields = pictures::with_images(&[&picture]);
    fields["workspace-root"] = json!(rhea.work);
    rhea.ask([worker(14, |n| call("ReadImage", json!({"path": n.to_string()})))], fields).text();
    let last = rhea.backend.requests().pop().unwrap();
    let messages = last["messages"].as_array().unwrap();
    [&messages[1], messages.last().unwrap()].iter().for_each(|message| has(&message.to_string(), "data:image/"));
    has(&messages[4].to_string(), "still at 0");
}

/// Refuses with `refusal` whatever does not fit in `window`.
fn narrow(window: usize, refusal: Step, inner: Step) -> Step {
    decide(move |request| {
        let fits = prompt_tokens(request) + request["max_tokens"].as_u64().unwrap() as usize <= window;
        if fits { inner.clone() } else { refusal.clone() }
    })
}

#[test]
fn an_overflow_in_any_backends_words_shrinks_the_prompt() {
    let rhea = with_files(setup().env("LLM_MAX_RETRIES", "0").env("LLM_MAX_OUTPUT_TOKENS", "500").start(), 10);
    let refusals = [
        http(400, "", json!({"error": {"message": "Too much.", "code": "context_length_exceeded"}})),
        error(400, "'max_tokens' is too large. This model's maximum context length is 8192 tokens."),
        error(400, "Your input exceeds the context window of this model."),
        error(400, "Input tokens exceed the configured limit of 8192 tokens."),
        error(429, "Request too large for this model on tokens per min (TPM)."),
        error(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        error(400, "input length and `max_tokens` exceed context limit"),
        http(
            400,
            "",
            json!([{"error": {"message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."}}]),
        ),
        error(400, "Your request exceeded model token limit: 8192"),
        http(
            200,
            "",
            json!({"error": {"message": "Provider error", "code": 400, "metadata": {"raw": "input is too long"}}}),
        ),
        error(400, "the model's context length is only 8192 tokens"),
        http(
            400,
            "",
            json!({"object": "error", "message": "The input is longer than the model's context length (8192 tokens)."}),
        ),
        error(400, "Requested token count exceeds the limit"),
        http(400, "", json!({"error": {"message": "the request exceeds the available context size", "n_ctx": 8192}})),
        events(&[json!({"error": {"message": "Context size has been exceeded.", "code": 500}})]),
        error(400, "prompt is longer than the context length"),
        error(400, "This model's maximum prompt length is 8192"),
        error(400, "Please reduce the length of the messages"),
        error(400, "context window exceeds limit"),
        error(400, "The number of tokens to keep is greater than the context length"),
        http(413, "", ""),
        http(400, "", ""),
    ];
    for (n, refusal) in refusals.into_iter().enumerate() {
        let fields = json!({"workspace-root": rhea.work, "model": format!("RH--{n}")});
        assert_eq!(rhea.ask([narrow(8192, refusal, worker(10, read))], fields).text(), "done");
        assert!((12..=15).contains(&rhea.backend.count()), "{n}: {}", rhea.backend.count());
    }
}

#[test]
fn a_stated_window_bounds_the_output_cap_and_is_remembered() {
    let rhea = with_files(start(), 6);
    let small = |inner| narrow(4096, error(400, "This model's maximum context length is 4096 tokens."), inner);
    let all_at_once = |_| calls(&(0..6).map(|n| ("Read", json!({"path": n.to_string()}))).collect::<Vec<_>>());
    let requests = run(&rhea, small(worker(1, all_at_once)));
    texts(requests.last().unwrap(), "tool").iter().for_each(|result| has(result, "Cut to save room"));
    assert_eq!(run(&rhea, small(say("done"))).len(), 1);

    let reply = rhea.ask([small(say("x"))], json!({"messages": [{"role": "user", "content": "word ".repeat(5000)}]}));
    has(reply.error(400), "context window");
    assert_eq!((&reply.json["error"]["code"], rhea.backend.count()), (&json!("context_length_exceeded"), 2));
}

#[test]
fn a_long_client_history_is_summarised_in_parts() {
    let rhea = setup().env("MAX_INPUT_TOKENS", "8k").start();
    let turn = |n: usize| json!({"role": (["user", "assistant"][n % 2]), "content": format!("mark-{n}. {}", "word ".repeat(800))});
    let messages: Vec<Value> = (0..20).map(turn).chain([json!({"role": "user", "content": "Do the task."})]).collect();
    rhea.ask([narrow(8192, error(401, "too long"), worker(0, read))], json!({"messages": messages})).text();
    let requests = rhea.backend.requests();
    (0..20).for_each(|n| has(&json!(requests).to_string(), &format!("mark-{n}.")));
    assert!(requests.len() > 3 && texts(requests.last().unwrap(), "user")[0] == "Do the task.");
}

#[test]
fn silent_truncation_is_noticed_and_its_reply_discarded() {
    let rhea = with_files(start(), 8);
    let inner = worker(8, read);
    let like_ollama = decide(move |request| {
        let mut kept = request.clone();
        while prompt_tokens(&kept) > 4096 {
            kept["messages"].as_array_mut().unwrap().remove(1);
        }
        if kept == *request {
            inner.clone()
        } else {
            say("What task?").counting(json!({"prompt_tokens": prompt_tokens(&kept)}))
        }
    });
    run(&rhea, like_ollama);
    assert_eq!(compactions(&rhea)[0]["trigger_reason"], "overflow");
    has(&rhea.trace().last().unwrap()["payload"]["warnings"].to_string(), "OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn a_task_that_barely_fits_is_tried_with_a_small_cap() {
    let rhea = start();
    let tight = narrow(32_768, error(400, "This model's maximum context length is 32768 tokens."), say("done"));
    assert_eq!(
        rhea.ask([tight], json!({"messages": [{"role": "user", "content": "abc ".repeat(29_500)}]})).text(),
        "done"
    );
    has(rhea.ask([http(400, "", "")], json!({})).error(502), "400");
    assert_eq!(rhea.backend.count(), 1);
}

#[test]
fn a_first_request_that_stops_at_a_window_is_noticed() {
    let rhea = start();
    let capped = decide(|request| say("blind").counting(json!({"prompt_tokens": prompt_tokens(request).min(4095)})));
    has(
        rhea.ask([capped], json!({"messages": [{"role": "user", "content": "lengthy ".repeat(3000)}]})).error(400),
        "read only 4095",
    );
}

#[test]
fn a_prompt_with_a_picture_is_checked_with_its_picture() {
    let rhea = start();
    let png = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, pictures::png(image::RgbImage::new(4, 4)));
    let picture = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{png}")}});
    let content = json!([{"type": "text", "text": "lengthy ".repeat(3000)}, picture]);
    let ask = |count: fn(usize) -> usize| {
        let counted = decide(move |request| say("x").counting(json!({"prompt_tokens": count(prompt_tokens(request))})));
        rhea.ask([counted], json!({"messages": [{"role": "user", "content": content}]}))
    };
    has(ask(|tokens| tokens.min(4095)).error(400), "read only 4095");
    assert_eq!((ask(|tokens| tokens - 5000).text(), rhea.backend.count()), ("x", 2));
}

#[test]
fn a_short_task_that_ollama_drops_is_noticed() {
    let rhea = start();
    let (task, turn) =
        (json!({"role": "user", "content": "The task."}), json!({"role": "user", "content": "lengthy ".repeat(1450)}));
    let reply = json!({"choices": [{"delta": {"content": "blind"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 4050}, "system_fingerprint": "fp_ollama"});
    let reply = rhea.ask(
        [
            events(&[reply]),
            events(&[json!({"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": 4050}})]),
            say("seen"),
        ],
        json!({"messages": [task, turn]}),
    );
    has(&reply.json["rhea"]["warnings"].to_string(), "read only 4050");
    lacks(&reply.raw, "blind");
}

#[test]
fn a_count_that_leaves_out_the_cache_is_checked_and_believed() {
    let rhea = with_files(start(), 4);
    let uncached = decide(|request| {
        let (results, is_cached) = (texts(request, "tool").len(), texts(request, "user")[0] == "Do the task.");
        let step = if results == 4 { say("done") } else { read(results) };
        step.counting(json!({"prompt_tokens": if results > 1 && is_cached { 500 } else { prompt_tokens(request) }}))
    });
    let requests = run(&rhea, uncached);
    assert!(requests.len() > 5 && compactions(&rhea).is_empty() && exported_requests(&rhea) == requests);
}

#[test]
fn repeats_count_even_when_each_causes_a_trim() {
    let rhea = setup().env("MAX_INPUT_TOKENS", "8k").start();
    assert_eq!(rhea.ask([worker(50, |_| bash("seq 3400"))], json!({})).ending().1, "repeat_limit");
}

#[test]
fn odd_ways_of_counting_are_not_taken_for_truncation() {
    let rhea = with_files(start(), 8);
    let ways: [fn(usize) -> Value; 4] = [
        |tokens| json!({"prompt_tokens": 200, "prompt_tokens_details": {"cached_tokens": tokens - 200}}),
        |tokens| json!({"prompt_tokens": 200, "cache_creation_input_tokens": tokens - 200}),
        |_| json!({"prompt_tokens": 1000}),
        |_| json!({"prompt_tokens": 0}),
    ];
    for usage in ways {
        let counted = decide(move |request| {
            match texts(request, "tool").len() {
                8 => say("done"),
                n => read(n),
            }
            .counting(usage(prompt_tokens(request)))
        });
        assert_eq!(run(&rhea, counted).len(), 9);
    }
}

#[test]
fn a_model_that_repeats_itself_is_told_so_and_then_made_to_answer() {
    let rhea = with_files(start(), 2);
    let reply = rhea.ask([worker(50, |n| read(n % 2))], json!({"workspace-root": rhea.work}));
    assert_eq!((reply.text(), reply.ending(), rhea.backend.count()), ("NOTES-0.", ("length", "repeat_limit"), 7));
    has(&texts(&rhea.backend.requests()[4], "tool")[3], "made this call before");

    run(&rhea, worker(8, |_| bash("sleep 0.01; ls")));
    let poll = || call("TerminalRead", json!({"session_id": "t1", "yield_time_ms": 1}));
    run(&rhea, worker(9, move |n| if n == 0 { call("TerminalStart", json!({})) } else { poll() }));
}
