//! Another client and the kubelet keep overwriting each other's Ready condition.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    time::Elapsed,
    world::{World, coverage::Need, pod::Pod, progress::Overwrites},
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "Another client keeps overwriting a pod's Ready condition",
    opens_when: "another field manager has taken Ready from the kubelet three times or more, for as long as `--stale-after`",
    quiet_on: "readiness gates; one write by the node controller",
    closes: Closes::When("that has not happened for one and a half times `--stale-after`, and 30 s at least"),
    needs: &[Need::API],
    also_uses: &[],
    causes: &[],
    explained_by: &[],
    check: Check::Pod(check),
};

const OVERWRITES_THAT_ARE_A_CONFLICT: u32 = 3;

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    match pod.progress.overwrites.as_ref().filter(|_| pod.api.is_some()) {
        None => Status::fine("the overwrites stopped"),
        Some(run) if run.count < OVERWRITES_THAT_ARE_A_CONFLICT || run.last - run.first < world.stale_after => {
            Status::Unknown
        }
        Some(run) => Status::Faulty(Fault::since(run.first, move || report(world, uid, run))),
    }
}

fn report(world: &World, uid: &PodUid, run: &Overwrites) -> Report {
    let about = world.about_pod(uid);
    Report {
        layer: Layer::Api,
        cause: Cause::UNKNOWN,
        summary: format!(
            "the field manager {} has overwritten the Ready condition of {} {} times in {}, and the kubelet keeps writing it \
             back",
            run.manager,
            about.text(),
            run.count,
            Elapsed(run.last - run.first),
        ),
        about,
        evidence: json!({
            "manager": run.manager,
            "overwrites": run.count,
            "first_at": world.date(run.first),
            "last_at": world.date(run.last),
        }),
        next_step:
            "Each flip moves the pod in and out of its Services. Stop that client, or have it use a readiness gate. \
                    If it is kube-controller-manager, the node keeps being marked NotReady."
                .to_owned(),
    }
}
