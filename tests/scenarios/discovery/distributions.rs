//! None of these distributions is run. A real kubelet and containerd are arranged as their sources arrange theirs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, Containerd, LAYERS, Node, Pod, Process, probes, programs};

const USUAL: &str = "/run/containerd/containerd.sock";
const K3S: &str = "/run/k3s/containerd/containerd.sock";
/// The node's own `/var/lib` stands in for `/var`, which is the host's.
const SNAP_COMMON: &str = "/var/lib/snap/microk8s/common";

struct Distribution<'a> {
    node: &'a Node,
    /// The testbed's `KubeletConfiguration`.
    configuration: Value,
}

#[test]
fn the_real_kubelet_and_its_runtime_are_told_from_their_look_alikes() -> Result<()> {
    let node = Node::builder("1.34.3").containerd(Containerd::V2).without_kubelet().start()?;
    let configuration = serde_json::from_slice(&fs::read(node.folder().join("kubelet.yaml"))?)?;
    let host = Distribution { node: &node, configuration };
    for name in ["k3s-server", "kubelite", "kubelet"] {
        symlink(programs::kubelet("1.34.3")?, node.folder().join(name))?;
    }
    // Only the names of the sockets change from here on.
    node.run(&["mv", USUAL, "/run/own.sock"])?;
    let _other_containerd = host.start_other_containerd()?;
    let idle_parent = host.start_decoy("k3s-server")?;

    // k3s on the host's containerd, with another still on its own socket. It wipes its arguments.
    host.link_sockets(USUAL, K3S)?;
    let agent = Agent::on(&node).patient().start()?;
    agent.wait_for_log("holds the kubelet's code, and serves no podresources socket")?;
    let flags = format!("\"$1\" --container-runtime-endpoint=unix://{USUAL} --root-dir=/var/lib/k3s-kubelet");
    host.start_kubelet("k3s-server", Some(&["k3s server"]), &flags)?;
    agent.wait_for_all_detectors()?;
    node.run_pod(&Pod::new("first"))?;
    agent.wait_for_log(&format!("at {USUAL}"))?;
    host.assert_watched(&agent, "k3s", USUAL)?;

    // A socket that the operator names is not accused either.
    let misled = Agent::on(&node).beside_others().flags(&["--cri-socket", K3S]).start()?;
    misled.expect_one_warning("knows none of the kubelet's pods", "--cri-socket")?;
    assert!(!misled.is_enabled("stale_runtime")?);
    node.delete("first")?;
    node.wait_until_gone("first")?;
    drop((agent, misled));

    // k3s on its own containerd.
    host.link_sockets(K3S, USUAL)?;
    host.assert_watched(&Agent::on(&node).patient().watch()?, "k3s-own", K3S)?;
    node.stop(Component::Kubelet)?;

    // RKE2 runs a kubelet of its own, with drop-in files.
    host.configure("/var/lib/rancher/rke2/agent/etc/kubelet.conf.d/00-rke2-defaults.conf", K3S)?;
    host.start_kubelet("kubelet", None, "--config-dir=/var/lib/rancher/rke2/agent/etc/kubelet.conf.d")?;
    host.assert_watched(&Agent::on(&node).patient().watch()?, "rke2", K3S)?;
    node.stop(Component::Kubelet)?;

    // MicroK8s runs it inside kubelite, with its flags in a file.
    let (socket, flags_file) = (format!("{SNAP_COMMON}/run/containerd.sock"), format!("{SNAP_COMMON}/args/kubelet"));
    let flags =
        "--root-dir=${SNAP_COMMON}/var/lib/kubelet --container-runtime-endpoint=${SNAP_COMMON}/run/containerd.sock";
    host.link_sockets(&socket, K3S)?;
    host.write(&flags_file, &flags.replace(' ', "\n"))?;
    let title = ["kubelite", &format!("--kubelet-args-file={flags_file}")];
    host.start_kubelet("kubelite", Some(&title), &format!("\"$1\" {flags}"))?;
    host.assert_watched(&Agent::on(&node).patient().watch()?, "microk8s", &socket)?;
    node.stop(Component::Kubelet)?;

    // k0s, behind an older process that is called kubelet and never becomes one.
    let namesake = host.start_decoy("kubelet")?;
    let agent = Agent::on(&node).patient().start()?;
    agent.wait_for_sources(&["kubelet"])?;
    host.link_sockets("/run/k0s/containerd.sock", USUAL)?;
    host.configure("/run/k0s/kubelet/config.yaml", "/run/k0s/containerd.sock")?;
    host.start_kubelet("kubelet", None, "--config=/run/k0s/kubelet/config.yaml --root-dir=/var/lib/k0s/kubelet")?;
    agent.wait_for_log("has turned out not to be the node's")?;
    agent.wait_for_log("at /run/k0s/containerd.sock")?;
    host.assert_watched(&agent, "k0s", "/run/k0s/containerd.sock")?;

    for decoy in [idle_parent, namesake] {
        assert_eq!((decoy.exit_status(), probes::patched_bytes(decoy.host_pid())?), (None, 0));
    }
    Ok(())
}

