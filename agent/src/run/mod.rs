//! `plegwatch run`: starts the sources, the driver and the server, and stops them on a signal.
//!
//! The main thread only waits for that signal. All that could hang is done by other threads, and left behind if it does.

mod archiver;
mod disks;
mod driver;
mod folder;
mod recorder;
mod samples;
mod sinks;
mod spool;
#[cfg(test)]
mod tests;

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use plegwatch_answers::terminal::plain;
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::spawn_blocking,
    time::timeout,
};
use tracing::{info, warn};

use self::{
    disks::Disks,
    driver::{Driver, SystemClock},
    sinks::AgentSinks,
};
use crate::{
    bpf::Loader, cli::RunOptions, conditions, events::Events, logging::Log, memory, serve::Server, sources,
    state::Agent, worker,
};

/// For the disks to be written, and the socket and the conditions removed. The log then gets a moment more.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(3);

pub fn run(options: RunOptions) -> Result<ExitCode> {
    conditions::check(&options)?;
    let loader = Loader::new()?;
    memory::heap::configure();
    let agent = Arc::new(Agent::new(options.stale_after, usize::from(options.history_mib) << 20));
    let log = Log::start(options.log_format, options.log_level, &agent).context("cannot start the log's thread")?;
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the async runtime")?;
    let outcome = runtime.block_on(supervise(agent, options, loader));
    // Nothing is pinned, so the kernel removes every probe as the process ends.
    runtime.shutdown_background();
    if let Err(error) = &outcome {
        // Through the queue, since a signal no longer ends a write to a full pipe.
        log.write_raw(&format!("plegwatch: {}\n", plain(&format!("{error:#}"))));
    }
    log.finish();
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn supervise(agent: Arc<Agent>, options: RunOptions, loader: Loader) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    info!(stale_after = ?options.stale_after, "plegwatch {} starting", env!("CARGO_PKG_VERSION"));
    let server = Server::start(&agent, &options)?;
    let (stop, stopped) = oneshot::channel();
    let (stop_conditions, conditions_stopped) = oneshot::channel();
    let conditions =
        options.conditions.node_conditions.then(|| conditions::start(&agent, &options, conditions_stopped));
    let conditions = conditions.transpose().context("cannot start the conditions' thread")?;
    let mut watching = tokio::spawn(watch(agent, options, loader, stopped));
    let failure = tokio::select! {
        ended = &mut watching => Some(ended),
        _ = terminate.recv() => None,
        _ = interrupt.recv() => None,
    };
    drop((stop, stop_conditions));
    let ends = async {
        server.stop().await;
        if failure.is_none() {
            _ = watching.await;
        }
        if let Some(removed) = conditions {
            _ = removed.await;
        }
    };
    if timeout(SHUTDOWN_DEADLINE, ends).await.is_err() {
        warn!("a part of the agent is stuck, and is not waited for any longer");
    }
    failure.transpose()?.transpose()?;
    info!("stopped");
    Ok(())
}

/// Returns once the driver has been stopped.
async fn watch(agent: Arc<Agent>, options: RunOptions, loader: Loader, stopped: oneshot::Receiver<()>) -> Result<()> {
    let (starter, events) = (Arc::clone(&agent), options.events.then(|| options.node.clone()));
    let disks = Disks::start(&agent, &options).context("cannot start a disk's thread")?;
    let sources = spawn_blocking(move || sources::start(&starter, &options, loader)).await?;
    let sources = sources.context("cannot start a source's thread")?;
    let events =
        events.map(|node| Events::start(&agent, node)).transpose().context("cannot start the Events' thread")?;
    let (done, finished) = oneshot::channel();
    worker::spawn("driver", move || async move {
        let mut driver = Driver::new(Arc::clone(&agent), SystemClock, sources, AgentSinks::new(agent, disks, events));
        tokio::select! {
            () = driver.run() => {}
            _ = stopped => {}
        }
        driver.finish().await.finish();
        _ = done.send(());
    })
    .context("cannot start the driver's thread")?;
    tokio::spawn(memory::keep_small());
    finished.await.context("the driver has failed")
}
