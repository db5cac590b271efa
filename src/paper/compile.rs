//! Running TeX in the sandbox, for its errors alone.

use std::{io, path::Path, time::Duration};

use super::latex::Document;
use crate::{
    sandbox::{Command, Exit},
    text::excerpt,
    tools::ToolContext,
};

const TIME_LIMIT: Duration = Duration::from_secs(90);
const KEPT_BYTES: u64 = 4 << 20;
const ERRORS_SHOWN: usize = 5;
/// `\include` writes beside each file, so the output gets the same folders.
const SCRIPT: &str = r#"out=$(mktemp -d) && find . -type d -exec sh -c 'cd "$0" && mkdir -p -- "$@"' "$out" {} + || exit 127
TEXINPUTS=".:$1:" max_print_line=2000 "$2" "$3" -no-shell-escape -interaction=nonstopmode -file-line-error -output-directory="$out" "./$4"
code=$?; rm -rf "$out"; exit $code"#;

#[derive(Clone, Copy)]
pub struct Engine {
    program: &'static str,
    /// Saves writing a PDF.
    draft: &'static str,
}

#[derive(Clone, Default)]
pub struct Errors(Vec<TexError>);

#[derive(Clone)]
struct TexError {
    place: String,
    message: String,
    /// The source, up to where TeX stopped.
    near: String,
}

impl Engine {
    pub const PDF: Self = Self { program: "pdflatex", draft: "-draftmode" };

    pub fn of(document: &Document) -> Self {
        let uses = |packages: &[&str]| packages.iter().any(|name| document.options_of(name).is_some());
        match () {
            () if uses(&["luacode", "luatexja"]) => Self { program: "lualatex", draft: "-draftmode" },
            () if uses(&["fontspec", "unicode-math", "xeCJK", "ctex", "ctexart", "polyglossia"]) => {
                Self { program: "xelatex", draft: "-no-pdf" }
            }
            () => Self::PDF,
        }
    }

    /// `None` if the engine cannot be run here. Files that `folder` lacks are sought in the workspace.
    pub async fn run(self, context: &ToolContext, folder: &Path, file: &str) -> io::Result<Option<Errors>> {
        let is_installed = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .any(|path| path.join(self.program).is_file());
        if !is_installed || !context.sandbox.shared.can_run_commands() {
            return Ok(None);
        }
        let (within, name) = file.rsplit_once('/').unwrap_or(("", file));
        let root = &context.workspace.folders.root;
        let inputs = [folder, &root.join(within), root].map(Path::to_string_lossy).join(":");
        let words = ["sh", "-c", SCRIPT, "sh", &inputs, self.program, self.draft, name].map(str::to_owned).into();
        let ran = context
            .sandbox
            .run(&Command { words, folder: folder.join(within), terminal: false }, TIME_LIMIT, KEPT_BYTES)
            .await?;
        let only = |message: String| Errors::only(file, message);
        Ok(match (ran.exit, Errors::in_log(&ran.stdout.replace(&format!("{}/", root.display()), ""))) {
            (Some(Exit::Code(0)), _) => Some(Errors::default()),
            (Some(Exit::Code(126 | 127) | Exit::NotStarted(_)), _) => None,
            (None, _) => Some(only("TeX did not end within 90 s; something may loop".to_owned())),
            (Some(exit), errors) if errors.is_empty() => Some(only(format!("TeX failed with exit code {exit}"))),
            (_, errors) => Some(errors),
        })
    }
}

impl Errors {
    pub fn only(file: &str, message: String) -> Self {
        Self(vec![TexError { place: file.to_owned(), message, near: String::new() }])
    }

    fn in_log(log: &str) -> Self {
        let mut errors: Vec<TexError> = Vec::new();
        for line in log.lines() {
            let located = line.split_once(": ").filter(|(place, _)| {
                place.rsplit_once(':').is_some_and(|(file, number)| file.contains('.') && number.parse::<u32>().is_ok())
            });
            match located.or(line.strip_prefix("! ").map(|message| ("", message))) {
                Some((place, message)) => errors.push(TexError {
                    place: place.trim_start_matches("./").to_owned(),
                    message: excerpt(message, 300),
                    near: String::new(),
                }),
                None if line.starts_with("l.") => errors
                    .last_mut()
                    .filter(|it| it.near.is_empty())
                    .into_iter()
                    .for_each(|it| it.near = excerpt(line.split_once(' ').unwrap_or_default().1, 200)),
                None => {}
            }
        }
        Self(errors)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// TeX gave up, so what comes later in the text was not seen.
    pub fn are_fatal(&self) -> bool {
        self.0.iter().any(|error| error.message.contains("Emergency stop") || error.message.contains("Fatal error"))
    }

    /// Overleaf sends no pictures.
    pub fn without_missing_pictures(mut self) -> Self {
        let is_fatal = self.are_fatal();
        self.0.retain(|it| is_fatal || !(it.message.contains("File `") && it.message.contains("not found")));
        self
    }

    /// An edit moves lines, so errors are matched by their words.
    pub fn beyond(mut self, before: &Self) -> Self {
        let mut known: Vec<&str> = before
            .0
            .iter()
            .map(|error| error.message.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            .collect();
        let exact =
            |error: &TexError| before.0.iter().any(|old| (&old.message, &old.near) == (&error.message, &error.near));
        self.0.sort_by_key(|error| !exact(error));
        self.0.retain(|error| {
            known.iter().position(|words| error.message.starts_with(words)).map(|at| known.swap_remove(at)).is_none()
        });
        self
    }
}

impl std::fmt::Display for Errors {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().take(ERRORS_SHOWN).try_for_each(|TexError { place, message, near }| {
            let parts = [place, message, near].into_iter().filter(|part| !part.is_empty());
            writeln!(formatter, "{}", parts.map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join(": "))
        })
    }
}
