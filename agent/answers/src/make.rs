//! Answers from an engine, whether it is a running agent's or a recording's.

use std::{collections::BTreeMap, time::Duration};

use plegwatch_engine::{self as engine, Engine, Instant, explain::KnownPod};
use plegwatch_recording::{self as recording, Replay};
use plegwatch_wire::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Map;

/// Enough to say that a prefix is ambiguous, and to suggest some.
const MAX_MATCHES: usize = 100;

/// A node at one moment.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub engine: &'a Engine,
    pub node: &'a recording::Node,
    pub now: Instant,
}

impl<'a> Moment<'a> {
    pub fn at_end_of(replay: &'a Replay) -> Self {
        Self { engine: &replay.engine, node: &replay.node, now: replay.engine.now() }
    }

    pub fn status(self) -> Result<Status, Refusal> {
        let state = self.engine.explain_node(self.now);
        let mut unjudged = BTreeMap::new();
        for reason in self.engine.unjudged() {
            *unjudged.entry(reason.to_string()).or_default() += 1;
        }
        Ok(Status {
            node: public(self.node)?,
            blind: public(&state.blind)?,
            unjudged,
            running_containers: state.running_containers,
            open_findings: state.findings.len(),
            engine_age_seconds: (self.now - self.engine.now()).as_secs_f64(),
            engine_stalled: self.engine.stalled_for(self.now).is_some(),
            more: Map::new(),
        })
    }

    pub fn findings(self, findings: &[&engine::Finding]) -> Result<Findings, Refusal> {
        Ok(Findings {
            findings: public(&findings)?,
            blind: public(&self.engine.blind_at(self.now))?,
            unjudged_containers: self.engine.unjudged().count(),
            engine_stalled: self.engine.stalled_for(self.now).is_some(),
            more: Map::new(),
        })
    }

    pub fn explain_node(self) -> Result<NodeExplanation, Refusal> {
        #[derive(Serialize)]
        struct Both<'a> {
            node: &'a recording::Node,
            #[serde(flatten)]
            state: engine::explain::NodeExplanation,
        }
        public(&Both { node: self.node, state: self.engine.explain_node(self.now) })
    }

    pub fn explain_pod(self, pod: &PodName) -> Result<Option<PodExplanation>, Refusal> {
        public(&self.engine.explain_pod(&engine_name(pod), self.now))
    }
}

/// Those of `pods` that fit. See [`best_matches`].
pub fn matches(
    node: &str,
    pods: impl IntoIterator<Item = KnownPod>,
    namespace: Option<&str>,
    like: &str,
) -> Vec<Match> {
    best_matches(pods.into_iter().filter_map(|KnownPod { name, uid, containers, present, last_seen }| {
        let name = PodName { namespace: name.namespace, name: name.name };
        let fit = fit(namespace, like, &name, containers.iter().map(ToString::to_string).chain([uid.to_string()]))?;
        let (namespace, pod, node) = (name.namespace, name.name, node.to_owned());
        Some(Match { namespace, pod, node, fit, present, last_seen, more: Map::new() })
    }))
}

/// One for each name, the best first.
pub fn best_matches(matches: impl IntoIterator<Item = Match>) -> Vec<Match> {
    let mut by_name = BTreeMap::<PodName, Match>::new();
    for found in matches {
        let known = by_name.entry(found.name()).or_insert_with(|| found.clone());
        known.fit = known.fit.min(found.fit);
        known.present |= found.present;
        known.last_seen = known.last_seen.take().max(found.last_seen).filter(|_| !known.present);
    }
    let mut best: Vec<_> = by_name.into_values().collect();
    best.sort_by_key(|found| (found.fit, !found.present));
    best.truncate(MAX_MATCHES);
    best
}

/// As the answers write a time.
pub fn time_ago(span: Duration) -> String {
    format!("{:.3}", jiff::Timestamp::now().checked_sub(span).unwrap_or_default().max(jiff::Timestamp::UNIX_EPOCH))
}

/// A pod's, or the node's.
pub fn timeline(replay: &Replay, pod: Option<&PodName>) -> Result<Timeline, Refusal> {
    let steps = pod.map_or_else(|| replay.timelines.of_node(), |pod| replay.timelines.of(&engine_name(pod)));
    let mut findings = replay.findings();
    findings.retain(|found| pod.is_none() || steps.iter().any(|step| found.pod_uid.as_ref() == Some(&step.pod_uid)));
    let named = |step: &engine::timeline::Step| {
        let name = replay.timelines.name_of(&step.pod_uid);
        let (namespace, pod) = name.map(|name| (name.namespace.clone(), name.name.clone())).unzip();
        Ok(Step { namespace, pod, ..public(step)? })
    };
    Ok(Timeline {
        node: public(&replay.node)?,
        pod: pod.cloned(),
        until: replay.period().1.to_string(),
        findings: public(&findings)?,
        steps: steps.iter().map(named).collect::<Result<_, Refusal>>()?,
        more: Map::new(),
    })
}

pub fn engine_name(pod: &PodName) -> engine::PodName {
    engine::PodName { namespace: pod.namespace.clone(), name: pod.name.clone() }
}

/// The engine's views and the wire's types have the same JSON. The wire's have words where the engine's have enums.
pub fn public<T: DeserializeOwned>(view: &impl Serialize) -> Result<T, Refusal> {
    let converted = serde_json::to_value(view).and_then(serde_json::from_value);
    converted.map_err(|error| Refusal::new(Code::Unavailable, format!("cannot write the answer: {error}")))
}
