//! The only place where the agent reads a clock.

use std::time::Duration;

use plegwatch_engine::{Instant, WallTime};
use rustix::time::{ClockId, clock_gettime};

/// The clock that the kernel programs stamp their records with.
pub fn now() -> Instant {
    Instant::default() + read(ClockId::Monotonic)
}

pub fn wall() -> WallTime {
    let time = clock_gettime(ClockId::Realtime);
    WallTime::from_unix(time.tv_sec, u32::try_from(time.tv_nsec).unwrap_or(0))
}

/// Of an instant in the past, by the wall clock as it is set now.
pub fn date(instant: Instant) -> WallTime {
    wall() - (now() - instant)
}

pub fn cpu_time() -> Duration {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// Waking up is most of what a steady node costs, so all that is done at leisure is done at the same moments.
pub const BEAT: Duration = Duration::from_secs(2);

pub async fn next_beat() {
    let since_last = u128::from(now().as_nanos()) % BEAT.as_nanos();
    tokio::time::sleep(BEAT.saturating_sub(Duration::from_nanos_u128(since_last))).await;
}
