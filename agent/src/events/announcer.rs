//! Decides what becomes an Event: each root finding once, the closing of each that was told, and ends within their limits.

use std::{collections::BTreeMap, sync::Arc};

use plegwatch_engine::{Finding, FindingId, Instant, Severity};
use tokio::sync::mpsc;

use super::{limits::Limits, notice::Notice};
use crate::{
    clock,
    state::{Agent, Stage},
};

/// Open findings that are followed at once. Far above any real node, which has 110 pods by default.
const MAX_FINDINGS: usize = 1024;

pub enum News {
    /// It has opened, changed or closed.
    Finding {
        finding: Box<Finding>,
        pod_is_gone: bool,
    },
    End(Box<Notice>),
}

/// With the time at which it was queued.
pub type Queued = (Instant, Notice);

/// An open finding that a limit holds back. It is told late, or a flapping fault's last word would be "closed".
struct Held {
    rank: (Severity, FindingId),
    notice: Notice,
}

pub struct Announcer {
    agent: Arc<Agent>,
    outbox: mpsc::Sender<Queued>,
    /// Both by the finding's `uid`.
    told: BTreeMap<String, Notice>,
    held: BTreeMap<String, Held>,
    /// Apart, so that a flood of ends hides no finding.
    finding_limits: Limits,
    end_limits: Limits,
}

impl Announcer {
    pub fn new(agent: Arc<Agent>, outbox: mpsc::Sender<Queued>) -> Self {
        let (finding_limits, end_limits) = Default::default();
        Self { agent, outbox, told: BTreeMap::new(), held: BTreeMap::new(), finding_limits, end_limits }
    }

    pub fn take(&mut self, news: News, now: Instant) {
        let is_kept = match news {
            News::Finding { finding, pod_is_gone } if finding.open => self.note_open(&finding, pod_is_gone),
            News::Finding { finding, .. } => self.note_closed(&finding, now),
            News::End(notice) => {
                self.end_limits.admit(notice.pod_uid.as_ref(), &notice.reason, now)
                    && self.outbox.try_send((now, *notice)).is_ok()
            }
        };
        if !is_kept {
            self.agent.lost(Stage::KubernetesEvents, 1);
        }
        self.offer_held(now);
    }

    pub fn holds_back(&self) -> bool {
        !self.held.is_empty()
    }

    /// Queues what the limits and the queue now have room for, the worst first.
    pub fn offer_held(&mut self, now: Instant) {
        let mut held: Vec<_> = std::mem::take(&mut self.held).into_iter().collect();
        held.sort_by_key(|(_, held)| held.rank);
        for (uid, held) in held {
            match self.outbox.try_reserve() {
                Ok(room) if self.finding_limits.admit(held.notice.pod_uid.as_ref(), &held.notice.reason, now) => {
                    self.told.insert(uid, held.notice.clone());
                    room.send((now, held.notice));
                }
                _ => _ = self.held.insert(uid, held),
            }
        }
    }

    /// Returns false if an Event is lost.
    fn note_open(&mut self, finding: &Finding, pod_is_gone: bool) -> bool {
        self.held.remove(&finding.uid);
        let (mut notice, told) = (Notice::of_finding(finding, pod_is_gone), self.told.get(&finding.uid));
        if finding.caused_by.is_some() || told.is_some_and(|told| told.gist == notice.gist) {
            return true;
        }
        if self.told.len() + self.held.len() >= MAX_FINDINGS {
            return false;
        }
        if let Some(told) = told {
            notice = notice.after(told);
            notice.at = clock::wall().to_string();
        }
        self.held.insert(finding.uid.clone(), Held { rank: (finding.severity, finding.id), notice });
        true
    }

    /// Returns false if an Event is lost. A closing needs no limit of its own, since its opening was within one.
    fn note_closed(&mut self, finding: &Finding, now: Instant) -> bool {
        let was_held = self.held.remove(&finding.uid).is_some();
        let closing = self.told.remove(&finding.uid).map(|told| Notice::of_finding(finding, false).after(&told));
        closing.is_none_or(|notice| self.outbox.try_send((now, notice)).is_ok()) && !was_held
    }
}
