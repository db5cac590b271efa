//! `rhea run` with its streams piped.

use std::fs;

use crate::support::*;

fn last_request(it: &Setup) -> Value {
    it.backend.requests().pop().unwrap()
}

fn names_in(it: &Setup, folder: &str) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(it.home.join(folder)).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn only_the_answer_goes_to_standard_output() {
    let it = setup().file("workspace/a.txt", "one\ntwo\n");
    let edit = call("Edit", json!({"file_path": "a.txt", "diff": "@@ -2 +2 @@\n-two\n+three\n"}));
    let ran = it.run("run Fix the file.", [edit, bash("cat a.txt"), say("Fixed.")]);
    for part in [
        "model: scripted",
        "● Edit a.txt\n  @@ -2 +2 @@\n  -two\n  +three\n",
        "● Bash cat a.txt\n  one\n  three\n",
        " s · 3 turns · ",
    ] {
        has(ran.exits(0), part);
    }
    assert_eq!((&*ran.out, texts(&last_request(&it), "user")), ("Fixed.\n", vec!["Fix the file.".to_owned()]));
    assert!(!tool_names(&last_request(&it)).contains(&"AskUser"));
    assert_eq!(names_in(&it, "."), ["work", "workspace"]);
    assert_eq!(it.run("run -q Again", [bash("true"), say("Yes.")]).exits(0), "");
}

#[test]
fn the_flags_reach_the_backend() {
    let it = setup()
        .file("role.md", "Be a chemist.")
        .file("task.txt", utf16("Weigh it.\r\n"))
        .env("WORKSPACE_ROOT", "made/here");
    image::RgbImage::new(8, 8).save(it.home.join("a.png")).unwrap();
    let flags = r#"run --prompt-file task.txt --role-prompt-file role.md --images a.png a.png --tool Read --llm-extra-body-json {"top_k":5} --omit-generate-param top_p"#;
    it.run(flags, [say("ok")]).exits(0);
    let request = last_request(&it);
    assert_eq!((tool_names(&request), &request["top_k"], request.get("top_p")), (vec!["Read"], &json!(5), None));
    has(&texts(&request, "system")[0], "Be a chemist.");
    for part in ["Weigh it.", "inputs/images/image_001.png", "data:image/png"] {
        has(&request["messages"][1].to_string(), part);
    }
    assert_eq!(names_in(&it, "made/here/inputs/images"), ["image_000.png", "image_001.png"]);
}

#[test]
fn standard_input_gives_the_task_or_the_follow_ups() {
    let it = setup();
    for (arguments, input, said) in [
        ("run", "From a pipe\n", vec!["From a pipe"]),
        ("run Sum these: -", "1 2", vec!["Sum these:\n\n1 2"]),
        ("run -\tone\n-\ttwo", "", vec!["-\tone\n-\ttwo"]),
        ("run 5 - 3", "unread", vec!["5 - 3"]),
        ("run --chat First", "Second\n\nThird\n", vec!["First", "Second", "Third"]),
    ] {
        it.backend.script(said.iter().map(|_| say("ok")));
        let ran = it.pipe(arguments, input);
        assert_eq!((ran.code, ran.out), (0, "ok\n".repeat(said.len())));
        assert_eq!(texts(&last_request(&it), "user"), said);
    }
}

