use crate::support::*;

fn server(parent: &str) -> Rhea {
    let helper = "tools = ['Read', 'Bash', 'Delegate']\nprompt.role = 'You help.'\nsettings.temperature = 0.1";
    setup().file("helper.toml", helper).profile(&format!("delegate = 'helper.toml'\n{parent}")).start()
}

fn delegate() -> Step {
    call("Delegate", json!({"task": "Read a."}))
}

#[test]
fn a_helper_works_in_a_fresh_context_and_in_the_same_trace() {
    let rhea = server("");
    rhea.put("a", "alpha");
    let steps = [delegate(), call("Read", json!({"path": "a"})), delegate(), say("It says A."), say("done")];
    let reply = rhea.ask(steps, json!({"workspace-root": rhea.work}));
    assert_eq!((reply.text(), &reply.json["usage"]["completion_tokens"]), ("done", &json!(50)));

    let requests = rhea.backend.requests();
    let (helper, parent) = (&requests[3], &requests[4]);
    assert!(texts(helper, "system")[0].starts_with("You help.") && texts(helper, "user") == ["Read a."]);
    assert_eq!((tool_names(helper), &helper["temperature"]), (vec!["Read", "Bash"], &json!(0.1)));
    has(&texts(helper, "tool")[1], "There is no tool `Delegate`");
    assert_eq!((texts(parent, "tool"), &parent["temperature"]), (vec!["It says A.".to_owned()], &json!(0.6)));
    assert_eq!(crate::records::exported_requests(&rhea), requests);
    has(&rhea.printed("trace show last"), "  | result     alpha");
    lacks(&rhea.record("session_state"), "alpha");
}

#[test]
fn a_helper_spends_its_parents_budget_and_its_failure_is_a_result() {
    let rhea = server("settings.max_agent_rounds = 3");
    let reply = rhea.ask([delegate(), bash("echo 1"), bash("echo 2"), say("half"), say("best")], json!({}));
    assert_eq!((reply.text(), reply.ending().1), ("best", "round_limit"));
    assert_eq!(texts(&rhea.backend.requests()[4], "tool"), ["half\n[The helper reached the limit on rounds.]"]);
    has(&rhea.results([delegate(), error(400, "No.")])[0], "Error: The helper failed: the backend answered 400");
}

#[test]
fn leaving_cancels_the_helper_too() {
    let (rhea, nap) = (server(""), Nap::new());
    rhea.backend.script([delegate(), bash(&nap.0), say("x")]);
    let client = rhea.open("", json!({}));
    eventually(|| nap.is_running());
    drop(client);
    eventually(|| !nap.is_running() && rhea.trace().last().unwrap()["termination"] == "cancelled");
    assert_eq!(rhea.backend.count(), 2);
}
