use crate::support::*;

fn without_backend() -> Setup {
    let mut setup = setup();
    setup.command.env_remove("API_BASE").env_remove("MODEL_NAME").env_remove("API_KEY");
    setup
}

#[test]
fn no_backend_gets_three_lines_of_help() {
    let (code, said) = without_backend().refusal();
    assert!(code == 3 && said.lines().count() == 3 && said.contains("API_BASE and MODEL_NAME"), "{said}");
    let (code, said) = setup().env("MODEL_NAME", "").refusal();
    assert!(code == 2 && said.contains("MODEL_NAME is not set"), "{said}");
}

#[test]
fn an_env_file_from_windows_keeps_its_values_whole() {
    for encode in [|text: &str| format!("\u{FEFF}{text}").into_bytes(), utf16] {
        let setup = without_backend();
        let text = format!(
            "API_BASE=\"{}/\"  # local\r\nMODEL_NAME=it's\r\nAPI_KEY=ab$cd#9\r\nMAX_AGENT_ROUNDS=\r\n",
            setup.backend.url
        );
        let rhea = setup.file(".env", encode(&text)).start();
        rhea.ask([say("x")], json!({})).text();
        has(&rhea.backend.heads()[0], "Bearer ab$cd#9\n");
        has(&rhea.backend.heads()[0], "POST /v1/chat/completions ");
        assert_eq!(rhea.backend.requests()[0]["model"], "it's");
    }
}

#[test]
fn the_environment_beats_the_file_under_either_name() {
    let file = "LLM_MAX_OUTPUT_TOKENS=1\nTEMPERATURE=0.1\nMODEL_NAME=file\nOMIT_GENERATE_PARAMS=top_p";
    let rhea = setup().file(".env", file).env("MAX_OUTPUT_TOKENS", "2k").env("TEMPERATURE", "").start();
    rhea.ask([say("x")], json!({})).text();
    let sent = &rhea.backend.requests()[0];
    assert_eq!(
        json!([sent["max_tokens"], sent["temperature"], sent["model"], sent["top_p"]]),
        json!([2048, 0.1, "scripted", null])
    );
}

#[test]
fn bad_settings_and_flags_name_their_cause() {
    for (setup, cause) in [
        (setup().env("MAX_ROUNDS", "many"), "MAX_ROUNDS in the environment"),
        (setup().file(".env", "TEMPERATURE=0,6"), "TEMPERATURE in .env"),
        (setup().file(".env", "A=1\nwhat"), "line 2"),
        (setup().env("API_BASE", "localhost:8000"), "http://"),
        (setup().flags("--role-prompt-file gone.md"), "gone.md"),
        (setup().file("role.md", b"caf\xe9").flags("--role-prompt-file role.md"), "UTF-8"),
        (setup().flags("--tool Shell"), "Bash"),
        (setup().flags("--tool Read --extra-tool str_replace_editor"), "cannot be used with"),
        (setup().file(".env", "SERVER_API_KEYS=${OUR_KEYS}"), "is not expanded"),
        (setup().flags("--max-concurrent-runs 0"), "max-concurrent-runs"),
    ] {
        let (code, said) = setup.refusal();
        assert!(code == 2 && said.contains(cause), "{said}");
    }
}

#[test]
fn the_prompt_and_health_follow_the_tool_set() {
    let rhea = setup().flags("--tool Read --tool Glob").start();
    assert_eq!(rhea.get("/v1/health").json["tool_names"], json!(["Glob", "Read"]));
    has(&rhea.result(bash("true")), "Use one of: Glob, Read.");
    lacks(&texts(&rhea.backend.requests()[0], "system")[0], "running code");
}