#[test]
fn exit_codes_tell_the_endings_apart() {
    let it = setup().env("MAX_ROUNDS", "1").file("not.png", "text");
    let limited = it.run("run Go", [bash("true"), say("So far.")]);
    has(limited.exits(3), "round_limit");
    let failed = it.run("run Go", [error(401, &format!("bad key {KEY}"))]);
    has(failed.exits(1), "error: ");
    assert_eq!((&*limited.out, &*failed.out, failed.err.contains(KEY)), ("So far.\n", "", false));

    std::os::unix::fs::symlink("work", it.home.join("link")).unwrap();
    for (arguments, why) in [
        ("run", "there is no task"),
        ("run Go --images not.png", "the image not.png"),
        ("run Go --tool Nothing", "no tool named"),
        ("run Go --workspace-root /", "kernel"),
        ("run Go --workspace-root work --trace-dir link/new/traces", "holds the trace folder"),
        ("run Go --llm-extra-body-json [1]", "JSON object"),
        (r#"run Go --llm-extra-body-json {"messages":1}"#, "may not set `messages`"),
        ("run Go --resume work", "no session_state"),
    ] {
        has(it.run(arguments, []).exits(2), why);
        assert_eq!(it.backend.count(), 0);
    }
    assert!(names_in(&it, "work").is_empty());
}

#[test]
fn json_gives_every_event_and_no_control_character() {
    let (it, nasty) = (setup(), "a\u{1b}]0;title\u{7}\u{9b}2J\u{7f}\rb");
    let steps =
        || [call("Write", json!({"path": nasty, "content": nasty, "overwrite": true})), bash("cat a*"), say(nasty)];
    let (plain, json) = (it.run("run Go", steps()), it.run("run Go --json", steps()));
    for text in [&plain.out, &plain.err, &json.out, &json.err] {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
    let events = json_lines(&json.out);
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["started", "tool_call", "tool_result", "tool_call", "tool_result", "finished"]);
    assert_eq!((&events[5]["answer"], &events[5]["termination"]), (&json!(nasty), &json!("result")));
}

#[test]
fn a_killed_run_resumes_with_its_workspace_and_long_output() {
    let (it, nap) = (setup(), Nap::new());
    it.backend.script([bash("seq 100000"), bash(&nap.0)]);
    let mut first = it.program("run Count --workspace-root work --trace-dir traces").spawn().unwrap();
    eventually(|| nap.is_running());
    first.kill().unwrap();
    first.wait().unwrap();

    it.run("run --resume traces", [bash("pwd; cat $OUTPUTS/* | wc -l; ls ../traces"), say("Counted.")]).exits(0);
    let results = texts(&last_request(&it), "tool");
    has(&results[1], "Interrupted");
    has(&results[2], "/work\n100000\n");
    lacks(&results[2], "trace_");

    has(it.run("run --resume traces", []).exits(2), "there is no task");
    it.backend.script([say("Yes.")]);
    it.pipe("run --resume traces --workspace-root new", "Again").exits(0);
    assert_eq!(texts(&last_request(&it), "user"), ["Count", "Again"]);
    assert_eq!(names_in(&it, "traces").iter().filter(|name| name.starts_with("trace_")).count(), 3);
    has(&it.run("trace show traces", []).out, "Yes.");
}

#[test]
fn a_workspace_that_holds_the_env_file_does_not_show_it() {
    let it = setup()
        .file(".env", "NOTE=hidden-words")
        .file("api_runs/run_1/a", "hidden-words")
        .file("open.txt", "open-words");
    let look = [
        call("Read", json!({"path": ".env"})),
        call("Grep", json!({"pattern": "words"})),
        bash("seq 100000; cat .env api_runs/*/a open.txt; echo X=1 >> .env; rm -f .env"),
        bash("cat $OUTPUTS/* | grep -c '^77777$'; echo made > $TMPDIR/a && cat $TMPDIR/a"),
        say("ok"),
    ];
    fs::create_dir(it.home.join("tmp")).unwrap();
    let temp = it.home.join("tmp").display().to_string();
    let it = it.env("TMPDIR", &temp);
    let ran = it.run("run Look --workspace-root . --allow-read api_runs", look);
    let results = texts(&last_request(&it), "tool");
    lacks(&results[..2].concat(), "hidden-words");
    has(&results[2], "open-words");
    has(&results[3], "1\nmade");
    // A host without namespaces cannot mask, and says so.
    if !ran.exits(0).contains("commands can read") {
        lacks(&results[2], "hidden-words");
        assert_eq!(fs::read(it.home.join(".env")).unwrap(), b"NOTE=hidden-words");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_that_cannot_mask_refuses_a_workspace_with_its_key() {
    let forbid = r#"for kind in user mnt; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec "$@""#;
    let script = format!(r#"unshare -Ur true && set -- unshare -Ur sh -c '{forbid}' sh "$@"; exec "$@""#);
    let it = setup().file(".env", "SERPER_KEY=service-key-8f14e45fceea");
    it.backend.script([say("ok")]);
    for (flags, code) in [(".", 2), (". --allow-read .env", 0), ("below", 0)] {
        let rhea = it.program(&format!("run Look --workspace-root {flags}"));
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, "sh"]).arg(rhea.get_program()).args(rhea.get_args()).current_dir(&it.home);
        let ran =
            shell.env_clear().envs(rhea.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert_eq!((ran.status.code(), said.contains("commands could read")), (Some(code), code == 2), "{said}");
    }
}

#[test]
fn a_protected_file_cannot_be_moved_into_view() {
    let it = setup().file("top/app/.env", "NOTE=hidden-words");
    it.backend.script([bash("mv app other"), call("Grep", json!({"pattern": "words"})), say("ok")]);
    let output = it.program("run Look --workspace-root ..").current_dir(it.home.join("top/app")).output().unwrap();
    if !String::from_utf8_lossy(&output.stderr).contains("commands can read") {
        lacks(&texts(&last_request(&it), "tool").concat(), "hidden-words");
        assert!(it.home.join("top/app/.env").is_file());
    }
}

#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let it = setup();
    for flags in ["run Go", "run Go --json"] {
        it.backend.script([say("ok")]);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(it.program(flags).stdout(writer).output().unwrap().status.code(), Some(1));
    }
}

#[test]
fn researchclawbench_gets_its_report() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/benchmarks/ResearchClawBench");
    let copy = |it: Setup, name: &str| it.file(name, fs::read(format!("{folder}/{name}")).unwrap());
    let it = ["profile.toml", "role_prompt.md"].into_iter().fold(setup(), copy);
    let command = "run Study --workspace-root work --no-chat --profile profile.toml --role-prompt-file role_prompt.md";
    let report = call("Write", json!({"path": "report/report.md", "content": "# Findings"}));
    let ran = it.run(command, [say("Done."), report, error(401, "no credit")]);
    assert!(ran.exits(0).starts_with("model: scripted "));
    has(&ran.err, "backend_error");
    has(&texts(&last_request(&it), "user")[1], "report/report.md");
    // The report of an earlier run does not count.
    it.run(command, [error(401, "no credit")]).exits(1);
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        has(&setup().pipe(&format!("completions {shell}"), "").out, "workspace-root");
    }
}

