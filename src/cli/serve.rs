//! `rhea serve`: from flags and settings to a listening server.

use std::{
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    flags::{LogFormat, ServeFlags},
    fleet::{self, Member},
    listening, log,
    signals::Signals,
};
use crate::{
    api::{self, Connection, Server},
    config::Settings,
    fleet::Endpoint,
    runs::{Surroundings, equipment::HOW_TO_SET_A_BACKEND},
};

const NO_BACKEND: u8 = 3;
/// How long the replies to cancelled runs get to reach their clients.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
pub enum Browser {
    Leave,
    /// Prints the app's address.
    Name,
    Open,
}

pub fn run(flags: ServeFlags, browser: Browser) -> Result<ExitCode> {
    let mut settings = super::settings()?;
    if flags.service.tool_routes {
        settings = Arc::new(crate::config::literesearcher::translate(&settings)?.remove(0));
    }
    let address = address(&flags, &settings)?;
    if Endpoint::of(&settings).is_some() && !flags.service.tool_routes {
        settings = Arc::new(fleet::without_a_backend(&settings)?);
    }
    if settings.api_base.is_none() && settings.model_name.is_none() {
        eprintln!("rhea: no model backend is set.\n{HOW_TO_SET_A_BACKEND}");
        return Ok(ExitCode::from(NO_BACKEND));
    }
    log::start(&settings, flags.log_format)?;
    super::allow_many_descriptors();

    tokio::runtime::Runtime::new()?.block_on(async {
        // A check must not clash with a server that is running.
        let address = if flags.check { SocketAddr::new(address.ip(), 0) } else { address };
        let listener = listening::listen(address)?;
        let (service, mut around) = match Endpoint::of(&settings) {
            Some(endpoint) => {
                Member::front(&flags.service, &settings, &endpoint).await.map(|it| (it.service, it.around))?
            }
            None => (flags.service.clone(), Surroundings::default()),
        };
        around.own_ports.push(listener.local_addr()?.port());
        let server = Server::assemble((&service, &flags.agent), settings, around, address.ip().is_loopback()).await?;
        if !flags.check {
            let signals = Signals::new()?;
            let url = format!("http://{}/v1", listener.local_addr()?);
            match flags.log_format {
                LogFormat::Text | LogFormat::Plain => eprintln!("rhea: listening on {url}"),
                LogFormat::Json => tracing::info!(url, "listening"),
            }
            if browser != Browser::Leave {
                show_app(listener.local_addr()?, browser);
            }
            let _log = log::write_behind();
            serve(listener, server, signals, flags.drain_seconds).await;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn show_app(mut address: SocketAddr, browser: Browser) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let url = format!("http://{address}/");
    eprintln!("rhea: the app is at {url}");
    if browser == Browser::Open
        && let Err(error) = open::that_detached(url)
    {
        eprintln!("rhea: no browser could be opened ({error})");
    }
}

fn address(flags: &ServeFlags, settings: &Settings) -> Result<SocketAddr> {
    let (host, address) = (&flags.host, listening::address(&flags.host, flags.port)?);
    ensure!(
        address.ip().is_loopback() || flags.service.no_auth || !settings.server_api_keys.is_empty(),
        "--host {host} lets other machines run commands here; set SERVER_API_KEYS, or give --no-auth if you mean that"
    );
    Ok(address)
}

async fn serve(listener: TcpListener, server: Server, mut signals: Signals, drain_seconds: u32) {
    let (runs, resends, closing) = (server.runs.clone(), server.resends.clone(), CancellationToken::new());
    let server = Arc::new(server);
    let app = api::router(server.clone())
        .merge(crate::ui::router(server))
        .into_make_service_with_connect_info::<Connection>();
    let http = tokio::spawn(
        axum::serve(listener, app).with_graceful_shutdown(closing.clone().cancelled_owned()).into_future(),
    );
    // The listener stays open meanwhile, for the SDKs' resends.
    signals.stop_after(drain_seconds, async { (runs.drain().await, resends.settled().await) }).await;
    closing.cancel();
    runs.cancel_all().await;
    let _ = tokio::time::timeout(LAST_WORDS, http).await;
}
