//! The reference tables and the layer order, held to the program.

use std::{fs, path::Path};

use crate::support::*;

fn project_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// One table row for each entry of a section of `rhea serve --help`.
fn table(section: &str) -> String {
    let entries = section.split("\n  ").map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>();
    let is_name =
        |line: &str| line.starts_with('-') || line.chars().all(|c| c.is_ascii_uppercase() || "_, ".contains(c));
    let rows = entries.chunk_by(|_, next| !is_name(next)).filter(|entry| !entry[0].starts_with("-h")).map(|entry| {
        let text = entry[1..].join(" ");
        let (meaning, default) = text
            .split_once(" [default: ")
            .map_or((&*text, String::new()), |(meaning, rest)| (meaning, format!("`{}`", rest.trim_end_matches(']'))));
        format!("| `{}` | {default} | {meaning} |\n", entry[0].replace(", ", "`, `").replace('|', "\\|"))
    });
    rows.collect()
}

#[test]
fn the_configuration_page_matches_the_help() {
    let help = start().printed("serve --help");
    let (flags, settings) = help
        .split_once("Options:")
        .unwrap()
        .1
        .split_once("Settings, from the environment or else from ./.env:")
        .unwrap();
    let page = project_file("docs/configuration.md");
    for table in [table(flags), table(settings)] {
        assert!(page.contains(&table), "docs/configuration.md should have these rows:\n{table}");
    }
}

#[test]
fn the_tools_page_has_every_tool_and_argument() {
    let rhea = setup().env("SERPER_KEY", "k").flags("--extra-tool str_replace_editor").start();
    rhea.ask([say("x")], json!({})).text();
    let page = project_file("docs/tools.md");
    for tool in rhea.backend.requests()[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]) {
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| `{}`", tool["name"].as_str().unwrap())))
            .unwrap_or_else(|| panic!("{tool}"));
        tool["parameters"]["properties"].as_object().unwrap().keys().for_each(|name| has(row, &format!("`{name}`")));
    }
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
