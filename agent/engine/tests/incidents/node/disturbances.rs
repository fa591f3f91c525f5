//! What can befall the agent while the node goes on.

use plegwatch_engine::*;

use super::Node;

#[derive(Clone, Copy, Debug)]
pub enum Disturbance {
    /// For a second, the ring has no room for the kernel's or the kubelet's records.
    Loss(Source),
    /// The agent is frozen for this many seconds.
    Late(u64),
    /// A source is down for this many seconds.
    Restart(Source, u64),
}

impl Disturbance {
    pub fn seconds(self) -> u64 {
        match self {
            Self::Loss(_) => 1,
            Self::Late(seconds) | Self::Restart(_, seconds) => seconds,
        }
    }
}

impl Node {
    /// `meanwhile` is what the node does as it begins.
    pub fn disturb(&mut self, disturbance: Disturbance, meanwhile: impl FnOnce(&mut Self)) {
        let began = self.now;
        self.begin_disturbance(disturbance);
        meanwhile(self);
        self.wait(disturbance.seconds());
        self.end_disturbance(disturbance, began);
    }

    pub fn begin_disturbance(&mut self, disturbance: Disturbance) {
        match disturbance {
            Disturbance::Loss(source) => self.cut_off.push(source),
            Disturbance::Late(_) => self.backlog = Some(Vec::new()),
            Disturbance::Restart(source, _) => {
                self.emit(Event::Down(source));
                self.cut_off.push(source);
            }
        }
    }

    pub fn end_disturbance(&mut self, disturbance: Disturbance, began: Instant) {
        self.cut_off.clear();
        match disturbance {
            Disturbance::Loss(source) => self.notice_loss(source),
            Disturbance::Late(_) => self.catch_up(began),
            Disturbance::Restart(source, _) => self.source_up(source),
        }
    }

    pub(super) fn notice_loss(&mut self, source: Source) {
        self.emit(Event::Gap(source));
        match source {
            Source::Kernel => self.take_census(),
            // Unfinished calls wait in a map, and are not lost with the ring.
            _ => self.show_unfinished(),
        }
    }

    fn catch_up(&mut self, planned: Instant) {
        let late = Observation { at: planned, event: Event::Late { until: self.now } };
        let mut backlog = self.backlog.take().unwrap();
        // Only the ring's records carry their own time.
        for waiting in backlog.iter_mut().filter(|each| matches!(each.event, Event::Api(_) | Event::Runtime(_))) {
            waiting.at = self.now;
        }
        backlog.sort_by_key(|observation| observation.at);
        [late].into_iter().chain(backlog).for_each(|observation| self.deliver(observation));
        self.engine.advance(self.now);
    }
}
