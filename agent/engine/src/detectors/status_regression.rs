//! `status_regression`: the API's status of a pod loses information, or leaves a phase that should be final.

use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{About, Report, Subject},
    names::Layer,
    observation::{ApiPod, PodSummary},
    world::pod::Pod,
};

fn regression(before: &PodSummary, after: &PodSummary) -> Option<String> {
    if before.phase != after.phase {
        return before
            .phase
            .is_terminal()
            .then(|| format!("went from the final phase {} to {}", before.phase, after.phase));
    }
    let cleared = |before: &str, after: &str| !before.is_empty() && after.is_empty();
    let lost = match (cleared(&before.reason, &after.reason), cleared(&before.message, &after.message)) {
        (true, true) => "reason and message",
        (true, false) => "reason",
        (false, true) => "message",
        (false, false) => return None,
    };
    Some(format!("lost its {lost} while its phase stayed {}", after.phase))
}

pub fn compare(pod: &mut Pod, before: &ApiPod, after: &ApiPod, cx: &mut Context) {
    // A static pod's new mirror starts from a blank status.
    let same_object = before.mirror_uid == after.mirror_uid;
    let Some(what) = regression(&before.summary, &after.summary).filter(|_| same_object) else { return };
    pod.regressed_at = Some(cx.now);
    let about = About { pod_uid: Some(after.uid.clone()), pod: Some(after.name.clone()), ..About::default() };
    let report = Report {
        layer: Layer::Api,
        summary: format!("the status of {} {what}", about.text()),
        about,
        evidence: json!({ "before": before.summary, "after": after.summary }),
        next_step:
            "Controllers that act on the pod's phase or reason may have decided wrongly; the evidence holds what \
                    was overwritten. The API server's audit log for pods/status names the writer. The kubelet wipes \
                    any reason or message that it did not set itself."
                .to_owned(),
    };
    cx.report(Kind::StatusRegression, Subject::Pod(after.uid.clone()), report);
}
