//! The set of tools on offer, and the way from a model's call to one of them.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
};

use futures_util::{FutureExt, future::join_all};
use serde_json::{Value, value::RawValue};

use super::{
    offered::{Offered, plain},
    *,
};
use crate::{
    message::{Object, ToolCall},
    text::excerpt,
    workspace::Nearest,
};

/// Values in a list that stands where one string belongs.
pub(super) const MAX_BATCH: usize = 8;
/// One for the path and one for the reader.
const MAX_REPAIRS: usize = 2;
pub(super) const BETWEEN_RESULTS: &str = "\n=======\n";

pub struct Toolbox {
    tools: Vec<Arc<Offered>>,
    listed: Vec<Arc<Offered>>,
    /// The `tools` field of a request; `None` when no tool is listed.
    pub json: Option<Arc<RawValue>>,
}

impl Toolbox {
    pub(super) fn new(tools: Vec<Arc<Offered>>, task: &str) -> Self {
        let is_listed =
            |tool: &&Arc<Offered>| tool.style.shown_if.as_ref().map_or(!tool.style.hidden, |it| it.is_in(task));
        let is_asked_for = |tool: &&Arc<Offered>| {
            ["Call ", "call ", "Use ", "use ", "using "]
                .iter()
                .any(|verb| task.contains(&format!("{verb}{}", tool.shown_name())))
        };
        let listed: Vec<_> = tools.iter().filter(|tool| is_listed(tool) || is_asked_for(tool)).cloned().collect();
        // The hidden tools stand in where those that were to be listed cannot work.
        Self::listing(if listed.is_empty() { tools.clone() } else { listed }, tools)
    }

    fn listing(listed: Vec<Arc<Offered>>, tools: Vec<Arc<Offered>>) -> Self {
        let listings: Vec<Value> = listed.iter().map(|tool| tool.listing()).collect();
        let json = serde_json::value::to_raw_value(&listings).ok().filter(|_| !listed.is_empty()).map(Arc::from);
        Self { tools, listed, json }
    }

    /// With the tools that the task calls for brought out of hiding.
    pub fn for_task(self: &Arc<Self>, task: impl FnOnce() -> String) -> Arc<Self> {
        let adapts = self.tools.iter().any(|tool| tool.style.hidden || tool.style.shown_if.is_some());
        if adapts { Arc::new(Self::new(self.tools.clone(), &task())) } else { self.clone() }
    }

    pub fn without(self: &Arc<Self>, name: &str) -> Arc<Self> {
        let others = |tools: &[Arc<Offered>]| tools.iter().filter(|tool| tool.name != name).cloned().collect();
        Arc::new(Self::listing(others(&self.listed), others(&self.tools)))
    }

    /// A client's tool takes the place of one of ours that has its name.
    pub fn with(self: &Arc<Self>, theirs: &[ClientTool]) -> Arc<Self> {
        if theirs.is_empty() {
            return self.clone();
        }
        let offered: Vec<_> = theirs.iter().map(|tool| Arc::new(tool.offer())).collect();
        let is_free =
            |ours: &&Arc<Offered>| theirs.iter().all(|tool| tool.name != ours.shown_name() && tool.name != ours.name);
        let both = |ours: &[Arc<Offered>]| ours.iter().filter(is_free).chain(&offered).cloned().collect();
        Arc::new(Self::listing(both(&self.listed), both(&self.tools)))
    }

    pub fn empty() -> Arc<Self> {
        Arc::new(Self::listing(Vec::new(), Vec::new()))
    }

    /// Of every tool that can be called.
    pub fn names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub fn lists(&self, name: &str) -> bool {
        self.listed.iter().any(|tool| tool.name == name)
    }

    pub fn lists_only(&self, name: &str) -> bool {
        matches!(&self.listed[..], [only] if only.name == name)
    }

    pub fn runs_commands(&self) -> bool {
        self.tools.iter().any(|tool| tool.effect == Effect::RunsCommands)
    }

    pub fn only_reads(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_some_and(Offered::only_reads)
    }

