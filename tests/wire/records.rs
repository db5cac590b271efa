use crate::{pictures, support::*};

const ROW_FIELDS: &str = "run_id event_index turn_index timestamp model_name workspace_root role text tool_call_ids \
    tool_names tool_arguments finish_reason termination error image_paths capture_type payload";
const STATE_FIELDS: &str = "version run_id model_name workspace_root prompt trace_path turn_index max_rounds \
    max_input_tokens max_output_tokens last_input_tokens current_token_estimate termination error messages compactions";

/// The requests that `rhea trace export` rebuilds for the newest run.
pub fn exported_requests(rhea: &Rhea) -> Vec<Value> {
    let rebuild = |row: &Value| {
        if let Some(body) = row["payload"].get("request_body") {
            return body.clone();
        }
        let mut request = row["payload"]["request_fields"].clone();
        request["messages"] = row["payload"]["request_messages"].clone();
        if row["payload"]["tools_enabled"] == true {
            request["tools"] = row["payload"]["native_tools"].clone();
        }
        request
    };
    json_lines(&rhea.printed("trace export last")).iter().map(rebuild).collect()
}

#[test]
fn the_records_have_their_fields() {
    let rhea = start();
    rhea.ask([call("Write", json!({"path": "a", "content": "x"})), say("four")], json!({})).text();
    let rows = rhea.trace();
    for (row, index) in rows.iter().zip(1..) {
        assert!(row.as_object().unwrap().keys().eq(ROW_FIELDS.split_whitespace()) && row["event_index"] == index);
    }
    let roles: Vec<&Value> = rows.iter().map(|row| &row["role"]).collect();
    assert_eq!(roles, ["system", "user", "runtime", "assistant", "tool", "runtime", "assistant", "runtime"]);
    assert_eq!(
        json!([rows[4]["tool_names"], rows[4]["tool_arguments"][0]["path"], rows[7]["termination"], rows[7]["text"]]),
        json!([["Write"], "a", "result", "four"])
    );

    let state: Value = serde_json::from_str(&rhea.record("session_state")).unwrap();
    assert!(STATE_FIELDS.split_whitespace().all(|field| state.get(field).is_some()));
    assert_eq!(
        json!([state["prompt"], state["termination"], state["messages"][4]["content"]]),
        json!(["Do the task.", "result", "four"])
    );
}

#[test]
fn export_rebuilds_every_request_exactly() {
    let rhea = setup().flags("--input-wrapper --output-wrapper").env("MAX_AGENT_ROUNDS", "2").start();
    let steps = [
        say("{\"agent_instruction\": \"look\"}"),
        call("ReadImage", json!({"path": "inputs/images/image_000.png"})).with("reasoning", "é\n\"hm\""),
        error(400, "Unsupported parameter: top_p"),
        call("Read", json!("{broken")).with("content", "Now this."),
        say("so far"),
        say("formatted"),
    ];
    rhea.ask(steps, pictures::with_images(&[&pictures::png(image::RgbImage::new(4, 4))])).text();
    assert_eq!(exported_requests(&rhea), rhea.backend.requests());

    let examples = json_lines(&rhea.printed("trace export --format chat last"));
    assert_eq!((examples.len(), &examples[2]["tools"]), (5, &rhea.backend.requests()[3]["tools"]));
    assert_eq!(
        examples[3]["messages"].as_array().unwrap().last().unwrap(),
        &json!({"role": "assistant", "content": "so far"})
    );
}

#[test]
fn records_grow_linearly_and_requests_only_append() {
    let size = |rounds: usize| {
        let rhea = setup().env("MAX_ROUNDS", "500").start();
        rhea.results((0..rounds).map(|n| call("Write", json!({"path": n.to_string(), "content": "x"}))));
        for pair in rhea.backend.requests().windows(2) {
            assert!(pair[1]["messages"].as_array().unwrap().starts_with(pair[0]["messages"].as_array().unwrap()));
        }
        rhea.record("trace_").len() + rhea.record("session_state").len()
    };
    assert!(size(100) < 10 * size(10));
}

#[test]
fn show_prints_a_run_as_text_only() {
    let rhea = start();
    let reply = rhea.ask([bash("printf '\\033[2Jhello'; seq 100"), say("All done.")], json!({}));
    let page = rhea.printed(&format!("trace show {}", reply.json["rhea"]["run_id"].as_str().unwrap()));
    ["Do the task.", "call       Bash", "hello", "more line(s)", "answer     All done.", "result; 2 turn(s)"]
        .iter()
        .for_each(|part| has(&page, part));
    lacks(&page, "\x1b");
    has(&rhea.printed(&format!("trace show --full {}", reply.json["id"].as_str().unwrap())), " 100\n");
    has(&String::from_utf8_lossy(&rhea.cli("trace show run_0").stderr), "--api-runs-dir");
}

#[test]
fn a_torn_last_row_is_skipped_and_other_damage_is_named() {
    let rhea = start();
    rhea.ask([say("é")], json!({})).text();
    let trace = rhea.record("trace_");
    write(&rhea.home.join("torn"), &trace[..trace.len() - 20]);
    has(&rhea.printed("trace show torn"), "interrupted");
    for (text, cause) in [
        (trace.replacen('\n', "\nnonsense\n", 1), "line 2"),
        (trace.replace("\"version\":1", "\"version\":99"), "newer"),
    ] {
        write(&rhea.home.join("bad"), text);
        has(&String::from_utf8_lossy(&rhea.cli("trace show bad").stderr), cause);
    }
}
