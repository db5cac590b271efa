//! Logging in to NATS.

use std::{io, path::PathBuf, time::Duration};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};
use tokio::time::{Instant, sleep};

use super::Broker;
use crate::config::Settings;

pub struct Endpoint<'a>(&'a Settings);

/// How long a server that was started together with us may take to listen.
const STARTING: Duration = Duration::from_secs(2);

impl<'a> Endpoint<'a> {
    /// `None` without `NATS_URL`.
    pub fn of(settings: &'a Settings) -> Option<Self> {
        (!settings.nats_urls.is_empty()).then_some(Self(settings))
    }

    /// Canonical. No run may read them.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        [&self.0.nats_credentials, &self.0.nats_key]
            .into_iter()
            .flatten()
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }

    fn servers(&self) -> io::Result<Vec<ServerAddr>> {
        let parsed = self.0.nats_urls.iter().map(|url| url.expose().parse());
        parsed
            .collect::<io::Result<_>>()
            .map_err(|_| io::Error::other("NATS_URL must be like nats://user:password@host:4222"))
    }

    fn without_credentials(&self) -> ConnectOptions {
        let options = ConnectOptions::new().name("rhea").ping_interval(Duration::from_secs(5));
        self.0
            .nats_ca
            .iter()
            .fold(options, |options, path| options.add_root_certificates(path.clone()).require_tls(true))
    }

    /// Then so could any command that has the network.
    pub async fn admits_anyone(&self) -> io::Result<bool> {
        Ok(self.without_credentials().connect(self.servers()?).await.is_ok())
    }

    async fn client(&self) -> io::Result<Client> {
        let (servers, mut options) = (self.servers()?, self.without_credentials());
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match servers.iter().find_map(|server| Some((decoded(server.username()?), server.password()))) {
            Some((user, Some(password))) => options.user_and_password(user, decoded(password)),
            Some((token, None)) => options.token(token),
            None => options,
        };
        if let Some(path) = &self.0.nats_credentials {
            options =
                options.credentials_file(path).await.map_err(|why| io::Error::other(format!("NATS_CREDS: {why}")))?;
        }
        options = match (self.0.nats_certificate.clone(), self.0.nats_key.clone()) {
            (Some(certificate), Some(key)) => options.add_client_certificate(certificate, key).require_tls(true),
            (None, None) => options,
            _ => return Err(io::Error::other("NATS_CERT and NATS_KEY go together")),
        };
        let began = Instant::now();
        loop {
            match options.clone().connect(&servers[..]).await {
                Err(why) if why.kind() == ConnectErrorKind::Io && began.elapsed() < STARTING => {
                    sleep(STARTING / 20).await
                }
                tried => return tried.map_err(|why| io::Error::other(format!("cannot connect to NATS_URL: {why}"))),
            }
        }
    }

    pub async fn connect(&self) -> io::Result<Broker> {
        Broker::set_up(self.client().await?, self.0).await
    }
}
