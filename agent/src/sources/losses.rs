//! Turns the kernel programs' counts of what they lost into gaps.

use std::{collections::BTreeSet, mem};

use plegwatch_engine::Source;
use plegwatch_records::Counter;

use crate::state::{Agent, Stage};

const LOSSES: [(Counter, Stage, Source); 4] = [
    (Counter::KernelRingFull, Stage::KernelRing, Source::Kernel),
    (Counter::KernelMapFull, Stage::KernelMap, Source::Kernel),
    (Counter::KubeletRingFull, Stage::KubeletRing, Source::Kubelet),
    (Counter::KubeletMapFull, Stage::KubeletMap, Source::Kubelet),
];

#[derive(Default)]
pub struct Losses {
    seen: [u64; LOSSES.len()],
    gaps: BTreeSet<Source>,
}

impl Losses {
    /// The sources that may have missed something. What a full ring loses comes after all that it holds, so a gap is
    /// repeated until the backlog has been read.
    pub fn gaps(&mut self, count: impl Fn(Counter) -> u64, has_backlog: bool, agent: &Agent) -> BTreeSet<Source> {
        for ((counter, stage, source), seen) in LOSSES.into_iter().zip(&mut self.seen) {
            let total = count(counter);
            if total > *seen {
                agent.lost(stage, total - mem::replace(seen, total));
                self.gaps.insert(source);
            }
        }
        if has_backlog { self.gaps.clone() } else { mem::take(&mut self.gaps) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use plegwatch_metrics::Format;

    use super::*;

    #[test]
    fn a_loss_is_counted_once_and_is_a_gap_in_each_reading_of_the_backlog() {
        let (mut losses, agent) = (Losses::default(), Agent::new(Duration::from_secs(60), 1 << 20));
        let count = |counter| if matches!(counter, Counter::KubeletRingFull) { 7 } else { 0 };
        let gaps =
            [true, true, false, false].map(|has_backlog| Vec::from_iter(losses.gaps(count, has_backlog, &agent)));
        assert_eq!(gaps, [&[Source::Kubelet][..], &[Source::Kubelet], &[Source::Kubelet], &[]]);
        assert!(agent.metrics.encode(Format::Prometheus).unwrap().contains(r#"{stage="kubelet_ring"} 7"#));
    }
}
