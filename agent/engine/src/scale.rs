//! Tells a timestamp in the wrong unit from one that is merely old, unset or from a stepped clock.

use crate::time::{CriTime, Unit, WallTime};

/// Wider than a replayed backlog of events (5 minutes). Units differ by a factor of 1,000, so it cannot blur them.
const TOLERANCE_NANOS: u128 = 3600 * 1_000_000_000;

/// Close to 1970 all units look alike, so a clock that was never set proves nothing.
const EARLIEST_TRUTH: WallTime = WallTime::from_unix(1_000_000_000, 0);

fn matches(nanos: i128, truth: WallTime) -> bool {
    truth >= EARLIEST_TRUTH && nanos.abs_diff(truth.as_nanos()) <= TOLERANCE_NANOS
}

/// The unit in which `sent` is the time `truth`, if there is one.
pub fn unit_of(sent: CriTime, truth: WallTime) -> Option<Unit> {
    Unit::ALL.into_iter().find(|unit| matches(sent.read_as(*unit).as_nanos(), truth))
}

/// The unit that turns `sent` into exactly `result`.
pub fn unit_read(sent: CriTime, result: WallTime) -> Option<Unit> {
    Unit::ALL.into_iter().find(|unit| sent.read_as(*unit) == result)
}

/// What a kubelet was sent and how it read that, from the result alone. Kubelets read seconds or nanoseconds.
pub fn misreading(result: WallTime, truth: WallTime) -> Option<(CriTime, Unit)> {
    if matches(result.as_nanos(), truth) {
        return None;
    }
    [Unit::Nanoseconds, Unit::Seconds].into_iter().find_map(|read_as| {
        let sent = CriTime(i64::try_from(result.as_nanos() / read_as.nanos()).ok()?);
        (sent.read_as(read_as) == result && unit_of(sent, truth).is_some()).then_some((sent, read_as))
    })
}
