//! What follows from the facts and from the passing of time: who is behind, what has settled, what can be forgotten.

use std::time::Duration;

use super::Intake;
use crate::{
    names::{ContainerId, Layer, PodUid, Source},
    observation::{State, Target},
    output::{Output, Sample},
    reports::ExitView,
    subject::{CallKey, NodePart, Subject},
    time::Instant,
    timers::Alarm,
    world::{
        LONGEST_DOUBT, World,
        calls::Attempts,
        container::Container,
        ends::{End, Reason},
        pod::{Pod, Streak},
        progress::Refusals,
        truth::Truth,
    },
};

/// How long a record outlives its subject, for news that comes late.
const LINGER: Duration = Duration::from_secs(15);

/// Twice the longest pause between two looks at a pod.
const LOOKED_AT_EVERY: Duration = Duration::from_secs(600);

const MAX_HANDLERS: usize = 64;

impl Intake<'_> {
    /// Can be repeated at any time.
    pub fn keep_up(&mut self, subject: &Subject, alarm: &mut Alarm) {
        match subject {
            Subject::Node(NodePart::Heartbeat) if self.world.node_state.unready_since.is_some() => {
                self.keep_up_heartbeat()
            }
            Subject::Node(_) => {}
            Subject::Pod(uid) => {
                self.keep_up_progress(uid, alarm);
                self.keep_up_pod(uid, alarm);
            }
            Subject::Call(key) => self.keep_up_call(key, alarm),
            Subject::Container(id) => {
                self.measure(*id);
                self.note_handler(*id);
                self.compare_layers(*id);
                self.note_exit(*id, alarm);
                self.expire_container(*id, alarm);
                self.keep_up_status_queue(*id);
            }
        }
    }

    fn note_handler(&mut self, id: ContainerId) {
        let world = &mut *self.world;
        let shown = world.containers.get(&id).filter(|known| known.name().is_some() && known.life.pid.is_some());
        let handler = shown.and_then(|container| world.handler(&container.pod));
        let proven = &world.proven_handlers;
        if let Some(handler) = handler.filter(|handler| !proven.contains(*handler) && proven.len() < MAX_HANDLERS) {
            world.proven_handlers.insert(handler.to_owned());
            self.touch_everything();
        }
    }

    /// Brings each layer's `behind_since` up to date.
    fn compare_layers(&mut self, id: ContainerId) {
        let world = &mut *self.world;
        let Some(container) = world.containers.get_mut(&id) else { return };
        // The API hears from the cache, so it shows what a cache that is out of view has learned.
        if container.cache.in_doubt_since.is_some() && container.api.current() == Some(State::Exited) {
            container.cache.forgo_lags(&container.life);
            container.cache.hold(State::Exited, container.api.since);
        }
        let Some(container) = world.containers.get(&id) else { return };
        let truth = world.truth(container).filter(|_| container.name().is_some());
        let behind = Layer::ABOVE_KERNEL.map(|layer| truth.filter(|truth| is_behind(world, container, layer, *truth)));
        let Some(container) = world.containers.get_mut(&id) else { return };
        for (layer, missed) in Layer::ABOVE_KERNEL.into_iter().zip(behind) {
            let belief = container.belief_mut(layer);
            belief.behind_since = missed.map(|missed| belief.behind_since.unwrap_or(belief.wrong_from(missed.since())));
            if truth.is_some() && missed.is_none() && belief.current().is_some() {
                belief.agreed_with = truth.map(Truth::since);
            }
        }
    }

    fn note_exit(&mut self, id: ContainerId, alarm: &mut Alarm) {
        let world = &*self.world;
        let Some(container) = world.containers.get(&id).filter(|container| !container.life.death_noted) else { return };
        let Some(exit) = world.end_of(container) else { return };
        let settled = world.settled(container, &exit);
        alarm.set(settled);
        if world.now >= settled {
            self.keep_end(exit);
        }
    }

    /// Only its pod's spec tells a sidecar that has completed from one that was deleted, and the spec is about to go.
    pub(super) fn keep_completions(&mut self, uid: &PodUid) {
        let unnoted = self.world.containers_of(uid).filter(|run| !run.life.death_noted && run.stopping.is_some());
        let ends = unnoted.filter_map(|run| self.world.end_of(run));
        for end in ends.filter(|end| end.diagnosis.reason == Reason::Completed).collect::<Vec<_>>() {
            self.keep_end(end);
        }
    }

    fn keep_end(&mut self, exit: End) {
        let (world, id) = (&*self.world, exit.id);
        // Under such a handler, a process that ends may only be a container that is put to sleep.
        let Some(container) = world.containers.get(&id).filter(|run| !world.is_sandboxed(&run.pod)) else { return };
        self.outputs.push(Output::Ended(Box::new(ExitView::of(&exit, world, world.now))));
        if container.failed_start().is_none() {
            self.sample(Sample::Exit(exit.exit.cause()));
        }
        self.world.pods.modify(&exit.pod_uid, |pod| pod.history.add(exit.clone()));
        self.world.exits.add(exit);
        self.world.containers.modify(&id, |container| container.life.death_noted = true);
    }

    fn expire_container(&mut self, id: ContainerId, alarm: &mut Alarm) {
        let Some(container) = self.world.containers.get(&id) else { return };
        let until = kept_until(self.world, container);
        if self.world.now < until {
            return alarm.set(until);
        }
        let uid = container.pod.clone();
        self.world.containers.remove(&id);
        self.world.threads.remove(&Some(id));
        self.world.pods.modify(&uid, |pod| _ = pod.containers.remove(&id));
        self.touch(Subject::Pod(uid));
    }

    fn keep_up_pod(&mut self, uid: &PodUid, alarm: &mut Alarm) {
        let world = &mut *self.world;
        let has_process = world.containers_of(uid).any(|known| known.name().is_some() && known.life.is_running());
        let (now, watched_since) = (world.now, world.coverage.since(Source::Kubelet));
        let Some(pod) = world.pods.get_mut(uid) else { return };
        let has_ended = !has_process && pod.api.as_ref().is_some_and(|api| api.summary.phase.is_terminal());
        pod.ended = has_ended.then(|| pod.ended.unwrap_or(now));
        if let Some(streak) = pod.reconciles {
            let silent_since = watched_since.map_or(streak.last + LONGEST_DOUBT, |since| since.max(streak.last));
            pod.reconciles = pod.reconciles.filter(|_| now < silent_since + Streak::BROKEN_AFTER);
            alarm.set(silent_since + Streak::BROKEN_AFTER);
        }
        if pod.containers.is_empty() && pod.api.is_none() && pod.reconciles.is_none() {
            let until = pod_kept_until(world, uid);
            alarm.set(until);
            if now >= until {
                world.pods.remove(uid);
                world.looks.retain(|focus, _| focus.pod() != Some(uid));
            }
        }
    }

    fn keep_up_call(&mut self, key: &CallKey, alarm: &mut Alarm) {
        let world = &mut *self.world;
        if let Some(attempts) = world.calls.0.get(key).filter(|attempts| attempts.current.is_none()) {
            let failed = attempts.last_failure.unwrap_or_default();
            let can_retry = match world.coverage.is_up(Source::Kubelet) {
                true => failed.max(world.relists.attached),
                false => failed + LONGEST_DOUBT,
            };
            alarm.set(can_retry + Attempts::RETRY_WINDOW);
            if world.now >= can_retry + Attempts::RETRY_WINDOW {
                world.calls.0.remove(key);
            }
        }
        // What was kept for the call's sake alone can go with it.
        if let (false, Some(Target::Container(id))) = (world.calls.0.contains_key(key), &key.1) {
            if !world.containers.contains_key(id) {
                world.threads.remove(&Some(*id));
            }
            self.touch(Subject::Container(*id));
        }
    }
}

