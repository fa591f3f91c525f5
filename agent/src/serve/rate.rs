//! A limit on how often something may be done.

use std::time::Duration;

use parking_lot::Mutex;
use plegwatch_engine::Instant;

/// One for each `interval`, and up to `burst` at once after a quiet spell.
pub struct Rate {
    interval: Duration,
    burst: u32,
    /// When all so far would have ended, had each taken its interval.
    paid_until: Mutex<Instant>,
}

impl Rate {
    pub const fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, paid_until: Mutex::new(Instant::from_nanos(0)) }
    }

    /// Counts one, if there is room for it.
    pub fn take(&self, now: Instant) -> bool {
        let mut paid_until = self.paid_until.lock();
        let next = now.max(*paid_until) + self.interval;
        let has_room = next - now <= self.interval * self.burst;
        if has_room {
            *paid_until = next;
        }
        has_room
    }

    pub fn give_back(&self) {
        let mut paid_until = self.paid_until.lock();
        *paid_until = Instant::default() + (*paid_until - Instant::default()).saturating_sub(self.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_the_burst_and_then_the_rate_and_a_long_pause_earns_no_more_than_the_burst() {
        let rate = Rate::new(Duration::from_secs(2), 5);
        let taken_at =
            |second| (0..100).filter(|_| rate.take(Instant::default() + Duration::from_secs(second))).count();
        assert_eq!([0, 1, 2, 6, 1000].map(taken_at), [5, 0, 1, 2, 5]);
        rate.give_back();
        assert_eq!(taken_at(1000), 1);
    }
}
