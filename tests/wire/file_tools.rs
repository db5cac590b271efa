use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

fn read(path: &str) -> Step {
    call("Read", json!({"path": path}))
}

#[test]
fn read_decodes_or_names_the_cause() {
    let rhea = start();
    let files: [(&[u8], &str); 7] = [
        ("\u{FEFF}café\r\nau lait".as_bytes(), "café\nau lait\n"),
        (&utf16("café\r\nau lait\r\n"), "café\nau lait\n"),
        (b"caf\xe9", "not UTF-8"),
        (b"", "empty"),
        (b"%PDF-1.7", "PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0", "ReadImage"),
        (b"a\0b\0", "binary"),
    ];
    for (content, expected) in files {
        rhea.put("f", content);
        let result = rhea.result(read("f"));
        has(&result, expected);
        lacks(&result, "\u{FEFF}");
    }
    has(&rhea.result(read(".")), "is a folder, not a file. The workspace has: f");
    has(&rhea.results([bash("mkfifo pipe"), read("pipe")])[1], "not a regular file");
}

#[test]
fn read_pages_with_a_way_on() {
    let rhea = start();
    rhea.put("f", "one\ntwo\nthree\nééééééééé\n");
    for (window, expected) in [
        (json!({"start_line": 2, "end_line": 3}), "two\nthree\n[The file goes on after line 3.]"),
        (json!({"max_chars": 9}), "one\ntwo\n[Lines 1-2 shown. Go on with start_line=3.]"),
        (json!({"start_line": 4, "end_line": -1}), "ééééééééé\n"),
        (
            json!({"start_line": 4, "max_chars": 2}),
            "éé\n[Line 4 is cut after 2 characters. Raise max_chars or use a command, or go on with start_line=5.]",
        ),
        (json!({"start_line": 9}), "[The file ends at line 4.]"),
    ] {
        let mut arguments = window;
        arguments["path"] = "f".into();
        assert_eq!(rhea.result(call("Read", arguments)), expected);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_tool_holds_a_huge_file() {
    let rhea = start();
    rhea.put("big", [&b"first\n"[..], &vec![b'x'; 200 << 20], b"\nlast\n"].concat());
    let results = rhea.results([
        call("Read", json!({"path": "big", "start_line": 2})),
        call("Read", json!({"path": "big", "start_line": 3})),
        call("Grep", json!({"pattern": "last"})),
        call("Edit", json!({"path": "big", "patch": "@@\n-first\n+1"})),
        bash("cat big"),
    ]);
    results
        .iter()
        .zip(["is cut", "last", "could not be searched", "too large", "last"])
        .for_each(|(result, part)| has(result, part));
    assert!(rhea.peak_mib() < 150, "{}", rhea.peak_mib());
}

#[test]
fn write_makes_folders_and_overwrites_only_when_told() {
    let rhea = start();
    let write =
        |content, overwrite| call("Write", json!({"path": "a/b/c.txt", "content": content, "overwrite": overwrite}));
    has(&rhea.results([write("one", false), write("two", false)])[1], "overwrite");
    assert_eq!(rhea.read("a/b/c.txt"), b"one");
    rhea.results([write("three", true)]);
    assert_eq!((rhea.read("a/b/c.txt"), fs::read_dir(rhea.work.join("a/b")).unwrap().count()), (b"three".to_vec(), 1));
}

#[test]
fn edit_keeps_every_other_byte() {
    let rhea = start();
    let patch = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+B\n";
    let cases: [(&[u8], &str, &[u8]); 20] = [
        (b"\xef\xbb\xbfa\r\nb\r\nc\n", patch, b"\xef\xbb\xbfa\r\nB\r\nc\n"),
        (b"a  \nb\ncaf\xe9", patch, b"a  \nB\ncaf\xe9"),
        (&utf16("a\r\nb\r\né"), patch, &utf16("a\r\nB\r\né")),
        (b"a\nb", patch, b"a\nB"),
        (b"a\nb", "@@ -2 +2 @@\n-b\n\\ No newline at end of file\n+b\n", b"a\nb\n"),
        (b"x\n1\nx\n", "@@ -3 +3 @@\n-x\n+y", b"x\n1\ny\n"),
        (b"a\n\nb\n", "@@ -40,9 +40,9 @@\n a\n\n-b\n+B\n\n", b"a\n\nB\n"),
        (b"a\n-- old\n", "```diff\n@@\n a\n--- old\n```", b"a\n"),
        (b"a\n", "@@ -1,0 +2 @@\n+b\n@@ -0,0 +1 @@\n+top\n", b"top\na\nb\n"),
        (b"a\nb\nc\n", "*** Begin Patch\n*** Update File: f\n-a\n+A\n@@\n-c\n+C\n*** End Patch", b"A\nb\nC\n"),
        (b"a\nb\n", "--- f\n+++ f\n-b\n+B", b"a\nB\n"),
        (
            b"def go:\n x\nasync def g:\n x\nasync def h:\n x\n",
            "@@ def g\n- x\n+ y",
            b"def go:\n x\nasync def g:\n y\nasync def h:\n x\n",
        ),
        (b"x\n# B\nx\n", "@@ # B\n-x\n+y", b"x\n# B\ny\n"),
        (b"class A {\n a\npublic:\n x\n", "@@ class A {\n- x\n+ y", b"class A {\n a\npublic:\n y\n"),
        (b"[a]\nx\n[b]\nx\n", "@@ [a]\n-x\n+y", b"[a]\ny\n[b]\nx\n"),
        (b"", "+++ b/f\n@@ -0,0 +1 @@\n+a", b"a\n"),
        (b"a\n", "    Why\n---\n f | 2\ndiff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b", b"b\n"),
        (b"A\n f:\n  x\nB\n f:\n  x\n", "@@ B\n@@ f:\n-  x\n+  y", b"A\n f:\n  x\nB\n f:\n  y\n"),
        (b"a\nb\n...", "@@ ... @@\n-a\n+A\n@@ b\n-b\n+B", b"A\nB\n..."),
        (b"", "@@ -0,0 +1 @@\n+a\n", b"a\n"),
    ];
    for (before, patch, after) in cases {
        rhea.put("f", before);
        fs::set_permissions(rhea.work.join("f"), fs::Permissions::from_mode(0o750)).unwrap();
        has(&rhea.result(call("Edit", json!({"path": "f", "patch": patch}))), "Edited f");
        assert_eq!(rhea.read("f"), after, "{patch}");
        assert_eq!(fs::metadata(rhea.work.join("f")).unwrap().permissions().mode() & 0o777, 0o750);
    }
}

#[test]
fn a_doubtful_edit_changes_nothing() {
    let rhea = start();
    rhea.put("f", b"x\n1\nx\n\xe9\n");
    for (patch, cause) in [
        ("@@ -1 +1 @@\n-x\n+y\n@@ -2 +2 @@\n-absent\n+z", "Hunk 2 does not match: the file has no line `absent`"),
        ("@@ -9 +9 @@\n-x\n+y", "matches at lines 1, 3"),
        ("@@\n+y", "does not say where"),
        ("-absent\n+y\n@@\n-1\n+2", "Hunk 1 does not match"),
        ("@@ x\n-x\n+y", "matches at lines 1, 3"),
        ("--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+y", "only changes lines"),
        ("*** Move to: g\n@@\n-1\n+2", "only changes lines"),
        ("@@\n-1\n+é", "not valid UTF-8"),
        ("@@\n1\n+y", "has no mark"),
        ("replace x with y", "changes nothing"),
    ] {
        has(&rhea.result(call("Edit", json!({"path": "f", "patch": patch}))), cause);
        assert_eq!(rhea.read("f"), b"x\n1\nx\n\xe9\n");
    }
    rhea.put("g", "A:\n def f:\n  2\n def g:\n  1\n def h:\n  1\n");
    for (header, cause) in [("@@ def f:", "under line 2"), ("@@ A:\n@@ typo", "matches at lines 5, 7")] {
        has(&rhea.result(call("Edit", json!({"path": "g", "patch": format!("{header}\n-  1\n+  2")}))), cause);
    }
}

#[test]
fn glob_names_a_linked_folder_that_it_passes_over() {
    let rhea = start();
    rhea.put("store/a.csv", "");
    std::os::unix::fs::symlink("store", rhea.work.join("data")).unwrap();
    has(&rhea.result(call("Glob", json!({"pattern": "**/*.csv"}))), "such as `data`");
    lacks(&rhea.result(call("Glob", json!({"pattern": "*"}))), "such as");
    has(&rhea.result(call("Glob", json!({"pattern": "*.csv", "path": "data"}))), "a.csv");
}

#[test]
fn glob_lists_in_order_and_says_when_there_is_more() {
    let rhea = start();
    ["b.rs", "a.rs", "src/c.rs", ".git/d.rs", ".hidden/e.rs"].iter().for_each(|path| rhea.put(path, ""));
    rhea.put(".gitignore", "*");
    for (arguments, expected) in [
        (json!({"pattern": "*.rs"}), "a.rs\nb.rs\n"),
        (json!({"pattern": "**/*.rs"}), ".hidden/e.rs\na.rs\nb.rs\nsrc/c.rs\n"),
        (json!({"pattern": rhea.work.join("src/*")}), "src/c.rs\n"),
        (json!({"pattern": "s*", "include_dirs": true}), "src/\n"),
        (json!({"pattern": "[ab,s]*/"}), "src/\n"),
        (
            json!({"pattern": "*.rs", "max_results": 1}),
            "a.rs\n[More files match. Narrow the pattern or raise max_results.]",
        ),
    ] {
        assert_eq!(rhea.result(call("Glob", arguments)), expected);
    }
    has(&rhea.result(call("Glob", json!({"pattern": "c.rs"}))), "`**/c.rs`");
    rhea.put("d [1]/r [1].csv", "");
    assert_eq!(rhea.result(call("Glob", json!({"path": "d [1]", "pattern": "r [1].csv"}))), "d [1]/r [1].csv\n");
    has(&rhea.result(call("Glob", json!({"pattern": "d [1]/*"}))), "`\\[`");
}

#[test]
fn grep_finds_text_however_it_is_stored() {
    let rhea = start();
    rhea.put("a.js", format!("{}needle{}", "é".repeat(30_000), "x".repeat(30_000)));
    rhea.put("b/wide.txt", utf16("one\r\na NEEDLE\r\n"));
    rhea.put("c.bin", b"\0needle");
    #[cfg(target_os = "linux")]
    write(&rhea.work.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9")), b"needle \xe9");
    let grep = |arguments| rhea.result(call("Grep", arguments));
    let all = grep(json!({"pattern": "needle"}));
    assert!(
        all.contains("éneedlex")
            && all.contains("b/wide.txt:2: a NEEDLE\n")
            && all.contains("`c.bin` is binary")
            && all.len() < 1500,
        "{all}"
    );
    assert_eq!(grep(json!({"pattern": "needle$", "glob": "*.txt"})), "b/wide.txt:2: a NEEDLE\n");
    has(&grep(json!({"pattern": "needle", "path": "b", "case_sensitive": true})), "No match in 1 file");
    has(&grep(json!({"pattern": "needle", "max_results": 1})), "More lines match");
    has(&grep(json!({"pattern": "f("})), "backslash");
    has(&grep(json!({"pattern": "needle", "path": "c.bin"})), ": needle");
    has(&grep(json!({"pattern": "needle", "glob": "*.log"})), "No file matches `glob`");
    for names in ["b/**/*.txt", "*.log, *.txt", rhea.work.join("b/*").to_str().unwrap()] {
        has(&grep(json!({"pattern": "needle", "path": "b", "glob": names})), "b/wide.txt:2");
    }
    for excluded in ["!wide.*", "!b", "!b/", "!b/**"] {
        let found = grep(json!({"pattern": "needle", "glob": excluded}));
        assert!(found.contains("needle") && !found.contains("wide.txt:"), "{excluded}: {found}");
    }
}

#[test]
fn a_write_is_a_barrier_between_reads() {
    let rhea = start();
    rhea.put("f", "before\n");
    let (read, edit) = (("Read", json!({"path": "f"})), ("Edit", json!({"path": "f", "patch": "@@\n-before\n+after"})));
    let results = rhea.results([calls(&[read.clone(), read.clone(), edit, read])]);
    assert_eq!([&results[0], &results[1], &results[3]], ["before\n", "before\n", "after\n"]);
}

#[test]
fn file_tools_stay_inside() {
    let rhea = setup().file("outside/secret", "SECRET").start();
    rhea.put("real", "INSIDE");
    for (link, target) in
        [("door", "outside"), ("dangling", "outside/new"), ("alias", "work/real"), ("loop", "work/loop")]
    {
        std::os::unix::fs::symlink(rhea.home.join(target), rhea.work.join(link)).unwrap();
    }
    let write = |path| call("Write", json!({"path": path, "content": "x", "overwrite": true}));
    let escapes = [
        read("../outside/secret"),
        read("door/secret"),
        read("gone/../door/secret"),
        write("door/b"),
        write("dangling"),
        call("Glob", json!({"pattern": "../*"})),
    ];
    rhea.results(escapes).iter().for_each(|result| has(result, "outside the workspace"));
    has(
        &rhea.result(call("Grep", json!({"pattern": "SECRET|INSIDE"}))),
        "alias:1: INSIDE\nreal:1: INSIDE\n\n[3 path(s) could not",
    );
    assert_eq!(fs::read_dir(rhea.home.join("outside")).unwrap().count(), 1);
    assert_eq!(rhea.result(read("alias")), "INSIDE\n");
    has(&rhea.result(read("loop")), "loop");
}

#[test]
fn the_optional_editor_edits_and_undoes() {
    let rhea = setup().flags("--extra-tool str_replace_editor").start();
    rhea.put("f", "a\r\nb\r\nb\r\n");
    let editor = |command: &str, mut arguments: Value| {
        arguments["command"] = command.into();
        arguments["path"] = arguments.get("path").cloned().unwrap_or("f".into());
        call("str_replace_editor", arguments)
    };
    let results = rhea.results([
        editor("str_replace", json!({"old_str": "b", "new_str": "x"})),
        editor("create", json!({"file_text": "x"})),
        editor("str_replace", json!({"old_str": "a\nb", "new_str": "A\nB"})),
        editor("insert", json!({"insert_line": 1, "new_str": "new"})),
        editor("view", json!({"view_range": [2, -1]})),
        editor("undo_edit", json!({})),
        editor("create", json!({"path": "g", "file_text": "x"})),
        editor("undo_edit", json!({"path": "g"})),
        editor("view", json!({"path": "."})),
        editor("str_replace", json!({"old_str": "A", "file_text": "x"})),
        bash("echo work >> f"),
        editor("undo_edit", json!({})),
    ]);
    assert!(results[9].contains("needs `new_str`") && results[11].contains("has changed since"), "{results:?}");
    assert!(results[0].contains("more than once") && results[1].contains("already exists"), "{results:?}");
    assert_eq!((results[4].as_str(), results[8].as_str()), ("2\tnew\n3\tB\n4\tb\n", "f"));
    assert_eq!(rhea.read("f"), b"A\r\nB\r\nb\r\nwork\n");
}

#[test]
fn runs_that_share_a_file_keep_each_others_edits() {
    let rhea = start();
    rhea.put("f", (0..20_000).map(|n| format!("old {n}\n")).collect::<String>());
    rhea.backend.script([decide(|request| {
        let first: usize = texts(request, "user")[0].parse().unwrap();
        let edits = (first..first + 10).map(|n| ("Edit", json!({"path": "f", "patch": format!("@@\n-old {n}\n+new")})));
        if texts(request, "tool").is_empty() { calls(&edits.collect::<Vec<_>>()) } else { say("done") }
    })]);
    let clients = ["0", "10", "20"].map(|first| {
        rhea.open("", json!({"workspace-root": rhea.work, "messages": [{"role": "user", "content": first}]}))
    });
    clients.into_iter().for_each(|client| has(&rest_of(client), "done"));
    assert!(rhea.read("f").starts_with("new\n".repeat(30).as_bytes()));
}

#[test]
fn a_key_is_neither_shown_in_part_nor_overwritten_by_its_placeholder() {
    let key = "sk-4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c4d3e2f1";
    let rhea = setup().env("API_KEY", key).start();
    rhea.put("k", format!("{key}\nn = 1\n"));
    lacks(&rhea.result(call("Read", json!({"path": "k", "max_chars": 35}))), &key[..16]);
    let write = call("Write", json!({"path": "k", "content": "[redacted]\nn = 2\n", "overwrite": true}));
    has(&rhea.result(write), "stands for a key");
    assert!(rhea.read("k").starts_with(key.as_bytes()));
}
