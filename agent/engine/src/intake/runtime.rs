//! What the runtime says.

use std::time::Duration;

use super::Intake;
use crate::{
    names::{ContainerId, Layer, Transition},
    observation::{CriEvent, RuntimeAnswer, RuntimeEvent, State, Target},
    subject::{NodePart, Subject},
    time::Instant,
    world::{
        Answered, World,
        container::{Container, Reply, Role},
        units::{Claim, Field},
    },
};

/// A runtime that has just resumed answers one call as another times out. That singles out no container.
const CLEARLY_EARLIER: Duration = Duration::from_secs(1);

impl Intake<'_> {
    pub(super) fn take_runtime(&mut self, event: &RuntimeEvent, at: Instant) {
        match event {
            RuntimeEvent::Identified(runtime) => {
                if self.world.runtime.replace(runtime.clone()).is_some_and(|before| before != *runtime) {
                    self.world.units.forget(Layer::Runtime);
                    self.touch(Subject::Node(NodePart::Runtime));
                }
            }
            RuntimeEvent::Listed { running } => {
                for (id, pod) in running {
                    self.container(*id, pod);
                    self.touch(Subject::Container(*id));
                }
            }
            RuntimeEvent::Answer { asked, id, answer } => {
                self.runtime_answered(*id, Answered { asked: *asked, at }, answer);
                self.touch_calls_near(Some(Target::Container(*id)));
            }
            RuntimeEvent::CriEvent(event) => self.take_cri_event(event, at),
        }
    }

    pub(super) fn take_cri_event(&mut self, event: &CriEvent, at: Instant) {
        let pod = self.world.containers.get(&event.id).map(|known| known.pod.clone());
        self.note_unit(Claim { field: Field::EventCreatedAt, sent: event.created_at, truth: at }, None, pod.as_ref());

        let Some(container) = self.world.containers.get_mut(&event.id) else { return };
        container.runtime.advance(event.state, at);
        let transition = match event.state {
            State::Running => Some(Transition::Start),
            State::Exited => Some(Transition::Exit),
            _ => None,
        };
        if let Some(transition) = transition {
            container.event_claim(transition).offer((event.created_at, at));
        }
        self.touch(Subject::Container(event.id));
    }

    fn runtime_answered(&mut self, id: ContainerId, answered: Answered, answer: &RuntimeAnswer) {
        self.place_call_target(id, answered, answer);
        let Some(container) = self.world.containers.get_mut(&id) else { return };
        let uid = container.pod.clone();
        container.runtime_check = Some(answered);
        container.runtime_reply = Some(Reply::Answered);
        match answer {
            RuntimeAnswer::Container { pod, status, .. } => {
                container.note_status(status);
                take_state(container, status.state, answered);
                self.world.name_pod(&uid, pod.as_ref());
            }
            RuntimeAnswer::Sandbox { pod, handler, created_at, timestamp, .. } => {
                container.role = Role::Sandbox;
                if created_at.is_set() {
                    container.claims.created_at.offer(*created_at);
                }
                self.world.name_pod(&uid, pod.as_ref());
                self.world.pods.modify(&uid, |pod| pod.handler.clone_from(handler));
                let claim = Claim { field: Field::SandboxTimestamp, sent: *timestamp, truth: answered.at };
                self.note_unit(claim, None, Some(&uid));
            }
            RuntimeAnswer::NotFound => take_state(container, State::Absent, answered),
            RuntimeAnswer::TimedOut => {
                container.runtime_reply = Some(Reply::TimedOut);
                self.note_what_holds_listings(id, answered);
            }
            RuntimeAnswer::Failed => container.runtime_reply = Some(Reply::Failed),
        }
        self.touch_pod(&uid);
    }

    /// A call that was stuck before the agent came may be about a sandbox that only the runtime remembers.
    fn place_call_target(&mut self, id: ContainerId, answered: Answered, answer: &RuntimeAnswer) {
        let keys: Vec<_> = self.world.calls.on(Target::Container(id)).map(|(key, _)| key.clone()).collect();
        let is_called = !keys.is_empty();
        for key in keys {
            self.world.calls.0.modify(&key, |attempts| attempts.lookup = Some(answered));
        }
        if let RuntimeAnswer::Container { pod_uid: Some(uid), .. } | RuntimeAnswer::Sandbox { pod_uid: Some(uid), .. } =
            answer
            && is_called
        {
            self.container(id, uid);
        }
    }

    fn note_what_holds_listings(&mut self, hung: ContainerId, timeout: Answered) {
        let world = &*self.world;
        let held = world.calls.0.iter().filter(|(key, attempts)| {
            world.holder_sought_from(key, attempts).is_some_and(|since| hangs_alone(world, hung, since, timeout))
        });
        for key in held.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.world.calls.0.modify(&key, |attempts| attempts.held_up_by = Some(hung));
        }
    }
}

fn hangs_alone(world: &World, hung: ContainerId, since: Instant, timeout: Answered) -> bool {
    let others = || world.containers.values().filter(|other| other.name().is_some() && other.id != hung);
    let answered_meanwhile = |other: &Container| {
        other.runtime_reply != Some(Reply::TimedOut)
            && other.runtime_check.is_some_and(|check| check.asked >= since && check.at + CLEARLY_EARLIER <= timeout.at)
    };
    let Some(container) = world.containers.get(&hung).filter(|known| known.name().is_some()) else { return false };
    // With nothing to compare, a single container is named only if the kernel has something against it.
    let is_behind_and_alone = container.runtime.behind_since.is_some() && others().next().is_none();
    timeout.asked >= since && (others().any(answered_meanwhile) || is_behind_and_alone)
}

fn take_state(container: &mut Container, state: State, answered: Answered) {
    // News that came while the call was under way may be newer than its answer.
    if container.runtime.as_of <= answered.asked {
        container.runtime.hold(state, answered.at);
    } else {
        container.runtime.advance(state, answered.at);
    }
}
