//! What an earlier run of the agent knew of each pod, and no source would tell again.

use super::Intake;
use crate::{snapshot::Inheritance, world::past::Past};

impl Intake<'_> {
    pub(super) fn take_pasts(&mut self, inheritance: &Inheritance) {
        let clock = self.world.clock;
        for (daemon, earlier) in inheritance.pods.iter().flat_map(|pasts| pasts.daemons_within_boot(clock)) {
            let stale_after = self.world.stale_after;
            self.world.daemons.of_mut(daemon).inherit(earlier, stale_after);
            self.world.daemons.looked = None;
            self.touch_daemons();
        }
        for (uid, past) in inheritance.pods.iter().flat_map(|pasts| pasts.within_boot(clock)) {
            let Past {
                name,
                workload,
                last_seen,
                stage,
                stage_since,
                mut spans,
                events,
                refusals,
                deleted,
                had_shim_alone,
                remains,
                history,
                stops,
            } = past;
            let now = self.world.now;
            let Some(pod) = self.pod(&uid) else { continue };
            pod.name = pod.name.take().or(name);
            pod.workload = pod.workload.take().or(workload);
            pod.history.inherit(history);
            let progress = &mut pod.progress;
            for (at, event) in std::mem::replace(&mut progress.events, events) {
                progress.raised(&event, at);
            }
            progress.refusals = progress.refusals.take().or(refusals);
            progress.deleted = deleted.or(progress.deleted);
            progress.had_shim_alone |= had_shim_alone;
            progress.inspection = progress.inspection.take().or(remains);
            spans.unwatched = Some((last_seen, now));
            (progress.stage, progress.stage_since, progress.spans) = (stage, stage_since, spans);
            for (id, stopping) in stops {
                self.container(id, &uid).into_iter().for_each(|run| run.stopping = Some(stopping.clone()));
            }
            self.touch_pod(&uid);
        }
    }
}
