//! What a run leaves in its private `~`.

use std::{fs, os::unix::process::CommandExt, path::Path, process::Command};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn files_below(folder: &Path) -> Vec<String> {
    let files =
        walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten().filter(|it| it.path().is_file());
    files.map(|it| it.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[test]
fn what_is_moved_to_the_private_home_is_not_lost() {
    let it = setup().file("workspace/data.csv", "1").file("workspace/from_home/old", "0");
    let steps = [
        bash(
            "mkdir ~/venv ~/.cache ~/Downloads && mkdir ~/venv/bin && touch ~/venv/{pyvenv.cfg,bin/python} ~/.cache/a",
        ),
        bash("mkdir ~/backup && mv data.csv ~/backup/ && chmod a-w ~/backup"),
        call("Write", json!({"path": "~/-a report", "content": "2"})),
        say("Done."),
    ];
    has(it.run("run Go.", steps).exits(0), "from_home_2/");
    let results = texts(&it.backend.requests().pop().unwrap(), "tool");
    assert_eq!(results.iter().map(|it| it.contains("is temporary")).collect::<Vec<_>>(), [true, true, true]);
    let kept = it.home.join("workspace/from_home_2");
    assert_eq!(["backup/data.csv", "-a report"].map(|name| fs::read_to_string(kept.join(name)).unwrap()), ["1", "2"]);
    assert_eq!(fs::read_dir(kept).unwrap().count(), 2);
}

#[test]
fn a_link_in_the_place_of_the_home_shows_no_other_folder() {
    let it = setup().file("private/plans.txt", "1");
    let swap = format!("rmdir ~ && ln -s {} ~ && echo swapped", it.home.join("private").display());
    lacks(it.run("run Go.", [bash(&swap), say("Done.")]).exits(0), "plans");
    has(&texts(&it.backend.requests().pop().unwrap(), "tool")[0], "swapped");
}

#[test]
fn hidden_names_are_kept_but_for_what_programs_made() {
    let it = setup().file("workspace/.env", "A=1").file("workspace/.netrc", "3").file("workspace/a.txt", "4");
    let steps = [
        bash("cd; mkdir -p .cache/pip .config/x .old .venv; touch .venv/{pyvenv.cfg,.lock}"),
        bash("cd; touch .{python_history,pgpass} .cache/pip/a .config/x/b .old/c"),
        bash("touch ~/$'100% \\'\\xe9\\\\n'; echo B=2 >>.env; mv .env .netrc ~/"),
        // As an archive is unpacked.
        bash("touch -d 2020-01-01 ~/.cache/a.txt"),
        say("Done."),
    ];
    it.run("run Go.", steps).exits(0);
    let kept = ".env,.gitignore,.netrc,.old/c,100% '\u{fffd}\\n";
    assert_eq!(files_below(&it.home.join("workspace/from_home")).join(","), kept);
}

/// The folder that a warning names.
fn kept_home(said: &str) -> &Path {
    Path::new(said.split_once(" stays in ").unwrap().1.lines().next().unwrap())
}

#[test]
fn what_goes_from_the_workspace_to_a_programs_folder_comes_back() {
    for (command, kept) in [
        ("mv data.csv $to/other.csv", "other.csv"),
        ("mkdir $to/site-packages; mv data.csv $to/site-packages; echo 2 >data.csv", "site-packages/data.csv"),
        ("mv data.csv $to/old; echo 2 >data.csv", "old"),
        ("python3 -c \"import shutil; shutil.move('set', '$to/images')\"", "images/a.png"),
    ] {
        let it = setup().file("workspace/data.csv", "1").file("workspace/set/a.png", "1");
        let command = format!("to=~/.cache/a/b/c; mkdir -p $to; touch $to/own; {command}");
        lacks(it.run("run Go.", [bash(&command), say("Done.")]).exits(0), "stays");
        let copies = it.home.join("workspace/from_home/.cache");
        assert_eq!(files_below(&copies), [format!("a/b/c/{kept}")]);
    }
}

#[test]
fn the_home_stays_if_it_may_hold_a_file_that_has_gone() {
    for (command, place) in [
        ("tar cf ~/.cache/backup data.csv && rm data.csv", "home/.cache/backup"),
        ("sed s/1/2/ data.csv >~/.cache/other && rm data.csv", "home/.cache/other"),
        ("cp data.csv ~/.cache; ln -sf ~/.cache/data.csv .", "home/.cache/data.csv"),
        ("mv data.csv $TMPDIR/old; echo 2 >data.csv", "tmp/old"),
        ("echo 2 >>data.csv; mv data.csv $TMPDIR", "tmp/data.csv"),
    ] {
        let it = setup().file("workspace/data.csv", "1");
        let ran = it.run("run Go.", [bash(&format!("mkdir ~/.cache; {command}")), say("Done.")]);
        has(ran.exits(0), "data.csv may have been moved");
        let folder = kept_home(ran.exits(0));
        assert_eq!(files_below(folder), [place]);
        fs::remove_dir_all(folder).unwrap();
    }
}

#[test]
fn work_within_the_workspace_keeps_no_home() {
    let it = ["a", "b", "set/c", "__pycache__/d", ".git/f"]
        .iter()
        .fold(setup(), |it, name| it.file(&format!("workspace/{name}"), "1"));
    let work = "mkdir ~/.cache; touch ~/.cache/own; sed -i s/1/2/ a; mv b e; echo 2 >>e; mv set data; rm -r __pycache__ .git/f; cp -p a ~/.cache; echo -n ~ >home";
    lacks(it.run("run Go.", [bash(work), say("Done.")]).exits(0), "the run's ~");
    let home = fs::read_to_string(it.home.join("workspace/home")).unwrap();
    let scratch = Path::new(&home).parent().unwrap();
    assert!(!scratch.exists() && !scratch.with_extension("listing").exists());
}

#[test]
fn an_environment_does_not_come_along_with_a_file_beside_it() {
    let it = setup().file("workspace/data.csv", "1");
    it.run("run Go.", [bash("mkdir -p ~/v/bin; touch ~/v/{pyvenv.cfg,bin/python}; mv data.csv ~/v"), say("Done.")])
        .exits(0);
    assert_eq!(files_below(&it.home.join("workspace/from_home")), ["v/data.csv"]);
}

#[test]
fn a_follow_up_remembers_what_has_left_the_workspace() {
    let it = setup().file("workspace/data.csv", "1");
    it.backend.script([
        bash("mkdir ~/.cache; mv data.csv ~/.cache"),
        say("ok"),
        bash("echo 2 >>~/.cache/data.csv"),
        say("ok"),
    ]);
    let ran = it.pipe("run --chat First", "Second\n");
    let folder = kept_home(ran.exits(0));
    assert_eq!(fs::read_to_string(folder.join("home/.cache/data.csv")).unwrap(), "12\n");
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn no_other_folder_makes_up_for_a_repository() {
    let it = setup().file("workspace/.git/HEAD", "1");
    fs::File::open(it.home.join("workspace/.git")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let ran = it.run(
        "run Go.",
        [
            bash("mkdir -p ~/.cache/a; touch ~/.cache/a/b .git/a; touch -d @0 ~/.cache/a; mv .git $TMPDIR; mkdir .git"),
            say("Done."),
        ],
    );
    let folder = kept_home(ran.exits(0));
    assert_eq!(files_below(folder), ["home/.cache/a/b", "tmp/.git/HEAD", "tmp/.git/a"]);
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn one_home_is_kept_and_goes_with_its_run() {
    for rollouts in ["1", "2"] {
        let temp = tempfile::tempdir().unwrap();
        let it = setup().file("desk/data.csv", "1").env("VOTING_ROLLOUTS", rollouts);
        it.always(|request| if texts(request, "tool").is_empty() { bash("mv data.csv $TMPDIR") } else { say("Done.") });
        let rhea = it.env("TMPDIR", temp.path().to_str().unwrap()).start();
        let kept = || files_below(temp.path()).into_iter().filter(|it| it.ends_with("tmp/data.csv")).count();
        has(
            &rhea.post(json!({"workspace-root": rhea.home.join("desk")})).json["rhea"]["warnings"].to_string(),
            "stays in",
        );
        assert_eq!(kept(), 1);
        let mut prune = Command::new(env!("CARGO_BIN_EXE_rhea"));
        prune
            .args(["trace", "prune", "--keep", "0"])
            .current_dir(&rhea.home)
            .env("TMPDIR", temp.path())
            .output()
            .unwrap();
        assert_eq!(kept(), 0);
    }
}

#[test]
#[allow(unsafe_code)]
fn a_kill_loses_none_of_it() {
    for signal in [Signal::KILL, Signal::HUP] {
        let it = setup().file("workspace/data.csv", "1");
        it.backend.script([bash("mkdir ~/.cache; mv data.csv ~/.cache; echo -n ~ >note; mv note home; sleep 60")]);
        let mut program = it.program("run Go.");
        // SAFETY: `signal` may be called between fork and exec. Under `nohup` the hang-up would be ignored.
        unsafe {
            program.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        let (mut rhea, workspace) = (program.spawn().unwrap(), it.home.join("workspace"));
        drop(rhea.stdin.take());
        eventually(|| workspace.join("home").exists());
        kill_process(Pid::from_child(&rhea), signal).unwrap();
        rhea.wait().unwrap();
        eventually(|| !fs::exists(fs::read_to_string(workspace.join("home")).unwrap()).unwrap());
        assert_eq!(files_below(&workspace), ["from_home/.cache/data.csv", "from_home/.gitignore", "home"]);
    }
}

#[test]
fn what_cannot_be_copied_stays() {
    let it = setup().file("workspace/data.csv", "1");
    let ran = it.run("run Go.", [bash("mv data.csv ~/; chmod 0 ~/data.csv"), say("Done.")]);
    let home = kept_home(ran.exits(0));
    assert_eq!(files_below(home), ["data.csv"]);
    fs::remove_dir_all(home.parent().unwrap()).unwrap();
}
