//! Fetching a URL that a model chose.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use reqwest::{
    Client, Response, Url,
    dns::{Name, Resolve, Resolving},
    header, redirect,
};
use tokio::net::lookup_host;

use super::address::is_public;
use crate::{
    config::Pattern,
    http::{self, BodyError},
    text::excerpt,
};

const MAX_BYTES: usize = 50 << 20;
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 10;

const SILENCE: Duration = Duration::from_secs(30);
const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; rhea/", env!("CARGO_PKG_VERSION"), ")");
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("only http and https URLs can be fetched")]
    Scheme,
    #[error(
        "it leads to a private or local address, which is not fetched unless the operator gives --allow-private-fetch"
    )]
    Private,
    #[error("this address is blocked")]
    Blocked,
    /// With the reason that an API gives.
    #[error("the site answered HTTP {0}{1}")]
    Status(u16, String),
    #[error("it is over 50 MiB")]
    TooLarge,
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    Redirects,
    #[error("the site could not be reached: {0}")]
    Unreachable(String),
}

pub struct Download {
    /// After redirects.
    pub url: Url,
    /// In lower case, without parameters.
    pub media_type: String,
    pub charset: Option<String>,
    pub bytes: Bytes,
    /// The site asks that no copy be reused.
    pub is_volatile: bool,
}

impl Download {
    pub(super) fn new(url: Url, response: &Response, bytes: Vec<u8>) -> Self {
        // Sites write this header too loosely for a strict parser.
        let content_type = response
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .to_lowercase();
        let mut fields = content_type.split(';').map(str::trim);
        Self {
            url,
            media_type: fields.next().unwrap_or_default().to_owned(),
            charset: fields
                .find_map(|field| field.strip_prefix("charset="))
                .map(|label| label.trim_matches('"').to_owned()),
            bytes: bytes.into(),
            is_volatile: response.headers().get_all(header::CACHE_CONTROL).iter().flat_map(|it| it.to_str()).any(
                |rules| rules.to_lowercase().split(',').any(|rule| ["no-store", "no-cache"].contains(&rule.trim())),
            ),
        }
    }
}

pub struct Downloader {
    allow_private: bool,
    blocked: Option<Pattern>,
    proxy_hosts: Arc<[String]>,
    client: OnceLock<Client>,
}

impl Downloader {
    pub(super) fn new(allow_private: bool, blocked: Option<Pattern>) -> Self {
        let proxies = PROXY_VARIABLES.into_iter().flat_map(std::env::var);
        let proxy_hosts =
            proxies.filter_map(|proxy| Some(proxy.parse::<axum::http::Uri>().ok()?.host()?.to_owned())).collect();
        Self { allow_private, blocked, proxy_hosts, client: OnceLock::new() }
    }

    pub fn blocks(&self, url: &str) -> bool {
        self.blocked
            .as_ref()
            .is_some_and(|blocked| blocked.is_in(&percent_encoding::percent_decode_str(url).decode_utf8_lossy()))
    }

