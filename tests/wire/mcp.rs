use crate::support::*;

const TOKEN: &str = "mcp-token-d3d9446802a4";

fn with_servers(setup: Setup, servers: Value) -> Setup {
    let setup = setup.file("server.py", include_str!("mcp_server.py")).flags("--mcp-config mcp.json");
    setup.file("mcp.json", utf16(&json!({"mcpServers": servers}).to_string()))
}

fn local() -> Value {
    json!({"command": "python3", "args": ["server.py"], "env": {"ITS_TOKEN": "${GIVEN}", "MODE": "${UNSET:-plain}"}})
}

fn act(how: &str) -> Step {
    call("lab__act_now", json!({"how": how}))
}

#[test]
fn a_stdio_servers_tools_are_offered_and_it_gets_only_its_own_keys() {
    let rhea = with_servers(
        setup().env("GIVEN", TOKEN),
        json!({"lab": local(), "off": {"command": "none", "disabled": true}}),
    )
    .start();
    let results = rhea.results(["well", "fail", "flood", "environment"].map(act));
    assert_eq!(results[..2], ["did well", "Error: did fail"]);
    assert!(results[2].contains("$OUTPUTS/mcp_1.txt") && results[2].len() < 17_000);
    ["\"ITS_TOKEN\": \"[redacted]\"", "\"MODE\": \"plain\""].iter().for_each(|part| has(&results[3], part));
    lacks(&results[3], "API_KEY");
}

#[test]
fn a_server_gets_no_rounded_integer() {
    let rhea = with_servers(setup().env("GIVEN", TOKEN), json!({"lab": local()})).start();
    let arguments = r#"{"how": "well", "ids": [1000000000000000000000000000001]}"#;
    has(&rhea.result(call("lab__act_now", arguments.into())), "send its digits as a string");
}

#[test]
fn a_server_that_dies_or_hangs_costs_one_result() {
    let setup = setup().env("GIVEN", TOKEN).env("MCP_TIMEOUT_SECONDS", "2").profile("remove_tools = ['gone__drop']");
    let rhea = with_servers(setup, json!({"lab": local(), "gone": {"command": "./missing"}})).start();
    has(&rhea.log.lock().unwrap(), "`gone` are not offered");
    let results = rhea.results(["die", "well", "hang", "well"].map(act));
    results
        .iter()
        .zip(["`lab` failed", "did well", "within 2 s", "did well"])
        .for_each(|(result, part)| has(result, part));
}

#[test]
fn a_server_over_http_gets_its_headers() {
    let setup = setup();
    setup.site.answers(|visit| {
        let request: Value = serde_json::from_slice(&visit.body).unwrap_or_default();
        let result = match request["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": request["params"]["protocolVersion"], "capabilities": {}, "serverInfo": {"name": "t", "version": "1"}}),
            Some("tools/list") => json!({"tools": (["add", "a.b", "a_b"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))}),
            Some("tools/call") if request["params"]["arguments"]["drop"] == true => return Vec::new(),
            Some("tools/call") if request["params"]["arguments"]["text"].is_string() => {
                let text = json!({"type": "text", "text": request["params"]["arguments"]["text"]});
                json!({"content": [text], "structuredContent": {"sum": 3}})
            }
            Some("tools/call") => json!({"content": [], "structuredContent": {"sum": 3}}),
            Some(_) => return response(202, "", ""),
            None => return response(405, "", ""),
        };
        typed("text/event-stream", format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result})))
    });
    let server = json!({"url": format!("{}/mcp/path-secret", setup.site.url), "headers": {"X-Api-Key": TOKEN}});
    let rhea = with_servers(setup, json!({"far": server})).start();
    let results = rhea.results([call("far__add", json!({"drop": true})), call("far__add", json!({"a": 1}))]);
    assert!(
        results[0].contains("`far` failed") && !results[0].contains("path-secret") && results[1] == "{\"sum\":3}",
        "{results:?}"
    );
    let results = rhea.results(["Done", "It is 3"].map(|text| call("far__add", json!({"text": text}))));
    assert_eq!(results, ["Done\n{\"sum\":3}", "It is 3"]);
    rhea.site.visits("/").iter().for_each(|visit| has(&visit.head, TOKEN));
}

#[test]
fn a_bad_config_names_its_fault() {
    for (servers, cause) in [
        (json!({"a": {"command": "x", "autoApprove": [], "header": {}}}), "did you mean `headers`"),
        (json!({"a": {}}), "either `command` or `url`"),
        (json!({"a": {"command": "x", "args": "y"}}), "mcpServers.a.args"),
        (json!({"a": {"command": "${UNSET}"}}), "UNSET is not set"),
        (json!({"a": {"type": "sse", "url": "http://127.0.0.1:1"}}), "streamable HTTP"),
    ] {
        has(&with_servers(setup(), servers).refusal().1, cause);
    }
}

#[test]
fn a_flag_that_names_a_tool_of_a_server_that_is_down_is_told_so() {
    let setup = with_servers(setup(), json!({"lab": {"command": "none"}})).flags("--extra-tool lab__act_now");
    has(&setup.refusal().1, "its MCP server is down");
}
