//! Which findings a repair system may act on, and what mends each. A wrong one here destroys a machine.

use super::Engine;
use crate::{
    cause::Cause,
    detectors::{Kind, daemon_down, kubelet_stuck},
    finding::Finding,
    names::{Source, vocabulary},
    observation::{ApiNode, Daemon},
    subject::{NodePart, Subject},
    time::Instant,
    world::obstacle::{DAEMON_STOPPED, KERNEL_WAIT},
};

vocabulary! {
    /// As the reason of a node's condition.
    Remedy {
        RestartRuntime = "RestartRuntime",
        RestartKubelet = "RestartKubelet",
        ReplaceNode = "ReplaceNode",
    }
}

pub struct Repair<'a> {
    pub remedy: Remedy,
    pub finding: &'a Finding,
    /// This run of the agent sees the fault now.
    pub is_certain: bool,
}

impl Engine {
    /// For the oldest root fault of this daemon that no pod can be behind.
    pub fn repair(&self, daemon: Daemon, now: Instant) -> Option<Repair<'_>> {
        let roots = self
            .runner
            .ledger
            .open
            .iter()
            .filter(|(_, open)| open.finding.caused_by.is_none() && open.finding.pod_uid.is_none());
        let repairs = roots.filter_map(|((subject, kind), open)| {
            let (_, remedy) = remedy(subject, &open.finding).filter(|(its, _)| *its == daemon)?;
            let is_seen = self.world.coverage.has_all(kind.detector().needs) && self.stalled_for(now).is_none();
            let is_certain = is_seen && open.unknown_since.is_none() && open.inherited.is_none();
            Some(Repair { remedy, finding: &open.finding, is_certain })
        });
        repairs.min_by_key(|repair| (!repair.is_certain, &repair.finding.opened_at))
    }

    /// The node's object, and since when the API has been in view without a break.
    pub fn api_node(&self) -> Option<(&ApiNode, Instant)> {
        self.world.api_node().zip(self.world.coverage.since(Source::Api))
    }
}

/// A dead mount, a backlog and a failing heartbeat are left out: a workload or the control plane can cause those on
/// every node.
fn remedy(subject: &Subject, finding: &Finding) -> Option<(Daemon, Remedy)> {
    let is = |cause: Cause| finding.cause == cause.word;
    let daemon = match (finding.kind, subject) {
        (Kind::DaemonDown, Subject::Node(NodePart::Runtime)) => Daemon::Runtime,
        (Kind::DaemonDown, _) => Daemon::Kubelet,
        (Kind::RuntimeCallStuck, Subject::Call((_, None)))
            if is(DAEMON_STOPPED) || is(KERNEL_WAIT) || is(Cause::UNKNOWN) =>
        {
            Daemon::Runtime
        }
        (Kind::KubeletStuck, Subject::Node(NodePart::SyncLoop)) if is(kubelet_stuck::SYNC_LOOP) || is(KERNEL_WAIT) => {
            Daemon::Kubelet
        }
        _ => return None,
    };
    Some(match daemon {
        _ if is(daemon_down::RESTARTING) || is(KERNEL_WAIT) => (daemon, Remedy::ReplaceNode),
        Daemon::Runtime => (daemon, Remedy::RestartRuntime),
        Daemon::Kubelet => (daemon, Remedy::RestartKubelet),
    })
}
