//! Tools from Model Context Protocol servers.

mod config;
mod server;

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::{BoxFuture, join_all};
use rmcp::model::{CallToolRequestParams, ContentBlock};
use serde_json::{Value, json};

use self::server::McpServer;
use super::{
    Called, DEFAULT_RESULT_CHARS, Effect, ToolContext, ToolError,
    capture::Capture,
    offered::{AnyTool, Offered},
};
use crate::{
    config::{ConfigError, Secret},
    message::Object,
};

/// Backends allow no longer a function name.
const MAX_NAME_BYTES: usize = 64;

/// A configured server, and its tools or the reason that it has none.
pub struct McpListing {
    pub name: String,
    pub tools: Result<Vec<Offered>, String>,
}

/// Starts every server in the files, all at once.
pub async fn connect(files: &[PathBuf]) -> Result<Vec<McpListing>, ConfigError> {
    let configs = files.iter().map(|path| config::load(path)).collect::<Result<Vec<_>, _>>()?;
    Ok(join_all(configs.into_iter().flatten().map(list)).await)
}

async fn list(config: config::ServerConfig) -> McpListing {
    let server = Arc::new(McpServer::new(config));
    let mut taken = HashSet::new();
    let mut offered = |tool: rmcp::model::Tool| {
        // `a.b` and `a_b` would have one name.
        let endings = [String::new()].into_iter().chain((2..).map(|number| format!("_{number}")));
        let mut names = endings.map(|ending| tool_name(&server.config.name, &format!("{}{ending}", tool.name)));
        offer(&server, &names.find(|name| taken.insert(name.clone())).unwrap_or_default(), tool)
    };
    let tools = server.tools().await.map(|tools| tools.into_iter().map(&mut offered).collect());
    McpListing { name: server.config.name.clone(), tools }
}

/// A server on HTTP whose tools Rhea's own code calls.
pub struct Service(McpServer);

impl Service {
    pub fn new(name: &str, url: reqwest::Url, key: &Secret) -> Self {
        let headers = key
            .expose()
            .parse()
            .ok()
            .map(|key| (reqwest::header::HeaderName::from_static("x-api-key"), key))
            .into_iter()
            .collect();
        Self(McpServer::new(config::ServerConfig {
            name: name.to_owned(),
            transport: config::Transport::Http { url, headers },
            secrets: vec![key.clone()],
        }))
    }

    /// The structured result, or else each block of text as JSON.
    pub async fn call(&self, tool: &'static str, arguments: Object, limit: Duration) -> Result<Vec<Value>, String> {
        let result = self.0.call(CallToolRequestParams::new(tool).with_arguments(arguments), limit).await?;
        let texts = result.content.iter().filter_map(|block| Some(json!(block)["text"].as_str()?.to_owned()));
        let parse = |text: String| serde_json::from_str(&text).map_err(|_| self.0.redacted(text));
        match result.structured_content {
            _ if result.is_error == Some(true) => Err(self.0.redacted(texts.collect())),
            Some(content) => Ok(vec![content]),
            None => texts.map(parse).collect(),
        }
    }
}

pub fn tool_name(server: &str, tool: &str) -> String {
    let name = format!("{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    name[name.len().saturating_sub(MAX_NAME_BYTES)..].to_owned()
}

fn offer(server: &Arc<McpServer>, name: &str, tool: rmcp::model::Tool) -> Offered {
    let mut parameters = Value::Object(Object::clone(&tool.input_schema));
    // Some backends refuse an object schema without properties.
    parameters["properties"] = parameters.get("properties").cloned().unwrap_or(json!({}));
    let only_reads = tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
    let description = tool.description.unwrap_or_default();
    let remote = Remote { server: server.clone(), name: tool.name.into_owned() };
    let effect = if only_reads { Effect::Reads } else { Effect::Writes };
    Offered::remote(name, &description, parameters, effect, Arc::new(remote))
}

const SAMPLED_VALUES: usize = 10;

struct Remote {
    server: Arc<McpServer>,
    name: String,
}

impl AnyTool for Remote {
    fn start<'a>(&'a self, arguments: Object, context: &'a Arc<ToolContext>) -> Result<BoxFuture<'a, Called>, String> {
        Ok(Box::pin(async move {
            let request = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
            let result = self.server.call(request, context.at_most(context.settings.mcp_timeout)).await;
            let result = result.map_err(|why| {
                ToolError::Mistake(format!("The MCP server `{}` failed: {why}", self.server.config.name))
            })?;
            let mut texts: Vec<String> = result.content.iter().map(|block| text_of(block, context)).collect();
            let is_new = |content: &serde_json::Value| texts.is_empty() || says_more(content, &texts);
            texts.extend(result.structured_content.filter(is_new).map(|content| content.to_string()));
            let text =
                if texts.is_empty() { "[No content.]".to_owned() } else { self.server.redacted(texts.join("\n")) };
            let text = Capture::whole("mcp", &text, DEFAULT_RESULT_CHARS, &context.outputs);
            if result.is_error == Some(true) { Err(ToolError::Mistake(text)) } else { Ok(text.into()) }
        }))
    }
}

/// Most servers give the same data twice, so a sample of its values is sought in the texts.
fn says_more(content: &serde_json::Value, texts: &[String]) -> bool {
    use serde_json::Value;
    let is_said = |value: &str| texts.iter().any(|text| text.contains(value));
    match content {
        Value::Object(fields) => fields.values().take(SAMPLED_VALUES).any(|value| says_more(value, texts)),
        Value::Array(items) => items.iter().take(SAMPLED_VALUES).any(|item| says_more(item, texts)),
        // Beyond this, a text may spell it with escapes.
        Value::String(text) => {
            !is_said(text.split(|c: char| !c.is_ascii_alphanumeric() && c != ' ').next().unwrap_or_default())
        }
        Value::Number(number) => !is_said(&number.to_string()),
        Value::Bool(_) | Value::Null => false,
    }
}

/// Pictures are saved and not sent, so that a model without vision can still use the tool.
fn text_of(block: &ContentBlock, context: &ToolContext) -> String {
    let json = json!(block);
    let content = json.get("resource").unwrap_or(&json);
    if let Some(text) = content["text"].as_str() {
        return text.to_owned();
    }
    let Some(data) = content["data"].as_str().or(content["blob"].as_str()) else { return json.to_string() };
    let media_type = content["mimeType"].as_str().unwrap_or("application/octet-stream");
    let extension =
        media_type.rsplit('/').next().filter(|name| name.len() <= 5 && name.chars().all(|c| c.is_ascii_alphanumeric()));
    match BASE64_STANDARD
        .decode(data)
        .ok()
        .and_then(|bytes| context.outputs.save("mcp", extension.unwrap_or("bin"), &bytes))
    {
        Some(path) => format!("[{media_type}, saved as {path}]"),
        None => format!("[{media_type}, which could not be saved]"),
    }
}
