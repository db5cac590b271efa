//! The reference tables and the layer order, held to the program.

use std::{fs, path::Path};

use crate::support::*;

fn project_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// A page's tables lie between two marks. `UPDATE_DOCS=1` writes them.
#[track_caller]
fn assert_generated(page: &str, name: &str, tables: &str) {
    let (text, mark) = (project_file(page), format!("<!-- generated: {name} -->\n"));
    let (before, rest) = text.split_once(&mark).unwrap();
    let wanted = format!("{before}{mark}{tables}{}", &rest[rest.find("<!-- end -->").unwrap()..]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(page), wanted).unwrap();
    }
    assert!(text == wanted, "{page} is out of date; run `UPDATE_DOCS=1 cargo test docs::`");
}

/// The lines under a heading of a help text.
fn section<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
    lines.take_while(|line| line.is_empty() || line.starts_with(' ')).filter(|line| !line.trim().is_empty()).collect()
}

/// One for each flag or setting. Its name is indented less than the lines that go on describing it.
fn rows(lines: &[&str]) -> Vec<String> {
    let note = regex::Regex::new(r" *\[default: ([^\]]*)\]").unwrap();
    let entries = lines.chunk_by(|_, next| next.starts_with("        ")).map(|entry| {
        let (name, first) = entry[0].trim().split_once("  ").unwrap_or((entry[0].trim(), ""));
        let text = [&[first], &entry[1..]].concat().join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
        let default = note.captures(&text).map(|found| found[1].to_owned()).unwrap_or_default();
        let default = if default.is_empty() || default.contains(' ') { default } else { format!("`{default}`") };
        let cells = [format!("`{}`", name.replace(", ", "`, `")), default, note.replace(&text, "").trim().to_owned()];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    });
    entries.filter(|row| !row.starts_with("| `-h`")).collect()
}

fn table(first: &str, rows: &[String]) -> String {
    format!("| {first} | Default | Meaning |\n|---|---|---|\n{}", rows.concat())
}

/// Of a command and those below it. A row that an earlier command has is only named.
fn describe(it: &Setup, command: &str, seen: &mut Vec<(String, String)>, page: &mut String) {
    let help = it.pipe(format!("{command} -h").trim(), "").out;
    let headings = help.lines().filter(|line| line.ends_with(':') && !line.starts_with(' ') && *line != "Commands:");
    let all: Vec<String> = headings.flat_map(|heading| rows(&section(&help, heading))).collect();
    let source = |row: &String| seen.iter().find(|(_, earlier)| earlier == row).map(|(command, _)| command.clone());
    let (shared, own): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|row| source(row).is_some());
    if !command.is_empty() && command != "serve" && !all.is_empty() {
        *page += &format!("\n## `rhea {command}`\n\n{}.\n", help.lines().next().unwrap());
        page.extend((!own.is_empty()).then(|| format!("\n{}", table("Argument", &own))));
        let mut shared: Vec<_> =
            shared.iter().map(|row| (source(row).unwrap(), row.split(" | ").next().unwrap())).collect();
        shared.sort_by(|a, b| a.0.cmp(&b.0));
        for group in shared.chunk_by(|a, b| a.0 == b.0) {
            let name = |cell: &str| {
                format!(
                    "`{}`",
                    cell.rsplit(", ").next().unwrap().trim_matches(['|', ' ', '`']).split(' ').next().unwrap()
                )
            };
            *page += &format!(
                "\nAs for `{}`: {}.\n",
                group[0].0,
                group.iter().map(|it| name(it.1)).collect::<Vec<_>>().join(", ")
            );
        }
    }
    seen.extend(own.into_iter().map(|row| (command.to_owned(), row)));
    for below in section(&help, "Commands:")
        .iter()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        describe(it, format!("{command} {below}").trim(), seen, page);
    }
}

#[test]
fn the_tables_of_flags_and_settings_are_those_of_the_help() {
    let (it, mut commands) = (setup(), String::new());
    let help = it.pipe("serve --help", "").out;
    assert_generated("docs/configuration.md", "flags", &table("Flag", &rows(&section(&help, "Options:"))));
    assert_generated("docs/configuration.md", "settings", &table("Name", &rows(&section(&help, "Settings, "))));
    describe(&it, "", &mut Vec::new(), &mut commands);
    assert_generated("docs/commands.md", "commands", &commands);
}

#[test]
fn the_settings_of_single_commands_and_of_profiles_are_those_of_the_program() {
    let it = setup().file("p.toml", "[settings]\nunknown = 1");
    for (page, command, heading) in [
        ("evaluation", "eval", "Settings, "),
        ("literesearcher", "eval", "LiteResearcher's names"),
        ("tuning", "tune ralph", "Settings, "),
        ("overleaf", "paper serve", "Settings, "),
    ] {
        let rows = rows(&section(&it.pipe(&format!("{command} --help"), "").out, heading));
        assert!(!rows.is_empty());
        assert_generated(&format!("docs/{page}.md"), "settings", &table("Name", &rows));
    }
    let refusal = it.pipe("profile check p.toml", "").err;
    let names = refusal.split_once("a profile may set ").unwrap().1.trim().to_uppercase();
    assert_generated("docs/profiles.md", "settings", &format!("`{}`\n", names.replace(", ", "`, `")));
}

#[test]
fn the_table_of_tools_is_what_the_model_is_told() {
    let optional = ["str_replace_editor", "search", "visit", "Delegate"].map(|name| format!("--extra-tool {name}"));
    let rhea = setup().env("SERPER_KEY", "k").flags(&optional.join(" ")).start();
    rhea.ask([say("x")], json!({})).text();
    let mut table = "| Tool | Required | Optional | Description |\n|---|---|---|---|\n".to_owned();
    for tool in rhea.backend.requests()[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]) {
        let is_required =
            |name: &str| tool["parameters"]["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let arguments = |required: bool| {
            let names = tool["parameters"]["properties"]
                .as_object()
                .unwrap()
                .keys()
                .filter(|name| is_required(name) == required);
            names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
        };
        let [name, description] = ["name", "description"].map(|field| tool[field].as_str().unwrap());
        table += &format!(
            "| `{name}` | {} | {} | {} |\n",
            arguments(true),
            arguments(false),
            description.replace('\n', " ")
        );
    }
    assert_generated("docs/tools.md", "tools", &table);
}

#[test]
fn the_example_env_file_is_valid() {
    assert_eq!(setup().file(".env", project_file(".env.example")).refusal().0, 0);
}

#[test]
fn modules_import_only_from_the_layers_below() {
    let page = project_file("docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| `cli`")).take_while(|line| line.starts_with('|'));
    let layers: Vec<Vec<&str>> =
        rows.map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect()).collect();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"))
    {
        let module =
            file.path().strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let Some(own) = layers.iter().position(|layer| layer.contains(&module)) else {
            assert!(["lib", "main"].contains(&module), "{module} is in no layer");
            continue;
        };
        let text = fs::read_to_string(file.path()).unwrap();
        for path in text.split("crate::").skip(1).map(|rest| rest.split([';', '(']).next().unwrap()) {
            // A path's first word, or the first word of each item in its braces.
            let mut starts = path.split(['{', ',']).take(if path.starts_with('{') { usize::MAX } else { 1 });
            let is_off_limits = |name: &&str| *name != module && layers[..=own].concat().contains(name);
            let found = starts.find_map(|item| item.trim().split([':', '}']).next().filter(is_off_limits));
            assert_eq!(found, None, "{}", file.path().display());
        }
    }
}
