use crate::support::*;

fn open() -> Step {
    call("TerminalStart", json!({}))
}

fn type_in(input: &str) -> Step {
    call("TerminalWrite", json!({"session_id": "t1", "input": input, "yield_time_ms": 0}))
}

fn terminal(tool: &str) -> Step {
    call(tool, json!({"session_id": "t1"}))
}

/// Waits until the terminal has made this file.
fn until(file: &str) -> Step {
    bash(&format!("until [ -e {file} ]; do sleep 0.02; done; sleep 0.1"))
}

#[test]
fn a_terminal_keeps_its_state_and_its_unread_output() {
    let results = start().results([
        call("TerminalStart", json!({"cols": 77})),
        type_in("x=6; cd $TMPDIR"),
        type_in("sleep 0.3; echo \"=$((x*7))=!a\tb\" $(stty size) ${PWD##*/} >/dev/tty; touch $OLDPWD/done"),
        until("done"),
        terminal("TerminalRead"),
        terminal("TerminalRead"),
        call("TerminalWrite", json!({"session_id": "t1", "input": "exit 3", "yield_time_ms": 30_000})),
    ]);
    has(&results[0], "session_id: t1\n");
    has(&results[4], "=42=!a\tb 30 77 tmp\n");
    assert_eq!(results[5], "status: running\nNo new output.");
    has(&results[6], "status: ended, exit_code: 3");
}

#[test]
fn colours_and_progress_bars_become_text() {
    let rhea = start();
    rhea.put("show", r"printf '\033[31mred\033[0m\n'; for n in $(seq 9000); do printf '\r\033[Kat %s' $n; done; printf '\nA 0\nB 0\n\033[2AA 1\nB 1\n'");
    let results =
        rhea.results([open(), type_in("sleep 0.3; bash show; touch done"), until("done"), terminal("TerminalRead")]);
    assert!(
        results[3].contains("red\n") && results[3].contains("at 9000\nA 1\nB 1\n") && results[3].len() < 200,
        "{}",
        results[3]
    );
    lacks(&results[3], "\x1b");
}

#[test]
fn clearing_the_screen_loses_nothing() {
    let wipe = r"sleep 0.3; echo A$((6*7)); printf '\033[H\033[2J\033[?1049hB%s\033[?1049l' 43; touch done";
    let results = start().results([open(), type_in(wipe), until("done"), terminal("TerminalRead")]);
    assert!(results[3].contains("A42") && results[3].contains("B43"), "{}", results[3]);
}

#[test]
fn a_flood_keeps_both_ends_and_a_way_back() {
    let results = start().results([
        open(),
        type_in("sleep 0.3; seq 300000; touch done"),
        until("done"),
        terminal("TerminalRead"),
        bash("grep -c '^[0-9]' $OUTPUTS/terminal_1.txt"),
    ]);
    assert!(results[3].contains("1\n2\n3\n") && results[3].contains("\n300000\n") && results[3].len() < 17_000);
    has(&results[4], "300000");
}

#[cfg(target_os = "linux")]
#[test]
fn interrupt_stops_the_program_and_kill_stops_every_job() {
    let (first, job) = (Nap::new(), Nap::new());
    let (run_first, run_job) = (type_in(&first.0), type_in(&format!("trap '' HUP; {} &", job.0)));
    let (first, job) = (std::sync::Arc::new(first), std::sync::Arc::new(job));
    let once = |nap: &std::sync::Arc<Nap>, running: bool, step: Step| {
        let nap = nap.clone();
        decide(move |_| (eventually(|| nap.is_running() == running), step.clone()).1)
    };
    let results = start().results([
        open(),
        run_first,
        once(&first, true, terminal("TerminalInterrupt")),
        once(&first, false, run_job),
        once(&job, true, terminal("TerminalKill")),
        once(&job, false, terminal("TerminalRead")),
    ]);
    results[2..]
        .iter()
        .zip(["running", "running", "ended", "TerminalStart"])
        .for_each(|(result, part)| has(result, part));
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_confined_and_belongs_to_one_run() {
    let (rhea, nap) = (setup().file("secret", "SECRET").start(), Nap::new());
    let results = rhea.results([
        open(),
        type_in(&format!("sleep 0.3; cat ../secret; touch done; {}", nap.0)),
        until("done"),
        terminal("TerminalRead"),
    ]);
    assert!(results[3].contains("Permission denied") && !nap.is_running(), "{}", results[3]);
    has(&rhea.result(terminal("TerminalRead")), "No terminal is open");
}
