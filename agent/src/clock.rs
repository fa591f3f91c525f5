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
