//! The way from the node to the engine, on which observations can be held up or lost.

use std::time::Duration;

use plegwatch_engine::*;

use super::Node;

const RECONNECTION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Late(Duration),
    Lost,
}

pub enum Due {
    Arrival(Observation),
    Answer(Event),
    Gap(Source),
    Reconnect(Source),
    Heartbeat,
}

impl Node {
    pub fn emit(&mut self, event: Event) {
        let (source, stream) = match &event {
            Event::Kernel(_) => (Source::Kernel, 0),
            // It does not pass through the ring.
            Event::Kubelet(KubeletEvent::Attached { .. }) => return self.deliver(Observation { at: self.now, event }),
            Event::Kubelet(_) => (Source::Kubelet, 0),
            Event::Api(_) => (Source::Api, 1),
            _ => return self.deliver(Observation { at: self.now, event }),
        };
        if self.cut_off.contains(&source) {
            return;
        }
        match self.fates.pop_front().unwrap_or(Fate::Late(Duration::ZERO)) {
            // A watch loses nothing unless it breaks.
            Fate::Lost if source == Source::Api => {
                self.emit(Event::Down(source));
                self.schedule(RECONNECTION, Due::Reconnect(source));
            }
            // The agent tells of a loss once it has read all that came before it.
            Fate::Lost => self.schedule(self.loss_noticed.max(self.tails[stream] - self.now), Due::Gap(source)),
            Fate::Late(delay) => {
                let observation = Observation { at: self.now, event };
                if delay.is_zero() && self.tails[stream] < self.now {
                    return self.deliver(observation);
                }
                // Each stream keeps its own order.
                self.tails[stream] = self.tails[stream].max(self.now + delay);
                self.schedule(self.tails[stream] - self.now, Due::Arrival(observation));
            }
        }
    }

    pub(super) fn schedule(&mut self, after: Duration, due: Due) {
        self.queue.entry(self.now + after).or_default().push_back(due);
    }

    pub(super) fn perform(&mut self, due: Due) {
        match due {
            Due::Arrival(observation) => self.deliver(observation),
            Due::Answer(event) => match self.fates.pop_front() {
                Some(Fate::Lost) => {}
                Some(Fate::Late(delay)) => self.schedule(delay, Due::Arrival(Observation { at: self.now, event })),
                None => self.deliver(Observation { at: self.now, event }),
            },
            Due::Gap(source) => self.notice_loss(source),
            Due::Reconnect(source) => self.source_up(source),
            Due::Heartbeat => {
                self.run_pleg();
                self.schedule(Duration::from_secs(1), Due::Heartbeat);
            }
        }
    }

    pub(super) fn deliver(&mut self, observation: Observation) {
        if let Some(backlog) = &mut self.backlog {
            return backlog.push(observation);
        }
        self.engine.observe(&observation);
        self.delivered.push((self.now, observation));
        self.carry_out();
    }
}
