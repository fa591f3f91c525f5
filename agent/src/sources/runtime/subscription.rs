//! The opt-in subscription to CRI events, which is dangerous on most nodes.
//!
//! - containerd 1.7 and CRI-O before 1.28 hand each event to one subscriber, so a second steals the kubelet's.
//! - containerd 2 copies events, but stops starting containers while any subscriber is not reading. A gRPC deadline
//!   frees it, so the agent holds only short leases.
//! - containerd 2 keeps a backlog for a restarting Evented kubelet only while nobody subscribes.

use std::{collections::VecDeque, future, time::Duration};

use futures_util::{Stream, StreamExt as _, TryStreamExt as _, stream};
use plegwatch_answers::terminal::plain;
use plegwatch_engine::{CriEvent, Event, Pleg, RuntimeEvent, Unit};
use plegwatch_metrics::{Store, catalogue::CRI_SUBSCRIBED};
use tokio::{
    sync::watch,
    time::{self, MissedTickBehavior},
};
use tracing::{info, warn};

use super::{Runtime, cri_event};
use crate::{
    clock,
    sources::{feed::Feed, host::Host},
};

const LEASE: Duration = Duration::from_secs(2);
/// Before the last lease has ended, since an event between two leases would be lost.
const RENEWAL: Duration = Duration::from_millis(1500);
const EVENTS_REMEMBERED: usize = 256;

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
    let mut renewals = time::interval(RENEWAL);
    renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let leases = stream::poll_fn(|cx| renewals.poll_tick(cx).map(Some)).map(|_| lease(runtime).boxed());
    let mut events = each_once(leases);
    while let Some(event) = events.next().await {
        // The backlog's delay says nothing about the runtime. An event in a wrong unit looks far older still.
        if !(0.0..86_400.0).contains(&since.seconds_after(event.created_at.read_as(Unit::Nanoseconds))) {
            feed.send(Event::Runtime(RuntimeEvent::CriEvent(event))).await;
        }
    }
}

fn lease(runtime: &Runtime) -> impl Stream<Item = CriEvent> {
    let messages = stream::once(runtime.events(LEASE)).try_flatten().take_until(time::sleep(LEASE * 2));
    messages.take_while(|message| future::ready(message.is_ok())).filter_map(|message| {
        future::ready(message.ok().and_then(|event| cri_event(&event.container_id, event.event_type, event.created_at)))
    })
}

/// Leases that overlap bring some events twice.
fn each_once(leases: impl Stream<Item = impl Stream<Item = CriEvent> + Unpin>) -> impl Stream<Item = CriEvent> {
    let mut latest = VecDeque::new();
    leases.flatten_unordered(None).filter(move |event| {
        let is_new = !latest.contains(event);
        if is_new {
            latest.truncate(EVENTS_REMEMBERED - 1);
            latest.push_front(event.clone());
        }
        future::ready(is_new)
    })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt as _;

    use super::*;

    #[test]
    fn a_lease_is_read_while_the_one_before_it_lasts_and_no_event_comes_twice() {
        let event = |number: i64| cri_event(&"a".repeat(64), 1, number).unwrap();
        let lease = |numbers: [i64; 2]| stream::iter(numbers.map(event)).chain(stream::pending());
        let mut events = each_once(stream::iter([lease([1, 2]), lease([2, 3])]));
        let mut read: Vec<_> = (0..20).filter_map(|_| events.next().now_or_never()?).collect();
        read.sort_by_key(|event| event.created_at.0);
        assert_eq!(read, [1, 2, 3].map(event));
    }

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
