use crate::support::*;

fn server() -> Setup {
    setup().env("MODEL_NAME", "tiny-350m")
}

fn fenced(command: &str) -> Step {
    say(&format!("```bash\n{command}\n```\nOutput: made up"))
}

fn task(rhea: &Rhea, words: &str) -> Value {
    json!({"workspace-root": rhea.work, "messages": [{"role": "user", "content": words}]})
}

fn last_words(rhea: &Rhea) -> String {
    texts(&rhea.backend.requests().pop().unwrap(), "user").pop().unwrap()
}

#[test]
fn commands_travel_as_fenced_blocks_after_the_examples_that_suit_the_task() {
    let rhea = server().start();
    rhea.put("a.txt", "x\ny\n");
    let reply = rhea.ask([fenced("wc -l < a.txt"), say("2")], task(&rhea, "How many lines does a.txt have?"));
    assert_eq!((reply.text(), last_words(&rhea).as_str()), ("2", "Output: 2"));
    rhea.assert_requests_only_grow("messages");
    let first = &rhea.backend.requests()[0];
    assert!(first.get("tools").is_none() && first["temperature"] == 0.0);
    has(&texts(first, "assistant")[2], "```bash\nwc -l");
    lacks(&rhea.printed("trace show last"), "poem.txt");

    let shown = "Like this:\n```bash\ntouch b\n```";
    assert_eq!(rhea.ask([say(shown)], task(&rhea, "Show a command.")).text(), shown);
    for cut in ["```bash\ntouch b", "```bash\ncat > b <<'END'\nhalf\n```"] {
        rhea.ask([say(cut), fenced("true"), say("x")], task(&rhea, "Do it.")).text();
        assert!(!rhea.work.join("b").exists());
    }
    rhea.ask([say("```shell \ncat > b <<'END'\n```\nls\n```\nEND\n```"), say("x")], task(&rhea, "Do it.")).text();
    assert_eq!(rhea.read("b"), b"```\nls\n```\n");
}

#[test]
fn a_question_about_a_file_comes_with_the_lines_that_matter() {
    let rhea = server().start();
    rhea.put("deep/prices.csv", utf16("item,price\r\nrope,12\r\nnail,3\r\n"));
    rhea.put("app.ini", format!("[a]\nport = 1\n[mail]\nport = 2\nkey = {KEY}\n[z]\nport = 3\n"));
    rhea.put("bill.pdf", pdf(&[text_page("The total is 77 euros")]));
    rhea.put("huge.log", "a long line of the log\n".repeat(9000));
    rhea.put("t.txt", "t.txt: the code is 7");
    for (words, excerpt) in [
        ("What code has t.txt?", "t.txt:\nt.txt: the code is 7\n\n"),
        ("What is a nail in prices.csv?", "deep/prices.csv:\nitem,price\nnail,3\n\n"),
        ("Which port has mail (app.ini)?", "app.ini:\n[mail]\nport = 2\nkey = [redacted]\n\n"),
        ("What total does bill.pdf give?", "bill.pdf:\nThe total is 77 euros\n\n"),
        ("Who is in huge.log or my-app.ini?", ""),
    ] {
        rhea.ask([say("x")], task(&rhea, words)).text();
        assert_eq!(last_words(&rhea), format!("{excerpt}{words}"));
    }
}

#[test]
fn other_tools_and_native_calls_come_when_they_are_called_for() {
    let rhea = server().start();
    for (words, tools) in [("Read http://127.0.0.1:9/a", ["Bash", "WebFetch"]), ("Call Read on it.", ["Read", "Bash"])]
    {
        rhea.ask([say("x")], task(&rhea, words)).text();
        let sent = &rhea.backend.requests()[0];
        assert_eq!((tool_names(sent), texts(sent, "user").len()), (tools.to_vec(), 1));
    }
    let pinned = server().env("API_PROTOCOL", "chat").start();
    pinned.ask([say("x")], task(&pinned, "Delete a.txt.")).text();
    assert_eq!(pinned.backend.requests()[0]["messages"][2]["tool_calls"][0]["function"]["name"], "Bash");

    let no_shell = setup().profile("extends = 'small'\nremove_tools = ['Bash']").start();
    assert_eq!(no_shell.ask([fenced("touch b")], json!({})).text().lines().nth(1), Some("touch b"));
    assert!(tool_names(&no_shell.backend.requests()[0]).contains(&"Write"));
}

#[test]
fn files_are_guarded_and_a_failure_is_not_passed_off_as_success() {
    let rhea = server().start();
    rhea.put("a.txt", "kept\n");
    for (words, command) in [("Who is in a.txt?", "ps > a.txt"), ("Add milk to a.txt.", "echo milk > a.txt")] {
        rhea.ask([fenced(command), fenced("true"), say("x")], task(&rhea, words)).text();
        assert_eq!(rhea.read("a.txt"), b"kept\n");
    }
    for words in [
        "How would I delete a.txt?",
        "What command would delete a.txt?",
        "What is the command to delete a.txt?",
        "Explain how to delete a.txt",
        "Write a one-liner that deletes a.txt.",
        "Write a script that deletes a.txt, but do not run it.",
    ] {
        let reply = rhea.ask([fenced("rm a.txt"), say("Use rm a.txt.")], task(&rhea, words));
        assert_eq!((reply.ending().1, rhea.read("a.txt")), ("result", b"kept\n".to_vec()), "{words}");
    }
    rhea.ask(
        [fenced("rm a.txt"), fenced("echo 'rm a.txt' > b.sh"), say("Done.")],
        task(&rhea, "Write a script to delete a.txt."),
    );
    assert_eq!((rhea.read("a.txt"), rhea.read("b.sh")), (b"kept\n".to_vec(), b"rm a.txt\n".to_vec()));
    std::fs::remove_file(rhea.work.join("b.sh")).unwrap();
    let words = "Can you write a simple bash script that deletes a.txt?";
    rhea.ask([fenced("echo 'rm a.txt' > b.sh && bash b.sh"), fenced("true"), say("x")], task(&rhea, words));
    assert_eq!(rhea.read("a.txt"), b"kept\n");
    for words in ["Make run.sh executable and delete b.log", "Delete b.log and tell me what command you used."] {
        rhea.put("b.log", "");
        rhea.ask([fenced("rm b.log"), say("Done.")], task(&rhea, words));
        assert!(!rhea.work.join("b.log").exists(), "{words}");
    }
    rhea.ask([fenced("echo ls > a.sh; rm a.sh"), say("Done.")], task(&rhea, "Write a script, but do not run it."));
    lacks(&texts(rhea.backend.requests().last().unwrap(), "user").concat(), "only wants to see");
    let reply = rhea.ask([fenced("cp no b"), say("Done.")], task(&rhea, "Copy it."));
    has(&last_words(&rhea), "The files are: a.txt.");
    assert_eq!(reply.ending(), ("length", "rule_limit"));
    for (words, command) in
        [("Is zebra in it?", "grep zebra a.txt"), ("Sort a.txt into c.txt, which is new.", "sort a.txt > c.txt")]
    {
        assert_eq!(rhea.ask([fenced(command), say("No.")], task(&rhea, words)).ending(), ("stop", "result"));
    }
}
