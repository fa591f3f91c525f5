//! The nodes that the plugin calls left out are those on which the real controller makes no pod.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Laptop, Node, wait};

pub fn left_out_are_the_nodes_that_the_controller_skips(node: &Node, laptop: &Laptop) -> Result<()> {
    let taint = |key: &str, value: &str, effect: &str| json!([{ "key": key, "value": value, "effect": effect }]);
    let nodes = [
        ("wanted", json!({}), Value::Null),
        ("wanted-by-name", json!({ "cores": "1" }), Value::Null),
        ("wanted-cordoned", json!({}), taint("node.kubernetes.io/unschedulable", "", "NoSchedule")),
        ("wanted-if-need-be", json!({}), taint("spot", "", "PreferNoSchedule")),
        ("wanted-tolerated", json!({}), taint("team", "shop", "NoExecute")),
        ("skipped-fargate", json!({ "compute": "fargate" }), Value::Null),
        ("skipped-small", json!({ "cores": "2" }), Value::Null),
        ("skipped-tainted", json!({}), taint("team", "bank", "NoSchedule")),
        ("skipped-windows", json!({ "system": "windows" }), Value::Null),
    ];
    for (name, own_labels, taints) in &nodes {
        let mut labels = json!({ "system": "linux", "cores": "16" });
        own_labels.as_object().into_iter().flatten().for_each(|(label, value)| labels[label] = value.clone());
        let metadata = json!({ "name": name, "labels": labels });
        node.create(
            &json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": { "taints": taints } }),
        )?;
    }
    node.create(&daemon_set())?;
    let named = |prefix| nodes.iter().map(|it| it.0.to_owned()).filter(|it| it.starts_with(prefix)).collect();
    let (wanted, skipped): (BTreeSet<_>, BTreeSet<_>) = (named("wanted"), named("skipped"));

    let coverage = |is_ready: &str| {
        let status = json!({ "status": { "conditions": [{ "type": "Ready", "status": is_ready }] } }).to_string();
        node.kubectl(&["patch", "node", "skipped-tainted", "--subresource=status", "--patch", &status])?;
        let output = laptop.shell("kubectl plegwatch findings -A --via proxy -o json")?;
        anyhow::Ok(serde_json::from_str::<Value>(&output.stdout)?["coverage"].take())
    };
    wait::until("the controller and the plugin to agree", || {
        let pods = node.api("/api/v1/namespaces/default/pods?labelSelector=made=by-controller")?;
        let target = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                      /nodeSelectorTerms/0/matchFields/0/values/0";
        ensure!(each(&pods["items"], target) == wanted, "{:?}", each(&pods["items"], target));
        let coverage = coverage("True")?;
        ensure!(each(&coverage["gaps"], "/node") == wanted && each(&coverage["left_out"], "") == skipped, "{coverage}");
        Ok(())
    })?;
    let coverage = coverage("False")?;
    ensure!(each(&coverage["gaps"], "/node").contains("skipped-tainted"), "a sick node's taint hid it: {coverage}");
    Ok(())
}

fn daemon_set() -> Value {
    let rule = |key: &str, operator: &str, value: &str| json!({ "key": key, "operator": operator, "values": [value] });
    let terms = json!([
        { "matchExpressions": [rule("compute", "NotIn", "fargate"), rule("cores", "Gt", "3")] },
        { "matchFields": [rule("metadata.name", "In", "wanted-by-name")] },
    ]);
    let pod = json!({
        "hostPID": true,
        "containers": [{ "name": "plegwatch", "image": "none" }],
        "nodeSelector": { "system": "linux" },
        "affinity": { "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } } },
        // No kubelet makes these nodes Ready.
        "tolerations": [{ "key": "team", "value": "shop" }, { "key": "node.kubernetes.io/not-ready", "operator": "Exists" }],
    });
    let labels = json!({ "made": "by-controller" });
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": { "name": "plegwatch", "labels": { "app.kubernetes.io/name": "plegwatch" } },
        "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } },
    })
}

fn each(list: &Value, pointer: &str) -> BTreeSet<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.pointer(pointer)?.as_str()?.into())).collect()
}
