//! One tool as a model sees it, and the reading of a call's arguments.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{Called, Effect, Tool, ToolContext, ToolError, schema};
use crate::{
    config::Pattern,
    json::{LONG_INTEGER, has_long_integer},
    message::{Object, ToolCall},
    text::excerpt,
};

/// Arguments that other harnesses have for the model's remarks, and that ask for nothing.
const REMARKS: [&str; 7] = ["description", "explanation", "justification", "reason", "summary", "thought", "title"];

/// How a profile presents a tool, and what it forgives in a call.
#[derive(Clone, Default)]
pub struct Style {
    pub name: Option<String>,
    pub description: Option<String>,
    pub aliases: Vec<String>,
    /// The arguments to list, with their descriptions. The others still work.
    pub arguments: Option<Object>,
    pub argument_aliases: BTreeMap<String, String>,
    pub defaults: Object,
    /// Not listed, though it can be called.
    pub hidden: bool,
    /// Hidden unless the task matches.
    pub shown_if: Option<Pattern>,
    /// A rule judges its calls, so none may be turned into one that the rule has not seen.
    pub is_guarded: bool,
}

#[derive(Clone)]
pub struct Offered {
    pub(super) name: String,
    /// A remote tool judges its own arguments.
    pub(super) is_remote: bool,
    pub(super) effect: Effect,
    pub(super) by_default: bool,
    pub(super) can_work: bool,
    pub(super) style: Style,
    function: Arc<Value>,
    tool: Arc<dyn AnyTool>,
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

/// A name without the differences that models get wrong.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

impl Offered {
    pub fn new<T: Tool>(tool: T) -> Self {
        Self {
            is_remote: false,
            can_work: tool.can_work(),
            ..Self::remote(T::NAME, T::DESCRIPTION, schema::of::<T::Arguments>(), T::EFFECT, Arc::new(tool))
        }
    }

