use crate::support::*;

#[test]
fn a_result_has_the_exit_code_and_both_streams() {
    let rhea = start();
    rhea.put("sub/a", "");
    let results = rhea.results([
        bash("echo out; echo err >/dev/stderr; cat; exit 3"),
        call("Bash", json!({"command": "ls", "workdir": "sub"})),
        call("Bash", json!({"command": "ls", "workdir": ".."})),
        bash("yes 'a line that repeats' | head -n 500"),
        bash("kill -SEGV $$"),
    ]);
    assert_eq!(results[..2], ["exit_code: 3\nstdout:\nout\nstderr:\nerr\n", "exit_code: 0\nstdout:\na\n"]);
    has(&results[2], "outside the workspace");
    assert_eq!(results[3], "exit_code: 0\nstdout:\na line that repeats\n[the line above, 499 more times]\n");
    has(&results[4], "exit_code: 139");
}

#[test]
fn long_output_shows_both_ends_and_keeps_the_rest_outside_the_workspace() {
    let rhea = start();
    let results = rhea.results([
        call("Bash", json!({"command": "seq 100000; echo oops >&2", "max_output_chars": 200})),
        call("Read", json!({"path": "$OUTPUTS/stdout_1.txt", "start_line": 54321, "end_line": 54321})),
        bash("seq 100000 | cmp - $OUTPUTS/stdout_1.txt && ls -A | wc -l && rm $OUTPUTS/*"),
    ]);
    ["stdout:\n1\n2\n", "All of it is in $OUTPUTS/stdout_1.txt", "\n100000\nstderr:\noops"]
        .iter()
        .for_each(|part| has(&results[0], part));
    assert!(results[0].len() < 400 && results[1].starts_with("54321\n"), "{results:?}");
    assert!(
        results[2].starts_with("exit_code: 1\nstdout:\n") && results[2].contains("0\nstderr:\nrm:"),
        "{}",
        results[2]
    );
}

#[test]
fn a_timeout_keeps_the_output_and_kills_the_group() {
    let (rhea, nap) = (start(), Nap::new());
    let command = format!("echo early; timeout 100 {} | cat", nap.0);
    let gone = decide(move |_| (eventually(|| !nap.is_running()), bash("true")).1);
    let results = rhea.results([call("Bash", json!({"command": command, "timeout": 1})), gone]);
    assert!(results[0].starts_with("exit_code: 124") && results[0].contains("early"), "{}", results[0]);
}

#[test]
fn background_jobs_outlive_their_command_and_can_be_stopped() {
    let rhea = start();
    let results = rhea.results([
        bash("(until [ -e go ]; do sleep 0.05; done; echo later; sleep 50) & echo $! > pid"),
        bash("touch go; until grep later $OUTPUTS/background_1.txt; do sleep 0.05; done; kill $(cat pid)"),
    ]);
    has(&results[0], "$OUTPUTS/background_1.txt");
    assert_eq!(results[1], "exit_code: 0\nstdout:\nlater\n");
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_outlives_the_run() {
    let (rhea, job, daemon) = (start(), Nap::new(), Nap::new());
    let result = rhea.result(bash(&format!(
        "{} & (setsid {} >/dev/null 2>&1 &); mkdir -m 500 ~/locked; echo $TMPDIR",
        job.0, daemon.0
    )));
    assert!(!job.is_running() && !daemon.is_running());
    let temp = std::path::Path::new(result.lines().nth(2).unwrap());
    assert!(temp.ends_with("tmp") && !temp.parent().unwrap().exists());
}

#[test]
fn a_command_that_kills_its_parent_costs_only_that_command() {
    let results = start().results([bash("echo kept > ~/note; kill -9 $PPID; sleep 50"), bash("cat ~/note")]);
    assert!(results[0].contains("killed its own sandbox") && results[1].contains("kept"), "{results:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_nursery_is_replaced_if_it_dies_and_ends_with_the_server() {
    let mut rhea = start();
    let is_alive = |pid: &str| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty());
    let nursery = |rhea: &Rhea| {
        let result = rhea.result(bash("up() { awk '/^PPid/ { print $2 }' /proc/$1/status; }; up $(up $PPID)"));
        result.lines().last().unwrap().to_owned()
    };
    let first = nursery(&rhea);
    assert_eq!(nursery(&rhea), first);
    has(&std::fs::read_to_string(format!("/proc/{first}/status")).unwrap(), &format!("PPid:\t{}\n", rhea.process.id()));
    let pid = rustix::process::Pid::from_raw(first.parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    let second = nursery(&rhea);
    assert!(second != first && is_alive(&second));
    rhea.process.kill().unwrap();
    eventually(|| !is_alive(&second));
}

#[test]
fn a_client_that_leaves_cancels_its_run() {
    for stream in [false, true] {
        let (rhea, nap) = (start(), Nap::new());
        rhea.backend.script([bash(&nap.0), say("x")]);
        let client = rhea.open("", json!({"stream": stream}));
        eventually(|| nap.is_running());
        drop(client);
        eventually(|| rhea.record("trace_").contains("\"termination\":\"cancelled\""));
        assert!(!nap.is_running() && rhea.backend.count() == 1);
    }
}

#[test]
fn a_killed_server_leaves_a_trace_and_no_child() {
    let (mut rhea, nap) = (start(), Nap::new());
    rhea.backend.script([bash("echo FIRST"), bash(&format!("kill -STOP $PPID; {}; true", nap.0))]);
    let _client = rhea.open("", json!({}));
    eventually(|| nap.is_running());
    has(&rhea.printed("trace show last"), "running;");
    rhea.process.kill().unwrap();
    eventually(|| !nap.is_running());
    ["FIRST", &nap.0, "interrupted;"].iter().for_each(|part| has(&rhea.printed("trace show last"), part));
    assert_eq!(serde_json::from_str::<Value>(&rhea.record("session_state")).unwrap()["turn_index"], 2);
}

#[test]
fn a_progress_bar_shows_its_last_state_and_rows_that_end_in_returns_stay() {
    let result = start()
        .result(bash(r"for n in 1 2 3; do printf '\r%s0%%|#|' $n; done; printf '\n\033[31ma,1 (5%%)\033[0m\rb,2\r'"));
    has(&result, "\r30%|#|\na,1 (5%)\rb,2");
    lacks(&result, "20%");
}
