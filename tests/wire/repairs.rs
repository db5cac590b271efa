use crate::support::*;

#[test]
fn unambiguous_slips_are_repaired_and_the_result_says_so() {
    let rhea = start();
    rhea.put("data/Notes.txt", "alpha\n");
    rhea.put("b.txt", "beta\n");
    rhea.put("paper.pdf", pdf(&[text_page("Words on a page")]));
    for (name, arguments, found, note) in [
        ("read", json!({"path": "b.txt"}), "beta", "Took `read` as Read."),
        ("functions.read_file", json!({"file_path": "b.txt"}), "beta", "Took `file_path` as `path`."),
        ("Read", json!({"name": "b.txt"}), "beta", "Took `name` as `path`."),
        ("Read", json!({"Path": "b.txt", "startLine": "1"}), "beta", "Took `start_line` as 1."),
        ("Read", json!({"path": "/home/user/data/notes.txt"}), "alpha", "as `data/Notes.txt`, in the workspace."),
        ("Read", json!({"path": "notes.txt"}), "alpha", "as `data/Notes.txt`"),
        ("Read", json!({"path": "data\\Notes.txt"}), "alpha", "as `data/Notes.txt`"),
        ("Grep", json!({"pattern": "b", "path": "/path/to/b.txt"}), "b.txt:1: beta", "as `b.txt`"),
        ("Read", json!({"path": "/tmp/paper.pdf"}), "Words on a page", "Read with ReadPDF."),
        ("ReadPDF", json!({"path": "b.txt"}), "beta", "Read with Read."),
        ("ReadImage", json!({"path": "b.txt"}), "beta", "Read with Read."),
        ("Read", json!({"path": ["b.txt", "data/Notes.txt"]}), "beta", "=======\nalpha"),
    ] {
        let result = rhea.result(call(name, arguments));
        assert!(result.contains(found) && result.contains(note) && !result.starts_with("Error"), "{result}");
    }
}

#[test]
fn a_call_that_changes_things_is_not_run_without_one_of_its_arguments() {
    let rhea = start();
    rhea.put("src/log", "old\n");
    for step in [
        call("Write", json!({"path": "src/log", "content": "new", "overwrite": true, "append": true})),
        call("Bash", json!({"command": "rm src/log", "dry_run": true})),
    ] {
        has(&rhea.result(step), "Nothing was done");
    }
    let harmless = json!({"command": "cat log", "workdir": "src", "description": "Look", "background": false});
    has(&rhea.result(call("Bash", harmless)), "old\n");
}

#[test]
fn anything_less_is_only_pointed_out() {
    let rhea = setup().flags("--tool Read --tool Write --tool Edit --tool Bash").start();
    for path in ["a/twin.txt", "b/twin.txt", "old/result.csv"] {
        rhea.put(path, "secret\n");
    }
    rhea.put("paper.pdf", pdf(&[text_page("secret")]));
    write(&rhea.home.join("outside.txt"), "secret");
    std::os::unix::fs::symlink(rhea.home.join("outside.txt"), rhea.work.join("old/outside.txt")).unwrap();
    for (name, arguments, advice) in [
        ("Read", json!({"path": "twin.txt"}), "The nearest file is `a/twin.txt`."),
        ("Read", json!({"path": "new/result.csv"}), "The nearest file is `old/result.csv`."),
        ("Read", json!({"path": "/data/new/result.csv"}), "The nearest file is `old/result.csv`."),
        ("Read", json!({"path": "./result.csv"}), "The nearest file is `old/result.csv`."),
        ("Read", json!({"path": "results.csv"}), "The nearest file is `old/result.csv`."),
        ("Read", json!({"path": rhea.home.join("outside.txt")}), "is outside the workspace"),
        ("Read", json!({"path": "paper.pdf"}), "is a PDF. Inspect or convert it"),
        ("Write", json!({"path": "/x/result.csv", "content": "", "overwrite": true}), "`old/result.csv`"),
        ("Edit", json!({"path": "result.csv", "patch": "@@ -1 +1 @@\n-secret\n+x"}), "`old/result.csv`"),
        ("Bash", json!({"script": "cat a/twin.txt"}), "no argument `script`. Call it again as Bash(command"),
        (
            "Bash",
            json!({"command": "cat /data/result.csv"}),
            "[The nearest file to `/data/result.csv` is `old/result.csv`.]",
        ),
        ("Bash", json!({"command": "python3 -c 'open(\"result.csv\")'"}), "is `old/result.csv`.]"),
    ] {
        let result = rhea.result(call(name, arguments));
        assert!(result.contains(advice) && !result.contains("secret"), "{result}");
    }
    assert_eq!(rhea.read("old/result.csv"), b"secret\n");
}
