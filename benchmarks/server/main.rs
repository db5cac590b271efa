//! The same scripted work through Rhea and a peer. `benchmarks/run` starts it.
#![allow(clippy::print_stdout)]

mod backend;
#[allow(dead_code)]
mod cluster;
mod documents;
mod evaluation;
mod load;
mod paper;
mod programs;
mod server;
mod soak;
mod stored;
mod workers;
mod workloads;

use std::{path::PathBuf, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{backend::Backend, server::Server, workloads::Workload};

#[derive(Parser)]
struct Flags {
    /// Workloads to run, `documents`, `programs`, `eval`, `paper`, `workers`, `stored` or `soak`; all by default
    names: Vec<String>,
    /// The `bin` folder of the peers' virtual environment
    #[arg(long)]
    peers: Option<PathBuf>,
    /// A folder that holds PDFs and HTML pages
    #[arg(long)]
    corpus: Option<PathBuf>,
    #[arg(long)]
    no_peer: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each figure's name, and whether more is better.
const FIGURES: [(&str, bool); 8] = [
    ("runs/s", true),
    ("p50 ms", false),
    ("p90 ms", false),
    ("p99 ms", false),
    ("CPU ms/run", false),
    ("peak MiB", false),
    ("trace KiB/run", false),
    ("sent KiB/run", false),
];

#[tokio::main]
async fn main() -> Result<()> {
    let flags = Flags::parse();
    let workloads = workloads::all();
    let names: Vec<&str> = workloads
        .iter()
        .map(|workload| workload.name)
        .chain(["documents", "programs", "eval", "paper", "workers", "stored", "soak"])
        .collect();
    ensure!(flags.names.iter().all(|name| names.contains(&name.as_str())), "the workloads are {}", names.join(", "));
    let is_chosen = |name: &str| flags.names.is_empty() || flags.names.iter().any(|chosen| chosen == name);
    let peers = flags.peers.as_deref().filter(|_| !flags.no_peer);
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors })?;

    println!(
        "| Workload | Server | {} |\n|{}",
        FIGURES.map(|(name, _)| name).join(" | "),
        "---|".repeat(FIGURES.len() + 2)
    );
    for workload in workloads.into_iter().filter(|workload| is_chosen(workload.name)).map(Arc::new) {
        let ours = measure(&server::rhea(), &workload, workload.runs).await?;
        println!("| `{}` | Rhea | {} |", workload.name, ours.map(rounded).join(" | "));
        if let Some(peers) = peers.filter(|_| workload.peer_runs > 0) {
            let theirs = measure(&[peers.join("rh-server").into()], &workload, workload.peer_runs).await?;
            let gain = |at: usize| if FIGURES[at].1 { ours[at] / theirs[at] } else { theirs[at] / ours[at] };
            println!("| | ResearchHarness | {} |", theirs.map(rounded).join(" | "));
            println!(
                "| | Gain | {} |",
                (0..FIGURES.len()).map(|at| rounded(gain(at)) + "×").collect::<Vec<_>>().join(" | ")
            );
        }
    }
    match &flags.corpus {
        _ if !is_chosen("documents") => {}
        Some(corpus) => documents::run(corpus, peers).await?,
        None => println!("\nThe documents were not measured: give --corpus."),
    }
    if is_chosen("programs") {
        programs::run(peers).await?;
    }
    if is_chosen("eval") {
        evaluation::run().await?;
    }
    if is_chosen("paper") {
        paper::run().await?;
    }
    if is_chosen("workers") {
        workers::run().await?;
    }
    if is_chosen("stored") {
        stored::run().await?;
    }
    if is_chosen("soak") { soak::run().await } else { Ok(()) }
}

async fn measure(command: &[std::ffi::OsString], workload: &Arc<Workload>, runs: usize) -> Result<[f64; 8]> {
    let backend = Backend::start(workload.clone(), 0.0).await?;
    let server = Server::start(command, &backend, workload).await?;
    // The first run pays for imports and first connections.
    load::drive(&server, &backend, 1, 1, 0.0).await?;

    let before = (server.cpu_seconds(), server.trace_bytes(), backend.bytes_received(), Instant::now());
    let mut latencies = load::drive(&server, &backend, runs, workload.concurrency, 0.0).await?;
    let seconds = before.3.elapsed().as_secs_f64();
    latencies.sort();
    let percentile = |share: f64| latencies[(share * runs as f64).ceil() as usize - 1].as_secs_f64() * 1000.0;
    let kib_per_run = |bytes: u64| bytes as f64 / 1024.0 / runs as f64;
    Ok([
        runs as f64 / seconds,
        percentile(0.5),
        percentile(0.9),
        percentile(0.99),
        (server.cpu_seconds() - before.0) * 1000.0 / runs as f64,
        server.memory_mib("VmHWM:"),
        kib_per_run(server.trace_bytes() - before.1),
        kib_per_run(backend.bytes_received() - before.2),
    ])
}

fn rounded(figure: f64) -> String {
    let decimals = if figure < 1.0 { 2 } else { usize::from(figure < 30.0) };
    format!("{figure:.decimals$}")
}
