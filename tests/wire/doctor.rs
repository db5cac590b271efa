use crate::support::*;

fn model(window: usize) -> Step {
    decide(move |request| {
        let step =
            if request.get("tools").is_some() { call("Read", json!({"path": "notes.txt"})) } else { say("Green") };
        step.counting(json!({"prompt_tokens": prompt_tokens(request).min(window)}))
    })
}

fn with_libraries(setup: Setup) -> Setup {
    setup.site.serves(&[
        ("/arxiv", typed("text/xml", "<feed/>")),
        ("/serper", response(403, "", "")),
        ("/", data(200, json!({}))),
    ]);
    setup
}

/// The exit code, and the table with single spaces.
fn doctor(setup: Setup, script: Step) -> (i32, String) {
    setup.backend.script([script]);
    let mut command = std::process::Command::new(setup.command.get_program());
    command.arg("doctor").current_dir(&setup.home).env_clear();
    let output =
        command.envs(setup.command.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap();
    assert_eq!(std::fs::read_dir(setup.home.join("api_runs")).unwrap().count(), 0);
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" "),
    )
}

#[test]
fn a_sound_set_up_passes() {
    let (code, table) = doctor(with_libraries(setup()), model(100_000));
    ["Backend ok", "Tool calls ok", "Vision ok", "Window ok", "Sandbox", "WebSearch warn", "OpenAlex ok", "arXiv ok"]
        .iter()
        .for_each(|row| has(&table, row));
    assert_eq!(code, 0, "{table}");
}

#[test]
fn each_failure_has_a_remedy() {
    for (setup, script, row, remedy) in [
        (setup(), error(401, KEY), "Backend FAIL", "→ Check API_BASE"),
        (setup().env("MODEL_NAME", ""), say(""), "Backend FAIL MODEL_NAME is not set", "→ Check API_BASE"),
        (setup(), say("I cannot."), "Tool calls FAIL", "--jinja"),
        (setup(), model(4096), "Window FAIL silently read only 4096", "OLLAMA_CONTEXT_LENGTH"),
        (
            setup().env("SERPER_KEY", "stale"),
            model(100_000),
            "Serper FAIL Serper rejected its key",
            "→ Correct its key",
        ),
    ] {
        let (code, table) = doctor(with_libraries(setup), script);
        assert!(code == 1 && table.contains(row) && table.contains(remedy) && !table.contains(KEY), "{table}");
    }
}
