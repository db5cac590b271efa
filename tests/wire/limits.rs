//! Limits that the docs state, at each and just past it, in a process that has 2 GiB. They are not all here: those
//! that a debug build is slow to reach, such as 100 megapixels and the ones of a gibibyte or more, are left out.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{files_api::upload, support::*};

const MIB: usize = 1 << 20;

const CAP: &str = "ulimit -d 2097152";

fn capped() -> Rhea {
    let rhea = setup().within(CAP).start();
    rhea.backend.script([say("x")]);
    rhea
}

fn capped_program(it: &Setup, arguments: &str) -> (i32, String) {
    program_within(it, CAP, arguments)
}

/// The exit code of a command other than `serve`, and all that it printed.
fn program_within(it: &Setup, cap: &str, arguments: &str) -> (i32, String) {
    let script = format!("{cap}; exec \"$0\" {arguments} 2>&1");
    let output = Command::new("bash")
        .args(["-c", &script, env!("CARGO_BIN_EXE_rhea")])
        .current_dir(&it.home)
        .env_clear()
        .envs(it.variables())
        .output()
        .unwrap();
    (output.status.code().unwrap_or(-1), String::from_utf8(output.stdout).unwrap())
}

/// A body at the limit is answered, and one past it gets `refusal`.
#[track_caller]
fn holds(rhea: &Rhea, limit: usize, refusal: u16, fields: impl Fn(usize) -> Value) {
    assert_eq!([limit, limit + 1].map(|size| rhea.post(fields(size)).status), [200, refusal]);
}

fn user(parts: Vec<Value>) -> Value {
    json!({"messages": [{"role": "user", "content": parts}]})
}

#[test]
fn counts_in_a_request() {
    let rhea = capped();
    let tool = |n| json!({"type": "function", "function": {"name": format!("f{n}")}});
    let file = json!({"type": "file", "file": {"filename": "a", "file_data": "YQ=="}});
    holds(&rhea, 128, 400, |count| json!({"tools": (0..count).map(tool).collect::<Vec<_>>()}));
    holds(&rhea, 64, 400, |count| json!({"stop": vec!["z"; count]}));
    holds(&rhea, 16, 400, |count| json!({"voting-rollouts": count}));
    holds(&rhea, 500, 400, |count| user(vec![file.clone(); count]));
    holds(&rhea, 100_000, 400, |count| {
        user(
            vec![json!({"type": "text", "text": ""}); count - 1]
                .into_iter()
                .chain([json!({"type": "text", "text": "a"})])
                .collect(),
        )
    });
    holds(&rhea, 100_000, 400, |count| {
        let messages = vec![json!({"role": "system", "content": ""}); count - 1];
        json!({"messages": messages.into_iter().chain([json!({"role": "user", "content": "a"})]).collect::<Vec<_>>()})
    });
    assert_eq!([10_000, 10_001].map(|limit| rhea.get(&format!("/v1/runs?limit={limit}")).status), [200, 400]);
}

