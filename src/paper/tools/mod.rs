//! The tools of the paper's agents. Each works on the chat's `Kit`.

mod bash;
mod delegate;
mod editor;
mod figure;
mod references;
mod review;

use std::sync::Arc;

use super::{config::Config, desk::Desk};
use crate::{
    tools::{Offered, ToolContext, ToolError, mcp},
    web::Web,
    workspace::Intent,
};

pub struct Kit {
    pub desk: Desk,
    pub config: Config,
    pub project_id: String,
    /// What every agent is told of the paper.
    pub briefing: String,
    pub web: Arc<Web>,
    pub asta: Option<mcp::Service>,
}

pub fn all(kit: &Arc<Kit>) -> Vec<Offered> {
    vec![
        Offered::new(editor::Editor(kit.clone())),
        Offered::new(editor::Viewer(kit.clone())),
        Offered::new(bash::Bash(kit.clone())),
        Offered::new(delegate::Delegate(kit.clone())),
        Offered::new(references::Search(kit.clone())),
        Offered::new(references::Verify(kit.clone())),
        Offered::new(references::Add(kit.clone())),
        Offered::new(figure::SaveFigure(kit.clone())),
        Offered::new(review::SubmitReview(kit.clone())),
    ]
}

/// Models write Overleaf's leading slash, and ResearchKit's `/workspace`.
fn within_the_project(path: &str) -> Result<String, ToolError> {
    let path = path.trim();
    let relative =
        path.strip_prefix("/workspace").filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path);
    match super::project::normalise(relative) {
        Some(path) if path.split('/').any(|part| part.starts_with('.')) => {
            Err(ToolError::Mistake("Hidden files are no part of the paper.".to_owned()))
        }
        Some(path) => Ok(path),
        None => Err(ToolError::Mistake(format!("`{path}` is outside the project. Give a path within it."))),
    }
}

/// `None` removes the file.
pub async fn put(context: &Arc<ToolContext>, path: String, text: Option<String>) -> Result<(), ToolError> {
    let write = move |context: &ToolContext, _: &_| {
        let place = context.workspace.locate(&path, Intent::Write)?;
        Ok(match text {
            None => place.remove(),
            Some(text) if place.is_present() => place.replace(text.as_bytes()),
            Some(text) => place.create(text.as_bytes()),
        }?)
    };
    context.blocking(write).await
}
