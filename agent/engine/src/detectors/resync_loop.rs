//! `status_resync_loop`: the status manager reconciles one unchanged status, tick after tick.
//!
//! Retries while the API server is down are no reconciles, so they never get here.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{Report, Subject},
    names::{Layer, PodUid},
    time::{Instant, Span},
    world::{World, pod::Pod},
};

const RECONCILES_THAT_ARE_A_LOOP: u32 = 3;

/// The status manager ticks every 10 s, so this is one tick missed, with slack.
const STREAK_BROKEN_AFTER: Duration = Duration::from_secs(25);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Streak {
    version: u64,
    count: u32,
    first: Instant,
    last: Instant,
}

impl Streak {
    /// The kubelet also reconciles for as long as its own watch is behind, as it is for a while after an outage.
    fn is_a_loop(self, patience: Duration) -> bool {
        self.count >= RECONCILES_THAT_ARE_A_LOOP && self.last - self.first >= patience
    }
}

pub fn reconciled(pod: &mut Pod, version: u64, at: Instant) {
    // A final phase is held back from the API until the pod has stopped, and is reconciled at each tick until then.
    if pod.syncing {
        return;
    }
    pod.reconciles = Some(match pod.reconciles {
        Some(streak) if streak.version == version && streak.count > 0 => {
            Streak { count: streak.count.saturating_add(1), last: at, ..streak }
        }
        _ => Streak { version, count: 1, first: at, last: at },
    });
}

/// A reconcile that changed something, or answered a change, was not in vain.
pub fn status_changed(pod: &mut Pod) {
    if let Some(streak) = &mut pod.reconciles {
        streak.count = 0;
    }
}

pub fn review(world: &mut World, uid: &PodUid, cx: &mut Context) {
    let subject = Subject::Pod(uid.clone());
    let Some(pod) = world.pods.get_mut(uid) else { return };
    let Some(streak) = pod.reconciles else { return };
    if cx.reached(streak.last + STREAK_BROKEN_AFTER) {
        pod.reconciles = None;
        cx.close(Kind::StatusResyncLoop, &subject, "the reconciles stopped");
    } else if streak.is_a_loop(cx.stale_after) && !cx.ledger.is_open(Kind::StatusResyncLoop, &subject) {
        let about = world.about_pod(uid);
        let report = Report {
            layer: Layer::Api,
            summary: format!(
                "the kubelet has reconciled the same status of {} {} times in {}, and nothing changes",
                about.text(),
                streak.count,
                Span(streak.last - streak.first),
            ),
            about,
            evidence: json!({
                "status_version": streak.version,
                "reconciles": streak.count,
                "first_at": cx.date(streak.first),
                "last_at": cx.date(streak.last),
            }),
            next_step: "The pod is unharmed, but each round costs the API server a request, every 10 s for as long as \
                        the pod lasts. Known causes are an ephemeral container (kubelets up to 1.31) and a resource \
                        claim. Replace the pod or upgrade the kubelet; its log at -v=3 shows the difference that it sees."
                .to_owned(),
        };
        cx.report(Kind::StatusResyncLoop, subject, report);
    }
}
