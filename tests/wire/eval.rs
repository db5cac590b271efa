//! `rhea eval`: its figures, its records, and going on after a stop.

use std::{
    collections::HashSet,
    fs,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::support::*;

fn numbered(count: usize) -> String {
    lines_of(
        (0..count)
            .map(|n| json!({"id": n, "question": format!("{n}"), "answer": n, "category": (["even", "odd"][n % 2])})),
    )
}

fn records(it: &Setup, folder: &str) -> Vec<Value> {
    it.json(&format!("{folder}/results.json"))["records"].as_array().unwrap().clone()
}

fn summary(it: &Setup, folder: &str) -> Value {
    it.json(&format!("{folder}/results.json"))["metadata"]["summary"].clone()
}

#[test]
fn literesearchers_line_gives_its_output_and_each_key_goes_to_its_own_server() {
    let judge = Backend::start();
    let it = setup().file("data/example.jsonl", r#"{"question": "What year was it?", "answer": "1901"}"#);
    let base = it.backend.url.clone();
    let settings = [
        ("API_BASE", ""),
        ("MODEL_NAME", ""),
        ("MODEL", "/models/Mine"),
        ("SGLANG_API_BASE", &base),
        ("SGLANG_API_KEY", "agent-key"),
        ("SUMMARY_MODEL_NAME", "judge"),
        ("VISIT_API_BASE", &judge.url),
        ("JUDGE_API_KEY", "judge-key"),
    ];
    let it = settings.into_iter().fold(it, |it, (name, value)| it.env(name, value));
    judge.script([say("Correct")]);
    let flags = "eval --dataset data/example.jsonl --output out --roll_out_count 1 --max_workers 2 --top_p 0.5 --experiment_name trial";
    it.run(flags, [bash("echo 1901"), say("In 1901.")]).exits(0);

    let file =
        fs::read_dir(it.home.join("out/trial/Mine_sglang/example/runs")).unwrap().next().unwrap().unwrap().path();
    let results = it.json(file.to_str().unwrap());
    let (metadata, record) = (&results["metadata"], &results["records"][0]);
    assert_eq!(
        metadata["judge_summary"],
        json!({"total": 1, "correct": 1, "incorrect": 0, "skipped": 0, "errors": 0, "accuracy": 1.0})
    );
    assert_eq!(
        [&metadata["model"], &record["question"], &record["prediction"], &record["answer"]],
        ["/models/Mine", "What year was it?", "In 1901.", "1901"]
    );
    assert_eq!(
        [&record["judge"]["verdict"], &record["termination"], &record["turn_times"][0]["action"]],
        ["CORRECT", "answer", "tool_call"]
    );
    assert!(
        record["judge"]["correct"] == true
            && record["total_time"].is_f64()
            && record["turn_times"][0]["llm_time"].is_f64()
    );
    assert_eq!(
        (&record["tool_interactions"][0]["tool_call"]["name"], &it.backend.requests()[0]["top_p"]),
        (&json!("Bash"), &json!(0.5))
    );
    has(&it.backend.heads()[0], "agent-key");
    has(&judge.heads()[0], "judge-key");

    judge.script([say("Incorrect")]);
    it.env("JUDGE_API_KEY", "").pipe("eval judge out/trial/Mine_sglang/example", "").exits(0);
    lacks(&judge.heads()[0].to_lowercase(), "authorization");
}

#[test]
fn every_rollout_stays_in_the_denominator_and_only_failures_are_tried_again() {
    let it = setup().file("d.jsonl", numbered(5)).env("JUDGE_MODEL", "judge");
    let model = |is_mended: bool| {
        move |request: &Value| match (request["model"] == "judge", question(request)) {
            (true, asked) if asked.contains("four") && !is_mended => say("It is not correct."),
            (true, asked) => say(if asked.contains("four") { "Correct" } else { "Incorrect" }),
            (false, asked) if asked == "3" && !is_mended => error(401, "no credit"),
            (false, asked) => say(["0", "<b>9</b>", "", "3", "four"][asked.parse::<usize>().unwrap()]),
        }
    };
    it.always(model(false));
    let ran = it.pipe("eval d.jsonl -o out", "");
    has(ran.exits(1), "2 rollout(s) count as not correct");
    has(&ran.out, "20.0%");
    has(&ran.out, "1 correct, 1 wrong, 1 unanswered, 1 backend failure, 1 judge failure");

    it.always(model(true));
    has(
        &it.pipe("eval d.jsonl -o out", "").out,
        "3 correct, 1 wrong, 1 unanswered, 0 backend failure, 0 judge failure",
    );
    assert_eq!(it.backend.count(), 2);
    assert_eq!(fs::read_to_string(it.home.join("out/records.jsonl")).unwrap().lines().count(), 5);
    let report = fs::read_to_string(it.home.join("out/report.html")).unwrap();
    lacks(&report, "<b>9");
    let links: Vec<_> = report.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(links.len() == 5 && links.iter().all(|link| it.home.join("out").join(link).is_file()));

    for (change, why) in [
        ("--temperature 0", "TEMPERATURE was unset, and is 0"),
        ("--limit 2", "tasks was 5"),
        ("--scorer exact", "the scorer was judge"),
        ("--profile qa", "profile was default"),
    ] {
        has(it.pipe(&format!("eval d.jsonl -o out {change}"), "").exits(2), why);
    }
    it.backend.script([]);
    has(&it.pipe("eval judge out --scorer exact", "").out, "2 correct, 2 wrong, 1 unanswered");
}

#[test]
fn a_killed_evaluation_resumes_with_each_rollout_once() {
    let (it, asked) = (setup().file("d.jsonl", numbered(60)), AtomicUsize::new(0));
    it.always(move |request| if asked.fetch_add(1, Relaxed) < 70 { say(&question(request)) } else { bash("sleep 20") });
    let (command, journal) = ("eval d.jsonl -o out -k 3 -j 4", it.home.join("out/records.jsonl"));
    let mut first = it.program(command).spawn().unwrap();
    eventually(|| fs::read_to_string(&journal).unwrap_or_default().lines().count() == 70);
    has(it.pipe(command, "").exits(2), "another evaluation");
    first.kill().unwrap();
    first.wait().unwrap();
    let written = fs::read(&journal).unwrap();
    fs::write(&journal, &written[..written.len() - 40]).unwrap();

    it.always(|request| say(&question(request)));
    it.pipe(command, "").exits(0);
    assert_eq!(it.backend.count(), 180 - 69);
    for all in [records(&it, "out"), json_lines(&fs::read_to_string(&journal).unwrap())] {
        let pairs: HashSet<_> =
            all.iter().map(|it| (it["question_id"].to_string(), it["rollout_idx"].as_u64())).collect();
        assert_eq!((all.len(), pairs.len()), (180, 180));
    }
}

#[test]
fn several_rollouts_give_pass_at_k_and_the_majority() {
    let it = setup().file("d.jsonl", numbered(4));
    // Question n is right in its first n rollouts, and wrong answers differ from each other.
    it.always(|request| {
        let (n, rollout) = (question(request).parse::<u64>().unwrap(), request["seed"].as_u64().unwrap() / 16);
        say(&format!("Final answer: {}", if rollout < n { n } else { 10 + rollout }))
    });
    it.pipe("eval d.jsonl -o out -k 3 --seed 0", "").exits(0);
    let figures = summary(&it, "out");
    let close = |pointer: &str, wanted: f64| {
        assert!((figures.pointer(pointer).unwrap().as_f64().unwrap() - wanted).abs() < 1e-3, "{pointer} in {figures}")
    };
    close("/pass_at_k/0/value", 0.5);
    close("/pass_at_k/1/value", (2.0 / 3.0 + 2.0) / 4.0);
    close("/pass_at_k/2/value", 0.75);
    close("/pass_all_k/1/value", (1.0 / 3.0 + 1.0) / 4.0);
    close("/majority/value", (1.0 / 3.0 + 2.0) / 4.0);
    close("/categories/odd/1/value", 2.0 / 3.0);
    // Wilson's for 2 of 4: the rollouts of one question do not make the sample larger.
    close("/pass_at_k/0/low", 0.150);
}

#[test]
fn shards_merge_and_evaluations_compare() {
    let it = setup().file("d.jsonl", numbered(40));
    it.always(|request| say(&question(request).replace('1', "x")));
    (1..=3).for_each(|shard| _ = it.pipe(&format!("eval d.jsonl -o s{shard} --shards 3 --shard {shard}"), "").exits(0));
    has(it.pipe("eval merge s1 s3 -o a", "").exits(2), "each of the 3 shards");
    it.pipe("eval merge s1 s2 s3 -o a", "").exits(0);
    assert_eq!((records(&it, "a").len(), it.backend.count()), (40, 40));
    assert!(it.home.join("a").join(records(&it, "a")[0]["trace"].as_str().unwrap()).is_file());

    it.always(|request| say(&question(request).replace("39", "x")));
    it.pipe("eval d.jsonl -o b", "").exits(0);
    let compared = it.pipe("eval compare a b", "").out;
    ["B - A  +30.0 points", "B is better", "gained    0% → 100%  21", "lost    100% →   0%  39"]
        .iter()
        .for_each(|part| has(&compared, part));
    has(&it.pipe("eval compare b b", "").out, "this may be chance");
}

fn task_with_files() -> String {
    let checks = json!([{"check": "equals", "path": "b.txt", "text": "7"}, {"check": "says", "values": ["done"]}]);
    lines_of([
        json!({"question": "Copy a.txt", "files": {"a.txt": "7\n"}, "checks": checks, "solution": "cp a.txt b.txt; echo done"}),
    ])
}

#[test]
fn another_agent_is_scored_through_its_url_without_our_key() {
    let (it, other) = (setup().file("d.jsonl", task_with_files()), setup().env("SERVER_API_KEYS", "theirs"));
    let other = other.flags(&format!("--allow-workspace-root {}", it.home.display())).start();
    let command = format!("eval d.jsonl -o out --url http://127.0.0.1:{}/v1", other.port);
    has(it.pipe(&command, "").exits(1), "this server needs a key");
    other.backend.script([bash("cp a.txt b.txt"), say("Done.")]);
    has(&it.env("AGENT_API_KEY", "theirs").pipe(&command, "").out, "1 correct");
}

#[test]
fn references_and_answer_dumps_are_out_of_reach() {
    let it = setup().file("data/d.jsonl", r#"{"question": "Go", "answer": "the-reference"}"#).env("SERPER_KEY", "k");
    let dump = format!("{}/huggingface/hle", it.site.url);
    let hits = [
        "https://huggingface.co/datasets/cais/hle",
        "https://github.com/x/y/blob/main/browse_comp.csv",
        "https://github.com/esa/gaia-dr3",
    ];
    it.site.serves(&[
        ("/serper", data(200, json!({"organic": hits.map(|link| json!({"title": "T", "link": link}))}))),
        ("/moved", response(302, &format!("location: {dump}\r\n"), "")),
    ]);
    let steps = [
        bash(&format!("cat {0}/data/d.jsonl {0}/data/out/*; echo huggingface/hle", it.home.display())),
        call("Grep", json!({"pattern": "reference", "path": it.home.join("data")})),
        call("WebSearch", json!({"query": "it"})),
        call("WebFetch", json!({"url": format!("{}/moved", it.site.url)})),
        say("No idea."),
    ];
    let it = it.env("BLOCKED_URLS", "huggingface/hle");
    it.run("eval data/d.jsonl -o data/out --allow-read data --allow-private-fetch", steps).exits(0);
    let seen = it.backend.requests().pop().unwrap().to_string();
    ["the-reference", "cais/hle", "browse_comp"].iter().for_each(|part| lacks(&seen, part));
    ["gaia-dr3", "this address is blocked"].iter().for_each(|part| has(&seen, part));
    has(&records(&it, "data/out")[0]["warnings"].to_string(), "blocked address");
}

#[test]
fn on_a_public_set_only_the_web_tools_have_the_network() {
    let (own, public) = (
        json!({"question": "Go", "answer": "a"}),
        json!({"task_id": "1", "Level": 1, "Question": "Go", "Final answer": "a"}),
    );
    for (row, flags, connects) in [(&own, "", true), (&public, "", false), (&public, "--sandbox-network on", true)] {
        let it = setup().file("d.jsonl", row.to_string());
        let connect = bash(&format!("exec 3<>/dev/tcp/127.0.0.1/{}", it.site.url.rsplit(':').next().unwrap()));
        it.run(format!("eval d.jsonl -o out {flags}").trim(), [connect, say("FINAL ANSWER: a")]).exits(0);
        let seen = it.backend.requests().pop().unwrap();
        has(&texts(&seen, "tool")[0], if connects { "exit_code: 0" } else { "use the web tools" });
        assert!(tool_names(&seen).contains(&"WebFetch"));
    }
}

#[test]
fn checks_judge_the_answer_the_files_and_the_calls() {
    let cases = [
        (json!({"check": "says", "values": [1200], "decoys": [7]}), "true", "It is 1,200.", ""),
        (json!({"check": "says", "values": [1200], "decoys": [7]}), "true", "1200 or 7", "also has 7"),
        (json!({"check": "says", "values": ["2024-03-05"]}), "true", "On March 5th, 2024.", ""),
        (json!({"check": "says", "values": ["42"]}), "true", "42.5, 0.42 or -42", "lacks 42"),
        (json!({"check": "says", "values": ["7.5"], "decoys": ["7"]}), "true", "It is 7.5", ""),
        (json!({"check": "says", "values": ["東京", "42", 9]}), "true", "答えは東京です、共有42个和9个", ""),
        (json!({"check": "says", "values": ["ann"]}), "true", "Joanna", "lacks ann"),
        (json!({"check": "works_out", "value": 12}), "true", "5 + 7 = 12", ""),
        (json!({"check": "works_out", "value": 12}), "true", "-12", "does not come to"),
        (json!({"check": "works_out", "value": 12}), "true", "12 or 13", "several numbers"),
        (json!({"check": "json_equals", "path": "b", "value": {"a": 1}}), "echo '{\"a\":1.0}' > b", "ok", ""),
        (json!({"check": "equals", "path": "b", "text": "x"}), "ln -s /etc/hostname b", "ok", "cannot be read"),
        (json!({"check": "archives", "path": "b.tgz", "names": ["a"]}), "tar czf b.tgz ./a", "ok", ""),
        (json!({"check": "folder", "path": "b"}), "mkdir b; echo more >> a", "ok", "a did not stay"),
        (json!({"check": "called", "tool": "Bash", "matching": "grep"}), "cat a", "ok", "called 0 time(s)"),
        (json!({"check": "not_called", "tool": "Write"}), "cat a", "ok", ""),
    ];
    let rows = cases
        .iter()
        .enumerate()
        .map(|(n, (check, ..))| json!({"question": "?".repeat(n + 1), "files": {"a": "text"}, "checks": [check]}));
    let (it, script) = (setup().file("d.jsonl", lines_of(rows)), cases.clone());
    it.always(move |request| {
        let (_, command, answer, _) = script[question(request).len() - 1];
        if texts(request, "tool").is_empty() { bash(command) } else { say(answer) }
    });
    it.pipe("eval d.jsonl -o out", "").exits(0);
    for (record, (check, _, _, fault)) in records(&it, "out").iter().zip(cases) {
        assert_eq!(record["class"] == "correct", fault.is_empty(), "{check} {}", record["judge"]);
        has(record["judge"]["raw"].as_str().unwrap(), fault);
    }
}

#[test]
fn checks_are_proved_without_a_model() {
    let idle = json!({"id": "idle", "question": "Say yes", "checks": [{"check": "says", "values": ["yes"]}], "solution": "echo no"});
    let ran = setup()
        .env("API_BASE", "")
        .file("d.jsonl", task_with_files() + &lines_of([idle]))
        .pipe("eval d.jsonl --check", "");
    ran.exits(1);
    ["idle: answering with the question passes", "idle: the solution fails", "2 task(s), 2 flaw(s)"]
        .iter()
        .for_each(|part| has(&ran.out, part));
}

#[test]
fn earlier_results_and_verdicts_are_not_lost_to_a_slip() {
    let it = setup().file("d.jsonl", numbered(2)).file("ck/r.json", "mine");
    it.always(|request| if request["model"] == "typo" { error(404, "no such model") } else { say("1.05") });
    has(it.pipe("eval --dataset d.jsonl --ckpt ck --ckpt_file r.json", "").exits(2), "earlier results");
    it.pipe("eval d.jsonl -o out --scorer numeric --tolerance 0.1", "").exits(0);
    has(it.pipe("eval judge out --judge-model typo", "").exits(1), "nothing was changed");
    assert_eq!(records(&it, "out")[1]["class"], "correct");
    it.pipe("eval judge out", "").exits(0);
    assert_eq!(records(&it, "out")[1]["class"], "correct");
}

#[test]
fn lasting_failures_do_not_hold_up_the_other_tasks() {
    let it = setup().file("d.jsonl", numbered(60));
    it.always(|it| if question(it).parse::<u32>().unwrap() < 55 { error(400, "refused") } else { say(&question(it)) });
    for _ in 0..2 {
        it.pipe("eval d.jsonl -o out -j 1", "").exits(1);
    }
    assert_eq!(records(&it, "out").iter().filter(|it| it["class"] == "correct").count(), 5);
}

#[test]
fn references_that_are_missing_or_changed_are_named() {
    let row = |column: &str, answer| json!({"id": 1, "question": "q", column: answer}).to_string();
    let it =
        setup().file("a.jsonl", row("answer", 1)).file("b.jsonl", row("answer", 2)).file("c.jsonl", row("expected", 1));
    it.always(|_| say("1"));
    has(it.pipe("eval c.jsonl", "").exits(2), "--answer-column");
    it.pipe("eval c.jsonl --check", "").exits(1);
    it.pipe("eval a.jsonl -o a", "").exits(0);
    it.pipe("eval b.jsonl -o b", "").exits(0);
    has(it.pipe("eval compare a b", "").exits(2), "another question or reference");
    has(it.env("BLOCKED_URLS", "x").pipe("eval a.jsonl -o a", "").exits(2), "BLOCKED_URLS");
}

#[test]
fn a_vote_under_a_judge_asks_for_a_short_answer() {
    let it = setup().file("d.jsonl", numbered(1));
    it.always(|_| say("Final answer: 0"));
    it.pipe("eval d.jsonl -o out --judge-model judge --vote 3", "").exits(0);
    has(&it.backend.requests()[0].to_string(), "`Final answer: ...`");
}

#[test]
fn judging_again_refuses_what_cannot_be_scored_and_heeds_no_stray_variable() {
    let it = setup().file("d.jsonl", json!({"question": "Capital?", "answer": "Paris"}).to_string());
    it.run("eval d.jsonl -o out", [say("Paris")]).exits(0);
    has(it.pipe("eval judge out --scorer numeric", "").exits(1), "nothing was changed");
    let it = it.env("SUMMARY_ENABLE", "false");
    it.pipe("eval judge out", "").exits(0);
    assert_eq!(records(&it, "out")[0]["class"], "correct");
}

#[test]
fn two_shards_cannot_share_a_results_file() {
    let it = setup().file("d.jsonl", numbered(8));
    it.backend.script([bash(&Nap::new().0)]);
    let shard = |number| format!("eval --dataset d.jsonl --ckpt ck --ckpt_file r.json --shards 2 --shard {number}");
    let mut first = it.program(&shard(1)).spawn().unwrap();
    eventually(|| it.backend.count() > 0);
    let second = it.pipe(&shard(2), "");
    first.kill().unwrap();
    first.wait().unwrap();
    has(second.exits(2), "--ckpt_file");
}
