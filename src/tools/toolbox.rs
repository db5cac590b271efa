//! The set of tools on offer, and the way from a model's call to one of them.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json, value::RawValue};

use super::*;
use crate::{
    message::{Object, ToolCall, excerpt},
    sandbox::Sandboxes,
    web::Web,
};

/// The operator's choice of tools, by name.
pub enum Selection {
    DefaultsAnd(Vec<String>),
    Only(Vec<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("there is no tool named {name:?}; the tools are {known}")]
    Unknown { name: String, known: String },
    #[error("WebSearch needs SERPER_KEY, SEARXNG_BASE_URL, BRAVE_KEY or TAVILY_KEY")]
    NoSearchEngine,
    #[error("two MCP tools would both be named {0}; rename a server")]
    Clash(String),
}

pub struct Toolbox {
    tools: Vec<Offered>,
    /// The `tools` field of a request; `None` when there are no tools.
    pub json: Option<Arc<RawValue>>,
}

pub struct Offered {
    name: String,
    /// A remote tool judges its own arguments.
    is_remote: bool,
    effect: Effect,
    by_default: bool,
    function: Value,
    tool: Box<dyn AnyTool>,
}

/// `Tool` with its argument type erased.
pub(super) trait AnyTool: Send + Sync {
    fn start<'a>(&'a self, arguments: Object, context: &'a Arc<ToolContext>) -> Result<BoxFuture<'a, Called>, String>;
}

impl<T: Tool> AnyTool for T {
    fn start<'a>(&'a self, arguments: Object, context: &'a Arc<ToolContext>) -> Result<BoxFuture<'a, Called>, String> {
        let arguments =
            serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| error.to_string())?;
        Ok(Box::pin(self.call(arguments, context)))
    }
}

impl Toolbox {
    fn catalogue(web: &Arc<Web>) -> Vec<Offered> {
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
            Offered::new(web_fetch::WebFetch::new(web.clone())),
            Offered::new(terminal::Start),
            Offered::new(terminal::Write),
            Offered::new(terminal::Read),
            Offered::new(terminal::Interrupt),
            Offered::new(terminal::Kill),
            Offered { by_default: false, ..Offered::new(editor::Editor) },
        ]
    }

    /// A tool that cannot work on this host is left out.
    pub fn new(
        selection: &Selection,
        sandboxes: &Sandboxes,
        web: &Arc<Web>,
        remote: Vec<Offered>,
    ) -> Result<Self, SelectionError> {
        let (Selection::DefaultsAnd(names) | Selection::Only(names)) = selection;
        let mut tools = Self::catalogue(web);
        for tool in remote {
            if tools.iter().any(|known| known.name == tool.name) {
                return Err(SelectionError::Clash(tool.name));
            }
            tools.push(tool);
        }
        if let Some(name) = names.iter().find(|name| tools.iter().all(|tool| tool.name != **name)) {
            return Err(SelectionError::Unknown {
                name: name.clone(),
                known: Self { tools, json: None }.names().join(", "),
            });
        }
        if web.engines.is_empty() && names.iter().any(|name| name == web_search::WebSearch::NAME) {
            return Err(SelectionError::NoSearchEngine);
        }
        tools.retain(|tool| !web.engines.is_empty() || tool.name != web_search::WebSearch::NAME);
        // An operator who cuts the commands' network does not want the workspace to leave in a URL either.
        let is_default =
            |tool: &Offered| tool.by_default && (tool.effect != Effect::ReadsTheWeb || sandboxes.has_network());
        let with_defaults = matches!(selection, Selection::DefaultsAnd(_));
        tools.retain(|tool| (with_defaults && is_default(tool)) || names.contains(&tool.name));
        tools.retain(|tool| tool.effect != Effect::RunsCommands || sandboxes.can_run_commands());
        let listed: Vec<Value> =
            tools.iter().map(|tool| json!({"type": "function", "function": tool.function})).collect();
        let json = serde_json::value::to_raw_value(&listed).ok().filter(|_| !tools.is_empty()).map(Arc::from);
        Ok(Self { tools, json })
    }

    pub fn names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub fn runs_commands(&self) -> bool {
        self.tools.iter().any(|tool| tool.effect == Effect::RunsCommands)
    }

    pub fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(call).is_some_and(|tool| matches!(tool.effect, Effect::Reads | Effect::ReadsTheWeb))
    }

    pub async fn call(&self, call: &ToolCall, context: &Arc<ToolContext>) -> Called {
        let mut called = match self.find(call) {
            Some(tool) => {
                let called = AssertUnwindSafe(tool.call(call, context)).catch_unwind().await;
                called.unwrap_or_else(|_| Err(ToolError::Broken("it panicked".to_owned())))
            }
            None => mistake(format!(
                "There is no tool `{}`. Use one of: {}.",
                excerpt(&call.name, 80),
                self.names().join(", ")
            )),
        };
        if let Ok(Output { text, .. }) | Err(ToolError::Mistake(text)) = &mut called {
            context.settings.secrets().for_each(|secret| secret.redact(text));
        }
        if let Ok(output) = &called {
            context.sources.scan(&output.text);
        }
        called
    }

    fn find(&self, call: &ToolCall) -> Option<&Offered> {
        self.tools.iter().find(|tool| tool.name == call.name)
    }
}

