//! The connection to one MCP server, which all runs share.

use std::{process::Stdio, sync::Arc, time::Duration};

use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{CallToolRequestParams, CallToolResult, Tool},
    service::{ClientInitializeError, RunningService},
    transport::{
        StreamableHttpClientTransport,
        async_rw::AsyncRwTransport,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::Child,
    sync::Mutex,
    time::{timeout, timeout_at},
};

use super::config::{ServerConfig, Transport};
use crate::{http, text::excerpt};

/// `npx` and `uvx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub struct McpServer {
    pub config: ServerConfig,
    connection: Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    service: RunningService<RoleClient, ()>,
    _process: Option<Process>,
}

/// A launcher such as `npx` has the real server as its child, so the whole group must go.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let group = self.0.id().and_then(|pid| Pid::from_raw(pid as i32));
        group.into_iter().for_each(|group| _ = kill_process_group(group, Signal::KILL));
    }
}

/// The library's error does not lead on to the HTTP client's, which has the reason.
fn cause(error: ClientInitializeError) -> String {
    if let ClientInitializeError::TransportError { error, .. } = &error
        && let Some(StreamableHttpError::<reqwest::Error>::Client(error)) = error.error.downcast_ref()
    {
        return http::innermost(error).to_string();
    }
    error.to_string()
}

impl McpServer {
    pub fn new(config: ServerConfig) -> Self {
        Self { config, connection: Mutex::default() }
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let listed = timeout(START_TIMEOUT, async {
            self.connection().await?.service.list_all_tools().await.map_err(|error| self.explain(&error))
        });
        listed.await.unwrap_or_else(|_| Err("it did not list its tools within 60 s".to_owned()))
    }

    /// A call is never repeated, since it may have had its effect. The next one gets a new server if need be.
    pub async fn call(&self, request: CallToolRequestParams, limit: Duration) -> Result<CallToolResult, String> {
        let deadline = tokio::time::Instant::now() + limit;
        let connection =
            timeout_at(deadline, self.connection()).await.map_err(|_| "it did not start in time".to_owned())??;
        let why = match timeout_at(deadline, connection.service.call_tool(request)).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(refusal))) => return Err(self.redacted(refusal.message.into_owned())),
            Ok(Err(error)) => self.explain(&error),
            Err(_) => format!("it did not answer within {:.0} s", limit.as_secs_f64()),
        };
        // One slow call does not mean that the other runs' calls are lost.
        let ping = rmcp::model::ClientRequest::PingRequest(Default::default());
        let answered = timeout(PROBE_TIMEOUT, connection.service.send_request(ping)).await;
        if !matches!(answered, Ok(Ok(_) | Err(ServiceError::McpError(_)))) {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        Err(why)
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut slot = self.connection.lock().await;
        if let Some(open) = slot.as_ref().filter(|open| !open.service.is_transport_closed()) {
            return Ok(open.clone());
        }
        let connected =
            timeout(START_TIMEOUT, self.connect()).await.map_err(|_| "it did not start within 60 s".to_owned())?;
        Ok(slot.insert(Arc::new(connected.map_err(|error| self.explain(&*error))?)).clone())
    }

    async fn connect(&self) -> Result<Connection, Box<dyn std::error::Error + Send + Sync>> {
        match &self.config.transport {
            Transport::Stdio { command, arguments, variables, folder } => {
                let mut process = tokio::process::Command::new(command);
                process
                    .env_clear()
                    .envs(crate::sandbox::inherited_variables(&["HOME".to_owned(), "TMPDIR".to_owned()]))
                    .envs(variables);
                process.args(arguments).current_dir(folder.as_deref().unwrap_or(".")).process_group(0);
                let started = process.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
                let mut process =
                    Process(started.map_err(|error| format!("`{command}` could not be started: {error}"))?);
                let (output, input) = process.0.stdout.take().zip(process.0.stdin.take()).ok_or("it has no pipes")?;
                let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
                let service =
                    ().serve(transport)
                        .await
                        .map_err(|error| format!("`{command}` exited or does not speak MCP ({error})"))?;
                Ok(Connection { service, _process: Some(process) })
            }
            Transport::Http { url, headers } => {
                let client = http::client_for(url).default_headers(headers.clone()).build()?;
                let transport = StreamableHttpClientTransport::with_client(
                    client,
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()),
                );
                Ok(Connection { service: ().serve(transport).await.map_err(cause)?, _process: None })
            }
        }
    }

    /// Transport errors quote the URL, any part of which may be a key.
    fn explain(&self, error: &dyn std::error::Error) -> String {
        let mut text = error.to_string();
        if let Transport::Http { url, .. } = &self.config.transport {
            text = text.replace(url.as_str(), &url.origin().ascii_serialization());
        }
        // The transport's Rust type, in brackets, says nothing to a user.
        if let Some((before, rest)) = text.split_once(" [rmcp::") {
            text = format!("{before}{}", rest.rsplit_once(">]").map_or(rest, |(_, after)| after));
        }
        excerpt(&self.redacted(text), 400)
    }

    pub fn redacted(&self, mut text: String) -> String {
        self.config.secrets.iter().for_each(|secret| secret.redact(&mut text));
        text
    }
}
