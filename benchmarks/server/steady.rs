//! What a server adds to a model's turn while runs arrive at a fixed rate, whether or not it keeps up.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::interval;

use crate::{
    backend::Backend,
    load, peers,
    server::{self, Server},
    workloads::{Workload, workload},
};

const RUNS_A_SECOND: u32 = 500;
const RUNS: usize = 10_000;
/// The disk stalls now and then, whoever is writing, so each server takes each place in the order.
const ROUNDS: usize = 3;

pub async fn run(rust_peers: Option<&Path>) -> Result<()> {
    let workload = Arc::new(Workload {
        calls: vec![("Read", json!({"path": "a.txt"}))],
        files: vec![("a.txt".into(), "The yield fell.\n".repeat(50))],
        expected: "fell".into(),
        ..workload("steady", (RUNS, 0), 1000)
    });
    let others = peers::for_workload(&workload, None, rust_peers).into_iter().map(|peer| (peer.name, peer.command));
    println!(
        "\n| At {RUNS_A_SECOND} runs/s | Between turns, p50 ms | p99 ms | Whole run, p50 ms | p99 ms \
         |\n|---|---|---|---|---|"
    );
    let servers: Vec<_> = [("Rhea", server::rhea().to_vec())].into_iter().chain(others).collect();
    for (name, command) in (0..ROUNDS).flat_map(|round| servers.iter().cycle().skip(round).take(servers.len())) {
        // No server waits for what the one before it wrote.
        rustix::fs::sync();
        let backend = Backend::start(workload.clone(), 0.0).await?;
        let server = Arc::new(Server::start(command, &backend, &workload).await?);
        let (mut clock, mut runs) = (interval(Duration::from_secs(1) / RUNS_A_SECOND), Vec::new());
        for _ in 0..RUNS {
            clock.tick().await;
            let (server, backend) = (server.clone(), backend.clone());
            runs.push(tokio::spawn(async move { load::one(&server, &backend, 0.0).await }));
        }
        let whole = try_join_all(runs).await?.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        let figures = [backend.gaps(), whole].map(|times| load::percentiles(times, [0.5, 0.99])).concat();
        println!("| {name} | {} |", figures.iter().map(|it| format!("{it:.2}")).collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}
