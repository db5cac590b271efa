//! Tools whose code is in the program that embeds the agent.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{
    Called, DEFAULT_RESULT_CHARS, Effect, Offered, ToolContext, ToolError, capture::Capture, offered::AnyTool,
};
use crate::message::Object;

/// Its result, or what went wrong. Both go to the model.
pub type HostedCall = BoxFuture<'static, Result<String, String>>;

struct Hosted<F>(F);

impl Offered {
    /// `start` gets the arguments and the time that the run has left, and fails if the arguments do not fit.
    pub fn hosted(
        name: &str,
        description: &str,
        mut parameters: Value,
        start: impl Fn(Object, Duration) -> Result<HostedCall, String> + Send + Sync + 'static,
    ) -> Result<Self, String> {
        if !is_a_tool_name(name) {
            return Err(format!("the tool `{name}` needs a name of 1 to 64 letters, digits, `_` and `-`"));
        }
        let Some(schema) = parameters.as_object_mut().filter(|it| it.get("type").is_none_or(|kind| kind == "object"))
        else {
            return Err(format!("the arguments of the tool `{name}` must be an object with named fields"));
        };
        schema.insert("type".to_owned(), "object".into());
        schema.entry("properties").or_insert(Object::new().into());
        Ok(Self::remote(name, description, parameters, Effect::Writes, Arc::new(Hosted(start))))
    }
}

pub fn is_a_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

impl<F: Fn(Object, Duration) -> Result<HostedCall, String> + Send + Sync> AnyTool for Hosted<F> {
    fn start<'a>(&'a self, arguments: Object, context: &'a Arc<ToolContext>) -> Result<BoxFuture<'a, Called>, String> {
        let call = self.0(arguments, context.at_most(Duration::MAX))?;
        Ok(Box::pin(async move {
            let fit = |text: String| Capture::whole("tool", &text, DEFAULT_RESULT_CHARS, &context.outputs);
            match call.await {
                Ok(text) if text.trim().is_empty() => Ok("[No content.]".to_owned().into()),
                Ok(text) => Ok(fit(text).into()),
                Err(why) => Err(ToolError::Mistake(fit(why))),
            }
        }))
    }
}
