//! Several rollouts of one run.

use std::fs;

use crate::support::*;

/// Rollout `n` runs the nth command and gives the nth answer. They are told apart by their seeds.
fn rollouts(plans: &'static [(&str, &str)], verdict: &'static str) -> Vec<Step> {
    let step = move |request: &Value| match plans[request["seed"].as_u64().unwrap() as usize] {
        _ if request.get("tools").is_none() => say(verdict),
        (_, "fail") => error(401, "no"),
        (command, _) if texts(request, "tool").len() == texts(request, "user").len() - 1 => bash(command),
        (_, answer) => say(answer),
    };
    (0..40).map(|_| decide(step)).collect()
}

#[test]
fn the_winners_changes_alone_reach_the_workspace() {
    let rhea = start();
    ["keep", "gone/file", "edited", "swapped/file"].iter().for_each(|name| rhea.put(name, "old"));
    const WIN: &str = "test ! -e loser && rm -r gone swapped; echo new > edited; echo file > swapped; mkdir -p a/b; ln -s $PWD/keep a/link; chmod +x edited";
    let plans = &[
        ("echo x > loser; rm keep", "41"),
        (WIN, "Final answer: 42"),
        ("true", "fail"),
        (WIN, "42.0"),
        ("touch scratch", "42"),
    ];
    let reply = rhea.ask(rollouts(plans, ""), json!({"voting-rollouts": 5, "seed": 0, "workspace-root": rhea.work}));
    assert_eq!(
        (reply.text(), &reply.json["rhea"]["warnings"]),
        ("Final answer: 42", &json!(["1 of 5 rollouts failed"]))
    );
    let mut names: Vec<_> = fs::read_dir(&rhea.work).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["a", "edited", "keep", "swapped"]);
    assert_eq!([rhea.read("edited"), rhea.read("swapped"), rhea.read("a/link")], [&b"new\n"[..], b"file\n", b"old"]);
    let run = &rhea.runs()[0];
    assert_eq!(fs::read_dir(run.join("agent_trace/rollouts")).unwrap().count(), 5);
    assert!(!run.join("rollout_workspaces").exists());

    // The winner's steps are the run's own, and it can be continued.
    rhea.respond([say("More.")], json!({"previous_response_id": reply.id()})).output_text();
    has(&rhea.backend.requests()[0].to_string(), "echo new > edited");
}

#[test]
fn one_slot_is_enough_and_a_majority_ends_the_vote() {
    let rhea =
        setup().flags("--max-concurrent-runs 1").profile("settings = { voting_rollouts = 5, temperature = 0 }").start();
    let reply = rhea
        .ask((0..5).map(|_| say("Same.").counting(json!({"prompt_tokens": 2000, "completion_tokens": 1}))), json!({}));
    assert_eq!((reply.text(), &reply.json["usage"]["completion_tokens"]), ("Same.", &json!(3)));
    assert_eq!(
        rhea.backend.requests().iter().map(|it| it["temperature"].as_f64().unwrap()).collect::<Vec<_>>(),
        [0.0, 0.6, 0.6]
    );
    has(rhea.post(json!({"voting-rollouts": 17})).error(400), "from 1 to 16");
}

