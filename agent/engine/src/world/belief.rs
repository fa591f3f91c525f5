//! What one layer says of one container, and when it learned of each transition.

use super::life::Life;
use crate::{names::Transition, observation::State, time::Instant};

/// A value that is used once, however often it is offered.
#[derive(Clone, Copy, Default)]
pub enum Once<T> {
    #[default]
    Empty,
    Held(T),
    Used,
}

impl<T: Copy> Once<T> {
    pub fn offer(&mut self, value: T) {
        if matches!(self, Self::Empty) {
            *self = Self::Held(value);
        }
    }

    /// Gives the value up as soon as its counterpart is there too.
    pub fn pair<U>(&mut self, counterpart: Option<U>) -> Option<(T, U)> {
        let (Self::Held(value), Some(counterpart)) = (*self, counterpart) else { return None };
        *self = Self::Used;
        Some((value, counterpart))
    }
}

#[derive(Default)]
pub struct Belief {
    /// What the layer was last seen to say. See [`Self::current`].
    pub state: Option<State>,
    /// Since then, a change may have been missed. The old state and its times are kept, so that a fault keeps its age.
    pub in_doubt_since: Option<Instant>,
    /// When the state was first seen.
    pub since: Instant,
    /// When the state was last seen.
    pub as_of: Instant,
    /// While `state` contradicts the kernel: the time of the oldest event that the layer has missed.
    pub behind_since: Option<Instant>,
    /// The time of the latest kernel fact that it has agreed with.
    pub agreed_with: Option<Instant>,
    pub start: Once<Instant>,
    pub exit: Once<Instant>,
}

impl Belief {
    /// What the layer says now, if that is known.
    pub fn current(&self) -> Option<State> {
        self.state.filter(|_| self.in_doubt_since.is_none())
    }

    pub fn known_behind_since(&self) -> Option<Instant> {
        self.current().and(self.behind_since)
    }

    pub fn hold(&mut self, state: State, at: Instant) {
        // A layer that drops a running container has learned that it is over.
        if state == State::Exited || (state == State::Absent && self.current() == Some(State::Running)) {
            self.exit.offer(at);
        }
        if matches!(state, State::Running | State::Exited) {
            self.start.offer(at);
        }
        if self.state != Some(state) {
            self.since = at;
        }
        (self.state, self.as_of, self.in_doubt_since) = (Some(state), at, None);
    }

    /// For news that may be older than what is known. A container's state only moves forward.
    pub fn advance(&mut self, state: State, at: Instant) {
        if state != State::Unknown && self.state.is_none_or(|known| known < state || known == State::Unknown) {
            self.hold(state, at);
        }
    }

    pub fn doubt(&mut self, at: Instant) {
        self.in_doubt_since.get_or_insert(at);
    }

    /// The kernel has news, and the layer is being watched: when it hears, that will be seen.
    pub fn expect_news(&mut self, at: Instant) {
        if self.current().is_none() || (self.state == Some(State::Absent) && self.as_of < at) {
            (self.state, self.since, self.behind_since, self.in_doubt_since) = (Some(State::Unaware), at, None, None);
        }
    }

    /// The layer may have learned of the kernel's events unseen, so the next sight of it would overstate its lag.
    pub fn forgo_lags(&mut self, life: &Life) {
        if life.start.is_some() {
            self.start = Once::Used;
        }
        if life.end.is_some() {
            self.exit = Once::Used;
        }
    }

    /// When a layer that contradicts a fact of time `truth` became wrong: then, or when it later went back on it.
    pub fn wrong_from(&self, truth: Instant) -> Instant {
        if self.agreed_with == Some(truth) { self.since.max(truth) } else { truth }
    }

    pub fn learned(&mut self, transition: Transition) -> &mut Once<Instant> {
        match transition {
            Transition::Start => &mut self.start,
            Transition::Exit => &mut self.exit,
        }
    }
}
