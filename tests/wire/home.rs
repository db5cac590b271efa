//! What a run leaves in its private `~`.

use std::{fs, path::Path};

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
    assert_eq!(results.iter().map(|it| it.contains("is temporary")).collect::<Vec<_>>(), [false, true, true]);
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
    let it = setup().file("workspace/.env", "A=1").file("workspace/tool", "2").file("workspace/.netrc", "3");
    fs::File::open(it.home.join("workspace/tool")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let steps = [
        bash(
            "cd; mkdir -p .cache/pip .config/x .local/{bin,share/Trash/files} .old .venv; touch .venv/{pyvenv.cfg,.lock}",
        ),
        bash("cd; touch .{python_history,pgpass} .cache/pip/a .config/x/b .old/c .local/share/Trash/files/d"),
        bash("touch ~/$'100% \\'\\xe9\\\\n'; echo B=2 >>.env; sed -i s/3/4/ .netrc; mv .env .netrc ~/"),
        bash("echo 5 >~/a.conf; mkdir -p ~/.config/a/b/c; mv ~/a.conf \"$HOME/.config/a/b/c/\""),
        bash("to=~/.local/bin; mv tool $to"),
        say("Done."),
    ];
    it.run("run Go.", steps).exits(0);
    let kept = ".config/a/b/c/a.conf,.env,.gitignore,.local/bin/tool,.local/share/Trash/files/d,.netrc,.old/c,100% '\u{fffd}\\n";
    assert_eq!(files_below(&it.home.join("workspace/from_home")).join(","), kept);
}

#[test]
fn a_kill_loses_none_of_it() {
    for signal in [Signal::KILL, Signal::HUP] {
        let it = setup().file("workspace/data.csv", "1");
        it.backend.script([bash(
            "sed -i s/1/2/ data.csv; mkdir ~/.cache; mv data.csv ~/.cache; echo -n ~ >note; mv note home; sleep 60",
        )]);
        let (mut rhea, workspace) = (it.program("run Go.").spawn().unwrap(), it.home.join("workspace"));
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
    let home = Path::new(ran.exits(0).split_once("the rest stays in ").unwrap().1.lines().next().unwrap());
    assert_eq!(files_below(home), ["data.csv"]);
    fs::remove_dir_all(home.parent().unwrap()).unwrap();
}
