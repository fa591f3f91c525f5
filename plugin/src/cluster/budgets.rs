//! The disruption budgets that hold a drain. An eviction that they refuse never reaches the node.

use anyhow::Result;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{Selector, SelectorExt as _};
use plegwatch_wire::Budget;

use super::{
    api::{Api, Listing},
    pod::Pod,
};

pub async fn holding(api: &Api, node: &str) -> Result<Vec<Budget>> {
    let (mut pods, mut budgets) = (Vec::new(), Vec::new());
    let listing =
        Listing { resource: "pods", fields: &format!("spec.nodeName={node}"), cached: true, ..Listing::default() };
    api.list(listing, |pod: Pod| pods.extend(is_evicted_by_a_drain(&pod).then_some(pod))).await?;
    if !pods.is_empty() {
        let listing = Listing { group: Some("policy"), resource: "poddisruptionbudgets", ..Listing::default() };
        api.list(listing, |budget| budgets.extend(held_by(budget, &pods))).await?;
    }
    Ok(budgets)
}

/// And has a budget consulted for it. A mirror pod's owner is its node.
fn is_evicted_by_a_drain(pod: &Pod) -> bool {
    let stays = pod.metadata.owner_references.iter().any(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
    pod.status.phase == "Running" && pod.metadata.deletion_timestamp.is_none() && !stays
}

fn held_by(budget: PodDisruptionBudget, pods: &[Pod]) -> Option<Budget> {
    let (spec, status) = (budget.spec?, budget.status.filter(|status| status.disruptions_allowed == 0)?);
    let (namespace, selector) = (budget.metadata.namespace?, Selector::try_from(spec.selector?).ok()?);
    let lets_unready_go = spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
        || status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy;
    let is_held = |pod: &&Pod| {
        pod.metadata.namespace == namespace
            && selector.matches(&pod.metadata.labels)
            && !(lets_unready_go && pod.is_troubled())
    };
    let pods: Vec<_> = pods.iter().filter(is_held).map(|pod| pod.metadata.name.clone()).collect();
    let (healthy_pods, needed_pods) = (status.current_healthy.unsigned_abs(), status.desired_healthy.unsigned_abs());
    let name = budget.metadata.name.filter(|_| !pods.is_empty())?;
    Some(Budget { namespace, name, pods, healthy_pods, needed_pods, ..Budget::default() })
}
