//! Moves a pod from one span to the next, and says when its start is over.

use std::time::Duration;

use super::Intake;
use crate::{
    names::PodUid,
    output::{Output, Sample},
    reports::StartView,
    timers::Alarm,
    world::{
        World, members::Member, pod::Pod, position::FIRST_LOOK, stage::Stage, states::LET_GO_WITHIN, steps::Cleanups,
    },
};

/// A stage can change with no news, as a grace period or an Event runs out.
const RESTAGE_EVERY: Duration = Duration::from_secs(30);

impl Intake<'_> {
    pub(super) fn keep_up_spans(&mut self, uid: &PodUid, alarm: &mut Alarm) {
        let (world, now) = (&*self.world, self.world.now);
        let Some(pod) = world.pods.get(uid) else { return };
        if let Some((_, resumed)) = pod.progress.spans.unwatched.filter(|_| world.awaits_first_look(pod)) {
            return alarm.set(resumed + FIRST_LOOK);
        }
        let position = world.position(uid, pod);
        world.unproven_ready(pod).into_iter().for_each(|doubt| alarm.set(doubt.lasts_until));
        let estimate = world.estimated_beginning(uid, pod, position.stage);
        let start = start_is_over(world, uid, pod, position.stage);
        // After a restart of the kubelet, Ready is believed only a while later.
        let ready = pod.history.ready_since.unwrap_or(now);
        if position.stage != pod.progress.stage {
            self.has_news(uid);
        }

        let Some(progress) = self.world.pods.get_mut(uid).map(|pod| &mut pod.progress) else { return };
        // A pod that is found Ready after a restart of the agent may have been so since that began, if not before.
        let last_seen = progress.spans.unwatched.map(|(last_seen, _)| last_seen);
        let mut closed: Vec<_> = progress.enter(position.stage, position.began, estimate, now).into_iter().collect();
        if !position.description.is_a_guess || progress.spans.waiting_for.is_none() {
            progress.spans.waiting_for =
                position.description.what.or(progress.spans.waiting_for.take().filter(|_| start.is_some()));
        }
        if let Some(has_probes) = start {
            let saw_start =
                progress.spans.closed.back().is_some_and(|last| matches!(last.stage, Stage::Start | Stage::PostStart));
            if has_probes && (progress.spans.is_whole || saw_start) {
                let took = progress.became_ready(last_seen.unwrap_or(ready).min(ready).max(progress.stage_since));
                closed.extend(last_seen.is_none().then_some((Stage::Probes, took)));
            }
            progress.spans.started = Some(progress.stage_since);
            progress.spans.waiting_for.take_if(|_| position.stage == Stage::Running);
        }
        if !position.stage.is_rest() {
            let periods = (now - progress.stage_since).as_secs() / RESTAGE_EVERY.as_secs() + 1;
            alarm.set(progress.stage_since + RESTAGE_EVERY * periods.try_into().unwrap_or(u32::MAX));
        }
        if let Some(deleted) = progress.deleted {
            [deleted, progress.sync_ended].into_iter().for_each(|since| alarm.set(since + LET_GO_WITHIN));
        }
        if progress.cleanups.count >= Cleanups::IN_VAIN {
            alarm.set(progress.cleanups.last + Cleanups::BROKEN_AFTER);
        }
        for (stage, took) in closed.into_iter().filter(|(stage, _)| stage.is_timed()) {
            self.sample(Sample::Stage { stage, took });
        }
        let started = start.and_then(|_| StartView::of(uid, self.world));
        self.outputs.extend(started.map(|view| Output::Started(Box::new(view))));
    }

    /// After each sync of a pod of which nothing runs.
    pub(super) fn count_cleanup(&mut self, uid: &PodUid) {
        let (now, slack) = (self.world.now, self.world.slack());
        let runs = self.world.containers_of(uid).any(|run| run.life.is_running());
        let Some(pod) = self.world.pods.get_mut(uid) else { return };
        let progress = &mut pod.progress;
        let is_leaving = progress.stage.is_stop() || progress.stage == Stage::Ended || progress.deleted.is_some();
        let is_short = pod.read_at.is_some_and(|began| now - began < slack) && progress.refusals.is_none();
        let count = if is_short { progress.cleanups.count.saturating_add(1) } else { progress.cleanups.count.max(1) };
        progress.cleanups = if is_leaving && !runs { Cleanups { count, last: now } } else { Cleanups::default() };
    }
}

/// `Some` once, with whether it had to pass a probe or a gate.
fn start_is_over(world: &World, uid: &PodUid, pod: &Pod, stage: Stage) -> Option<bool> {
    let details = pod.details().filter(|_| pod.progress.spans.started.is_none())?;
    let members = world.members(uid, pod);
    let is_probed = |member: &Member<'_>| member.spec.is_some_and(|spec| spec.must_pass_a_probe());
    let has_probes = !details.gates.is_empty() || members.iter().any(is_probed);
    let has_run = |app: &Member<'_>| app.runs() || app.run.is_some_and(|run| run.life.start.is_some());
    let is_up = match has_probes {
        true => details.ready && stage == Stage::Running && world.unproven_ready(pod).is_none(),
        false => stage == Stage::Running || stage == Stage::BackOff || members.are_done(),
    };
    (is_up && members.apps().next().is_some() && members.apps().all(has_run)).then_some(has_probes)
}