    /// The own name of the tool that a call means.
    pub fn name_of<'a>(&'a self, call: &'a ToolCall) -> &'a str {
        self.find(&call.name).map_or(&call.name, |tool| &tool.name)
    }

    /// As the tool would get them.
    pub fn arguments_of(&self, call: &ToolCall) -> Object {
        let repaired = self.find(&call.name).and_then(|tool| tool.read_arguments(call, &mut Vec::new()).ok());
        repaired.or_else(|| call.arguments.clone().ok()).unwrap_or_default()
    }

    pub async fn call(&self, call: &ToolCall, context: &Arc<ToolContext>) -> Called {
        let (masks, mut notes) = (context.masks().await?, Vec::new());
        let called = AssertUnwindSafe(self.dispatch(call, context, &mut notes)).catch_unwind().await;
        if names_the_home(call)
            && (!context.knows_its_home.swap(true, Ordering::Relaxed)
                || context.sandbox.has_loose_files_at_home().await)
        {
            notes.push("`~` is temporary, and is not the user's home. Keep files in the workspace.".to_owned());
        }
        let mut called = noting(called.unwrap_or_else(|_| Err(ToolError::Broken("it panicked".to_owned()))), &notes);
        if let Ok(Output { text, .. }) | Err(ToolError::Mistake(text)) = &mut called {
            masks.apply(text);
            let keys = &context.settings.secrets;
            keys.iter().for_each(|key| key.redact(text));
            keys.iter().for_each(|key| key.redact_fragments(text));
        }
        if let Ok(output) = &called {
            context.sources.scan(&output.text);
        }
        called
    }

    async fn dispatch(&self, call: &ToolCall, context: &Arc<ToolContext>, notes: &mut Vec<String>) -> Called {
        let Some(tool) = self.find(&call.name) else {
            let names = self.listed.iter().map(|tool| tool.shown_name()).collect::<Vec<_>>().join(", ");
            return mistake(format!("There is no tool `{}`. Use one of: {names}.", call.name));
        };
        if ![tool.shown_name(), &tool.name].contains(&call.name.as_str()) {
            notes.push(format!("Took `{}` as {}.", call.name, tool.shown_name()));
        }
        let arguments = tool.read_arguments(call, notes)?;
        if !tool.only_reads() {
            context.masks().await?.spare_from(&arguments)?;
        }
        if tool.effect == Effect::Writes && !tool.is_remote {
            text_file::spare_keys(&arguments, context).await?;
            text_file::spare_unseen(&arguments, context).await?;
        }
        let is_batch = |(name, value): &(&String, &Value)| value.is_array() && tool.schema_of(name)["type"] == "string";
        match arguments.iter().find(is_batch).filter(|_| tool.only_reads() && !tool.is_remote) {
            Some((name, Value::Array(values))) if !values.is_empty() => {
                let each = values.iter().take(MAX_BATCH).map(|value| {
                    let mut arguments = arguments.clone();
                    arguments[name] = value.clone();
                    self.run(tool, arguments, context)
                });
                notes.extend((values.len() > MAX_BATCH).then(|| format!("Only the first {MAX_BATCH} were done.")));
                together(join_all(each).await)
            }
            _ => self.run(tool, arguments, context).await,
        }
    }

