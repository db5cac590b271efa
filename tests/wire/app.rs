//! The routes that the browser app needs. `ui/tests` drives the app itself.

use crate::support::*;

fn ids(list: &Reply) -> Vec<&str> {
    list.json["data"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

#[test]
fn the_page_is_served_under_a_strict_policy_and_the_host_rules() {
    let rhea = start();
    has(rhea.get("/").headers["content-security-policy"].to_str().unwrap(), "default-src 'none'; script-src 'self';");
    assert_eq!(rhea.get("/app/app.js").headers["content-type"], "text/javascript; charset=utf-8");
    assert_eq!(rhea.get("/app/..%2Fmod.rs").status, 404);
    has(rhea.send("GET", "/", &[("host", "rebound.example")], "").error(403), "--allowed-host");
}

#[test]
fn a_request_cannot_choose_its_way_past_the_operators_profile() {
    let rhea =
        setup().profile("models = 'scripted'\nremove_tools = ['Bash']").flags("--offer-profile literesearcher").start();
    assert_eq!(ids(&rhea.get("/v1/profiles")), ["profile.toml", "literesearcher"]);
    assert_eq!(ids(&rhea.get("/v1/profiles?model=RH--other")), ["default", "literesearcher", "small", "qa"]);
    has(rhea.post(json!({"agent-profile": "default"})).error(400), "choose one of profile.toml, literesearcher");
    rhea.ask([say("ok")], json!({"model": "RH--other", "agent-profile": "qa"})).text();
    has(&texts(&rhea.backend.requests()[0], "system")[0], "grader");
    let asks = |model: &str| rhea.get(&format!("/v1/profiles?model=RH--{model}")).json["data"][0]["asks_user"].clone();
    assert_eq!([asks("large"), asks("qwen3:1.7b")], [true, false]);
}

#[test]
fn folders_are_listed_only_where_a_workspace_may_be() {
    let it =
        setup().file("work/b/file", "").file("work/A/file", "").file("work/.hidden/file", "").file("outside/file", "");
    std::os::unix::fs::symlink("../outside", it.home.join("work/link")).unwrap();
    let rhea = it.flags("--allow-workspace-root work").start();
    let list = |path: &str| rhea.get(&format!("/v1/folders?path={}/{path}", rhea.home.display()));
    assert_eq!(rhea.get("/v1/folders").json["folders"], json!([rhea.work]));
    let work = list("work").json;
    assert_eq!((&work["folders"], &work["parent"]), (&json!([rhea.work.join("A"), rhea.work.join("b")]), &Value::Null));
    ["outside", "work/link", "work/..", "missing"].into_iter().for_each(|path| _ = list(path).error(404));

    let keyed = setup().env("SERVER_API_KEYS", "key-1").start();
    keyed.get("/v1/folders").error(401);
    keyed.send("GET", "/v1/folders?path=/", &[("authorization", "Bearer key-1")], "").error(403);
}

#[test]
fn a_call_is_rebuilt_from_a_run_or_from_a_trace_that_is_sent() {
    let rhea = start();
    let reply = rhea.ask([bash("true"), say("ok")], json!({}));
    let row = rhea.trace().into_iter().rfind(|row| row["capture_type"] == "llm_call").unwrap()["event_index"].clone();
    let stored = rhea.get(&format!("/v1/runs/{}/calls/{row}", reply.id())).json;
    assert_eq!(stored["payload"]["request_messages"], rhea.backend.requests()[1]["messages"]);
    assert_eq!(rhea.send("POST", &format!("/v1/traces/calls/{row}"), &[], rhea.record("trace_")).json, stored);
    rhea.get(&format!("/v1/runs/{}/calls/1", reply.id())).error(404);
    has(rhea.send("POST", "/v1/traces/calls/1", &[], "text\n").error(400), "line 1");
}
