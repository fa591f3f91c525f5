//! How often the driver may turn. Most of a turn's cost is waking up with cold caches, so a node that stays busy is read
//! in batches. Each source dates its own news, but a question may then go out up to an interval late.

use std::time::Duration;

use plegwatch_engine::Instant;

const BUSY_INTERVAL: Duration = Duration::from_secs(1);

/// What cannot wait ends a rest, though not sooner than this.
pub const SHORTEST_REST: Duration = Duration::from_millis(100);

/// A quiet spell earns up to this many turns without a rest, which is enough for a few pods to start.
const PROMPT_TURNS: u32 = 32;

#[derive(Default)]
pub struct Pace {
    /// When all turns so far would have ended, had each taken its interval.
    paid_until: Instant,
}

impl Pace {
    /// Counts a turn, and returns how long to rest after it.
    pub fn rest_after_turn(&mut self, now: Instant) -> Duration {
        let credit_ends = now + BUSY_INTERVAL * PROMPT_TURNS;
        self.paid_until = self.paid_until.clamp(now, credit_ends) + BUSY_INTERVAL;
        self.paid_until - credit_ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_prompt_a_flood_is_batched_and_a_pause_restores_the_credit() {
        let (mut pace, mut now) = (Pace::default(), Instant::default());
        for _ in 0..2 {
            for turn in 0..2 * PROMPT_TURNS {
                let rest = pace.rest_after_turn(now);
                assert_eq!(rest, if turn < PROMPT_TURNS { Duration::ZERO } else { BUSY_INTERVAL }, "turn {turn}");
                now = now + rest;
            }
            now = now + BUSY_INTERVAL * PROMPT_TURNS;
        }
    }
}
