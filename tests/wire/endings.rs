use std::fs;

use rustix::process::Signal;

use crate::support::*;

/// A run that notes each start in `log`, and waits for the file `go`.
pub fn gated(rhea: &Rhea) -> Value {
    let work = call("Bash", json!({"command": "echo x >> log; until [ -e go ]; do sleep 0.02; done", "timeout": 60}));
    rhea.backend
        .script([decide(move |request| if texts(request, "tool").is_empty() { work.clone() } else { say("done") })]);
    json!({"workspace-root": rhea.work})
}

pub fn starts(rhea: &Rhea) -> usize {
    fs::read_to_string(rhea.work.join("log")).unwrap_or_default().lines().count()
}

fn sdk(count: u32, key: &str) -> String {
    format!("x-stainless-retry-count: {count}\r\nauthorization: Bearer {key}\r\n")
}

#[test]
fn a_marked_resend_takes_over_the_abandoned_run() {
    let rhea = start();
    let fields = gated(&rhea);
    let first = rhea.open(&sdk(0, "a"), fields.clone());
    eventually(|| starts(&rhea) == 1);
    drop(first);
    let second = rhea.open(&sdk(1, "a"), fields);
    std::thread::sleep(std::time::Duration::from_secs(1));
    rhea.put("go", "");
    has(&rest_of(second), "\"content\":\"done\"");
    assert_eq!((starts(&rhea), rhea.runs().len()), (1, 1));
}

#[test]
fn other_requests_stay_independent_and_the_grace_ends() {
    let rhea = start();
    let fields = gated(&rhea);
    let first = rhea.open(&sdk(0, "a"), fields.clone());
    eventually(|| starts(&rhea) == 1);
    let abandoned = format!("/v1/runs/{}", rhea.get("/v1/runs").json["first_id"].as_str().unwrap());
    drop(first);
    let other_body = json!({"workspace-root": rhea.work, "seed": 1});
    let _others =
        [rhea.open(&sdk(0, "a"), fields.clone()), rhea.open(&sdk(1, "b"), fields), rhea.open(&sdk(1, "a"), other_body)];
    eventually(|| starts(&rhea) == 4);
    eventually(|| rhea.get(&abandoned).json["status"] == "cancelled");
}

#[test]
fn a_full_queue_gets_429_and_a_place_is_freed_by_leaving() {
    let rhea = setup().flags("--max-concurrent-runs 1 --max-queued-runs 1").start();
    let fields = gated(&rhea);
    let _working = rhea.open("", fields.clone());
    eventually(|| starts(&rhea) == 1);
    let queue = || {
        let (stream, mut status) = (rhea.open("", json!({"stream": true})), [0; 12]);
        stream.peek(&mut status).unwrap();
        status.ends_with(b"200").then_some(stream)
    };
    let waiting = queue().unwrap();
    let refused = rhea.post(fields);
    assert!(refused.error(429).contains("waiting") && refused.headers.contains_key("retry-after"));
    drop(waiting);
    eventually(|| queue().is_some());
    assert_eq!(rhea.runs().len(), 1);
}

#[test]
fn sigterm_lets_working_runs_end_and_turns_the_waiting_away() {
    let mut rhea = setup().flags("--max-concurrent-runs 1").start();
    let working = rhea.open("", gated(&rhea));
    eventually(|| starts(&rhea) == 1);
    let waiting = rhea.open("", json!({"stream": true}));
    waiting.peek(&mut [0]).unwrap();
    rhea.signal(Signal::TERM);
    has(&rest_of(waiting), "had not begun");
    rhea.put("go", "");
    has(&rest_of(working), "\"content\":\"done\"");
    assert!(rhea.process.wait().unwrap().success());
}

#[test]
fn a_resend_gets_its_answer_during_the_drain() {
    let rhea = start();
    let fields = gated(&rhea);
    let first = rhea.open(&sdk(0, "a"), fields.clone());
    eventually(|| starts(&rhea) == 1);
    rhea.signal(Signal::TERM);
    eventually(|| rhea.get("/v1/health").status == 503);
    has(rhea.post(json!({})).error(503), "stopping");
    drop(first);
    let second = rhea.open(&sdk(1, "a"), fields);
    std::thread::sleep(std::time::Duration::from_millis(300));
    rhea.put("go", "");
    has(&rest_of(second), "\"content\":\"done\"");
}

#[test]
fn after_the_drain_or_at_ctrl_c_runs_are_cancelled() {
    for (signal, flags) in [(Signal::TERM, "--drain-seconds 1"), (Signal::INT, "--drain-seconds 600")] {
        let (mut rhea, nap) = (setup().flags(flags).start(), Nap::new());
        rhea.backend.script([bash(&nap.0)]);
        let client = rhea.open("", json!({}));
        eventually(|| nap.is_running());
        rhea.signal(signal);
        has(&rest_of(client), "HTTP/1.1 503");
        assert!(rhea.process.wait().unwrap().success() && !nap.is_running());
        assert_eq!(rhea.trace().last().unwrap()["termination"], "cancelled");
    }
}

#[test]
fn a_trace_that_cannot_be_written_fails_only_its_run() {
    let rhea = setup().within("trap '' XFSZ; ulimit -f 64").start();
    let too_much = call("Write", json!({"path": "a", "content": "x"})).with("content", &"x".repeat(100_000));
    has(
        rhea.ask([too_much, say("x")], json!({"workspace-root": rhea.work})).error(500),
        "the trace could not be written",
    );
    has(&rhea.printed("trace show last"), "Do the task.");
    assert!(!rhea.work.join("a").exists() && rhea.ask([say("x")], json!({})).text() == "x");
}

#[cfg(target_os = "linux")]
#[test]
fn commands_are_bounded_and_are_the_first_to_be_killed() {
    let rhea = setup().flags("--command-memory 200 --command-processes 50").start();
    let results = rhea.results([
        bash("python3 -c 'bytearray(300 << 20)'"),
        bash("python3 -c 'import mmap; mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)' && cat /proc/self/oom_score_adj"),
        bash("ulimit -u"),
    ]);
    has(&results[0], "--command-memory");
    assert_eq!(results[1], "exit_code: 0\nstdout:\n1000\n");
    let own = rustix::process::getrlimit(rustix::process::Resource::Nproc).current.unwrap_or(u64::MAX);
    assert!((50..own).contains(&results[2].lines().last().unwrap().parse().unwrap()));
}

#[test]
fn a_log_that_nobody_reads_stops_neither_runs_nor_the_end() {
    use std::io::{BufRead, BufReader};

    let it = setup().env("DEBUG_AGENT", "true");
    it.always(|_| say(&"word ".repeat(50)));
    let mut server = it.program("serve --port 0").spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = log.find_map(|line| Some(line.strip_prefix("rhea: listening on ")?.to_owned())).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    // A pipe holds 64 KiB, and each run logs over one.
    let answered = (0..150).all(|_| {
        let reply = client.post(format!("{url}/chat/completions")).json(&request(json!({}))).send();
        reply.is_ok_and(|reply| reply.status() == 200)
    });
    let signal = if answered { rustix::process::Signal::TERM } else { rustix::process::Signal::KILL };
    rustix::process::kill_process(rustix::process::Pid::from_child(&server), signal).unwrap();
    assert!(server.wait().unwrap().success() && answered);
}