/// For a pod with no container and no API object. It is kept while anything is seen to be left of it.
fn pod_kept_until(world: &World, uid: &PodUid) -> Instant {
    let Some(Pod { progress, touched, .. }) = world.pods.get(uid) else { return Instant::default() };
    let at_work =
        world.worker_stack(uid).and(progress.worker.stack.as_ref()).map(|(asked, _)| *asked + LOOKED_AT_EVERY);
    let remains = progress.gone.map(|gone| match &progress.inspection {
        Some(seen) if seen.answered.asked >= gone && seen.inspection.has_remains() => {
            seen.answered.at + LOOKED_AT_EVERY
        }
        Some(seen) if seen.answered.asked >= gone => Instant::default(),
        // The look at what is left has yet to come.
        _ => gone + LOOKED_AT_EVERY,
    });
    let refused = progress.refusals.as_ref().map(|run| run.last + Refusals::BROKEN_AFTER);
    [at_work, remains, refused].into_iter().flatten().fold(*touched + LINGER, Instant::max)
}

fn kept_until(world: &World, container: &Container) -> Instant {
    let life = &container.life;
    let is_called = || world.calls.any_on(container.id);
    let is_deleted =
        world.coverage.is_up(Source::Api) && world.pods.get(&container.pod).is_none_or(|pod| pod.api.is_none());
    let awaited = |layer: Layer| {
        let belief = container.belief(layer);
        let is_awaited =
            belief.behind_since.is_some() || (belief.state == Some(State::Running) && container.name().is_some());
        let out_of_view = belief.in_doubt_since.or(world.coverage.down_since.get(&layer.source()).copied());
        match out_of_view {
            _ if !is_awaited => Instant::default(),
            None => Instant::NEVER,
            Some(_) if is_deleted && layer != Layer::Runtime => Instant::default(),
            Some(since) => since + LONGEST_DOUBT,
        }
    };
    if life.has_cgroup() || (life.start.is_some() && life.end.is_none()) {
        return Instant::NEVER;
    }
    let last_news = container.changed.max(container.cache.since).max(container.api.since);
    let until = Layer::ABOVE_KERNEL.into_iter().map(awaited).fold(last_news + LINGER, Instant::max);
    let unnoted = if life.death_noted { None } else { world.end_of(container) };
    let until = until.max(unnoted.map_or(until, |end| world.settled(container, &end)));
    if until <= world.now && is_called() { Instant::NEVER } else { until }
}

