//! The format of recordings and bundles, and their replay. `docs/evidence.md` describes the format.

mod entries;
mod excerpt;
mod findings;
mod history;
mod line;
mod replay;

use std::collections::BTreeMap;

use plegwatch_engine::{PodName, Source};
use serde::{Deserialize, Serialize};

pub use crate::{
    entries::{Error, MAX_RECORDING_BYTES},
    excerpt::Excerpt,
    history::{History, Position, Start},
    line::{VERSION, beginning, is_recording, is_understood, json, node, observation, push, snapshot, split, until},
    replay::Replay,
};

/// What a recording says of the node that it came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub versions: Versions,
    /// Each source that has been tried, and how that went.
    pub sources: BTreeMap<Source, SourceStatus>,
    /// In a bundle that leaves the node's other pods out, its subjects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_pods: Vec<PodName>,
}

/// Each is empty until it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Versions {
    pub plegwatch: String,
    pub kernel: String,
    pub kubelet: String,
    pub runtime: String,
    pub runtime_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceStatus {
    pub up: bool,
    pub detail: String,
}
