//! Ordinary pods that look odd from the kernel.

use std::time::Duration;

use serde_json::json;
use testbed::{MAIN, Node, Phase, Pod, wait};

/// Each comes to run, and stays so.
pub fn lasting() -> Vec<Pod> {
    let exec = json!({ "exec": { "command": ["true"] } });
    let probe = json!({ "exec": { "command": ["true"] }, "periodSeconds": wait::slowdown(), "timeoutSeconds": 60 });
    vec![
        Pod::new("plain"),
        Pod::new("wrapped").script("sh -c true; exec sleep 9999999"),
        Pod::new("initialised").init_container("first", &["true"]).init_container("second", &["sleep", "1"]),
        Pod::new("with-sidecar")
            .init_container("sidecar", &[])
            .merge_container("sidecar", json!({ "restartPolicy": "Always" })),
        Pod::new("hooked").merge_container(MAIN, json!({ "lifecycle": { "postStart": exec, "preStop": exec } })),
        Pod::new("probed").merge_container(MAIN, json!({ "readinessProbe": probe, "livenessProbe": probe })),
        Pod::new("shared-pids").container("other", &[]).merge(json!({ "spec": { "shareProcessNamespace": true } })),
        Pod::new("host-pids").merge(json!({ "spec": { "hostPID": true } })),
        Pod::new("slow-to-stop").slow_to_stop(Duration::from_secs(25)),
        Pod::new("forced").slow_to_stop(Duration::from_secs(5)),
    ]
}

/// Each ends by itself, in this phase.
pub fn ending(node: &Node) -> Vec<(Pod, Phase)> {
    // CRI-O refuses to create such a container, and the kubelet goes on trying.
    let without_command = if node.is_crio() { Phase::Pending } else { Phase::Failed };
    let orphaning = Pod::new("orphaning").script("sleep 9999999 & exit 0");
    vec![
        (Pod::new("instant").command(&["true"]).once(), Phase::Succeeded),
        (Pod::new("no-such-command").command(&["/absent"]).once(), without_command),
        (Pod::new("failed-init").init_container("init", &["false"]).once(), Phase::Failed),
        (orphaning.merge(json!({ "spec": { "shareProcessNamespace": true } })).once(), Phase::Succeeded),
    ]
}

/// Each restarts for ever.
pub fn looping(node: &Node) -> Vec<Pod> {
    let failing_hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["false"] } } } });
    let mut pods = vec![
        Pod::new("crashing").script("sleep 1; exit 1"),
        // It must not exit with 0: if containerd is down just then, Kubernetes truly misreports that as 255.
        Pod::new("failing-hook").script("trap 'exit 1' TERM; sleep 9999999 & wait").merge_container(MAIN, failing_hook),
    ];
    pods.extend((!node.is_crio()).then(|| Pod::new("never-starting").command(&["/absent"])));
    pods
}
