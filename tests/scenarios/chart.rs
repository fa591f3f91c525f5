//! What the agent and a real API server make of the chart. No kubelet runs, so no pod starts.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{Agent, Node, folders, programs, wait};

const AGENT: &str = "system:serviceaccount:kube-system:plegwatch";
const SCHEDULER: &str = "system:kube-scheduler";

/// The agent ignores a variable that it does not know, so a misspelt one would turn a feature off in silence.
#[test]
fn the_agent_reads_every_variable_that_the_chart_or_the_service_sets() -> Result<()> {
    let help = String::from_utf8(Command::new(Agent::program()).args(["run", "--help"]).output()?.stdout)?;
    for file in ["helm/plegwatch/templates/daemonset.yaml", "systemd/plegwatch.service"] {
        let text = fs::read_to_string(folders::checkout().join("deploy").join(file))?;
        let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("PLEGWATCH_") && !word.ends_with('_')).collect();
        let unknown: Vec<_> = names.iter().filter(|name| !help.contains(&format!("[env: {name}="))).collect();
        ensure!(!names.is_empty() && unknown.is_empty(), "{file} sets {unknown:?}");
    }
    Ok(())
}

#[test]
fn the_flow_schema_moves_the_agents_out_of_the_schedulers_priority_level() -> Result<()> {
    let node =
        Node::builder("1.34.3").without_kubelet().api_server_flag("--enable-priority-and-fairness=true").start()?;
    let (helm, chart) = (programs::helm()?, folders::checkout().join("deploy/helm/plegwatch"));
    let install = |values: &str| {
        let flags = ["--namespace=kube-system", "--set=image.repository=localhost/plegwatch", values];
        let command = [&helm.to_string_lossy()[..], "upgrade", "--install", "plegwatch", &chart.to_string_lossy()];
        node.run(&[&command[..], &flags].concat())
    };
    install("--set=flowSchema.enabled=false")?;
    assert_eq!([level_of(&node, AGENT)?, level_of(&node, SCHEDULER)?], ["workload-high"; 2]);

    // The API server also has to accept the grant for OpenShift.
    install("--set=openShift.enabled=true")?;
    node.kubectl(&["wait", "--for=condition=Dangling=False", "flowschema/plegwatch"])?;
    wait::until("the agents to be in the low level", || {
        let level = level_of(&node, AGENT)?;
        ensure!(level == "workload-low", "they are in {level}");
        Ok(())
    })?;
    assert_eq!(level_of(&node, SCHEDULER)?, "workload-high");
    Ok(())
}

/// The API server names it in a header of each reply.
fn level_of(node: &Node, user: &str) -> Result<String> {
    let log = node.run(&["sh", "-c", r#"kubectl get --raw=/api/v1/pods --as="$0" --v=8 2>&1"#, user])?;
    let levels = node.api("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")?;
    let mut levels = levels["items"].as_array().into_iter().flatten().map(|level| &level["metadata"]);
    let level = levels.find(|level| level["uid"].as_str().is_some_and(|uid| log.contains(uid)));
    level.and_then(|level| level["name"].as_str()).map(str::to_owned).with_context(|| format!("no level in {log}"))
}
