//! Something of a pod is still on the node, long after the pod and its containers have gone.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    observation::{Inspection, ProbeGroup},
    query::Query,
    time::{Elapsed, Instant},
    world::{World, coverage::Need, pod::Pod},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "A shim, a process or a cgroup has outlived its pod",
    opens_when: "`--stale-after` after a deleted pod's last container has gone, its shim, one of its processes or its \
                 cgroup is still there",
    quiet_on: "a teardown that is still under way",
    closes: Closes::When("it is gone"),
    needs: &[Need::KERNEL, Need::API, Need::Probes(ProbeGroup::Syncs)],
    also_uses: &[],
    causes: &[SHIM, PROCESS, CGROUP],
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        Link { kind: Kind::KubeletStuck, applies: |_, _| true },
        Link { kind: Kind::RelistStalled, applies: |_, _| true },
    ],
    check: Check::Pod(check),
};

const SHIM: Cause = Cause::new("leaked_shim", "the runtime has let go of a shim that did not exit");
const PROCESS: Cause = Cause::new("leaked_process", "a process is left in the pod's cgroup");
const CGROUP: Cause = Cause::new("leaked_cgroup", "the kubelet has not removed the pod's cgroup");

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    let Some(gone) = pod.progress.gone else { return Status::fine("the pod is in use") };
    if pod.syncing || world.worker_stack(uid).is_some() || pod.progress.refusals.is_some() {
        return Status::Unknown;
    }
    let since = gone.max(pod.progress.sync_ended);
    let Some(seen) = world.pod_inspection(uid, since) else { return Status::Unknown };
    if !seen.has_remains() {
        return Status::fine("nothing is left of the pod");
    }
    let confirmation = Confirmation {
        answers: vec![Query::InspectPod(uid.clone())],
        // A new kubelet first has to find what the old one left.
        not_before: world.relists.attached + world.stale_after,
        ..Confirmation::at(since + world.stale_after)
    };
    Status::Suspect(Fault::since(since, move || report(world, uid, seen, since)), confirmation)
}

fn report(world: &World, uid: &PodUid, seen: &Inspection, since: Instant) -> Report {
    let about = world.about_pod(uid);
    let (cause, what, next_step) = match seen.leftover_process() {
        Some(left) => {
            let pid = left.process.pid.map_or("PID".to_owned(), |pid| pid.to_string());
            let (cause, noun) = if left.part == crate::observation::Part::Shim { (SHIM, "shim") } else { (PROCESS, "process") };
            let step = format!("Nothing will clean it up. Check it with `ps -fp {pid}`, and end it with `kill -KILL {pid}`.");
            (cause, format!("its {noun} {}", left.process), step)
        }
        None => (
            CGROUP,
            format!("its cgroup {}", seen.pod_cgroup.as_deref().unwrap_or_default()),
            "The kubelet keeps a pod's cgroup until its volumes are gone. Search its log for the pod's UID, and look for \
             mounts below the pod's folder."
                .to_owned(),
        ),
    };
    Report {
        layer: Layer::Kernel,
        cause,
        summary: format!(
            "{} has been gone for over {}, and {what} is still there",
            about.text(),
            Elapsed(world.now - since)
        ),
        about,
        evidence: json!({ "gone_at": world.date(since), "cgroup": seen.pod_cgroup, "threads": seen.evidence() }),
        next_step,
    }
}
