use crate::support::*;

fn status(rhea: &Rhea, headers: &[(&str, &str)], fields: Value) -> u16 {
    rhea.backend.script([say("x")]);
    rhea.send("POST", CHAT, headers, request(fields).to_string()).status
}

#[test]
fn local_programs_may_call_and_web_pages_may_not() {
    let rhea = setup().flags("--allowed-host rhea.test").start();
    let own_origin = format!("http://127.0.0.1:{}", rhea.port);
    for (header, expected) in [
        (("host", "localhost:1"), 200),
        (("host", "[::1]:1"), 200),
        (("host", "RHEA.test:8686"), 200),
        (("origin", &own_origin), 200),
        (("origin", "https://rhea.test"), 200),
        (("host", "rebound.test"), 403),
        (("host", "localhost.rebound.test"), 403),
        (("origin", "http://127.0.0.1:1"), 403),
        (("origin", "null"), 403),
    ] {
        assert_eq!(status(&rhea, &[header], json!({})), expected, "{header:?}");
    }
    assert_eq!(rhea.send("GET", "/v1/health", &[("host", "rebound.test")], "").status, 200);
}

#[test]
fn keys_guard_all_but_health_and_limit_workspace_roots() {
    let rhea =
        setup().env("SERVER_API_KEYS", "one, two").file("other/a", "").flags("--allow-workspace-root work").start();
    let key = [("authorization", "bearer two")];
    assert_eq!(
        [status(&rhea, &[], json!({})), status(&rhea, &[("authorization", "Bearer tw")], json!({}))],
        [401, 401]
    );
    assert_eq!((rhea.get("/v1/models").status, rhea.get("/v1/health").status, rhea.runs().len()), (401, 200, 0));

    std::os::unix::fs::symlink("../other", rhea.work.join("door")).unwrap();
    for (root, expected) in [
        ("work", 200),
        ("work/missing", 200),
        ("other", 403),
        ("missing", 403),
        ("work/../other", 403),
        ("work/door", 403),
    ] {
        assert_eq!(status(&rhea, &key, json!({"workspace-root": rhea.home.join(root)})), expected, "{root}");
    }
}

#[test]
fn listening_beyond_loopback_needs_keys_or_consent() {
    let (code, said) = setup().flags("--host 0.0.0.0").refusal();
    assert!(code == 2 && said.contains("SERVER_API_KEYS") && said.contains("--no-auth"), "{said}");
}

#[test]
fn a_workspace_may_not_hold_the_servers_own_files() {
    let rhea = start();
    assert_eq!(status(&rhea, &[], json!({})), 200);
    let run = rhea.runs().remove(0);
    for root in [rhea.home.clone(), "/".into(), run.clone(), run.join("agent_trace"), "/dev".into()] {
        assert_eq!(status(&rhea, &[], json!({"workspace-root": root})), 403, "{root:?}");
    }
    assert_eq!(status(&rhea, &[], json!({"workspace-root": run.join("agent_workspace")})), 200);
    has(&setup().flags("--allow-write .").refusal().1, "must not reach");
}