#[test]
fn keys_are_kept_out_of_results_and_other_programs_data_is_not() {
    let keys = "RALPH_API_KEY=sk-8f14e45fceea167a\nHF_TOKEN=hf_8f14e45fceea167a5a36dedd\n";
    let data = "SORT_KEY=created_at_2024\nSSH_KEY=/home/me/.ssh/id_ed25519\nPAD_TOKEN=<|reserved_special_token_0|>\n";
    let it = setup().file(".env", [keys, data].concat()).file("workspace/a", [keys, data].concat());
    it.run("run Look", [call("Read", json!({"path": "a"})), say("x")]).exits(0);
    assert_eq!(texts(&last_request(&it), "tool")[0], format!("RALPH_API_KEY=[redacted]\nHF_TOKEN=[redacted]\n{data}"));
}

#[test]
fn keys_in_the_env_files_of_a_workspace_are_hidden_and_spared() {
    const KEY: &str = "sk_live_51H8f14e45fceea167a5a36d";
    let text =
        [b"# caf\xe9\r\nDB_PASSWORD=hunter2\r\nnot a setting\r\nstripe_key=\"", KEY.as_bytes(), b"\"\r\n"].concat();
    let it = setup()
        .file("workspace/app/.env.local", &text)
        .file("workspace/app/CACHEDIR.TAG", "")
        .file("workspace/prod.ENV", utf16("DB_PASSWORD=w1de"))
        .file("workspace/.env.example", "DB_PASSWORD=anything");
    let steps = [
        call("Read", json!({"path": "app/.env.local"})),
        call("Read", json!({"path": "prod.ENV"})),
        bash("grep -a stripe app/.env.local | cut -d= -f2; cat .env.example"),
        call("Write", json!({"path": "new", "content": "DB_PASSWORD=[redacted workspace key]"})),
        bash("echo 'DB_PASSWORD=[redacted workspace key]' > app/.env.local"),
        call("Write", json!({"path": "app/.env.local", "content": "DEBUG=1", "overwrite": true})),
        say("x"),
    ];
    it.run("run Look", steps).exits(0);
    let results = texts(&last_request(&it), "tool");
    [KEY, "hunter2", "w1de"].iter().for_each(|key| lacks(&results.concat(), key));
    has(&results[0], "DB_PASSWORD=[redacted workspace key]");
    has(&results[2], "\"[redacted workspace key]\"");
    has(&results[2], "DB_PASSWORD=anything");
    results[3..5].iter().for_each(|result| has(result, "stands for a key"));
    has(&results[5], "keys that you cannot see");
    assert_eq!(std::fs::read(it.home.join("workspace/app/.env.local")).unwrap(), text);
}

