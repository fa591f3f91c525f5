//! Whether a DaemonSet keeps off a node by design. The rules are those of `NodeShouldRunDaemonPod`, in
//! k8s.io/kubernetes/pkg/controller/daemon. In doubt it does not, so that a missing agent stays a gap.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration};
use serde::Deserialize;

/// Kubernetes sets these for a node's condition, its drain or its start. They say nothing of what the chart is for.
const PASSING_TAINTS: [&str; 2] = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];

#[derive(Deserialize)]
pub struct DaemonSet {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Taint>,
}

impl DaemonSet {
    /// As for a pod, the label alone does not say so.
    pub fn runs_agents(&self) -> bool {
        self.spec.template.spec.host_pid == Some(true)
    }

    /// The taints of a node that is not Ready may be those of its trouble, whoever set them.
    pub fn avoids(&self, node: &Node, is_ready: bool) -> bool {
        let (pod, labels) = (&self.spec.template.spec, &node.metadata.labels);
        let affinity = pod.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        let required = affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
        let repels = |taint: &Taint| {
            matches!(&*taint.effect, "NoSchedule" | "NoExecute")
                && !PASSING_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
                && !pod.tolerations.iter().flatten().any(|toleration| tolerates(toleration, taint))
        };
        pod.node_selector.iter().flatten().any(|(label, value)| labels.get(label) != Some(value))
            || required.is_some_and(|required| !required.node_selector_terms.iter().any(|term| selects(term, node)))
            || is_ready && node.spec.taints.iter().any(repels)
    }
}

/// An empty term selects nothing. The only field that a term may name is the node's name.
fn selects(term: &NodeSelectorTerm, Node { metadata, .. }: &Node) -> bool {
    let of_labels = term.match_expressions.iter().flatten().map(|rule| holds(rule, metadata.labels.get(&rule.key)));
    let of_fields = term.match_fields.iter().flatten().map(|rule| holds(rule, Some(&metadata.name)));
    of_labels.chain(of_fields).reduce(|all, next| all && next).unwrap_or(false)
}

fn holds(rule: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let is_listed = value.is_some_and(|value| values.contains(value));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match &*rule.operator {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers.is_some_and(|(own, bound)| own < bound),
        _ => true,
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let covers = |field, own: &String| [String::new(), own.clone()].contains(&text(field));
    let is_by_value = matches!(&*text(&toleration.operator), "" | "Equal");
    covers(&toleration.key, &taint.key)
        && covers(&toleration.effect, &taint.effect)
        && (!is_by_value || text(&toleration.value) == text(&taint.value))
}
