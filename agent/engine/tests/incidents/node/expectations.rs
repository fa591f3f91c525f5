//! What a test can expect of the engine.

use plegwatch_engine::*;

use super::{Node, pod_name};

impl Node {
    /// No finding has ever opened.
    #[track_caller]
    pub fn expect_quiet(&self) {
        assert_eq!(self.engine.findings(), [] as [&Finding; 0]);
    }

    /// One finding has ever opened. It is of this kind, and still open.
    #[track_caller]
    pub fn expect_only(&self, kind: Kind) -> Finding {
        match self.engine.findings()[..] {
            [only] if only.kind == kind && only.open && only.caused_by.is_none() => only.clone(),
            ref found => panic!("expected an open {kind} and nothing else, but found {found:#?}"),
        }
    }

    /// One finding has ever opened, and it has closed for this reason.
    #[track_caller]
    pub fn expect_closed(&self, because: &str) {
        let reasons: Vec<_> = self.engine.findings().iter().map(|found| found.closed_because.as_deref()).collect();
        assert_eq!(reasons, [Some(because)]);
    }

    #[track_caller]
    pub fn verdict(&self, pod: &str) -> explain::Verdict {
        self.engine.explain_pod(&pod_name(pod), self.now).unwrap().verdict
    }

    pub fn open_findings(&self) -> Vec<&Finding> {
        self.engine.findings().into_iter().filter(|finding| finding.open).collect()
    }

    /// The findings that were ever announced with no cause, and so could have raised an alert.
    pub fn alerts(&self) -> Vec<Kind> {
        let roots = self.outputs.iter().filter_map(|output| match output {
            Output::Finding(_, finding) if finding.open && finding.caused_by.is_none() => {
                Some((finding.id, finding.kind))
            }
            _ => None,
        });
        roots.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        self.outputs.iter().filter_map(|output| if let Output::Sample(sample) = output { Some(*sample) } else { None })
    }

    pub fn lags_ms(&self, of: Layer, after: Transition) -> Vec<u128> {
        let matching = |sample| match sample {
            Sample::Lag { layer, transition, lag } if (layer, transition) == (of, after) => Some(lag.as_millis()),
            _ => None,
        };
        self.samples().filter_map(matching).collect()
    }

    pub fn times_asked(&self, fits: impl Fn(&Query) -> bool) -> usize {
        self.outputs.iter().filter(|output| matches!(output, Output::Ask(query) if fits(query))).count()
    }

    #[track_caller]
    pub fn expect_empty_tables(&self) {
        let is_empty = self.engine.tracked_containers() + self.engine.tracked_pods() == 0;
        assert!(is_empty, "at {:?}, this is left: {}", self.now, serde_json::json!(self.engine.snapshot())["world"]);
    }
}
