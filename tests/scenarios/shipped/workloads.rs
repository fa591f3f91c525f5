//! Workloads under the real controllers and the real scheduler, as someone on call asks about them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{MAIN, Node, Pod, advice, wait};

use super::reader::{COULD_NOT_ASK, FINE, Reader, TROUBLE};

/// It has 47 characters, so the names of its pods are cut.
const CHECKOUT: &str = "checkout-service-of-the-shop-for-the-eu-markets";
const NO_ACCOUNT: &str = r#"serviceaccount "nosuch" not found"#;

/// Starts the incidents, so that they ripen while other things are checked.
pub fn begin(control_plane: &Node, reader: &Reader) -> Result<()> {
    control_plane.kubectl(&["create", "namespace", "shop"])?;
    control_plane.kubectl(&["label", "namespace", "shop", "pod-security.kubernetes.io/enforce=baseline"])?;
    let rolling = json!({ "replicas": 2, "strategy": { "rollingUpdate": { "maxSurge": 2, "maxUnavailable": 0 } } });
    control_plane.create(&workload("Deployment", CHECKOUT, Pod::new(""), rolling))?;
    control_plane.create(&workload("Deployment", "accounts", Pod::new(""), json!({})))?;
    wait::until("a healthy namespace", || {
        reader.expect("kubectl plegwatch explain -n shop", FINE, &["nothing is wrong with the 2 workloads"])?;
        reader.expect(
            &format!("kubectl plegwatch explain -n shop deploy/{CHECKOUT}"),
            FINE,
            &["all 2 pods are healthy"],
        )
    })?;

    let probe = json!({ "httpGet": { "port": 8080 }, "periodSeconds": 2 * wait::slowdown(), "timeoutSeconds": wait::slowdown() });
    let settings = json!({ "resources": { "limits": { "cpu": "50m" } }, "readinessProbe": probe });
    let throttled = Pod::new("").acting(&format!("work={}", 150 * wait::slowdown())).merge_container(MAIN, settings);
    let accountless = || Pod::new("").merge(json!({ "spec": { "serviceAccountName": "nosuch" } }));
    for (name, pod) in [(CHECKOUT, throttled), ("accounts", accountless())] {
        let mut spec = workload("Deployment", name, pod, json!({}))["spec"].take();
        spec["progressDeadlineSeconds"] = json!(15);
        kubectl(
            control_plane,
            &["patch", "deployment", name, "--type=merge", "--patch", &json!({ "spec": spec }).to_string()],
        )?;
    }
    control_plane.create(&workload("StatefulSet", "ledger", accountless(), json!({ "serviceName": "ledger" })))?;
    control_plane.create(&workload("DaemonSet", "logs", accountless(), json!({})))?;
    control_plane.create(&workload("ReplicationController", "ancient", accountless(), json!({})))?;
    control_plane.create(&workload("Job", "export", accountless().once(), json!({})))?;
    control_plane.create(&workload("Job", "import", Pod::new("").once().script("exit 3"), json!({ "backoffLimit": 0 })))
}

pub fn follow(control_plane: &Node, reader: &Reader) -> Result<()> {
    name_each_controllers_trouble(control_plane, reader)?;
    name_the_throttled_probes(reader)?;
    name_them_after_the_deployment_is_gone(control_plane, reader)?;

    // The Event of the refusal stays, and must no longer count.
    kubectl(control_plane, &["create", "serviceaccount", "nosuch"])?;
    kubectl(control_plane, &["rollout", "restart", "statefulset/ledger"])?;
    wait::until("the StatefulSet to recover", || {
        reader.expect("kubectl plegwatch explain -n shop sts/ledger", FINE, &["its pod is healthy"])
    })
    .map(drop)
}

fn name_each_controllers_trouble(control_plane: &Node, reader: &Reader) -> Result<()> {
    let refused = ["Verdict: it cannot make pods:", NO_ACCOUNT];
    let failed = ["Verdict: it has failed:", "BackoffLimitExceeded", "code 3"];
    for (subject, phrases) in [
        ("deploy/accounts", &[&refused[..], &["New: no pod", "Old: 1 of 1 pod ready"]].concat()[..]),
        ("sts/ledger", &refused),
        ("ds/logs", &refused),
        ("rc/ancient", &refused),
        ("job/export", &refused),
        ("job/import", &failed),
    ] {
        let line = format!("kubectl plegwatch explain -n shop {subject}");
        let printed = wait::until(subject, || reader.expect(&line, TROUBLE, phrases))?;
        println!("{printed}");
        advice::kubectl_commands(&printed).try_for_each(|command| advice::run(control_plane, command).map(drop))?;
    }
    Ok(())
}

