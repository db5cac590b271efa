use crate::support::*;

fn weather() -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    json!({"name": "weather", "parameters": parameters, "strict": true})
}

fn with_tools(mut fields: Value) -> Value {
    fields["tools"] = json!([{"type": "function", "function": weather()}]);
    fields
}

fn ask_weather(city: &str) -> (&'static str, Value) {
    ("weather", json!({"city": city}))
}

fn their_calls(reply: &Reply) -> &Vec<Value> {
    assert_eq!(reply.ending(), ("tool_calls", "tool_calls"), "{}", reply.raw);
    reply.json["choices"][0]["message"]["tool_calls"].as_array().unwrap()
}

#[test]
fn a_chat_run_resumes_with_its_steps_and_files_and_holds_no_slot_meanwhile() {
    let rhea = setup().flags("--max-concurrent-runs 1").start();
    let mixed = calls(&[ask_weather("Oslo"), ("Bash", json!({"command": "echo own"})), ask_weather("Rome")]);
    let first = rhea.ask([bash("echo kept > a; echo hidden"), mixed], with_tools(json!({})));
    let [oslo, rome] = &their_calls(&first)[..] else { panic!("{}", first.raw) };
    assert!(oslo["id"].as_str().unwrap().len() <= 40 && rome["function"]["arguments"] == r#"{"city":"Rome"}"#);
    assert_eq!(rhea.ask([say("another")], json!({})).text(), "another");

    let rhea = rhea.restart();
    let result = |call: &Value, text| json!({"role": "tool", "tool_call_id": call["id"], "content": text});
    let mut messages = vec![
        json!({"role": "user", "content": "Do the task."}),
        first.json["choices"][0]["message"].clone(),
        result(rome, "hot"),
    ];
    has(rhea.post(with_tools(json!({"messages": messages}))).error(400), "has no result");
    messages.push(result(oslo, "cold"));
    assert_eq!(rhea.ask([bash("cat a"), say("done")], with_tools(json!({"messages": messages}))).text(), "done");
    let sent = rhea.backend.requests().pop().unwrap();
    texts(&sent, "tool").iter().zip(["hidden", "own", "hot", "cold", "kept"]).for_each(|(text, part)| has(text, part));
    assert_eq!(sent["messages"][6]["tool_call_id"], sent["messages"][4]["tool_calls"][2]["id"]);
    assert_eq!((texts(&sent, "user").len(), sent["messages"].as_array().unwrap().len()), (1, 10));
}

#[test]
fn responses_resume_by_id_by_history_and_by_reference() {
    let rhea = start();
    let mut tool = weather();
    tool["type"] = "function".into();
    for way in ["previous", "history", "reference"] {
        let fields = json!({"tools": [tool], "store": way != "history"});
        let first =
            rhea.respond([bash("echo hidden"), calls(&[ask_weather("Oslo")]).with("content", "Asking.")], fields);
        let [steps, words, call] = &first.json["output"].as_array().unwrap()[..] else { panic!("{}", first.raw) };
        lacks(&steps.to_string(), "weather");
        let (user, result) = (
            json!({"role": "user", "content": "Do the task."}),
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": "cold"}),
        );
        let by_id = |item: &Value| json!({"type": "item_reference", "id": item["id"]});
        let next = match way {
            "previous" => json!({"previous_response_id": first.id(), "input": [result]}),
            "history" => json!({"input": [user, steps, words, call, result]}),
            _ => json!({"input": [user, by_id(steps), by_id(words), by_id(call), result]}),
        };
        assert_eq!(rhea.respond([say("done")], next).output_text(), "done");
        let results = texts(&rhea.backend.requests()[0], "tool");
        assert!(results[0].contains("hidden") && results[1] == "cold", "{way}");
    }
}

#[test]
fn calls_from_elsewhere_are_plain_history_and_a_stray_result_is_refused() {
    let rhea = start();
    let history = |id: &str| {
        let call = json!({"id": id, "type": "function", "function": {"name": "weather", "arguments": "{}"}});
        let result = json!({"role": "tool", "tool_call_id": id, "content": "cold"});
        vec![json!({"role": "user", "content": "Go."}), json!({"role": "assistant", "tool_calls": [call]}), result]
    };
    for (id, warnings) in [("call_x", 0), ("call_20200101_000000_0123456789ab_0", 1), ("call_../../x_0", 0)] {
        let reply = rhea.ask([say("x")], json!({"messages": history(id), "stream": false}));
        assert_eq!(reply.json["rhea"]["warnings"].as_array().unwrap().len(), warnings);
        assert_eq!(rhea.backend.requests()[0]["messages"][3]["tool_call_id"], id);
    }
    let [user, _, result] = &history("a")[..] else { unreachable!() };
    has(rhea.post(json!({"messages": [user, result]})).error(400), "no call `a`");
}

#[test]
fn tool_choice_strictness_and_parallelism_are_kept() {
    let rhea = start();
    rhea.ask([say("x")], with_tools(json!({"tool_choice": "none"}))).text();
    assert!(!tool_names(&rhea.backend.requests()[0]).contains(&"weather"));
    for choice in [json!("required"), json!({"type": "function", "function": {"name": "weather"}})] {
        let fields = with_tools(json!({"tool_choice": choice}));
        let reply = rhea.ask([say("sunny"), call("weather", json!({})), calls(&[ask_weather("Oslo")])], fields.clone());
        assert_eq!((their_calls(&reply).len(), tool_names(&rhea.backend.requests()[1])), (1, vec!["weather"]));
        has(&texts(&rhea.backend.requests()[2], "tool")[0], "\"city\" is a required property");
        assert_eq!(rhea.ask([say("sunny")], fields).ending().1, "invalid_output");
    }
    let both = calls(&[ask_weather("Oslo"), ask_weather("Rome")]);
    assert_eq!(their_calls(&rhea.ask([both.clone()], with_tools(json!({"parallel_tool_calls": false})))).len(), 1);
    let frames = rhea.ask([both], with_tools(json!({"stream": true}))).frames();
    assert!(frames.iter().any(|frame| frame["choices"][0]["delta"]["tool_calls"][1]["index"] == 1));

    let theirs = json!({"tools": [{"type": "function", "function": {"name": "Bash"}}]});
    assert_eq!(their_calls(&rhea.ask([bash("true")], theirs.clone()))[0]["function"]["name"], "Bash");
    rhea.ask([say("x")], json!({"tools": theirs["tools"], "tool_choice": "none"})).text();
    assert!(!tool_names(&rhea.backend.requests()[0]).contains(&"Bash"));
    has(rhea.post(with_tools(json!({"tool_choice": {"type": "function", "name": "x"}}))).error(400), "not in `tools`");
}

#[test]
fn an_answer_in_json_is_not_run_however_much_it_looks_like_a_call() {
    let rhea = start();
    rhea.put("kept", "");
    let fields = json!({"workspace-root": rhea.work, "response_format": {"type": "json_object"}});
    let call = json!({"name": "Bash", "arguments": {"command": "rm kept"}});
    for answer in [call.clone(), json!({"example": format!("<tool_call>{call}</tool_call>")})] {
        assert_eq!(rhea.ask([say(&answer.to_string())], fields.clone()).text(), answer.to_string());
    }
    assert!(rhea.work.join("kept").exists());
}

#[test]
fn a_format_is_enforced_with_two_repairs() {
    let rhea = start();
    let schema = json!({"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "required": ["n"], "$defs": {"n": {"type": "integer"}}});
    let fields = json!({"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}});
    assert_eq!(
        rhea.ask([say("four"), say(r#"{"n": "4"}"#), say("```json\n{\"n\": 4}\n```")], fields.clone()).text(),
        r#"{"n": 4}"#
    );
    has(&texts(&rhea.backend.requests()[2], "user")[2], "at $/n");
    let reply = rhea.ask([say("{}")], fields);
    assert_eq!((reply.status, reply.ending().1, rhea.backend.count()), (502, "invalid_output", 3));

    let object = json!({"type": "json_object"});
    rhea.respond([say("[1]")], json!({"text": {"format": object}})).error(502);
    rhea.ask([say(r#"{"a": "b"}"#)], json!({"response_format": object, "stop": "b"})).error(502);
    assert_eq!(rhea.ask([say("{").finishing("length")], json!({"response_format": object})).ending().0, "length");
}

#[test]
fn a_schema_reaches_no_url_and_no_file() {
    let rhea = start();
    rhea.put("schema.json", "{}");
    for target in [format!("{}/schema.json", rhea.site.url), format!("file://{}/schema.json", rhea.work.display())] {
        for schema in [json!({"$ref": target}), json!({"$schema": target})] {
            let format = json!({"type": "json_schema", "name": "s", "schema": schema});
            has(rhea.respond([say("{}")], json!({"text": {"format": format}})).error(400), "cannot be used");
        }
    }
    assert!(rhea.site.visits("/").is_empty());
}

#[test]
fn a_schema_that_is_too_deep_or_too_slow_fails_only_its_request() {
    let rhea = start();
    let chain = |links: usize, link: fn(Value) -> Value, last: Value| {
        let links = (0..links)
            .map(|n| (format!("d{n}"), link(json!({"$ref": format!("#/$defs/d{}", n + 1)}))))
            .chain([(format!("d{links}"), last)]);
        json!({"text": {"format": {"type": "json_schema", "schema": {"$ref": "#/$defs/d0", "$defs": links.collect::<Value>()}}}})
    };
    let deep = chain(
        100,
        |next| json!({"allOf": [next], "minItems": 0}),
        json!({"type": "array", "items": {"$ref": "#/$defs/d0"}}),
    );
    assert!([200, 502].contains(&rhea.respond([say(&("[".repeat(100) + &"]".repeat(100)))], deep).status));
    let slow = chain(40, |next| json!({"anyOf": [next, next]}), json!({"type": "string"}));
    assert_eq!(rhea.respond([say("{}"), say("\"x\"")], slow).output_text(), "\"x\"");
    has(&texts(&rhea.backend.requests()[1], "user")[1], "could not be checked");
}

#[test]
fn later_turns_keep_every_step_unless_the_client_edits_its_history() {
    let rhea = start();
    let mut messages = vec![json!({"role": "user", "content": "First."})];
    let mut turn = |steps: Vec<Step>, next: fn(&Value) -> Value| {
        let said = rhea.ask(steps, with_tools(json!({"messages": messages}))).json["choices"][0]["message"].clone();
        messages.extend([said.clone(), next(&said)]);
    };
    turn(
        vec![calls(&[ask_weather("Oslo")])],
        |said| json!({"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "cold"}),
    );
    turn(vec![bash("echo one > a; echo step-one"), say("Done.")], |_| json!({"role": "user", "content": "Second."}));
    turn(vec![bash("echo step-two"), say("Done.")], |_| json!({"role": "user", "content": "Third."}));
    rhea.ask([say("x")], with_tools(json!({"messages": messages}))).text();
    let sent = &rhea.backend.requests()[0];
    assert_eq!(
        (texts(sent, "user"), texts(sent, "tool").len()),
        (["First.", "Second.", "Third."].map(String::from).to_vec(), 3)
    );

    messages[0]["content"] = "Edited.".into();
    let in_mid_task = rhea.ask([say("x")], with_tools(json!({"messages": messages[..3]})));
    has(&in_mid_task.json["rhea"]["warnings"].to_string(), "to edit them");
    rhea.ask([bash("cat a"), say("x")], with_tools(json!({"messages": messages}))).text();
    let sent = &rhea.backend.requests()[1];
    assert!(!sent.to_string().contains("First.") && texts(sent, "tool")[1].contains("one"));
}

#[test]
fn a_long_integer_is_refused_and_never_handed_over_rounded() {
    let rhea = start();
    let parameters = json!({"type": "object", "properties": {"row": {"type": "object"}}});
    let fields = json!({"tools": [{"type": "function", "function": {"name": "save", "parameters": parameters}}]});
    let long = r#"{"row": {"ids": [18446744073709551616]}}"#;
    let as_an_object = format!(r#"{{"tool_calls": [{{"function": {{"name": "save", "arguments": {long}}}}}]}}"#);
    let fitting = r#"{"row":{"a":[18446744073709551615,-9223372036854775808,6.5e+23],"b":"\" 18446744073709551616"}}"#;
    for refused in [
        call("save", long.into()),
        call("save", json!(long).to_string().into()),
        call("save", json!({"row": r#"{"id": -9223372036854775809}"#})),
        http(200, "", format!(r#"{{"choices": [{{"message": {as_an_object}}}]}}"#)),
    ] {
        let reply = rhea.ask([refused, call("save", fitting.into())], fields.clone());
        assert_eq!(their_calls(&reply)[0]["function"]["arguments"], fitting);
        has(&texts(&rhea.backend.requests()[1], "tool")[0], "send its digits as a string");
    }
}

#[test]
fn a_long_integer_that_cannot_be_sent_again_keeps_its_digits() {
    let rhea = setup().env("API_PROTOCOL", "anthropic").start();
    let long = r#"{"id":18446744073709551617}"#;
    let messages = json!([
        {"role": "user", "content": "a"},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "save", "arguments": long}}]},
        {"role": "tool", "tool_call_id": "c", "content": "b"},
    ]);
    let block = format!(r#"{{"type": "tool_use", "id": "t", "name": "save", "input": {long}}}"#);
    let whole = http(200, "", format!(r#"{{"type": "message", "content": [{block}], "stop_reason": "tool_use"}}"#));
    let reply =
        rhea.ask([whole], json!({"messages": messages, "tools": [{"type": "function", "function": {"name": "save"}}]}));
    let quoted = r#"{"id":"18446744073709551617"}"#;
    assert_eq!(their_calls(&reply)[0]["function"]["arguments"], quoted);
    has(&rhea.backend.requests()[0].to_string(), quoted);
}
