//! The opt-in subscription to CRI events, which is dangerous on most nodes.
//!
//! - containerd 1.7 and CRI-O before 1.28 hand each event to one subscriber, so a second steals the kubelet's.
//! - containerd 2 copies events, but stops starting containers while any subscriber is not reading. A gRPC deadline
//!   frees it, so the agent holds only short leases.
//! - containerd 2 keeps a backlog for a restarting Evented kubelet only while nobody subscribes.

use std::{future, time::Duration};

use plegwatch_answers::terminal::plain;
use plegwatch_engine::{Event, Pleg, RuntimeEvent, Unit};
use plegwatch_metrics::{Store, catalogue::CRI_SUBSCRIBED};
use tokio::{sync::watch, time};
use tracing::{info, warn};

use super::{Runtime, cri_event};
use crate::{
    clock,
    sources::{feed::Feed, host::Host},
};

const LEASE: Duration = Duration::from_secs(2);

/// Why this runtime may never be subscribed to.
pub fn runtime_refusal(name: &str, version: &str) -> Option<String> {
    let major = version.trim_start_matches('v').split('.').next();
    match (name, major) {
        ("containerd", Some("2")) => None,
        ("containerd", Some("1")) => {
            Some(format!("containerd {version} has no events, or would take them from the kubelet"))
        }
        _ => {
            Some(format!("{name} {version} is not known to copy events and to enforce deadlines; only containerd 2 is"))
        }
    }
}

/// Why not now. The configuration on disk may be newer than the process, so the kubelet must also be seen relisting.
fn kubelet_refusal(host: &Host, mode: Option<Pleg>) -> Option<&'static str> {
    let gate = host.settings.as_ref().and_then(|settings| settings.evented_pleg);
    if gate == Some(true) || mode == Some(Pleg::Evented) {
        Some("the kubelet has the Evented PLEG on, and its events are observed already")
    } else if host.kubelet.is_none() || mode.is_none() {
        Some("the kubelet has not been seen on the Generic PLEG yet")
    } else {
        None
    }
}

/// Never returns.
pub async fn keep(feed: &Feed, runtime: &Runtime, mut host: watch::Receiver<Host>) {
    if let Some(reason) = runtime_refusal(&runtime.name, &runtime.version) {
        warn!("--cri-events is refused: {}", plain(&reason));
        return future::pending().await;
    }
    let mut mode = feed.agent.pleg_mode.subscribe();
    let mut said = None;
    loop {
        let refusal = kubelet_refusal(&host.borrow_and_update(), *mode.borrow_and_update());
        if said.replace(refusal) != Some(refusal) {
            match refusal {
                Some(reason) => warn!("--cri-events is refused for now: {reason}"),
                None => info!("subscribing to CRI events, in leases of {LEASE:?}"),
            }
        }
        tokio::select! {
            biased;
            Ok(()) = host.changed() => {}
            Ok(()) = mode.changed() => {}
            () = listen(feed, runtime), if refusal.is_none() => {}
        }
    }
}

/// Shows in a metric for as long as it lives.
struct Subscribed<'a>(&'a Store);

impl Drop for Subscribed<'_> {
    fn drop(&mut self) {
        self.0.set(&CRI_SUBSCRIBED, &[], 0.0);
    }
}

async fn listen(feed: &Feed, runtime: &Runtime) {
    let subscribed = Subscribed(&feed.agent.metrics);
    subscribed.0.set(&CRI_SUBSCRIBED, &[], 1.0);
    let since = clock::wall();
    loop {
        // Also keeps a stream that fails at once from being opened in a tight loop.
        let earliest_renewal = time::sleep(LEASE * 3 / 4);
        let read = async {
            let mut stream = runtime.events(LEASE).await.ok()?;
            while let Some(event) = stream.message().await.ok()? {
                let event = cri_event(&event.container_id, event.event_type, event.created_at);
                // The backlog's delay says nothing about the runtime. An event in a wrong unit looks far older still.
                let age = |event: &plegwatch_engine::CriEvent| {
                    since.seconds_after(event.created_at.read_as(Unit::Nanoseconds))
                };
                if let Some(event) = event.filter(|event| !(0.0..86_400.0).contains(&age(event))) {
                    feed.send(Event::Runtime(RuntimeEvent::CriEvent(event))).await;
                }
            }
            Some(())
        };
        _ = time::timeout(LEASE * 2, read).await;
        earliest_renewal.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_containerd_2_is_trusted() {
        for version in ["v2.0.0", "2.1.9+ds1"] {
            assert_eq!(runtime_refusal("containerd", version), None);
        }
        for (name, version) in
            [("containerd", "1.7.24"), ("containerd", "v3.0.0"), ("containerd", "20.1"), ("cri-o", "2.0"), ("", "")]
        {
            assert!(runtime_refusal(name, version).is_some(), "{name} {version}");
        }
    }
}
