//! The API's status of a pod loses information, or leaves a phase that should be final.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    world::{
        World,
        coverage::Need,
        pod::{Pod, Regression},
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Warning,
    title: "A pod's status lost its reason or left a final phase",
    opens_when: "a reason or message is cleared with the phase unchanged, or a final phase changes",
    quiet_on: "clearing that comes with a new phase",
    closes: Closes::AfterNotice,
    needs: &[Need::API],
    also_uses: &[],
    causes: &[],
    explained_by: &[],
    check: Check::Pod(check),
};

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    let Some(regression) = &pod.regression else { return Status::fine("its status has only moved on") };
    Status::Faulty(Fault::since(regression.at, move || report(world, uid, regression)))
}

fn report(world: &World, uid: &PodUid, regression: &Regression) -> Report {
    let about = world.about_pod(uid);
    Report {
        layer: Layer::Api,
        cause: Cause::UNKNOWN,
        summary: format!("the status of {} {}", about.text(), regression.what),
        about,
        evidence: json!({ "before": regression.before, "after": regression.after }),
        next_step: "Controllers that act on the pod's phase or reason may have decided wrongly; the evidence holds what \
                    was overwritten. The API server's audit log for pods/status names the writer. The kubelet wipes any \
                    reason or message that it did not set itself."
            .to_owned(),
    }
}
