//! `stale_pod_resources`: the podresources API still gives exclusive CPUs or memory to a pod that has ended.
//!
//! `List` has side effects in the kubelet and a rate limit that all clients share, so it is never polled: it is
//! called once after a Guaranteed pod has ended, and at doubling intervals while a finding is open.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    inquiry::Inquiry,
    ledger::{Report, Subject},
    names::{Layer, PodUid},
    observation::Holding,
    output::Query,
    time::{Instant, Span},
    world::World,
};

/// Pods that end close together share one call.
const BETWEEN_CALLS: Duration = Duration::from_secs(10);
const SLOWEST_RECHECK: Duration = Duration::from_secs(3600);

/// Where the check of one ended pod stands.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    Perhaps { ended: Instant, check_at: Instant },
    No,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodResources {
    inquiry: Inquiry,
    holdings: Vec<Holding>,
}

impl PodResources {
    pub fn answered(&mut self, asked: Instant, holdings: &[Holding], at: Instant) {
        self.inquiry.answered(asked, at);
        self.holdings = holdings.to_vec();
    }

    pub fn review(&mut self, world: &mut World, uid: &PodUid, cx: &mut Context) {
        let subject = Subject::Pod(uid.clone());
        let about = world.about_pod(uid);
        let has_process =
            world.containers_of(uid).any(|container| container.name().is_some() && container.life.is_running());
        let Some(pod) = world.pods.get_mut(uid) else { return };
        let Some(api) =
            pod.api.as_ref().filter(|api| api.guaranteed && api.summary.phase.is_terminal() && !has_process)
        else {
            pod.resources = None;
            return cx.close(Kind::StalePodResources, &subject, "the pod is gone");
        };
        let first = Held::Perhaps { ended: cx.now, check_at: cx.now + cx.stale_after };
        let Held::Perhaps { ended, check_at } = *pod.resources.get_or_insert(first) else { return };
        if !cx.sight.supports(Kind::StalePodResources) || !cx.reached(check_at) {
            return;
        }
        if !self.inquiry.has_answer_since(check_at) {
            let allowed = self.inquiry.answered_at().map_or(check_at, |at| at + BETWEEN_CALLS);
            return self.inquiry.ask_at(allowed, || Query::PodResources, cx);
        }
        let Some(holding) = self.holdings.iter().find(|holding| holding.pod == api.name) else {
            pod.resources = Some(Held::No);
            return cx.close(Kind::StalePodResources, &subject, "the resources are no longer listed");
        };
        let check_at = cx.now + (cx.now - ended).clamp(BETWEEN_CALLS, SLOWEST_RECHECK);
        pod.resources = Some(Held::Perhaps { ended, check_at });
        cx.reached(check_at);
        if cx.ledger.is_open(Kind::StalePodResources, &subject) {
            return;
        }
        let report = Report {
            layer: Layer::Cache,
            summary: format!(
                "{} has been {} for over {}, but the podresources API still gives it exclusive {}",
                about.text(),
                api.summary.phase,
                Span(cx.now - ended),
                if holding.cpus.is_empty() { "memory" } else { "CPUs" },
            ),
            about,
            evidence: json!({ "phase": api.summary.phase, "cpus": holding.cpus, "memory_bytes": holding.memory_bytes }),
            next_step: "Topology-aware schedulers and monitors that read podresources count these resources as taken. \
                        Delete the finished pod, or upgrade the kubelet to 1.34 or later, which lists only active pods."
                .to_owned(),
        };
        cx.report(Kind::StalePodResources, subject, report);
    }
}
