//! What the runtime says.

use crate::{
    Engine,
    detectors::unit_mismatch::{Claim, Field},
    ledger::{About, Subject},
    names::{ContainerId, Layer, Transition},
    observation::{CriEvent, RuntimeAnswer, RuntimeEvent, State},
    time::Instant,
    world::container::{Reply, Role},
};

impl Engine {
    pub(super) fn take_in_runtime(&mut self, event: &RuntimeEvent, at: Instant) {
        match event {
            RuntimeEvent::Identified(runtime) => {
                if self.runtime.replace(runtime.clone()).is_some_and(|before| before != *runtime) {
                    self.units.reset(Layer::Runtime, "the runtime was replaced", &mut self.cx);
                }
            }
            RuntimeEvent::Answer { asked, id, answer } => self.runtime_answered(*id, *asked, answer, at),
            RuntimeEvent::Listed { .. } => {}
            RuntimeEvent::CriEvent(event) => self.take_in_cri_event(event, at),
        }
    }

    pub(super) fn take_in_cri_event(&mut self, event: &CriEvent, at: Instant) {
        let claim = Claim { field: Field::EventCreatedAt, sent: event.created_at, truth: at };
        let about =
            || self.world.containers.get(&event.id).map_or_else(About::default, |known| self.world.about(known));
        self.units.judge(claim, about, &mut self.cx);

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
        self.review(Subject::Container(event.id));
    }

    fn runtime_answered(&mut self, id: ContainerId, asked: Instant, answer: &RuntimeAnswer, at: Instant) {
        let Some(container) = self.world.containers.get_mut(&id) else { return };
        let uid = container.pod.clone();
        container.runtime_check.answered(asked, at);
        container.runtime_reply = Some(Reply::Answered);
        let mut state = None;
        match answer {
            RuntimeAnswer::Container { pod, status, .. } => {
                container.note_status(status);
                state = Some(status.state);
                self.world.name_pod(&uid, pod.as_ref());
            }
            RuntimeAnswer::Sandbox { pod, created_at, timestamp, .. } => {
                container.role = Role::Sandbox;
                if created_at.is_set() {
                    container.claims.created_at.offer(*created_at);
                }
                self.world.name_pod(&uid, pod.as_ref());
                let claim = Claim { field: Field::SandboxTimestamp, sent: *timestamp, truth: at };
                self.units.judge(claim, || self.world.about_pod(&uid), &mut self.cx);
            }
            RuntimeAnswer::NotFound => state = Some(State::Absent),
            RuntimeAnswer::TimedOut => container.runtime_reply = Some(Reply::TimedOut),
            RuntimeAnswer::Failed => container.runtime_reply = Some(Reply::Failed),
        }
        if let (Some(state), Some(container)) = (state, self.world.containers.get_mut(&id)) {
            // News that came while the call was under way may be newer than its answer.
            if container.runtime.as_of <= asked {
                container.runtime.hold(state, at);
            } else {
                container.runtime.advance(state, at);
            }
        }
        self.review_family(&uid);
        self.review_calls();
    }
}
