use std::{path::Path, sync::Arc};

use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, MAX_RESULT_CHARS, Tool, ToolContext, ToolError, mistake};
use crate::workspace::Intent;

pub struct Glob;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Such as `*.csv` or `src/**/*.py`
    pattern: String,
    /// Folder to look in
    path: Option<String>,
    #[serde(default)]
    include_dirs: bool,
    max_results: Option<usize>,
}

impl Tool for Glob {
    const NAME: &str = "Glob";
    const DESCRIPTION: &str = "List files whose paths match a pattern.";
    const EFFECT: Effect = Effect::Reads;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        context
            .blocking(move |context, abandoned| {
                let (fixed, pattern) = split(&arguments.pattern);
                let matcher = compile(pattern)?;
                let start = Path::new(arguments.path.as_deref().unwrap_or("")).join(fixed);
                let folder = context.workspace.locate(&start.to_string_lossy(), Intent::Read)?;
                if !folder.is_folder()? {
                    return mistake(format!("`{}` is a file. Give a folder as `path`.", folder.shown()));
                }
                let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
                let only_folders = arguments.pattern.ends_with('/');
                let (mut closed, mut linked) = (None, None);
                let mut matches = folder
                    .walk(depth)
                    .take_while(|_| !abandoned.is_cancelled())
                    .filter(|found| {
                        closed = closed.take().or_else(|| found.fault.as_ref().map(|_| found.place.shown()));
                        let is_passed_over = found.is_link && found.subpath().iter().count() < depth;
                        if linked.is_none() && is_passed_over && found.place.real_path().is_dir() {
                            linked = Some(found.place.shown());
                        }
                        found.fault.is_none()
                    })
                    .filter(
                        |found| if found.is_folder { only_folders || arguments.include_dirs } else { !only_folders },
                    )
                    .filter(|found| matcher.is_match(found.subpath()) || found.subpath() == pattern)
                    .filter(|found| found.place.is_present());

                let mut text = String::new();
                for found in matches.by_ref().take(arguments.max_results.filter(|most| *most > 0).unwrap_or(200)) {
                    text.extend([found.place.shown().as_str(), if found.is_folder { "/\n" } else { "\n" }]);
                    if text.len() > MAX_RESULT_CHARS {
                        break;
                    }
                }
                if text.is_empty() {
                    let bracket = if pattern.contains('[') { " A bracket in a name is written `\\[`." } else { "" };
                    let deeper = if depth == 1 {
                        format!(" To look in subfolders too, use `**/{pattern}`.")
                    } else {
                        String::new()
                    };
                    text = format!("No file matches.{deeper}{bracket} {}", folder.describe_folder(""));
                } else if matches.next().is_some() {
                    text += "[More files match. Narrow the pattern or raise max_results.]";
                }
                drop(matches);
                text.extend(closed.map(|folder| format!("\n[Some folders could not be opened, such as `{folder}`.]")));
                text.extend(
                    linked.map(|link| format!("\n[Links to folders, such as `{link}`, are searched only as `path`.]")),
                );
                Ok(text.into())
            })
            .await
    }
}

/// The leading folders that hold no wildcard, and the rest.
fn split(pattern: &str) -> (&str, &str) {
    let pattern = pattern.trim_end_matches('/');
    let wildcard = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1))
}

/// A set of one, since a set matches the usual patterns without compiling a regular expression.
pub fn compile(pattern: &str) -> Result<GlobSet, ToolError> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .or_else(|error| mistake(format!("{error}. Use a pattern such as `**/*.py`.")))
}
