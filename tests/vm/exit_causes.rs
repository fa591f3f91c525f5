//! Telling the OOM killer from other killers. Its tracepoint takes a PID on some kernels and a task on others.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{AWAIT_CUE, Agent, MAIN, Node, Pod, Signal};

use crate::{Cases, machine};

const POD: &str = "victims";
const EXITS: &str = "plegwatch_container_exits_total";
const CAUSES: [&str; 3] = ["oom", "signal", "code"];
const OVEREAT: &str = "/bin/dd if=/dev/zero of=/dev/null bs=256M count=1";

pub fn check(cases: &mut Cases, node: &Node, agent: &Agent) -> Result<()> {
    let limit = json!({ "resources": { "limits": { "memory": "48Mi" } } });
    // The last container keeps the sandbox running, so that nothing else exits meanwhile.
    let pod = Pod::new(POD)
        .once()
        .container("init", &["sh", "-c", &format!("{AWAIT_CUE}; exec {OVEREAT}")])
        .container("child", &["sh", "-c", &format!("{AWAIT_CUE}; {OVEREAT}; test $? = 137")])
        .container("bystander", &[])
        .merge_container("init", limit.clone())
        .merge_container("child", limit);
    node.run_pod(&pod)?;

    let counted = |container: &str, code: u8, cause: &str, provoke: &dyn Fn() -> Result<()>| {
        let before = exits(agent)?;
        provoke()?;
        let status = node.wait_for_container(POD, container, "to end", |now| now["state"]["terminated"].is_object())?;
        ensure!(status["state"]["terminated"]["exitCode"] == code, "it did not end as planned: {status}");
        agent.wait_for_metric(EXITS, &[], |sum| sum > before.iter().sum())?;
        let after = exits(agent)?;
        let rose = |index: usize| after[index] - before[index] == f64::from(CAUSES[index] == cause);
        ensure!((0..CAUSES.len()).all(rose), "the counts of {CAUSES:?} went from {before:?} to {after:?}");
        Ok(())
    };
    cases.check("an OOM kill of init", || counted("init", 137, "oom", &|| node.cue(POD, "init")));
    cases.check("an OOM kill of a child", || {
        counted("child", 0, "code", &|| spare_the_rest(node, "child").and_then(|()| node.cue(POD, "child")))
    });
    cases.check("a kill from outside", || {
        counted(MAIN, 137, "signal", &|| node.signal_container(POD, MAIN, Signal::KILL).map(drop))
    });
    Ok(())
}

fn exits(agent: &Agent) -> Result<Vec<f64>> {
    let metrics = agent.metrics()?;
    CAUSES.iter().map(|cause| metrics.sum(EXITS, &[("cause", cause)])).collect()
}

/// On cgroup v2 this kubelet has the whole container killed with any of its processes.
fn spare_the_rest(node: &Node, container: &str) -> Result<()> {
    let Some(cgroup) = machine::unified_cgroup(node, node.container_pid(POD, container)?)? else { return Ok(()) };
    Ok(fs::write(node.host_path(&format!("/sys/fs/cgroup{cgroup}/memory.oom.group")), "0")?)
}
