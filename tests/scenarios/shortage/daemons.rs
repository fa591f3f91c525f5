//! A runtime that waits for its disk, a kubelet that is short of memory or CPU, and a disk that one pod fills.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{Agent, Cgroup, Component, Finding, MAIN, Node, Pod, folders, programs, wait};

use super::{KUBERNETES, expect, late_agent};

const DATABASE: &str = "/var/lib/containerd/io.containerd.metadata.v1.bolt";

#[test]
fn a_slow_disk_and_a_full_one_are_told_with_who_writes() -> Result<()> {
    let eviction = json!({ "evictionHard": { "nodefs.available": "40%" }, "evictionPressureTransitionPeriod": "1s" });
    let node = Node::builder(KUBERNETES)
        .containerd(testbed::Containerd::V2)
        .kubelet_config(eviction)
        .without_kubelet()
        .start()?;
    node.stop(Component::Runtime)?;
    let disk = node.mount_disk(DATABASE, 32)?;
    node.mount_disk("/var/lib/kubelet", 64)?;
    node.start(Component::Runtime)?;
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    slow_the_runtimes_disk(&node, &agent, &disk)?;
    fill_the_kubelets_disk(&node, &agent)
}

fn slow_the_runtimes_disk(node: &Node, agent: &Agent, disk: &str) -> Result<()> {
    let script =
        "until [ -e /data/go ]; do sleep 1; done; exec dd if=/dev/zero of=/data/load bs=1M count=20 oflag=direct";
    let writer = Pod::new("writer").script(script).once().volume("/data", json!({ "hostPath": { "path": DATABASE } }));
    node.run_pod(&writer)?;
    let slow = node.cgroup("slow");
    slow.adopt("blkio", node.process(Component::Runtime)?.host_pid())?;
    node.run(&[
        "sh",
        "-c",
        "echo $0 >$1",
        &node.container_pid("writer", MAIN)?.0.to_string(),
        &slow.list_of_processes("blkio")?,
    ])?;
    slow.limit_requests(disk, "write", Some(2))?;
    node.apply_all(&["one", "two", "three"].map(Pod::new))?;

    let late = late_agent(node)?;
    let phrases =
        ["the runtime has been behind", "waiting to sync", "/meta.db on disk loop", "under cgroup /slow's I/O limit"];
    let mut found = Vec::new();
    for agent in [agent, &late] {
        found.push((agent, expect_starved(agent, "short_of_disk_speed", &phrases)?));
    }
    expect(agent, Some("one"), &phrases)?;
    slow.limit_requests(disk, "write", Some(4))?;
    fs::write(node.host_path(&format!("{DATABASE}/go")), "")?;
    expect(agent, None, &["while pod default/writer read and wrote"])?;

    slow.limit_requests(disk, "write", None)?;
    found.iter().try_for_each(|(agent, finding)| agent.wait_until_closed(finding).map(drop))?;
    ["one", "two", "three"].into_iter().try_for_each(|pod| node.wait_until_running(pod).and_then(|()| node.delete(pod)))
}

fn fill_the_kubelets_disk(node: &Node, agent: &Agent) -> Result<()> {
    let write =
        |size: &str| format!("dd if=/dev/zero of=/data/file {size} conv=fsync; trap exit TERM; sleep 9999 & wait");
    node.run_pod(&Pod::new("victim").script(&write("bs=100k count=1")).volume("/data", json!({ "emptyDir": {} })))?;
    let host_path = json!({ "hostPath": { "path": "/var/lib/kubelet/spool", "type": "DirectoryOrCreate" } });
    let critical = json!({ "spec": { "priorityClassName": "system-node-critical" } });
    node.run_pod(&Pod::new("spooler").script(&write("bs=1M count=50")).volume("/data", host_path).merge(critical))?;
    let filler = "and pod default/spooler held 50 MiB";
    expect(
        agent,
        Some("victim"),
        &["Evicted", "the file system /var/lib/kubelet had", filler, "does not count a hostPath"],
    )?;
    let late = late_agent(node)?;
    for agent in [agent, &late] {
        expect(agent, None, &["under DiskPressure", filler])?;
    }
    expect(&late, Some("victim"), &["Evicted", filler]).map(drop)
}

