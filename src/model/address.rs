//! Where each protocol's requests go, and how they carry the key.

use clap::ValueEnum;
use reqwest::{RequestBuilder, Url};

use super::{ApiProtocol, protocol::CHAT};
use crate::config::Settings;

pub struct Address {
    /// Without a protocol's own path.
    pub base: Url,
    /// What the address suggests.
    pub protocol: ApiProtocol,
    is_azure: bool,
}

fn is_azures(host: &str) -> bool {
    [".azure.com", ".azure.us", ".azure.cn"].iter().any(|domain| host.ends_with(domain))
}

impl Address {
    pub fn new(given: &Url) -> Self {
        let (host, path) = (given.host_str().unwrap_or_default(), given.path().trim_end_matches('/'));
        let is_azure = is_azures(host) || path.contains("/openai/deployments/");
        let all = || ApiProtocol::value_variants().iter().copied();
        let routed = all().find_map(|it| Some((path.strip_suffix(it.path)?.strip_suffix('/')?.to_owned(), it)));
        let suggested = routed.or_else(|| all().find_map(|it| Some(((it.recognise)(host, path)?, it))));
        let usual = if is_azure && path.is_empty() { "/openai/v1" } else { path };
        let (path, protocol) = suggested.unwrap_or_else(|| (usual.to_owned(), CHAT));
        let mut base = given.clone();
        base.set_path(&path);
        Self { base, protocol, is_azure }
    }

    pub fn url(&self, protocol: ApiProtocol, model: &str, settings: &Settings) -> Url {
        // Azure ignores the body's model when the path names a deployment.
        let deployment = (self.names_a_deployment() && settings.model_name.as_deref() != Some(model)).then_some(model);
        self.route(protocol, deployment, protocol.path)
    }

    fn names_a_deployment(&self) -> bool {
        self.base.path().rsplit('/').nth(1) == Some("deployments")
    }

    pub fn route(&self, protocol: ApiProtocol, deployment: Option<&str>, path: &str) -> Url {
        let mut url = self.base.clone();
        // Azure has its other routes only outside a deployment.
        let leaves_deployment = self.names_a_deployment() && path != CHAT.path;
        url.set_query(self.base.query().filter(|_| !leaves_deployment));
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty();
            if leaves_deployment {
                segments.pop().pop().push("v1");
            } else if let Some(deployment) = deployment {
                segments.pop().push(deployment);
            }
            segments.extend(protocol.version.filter(|_| self.base.path() == "/"));
            segments.extend(path.split('/'));
        }
        url
    }

    pub fn authorize(&self, mut request: RequestBuilder, protocol: ApiProtocol, settings: &Settings) -> RequestBuilder {
        request = protocol.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        if let Some(id) = &settings.anthropic_workspace {
            request = request.header("anthropic-workspace-id", id.expose());
        }
        let Some(key) = settings.api_key.as_ref().map(|key| key.expose()) else { return request };
        let is_entra_token = key.starts_with("eyJ");
        match self.base.host_str() {
            _ if self.is_azure && is_entra_token => request.bearer_auth(key),
            Some("api.anthropic.com") => request.bearer_auth(key),
            // Servers that imitate an API differ in which header they read.
            _ if let Some(name) = protocol.key_header => request.header(name, key).bearer_auth(key),
            Some(host) if is_azures(host) => request.header("api-key", key),
            _ if self.is_azure => request.header("api-key", key).bearer_auth(key),
            _ => request.bearer_auth(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosted_addresses_give_their_protocol_and_route() {
        let settings = Settings::load("/".as_ref()).unwrap();
        for (given, route) in [
            ("https://api.anthropic.com", "/v1/messages"),
            ("https://api.anthropic.com/v1/", "/v1/messages"),
            ("https://api.anthropic.com/v1/chat/completions", "/v1/chat/completions"),
            ("https://api.deepseek.com", "/chat/completions"),
            ("https://api.deepseek.com/anthropic", "/anthropic/v1/messages"),
            ("https://api.openai.com/v1/responses", "/v1/responses"),
            ("https://generativelanguage.googleapis.com/v1beta/openai/", "/v1beta/openai/chat/completions"),
            ("https://res.openai.azure.com", "/openai/v1/chat/completions"),
            ("https://res.openai.azure.com/openai/deployments/m/responses", "/openai/v1/responses"),
        ] {
            let address = Address::new(&given.parse().unwrap());
            assert_eq!(address.url(address.protocol, "m", &settings).path(), route, "{given}");
        }
    }
}