#[test]
fn size_and_depth_of_free_json() {
    let rhea = capped();
    holds(&rhea, MIB, 400, |bytes| json!({"llm-extra-body": {"a": "x".repeat(bytes - r#"{"a":""}"#.len())}}));
    let nested = |levels: usize| {
        format!(
            r#"{{"messages":[{{"role":"user","content":"a"}}],"llm-extra-body":{{"a":{}{}}}}}"#,
            "[".repeat(levels - 1),
            "]".repeat(levels - 1)
        )
    };
    assert_eq!([126, 128, 100_000].map(|levels| rhea.send("POST", CHAT, &[], nested(levels)).status), [200, 400, 400]);
}

#[test]
fn bytes_of_a_request_an_image_and_an_upload() {
    let rhea = capped();
    let body = request(json!({})).to_string();
    assert_eq!(rhea.send("POST", CHAT, &[], body.clone() + &" ".repeat(100 * MIB - body.len())).status, 200);
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", rhea.port)).unwrap();
    let head = format!(
        "POST {CHAT} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        100 * MIB + 1
    );
    std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
    has(&rest_of(stream), "HTTP/1.1 413");

    holds(&rhea, 25 * MIB, 413, |bytes| {
        let mut png = std::io::Cursor::new(Vec::new());
        image::RgbImage::new(1, 1).write_to(&mut png, image::ImageFormat::Png).unwrap();
        png.get_mut().resize(bytes, 0);
        let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.get_ref()));
        user(vec![json!({"type": "image_url", "image_url": {"url": url}})])
    });
    assert_eq!([0, 1].map(|more| upload(&rhea, "", "a", &vec![b'x'; 100 * MIB + more]).status), [200, 413]);
}

#[test]
fn large_requests_are_refused_before_they_fill_the_memory() {
    let rhea = setup().within("ulimit -d 786432").flags("--max-concurrent-runs 1").start();
    rhea.backend.script([bash("sleep 600")]);
    let _working = rhea.open("", json!({}));
    eventually(|| rhea.backend.count() == 1);
    let statuses = |messages: Value| {
        let body = request(json!({"stream": true, "messages": messages}));
        let send = || {
            let (mut stream, mut status) = (rhea.open_route(CHAT, "", &body), [0; 12]);
            std::io::Read::read_exact(&mut stream, &mut status).unwrap();
            (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
        };
        let sent: Vec<_> =
            std::thread::scope(|scope| [(); 40].map(|()| scope.spawn(send)).map(|it| it.join().unwrap())).into();
        let count = |wanted: &str| sent.iter().filter(|(status, _)| status == wanted).count();
        [count("200"), count("429")]
    };
    let [admitted, refused] = statuses(json!([{"role": "user", "content": "x".repeat(20 * MIB)}]));
    assert!((1..5).contains(&admitted) && admitted + refused == 40);

    // These are small, and forty times as large once parsed.
    let function = json!({"name": "f", "arguments": json!({"a": vec![0; 300_000]}).to_string()});
    let [admitted, refused] = statuses(json!([
        {"role": "user", "content": "a"},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": "b"},
    ]));
    assert!(admitted < 5 && admitted + refused == 40);
}

#[test]
fn a_slow_body_holds_up_no_other() {
    let (rhea, body) = (capped(), request(json!({})).to_string() + &" ".repeat(60 * MIB));
    let mut slow = std::net::TcpStream::connect(("127.0.0.1", rhea.port)).unwrap();
    let start = format!("POST {CHAT} HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n800000\r\n");
    std::io::Write::write_all(&mut slow, (start + &" ".repeat(8 * MIB)).as_bytes()).unwrap();
    assert_eq!(rhea.send("POST", CHAT, &[], body).status, 200);
}

#[test]
fn the_longest_edge_of_an_image() {
    holds(&capped(), 1_000_000, 413, |width| {
        let mut png = std::io::Cursor::new(Vec::new());
        image::GrayImage::new(width as u32, 1).write_to(&mut png, image::ImageFormat::Png).unwrap();
        let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.get_ref()));
        user(vec![json!({"type": "image_url", "image_url": {"url": url}})])
    });
}

#[test]
fn commands_edits_and_terminals() {
    let rhea = capped();
    let failures =
        |steps: Vec<Step>| rhea.results(steps).iter().map(|result| result.starts_with("Error")).collect::<Vec<_>>();
    let command = |bytes: usize| bash(&format!("#{}", "x".repeat(bytes - 1)));
    assert_eq!(failures(vec![command(130_000), command(130_001)]), [false, true]);

    let edit = |path: &str| call("Edit", json!({"path": path, "patch": "@@ -1 +1 @@\n-a\n+b\n"}));
    for more in [0, 1] {
        rhea.put("wide", format!("a\n{}", "x".repeat(16 * MIB - 2 + more)));
        rhea.put("long", format!("a\n{}", "\n".repeat(999_999 + more)));
        assert_eq!(failures(vec![edit("wide"), edit("long")]), [more == 1; 2]);
    }

    let mut steps: Vec<_> = (0..17).map(|rows| call("TerminalStart", json!({"rows": 20 + rows}))).collect();
    let typing = |bytes: usize| {
        decide(move |request| {
            let id = regex::Regex::new(r"session_id\W+(\w+)").unwrap().captures(&texts(request, "tool")[0]).unwrap()[1]
                .to_owned();
            call("TerminalWrite", json!({"session_id": id, "input": "#".repeat(bytes)}))
        })
    };
    steps.extend([typing(4000), typing(4001)]);
    assert_eq!(failures(steps)[15..], [false, true, false, true]);
}

#[test]
fn calls_that_wait_for_their_results() {
    holds(&capped(), 1000, 400, |count| {
        let call = |n| json!({"id": format!("c{n}"), "type": "function", "function": {"name": "f", "arguments": "{}"}});
        let mut messages = vec![
            json!({"role": "user", "content": "a"}),
            json!({"role": "assistant", "tool_calls": (0..count).map(call).collect::<Vec<_>>()}),
        ];
        messages.extend((0..count).map(|n| json!({"role": "tool", "tool_call_id": format!("c{n}"), "content": "a"})));
        json!({"messages": messages})
    });
}

#[test]
fn values_in_the_arguments_of_calls() {
    holds(&capped(), 1_000_000, 400, |count| {
        let arguments = format!(r#"{{"a":"\",[","b":[0{}]}}"#, ",0".repeat(count - 3));
        let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": arguments}});
        json!({"messages": [
            {"role": "user", "content": "a"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "a"},
        ]})
    });
}

#[test]
fn the_oldest_change_gives_way_when_undo_is_full() {
    let rhea = setup().flags("--extra-tool str_replace_editor").within(CAP).start();
    let undo = |path: &str| call("str_replace_editor", json!({"command": "undo_edit", "path": path}));
    ["a", "b"].iter().for_each(|path| rhea.put(path, format!("old\n{}", "x".repeat(16 * MIB - 4))));
    rhea.put("c", "o");
    let change = |path| replace(path, "o", "O");
    let results = rhea.results([change("a"), change("b"), undo("a"), change("a"), change("c"), undo("a"), undo("b")]);
    results[..6].iter().for_each(|result| lacks(result, "Error"));
    has(&results[6], "no change to `b` left to undo");
}

#[test]
fn the_longest_line_that_grep_searches() {
    let rhea = capped();
    for (path, more) in [("at", 0), ("past", 1)] {
        rhea.put(path, format!("needle{}\nend\n", "x".repeat(32 * MIB - 6 + more)));
    }
    let results = rhea.results(
        [json!({"pattern": "^needle"}), json!({"pattern": "^needle", "path": "past"})].map(|it| call("Grep", it)),
    );
    has(&results[0], "at:1:");
    results.iter().for_each(|result| has(result, "`past`: it has a line of over 32 MiB"));
}

#[test]
fn long_output_of_a_command_and_of_a_run() {
    let rhea = capped();
    let print = |letter: usize, bytes: usize| bash(&format!("yes {letter}{} | head -c {bytes}", "x".repeat(999)));
    let results = rhea.results([print(0, 32 * MIB), print(1, 32 * MIB + 1)]);
    has(&results[0], "All of it is in $OUTPUTS");
    has(&results[1], "The start is in $OUTPUTS");

    for (more, way_back) in [(0, "All of it is in"), (1, "The start is in")] {
        let sizes = [32 * MIB; 7].into_iter().chain([31 * MIB, MIB + more, MIB]);
        let results = rhea.results(sizes.enumerate().map(|(n, bytes)| print(n, bytes)));
        has(&results[8], way_back);
        has(&results[9], "left out. For all of it, redirect the output to a file");
    }
}

#[test]
fn the_size_of_a_checked_file() {
    let it = setup();
    for (more, code) in [(0, 0), (1, 1)] {
        let solution = format!("{{ echo 7; yes '{}' | head -c {}; }} > a", " ".repeat(999), 64 * MIB - 2 + more);
        let check = json!({"check": "json_equals", "path": "a", "value": 7});
        write(&it.home.join("d.jsonl"), json!({"question": "q", "checks": [check], "solution": solution}).to_string());
        let (exit, said) = capped_program(&it, "eval d.jsonl --check");
        assert_eq!((exit, said.contains("at most 64 MiB")), (code, more == 1), "{said}");
    }
}

#[test]
fn a_given_file_may_be_larger_than_a_checked_one() {
    let check = json!({"check": "says", "values": [7]});
    let task = json!({"question": "q", "files": {"a": {"from": "big"}}, "checks": [check], "solution": "echo 7"});
    let it = setup().file("big", vec![0xFF; 64 * MIB + 1]).file("d.jsonl", task.to_string());
    has(&capped_program(&it, "eval d.jsonl --check").1, "0 flaw(s)");
}

#[test]
fn a_checked_file_of_many_small_parts_is_only_wrong() {
    let it = setup();
    for check in [
        json!({"check": "has_lines", "path": "a", "text": "0"}),
        json!({"check": "resembles", "path": "a", "text": "0"}),
        json!({"check": "json_equals", "path": "a", "value": [0]}),
    ] {
        let solution = format!("{{ printf [; yes 0, | head -c {}; }} > a", 64 * MIB - 1);
        write(&it.home.join("d.jsonl"), json!({"question": "q", "checks": [check], "solution": solution}).to_string());
        has(&capped_program(&it, "eval d.jsonl --check").1, "a has other ");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_dataset_is_held_in_memory_once() {
    let row = |n| format!("{{\"question\": \"q{n}\", \"answer\": \"a\", \"other\": \"{}\"}}\n", "x".repeat(MIB));
    let it = setup().file("d.jsonl", (0..128).map(row).collect::<String>());
    has(&program_within(&it, "ulimit -d 307200", "eval d.jsonl --check").1, "128 task(s)");
}

#[test]
fn the_files_of_a_paper() {
    let it = setup().file("p/main.tex", "\\documentclass{article}\\begin{document}Hi.\\end{document}");
    let add = |n: usize| drop(std::fs::File::create(it.home.join(format!("p/{n}"))).unwrap());
    (1..20_000).for_each(add);
    assert_eq!(capped_program(&it, "paper check p --offline").0, 0);
    add(0);
    has(&capped_program(&it, "paper check p --offline").1, "may have 20,000 files");
}

#[test]
fn the_size_of_a_document() {
    let rhea = capped();
    let results = [0, 1].map(|more| {
        let file = std::fs::File::create(rhea.work.join("a.pdf")).unwrap();
        let document = pdf(&[text_page("Still here")]);
        std::os::unix::fs::FileExt::write_all_at(&file, &document, 0).unwrap();
        file.set_len((200 * MIB + more) as u64).unwrap();
        rhea.result(call("ReadPDF", json!({"path": "a.pdf"})))
    });
    has(&results[0], "Still here");
    has(&results[1], "the limit is 200 MiB");
}