fn is_behind(world: &World, container: &Container, layer: Layer, truth: Truth) -> bool {
    let Some(state) = container.belief(layer).state else { return false };
    let contradicts = match truth {
        Truth::Running(_) => !matches!(state, State::Running | State::Unknown),
        // A layer owes no news of a container that was removed before it could look.
        Truth::Ended(_) if state == State::Unaware => container.runtime.state != Some(State::Absent),
        Truth::Ended(_) => matches!(state, State::Created | State::Running),
        Truth::NoProcess(_) => state == State::Running,
    };
    contradicts && (layer != Layer::Api || api_owes_news(world, container, truth))
}

fn api_owes_news(world: &World, container: &Container, truth: Truth) -> bool {
    let Some(pod) = world.pods.get(&container.pod).filter(|pod| pod.is_served()) else { return false };
    let Truth::Running(_) = truth else { return true };
    // A status has room for one live copy of a container, and a pod that has ended is having its containers stopped.
    let displaced =
        world.namesakes(container).any(|other| other.api.state == Some(State::Running) && other.life.is_running());
    let superseded =
        world.namesakes(container).any(|other| other.life.start.map(|start| start.instant()) > Some(truth.since()));
    !displaced && !superseded && pod.api.as_ref().is_some_and(|api| !api.summary.phase.is_terminal())
}