    /// Redirects are followed here, so that each step is checked like the first.
    pub async fn get(&self, url: &Url) -> Result<Download, DownloadError> {
        // Publishers set a cookie and redirect. It goes only to its origin, and lasts for this download alone.
        let mut cookies = std::collections::BTreeMap::new();
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            self.check(&url).await?;
            let request = self
                .client()?
                .get(url.clone())
                .header(header::ACCEPT, "text/html,application/pdf,text/*;q=0.9,*/*;q=0.8");
            let jar: &mut Vec<String> = cookies.entry(url.origin().ascii_serialization()).or_default();
            let mut response =
                if jar.is_empty() { request } else { request.header(header::COOKIE, jar.join("; ")) }.send().await?;
            let set = response.headers().get_all(header::SET_COOKIE).iter();
            jar.extend(set.filter_map(|cookie| Some(cookie.to_str().ok()?.split(';').next()?.to_owned())));
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|to| url.join(&String::from_utf8_lossy(to.as_bytes())).ok());
            match location {
                Some(next) if response.status().is_redirection() => url = next,
                _ if !response.status().is_success() => return Err(refusal(url, response).await),
                _ => {
                    let bytes = http::read_body(&mut response, MAX_BYTES).await?;
                    let _ = (url.set_username(""), url.set_password(None));
                    return Ok(Download::new(url, &response, bytes));
                }
            }
        }
        Err(DownloadError::Redirects)
    }

    /// Names are checked by the resolver as they are connected to. A proxy resolves names itself, so then
    /// they are also looked up here.
    async fn check(&self, url: &Url) -> Result<(), DownloadError> {
        if !["http", "https"].contains(&url.scheme()) {
            return Err(DownloadError::Scheme);
        }
        if self.blocks(url.as_str()) {
            return Err(DownloadError::Blocked);
        }
        let skips_the_resolver = http::address_in(url).is_some() || !self.proxy_hosts.is_empty();
        if !self.allow_private && skips_the_resolver && is_private(url).await {
            Err(DownloadError::Private)
        } else {
            Ok(())
        }
    }

    fn client(&self) -> Result<&Client, DownloadError> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let mut builder = Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none());
        if !self.allow_private {
            builder = builder.dns_resolver(PublicOnly { proxy_hosts: self.proxy_hosts.clone() });
        }
        let client = builder.connect_timeout(SILENCE).read_timeout(SILENCE).pool_max_idle_per_host(2).build()?;
        Ok(self.client.get_or_init(|| client))
    }
}

async fn refusal(url: Url, mut response: Response) -> DownloadError {
    let media_type = Download::new(url, &response, Vec::new()).media_type;
    let is_plain = media_type.ends_with("json") || media_type == "text/plain";
    let body = if is_plain { http::read_body(&mut response, MAX_REFUSAL_BYTES).await.ok() } else { None };
    let reason = body.filter(|body| !body.is_empty()).map(|body| excerpt(&String::from_utf8_lossy(&body), 300));
    DownloadError::Status(response.status().as_u16(), reason.map_or_default(|reason| format!(": {reason}")))
}

/// A name that does not resolve here is not known to be private.
pub(super) async fn is_private(url: &Url) -> bool {
    match http::address_in(url) {
        Some(address) => !is_public(address),
        None => lookup_host((url.host_str().unwrap_or_default(), 0))
            .await
            .is_ok_and(|mut found| found.any(|it| !is_public(it.ip()))),
    }
}

/// Checks the very addresses that will be connected to, so a name cannot change between check and use.
struct PublicOnly {
    proxy_hosts: Arc<[String]>,
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let is_proxy = self.proxy_hosts.iter().any(|host| host.eq_ignore_ascii_case(name.as_str()));
        Box::pin(async move {
            let found: Vec<SocketAddr> = lookup_host((name.as_str(), 0)).await?.collect();
            if !is_proxy && found.iter().any(|address| !is_public(address.ip())) {
                return Err(DownloadError::Private.into());
            }
            Ok(Box::new(found.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

impl From<reqwest::Error> for DownloadError {
    fn from(error: reqwest::Error) -> Self {
        if http::innermost(&error).is::<Self>() { Self::Private } else { Self::Unreachable(http::root_cause(error)) }
    }
}

impl From<BodyError> for DownloadError {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge => Self::TooLarge,
            BodyError::Cut(error) => error.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every step of a redirect goes through `check`, which connects to nothing.
    #[tokio::test]
    async fn an_address_is_refused_however_it_is_spelt() {
        let downloader = Downloader::new(false, None);
        for url in [
            "http://169.254.169.254/",
            "http://0x7f.1/",
            "http://2130706433/",
            "http://[::ffff:10.0.0.1]/",
            "https://a.example@192.168.0.1/",
        ] {
            assert!(matches!(downloader.check(&url.parse().unwrap()).await, Err(DownloadError::Private)), "{url}");
        }
        assert!(downloader.check(&"http://1.1.1.1/".parse().unwrap()).await.is_ok());
    }
}
