//! What cannot wait. A busy agent does all else in batches.

use std::time::Duration;

use super::{World, container::Container, looks::AT_FIRST, stage::Stage, steps::StepState};
use crate::{
    names::{ContainerId, Transition},
    observation::{Method, Target, Verb},
    subject::Subject,
    time::Instant,
};

/// A healthy runtime knows of an exit by then.
const EXIT_FOLLOWED_FOR: Duration = Duration::from_secs(2);
/// A runtime may answer the call this long before the exec.
const EXEC_FOLLOWS_WITHIN: Duration = Duration::from_secs(1);

impl World {
    /// What the runtime must know of, if it has carried out this call.
    pub fn shown_by(&self, method: Method, target: &Target) -> Option<(ContainerId, Transition)> {
        let Target::Container(id) = target else { return None };
        match (method, self.containers.get(id)?.life.end) {
            (Method::StartContainer, _) => Some((*id, Transition::Start)),
            (Method::StopContainer, Some(_)) => Some((*id, Transition::Exit)),
            _ => None,
        }
    }

    /// Whether its latest transition is a call's doing. That call's return dates it, with no question to the runtime.
    pub fn is_called_for(&self, container: &Container) -> bool {
        if container.life.end.is_some() {
            return container.stop_called.is_some();
        }
        let step = self.pods.get(&container.pod).and_then(|pod| pod.progress.step.as_ref());
        step.is_some_and(|step| {
            let is_recent = step.state == StepState::UnderWay || container.changed < step.since + EXEC_FOLLOWS_WITHIN;
            matches!(step.method.verb(), Verb::Create | Verb::Start) && is_recent
        })
    }

    /// Only questions can date when the runtime learns of the latest exit.
    pub fn follows_an_exit(&self) -> bool {
        self.last_uncalled_exit.and_then(|id| self.containers.get(&id)).is_some_and(|container| {
            container.runtime.behind_since.is_some() && self.now < container.changed + EXIT_FOLLOWED_FOR
        })
    }

    /// The look at a stop has to come within the grace period, which may be 2 s.
    pub fn looks_at_a_stop(&self, subject: &Subject, due: Instant) -> bool {
        let Subject::Pod(uid) = subject else { return false };
        let progress = self.pods.get(uid).map(|pod| &pod.progress);
        progress.is_some_and(|it| it.stage == Stage::Stop && due <= it.stage_since + AT_FIRST)
    }
}