impl Distribution<'_> {
    fn assert_watched(&self, agent: &Agent, pod: &str, socket: &str) -> Result<()> {
        agent.wait_for_all_detectors()?;
        agent.wait_for_relists(1)?;
        self.node.run_and_kill(pod)?;
        agent.expect_lag_samples(LAYERS, "exit", 1)?;
        agent.wait_until_settled()?;
        let log = agent.log();
        let runtime = log.lines().rfind(|line| line.contains("runtime source is")).context("no runtime")?;
        ensure!(runtime.contains("is up") && runtime.contains(&format!("at {socket}")), "{runtime}");
        agent.assert_only(&[])
    }

    /// It holds the kubelet's code, and waits for ever for its configuration.
    fn start_decoy(&self, name: &str) -> Result<Process> {
        self.node.run(&["mkfifo", &format!("{name}.pipe")])?;
        self.node.spawn(&format!("decoy-{name}"), &[&format!("./{name}"), &format!("--config={name}.pipe")])
    }

    fn start_other_containerd(&self) -> Result<Process> {
        let own_places = ["--root=/var/lib/other", "--state=/run/other", "--address=/run/other.sock"];
        let other =
            self.node.spawn("other", &[&["containerd", "--config=containerd.toml"], &own_places[..]].concat())?;
        other.wait_until("the other containerd to serve", || self.node.run(&["ctr", own_places[2], "version"]))?;
        Ok(other)
    }

    /// `flags` is shell text, in which `$1` is the testbed's `--config`. `/proc` shows `title` for its arguments.
    fn start_kubelet(&self, name: &str, title: Option<&[&str]>, flags: &str) -> Result<()> {
        let mut script = format!("#!/bin/sh -e\nexport SNAP_COMMON={SNAP_COMMON}\n");
        if let Some(title) = title {
            self.write(&format!("/run/{name}.title"), &title.join("\0"))?;
            script += &format!("mount --bind /run/{name}.title /proc/$$/cmdline\n");
        }
        script += &format!("exec ./{name} {flags} \"$2\" \"$4\" -v=2\n");
        // Not written here, or a fork in a parallel test could hold it open for writing as it is run.
        self.node.run(&["sh", "-c", "printf %s \"$0\" >start-kubelet && chmod +x start-kubelet", &script])?;
        self.node.use_kubelet(self.node.folder().join("start-kubelet"));
        self.node.start(Component::Kubelet)
    }

    fn configure(&self, file: &str, socket: &str) -> Result<()> {
        let mut configuration = self.configuration.clone();
        configuration["containerRuntimeEndpoint"] = json!(format!("unix://{socket}"));
        self.write(file, &configuration.to_string())
    }

    fn link_sockets(&self, own: &str, other: &str) -> Result<()> {
        for (target, link) in [("/run/own.sock", own), ("/run/other.sock", other)] {
            self.make_folder_of(link)?;
            self.node.run(&["ln", "-sf", target, link])?;
        }
        Ok(())
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        self.make_folder_of(file)?;
        Ok(fs::write(self.node.host_path(file), text)?)
    }

    fn make_folder_of(&self, file: &str) -> Result<()> {
        let folder = Path::new(file).with_file_name("");
        Ok(fs::create_dir_all(self.node.host_path(&folder.to_string_lossy()))?)
    }
}