    pub(super) fn remote(
        name: &str,
        description: &str,
        parameters: Value,
        effect: Effect,
        tool: Arc<dyn AnyTool>,
    ) -> Self {
        let function = Arc::new(json!({"name": name, "description": description, "parameters": parameters}));
        Self {
            name: name.to_owned(),
            is_remote: true,
            effect,
            by_default: true,
            can_work: true,
            style: Style::default(),
            function,
            tool,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn optional(self) -> Self {
        Self { by_default: false, ..self }
    }

    pub(super) fn styled(&self, style: Style) -> Self {
        Self { style, ..self.clone() }
    }

    pub(super) fn shown_name(&self) -> &str {
        self.style.name.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn only_reads(&self) -> bool {
        matches!(self.effect, Effect::Reads | Effect::ReadsTheWeb)
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.function["parameters"]["properties"].as_object().into_iter().flat_map(Object::keys).map(String::as_str)
    }

    pub(super) fn schema_of(&self, argument: &str) -> &Value {
        &self.function["parameters"]["properties"][argument]
    }

    /// The type that `value` lacks, if the argument has one and no repair gives it.
    pub fn type_lacked(&self, argument: &str, value: &Value) -> Option<&str> {
        let (schema, mut value) = (self.schema_of(argument), value.clone());
        schema::coerce(&mut value, schema);
        schema["type"].as_str().filter(|kind| match *kind {
            "string" => !value.is_string(),
            "integer" => !value.is_i64() && !value.is_u64(),
            "number" => !value.is_number(),
            "boolean" => !value.is_boolean(),
            _ => false,
        })
    }

    fn is_required(&self, argument: &str) -> bool {
        let names = self.function["parameters"]["required"].as_array();
        names.is_some_and(|names| names.iter().any(|it| it == argument)) && !self.style.defaults.contains_key(argument)
    }

    fn is_listed(&self, argument: &str) -> bool {
        self.is_required(argument) || self.style.arguments.as_ref().is_none_or(|listed| listed.contains_key(argument))
    }

    /// Its entry in a request's `tools`.
    pub(super) fn listing(&self) -> Value {
        let mut function = Value::clone(&self.function);
        function["name"] = self.shown_name().into();
        self.style.description.iter().for_each(|text| function["description"] = text.as_str().into());
        if let Some(Value::Array(names)) = function["parameters"].get_mut("required") {
            names.retain(|name| name.as_str().is_some_and(|name| self.is_required(name)));
        }
        if let Some(properties) = function["parameters"]["properties"].as_object_mut() {
            properties.retain(|name, _| self.is_listed(name));
            for (name, text) in self.style.arguments.iter().flatten().filter(|(_, text)| *text != "") {
                if let Some(Value::Object(schema)) = properties.get_mut(name) {
                    schema.insert("description".to_owned(), text.clone());
                }
            }
        }
        json!({"type": "function", "function": function})
    }

    /// A call's arguments with every unambiguous slip mended. `notes` gets what was changed.
    pub(super) fn read_arguments(&self, call: &ToolCall, notes: &mut Vec<String>) -> Result<Object, ToolError> {
        let mut given = call.arguments.clone().map_err(|broken| {
            self.refuse(&format!("The arguments were not valid ({}): {}", broken.reason, excerpt(&broken.text, 200)))
        })?;
        // Models send null for an argument that they mean to leave out.
        given.retain(|_, value| self.is_remote || !value.is_null());
        let strangers: Vec<String> = given.keys().filter(|name| self.schema_of(name).is_null()).cloned().collect();
        let mut ignored = Vec::new();
        for name in &strangers {
            match self.meant_by(name, strangers.len() == 1).filter(|meant| !given.contains_key(*meant)) {
                Some(meant) => {
                    notes.push(format!("Took `{}` as `{meant}`.", excerpt(name, 80)));
                    let value = given.shift_remove(name).unwrap_or_default();
                    given.insert(meant.to_owned(), value);
                }
                None => ignored.push(name.as_str()),
            }
        }
        // Without its `append` or `dry_run`, a call would do harm that was not meant.
        let asks_for_something = |name: &&&str| {
            let nothing = [json!(false), json!("false"), json!(""), json!([]), json!({})];
            !REMARKS.contains(&&*plain(name)) && !nothing.contains(&given[**name])
        };
        if let Some(name) = ignored.iter().find(asks_for_something).filter(|_| !self.is_remote && !self.only_reads()) {
            return Err(self.refuse(&format!("Nothing was done, since there is no argument `{}`", excerpt(name, 80))));
        }
        for (name, value) in &mut given {
            let holds_json = ["object", "array"].iter().any(|kind| self.schema_of(name)["type"] == *kind);
            if holds_json && value.as_str().is_some_and(has_long_integer) {
                return Err(self.refuse(&format!("In `{}`, {LONG_INTEGER}", excerpt(name, 80))));
            }
            if schema::coerce(value, self.schema_of(name)) {
                notes.push(format!("Took `{name}` as {}.", excerpt(&value.to_string(), 80)));
            }
        }
        if !ignored.is_empty() && !self.is_remote {
            let ignored = excerpt(&ignored.join(", "), 200);
            notes.push(format!("Ignored: {ignored}. The arguments are {}.", self.signature()));
        }
        self.style.defaults.iter().for_each(|(name, value)| _ = given.entry(name).or_insert_with(|| value.clone()));
        Ok(given)
    }

    fn meant_by(&self, name: &str, is_the_only_stranger: bool) -> Option<&str> {
        let aliased = self.style.argument_aliases.get(name).map(String::as_str);
        if self.is_remote {
            return aliased;
        }
        let required: Vec<&str> = self.arguments().filter(|name| self.is_required(name)).collect();
        // A guess is safe only where nothing can be changed by it.
        let sole =
            required.first().copied().filter(|_| required.len() == 1 && is_the_only_stranger && self.only_reads());
        aliased.or_else(|| self.arguments().find(|known| plain(known) == plain(name))).or(sole)
    }

    pub(super) async fn run(&self, arguments: Object, context: &Arc<ToolContext>) -> Called {
        let started = self.tool.start(arguments, context);
        started.map_err(|why| self.refuse(&format!("Bad arguments: {}", excerpt(&why, 300))))?.await
    }

    fn refuse(&self, why: &str) -> ToolError {
        ToolError::Mistake(format!("{why}. Call it again as {}.", self.signature()))
    }

    /// For example `Read(path, start_line?)`.
    fn signature(&self) -> String {
        let names = self.arguments().filter(|name| self.is_listed(name));
        let names: Vec<String> =
            names.map(|name| format!("{name}{}", if self.is_required(name) { "" } else { "?" })).collect();
        format!("{}({})", self.shown_name(), names.join(", "))
    }
}
