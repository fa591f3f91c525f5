//! The plugin beside the real kubectl, on a real control plane with no kubelet.

mod kubeconfigs;
mod placement;
mod proxy;

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Laptop, Node, wait};

/// The API server has a certificate for each, under corp.test.
const SERVERS: [&str; 6] = ["api", "p521", "sha256", "self", "expired", "misnamed"];
const ACCOUNT: &str = "/run/secrets/kubernetes.io/serviceaccount";

#[test]
fn the_plugin_goes_where_kubectl_goes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let made = Command::new("sh").args(["-c", include_str!("files.sh")]).current_dir(&folder).output()?;
    ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let files = folder.path().display();
    let flags =
        SERVERS.map(|name| format!("--tls-sni-cert-key={files}/{name}.crt,{files}/{name}.key:{name}.corp.test"));
    let builder = Node::builder("1.34.3").api_server_flag(&format!("--client-ca-file={files}/ca.crt"));
    let builder = flags.iter().fold(builder, |builder, flag| builder.api_server_flag(flag));
    let node = builder.with_controllers().without_kubelet().start()?;

    let laptop = Laptop::of("sre", &node)?;
    let names = SERVERS.map(|name| format!("{name}.corp.test")).join(" ");
    // The laptop has its own mounts.
    let set_up = format!(
        "cp {files}/* . && mkdir -p .kube && printf '127.0.0.1 localhost\\n10.89.0.1 {names}\\n' > hosts && \
         mount --bind hosts /etc/hosts && mkdir -p {ACCOUNT} && cp ca.crt {ACCOUNT} && \
         printf visitor > {ACCOUNT}/token && printf default > {ACCOUNT}/namespace"
    );
    laptop.shell(&set_up)?.success()?;
    kubeconfigs::each_gives_the_same_route_and_user(&node, &laptop)?;

    add_an_agents_pod(&node)?;
    grant(&node, "lister", "list", "nodes,pods,daemonsets")?;
    placement::left_out_are_the_nodes_that_the_controller_skips(&node, &laptop)?;
    the_verb_that_exec_lacks_is_named(&node, &laptop)
}

/// Nothing runs it, and its node has no address.
fn add_an_agents_pod(node: &Node) -> Result<()> {
    let metadata = json!({ "name": "agent", "labels": { "app.kubernetes.io/name": "plegwatch" } });
    let spec =
        json!({ "nodeName": "wanted", "hostPID": true, "containers": [{ "name": "plegwatch", "image": "none" }] });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec });
    wait::until("the default service account", || node.create(&pod))
}

fn grant(node: &Node, role: &str, verb: &str, resources: &str) -> Result<()> {
    node.kubectl(&["create", "clusterrole", role, "--verb", verb, "--resource", resources])?;
    node.kubectl(&["create", "clusterrolebinding", role, "--clusterrole", role, "--user=sre"]).map(drop)
}

fn the_verb_that_exec_lacks_is_named(node: &Node, laptop: &Laptop) -> Result<()> {
    let says = |line: &str, phrase: &str| {
        wait::until(phrase, || {
            let output = laptop.shell(line)?;
            let said = output.stdout + &output.stderr;
            ensure!(said.split_whitespace().collect::<Vec<_>>().join(" ").contains(phrase), "{said}");
            Ok(())
        })
    };
    // The API server looks for the kubelet only once it has allowed the request.
    let allowed = "no preferred addresses";
    says("kubectl plegwatch status wanted --via exec", "you may not exec")?;
    grant(node, "pod-getter", "get", "pods")?;
    grant(node, "exec-creator", "create", "pods/exec")?;
    says("kubectl exec agent -- true", allowed)?;
    for way in ["--via exec", ""] {
        says(&format!("kubectl plegwatch status wanted {way}"), "lacks the verb `get` on pods/exec")?;
    }
    grant(node, "exec-getter", "get", "pods/exec")?;
    says("kubectl plegwatch status wanted --via exec", allowed)
}
