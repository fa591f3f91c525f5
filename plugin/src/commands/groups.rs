//! One cause on many nodes, said once. A group holds its nodes' names and a few examples, however many findings it has.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::successors,
};

use plegwatch_answers::terminal::{Page, Style};
use plegwatch_wire::Finding;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{
    cluster::nodes::Node,
    words::{count, some_of},
};

const EXAMPLES: usize = 3;
const NAMED_PODS: usize = 5;
/// The worst first. A later release's comes before them all.
const SEVERITIES: [&str; 3] = ["critical", "warning", "info"];

#[derive(Default, JsonSchema)]
#[schemars(with = "Vec<Group>", inline)]
pub struct Groups(BTreeMap<Key, Group>);

/// In the order in which they are shown.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    is_closed: bool,
    severity: Option<usize>,
    kind: String,
    cause: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct Group {
    kind: String,
    cause: String,
    severity: String,
    open: bool,
    nodes: BTreeSet<String>,
    findings: usize,
    /// The findings that these explain.
    effects: usize,
    pods: usize,
    #[serde(skip)]
    first_pods: BTreeSet<String>,
    /// The first by node, so that the order of the answers changes nothing.
    #[serde(skip)]
    examples: BTreeMap<(String, u64), Finding>,
}

/// A finding, its cause among those of its node, and so on. An open finding is not put down to a closed one.
pub fn chain<'a>(finding: &'a Finding, all: &'a [Finding]) -> impl Iterator<Item = &'a Finding> {
    let cause = |effect: &&Finding| {
        let id = effect.caused_by?;
        all.iter().find(|cause| cause.id == id && (cause.open || !effect.open))
    };
    // No real chain is longer than the list of kinds.
    successors(Some(finding), cause).take(32)
}

impl Groups {
    /// All of one node's.
    pub fn add(&mut self, node: &Node, findings: &[Finding]) {
        let mut seen = BTreeSet::new();
        for finding in findings {
            let root = chain(finding, findings).last().unwrap_or(finding);
            let Finding { kind, cause, severity, open, .. } = root;
            let rank = SEVERITIES.iter().position(|known| known == severity);
            let key = Key { is_closed: !open, severity: rank, kind: kind.clone(), cause: cause.clone() };
            let group = self.0.entry(key).or_insert_with(|| {
                let (kind, cause, severity) = (kind.clone(), cause.clone(), severity.clone());
                Group { kind, cause, severity, open: *open, ..Group::default() }
            });
            group.nodes.insert(node.name.clone());
            if root.id == finding.id {
                group.add_root(finding);
            } else {
                group.effects += 1;
            }
            if let Some(pod) = pod_of(finding).filter(|pod| seen.insert((kind, cause, open, pod.clone()))) {
                group.add_pod(pod);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_open(&self) -> bool {
        self.0.values().any(|group| group.open)
    }

    pub fn show(&self, page: &mut Page) {
        self.0.values().for_each(|group| group.show(page));
    }
}

impl Serialize for Groups {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.values())
    }
}

impl Group {
    fn add_root(&mut self, finding: &Finding) {
        self.findings += 1;
        self.examples.insert((finding.node.clone(), finding.id), finding.clone());
        if self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
    }

    fn add_pod(&mut self, pod: String) {
        self.pods += 1;
        self.first_pods.insert(pod);
        if self.first_pods.len() > NAMED_PODS {
            self.first_pods.pop_last();
        }
    }

    fn show(&self, page: &mut Page) {
        let (style, state) = if self.open { (Style::Bad, &*self.severity) } else { (Style::Strong, "closed") };
        page.put(style, format!("{} on {}", self.kind, count(self.nodes.len(), "node")));
        page.put(Style::Faint, format!("  {state}, cause: {}, {}", self.cause, count(self.findings, "finding")));
        if self.effects > 0 {
            page.put(Style::Faint, format!(" and {}", count(self.effects, "effect")));
        }
        page.end_line().paragraph("  Nodes: ", Style::Plain, &some_of(&self.nodes));
        if self.pods > 0 {
            let more = Some(self.pods - self.first_pods.len()).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            page.paragraph("  Pods:  ", Style::Plain, &(some_of(&self.first_pods) + &more));
        }
        let mut label = "  What:  ";
        for example in self.examples.values().take(if self.findings > EXAMPLES { 1 } else { EXAMPLES }) {
            page.paragraph(label, Style::Strong, &format!("on {}, {}", example.node, example.summary));
            label = "         ";
        }
        if let Some(first) = self.examples.values().next().filter(|_| self.open) {
            let subject = match (&first.namespace, &first.pod) {
                (Some(namespace), Some(pod)) => format!("-n {namespace} {pod}"),
                _ => format!("node/{}", first.node),
            };
            page.paragraph("  Next:  ", Style::Plain, &first.next_step);
            page.paragraph("  More:  ", Style::Plain, &format!("`kubectl plegwatch explain {subject}`"));
        }
        page.end_line();
    }
}

fn pod_of(finding: &Finding) -> Option<String> {
    Some(format!("{}/{}", finding.namespace.as_ref()?, finding.pod.as_ref()?))
}