fn name_the_throttled_probes(reader: &Reader) -> Result<()> {
    let line = format!("kubectl plegwatch explain -n shop deploy/{CHECKOUT}");
    let printed = wait::until("the rollout's cause", || {
        let printed = reader.expect(
            &line,
            TROUBLE,
            &["New: 0 of 2 pods ready", "Old: 2 of 2 pods ready", "resources.limits.cpu"],
        )?;
        let verdict = reader.json(&line)?["verdict"]["summary"].to_string();
        let phrases =
            ["its rollout has passed its deadline; in 2 of 2 new pods: ", "probe", "throttled at its CPU limit"];
        ensure!(phrases.iter().all(|phrase| verdict.contains(phrase)), "{verdict}");
        Ok(printed)
    })?;
    println!("{printed}");
    let phrases = [
        "7 of 7 workloads in namespace shop are sick",
        "StatefulSet shop/ledger",
        NO_ACCOUNT,
        "throttled at its CPU limit",
    ];
    println!(
        "{}",
        wait::until("the namespace", || reader.expect("kubectl plegwatch explain -n shop", TROUBLE, &phrases))?
    );
    Ok(())
}

fn name_them_after_the_deployment_is_gone(control_plane: &Node, reader: &Reader) -> Result<()> {
    let pods_with_ends = || {
        let answer = reader.json(&format!("kubectl plegwatch exits -n shop deploy/{CHECKOUT}"))?;
        let mut pods: Vec<_> =
            answer["exits"].as_array().into_iter().flatten().map(|exit| exit["pod"].to_string()).collect();
        pods.sort();
        pods.dedup();
        anyhow::Ok(pods.len())
    };
    kubectl(control_plane, &["delete", "deployment", CHECKOUT, "--cascade=foreground"])?;
    wait::until("the ends of all four pods, and of no other", || {
        ensure!(pods_with_ends()? == 4, "they are of {} pods", pods_with_ends()?);
        Ok(())
    })?;

    let phrases = [
        &format!("shop deployment/{CHECKOUT}")[..],
        "deleted cpu",
        "throttled at its CPU limit of 50m",
        "shop job/import 1 failed",
        "joined the cluster within the period",
    ];
    println!("{}", reader.expect("kubectl plegwatch exits -n shop --summary --since 7d", FINE, &phrases)?);
    let summary = reader.json("kubectl plegwatch exits -n shop --summary --since-time 2020-01-01")?;
    let first = &summary["workloads"][0];
    ensure!(
        first["workload"]["name"] == CHECKOUT && first["reasons"][0]["short_of"] == "cpu" && summary["unassigned"] == 0,
        "{summary:#}"
    );
    reader.expect("kubectl plegwatch exits -n shop --summary --until-time 2020-01-01", FINE, &["No end is known"])?;

    let starts = format!("kubectl plegwatch starts -n shop deploy/{CHECKOUT}");
    println!("{}", reader.expect(&starts, FINE, &["2 starts took", "no longer exists"])?);
    reader.expect(&format!("kubectl plegwatch findings -n shop deploy/{CHECKOUT}"), FINE, &["no longer exists"])?;
    reader.expect("kubectl plegwatch exits -n shop deploy/acounts", COULD_NOT_ASK, &["did you mean accounts"])?;

    let on_the_node = [
        "exec",
        super::release::NAMESPACE,
        "daemonset/plegwatch",
        "--",
        "plegwatch",
        "exits",
        "-n",
        "shop",
        "--summary",
    ];
    let printed = control_plane.kubectl(&on_the_node)?;
    ensure!(printed.contains(CHECKOUT) && printed.contains("throttled"), "the agent's own command says: {printed}");
    Ok(())
}

fn kubectl(control_plane: &Node, arguments: &[&str]) -> Result<String> {
    control_plane.kubectl(&[&["--namespace=shop"], arguments].concat())
}

fn workload(kind: &str, name: &str, pod: Pod, mut spec: Value) -> Value {
    let labels = json!({ "app": name });
    spec["template"] = json!({ "metadata": { "labels": labels }, "spec": pod.manifest()["spec"] });
    spec["template"]["spec"]["nodeName"].take();
    let version;
    (version, spec["selector"]) = match kind {
        "Job" => ("batch/v1", Value::Null),
        "ReplicationController" => ("v1", labels),
        _ => ("apps/v1", json!({ "matchLabels": labels })),
    };
    json!({ "apiVersion": version, "kind": kind, "metadata": { "namespace": "shop", "name": name }, "spec": spec })
}
