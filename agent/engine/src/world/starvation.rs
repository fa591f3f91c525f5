//! A daemon whose work is late, and that each look meanwhile has found short of something.

use std::time::Duration;

use super::{World, coverage::Need};
use crate::{
    observation::{Daemon, Focus, ProbeGroup, Shortage, Verb},
    time::Instant,
};

#[derive(Clone, Default)]
pub struct Starving {
    /// When the first work that it held up was due.
    pub since: Instant,
    pub first_seen: Instant,
    pub last_late: Instant,
    pub longest_delay: Duration,
    pub short_of: Vec<Shortage>,
    /// The latest look found it short of nothing. One such look may fall between two waits.
    pub has_eased: bool,
}

impl World {
    /// Since when its oldest work has been owed. While all is well, that lies in the future.
    pub fn late_since(&self, daemon: Daemon) -> Instant {
        let relist = self.coverage.has(Need::Probes(ProbeGroup::Relists)).then(|| self.relist_owed_since());
        let other = match daemon {
            Daemon::Runtime => self.pod_calls().first().map(|call| call.attempts.overdue_at(Duration::ZERO)),
            Daemon::Kubelet => self.loops.sync.busy_since,
        };
        // The kubelet lists outside its relists too, and such a call can be the first to be held up.
        relist.into_iter().chain(other).chain(self.calls.oldest(Verb::List)).min().unwrap_or(Instant::NEVER)
    }

    /// A delay that is this long is worth a look.
    pub fn noticeable_delay(&self) -> Duration {
        (self.slack() / 2).max(Duration::from_secs(2))
    }

    pub fn daemons_look_due(&self) -> Instant {
        let last = self.looks.get(&Focus::Daemons).map_or(Instant::default(), |(answered, _)| answered.at);
        let late = Daemon::ALL.iter().map(|daemon| self.late_since(*daemon)).min().unwrap_or(Instant::NEVER);
        // A stall that nothing of this kind explains is looked at ever more rarely.
        let pause =
            if self.starving.is_empty() { ((last - late) / 2).min(self.stale_after * 5) } else { Duration::ZERO };
        let since = if self.starving.is_empty() { late.max(last) } else { last };
        since + pause.max(self.noticeable_delay())
    }

    /// What becomes of its record after a look that has found these.
    pub fn starving_after(&self, daemon: Daemon, shortages: &[Shortage]) -> Option<Starving> {
        let (now, late) = (self.now, self.late_since(daemon));
        let mut short_of: Vec<_> = shortages.iter().filter(|it| it.explains_a_stall()).cloned().collect();
        let is_late = now - late >= self.noticeable_delay();
        let run = self.starving.get(&daemon).cloned();
        if short_of.is_empty() {
            return run.filter(|run| !run.has_eased).map(|run| Starving { has_eased: true, ..run });
        }
        let run = run.or(is_late.then(|| Starving { since: late, first_seen: now, ..Starving::default() }))?;
        // Whoever has most may have paused during one survey.
        for shortage in short_of.iter_mut().filter(|it| it.held_by.is_none()) {
            let before = run.short_of.iter().find(|before| before.lack.resource() == shortage.lack.resource());
            shortage.held_by =
                before.filter(|_| !shortage.lack.is_dead_disk()).and_then(|before| before.held_by.clone());
        }
        let (last_late, longest_delay) = (if is_late { now } else { run.last_late }, run.longest_delay.max(now - late));
        let run = Starving { last_late, longest_delay, short_of, has_eased: false, ..run };
        (now - last_late < self.stale_after).then_some(run)
    }
}
