//! Ends at a limit, and what a probe or a stop meets in the container.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, MAIN, Node, Pod, Signal, wait};

use super::{expect, late_agent, probed};
use crate::why::json;

/// The kernel counts inotify instances by user, for the whole machine.
fn own_user() -> u32 {
    2_000_000 + std::process::id()
}

pub fn provoke(node: &Node) -> Result<()> {
    let of_one_user = |pod: Pod| pod.merge(json!({ "spec": { "securityContext": { "runAsUser": own_user() } } }));
    let patient = json!({ "spec": { "terminationGracePeriodSeconds": 20 } });
    node.run_pods(&[
        of_one_user(Pod::new("watcher").acting("inotify=all")),
        probed(Pod::new("private").acting("loopback"), "readinessProbe"),
        Pod::new("shell").script("sleep 9999; echo done").merge(patient.clone()),
        Pod::new("obedient").acting("stops-in=15000").merge(patient),
        Pod::new("crowded").script("for i in $(seq 58); do sleep 9999 & done; wait"),
        Pod::new("chatty").script("while :; do head -c 65536 /dev/zero | tr '\\0' x; echo; sleep 1; done"),
    ])?;
    node.apply_all(&[
        Pod::new("leaky").acting("descriptors"),
        of_one_user(Pod::new("starved").acting("inotify=one")),
        Pod::new("forker").script("for i in $(seq 80); do sleep 60 & done; exit 3").once(),
        Pod::new("full")
            .script("dd if=/dev/zero of=/data/log bs=1M count=2")
            .once()
            .volume("/data", json!({ "emptyDir": { "medium": "Memory", "sizeLimit": "1Mi" } })),
        Pod::new("unexecutable").command(&["sh", "-c", "echo true >/tmp/start; /tmp/start"]).once(),
        probed(Pod::new("elsewhere").command(&["workload", "act", "/tmp/journal", "9090"]), "readinessProbe"),
        Pod::new("plain").acting("exit=1").once(),
    ])
}

pub fn expect_each(node: &Node, agent: &Agent) -> Result<()> {
    let user = format!("user {}'s inotify instance limit of", own_user());
    expect(agent, Some("leaky"), &["out of file descriptors, at its limit of 256"])?;
    expect(
        agent,
        Some("starved"),
        &["code 1", &user, "and pod default/watcher held", "fs.inotify.max_user_instances"],
    )?;
    expect(agent, Some("forker"), &["refused a new process or thread", "the pod's PID limit of 64"])?;
    expect(agent, Some("crowded"), &["it runs, but", "the pod's PID limit of 64"])?;
    expect(agent, Some("full"), &["its volume data had 0 B of its 1024 KiB free"])?;
    expect(agent, Some("unexecutable"), &["code 126", "not executable"])?;
    expect(agent, Some("elsewhere"), &["port 8080 refused", "the pod listens on 9090"])?;
    let plain = expect(agent, Some("plain"), &["code 1"])?;
    ensure!(plain["deaths"][0]["short_of"] == json!([]), "{plain:#}");

    let late = late_agent(node)?;
    let shim = node.signal_shim("chatty", MAIN, Signal::STOP)?;
    for agent in [agent, &late] {
        expect(agent, Some("private"), &["port 8080 refused", "on loopback (127.0.0.1) alone", "0.0.0.0"])?;
        expect(agent, Some("chatty"), &["is blocked writing to its standard output", "is stopped"])?;
    }
    node.signal(shim, Signal::CONT)?;

    ["shell", "obedient"].into_iter().try_for_each(|pod| node.delete(pod))?;
    let deaf = "its PID 1, sh, has no handler for SIGTERM";
    for agent in [agent, &late] {
        expect(agent, Some("shell"), &[deaf, "`exec`"])?;
    }
    let obedient = expect(agent, Some("obedient"), &["to exit"])?;
    ensure!(!obedient["verdict"].to_string().contains("SIGTERM"), "{obedient:#}");
    ["leaky", "starved", "watcher", "chatty"].into_iter().try_for_each(|pod| node.delete(pod))
}

pub fn expect_the_stop_to_be_remembered(agent: &Agent) -> Result<()> {
    wait::until("the shell's end", || {
        let ends = json(agent, &["exits", "shell"])?;
        ensure!(
            ends[0]["description"].to_string().contains("since its PID 1, sh, has no handler for SIGTERM"),
            "{ends:#}"
        );
        Ok(())
    })
}
