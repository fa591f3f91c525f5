//! A finding that an earlier run of the agent left open. A new agent knows nothing yet, so its checks say "fine" of
//! faults that it is about to find again.

use std::time::Duration;

use super::ledger::Key;
use crate::{
    detectors::Status,
    subject::Subject,
    time::Instant,
    world::{LONGEST_DOUBT, World},
};

pub const NOT_FOUND_AGAIN: &str = "the agent has restarted, and no longer finds it";

/// By then a source has listed what there is.
pub const LISTED_AFTER: Duration = Duration::from_secs(15);

/// With `--stale-after`, the time in which a new agent finds any lasting fault.
const FOUND_WITHIN: Duration = Duration::from_secs(120);

/// Whether this run would have opened the finding by itself.
pub fn is_found_again(status: &Status<'_>, now: Instant) -> bool {
    match status {
        Status::Faulty(_) => true,
        Status::Suspect(_, confirmation) => now >= confirmation.due.max(confirmation.not_before),
        Status::Fine { .. } | Status::Unknown | Status::UnknownUntil(_) => false,
    }
}

/// From when "fine" is believed.
pub fn believed_from(world: &World, (subject, kind): &Key, inherited: Instant) -> Instant {
    // A container or a call shows its fault at once. A pod's or the node's may have to recur a few times.
    let builds_up = match subject {
        Subject::Node(_) => true,
        Subject::Pod(uid) => world.pods.contains_key(uid),
        Subject::Container(_) | Subject::Call(_) => false,
    };
    let wait = if builds_up { world.stale_after + FOUND_WITHIN.min(world.stale_after * 2) } else { Duration::ZERO };
    let watched = kind.detector().needs.iter().filter_map(|need| world.coverage.since(need.source())).max();
    (watched.unwrap_or(inherited) + wait.max(LISTED_AFTER)).min(inherited + LONGEST_DOUBT)
}
