//! The kubelet knows of a start or an exit, and the API does not.

use serde_json::json;

use super::{stale, *};
use crate::{
    cause::Severity,
    names::Layer,
    observation::{ProbeGroup, State},
    query::Query,
    time::Instant,
    world::{World, container::Container, coverage::Need, truth::Truth},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "A pod's status does not show what its kubelet knows",
    opens_when: "the cache is right, the pod has been synced, and its status is overdue",
    quiet_on: "a terminating pod; a sync still under way; an exit shown as `lastState`",
    closes: Closes::When("it catches up"),
    needs: &[Need::KERNEL, Need::API, Need::Probes(ProbeGroup::Cache), Need::Probes(ProbeGroup::Syncs)],
    also_uses: &[],
    causes: &[],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        node_not_ready::CUTS_OFF,
        Link { kind: Kind::KubeletStuck, applies: |_, _| true },
    ],
    check: Check::Container(check),
};

fn check<'a>(world: &'a World, container: &'a Container) -> Status<'a> {
    let served = world.pods.get(&container.pod).filter(|pod| pod.is_served());
    let Some((pod, api)) = served.and_then(|pod| Some((pod, pod.api.as_ref()?))) else {
        return Status::fine("the pod is deleted, and is owed no status");
    };
    let (truth, behind_since) = match stale::behind(world, container, Layer::Api) {
        Ok(behind) => behind,
        Err(status) => return status,
    };
    // `SyncPod` publishes the status, so the API cannot know before a sync that saw the news.
    let cache_knows = container.cache.state.is_some_and(|state| state != State::Unknown);
    let Some(synced) = container.synced.filter(|_| cache_knows && !pod.syncing) else { return Status::Unknown };
    let fault = Fault::since(behind_since.max(synced), move || report(world, container, truth, synced));
    let witness = Query::Api { pod: api.uid.clone(), name: api.name.clone() };
    let (fault, confirmation) = stale::suspect(world, container, fault, witness);
    Status::Suspect(fault, confirmation)
}

fn report(world: &World, container: &Container, truth: Truth, synced: Instant) -> Report {
    let claim = format!("the API {}, though the kubelet knows", stale::says(container, Layer::Api));
    let mut report = stale::report(world, container, truth, Layer::Api, &claim);
    report.evidence["kubelet_synced_at"] = json!(world.date(synced));
    report.next_step = "The kubelet's status updates are not reaching the API. Search its log for \"Failed to update \
                        status for pod\": look for an admission webhook or policy on pods/status, expired credentials, \
                        or throttling."
        .to_owned();
    report
}
