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

    pub fn exits(self, pod: Option<&PodName>, since: Option<Duration>) -> Result<Vec<Exit>, Refusal> {
        public(&self.engine.exits(pod.map(engine_name).as_ref(), since, self.now))
    }
}

/// One for each name, the best first.
pub fn matches(
    node: &str,
    pods: impl IntoIterator<Item = KnownPod>,
    namespace: Option<&str>,
    like: &str,
) -> Vec<Match> {
    let mut found = BTreeMap::<PodName, Match>::new();
    for pod in pods {
        let name = PodName { namespace: pod.name.namespace, name: pod.name.name };
        let ids = pod.containers.iter().map(ToString::to_string).chain([pod.uid.to_string()]);
        let Some(fit) = fit(namespace, like, &name, ids) else { continue };
        let known = found.entry(name.clone()).or_insert_with(|| Match {
            namespace: name.namespace,
            pod: name.name,
            node: node.to_owned(),
            ..Match::default()
        });
        known.fit = known.fit.min(fit);
        known.present |= pod.present;
        known.last_seen = known.last_seen.take().max(pod.last_seen).filter(|_| !known.present);
    }
    let mut found: Vec<_> = found.into_values().collect();
    found.sort_by_key(|found| (found.fit, !found.present));
    found.truncate(MAX_MATCHES);
    found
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
    let converted = serde_json::to_vec(view).and_then(|json| serde_json::from_slice(&json));
    converted.map_err(|error| Refusal::new(Code::Unavailable, format!("cannot write the answer: {error}")))
}
