//! Every tool that this server has, and the choice among them.

use std::{collections::HashMap, sync::Arc};

use super::{offered::Offered, *};
use crate::{sandbox::Sandboxes, web::Web};

/// The operator's choice of tools, by name. It holds under every profile.
pub enum Selection {
    ProfilesAnd(Vec<String>),
    Only(Vec<String>),
}

/// Tools from outside.
#[derive(Default)]
pub struct Additions {
    pub tools: Vec<Offered>,
    /// How the names of tools begin whose server is down.
    pub absent: Vec<String>,
    pub asker: Option<Asker>,
    /// With the size of its window, in tokens.
    pub summariser: Option<(Summariser, u64)>,
    /// No profile adds to the tools that were named, even if none were.
    pub are_all: bool,
}

/// A profile's choice of tools.
#[derive(Default)]
pub struct Preference {
    /// In place of the default ones.
    pub only: Option<Vec<String>>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub styles: HashMap<String, Style>,
    /// The tool of each rule that judges calls; `None` is every tool.
    pub guarded: Vec<Option<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("there is no tool named {name:?}; the tools are {known}")]
    Unknown { name: String, known: String },
    #[error("the tool {0} was asked for, but its MCP server is down")]
    Down(String),
    #[error("WebSearch needs SERPER_KEY, SEARXNG_BASE_URL, BRAVE_KEY or TAVILY_KEY")]
    NoSearchEngine,
    #[error("two tools would both be named {0}; rename one")]
    Clash(String),
}

pub struct Catalogue {
    pub research: Arc<DeepResearch>,
    tools: Vec<Offered>,
    absent: Vec<String>,
    selection: Selection,
    has_web: bool,
    can_run_commands: bool,
}

impl Catalogue {
    fn built_in(research: &Arc<DeepResearch>, asker: Option<Asker>) -> Vec<Offered> {
        let web = &research.web;
        vec![
            Offered::new(glob::Glob),
            Offered::new(grep::Grep),
            Offered::new(read::Read),
            Offered::new(read_pdf::ReadPdf(web.clone())),
            Offered::new(read_image::ReadImage),
            Offered::new(write::Write),
            Offered::new(edit::Edit),
            Offered::new(bash::Bash),
            Offered::new(web_search::WebSearch(web.clone())),
            Offered::new(web_search::ScholarSearch(web.clone())),
            Offered::new(web_fetch::WebFetch(research.pages.clone())),
            Offered::new(ask_user::AskUser(asker)),
            Offered::new(terminal::Start),
            Offered::new(terminal::Write),
            Offered::new(terminal::Read),
            Offered::new(terminal::Interrupt),
            Offered::new(terminal::Kill),
            Offered::new(editor::Editor).optional(),
            Offered::new(delegate::Delegate).optional(),
            Offered::new(deep_research::Search(research.clone())).optional(),
            Offered::new(deep_research::Visit(research.clone())).optional(),
        ]
    }

    pub fn new(
        selection: Selection,
        sandboxes: &Sandboxes,
        web: &Arc<Web>,
        additions: Additions,
    ) -> Result<Self, SelectionError> {
        let (summariser, window) = additions.summariser.unzip();
        // The densest scripts take a token for each character.
        let (pages, room) = (Arc::new(pages::Pages::new(web.clone())), window.unwrap_or_default() as usize * 3 / 4);
        let research = Arc::new(DeepResearch { web: web.clone(), pages, summariser, room });
        let catalogue = Self {
            tools: Self::built_in(&research, additions.asker).into_iter().chain(additions.tools).collect(),
            absent: additions.absent,
            research,
            selection,
            has_web: sandboxes.network() != crate::config::Network::Off,
            can_run_commands: sandboxes.can_run_commands(),
        };
        let names = catalogue.named();
        for name in names {
            catalogue.tool_if_up(name)?.ok_or_else(|| SelectionError::Down(name.clone()))?;
        }
        if catalogue
            .tools
            .iter()
            .any(|tool| !tool.can_work && tool.effect == Effect::ReadsTheWeb && names.contains(&tool.name))
        {
            return Err(SelectionError::NoSearchEngine);
        }
        Ok(catalogue)
    }

    pub fn tool(&self, name: &str) -> Result<&Offered, SelectionError> {
        let unknown = || {
            let known = self.tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
            SelectionError::Unknown { name: name.to_owned(), known }
        };
        self.tools.iter().find(|tool| tool.name == name).ok_or_else(unknown)
    }

    /// `None` for one that may well exist, on a server that is down.
    pub fn tool_if_up(&self, name: &str) -> Result<Option<&Offered>, SelectionError> {
        if self.absent.iter().any(|start| name.starts_with(start)) { Ok(None) } else { self.tool(name).map(Some) }
    }

    fn named(&self) -> &[String] {
        let (Selection::ProfilesAnd(names) | Selection::Only(names)) = &self.selection;
        names
    }

    fn is_chosen(&self, tool: &Offered, preference: &Preference) -> bool {
        let is_usual = preference.only.as_ref().map_or(tool.by_default, |only| only.contains(&tool.name));
        // An operator who cuts the commands' network does not want the workspace to leave in a URL either.
        let is_in_reach = tool.effect != Effect::ReadsTheWeb || self.has_web;
        let is_preferred = (is_usual || tool.is_remote || preference.added.contains(&tool.name))
            && !preference.removed.contains(&tool.name)
            && is_in_reach;
        self.named().contains(&tool.name) || (matches!(self.selection, Selection::ProfilesAnd(_)) && is_preferred)
    }

    /// Whether or not it can work here.
    pub fn would_offer(&self, name: &str, preference: &Preference) -> bool {
        self.tools.iter().any(|tool| tool.name == name && self.is_chosen(tool, preference))
    }

    /// A tool that cannot work on this host is left out.
    pub fn toolbox(&self, preference: &Preference) -> Result<Toolbox, SelectionError> {
        let can_work =
            |tool: &&Offered| tool.can_work && (self.can_run_commands || tool.effect != Effect::RunsCommands);
        let mut tools: Vec<Arc<Offered>> = Vec::new();
        for tool in self.tools.iter().filter(|tool| self.is_chosen(tool, preference)).filter(can_work) {
            let mut style = preference.styles.get(&tool.name).cloned().unwrap_or_default();
            style.is_guarded = preference.guarded.iter().any(|name| name.as_ref().is_none_or(|it| *it == tool.name));
            if self.named().contains(&tool.name) {
                (style.hidden, style.shown_if) = (false, None);
            }
            let tool = tool.styled(style);
            if tools.iter().any(|other| other.shown_name() == tool.shown_name()) {
                return Err(SelectionError::Clash(tool.shown_name().to_owned()));
            }
            tools.push(Arc::new(tool));
        }
        Ok(Toolbox::new(tools, ""))
    }
}
