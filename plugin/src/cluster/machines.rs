//! How old nodes are, and what they are made of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    api::{Api, Listing, is_name},
    pod::Metadata,
};

/// So many are looked up one by one, which spares a large cluster the list of all its nodes.
const FEW_NODES: usize = 16;

const FROM_STATUS: [(&str, &str); 5] = [
    ("kernelVersion", "kernel"),
    ("containerRuntimeVersion", "runtime"),
    ("kubeletVersion", "kubelet"),
    ("osImage", "OS"),
    ("architecture", "architecture"),
];
const FROM_LABELS: [(&str, &str); 2] =
    [("node.kubernetes.io/instance-type", "instance type"), ("topology.kubernetes.io/zone", "zone")];

pub struct Machine {
    pub created: Option<Timestamp>,
    /// Such as `kernel` and its version.
    pub traits: Vec<(&'static str, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_info: BTreeMap<String, serde_json::Value>,
}

pub async fn read(api: &Api, names: &BTreeSet<&str>) -> Result<BTreeMap<String, Machine>> {
    let each = names.iter().filter(|name| is_name(name)).map(|name| format!("metadata.name={name}"));
    let selectors: Vec<_> = if names.len() <= FEW_NODES { each.collect() } else { vec![String::new()] };
    let lists = selectors.iter().map(async |fields| {
        let mut found = Vec::new();
        let add = |node: Node| {
            found.extend(names.contains(&*node.metadata.name).then(|| (node.metadata.name.clone(), machine(&node))));
        };
        api.list(Listing { resource: "nodes", fields, ..Listing::default() }, add).await.map(|()| found)
    });
    Ok(try_join_all(lists).await?.into_iter().flatten().collect())
}

fn machine(Node { metadata, status }: &Node) -> Machine {
    let reported =
        FROM_STATUS.iter().filter_map(|(key, name)| Some((*name, status.node_info.get(*key)?.as_str()?.into())));
    let labelled = FROM_LABELS.iter().filter_map(|(key, name)| Some((*name, metadata.labels.get(*key)?.clone())));
    let created = metadata.creation_timestamp.as_ref().and_then(|time| time.parse().ok());
    Machine { created, traits: reported.chain(labelled).collect() }
}
