//! A closer look changes nothing in a volume, keeps nothing of it, holds up no unmount, and never enters a dead mount.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::registry::SlowRegistry;
use testbed::{Agent, Component, MAIN, Node, Pod, faults, wait};

const ROUNDS: usize = 10;
const SPOOL: &str = "/var/lib/kubelet/spool";
const PRIVATE: &str = "name-of-a-customer";

#[test]
fn looks_at_a_full_disk_with_a_dead_mount_in_it_leave_everything_as_it_is() -> Result<()> {
    let node = Node::builder("1.34.3").without_kubelet().start()?;
    node.mount_disk("/var/lib/kubelet", 32)?;
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).patient().logging_observations().watch()?;
    let _server = faults::dead_mount(&node, &format!("{SPOOL}/dead"))?;
    let registry = SlowRegistry::start(&node)?;
    node.apply(
        &Pod::new("pulling")
            .merge_container(MAIN, json!({ "image": registry.image("large"), "imagePullPolicy": "Always" })),
    )?;

    // It leaves room for the kubelet's own small files, and too little to be called free.
    let script = format!(
        "mkdir /data/{PRIVATE}; cd /data/{PRIVATE}; dd if=/dev/zero of=room bs=100k count=4; \
         dd if=/dev/zero of=file bs=100k; rm room; exec sleep 9999"
    );
    let probe = json!({ "readinessProbe": { "tcpSocket": { "port": 1 }, "periodSeconds": 1 } });
    node.run_pod(
        &Pod::new("filler")
            .script(&script)
            .volume("/data", json!({ "hostPath": { "path": SPOOL } }))
            .merge_container(MAIN, probe.clone()),
    )?;
    let times = || node.run(&["stat", "--format=%x %y %z", &format!("{SPOOL}/{PRIVATE}")]);
    wait::until("the disk to be filled", || {
        let has = |name| node.host_path(&format!("{SPOOL}/{PRIVATE}/{name}")).exists();
        ensure!(has("file") && !has("room"), "not yet");
        Ok(())
    })?;
    let before = times()?;

    for round in 0..ROUNDS {
        let name = format!("passing-{round}");
        let pod = Pod::new(&name).volume("/data", json!({ "emptyDir": { "medium": "Memory" } }));
        node.run_pod(&pod.merge_container(MAIN, probe.clone()))?;
        node.delete(&name)?;
        wait::until("the pod to go while it is asked about", || {
            [&name, "pulling"].into_iter().try_for_each(|pod| agent.command(&["explain", pod]).map(drop))?;
            ensure!(node.pod(&name).is_err(), "it is still there");
            Ok(())
        })?;
    }
    let log = agent.log();
    ensure!(log.contains(r#""amount":{"size""#) && log.contains(r#""transfer""#), "the looks were not taken");
    ensure!(!log.contains(PRIVATE), "a workload's file is named");
    assert_eq!(times()?, before);
    assert_eq!(agent.metric("plegwatch_lost_events_total", &[("stage", "kernel_read")])?, 0.0);
    ensure!(!node.log(Component::Kubelet).contains("target is busy"), "an unmount was refused");
    assert_eq!(
        [Component::Kubelet, Component::Runtime].map(|it| node.process(it).map(|it| it.exit_status()).ok()),
        [Some(None); 2]
    );
    Ok(())
}
