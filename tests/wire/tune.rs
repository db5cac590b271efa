//! `rhea tune`: what it finds, what it hides, and what becomes of the user's file.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::support::*;

const BLANK: &str = "# Mine\n";
pub const SWEEP: &str = "tune sweep d.jsonl --profile p.toml -o out --repeats 1 --max-evaluations 400 -j 4";

pub fn with_tasks() -> Setup {
    let rows = (0..24).map(|n| json!({"id": n, "question": format!("task-{n}-"), "answer": format!("secret{n}")}));
    setup().file("d.jsonl", lines_of(rows)).file("p.toml", BLANK)
}

/// Right only if the request has the cue.
pub fn model(request: &Value, cue: &str) -> Step {
    let number = texts(request, "user").concat().split("task-").nth(1).unwrap().split('-').next().unwrap().to_owned();
    if request.to_string().contains(cue) { say(&format!("secret{number}")) } else { say("No idea.") }
}

fn file(it: &Setup, name: &str) -> String {
    fs::read_to_string(it.home.join(name)).unwrap()
}

/// Writes each text in turn, one for each message that it gets.
fn proposer(request: &Value, proposals: &[&str]) -> Step {
    let (asked, done) = (texts(request, "user").len(), texts(request, "tool").len());
    let path = "current/profile.txt";
    match done + 2 - 2 * asked {
        0 => call("Read", json!({"path": path})),
        1 => call("Write", json!({"path": path, "content": proposals[asked - 1], "overwrite": true})),
        _ => say("It needs a hint."),
    }
}

#[test]
fn a_killed_sweep_goes_on_and_replaces_the_file_once_the_test_agrees() {
    let (it, asked) = (with_tasks(), AtomicUsize::new(0));
    it.always(
        move |request| {
            if asked.fetch_add(1, Relaxed) < 40 { model(request, "check your result") } else { bash("sleep 20") }
        },
    );
    let mut first = it.program(SWEEP).spawn().unwrap();
    eventually(|| fs::read_to_string(it.home.join("out/ledger.jsonl")).unwrap_or_default().lines().count() >= 40);
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(file(&it, "p.toml"), BLANK);

    it.always(|request| model(request, "check your result"));
    it.pipe(SWEEP, "").exits(0);
    let conclusion = &it.json("out/result.json")["conclusion"];
    assert_eq!(
        (&conclusion["test"]["gain"]["value"], &conclusion["spent"]["evaluations"]),
        (&json!(1.0), &json!(it.backend.count() + 40))
    );
    has(&file(&it, "p.toml"), "check your result");
    has(&file(&it, "p.toml"), "# Mine");
    has(&file(&it, "out/report.html"), "advice to check");
    has(it.pipe(&SWEEP.replace("400", "500"), "").exits(2), "--max-evaluations was 400");
}

#[test]
fn without_a_gain_or_a_backend_the_file_stays() {
    let it = with_tasks();
    it.always(|_| error(401, "no"));
    it.pipe(SWEEP, "").exits(3);
    it.always(|_| say("No idea."));
    it.pipe(SWEEP, "").exits(1);
    assert_eq!(
        (file(&it, "p.toml"), &it.json("out/result.json")["conclusion"]["test"]),
        (BLANK.to_owned(), &Value::Null)
    );
}

#[test]
fn the_proposer_is_told_of_a_setting_that_the_environment_overrides() {
    let it = with_tasks().env("TEMPERATURE", "0.6");
    it.always(|request| match request["model"].as_str() {
        Some("wise") => proposer(request, &["settings.temperature = 0.1", "prompt.hint = 'Think twice.'"]),
        _ => model(request, "Think twice."),
    });
    it.pipe("tune ralph d.jsonl --profile p.toml -o out --ralph-model wise", "").exits(0);
    let last = it.backend.requests().into_iter().rfind(|it| it["model"] == "wise").unwrap();
    has(&texts(&last, "user")[1], "the environment sets TEMPERATURE");
}

#[test]
fn the_proposer_gets_its_faults_back_and_may_not_quote_answers() {
    let it = with_tasks();
    it.always(|request| match request["model"].as_str() {
        Some("wise") => {
            let all =
                format!("prompt = {{ hint = \"{}\" }}", (0..24).map(|n| format!("secret{n} ")).collect::<String>());
            proposer(request, &["no_such_key = 1", &all, "prompt = { hint = \"Think twice.\" }"])
        }
        _ => model(request, "Think twice."),
    });
    it.pipe("tune ralph d.jsonl --profile p.toml -o out --ralph-model wise", "").exits(0);
    let last = it.backend.requests().into_iter().rfind(|it| it["model"] == "wise").unwrap();
    has(&texts(&last, "user")[1], "no_such_key");
    has(&texts(&last, "user")[2], "a task's answer");
    has(&file(&it, "p.toml"), "Think twice.");
}

