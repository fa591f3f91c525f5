//! The status manager reconciles one unchanged status, tick after tick.
//!
//! Retries while the API server is down are no reconciles, so they never get here.

use serde_json::json;

use super::*;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    observation::ProbeGroup,
    time::Elapsed,
    world::{
        World,
        coverage::Need,
        pod::{Pod, Streak},
    },
};

pub const DETECTOR: Detector = Detector {
    severity: Severity::Info,
    title: "The kubelet keeps reconciling an unchanged status",
    opens_when: "one unchanged status is reconciled three times or more in a row, for as long as `--stale-after`",
    quiet_on: "a status that keeps changing; retries while the API server is down; a final phase that is held back \
               while the pod stops",
    closes: Closes::When("the reconciles stop"),
    // Only the syncs tell a loop from a slow stop.
    needs: &[Need::Probes(ProbeGroup::Reconciles), Need::Probes(ProbeGroup::Syncs)],
    also_uses: &[],
    causes: &[],
    // A worker that waits for either holds a final phase back.
    explained_by: &[
        daemon_down::EXPLAINS_ALL,
        node_not_ready::CUTS_OFF,
        Link { kind: Kind::RelistStalled, applies: |_, _| true },
        Link { kind: Kind::KubeletStuck, applies: |_, _| true },
    ],
    check: Check::Pod(check),
};

const RECONCILES_THAT_ARE_A_LOOP: u32 = 3;

fn check<'a>(world: &'a World, uid: &'a PodUid, pod: &'a Pod) -> Status<'a> {
    let Some(streak) = pod.reconciles else { return Status::fine("the reconciles stopped") };
    // The kubelet also reconciles for as long as its own watch is behind, as it is for a while after an outage.
    if streak.count < RECONCILES_THAT_ARE_A_LOOP || streak.last - streak.first < world.stale_after {
        return Status::Unknown;
    }
    Status::Faulty(Fault::since(streak.first, move || report(world, uid, streak)))
}

fn report(world: &World, uid: &PodUid, streak: Streak) -> Report {
    let about = world.about_pod(uid);
    Report {
        layer: Layer::Api,
        cause: Cause::UNKNOWN,
        summary: format!(
            "the kubelet has reconciled the same status of {} {} times in {}, and nothing changes",
            about.text(),
            streak.count,
            Elapsed(streak.last - streak.first),
        ),
        about,
        evidence: json!({
            "status_version": streak.version,
            "reconciles": streak.count,
            "first_at": world.date(streak.first),
            "last_at": world.date(streak.last),
        }),
        next_step: "The pod is unharmed, but each round costs the API server a request, every 10 s for as long as the \
                    pod lasts. Known causes are an ephemeral container (kubelets up to 1.31) and a resource claim. \
                    Replace the pod or upgrade the kubelet; its log at -v=3 shows the difference that it sees."
            .to_owned(),
    }
}
