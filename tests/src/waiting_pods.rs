//! Pods that wait for their owners, or within what they allow. None is a finding.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{MAIN, Node, Pod};

pub const ABSENT_IMAGE: &str = "127.0.0.1:1/none";

/// Those that are being stopped stay so for `grace`.
pub fn start(node: &Node, grace: Duration) -> Result<()> {
    let hook = json!({ "exec": { "command": ["sleep", grace.as_secs().to_string()] } });
    let leaving = [
        Pod::new("finalized").merge(json!({ "metadata": { "finalizers": ["example.com/keep"] } })),
        Pod::new("draining").slow_to_stop(grace).merge_container(MAIN, json!({ "lifecycle": { "preStop": hook } })),
        Pod::new("deaf").slow_to_stop(grace),
    ];
    node.apply_all(&[
        Pod::new("no-config")
            .merge(json!({ "spec": { "volumes": [{ "name": "data", "configMap": { "name": "absent" } }] } }))
            .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] })),
        Pod::new("no-secret").merge_container(MAIN, json!({ "envFrom": [{ "secretRef": { "name": "absent" } }] })),
        Pod::new("no-image").merge_container(MAIN, json!({ "image": ABSENT_IMAGE, "imagePullPolicy": "IfNotPresent" })),
        Pod::new("crashing").script("exit 3"),
        Pod::new("preparing").init_container("setup", &[]),
    ])?;
    node.run_pods(&leaving)?;
    leaving.iter().try_for_each(|pod| node.delete(pod.name()))
}