impl Offered {
    fn new<T: Tool>(tool: T) -> Self {
        Self {
            is_remote: false,
            ..Self::remote(T::NAME, T::DESCRIPTION, schema::of::<T::Arguments>(), T::EFFECT, Box::new(tool))
        }
    }

    pub(super) fn remote(
        name: &str,
        description: &str,
        parameters: Value,
        effect: Effect,
        tool: Box<dyn AnyTool>,
    ) -> Self {
        let function = json!({"name": name, "description": description, "parameters": parameters});
        Self { name: name.to_owned(), is_remote: true, effect, by_default: true, function, tool }
    }

    async fn call(&self, call: &ToolCall, context: &Arc<ToolContext>) -> Called {
        let refuse = |why: String| ToolError::Mistake(format!("{why}. Call it again as {}.", self.signature()));
        let mut arguments = call.arguments.clone().map_err(|broken| {
            refuse(format!("The arguments were not valid ({}): {}", broken.reason, excerpt(&broken.text, 200)))
        })?;
        // Models send null for an argument that they mean to leave out.
        arguments.retain(|_, value| self.is_remote || !value.is_null());
        let known = &self.function["parameters"]["properties"];
        arguments.iter_mut().for_each(|(name, value)| schema::coerce(value, &known[name]));
        let unknown: Vec<String> = arguments.keys().filter(|name| known.get(name).is_none()).cloned().collect();
        let started = self.tool.start(arguments, context);
        let mut output = started.map_err(|why| refuse(format!("Bad arguments: {}", excerpt(&why, 300))))?.await?;
        if !unknown.is_empty() && !self.is_remote {
            output.text +=
                &format!("\n[Ignored: {}. The arguments are {}.]", excerpt(&unknown.join(", "), 200), self.signature());
        }
        Ok(output)
    }

    /// For example `Read(path, start_line?)`.
    fn signature(&self) -> String {
        let schema = &self.function["parameters"];
        let required =
            |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let names = schema["properties"].as_object().into_iter().flat_map(Object::keys);
        let names: Vec<String> =
            names.map(|name| if required(name) { name.clone() } else { format!("{name}?") }).collect();
        format!("{}({})", self.name, names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::{
        config::{Folders, Settings},
        sandbox,
        workspace::Workspace,
    };

    struct Faulty;

    #[derive(Deserialize, JsonSchema)]
    struct Where {
        off_runtime: bool,
    }

    impl Tool for Faulty {
        const NAME: &str = "Faulty";
        const DESCRIPTION: &str = "";
        const EFFECT: Effect = Effect::Reads;
        type Arguments = Where;

        async fn call(&self, arguments: Where, context: &Arc<ToolContext>) -> Called {
            assert!(arguments.off_runtime);
            context.blocking(|_, _| panic!("a bug")).await
        }
    }

    #[tokio::test]
    async fn a_panic_comes_back_as_a_broken_tool() {
        let limits = sandbox::Limits { memory_mib: None, tasks: 0 };
        let options =
            sandbox::Options { confine: false, network: true, passed_variables: vec![], own_ports: vec![], limits };
        let workspace = Workspace::new(Folders::new("/".into(), "/".into(), "/".into()), Arc::default());
        let settings = Arc::new(Settings::load("/".as_ref()).unwrap());
        let context =
            Arc::new(ToolContext::new(workspace, Arc::new(Sandboxes::new(options, Arc::default())), settings));
        let toolbox = Toolbox { tools: vec![Offered::new(Faulty)], json: None };
        for off_runtime in [false, true] {
            let arguments = Ok(Object::from_iter([("off_runtime".to_owned(), off_runtime.into())]));
            let called = toolbox.call(&ToolCall { id: "c".into(), name: "Faulty".into(), arguments }, &context).await;
            assert!(matches!(called, Err(ToolError::Broken(why)) if why.contains("panicked")));
        }
    }
}
