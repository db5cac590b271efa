//! Files that a run leaves in its private `~`, which goes when the run ends. A model may take it for the user's own.

use std::{ffi::OsString, fs, path::Path, time::Duration};

use super::ToolContext;
use crate::{
    message::ToolCall,
    pool,
    sandbox::{Command, Exit},
    text::{excerpt, pattern},
};

pub const NOTE: &str = "`~` is temporary, and is not the user's home. Keep files in the workspace.";
const KEPT_IN: &str = "from_home";
const PATIENCE: Duration = Duration::from_secs(600);
/// The link lets a later run of the conversation find the file where it left it.
const MOVE: &str =
    r#"cd && mkdir "$0" && for name; do mv -- "$name" "$0/" && ln -s -- "$0/$name" "$name" || exit; done"#;

impl ToolContext {
    pub(super) async fn has_filled_home(&self, call: &ToolCall) -> bool {
        let mut texts =
            call.arguments.iter().flat_map(|arguments| arguments.values()).filter_map(|value| value.as_str());
        let names_it = texts.any(|text| ["~", "HOME", "home("].iter().any(|sign| text.contains(sign)));
        names_it && !self.left_in_home().await.is_empty()
    }

    /// Moves them into the workspace, by a command, so that no link leads the server astray. Returns a warning.
    pub async fn rescue_home(&self) -> Option<String> {
        let names = Some(self.left_in_home().await).filter(|names| !names.is_empty())?;
        let root = self.workspace.folders.root.clone();
        let mut numbered =
            (1..).map(|number| if number == 1 { KEPT_IN.to_owned() } else { format!("{KEPT_IN}_{number}") });
        let kept_in = numbered.find(|name| root.join(name).symlink_metadata().is_err())?;
        let start = ["bash", "-c", MOVE, &root.join(&kept_in).to_string_lossy()].map(str::to_owned);
        let command = Command { words: [&start[..], &names].concat(), folder: root, terminal: false };
        let names = excerpt(&names.join(", "), 200);
        Some(match self.sandbox.run(&command, PATIENCE, 0).await.map(|finished| finished.exit) {
            Ok(Some(Exit::Code(0))) => {
                format!("the run's ~ is temporary, so {names} went from it to {kept_in}/ in the workspace")
            }
            _ => format!("the run's ~ is temporary, and not all of {names} could be moved from it to the workspace"),
        })
    }

    async fn left_in_home(&self) -> Vec<String> {
        if !self.sandbox.has_started().await {
            return Vec::new();
        }
        let home = self.workspace.folders.home.clone();
        let list = move || {
            let entries = fs::read_dir(home).into_iter().flatten().flatten().filter(|it| is_worth_keeping(&it.path()));
            entries.map(|entry| entry.file_name()).flat_map(OsString::into_string).collect()
        };
        pool::run(list).await.unwrap_or_default()
    }
}

/// Programs keep their own settings, caches and packages there.
fn is_worth_keeping(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_a_programs = pattern!(r"^(\..*|go|R|node_modules|nltk_data|scikit_learn_data|seaborn-data)$")
        .is_match(&name)
        || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| path.join(mark).exists());
    !is_a_programs && !path.is_symlink() && !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}
