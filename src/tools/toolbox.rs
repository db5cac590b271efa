//! The set of tools on offer, and the way from a model's call to one of them.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json, value::RawValue};

use super::*;
use crate::{
    message::{Object, ToolCall, excerpt},
    sandbox::Sandboxes,
};

/// The operator's choice of tools, by name.
pub enum Selection {
    DefaultsAnd(Vec<String>),
    Only(Vec<String>),
}

#[derive(Debug, thiserror::Error)]
#[error("there is no tool named {name:?}; the tools are {known}")]
pub struct UnknownTool {
    name: String,
    known: String,
}

pub struct Toolbox {
    tools: Vec<Offered>,
    /// The `tools` field of a request; `None` when there are no tools.
    pub json: Option<Arc<RawValue>>,
}

struct Offered {
    name: &'static str,
    effect: Effect,
    by_default: bool,
    function: Value,
    tool: Box<dyn AnyTool>,
}

/// `Tool` with its argument type erased.
trait AnyTool: Send + Sync {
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
    fn catalogue() -> Vec<Offered> {
        vec![
            Offered::new(glob::Glob),
            Offered::new(grep::Grep),
            Offered::new(read::Read),
            Offered::new(read_image::ReadImage),
            Offered::new(write::Write),
            Offered::new(edit::Edit),
            Offered::new(bash::Bash),
            Offered::new(terminal::Start),
            Offered::new(terminal::Write),
            Offered::new(terminal::Read),
            Offered::new(terminal::Interrupt),
            Offered::new(terminal::Kill),
            Offered { by_default: false, ..Offered::new(editor::Editor) },
        ]
    }

    /// A tool that cannot work on this host is left out.
    pub fn new(selection: &Selection, sandboxes: &Sandboxes) -> Result<Self, UnknownTool> {
        let (Selection::DefaultsAnd(names) | Selection::Only(names)) = selection;
        let mut tools = Self::catalogue();
        if let Some(name) = names.iter().find(|name| tools.iter().all(|tool| tool.name != *name)) {
            return Err(UnknownTool { name: name.clone(), known: Self { tools, json: None }.names().join(", ") });
        }
        let with_defaults = matches!(selection, Selection::DefaultsAnd(_));
        tools.retain(|tool| (with_defaults && tool.by_default) || names.iter().any(|name| name == tool.name));
        tools.retain(|tool| tool.effect != Effect::RunsCommands || sandboxes.can_run_commands());
        let listed: Vec<Value> =
            tools.iter().map(|tool| json!({"type": "function", "function": tool.function})).collect();
        let json = serde_json::value::to_raw_value(&listed).ok().filter(|_| !tools.is_empty()).map(Arc::from);
        Ok(Self { tools, json })
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.tools.iter().map(|tool| tool.name).collect()
    }

    pub fn runs_commands(&self) -> bool {
        self.tools.iter().any(|tool| tool.effect == Effect::RunsCommands)
    }

    pub fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(call).is_some_and(|tool| tool.effect == Effect::Reads)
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
        called
    }

    fn find(&self, call: &ToolCall) -> Option<&Offered> {
        self.tools.iter().find(|tool| tool.name == call.name)
    }
}

impl Offered {
    fn new<T: Tool>(tool: T) -> Self {
        let function =
            json!({"name": T::NAME, "description": T::DESCRIPTION, "parameters": schema::of::<T::Arguments>()});
        Self { name: T::NAME, effect: T::EFFECT, by_default: true, function, tool: Box::new(tool) }
    }

    async fn call(&self, call: &ToolCall, context: &Arc<ToolContext>) -> Called {
        let refuse = |why: String| ToolError::Mistake(format!("{why}. Call it again as {}.", self.signature()));
        let mut arguments = call.arguments.clone().map_err(|broken| {
            refuse(format!("The arguments were not valid ({}): {}", broken.reason, excerpt(&broken.text, 200)))
        })?;
        // Models send null for an argument that they mean to leave out.
        arguments.retain(|_, value| !value.is_null());
        let known = &self.function["parameters"]["properties"];
        arguments.iter_mut().for_each(|(name, value)| schema::coerce(value, &known[name]));
        let unknown: Vec<String> = arguments.keys().filter(|name| known.get(name).is_none()).cloned().collect();
        let started = self.tool.start(arguments, context);
        let mut output = started.map_err(|why| refuse(format!("Bad arguments: {}", excerpt(&why, 300))))?.await?;
        if !unknown.is_empty() {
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
