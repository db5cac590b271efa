use crate::support::*;

fn glob(pattern: &str) -> Step {
    call("Glob", json!({"pattern": pattern}))
}

#[test]
fn notes_reminders_and_refusals_come_at_their_moments() {
    let rhea = setup()
        .profile(
            r#"
            [rule.note]
            on = "result"
            tool = "Bash"
            failed = true
            matches = "not found"
            say = "Use python3."
            [rule.no-deleting]
            on = "call"
            matches = '"command":"rm '
            say = "Keep {{files}}: {files}."
            [rule.two-globs]
            on = "call"
            tool = "Glob"
            after_calls = 2
            say = "Enough."
            [rule.reminder]
            on = "round"
            after_rounds = 2
            task = "do the"
            say = "Remember: {task}"
            [rule.another-task]
            on = "round"
            task = "poem"
            say = "Rhyme."
            "#,
        )
        .start();
    rhea.put("{task}", "");
    let three = ["a", "b", "c"].map(|pattern| ("Glob", json!({"pattern": pattern})));
    let results =
        rhea.results([bash("nosuch"), bash("echo not found"), call("shell", json!({"cmd": "rm *"})), calls(&three)]);
    assert!(results[0].ends_with("not found\n[Use python3.]"));
    lacks(&results[1], "python3");
    assert_eq!(results[2], "Error: Not run. Keep {files}: {task}.");
    assert_eq!((results[4].starts_with("No file"), results[5].as_str()), (true, "Error: Not run. Enough."));
    let reminded: Vec<_> = rhea.backend.requests().iter().map(|request| texts(request, "user").len()).collect();
    assert_eq!(reminded, [1, 1, 2, 2, 2]);
    assert_eq!(texts(&rhea.backend.requests()[2], "user")[1], "Remember: Do the task.");
    rhea.assert_requests_only_grow("messages");
}

#[test]
fn an_answer_goes_back_until_its_conditions_hold_or_the_rule_gives_up() {
    let rhea = setup()
        .profile(
            r#"
            rule.report = { on = "answer", missing_file = "report.md", say = "Write report.md.", times = 2, stop = true }
            rule.form = { on = "answer", lacks = "^answer:", called = ["Write"], not_called = ["Bash"], say = "Mind the form." }
            "#,
        )
        .start();
    let write = call("Write", json!({"path": "report.md", "content": "x"}));
    let reply = rhea.ask([say("a"), write, say("b"), say("c")], json!({}));
    assert_eq!((reply.text(), reply.ending()), ("c", ("stop", "result")));
    assert_eq!(texts(&rhea.backend.requests()[3], "user")[1..], ["Write report.md.", "Mind the form."]);

    let reply = rhea.ask([say("no")], json!({}));
    assert_eq!((reply.text(), reply.ending(), rhea.backend.count()), ("no", ("length", "rule_limit"), 3));
    has(&reply.json["rhea"]["warnings"].to_string(), "`report`");
}

#[test]
fn a_loop_cap_ends_with_a_last_answer() {
    for (profile, termination) in [
        (r#"rule.cap = { on = "round", after_calls = 2, stop = true }"#, "rule_limit"),
        (r#"rule.cap = { on = "result", after_calls = 2, stop = true }"#, "rule_limit"),
        ("settings.max_repeated_rounds = 1", "repeat_limit"),
    ] {
        let rhea = setup().profile(profile).start();
        let reply = rhea.ask([glob("*"), glob("*"), say("so far")], json!({}));
        assert_eq!((reply.text(), reply.ending().1), ("so far", termination));
        assert!(rhea.backend.requests()[2].get("tools").is_none());
    }
}

#[test]
fn a_rule_sees_each_line_of_a_command() {
    let rhea = setup().profile(r"rule.a = { on = 'call', matches = '\brm ', say = 'Keep it.' }").start();
    has(&rhea.result(bash("cd .\nrm x")), "Keep it.");
}

#[test]
fn no_repair_leads_round_a_rule() {
    let any_tool = setup().profile("rule.a = { on = 'call', matches = 'notes/', say = 'No.' }").start();
    any_tool.put("notes/a.txt", "PRIVATE");
    lacks(&any_tool.result(call("Read", json!({"path": "a.txt"}))), "PRIVATE");
    let rhea = setup().profile("rule.a = { on = 'call', tool = 'Read', matches = 'notes/', say = 'No.' }").start();
    rhea.put("notes/a.txt", "PRIVATE");
    let results =
        rhea.results([call("ReadPDF", json!({"path": "notes/a.txt"})), call("Read", json!({"path": "a.txt"}))]);
    results.iter().for_each(|result| lacks(result, "PRIVATE"));
    has(&results[0], "Use Read.");
}
