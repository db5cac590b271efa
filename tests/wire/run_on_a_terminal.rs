//! `rhea run` on a real pseudo-terminal.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn a_chat_survives_a_question_and_an_interrupt() {
    let (it, nap, job) = (setup(), Nap::new(), Nap::new());
    it.backend.script([
        call("AskUser", json!({"question": "Which unit?", "context": "Both are used.\u{1b}]0;title\u{7}"})),
        bash(&format!("{} >/dev/null 2>&1 &", job.0)),
        say("In grams, then."),
        bash(&nap.0),
        say("Left alone."),
        say("Once more."),
    ]);
    let mut terminal = it.terminal("run Weigh it");
    terminal.after("? Which unit?", "grams\r");
    // Typed out of order, with a move to the line's start.
    terminal.after("In grams, then.", "it\x01Time \r");
    eventually(|| nap.is_running());
    terminal.press("\x03");
    terminal.after("cancelled", "Never mind\r");
    eventually(|| !nap.is_running());
    terminal.after("Left alone.", "\x1b[A\r");
    assert!(job.is_running());
    terminal.after("Once more.", "\x04");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(0));
    assert!(!job.is_running());

    let request = it.backend.requests().pop().unwrap();
    assert_eq!(texts(&request, "user"), ["Weigh it", "Time it", "Never mind", "Never mind"]);
    assert_eq!(texts(&request, "tool")[0], "grams");
    has(&texts(&request, "tool")[2], "Interrupted");
    lacks(&String::from_utf8_lossy(&terminal.bytes.lock().unwrap()), "\u{1b}]0;");
    let history = std::fs::read_to_string(it.home.join("rhea/history")).unwrap();
    has(&history, "Time it");
    lacks(&history, "grams");
}

#[test]
fn an_interrupt_at_a_question_ends_a_one_shot_run() {
    let it = setup();
    it.backend.script([call("AskUser", json!({"question": "Sure?"}))]);
    let mut terminal = it.terminal("run Go --no-chat");
    terminal.after("? Sure?", "\x03");
    assert_eq!(terminal.child.wait().unwrap().code(), Some(130));
}

#[test]
fn termination_at_the_prompt_gives_the_terminal_back() {
    let it = setup();
    let mut terminal = it.terminal("run");
    terminal.after("workspace: ", "half a line");
    assert!(terminal.is_raw());
    kill_process(Pid::from_child(&terminal.child), Signal::TERM).unwrap();
    terminal.child.wait().unwrap();
    assert!(!terminal.is_raw());
}