#[test]
fn a_verifier_can_overrule_the_vote() {
    let (rhea, plans) = (start(), &[("true", "A"), ("true", "A"), ("true", "B")]);
    let fields = json!({"voting-rollouts": 3, "voting-method": "verifier", "seed": 0});
    assert_eq!(rhea.ask(rollouts(plans, r#"So: {"best": 3}"#), fields.clone()).text(), "B");
    let undecided = rhea.ask(rollouts(plans, r#"{"best": 4}"#), fields);
    assert_eq!(undecided.text(), "A");
    has(&undecided.json["rhea"]["warnings"].to_string(), "settled by vote");
}

#[test]
fn a_file_that_the_user_changed_meanwhile_is_not_overwritten() {
    let rhea = setup().flags("--max-concurrent-runs 1").start();
    rhea.put("notes", "old");
    let notes = rhea.work.join("notes");
    let meddling = decide(move |_| {
        write(&notes, "the user's");
        say("Done.")
    });
    let reply = rhea.ask(
        [bash("echo agent > notes"), meddling, error(401, "no")],
        json!({"voting-rollouts": 2, "workspace-root": rhea.work}),
    );
    let warning = reply.json["rhea"]["warnings"][1].as_str().unwrap();
    assert_eq!([rhea.read("notes"), rhea.read(warning.rsplit(' ').next().unwrap())], [&b"the user's"[..], b"agent\n"]);
}

#[test]
fn the_terminal_votes_too() {
    let it = setup().env("VOTING_ROLLOUTS", "3");
    it.always(|request| if texts(request, "tool").is_empty() { bash("echo x >> log") } else { say("Logged.") });
    has(it.pipe("run Log", "").exits(0), "● Bash echo x >> log");
    assert_eq!((fs::read(it.home.join("workspace/log")).unwrap(), it.backend.count()), (b"x\n".to_vec(), 6));
}

#[test]
fn a_copy_that_keeps_its_date_and_a_folders_mode_are_changes_too() {
    let rhea = start();
    for name in ["a", "b", "old/file"] {
        rhea.put(name, name);
        fs::File::open(rhea.work.join(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let plans = &[("cp -p b a; mkdir -m700 new; chmod 700 old", "Done."); 2];
    rhea.ask(rollouts(plans, ""), json!({"voting-rollouts": 2, "seed": 0, "workspace-root": rhea.work})).text();
    let mode = |name| std::os::unix::fs::MetadataExt::mode(&rhea.work.join(name).metadata().unwrap()) & 0o777;
    assert_eq!((rhea.read("a"), mode("new"), mode("old")), (b"b".to_vec(), 0o700, 0o700));
}

#[test]
fn a_path_that_a_rollout_wrote_down_leads_to_the_real_workspace() {
    let rhea = start();
    let steps = rollouts(
        &[("pwd > here; chmod 444 here; (seq 300000; pwd) > long", "x"), ("pwd > here; (seq 300000; pwd) > long", "x")],
        "",
    );
    rhea.ask(steps, json!({"voting-rollouts": 2, "seed": 0, "workspace-root": rhea.work})).text();
    assert_eq!(rhea.read("here"), format!("{}\n", rhea.work.display()).as_bytes());
    assert!(rhea.read("long").ends_with(&rhea.read("here")));
}

#[test]
fn a_tool_that_the_client_withheld_stays_withheld() {
    let rhea = start();
    let tools = json!([{"type": "function", "function": {"name": "Bash"}}]);
    rhea.ask([say("x")], json!({"voting-rollouts": 2, "tools": tools, "tool_choice": "none"})).text();
    assert!(!tool_names(&rhea.backend.requests()[0]).contains(&"Bash"));
}

#[test]
fn the_real_workspaces_path_works_in_a_rollout_and_does_not_split_the_vote() {
    let rhea = setup().flags("--max-concurrent-runs 1").start();
    let work = rhea.work.display();
    let script = format!("pwd > {work}/log # not {work}2");
    rhea.put("script", &script);
    rhea.backend.script([decide(|request| match texts(request, "tool").is_empty() {
        true => bash(&format!("sh {}", question(request))),
        false => say("x"),
    })]);
    let task = json!([{"role": "user", "content": format!("{work}/script")}]);
    rhea.post(json!({"messages": task, "voting-rollouts": 5, "workspace-root": rhea.work})).text();
    assert_eq!([rhea.read("log"), rhea.read("script")], [format!("{work}\n").into_bytes(), script.into_bytes()]);
    assert_eq!(rhea.backend.count(), 6);
}

#[test]
fn a_workspace_that_is_too_large_to_copy_is_the_requests_fault() {
    let rhea = start();
    fs::File::create(rhea.work.join("sparse")).unwrap().set_len((1 << 30) + 1).unwrap();
    let reply = rhea.ask([say("x")], json!({"voting-rollouts": 3, "workspace-root": rhea.work}));
    has(reply.error(400), "over 1 GiB");
    assert_eq!((reply.ending().1, rhea.backend.count()), ("workspace_too_large", 0));
}

#[test]
fn the_verifier_sees_what_was_asked_and_how_each_answer_ends() {
    let rhea = start();
    let messages = [("system", "In kilograms."), ("user", "Weight?"), ("assistant", "Shall I?"), ("user", "Yes.")]
        .map(|(role, content)| json!({"role": role, "content": content}));
    let steps = [1, 2].map(|n| say(&format!("{} Final answer: {n}", "So. ".repeat(2000))));
    let fields = json!({"messages": messages, "voting-rollouts": 2, "voting-method": "verifier"});
    rhea.ask(steps.into_iter().chain([say(r#"{"best": 2}"#)]), fields).text();
    let seen = question(&rhea.backend.requests().pop().unwrap());
    ["In kilograms.", "Weight?", "Final answer: 1", "Final answer: 2"].iter().for_each(|part| has(&seen, part));
}
