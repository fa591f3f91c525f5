//! What a closer look adds to a wait: one hop on, to whoever does the work or has what is lacking.

use std::{fmt, time::Duration};

use super::{
    World,
    looks::BETWEEN_LOOKS,
    pod::Pod,
    shortage::meanwhile,
    wait::{Description, Overdue, Wait},
};
use crate::{
    names::PodUid,
    observation::{Focus, Transfer, UnheededStop},
    time::Elapsed,
    upstream::stacks::VolumeWork,
};

/// A pull that has had no byte for this long has stopped moving.
const STALLED_AFTER: Duration = Duration::from_secs(10);

impl World {
    pub(super) fn with_clue(&self, uid: &PodUid, pod: &Pod, wait: &Wait, told: Description) -> Description {
        let since = pod.progress.stage_since;
        match wait {
            Wait::Exit { container, grace } if grace.is_none_or(|grace| !grace.left.is_zero()) => {
                let meant =
                    self.containers_of(uid).filter(|run| container.is_none() || run.name() == container.as_deref());
                let unheeded = meant.filter(|run| run.life.is_running()).find_map(|run| run.unheeded_stop.as_ref());
                match unheeded {
                    Some(stop) => told.adding(&format!(": {stop}"), stop.advice()),
                    None => told,
                }
            }
            Wait::Pull { behind, image, .. } => {
                let step = self.last_puller.as_ref().and_then(|puller| self.pods.get(puller)?.progress.step.as_ref());
                let look = self.look(&Focus::Pulls, step.map_or(since, |step| step.since.max(since)));
                // Of a pull that began unseen, it is not known whether it is this pod's turn.
                let which = match (behind, image) {
                    (Some(_), _) => "That pull",
                    (None, Some(_)) => "The pull",
                    (None, None) => "The runtime's present pull",
                };
                match look.and_then(|look| look.transfer.as_ref()) {
                    Some(transfer) => self.with_transfer(told, transfer, which),
                    None => told,
                }
            }
            Wait::VolumeWork { work: VolumeWork::Driver(_), volume, .. } => {
                let drivers = self.look(&Focus::Drivers(uid.clone()), since).map_or(&[][..], |look| &look.drivers);
                let named = drivers.iter().find(|driver| Some(&driver.volume) == volume.as_ref());
                let Some(driver) =
                    named.or(drivers.first().filter(|first| drivers.iter().all(|it| it.name == first.name)))
                else {
                    return told;
                };
                let served = driver.server.as_ref().map_or(String::new(), |server| format!(", which {server} serves"));
                let pod = driver.server.as_ref().and_then(|server| server.name.as_ref());
                let log = pod.map_or(String::new(), |pod| {
                    format!("`kubectl logs -n {} {} --all-containers` shows its log.", pod.namespace, pod.name)
                });
                let advice = format!("{} {log}", told.advice);
                told.adding(&format!(". The driver is {}{served}", driver.name), &advice)
            }
            Wait::Refused { .. }
            | Wait::Sandbox { .. }
            | Wait::Config { .. }
            | Wait::Image { .. }
            | Wait::Volumes { error: Some(_) } => {
                let wanted = self.wanted(pod).filter(|(at, _)| *at + BETWEEN_LOOKS > since);
                let mut short_of = self.node_short_of(wanted.map_or(&[], |(_, resources)| resources), since);
                let own = self.look(&Focus::Pod(uid.clone()), since).filter(|_| matches!(wait, Wait::Refused { .. }));
                short_of.extend(own.into_iter().flat_map(|look| look.shortages.clone()));
                match short_of.into_iter().find(|it| it.lack.is_exhausted()) {
                    Some(shortage) => {
                        let advice = shortage.advice();
                        told.adding(&meanwhile(&[shortage]), &advice)
                    }
                    None => told,
                }
            }
            _ => told,
        }
    }

    fn with_transfer(&self, told: Description, transfer: &Transfer, which: &str) -> Description {
        let Transfer { peer, received, each_second, silent_for, .. } = transfer;
        let is_stalled = !transfer.is_unpacking && *silent_for >= STALLED_AFTER;
        let (state, advice) = match transfer {
            Transfer { is_connected: false, .. } => {
                (format!("cannot connect to {peer}"), "Check this node's route, firewall and proxy to the registry.")
            }
            Transfer { is_unpacking: true, .. } => {
                ("is unpacking layers".to_owned(), "Only a smaller image or a faster disk makes that quicker.")
            }
            _ if is_stalled => (
                format!("has stalled: nothing has come from {peer} for {}", Elapsed(*silent_for)),
                "Look at the registry, and at the proxy, firewall and MTU on the way to it.",
            ),
            _ => (
                format!("is moving: {received} have come from {peer}, now at {each_second} a second"),
                "Only a smaller image or a nearer registry makes that quicker.",
            ),
        };
        let overdue = if is_stalled && *silent_for >= self.stale_after { Overdue::Unhealthy } else { told.overdue };
        let advice = format!("{advice} {}", told.advice);
        Description { overdue, ..told }.adding(&format!(". {which} {state}"), &advice)
    }
}

impl UnheededStop {
    pub(crate) fn advice(&self) -> &'static str {
        match self.is_ignored {
            true => "Have the program exit on SIGTERM. Until it does, each stop takes the whole grace period.",
            false => {
                "Have the program handle SIGTERM. If a shell starts it, use `exec`, or an init such as tini. Until then each stop takes the whole grace period."
            }
        }
    }
}

impl fmt::Display for UnheededStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_ignored {
            true => write!(f, "its init, {}, ignores SIGTERM", self.name),
            false => write!(f, "its PID 1, {}, has no handler for SIGTERM", self.name),
        }
    }
}
