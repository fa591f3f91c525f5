//! The nodes, each with its agent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::future::try_join_all;

use super::{
    api::{Api, Listing, Row, is_name},
    placement::{self, DaemonSet},
    pod::Pod,
};
use crate::words;

const AGENT_LABEL: &str = "app.kubernetes.io/name=plegwatch";
pub const AGENT_CONTAINER: &str = "plegwatch";
const AGENT_PORT: &str = "metrics";
/// So many are looked up one by one, which spares a large cluster the list of all its agents.
const FEW_NODES: usize = 16;

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub not_ready: bool,
    pub agent: Option<Agent>,
    /// It has no agent because the chart wants none there, and the question is not about it in particular.
    pub is_left_out: bool,
}

#[derive(Clone)]
pub struct Agent {
    pub namespace: String,
    pub pod: String,
    /// `None` if its pod does not offer remote reading.
    pub remote: Option<Remote>,
    /// Why the API thinks that it is not running. It is asked all the same, since that can be out of date.
    pub trouble: Option<String>,
    /// Of two pods on a node, as during an upgrade, the lower is asked.
    rank: (bool, bool, bool),
}

#[derive(Clone)]
pub struct Remote {
    pub port: u16,
    /// The name of the reader's ServiceAccount, and of its roles.
    pub reader: String,
}