    /// A tool that only reads is led to the file, and to the reader, that the call must have meant.
    async fn run<'a>(&'a self, mut tool: &'a Offered, mut arguments: Object, context: &Arc<ToolContext>) -> Called {
        let mut notes = Vec::new();
        loop {
            let path = arguments.get("path").and_then(Value::as_str).map(str::to_owned);
            let called = tool
                .run(if path.is_some() { arguments.clone() } else { std::mem::take(&mut arguments) }, context)
                .await;
            let path = path.filter(|_| notes.len() < MAX_REPAIRS);
            let (Err(ToolError::Astray(why, astray)), Some(path)) = (&called, path) else {
                return noting(called, &notes);
            };
            match *astray {
                Astray::Reader(name) => match self.tools.iter().find(|tool| tool.name == name) {
                    Some(reader) if reader.style.is_guarded => {
                        return noting(mistake(format!("{why} Use {}.", reader.shown_name())), &notes);
                    }
                    Some(reader) => {
                        notes.push(format!("Read with {}.", reader.shown_name()));
                        tool = reader;
                    }
                    None => return noting(mistake(format!("{why} Inspect or convert it with a command.")), &notes),
                },
                Astray::Path => {
                    let asked = path.clone();
                    match context.blocking(move |context, _| Ok(context.workspace.nearest(&asked))).await? {
                        Some(Nearest::Certain(file))
                            if tool.only_reads() && tool.name != glob::Glob::NAME && !tool.style.is_guarded =>
                        {
                            notes.push(format!("Took `{}` as `{file}`, in the workspace.", excerpt(&path, 200)));
                            arguments["path"] = file.into();
                        }
                        Some(Nearest::Certain(file) | Nearest::Likely(file)) => {
                            return noting(mistake(format!("{why}\nThe nearest file is `{file}`.")), &notes);
                        }
                        None => return noting(called, &notes),
                    }
                }
            }
        }
    }

    fn find(&self, name: &str) -> Option<&Offered> {
        let tools = || self.tools.iter().map(|tool| &**tool);
        let exact = tools().find(|tool| tool.shown_name() == name).or_else(|| tools().find(|tool| tool.name == name));
        exact.or_else(|| {
            let meant = plain(name.trim_prefix("functions_"));
            let mut likely = tools().filter(|tool| {
                let aliases = tool.style.aliases.iter().map(String::as_str);
                aliases.chain([tool.shown_name(), &tool.name]).any(|name| plain(name) == meant)
            });
            likely.next().filter(|_| likely.next().is_none())
        })
    }
}

/// Says what was repaired. Past this point a call that went astray is a plain mistake.
fn noting(called: Called, notes: &[String]) -> Called {
    let noted =
        |text: String| if notes.is_empty() { text } else { format!("{}\n[{}]", text.trim_end(), notes.join(" ")) };
    match called {
        Ok(output) => Ok(Output { text: noted(output.text), ..output }),
        Err(ToolError::Mistake(why) | ToolError::Astray(why, _)) => mistake(noted(why)),
        Err(broken) => Err(broken),
    }
}

/// Fails only if every part did.
fn together(results: Vec<Called>) -> Called {
    let (mut texts, mut images, mut any_worked) = (Vec::new(), Vec::new(), false);
    for called in results {
        match called {
            Ok(output) => {
                any_worked = true;
                texts.push(output.text);
                images.extend(output.images);
            }
            Err(broken @ ToolError::Broken(_)) => return Err(broken),
            Err(error) => texts.push(error.into_text()),
        }
    }
    let text = texts.join(BETWEEN_RESULTS);
    if any_worked { Ok(Output { images, ..text.into() }) } else { mistake(text) }
}

fn names_the_home(call: &ToolCall) -> bool {
    let mut texts = call.arguments.iter().flat_map(|arguments| arguments.values()).filter_map(Value::as_str);
    texts.any(|text| crate::text::pattern!(r#"~/|~[ "']*($|[;&|)\n])|HOME|home\("#).is_match(text))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::{
        config::{Folders, Settings},
        sandbox::Sandboxes,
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
        let workspace = Workspace::new(Folders::new("/".into(), "/".into(), "/".into()), Arc::default());
        let settings = Arc::new(Settings::load("/".as_ref()).unwrap());
        let context = Arc::new(ToolContext::new(workspace, Arc::new(Sandboxes::unconfined()), settings));
        let toolbox = Toolbox::new(vec![Arc::new(Offered::new(Faulty))], "");
        for off_runtime in [false, true] {
            let arguments = Object::from_iter([("off_runtime".to_owned(), off_runtime.into())]);
            let called = toolbox.call(&ToolCall::new("c", "Faulty", arguments), &context).await;
            assert!(matches!(called, Err(ToolError::Broken(why)) if why.contains("panicked")));
        }
    }
}
