//! The runtime knows of a start or an exit, and the kubelet's cache does not.

use std::time::Duration;

use serde_json::json;

use super::{stale, *};
use crate::{
    cause::{Cause, Severity},
    names::Layer,
    observation::{ProbeGroup, State},
    world::{
        World,
        container::{Container, Reply},
        coverage::Need,
        pod::CacheHistory,
        truth::Truth,
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Critical,
    title: "The kubelet has missed a container's start or exit",
    opens_when: "the runtime knows of a start or exit, and the kubelet's cache is overdue",
    quiet_on: "an entry that is old but right; a container too short-lived to be seen running",
    closes: Closes::When("it catches up"),
    needs: &[Need::KERNEL, Need::RUNTIME, Need::Probes(ProbeGroup::Cache)],
    also_uses: &[],
    causes: &[REFUSED, INSPECTION_FAILS],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_starved::SLOWS_ALL,
        Link { kind: Kind::RelistStalled, applies: |_, _| true },
    ],
    check: Check::Container(check),
};

const REFUSED: Cause = Cause::new("cache_refuses_writes", "the pod's cache entry is dated later than newer statuses");
const INSPECTION_FAILS: Cause = Cause::new("inspection_fails", "the PLEG gets an error when it inspects the pod");

/// No honest entry is dated further ahead than this.
const FUTURE: Duration = Duration::from_secs(3600);

fn check<'a>(world: &'a World, container: &'a Container) -> Status<'a> {
    let (truth, behind_since) = match stale::behind(world, container, Layer::Cache) {
        Ok(behind) => behind,
        Err(status) => return status,
    };
    let runtime_knows = container.runtime.state.is_some_and(|state| state != State::Unknown)
        && matches!(container.runtime_reply, None | Some(Reply::Answered));
    let Some(pod) = world.pods.get(&container.pod).filter(|_| runtime_knows) else { return Status::Unknown };
    let since = behind_since.max(container.runtime.since);
    let fault = Fault::since(since, move || report(world, container, truth, &pod.cache));
    let (fault, confirmation) = stale::suspect(world, container, fault, container.runtime_query());
    Status::Suspect(fault, confirmation)
}

fn report(world: &World, container: &Container, truth: Truth, history: &CacheHistory) -> Report {
    let future_dated = history.dated.is_some_and(|dated| dated > world.clock.at(world.now + FUTURE));
    let (cause, next_step) = if future_dated || history.refused_writes > 0 {
        let step = "The kubelet refuses newer statuses because the pod's cache entry is dated later than they are. \
                    Restart the kubelet to empty the cache; containers keep running. To stop it recurring, turn the \
                    EventedPLEG feature gate off, or fix the unit_mismatch if there is one.";
        (REFUSED, step)
    } else if history.holds_error {
        let step = "The PLEG cannot inspect this pod. Search the kubelet's log for \"PLEG: Ignoring events for pod\" to \
                    see the runtime's error.";
        (INSPECTION_FAILS, step)
    } else {
        let step = "The PLEG has written nothing for this change: it missed a CRI event, or it is not relisting. Check \
                    plegwatch_pleg_mode and the kubelet's log. Restarting the kubelet forces a relist; containers keep \
                    running.";
        (Cause::UNKNOWN, step)
    };
    let claim = format!("the kubelet's cache {}, though the runtime knows", stale::says(container, Layer::Cache));
    let mut report = stale::report(world, container, truth, Layer::Cache, &claim);
    report.evidence["cache_entry_dated"] = json!(history.dated.map(|dated| dated.to_string()));
    report.evidence["cache_writes_refused"] = json!(history.refused_writes);
    Report { cause, next_step: next_step.to_owned(), ..report }
}
