//! How many Events may be made. Each is a write to etcd, and one fault can strike every node at once.

use std::{collections::BTreeMap, time::Duration};

use plegwatch_engine::{Instant, PodUid};

/// So many at once, and then one in each period.
#[derive(Clone, Copy)]
struct Rate {
    burst: u32,
    period: Duration,
}

const FOR_ONE_REASON: Rate = Rate { burst: 5, period: Duration::from_secs(300) };
const IN_ALL: Rate = Rate { burst: 25, period: Duration::from_secs(60) };

impl Rate {
    /// `paid_until` is when the whole burst will be free again. Returns that time after one more, if one is allowed.
    fn spend(self, paid_until: Instant, now: Instant) -> Option<Instant> {
        Some(paid_until.max(now) + self.period).filter(|until| *until <= now + self.period * self.burst)
    }
}

#[derive(Default)]
pub struct Limits {
    in_all: Instant,
    /// An entry is made only within [`IN_ALL`], and goes once it is paid off, so there are never more than 50.
    by_reason: BTreeMap<(Option<PodUid>, String), Instant>,
}

impl Limits {
    /// Counts one Event, unless it is over a limit. The node goes by no pod.
    pub fn admit(&mut self, pod: Option<&PodUid>, reason: &str, now: Instant) -> bool {
        let Some(in_all) = IN_ALL.spend(self.in_all, now) else { return false };
        self.by_reason.retain(|_, paid_until| *paid_until > now);
        let own = self.by_reason.entry((pod.cloned(), reason.to_owned())).or_default();
        let Some(paid_until) = FOR_ONE_REASON.spend(*own, now) else { return false };
        (*own, self.in_all) = (paid_until, in_all);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> Instant {
        Instant::default() + Duration::from_secs(second)
    }

    #[test]
    fn one_pod_and_reason_use_up_nobody_elses_share() {
        let (mut limits, [noisy, quiet]) = (Limits::default(), ["noisy", "quiet"].map(PodUid::new));
        let admitted: Vec<_> = (0..700).filter(|second| limits.admit(Some(&noisy), "A", at(*second))).collect();
        assert_eq!(admitted, [0, 1, 2, 3, 4, 300, 600]);
        for (pod, reason) in [(Some(&noisy), "B"), (Some(&quiet), "A"), (None, "A")] {
            assert!(limits.admit(pod, reason, at(700)));
        }
    }

    #[test]
    fn a_day_of_new_pods_stays_within_the_total_and_the_table_stays_small() {
        let (mut limits, mut admitted) = (Limits::default(), 0);
        for second in 0..=86_400 {
            admitted += u32::from(limits.admit(Some(&PodUid::new(&second.to_string())), "A", at(second)));
            assert!(limits.by_reason.len() <= 50);
        }
        assert_eq!(admitted, 25 + 24 * 60);
    }
}
