//! The containers whose true start or end is easy to get wrong.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, MAIN, Node, NodePid, Pod, Signal, wait};

use crate::Cases;
use crate::kernel_log::{self, WHOLE_LIFE};

pub fn run_resident(node: &Node) -> Result<NodePid> {
    node.run_pod(&Pod::new("resident").once())?;
    node.container_pid("resident", MAIN)
}

pub fn check(cases: &mut Cases, node: &Node, agent: &Agent, resident: NodePid) -> Result<()> {
    // Cases share a pod where they can, since each sandbox is slow to make. Each has an exit code of its own.
    let probe =
        json!({ "exec": { "command": ["sh", "-c", "echo >>/tmp/probes"] }, "periodSeconds": 3, "timeoutSeconds": 600 });
    node.apply_all(&[
        Pod::new("plain")
            .once()
            .leader_exits_first(1, Duration::from_millis(500), 2)
            .init_container("setup", &["true"])
            .container("wrapper", &["sh", "-c", "/bin/true; /bin/false; exec workload timed 100 3"])
            .container("brief", &["workload", "timed", "1", "4"])
            .container("missing", &["/no/such/program"])
            .container("probed", &[])
            .merge_container("probed", json!({ "readinessProbe": probe })),
        outlived_by_a_child("host-pid", 5).merge(json!({ "spec": { "hostPID": true } })),
        outlived_by_a_child("shared-pids", 6).merge(json!({ "spec": { "shareProcessNamespace": true } })),
    ])?;

    let watched = Watched { node, agent };
    cases.check("a container older than the agent", || watched.resident(resident));
    cases.check("hostPID", || watched.ends_with("host-pid", MAIN, 5).map(drop));
    cases.check("shareProcessNamespace", || watched.ends_with("shared-pids", MAIN, 6).map(drop));
    cases.check("an init container", || watched.ends_with("plain", "setup", 0).map(drop));
    cases.check("a main thread that exits first", || watched.ends_with("plain", MAIN, 2).map(drop));
    cases.check("a wrapper script", || watched.ends_with("plain", "wrapper", 3).map(drop));
    cases.check("a container that lives a millisecond", || watched.ends_with("plain", "brief", 4).map(drop));
    cases.check("a failed start", || watched.failed_start());
    cases.check("exec probes are not starts", || watched.probed());
    Ok(())
}

fn outlived_by_a_child(name: &str, code: u8) -> Pod {
    Pod::new(name).once().script(&format!("/bin/sleep 9999 & exit {code}"))
}

struct Watched<'a> {
    node: &'a Node,
    agent: &'a Agent,
}

impl Watched<'_> {
    fn resident(&self, pid: NodePid) -> Result<()> {
        let id = self.node.container_id("resident", MAIN)?;
        let census = self.agent.wait_for_observation("/kernel/census", |_| true)?;
        let mut containers = census["containers"].as_array().into_iter().flatten();
        let presence = containers.find(|container| container["id"] == id).map(|container| &container["presence"]);
        ensure!(presence == Some(&json!({ "alive": pid.0 })), "{pid:?} is not in {census}");

        self.node.signal(pid, Signal::KILL)?;
        let life = kernel_log::life(self.agent, &id, &["exited", "cgroup_removed"])?;
        expect(&life[0], "status", &json!({ "signal": 9 }))
    }

    fn ends_with(&self, pod: &str, container: &str, code: u8) -> Result<Vec<Value>> {
        let life = kernel_log::life(self.agent, &self.id_once_ended(pod, container)?, &WHOLE_LIFE)?;
        expect(&life[1], "pod", &self.node.pod_uid(pod)?.into())?;
        expect(&life[2], "status", &json!({ "code": code }))?;
        Ok(life)
    }

    fn failed_start(&self) -> Result<()> {
        let id = self.id_once_ended("plain", "missing")?;
        kernel_log::life(self.agent, &id, &["cgroup_created", "cgroup_removed"]).map(drop)
    }

    fn probed(&self) -> Result<()> {
        self.node.wait_for_container("plain", "probed", "to be ready", |status| status["ready"] == true)?;
        let pid = self.node.container_pid("plain", "probed")?;
        let probes = self.node.host_path(&format!("/proc/{}/root/tmp/probes", pid.0));
        wait::for_count("exec probes", 3.0, || Ok(probes.metadata()?.len() as f64))?;
        self.node.signal(pid, Signal::TERM)?;
        expect(&self.ends_with("plain", "probed", 0)?[1], "pid", &pid.0.into())
    }

    fn id_once_ended(&self, pod: &str, container: &str) -> Result<String> {
        self.node.wait_for_container(pod, container, "to end", |status| status["state"]["terminated"].is_object())?;
        self.node.container_id(pod, container)
    }
}

fn expect(event: &Value, field: &str, value: &Value) -> Result<()> {
    ensure!(event[field] == *value, "expected the {field} {value} in {event}");
    Ok(())
}
