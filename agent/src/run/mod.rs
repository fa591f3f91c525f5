//! `plegwatch run`: starts the sources, the driver and the server, and stops them on a signal.

mod driver;
mod heap;
mod recorder;
mod samples;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result};
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
};
use tracing::info;

use self::{driver::Driver, recorder::Recorder};
use crate::{bpf::Loader, cli::RunOptions, logging, serve::Server, sources, state::Agent};

/// Reads of `/proc` can hang on a sick node. This many may, before further ones queue.
const BLOCKING_THREADS: usize = 8;

pub fn run(options: &RunOptions) -> Result<ExitCode> {
    let loader = Loader::new()?;
    logging::start(options.log_format, options.log_level);
    let runtime = runtime::Builder::new_current_thread().max_blocking_threads(BLOCKING_THREADS).enable_all().build();
    let runtime = runtime.context("cannot start the async runtime")?;
    let outcome = runtime.block_on(watch(options, loader));
    // Nothing is pinned, so the kernel removes every probe as the process ends.
    runtime.shutdown_background();
    outcome
}

async fn watch(options: &RunOptions, loader: Loader) -> Result<ExitCode> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    info!(stale_after = ?options.stale_after, "plegwatch {} starting", env!("CARGO_PKG_VERSION"));
    let agent = Arc::new(Agent::new(options.stale_after, usize::from(options.history_mib) << 20));
    if let Some(name) = &options.node.node_name {
        agent.node.lock().name.clone_from(name);
    }
    let limit = usize::from(options.record_mib) << 20;
    let recorder = options.record.as_ref().map(|path| Recorder::start(path, limit, &agent)).transpose()?;
    let server = Server::start(&agent, options.listen, options.control.socket.clone())?;
    let mut driver = Driver::new(Arc::clone(&agent), sources::start(&agent, options, loader).await, recorder);
    tokio::spawn(heap::keep_trimmed());
    tokio::select! {
        () = driver.run() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    driver.finish();
    server.stop();
    info!("stopped");
    Ok(ExitCode::SUCCESS)
}
