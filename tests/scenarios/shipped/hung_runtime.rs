//! containerd is stopped on one node, and with it every way into the agent's pod that leads through the kubelet.

use anyhow::{Context, Result, ensure};
use testbed::{Alertmanager, Component, Node, Pod, Process, Signal, wait};

use super::monitoring::check_that_nothing_was_resolved;
use super::options::{GRAFANA, RUNBOOKS};
use super::pod_agent::PodAgent;
use super::reader::{Reader, TROUBLE, UNKNOWN, command_in};
use super::release::NAMESPACE;

pub const ALERT: &str = "PlegwatchRuntimeCallStuck";
const POD: &str = "checkout";

pub struct HungRuntime<'node> {
    node: &'node Node,
    /// Of the agent's own command, by `kubectl exec`.
    exec: Process,
    /// As an answer names it.
    daemon: String,
}

impl<'node> HungRuntime<'node> {
    pub fn begin(node: &'node Node) -> Result<Self> {
        node.run_pod(&Pod::new(POD))?;
        let daemon = format!("containerd (pid {})", node.run(&["pgrep", "--exact", "containerd"])?.trim());
        let pod = PodAgent::on(node)?.pod;
        let exec = ["kubectl", "exec", NAMESPACE, &pod, "--", "plegwatch", "findings"];
        node.run(&exec)?;
        node.process(Component::Runtime)?.signal(Signal::STOP)?;
        Ok(Self { node, exec: node.spawn("exec", &exec)?, daemon })
    }

    pub fn follow_the_page(&self, alertmanager: &Alertmanager, reader: &Reader) -> Result<()> {
        let name = self.node.name();
        let page =
            alertmanager.wait_for("firing", &[("alertname", ALERT), ("node", name), ("severity", "critical")])?;
        let annotation = |key: &str| page.annotations.get(key).with_context(|| format!("no {key} in {page:#?}"));
        let text = annotation("description")?;
        ensure!(text.contains(name) && text.contains("Cause: daemon_stopped."), "{page:#?}");
        ensure!(*annotation("runbook_url")? == format!("{RUNBOOKS}/{ALERT}.md"), "{page:#?}");
        let dashboard = annotation("dashboard_url")?;
        ensure!(dashboard.starts_with(&format!("{GRAFANA}/d/")), "{page:#?}");
        ensure!(dashboard.ends_with(&format!("&var-node={name}")), "{page:#?}");

        let blame = [&self.daemon[..], "is stopped"];
        reader.expect(command_in(text)?, TROUBLE, &blame)?;
        // The pod's owner knows of no node, and must not be told that all is well.
        reader.expect(&format!("kubectl plegwatch explain {POD}"), UNKNOWN, &blame)?;
        ensure!(self.exec.exit_status().is_none_or(|status| !status.success()), "`kubectl exec` has answered");
        Ok(())
    }

    /// `down` is a node whose agent is.
    pub fn check_the_clusters_findings(&self, reader: &Reader, down: &Node) -> Result<()> {
        let line = "kubectl plegwatch findings -A";
        let phrases = ["runtime_call_stuck", self.node.name(), &self.daemon, down.name(), "2 of 3 nodes answered"];
        reader.expect(line, TROUBLE, &phrases)?;

        let report = reader.json(line)?;
        let mut findings = report["findings"].as_array().into_iter().flatten();
        let root = findings.find(|finding| finding["node"] == self.node.name() && finding["caused_by"].is_null());
        ensure!(root.is_some_and(|root| root["cause"] == "daemon_stopped"), "{report:#}");
        let mut gaps = report["coverage"]["gaps"].as_array().into_iter().flatten();
        ensure!(gaps.any(|gap| gap["node"] == down.name() && gap["reason"] == "unreachable"), "{report:#}");
        Ok(())
    }

    pub fn end(self, alertmanager: &Alertmanager) -> Result<()> {
        check_that_nothing_was_resolved(alertmanager, self.node)?;
        self.node.process(Component::Runtime)?.signal(Signal::CONT)?;
        alertmanager.wait_for("resolved", &[("alertname", ALERT), ("node", self.node.name())])?;
        wait::until("the node's Events", || {
            let described = self.node.kubectl(&["describe", "node", self.node.name()])?;
            let tells = |reason| described.lines().any(|line| line.contains(reason) && line.contains(&self.daemon));
            ensure!(tells(" RuntimeCallStuck ") && tells(" RuntimeCallStuckClosed "), "{described}");
            Ok(())
        })
    }
}