#[test]
fn the_logins_of_a_workspace_are_hidden() {
    let key = |number| format!("Zq{number}f14e45fceea167a5a36dedd4bea25438f14e45fc");
    let kept = "[branch \"main\"]\n\tsigningkey = ABCDEF0123456789\n\turl = ssh://git@example.org/a/b\n";
    let prose =
        "# Set the password before you deploy\nkey: prod/app/database/primary/credentials-v2\npassword: string\n";
    let files = [
        ("repo/.git/config", format!("\turl = https://me:ghp_{}@example.org/a/b\n{kept}", key(1))),
        (".git-credentials", format!("https://{}@example.org\nhttps://me:hunter2@example.org\n", key(2))),
        ("config/master.key", key(7) + "\n"),
        ("secrets.yaml", format!("OPENAI: sk-{}\npwd: 'ab, hunter5'\n{prose}", key(8))),
        (".netrc", "machine example.org login me password hunter3\n".to_owned()),
        (".npmrc", format!("//example.org/:_authToken=npm_{}\n", key(3))),
        ("kaggle.json", format!(r#"{{"username":"me","key":"{}"}}"#, key(4))),
        (".streamlit/secrets.toml", format!("OPENAI_API_KEY = \"sk-{}\"\ndb_password\u{a0}= 'hunter4'\n", key(5))),
        ("id_ed25519", format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n", key(6))),
    ];
    let it = files.iter().fold(setup(), |it, (name, text)| it.file(&format!("workspace/{name}"), text));
    it.run("run Look", [bash(&format!("cat {}", files.map(|(name, _)| name).join(" "))), say("x")]).exits(0);
    let result = texts(&last_request(&it), "tool").concat();
    ["167a", "hunter"].iter().for_each(|part| lacks(&result, part));
    ["@example.org/a/b", kept, prose, "login me password [redacted"].iter().for_each(|part| has(&result, part));
}

#[test]
fn a_key_in_a_script_is_hidden_and_kept() {
    let script = "API_KEY = '8f14e45fceea167a5a36dedd4bea2543'\nprint(API_KEY, 1)\n";
    let it = setup().file("workspace/src/a.py", script);
    let steps = [
        call("Read", json!({"path": "src/a.py"})),
        call("Write", json!({"path": "src/a.py", "content": "print(2)", "overwrite": true})),
        bash("sed -i 's/, 1/, 2/' src/a.py && python3 src/a.py"),
        say("Done."),
    ];
    it.run("run Go.", steps).exits(0);
    let results = texts(&last_request(&it), "tool");
    lacks(&results.concat(), "8f14");
    has(&results[2], "[redacted workspace key] 2");
    assert_eq!(fs::read_to_string(it.home.join("workspace/src/a.py")).unwrap(), script.replace(", 1", ", 2"));
}

#[test]
fn a_search_for_keys_that_is_cut_short_is_owned_up_to() {
    for (keys, is_cut) in [(900, false), (1100, true)] {
        let settings: String = (0..keys).map(|it| format!("SHOP_KEY_{it}=Zq8f14e45fceea167a5a36de{it}x\n")).collect();
        let it = setup().file("workspace/.env", settings);
        let ran = it.run("run Look", [bash("true"), say("x")]);
        assert_eq!(ran.exits(0).contains("over 1,000 keys"), is_cut);
    }
}

#[test]
fn a_key_at_the_end_of_a_long_script_is_hidden() {
    let script = "x = 1\n".repeat(50_000) + "API_KEY = '8f14e45fceea167a5a36dedd4bea2543'\n";
    let it = setup().file("workspace/a.py", script);
    it.run("run Look", [bash("tail -1 a.py"), say("x")]).exits(0);
    has(&texts(&last_request(&it), "tool")[0], "API_KEY = '[redacted workspace key]'");
}

#[test]
fn a_cut_through_a_workspaces_key_shows_none_of_it() {
    const KEY: &str = "Zq8f14e45fceea167a5a36dedd4bea25";
    let it = setup()
        .file("workspace/.env", format!("SHOP_KEY={KEY}\nDB_PASSWORD=hunter2hunter3\n"))
        .file("workspace/a.js", KEY);
    let read = |path, line, most| call("Read", json!({"path": path, "start_line": line, "max_chars": most}));
    let steps = [read(".env", 1, 37), read(".env", 2, 22), read("a.js", 1, 28), bash("head -1 .env | tail -c 25")];
    it.run("run Look", steps.into_iter().chain([say("x")])).exits(0);
    for result in texts(&last_request(&it), "tool") {
        has(&result, "[redacted workspace key]");
        ["167a", "hunt"].iter().for_each(|part| lacks(&result, part));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_is_left_for_someone_else_to_reap() {
    let it = setup();
    it.run("run Go.", [bash("up() { awk '/^PPid/ { print $2 }' /proc/$1/status; }; up $(up $PPID)"), say("Done.")])
        .exits(0);
    let result = texts(&last_request(&it), "tool").concat();
    let nursery: u32 = result.lines().last().unwrap().parse().unwrap();
    assert!(!fs::exists(format!("/proc/{nursery}")).unwrap());
}

#[test]
fn a_tilde_is_the_home_folder() {
    let it = setup().file(".env", "WORKSPACE_ROOT=~/desk");
    let home = it.home.join("home");
    let it = it.env("HOME", home.to_str().unwrap());
    it.run("run Hello", [say("Hi")]).exits(0);
    assert!(home.join("desk").exists() && !it.home.join("~").exists());
}
