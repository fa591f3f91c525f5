//! Waiting for a condition, never for a length of time.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

/// Generous, since several nodes may share two cores. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(150);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Repeats `look` until it succeeds. Its error says what it saw instead, and the last one is reported.
pub fn until<T>(awaited: &str, look: impl FnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, awaited, look)
}

/// Waits until a count has reached `least`, and returns it.
pub fn for_count(awaited: &str, least: f64, count: impl Fn() -> Result<f64>) -> Result<f64> {
    until(awaited, || {
        let count = count()?;
        ensure!(count >= least, "{count} of {least}");
        Ok(count)
    })
}

/// [`until`], for what needs more than [`PATIENCE`].
pub fn within<T>(patience: Duration, awaited: &str, mut look: impl FnMut() -> Result<T>) -> Result<T> {
    let patience = stretched(patience);
    let deadline = Instant::now() + patience;
    let mut pause = FIRST_PAUSE;
    loop {
        match look() {
            Ok(found) => return Ok(found),
            Err(seen) if Instant::now() >= deadline => bail!("waited {patience:?} for {awaited}; last seen: {seen:#}"),
            Err(_) => thread::sleep(pause),
        }
        pause = stretched(LONGEST_PAUSE).min(pause * 2);
    }
}

/// On an emulated machine, waits until the CPU has time to spare, or for a minute. A burst of pods would saturate it
/// for minutes, which the agent rightly reports.
pub fn for_spare_cpu() -> Result<()> {
    const SPARE_TICKS_A_SECOND: u64 = 15;
    let idle_ticks = || {
        let stat = fs::read_to_string("/proc/stat")?;
        anyhow::Ok(stat.split_whitespace().nth(4).context("/proc/stat has no idle time")?.parse::<u64>()?)
    };
    for _ in 0..if slowdown() > 1 { 60 } else { 0 } {
        let before = idle_ticks()?;
        thread::sleep(Duration::from_secs(1));
        if idle_ticks()? - before >= SPARE_TICKS_A_SECOND {
            break;
        }
    }
    Ok(())
}

/// For a time that has to outlast some work of the node's.
pub fn stretched(time: Duration) -> Duration {
    time * slowdown()
}

/// `$PLEGWATCH_TEST_SLOWDOWN` stretches every wait and `--stale-after`, for an emulated machine.
pub fn slowdown() -> u32 {
    env::var("PLEGWATCH_TEST_SLOWDOWN").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_says_what_was_awaited_and_what_was_seen() {
        let error = within::<()>(Duration::ZERO, "the pod to run", || bail!("Pending")).unwrap_err();
        assert_eq!(error.to_string(), "waited 0ns for the pod to run; last seen: Pending");
    }
}