#[derive(Clone, Copy)]
pub enum Which<'a> {
    /// An empty selector is every node.
    Labelled(&'a str),
    Named(&'a BTreeSet<String>),
}

impl Agent {
    /// Anyone who may create a pod can copy the agent's labels and its owner. But a pod that may see the host's
    /// processes is no tenant's: the baseline of Pod Security forbids it.
    fn of(pod: &Pod) -> Option<Self> {
        if !pod.spec.host_pid {
            return None;
        }
        let container = pod.spec.containers.iter().find(|container| container.name == AGENT_CONTAINER)?;
        let port = container.ports.iter().find(|port| port.name.as_deref() == Some(AGENT_PORT));
        let reader = pod.metadata.annotations.reader.clone().filter(|reader| is_name(reader));
        Some(Self {
            namespace: pod.metadata.namespace.clone(),
            pod: pod.metadata.name.clone(),
            remote: port.zip(reader).map(|(port, reader)| Remote { port: port.container_port, reader }),
            trouble: pod.trouble().map(str::to_owned),
            rank: (pod.has_ended(), pod.trouble().is_some(), pod.metadata.deletion_timestamp.is_some()),
        })
    }
}

/// In the order of their names. A node that is named, or has an agent, counts even if its Node has been deleted.
pub async fn find(api: &Api, agent_namespace: Option<&str>, which: Which<'_>) -> Result<Vec<Node>> {
    let names = match which {
        Which::Labelled(labels) => {
            let mut nodes = with_agents(api, agent_namespace, labels, None).await?;
            // A role may lack the right. Every node without an agent then stays a gap.
            for name in left_out(api, labels, &nodes).await.unwrap_or_default() {
                nodes.entry(name).and_modify(|node| node.is_left_out = node.agent.is_none());
            }
            return Ok(nodes.into_values().collect());
        }
        Which::Named(names) => names,
    };
    let mut nodes: BTreeMap<_, _> = if names.len() <= FEW_NODES {
        let each =
            names.iter().filter(|name| is_name(name)).map(|name| with_agents(api, agent_namespace, "", Some(name)));
        try_join_all(each).await?.into_iter().flatten().collect()
    } else {
        with_agents(api, agent_namespace, "", None).await?
    };
    let take = |name: &String| nodes.remove(name).unwrap_or_else(|| Node { name: name.clone(), ..Node::default() });
    Ok(names.iter().map(take).collect())
}

/// The nodes that no DaemonSet of agents wants. There are none if that would leave nobody to ask.
async fn left_out(api: &Api, labels: &str, nodes: &BTreeMap<String, Node>) -> Result<Vec<String>> {
    let bare: Vec<_> = nodes.values().filter(|node| node.agent.is_none()).collect();
    let some_agent = nodes.values().find_map(|node| node.agent.as_ref());
    let Some(agent) = some_agent.filter(|_| !bare.is_empty()) else { return Ok(Vec::new()) };
    let mut sets = Vec::new();
    let (group, namespace) = (Some("apps"), Some(&*agent.namespace));
    let listing = Listing { group, resource: "daemonsets", namespace, labels: AGENT_LABEL, ..Listing::default() };
    api.list(listing, |set: DaemonSet| sets.push(set)).await?;
    sets.retain(DaemonSet::runs_agents);
    ensure!(!sets.is_empty(), "the agents have no DaemonSet");

    let selectors = match bare.len() {
        ..=FEW_NODES => bare.iter().map(|node| format!("metadata.name={}", node.name)).collect(),
        _ => vec![String::new()],
    };
    let sets = &sets;
    let each = selectors.iter().map(|fields| async move {
        let mut names = Vec::new();
        let add = |node: placement::Node| {
            let is_ready = nodes.get(&node.metadata.name).is_some_and(|known| !known.not_ready);
            names.extend(sets.iter().all(|set| set.avoids(&node, is_ready)).then_some(node.metadata.name));
        };
        api.list(Listing { resource: "nodes", labels, fields, ..Listing::default() }, add).await?;
        anyhow::Ok(names)
    });
    Ok(try_join_all(each).await?.concat())
}

/// A node that runs a pod of the namespace is a gap in an answer about it, even if the chart leaves it out.
pub async fn keep_hosts_in(api: &Api, namespace: &str, nodes: &mut [Node]) -> Result<()> {
    if nodes.iter().any(|node| node.is_left_out) {
        let mut hosts = BTreeSet::new();
        let listing = Listing { resource: "pods", namespace: Some(namespace), ..Listing::default() };
        api.list(listing, |pod: Pod| hosts.extend(pod.node().ok())).await.context("cannot list the pods")?;
        nodes.iter_mut().for_each(|node| node.is_left_out &= !hosts.contains(&node.name));
    }
    Ok(())
}

async fn with_agents(
    api: &Api,
    agent_namespace: Option<&str>,
    labels: &str,
    only: Option<&String>,
) -> Result<BTreeMap<String, Node>> {
    let (mut nodes, agents) = tokio::try_join!(list(api, labels, only), agents(api, agent_namespace, only))?;
    ensure!(
        !agents.is_empty() || only.is_some(),
        "no agent was found{}, that is no pod with hostPID and the label {AGENT_LABEL}: install the agent's chart, \
         or check --context",
        agent_namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default()
    );
    for (name, agent) in agents {
        if labels.is_empty() || nodes.contains_key(&name) {
            nodes.entry(name.clone()).or_insert(Node { name, ..Node::default() }).agent = Some(agent);
        }
    }
    Ok(nodes)
}

/// The node of this name, or the only one whose name starts so.
pub async fn resolve(api: &Api, like: &str) -> Result<String> {
    let like = like.to_lowercase();
    if is_name(&like) && !list(api, "", Some(&like)).await?.is_empty() {
        return Ok(like);
    }
    let names: Vec<_> = list(api, "", None).await?.into_keys().collect();
    match &names.iter().filter(|name| name.starts_with(&like)).collect::<Vec<_>>()[..] {
        [] => bail!("there is no node {like}. The cluster has {}", words::some_of(&names)),
        [only] => Ok((*only).clone()),
        several => bail!("several nodes start with {like}: {}", words::some_of(several)),
    }
}

async fn list(api: &Api, labels: &str, only: Option<&String>) -> Result<BTreeMap<String, Node>> {
    let fields = &only.map(|name| format!("metadata.name={name}")).unwrap_or_default();
    let mut nodes = BTreeMap::new();
    let listing = Listing { resource: "nodes", labels, fields, as_table: true, ..Listing::default() };
    let add = |row: Row| {
        // The second column is a status such as `NotReady,SchedulingDisabled`.
        let node =
            Node { name: row.cell(0).to_owned(), not_ready: !row.cell(1).starts_with("Ready"), ..Node::default() };
        nodes.insert(node.name.clone(), node);
    };
    api.list(listing, add).await.context("cannot list the nodes")?;
    Ok(nodes)
}

async fn agents(api: &Api, namespace: Option<&str>, only: Option<&String>) -> Result<BTreeMap<String, Agent>> {
    let fields = &only.map(|name| format!("spec.nodeName={name}")).unwrap_or_default();
    let (mut agents, mut namespaces) = (BTreeMap::<String, Agent>::new(), BTreeSet::new());
    let add = |pod: Pod| {
        let Some((node, agent)) = pod.node().ok().zip(Agent::of(&pod)) else { return };
        namespaces.insert(pod.metadata.namespace);
        if agents.get(&node).is_none_or(|other| agent.rank < other.rank) {
            agents.insert(node, agent);
        }
    };
    let listing = Listing {
        resource: "pods",
        namespace,
        labels: AGENT_LABEL,
        fields,
        cached: only.is_some(),
        ..Listing::default()
    };
    api.list(listing, add).await.context("cannot find the agents")?;
    // Either could be an impostor, which would then answer for its node.
    ensure!(
        namespaces.len() <= 1,
        "pods in several namespaces are labelled as agents: {}. Name the chart's with --agent-namespace",
        words::some_of(&namespaces)
    );
    Ok(agents)
}
