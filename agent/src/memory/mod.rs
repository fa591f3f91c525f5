//! Hands back what a burst has left resident, such as a kubelet's restart or a user's question.

mod code;
pub mod heap;

use std::{collections::VecDeque, time::Duration};

use tokio::time::sleep;

use crate::sources::procfs::{Procfs, figure};

/// By then the sources are up.
const AFTER_START: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);
/// What is in use has to be faulted in again, so a node without bursts pays for that only once in so many looks.
const LOOKS_A_ROUND: usize = 12;
const BURST_KIBIBYTES: u64 = 768;

/// Never returns.
pub async fn keep_small() {
    heap::trim();
    sleep(AFTER_START).await;
    let (procfs, mut anonymous, mut mapped) = (Procfs::default(), Sizes::default(), Sizes::default());
    loop {
        let status = procfs.text("self", "status").ok().flatten().unwrap_or_default();
        let kibibytes = |name| figure(&status, name).unwrap_or(0);
        if anonymous.calls_for_release(kibibytes("RssAnon:")) {
            heap::trim();
        }
        if mapped.calls_for_release(kibibytes("RssFile:")) {
            code::unmap();
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

/// Those of the last round of looks, at one kind of memory.
#[derive(Default)]
struct Sizes {
    kibibytes: VecDeque<u64>,
    looks_until_due: usize,
}

impl Sizes {
    fn calls_for_release(&mut self, kibibytes: u64) -> bool {
        let is_burst = self.kibibytes.iter().any(|earlier| kibibytes > earlier + BURST_KIBIBYTES);
        self.kibibytes.push_front(kibibytes);
        self.kibibytes.truncate(LOOKS_A_ROUND);
        let is_due = is_burst || self.looks_until_due == 0;
        self.looks_until_due = if is_due { LOOKS_A_ROUND } else { self.looks_until_due } - 1;
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn releases(size_at: impl Fn(usize) -> u64) -> Vec<usize> {
        let mut sizes = Sizes::default();
        (0..30).filter(|look| sizes.calls_for_release(size_at(*look))).collect()
    }

    #[test]
    fn a_burst_is_released_at_once_and_a_lasting_need_is_soon_left_alone() {
        assert_eq!(releases(|_| 9000), [0, 12, 24]);
        assert_eq!(releases(|look| if look == 3 { 18_000 } else { 9000 }), [0, 3, 15, 27]);
        assert_eq!(
            releases(|look| if look < 3 { 9000 } else { 12_000 }),
            Vec::from_iter([0].into_iter().chain(3..15).chain([26]))
        );
    }
}
