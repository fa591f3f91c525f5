//! What the agent can see now, and when it could not. Only time that was watched counts against a layer.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    names::{Layer, Source},
    observation::ProbeGroup,
    time::Instant,
};

const OUTAGES_KEPT: usize = 256;

/// Something that a detector has to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Source(Source),
    Probes(ProbeGroup),
    /// The node's own object, which takes a right of its own.
    NodeObject,
}

impl Need {
    pub const KERNEL: Self = Self::Source(Source::Kernel);
    pub const RUNTIME: Self = Self::Source(Source::Runtime);
    pub const API: Self = Self::Source(Source::Api);

    pub fn source(self) -> Source {
        match self {
            Self::Source(source) => source,
            Self::Probes(_) => Source::Kubelet,
            Self::NodeObject => Source::Api,
        }
    }
}

#[derive(Default)]
pub struct Coverage {
    /// For each source that is up, the start of the watch without a gap that is still going on.
    pub since: BTreeMap<Source, Instant>,
    pub down_since: BTreeMap<Source, Instant>,
    /// Each with its start and its end, in the order of their ends.
    pub outages: VecDeque<(Source, Instant, Instant)>,
    pub probes: Vec<ProbeGroup>,
    pub reads_node: bool,
    /// When the agent last came back from being frozen or starved.
    pub resumed: Option<Instant>,
}

impl Coverage {
    pub fn since(&self, source: Source) -> Option<Instant> {
        self.since.get(&source).copied()
    }

    pub fn is_up(&self, source: Source) -> bool {
        self.since.contains_key(&source)
    }

    pub fn has_watched_since(&self, source: Source, at: Instant) -> bool {
        self.since(source).is_some_and(|since| since <= at)
    }

    pub fn has(&self, need: Need) -> bool {
        match need {
            Need::Source(source) => self.is_up(source),
            Need::Probes(group) => self.is_up(Source::Kubelet) && self.probes.contains(&group),
            Need::NodeObject => self.is_up(Source::Api) && self.reads_node,
        }
    }

    /// A kubelet can be up with a cache that is not recognised.
    pub fn sees(&self, layer: Layer) -> bool {
        self.has(if layer == Layer::Cache { Need::Probes(ProbeGroup::Cache) } else { Need::Source(layer.source()) })
    }

    pub fn has_all(&self, needs: &[Need]) -> bool {
        needs.iter().all(|need| self.has(*need))
    }

    pub fn up(&mut self, source: Source, at: Instant) {
        if self.since.insert(source, at).is_none() {
            if self.outages.len() >= OUTAGES_KEPT {
                self.outages.pop_front();
            }
            self.outages.push_back((source, self.down_since.remove(&source).unwrap_or_default(), at));
        }
    }

    pub fn gap(&mut self, source: Source, at: Instant) {
        self.since.entry(source).and_modify(|since| *since = at.max(*since));
    }

    pub fn down(&mut self, source: Source, at: Instant) {
        if self.since.remove(&source).is_some() {
            self.down_since.insert(source, at);
        }
    }

    /// Puts `due` off by as long as any of `needs` has been down since `since`. The clock stops, and never restarts.
    pub fn postponed(&self, needs: &[Need], since: Instant, mut due: Instant) -> Instant {
        let recent = self.outages.iter().rev().take_while(|(.., ended)| *ended > since);
        let needed = recent.filter(|(source, ..)| needs.iter().any(|need| need.source() == *source));
        let mut outages: Vec<_> = needed.map(|(_, began, ended)| (*began, *ended)).collect();
        outages.sort_unstable();
        let mut counted_until = since;
        for (began, ended) in outages {
            let began = began.max(counted_until);
            if began < due {
                due = due + (ended - began);
                counted_until = counted_until.max(ended);
            }
        }
        due
    }
}
