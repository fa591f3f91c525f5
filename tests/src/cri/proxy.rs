//! A fault injector in front of the real containerd. It stands in for runtimes that cannot be had, such as old CRI-O.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::UnixListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use super::relay::Relay;
use super::rules::{EventType, Fate, Rules, RuntimeIdentity, TimeField, TimeUnit};

/// Its rules apply at once, to every client, and to replies and events that are being held or delayed.
pub struct CriProxy {
    relay: Arc<Relay>,
    _runtime: Runtime,
}

impl CriProxy {
    pub(crate) fn start(socket: &Path, containerd: PathBuf, log: File) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(async { UnixListener::bind(socket) }).context("the CRI proxy cannot listen")?;
        let relay = Arc::new(Relay { containerd, rules: watch::Sender::default(), counts: watch::Sender::default() });
        runtime.spawn(accept(listener, Arc::clone(&relay), Arc::new(log)));
        Ok(Self { relay, _runtime: runtime })
    }

    pub fn rewrite_time(&self, field: TimeField, unit: TimeUnit) {
        self.relay.rules.send_modify(|rules| _ = rules.units.insert(field, unit));
    }

    /// Changes what `Version` says. The kubelet then prefixes container IDs with `name` from its next start.
    pub fn pose_as(&self, name: &str, version: &str) {
        let identity = RuntimeIdentity { name: name.to_owned(), version: version.to_owned() };
        self.relay.rules.send_modify(|rules| rules.runtime = Some(identity));
    }

    /// `method` is a bare name, such as `ContainerStatus`.
    pub fn treat_replies(&self, method: &str, fate: Fate) {
        self.relay.rules.send_modify(|rules| _ = rules.replies.insert(method.to_owned(), fate));
    }

    pub fn treat_events(&self, event_type: EventType, fate: Fate) {
        self.relay.rules.send_modify(|rules| _ = rules.events.insert(event_type, fate));
    }

    /// Removes every rule, which releases what was held.
    pub fn heal(&self) {
        self.relay.rules.send_replace(Rules::default());
    }

    /// The calls of `method` so far, by all clients.
    pub fn calls(&self, method: &str) -> u64 {
        self.relay.counts.borrow().calls.get(method).copied().unwrap_or_default()
    }

    /// The method of each call that the runtime has answered with an error so far.
    pub fn errors(&self) -> Vec<String> {
        self.relay.counts.borrow().errors.clone()
    }

    /// The events that containerd has sent so far, to all subscribers, whatever became of them.
    pub fn events(&self, event_type: EventType) -> u64 {
        self.relay.counts.borrow().events.get(&event_type).copied().unwrap_or_default()
    }
}

async fn accept(listener: UnixListener, relay: Arc<Relay>, log: Arc<File>) {
    while let Ok((client, _)) = listener.accept().await {
        let (relay, log) = (Arc::clone(&relay), Arc::clone(&log));
        tokio::spawn(async move {
            if let Err(error) = relay.serve_connection(client).await {
                let _ = writeln!(&*log, "a connection ended: {error:#}");
            }
        });
    }
}
