//! The open findings, at most one for each kind and subject, and the latest closed ones.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    finding::{Finding, FindingId, Kind},
    names::{ContainerId, Layer, PodName, PodUid},
    observation::{Method, Target},
    time::WallTime,
};

const CLOSED_KEPT: usize = 256;

/// What a finding is about, and what the agenda wakes up for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The node's software at one layer.
    Node(Layer),
    Pod(PodUid),
    Container(ContainerId),
    /// Every attempt at one call.
    Call(Method, Option<Target>),
    /// The links between findings.
    Causes,
}

/// What a detector has to say.
pub struct Report {
    pub layer: Layer,
    pub about: About,
    pub summary: String,
    /// A JSON object. Its null members are left out.
    pub evidence: Value,
    pub next_step: String,
}

#[derive(Default)]
pub struct About {
    pub pod_uid: Option<PodUid>,
    pub pod: Option<PodName>,
    pub container: Option<String>,
    pub container_id: Option<ContainerId>,
}

impl About {
    /// The pod as a sentence names it.
    pub fn pod_text(&self) -> String {
        match (&self.pod, &self.pod_uid) {
            (Some(name), _) => format!("pod {name}"),
            (None, Some(uid)) => format!("the pod with UID {uid}"),
            (None, None) => "an unknown pod".to_owned(),
        }
    }

    /// The container, or else the pod, as a sentence names it.
    pub fn text(&self) -> String {
        match self.container.clone().or(self.container_id.map(ContainerId::short)) {
            Some(container) => format!("container {container} of {}", self.pod_text()),
            None => self.pod_text(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    #[serde(with = "crate::pairs")]
    open: BTreeMap<(Subject, Kind), Finding>,
    closed: VecDeque<Finding>,
    opened: u64,
}

impl Ledger {
    pub fn is_open(&self, kind: Kind, subject: &Subject) -> bool {
        self.open.contains_key(&(subject.clone(), kind))
    }

    pub fn any_open_of(&self, kinds: &[Kind], subject: &Subject) -> bool {
        kinds.iter().any(|kind| self.is_open(*kind, subject))
    }

    /// Opens a finding, or rewrites the open one, which keeps its ID and its time.
    pub fn file(&mut self, kind: Kind, subject: Subject, report: Report, now: WallTime) -> &Finding {
        let key = (subject, kind);
        let (id, opened_at, caused_by) = match self.open.remove(&key) {
            Some(earlier) => (earlier.id, earlier.opened_at, earlier.caused_by),
            None => {
                self.opened = self.opened.saturating_add(1);
                (FindingId(self.opened), now.to_string(), None)
            }
        };
        let Report { layer, about, summary, evidence, next_step } = report;
        let mut evidence = if let Value::Object(members) = evidence { members } else { serde_json::Map::new() };
        evidence.retain(|_, value| !value.is_null());
        let (namespace, pod) = about.pod.map(|pod| (pod.namespace, pod.name)).unzip();
        self.open.entry(key).or_insert(Finding {
            id,
            kind,
            layer,
            namespace,
            pod,
            pod_uid: about.pod_uid,
            container: about.container,
            container_id: about.container_id,
            opened_at,
            open: true,
            closed_at: None,
            closed_because: None,
            caused_by,
            summary,
            evidence,
            next_step,
        })
    }

    pub fn close(&mut self, kind: Kind, subject: &Subject, because: &str, now: WallTime) -> Option<&Finding> {
        let mut finding = self.open.remove(&(subject.clone(), kind))?;
        finding.open = false;
        finding.closed_at = Some(now.to_string());
        finding.closed_because = Some(because.to_owned());
        if self.closed.len() == CLOSED_KEPT {
            self.closed.pop_front();
        }
        self.closed.push_back(finding);
        self.closed.back()
    }

    pub fn open(&self) -> impl Iterator<Item = (&Subject, &Finding)> {
        self.open.iter().map(|((subject, _), finding)| (subject, finding))
    }

    pub fn open_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.open.values_mut()
    }

    /// Open and closed, oldest first.
    pub fn all(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.open.values().chain(&self.closed).collect();
        findings.sort_by_key(|finding| finding.id);
        findings
    }
}