#[test]
fn a_kubelet_that_thrashes_or_is_throttled_is_starved_and_one_that_keeps_up_is_not() -> Result<()> {
    let node = Node::builder(KUBERNETES).without_kubelet().start()?;
    let (disk, tight) = (node.mount_disk("/run/programs", 192)?, node.cgroup("tight"));
    // Its pages must be charged to its own cgroup, so the copy leaves none in the cache. Its heap is kept steady.
    let real = programs::kubelet(KUBERNETES)?.display().to_string();
    node.run(&["sh", "-ec", "dd if=$0 of=$1 bs=1M oflag=direct; chmod +x $1", &real, "/run/programs/kubelet"])?;
    let joins =
        ["memory", "blkio", "cpu"].map(|controller| Ok(format!("echo 0 >{}\n", tight.list_of_processes(controller)?)));
    let joins = joins.into_iter().collect::<Result<String>>()?;
    let start = format!("#!/bin/sh\n{joins}GOGC=20 exec /run/programs/kubelet \"$@\"\n");
    node.use_kubelet(node.write_script("start-kubelet", &start)?);
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    node.run_pod(&Pod::new("web"))?;

    thrash(&agent, &tight, &disk)?;
    crowd(&node, &agent, &tight)
}

fn thrash(agent: &Agent, cgroup: &Cgroup, disk: &str) -> Result<()> {
    cgroup.limit_requests(disk, "read", Some(100))?;
    let finding = wait::until("the kubelet to be found starved", || {
        // The heap changes, so the limit has to follow it.
        cgroup.leave_memory_for_files(2 << 20)?;
        agent.findings()?.into_iter().find(|it| it.kind == "node_starved").context("no such finding")
    })?;
    let phrases = ["the kubelet has been behind", "it thrashed at cgroup /tight's memory limit of", "major faults"];
    expect_starved(agent, "short_of_memory", &phrases)?;
    cgroup.limit_requests(disk, "read", None)?;
    cgroup.leave_memory_for_files(512 << 20)?;
    agent.wait_until_closed(&finding)?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0).map(drop)
}

/// The kubelet shares a CPU limit with a process that takes all it can get.
fn crowd(node: &Node, agent: &Agent, cgroup: &Cgroup) -> Result<()> {
    let workload = folders::built("workload").display().to_string();
    let spin = |threads: u32| {
        let script = format!(
            "echo 0 >{}; exec $0 act /run/journal 0 serve=closed,spin={threads}",
            cgroup.list_of_processes("cpu")?
        );
        node.spawn("spinner", &["sh", "-ec", &script, &workload])
    };
    cgroup.limit_cpu(Some(300))?;
    let one = spin(1)?;
    agent.wait_for_relists(12)?;
    let findings = agent.findings()?;
    ensure!(
        findings.iter().all(|it| it.cause != "short_of_cpu"),
        "a kubelet that keeps up is not starved: {findings:#?}"
    );

    let many = spin(64)?;
    cgroup.limit_cpu(Some(10))?;
    let finding = expect_starved(
        agent,
        "short_of_cpu",
        &["the kubelet has been behind", "throttled at cgroup /tight's CPU limit of 10m"],
    );
    cgroup.limit_cpu(Some(300))?;
    drop((one, many));
    agent.wait_until_closed(&finding?).map(drop)
}

/// It must be the one root of whatever else is open.
fn expect_starved(agent: &Agent, cause: &str, phrases: &[&str]) -> Result<Finding> {
    let finding =
        agent.wait_for_finding_where(cause, |it| it.open && it.kind == "node_starved" && it.cause == cause)?;
    let answer = expect(agent, None, phrases)?;
    let roots = answer["findings"].as_array().into_iter().flatten().filter(|other| other["caused_by"].is_null());
    ensure!(roots.map(|root| &root["id"]).eq([finding.id].iter()), "one shortage is one page: {answer:#}");
    Ok(finding)
}
