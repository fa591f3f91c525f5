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

impl Node {
    /// `meanwhile` is what the node does as it begins.
    pub fn disturb(&mut self, disturbance: Disturbance, meanwhile: impl FnOnce(&mut Self)) {
        match disturbance {
            Disturbance::Loss(source) => {
                self.while_cut_off(source, 1, meanwhile);
                self.emit(Event::Gap(source));
                match source {
                    Source::Kernel => self.take_census(),
                    // Unfinished calls wait in a map, and are not lost with the ring.
                    _ => self.show_unfinished(),
                }
            }
            Disturbance::Late(seconds) => {
                let planned = self.now;
                self.backlog = Some(Vec::new());
                meanwhile(self);
                self.wait(seconds);
                let late = Observation { at: planned, event: Event::Late { until: self.now } };
                let mut backlog = self.backlog.take().unwrap();
                // Only the ring's records carry their own time.
                for waiting in backlog.iter_mut().filter(|each| matches!(each.event, Event::Api(_) | Event::Runtime(_)))
                {
                    waiting.at = self.now;
                }
                backlog.sort_by_key(|observation| observation.at);
                [late].into_iter().chain(backlog).for_each(|observation| self.deliver(observation));
                self.engine.advance(self.now);
            }
            Disturbance::Restart(source, seconds) => {
                self.emit(Event::Down(source));
                self.while_cut_off(source, seconds, meanwhile);
                self.source_up(source);
            }
        }
    }

    fn while_cut_off(&mut self, source: Source, seconds: u64, meanwhile: impl FnOnce(&mut Self)) {
        self.cut_off.push(source);
        meanwhile(self);
        self.wait(seconds);
        self.cut_off.clear();
    }
}