#[test]
fn the_proposer_can_read_the_training_tasks_alone() {
    let it = with_tasks().file("earlier/tune.json", "{}").file("earlier/ledger.jsonl", file(&with_tasks(), "d.jsonl"));
    let elsewhere = ["d.jsonl", "out/ledger.jsonl", "earlier/ledger.jsonl"]
        .map(|name| ("Read", json!({"path": it.home.join(name)})));
    it.always(move |request| match request["model"].as_str() {
        Some("wise") if texts(request, "tool").is_empty() => {
            calls(&[&elsewhere[..], &[("Grep", json!({"pattern": r"^task-\d+-"}))]].concat())
        }
        _ => say("No idea."),
    });
    it.pipe("tune ralph d.jsonl --profile p.toml -o out --ralph-model wise --max-iters 1", "").exits(1);
    let seen = texts(&it.backend.requests().into_iter().rfind(|it| it["model"] == "wise").unwrap(), "tool").concat();
    assert_eq!((0..24).filter(|n| seen.contains(&format!("task-{n}-"))).count(), 8, "{seen}");
}

#[test]
fn any_suite_that_prints_a_report_is_tuned_without_the_proposers_key() {
    let suite = r#"
import json, os, beside
good = "careful" in open(os.environ["RHEA_TUNE_CONFIG"]).read() and "RALPH_API_KEY" not in os.environ
ids = json.load(open(os.environ["RHEA_TUNE_CASES"])) or [f"case{n}" for n in range(24)]
print(json.dumps({"results": [{"id": id, "status": "passed" if good else "failed"} for id in ids]}))
"#;
    let it = setup()
        .file("run.py", suite)
        .file("beside.py", "")
        .file("mine.conf", "hasty\n")
        .env("RALPH_API_KEY", "sk-0123456789abcdef0123");
    it.always(|request| proposer(request, &["careful\n"]));
    let tune = |command: &str, more: &[&str]| {
        let mut program = it.program("tune ralph --profile mine.conf --ralph-model wise --command");
        let ran = program.arg(command).args(more).output().unwrap();
        (ran.status.code().unwrap(), String::from_utf8_lossy(&ran.stderr).into_owned())
    };
    let (code, said) = tune("python3 gone.py", &[]);
    assert!(code == 3 && said.contains("gone.py"), "{said}");
    has(&tune("python3 run.py", &["--pass-env", "RALPH_API_KEY"]).1, "the proposer's key");
    has(&tune("python3 run.py", &["--source", "."]).1, "the suite's own folder");
    let (code, said) = tune("python3 run.py", &[]);
    assert_eq!((code, &*file(&it, "mine.conf")), (0, "careful\n"), "{said}");
    fs::write(it.home.join("run.py"), suite.replace("careful", "slow")).unwrap();
    has(&tune("python3 run.py", &[]).1, "the suite's script was");
}

#[test]
fn the_better_file_is_saved_as_the_original_was_and_the_job_can_be_run_again() {
    let original = "\u{feff}# Mine\r\nextends = \"base.toml\"\r\n";
    let it = with_tasks().file("p.toml", original).file("base.toml", "");
    let set_mode = |mode| fs::set_permissions(it.home.join("p.toml"), fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o444);
    has(it.pipe(SWEEP, "").exits(2), "read-only");
    set_mode(0o666);
    has(it.pipe(&SWEEP.replace("400", "60"), "").exits(2), "raise --max-evaluations");
    it.always(|request| model(request, "\"temperature\":0.3"));
    it.pipe(SWEEP, "").exits(0);
    assert!(file(&it, "p.toml").starts_with(original) && file(&it, "p.toml").ends_with("0.3\r\n"));
    assert_eq!(it.home.join("p.toml").metadata().unwrap().permissions().mode() & 0o777, 0o666);
    assert_eq!(file(&it, "out/original.toml"), original);

    it.always(|_| error(401, "no"));
    it.pipe(SWEEP, "").exits(0);
    assert_eq!(file(&it, "out/original.toml"), original);
    fs::write(it.home.join("base.toml"), "tools = [\"Bash\"]").unwrap();
    has(it.pipe(SWEEP, "").exits(2), "profile was");
}

#[test]
fn a_change_is_left_out_only_if_the_environment_overrides_all_of_it() {
    let it = with_tasks().env("TEMPERATURE", "0.5");
    it.always(|_| say("No idea."));
    it.pipe(SWEEP, "").exits(1);
    has(&file(&it, "out/result.json"), "the small models' shell");
    lacks(&file(&it, "out/result.json"), "temperature 0.3");
}

#[test]
fn a_task_that_is_there_twice_stays_in_one_split() {
    let rows =
        (0..24).map(|n| json!({"id": n, "question": format!("task-{}-", if n < 22 { 0 } else { n }), "answer": "a"}));
    let it = with_tasks().file("d.jsonl", lines_of(rows));
    it.always(|_| error(401, "no"));
    has(it.pipe(SWEEP, "").exits(3), "22 ");
}

#[test]
fn a_task_that_can_never_run_does_not_hold_up_a_resumed_job() {
    let it = with_tasks();
    it.always(|request| if request.to_string().contains("task-3-") { error(400, "never") } else { say("No idea.") });
    it.pipe(SWEEP, "").exits(1);
    let ledger = file(&it, "out/ledger.jsonl");
    let before_the_error: Vec<_> =
        ledger.split_inclusive('\n').take_while(|line| !line.contains("\"error\"")).collect();
    assert!(before_the_error.len() < ledger.lines().count());
    fs::write(it.home.join("out/ledger.jsonl"), before_the_error.concat()).unwrap();
    it.pipe(SWEEP, "").exits(1);
}
