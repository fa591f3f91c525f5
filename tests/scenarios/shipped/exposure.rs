//! What the default install gives to a reader, and to someone who listens on a node's network.

use anyhow::{Result, ensure};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use testbed::{Laptop, Node, programs};

use super::pod_agent::{AGENT_PORT, PodAgent};
use super::reader::{COULD_NOT_ASK, FINE, Reader};
use super::release::NAMESPACE;

/// The test kubelet's read-only port, which stands for whatever else listens on a node's address.
pub const OTHER_PORT: u16 = 10255;

/// `target` is `[SCHEME:]POD[:PORT]`.
pub fn through_the_proxy(namespace: &str, target: &str, path: &str) -> String {
    format!("kubectl get --raw /api/v1/namespaces/{namespace}/pods/{target}/proxy{path}")
}

pub fn check_what_a_reader_reaches(node: &Node, reader: &Reader, admin: &Laptop, tenants_pod: &str) -> Result<()> {
    let agent = PodAgent::on(node)?.pod;
    for scheme in ["", "https:"] {
        let scrape = through_the_proxy("plegwatch", &format!("{scheme}{agent}:{AGENT_PORT}"), "/metrics");
        reader.expect(&scrape, FINE, &["plegwatch_source_up"])?;
    }
    let elsewhere = through_the_proxy("plegwatch", &format!("{agent}:{OTHER_PORT}"), "/healthz");
    reader.expect(&elsewhere, COULD_NOT_ASK, &["reaches only the agents' port"])?;
    ensure!(admin.shell(&elsewhere)?.success()? == "ok", "an admin has lost the proxy");
    for (namespace, pod) in [("default", tenants_pod), ("kube-system", "any")] {
        let line = through_the_proxy(namespace, &format!("{pod}:{AGENT_PORT}"), "/");
        reader.expect(&line, COULD_NOT_ASK, &[r#"cannot get resource "pods/proxy""#])?;
    }
    let exec = format!("kubectl exec {NAMESPACE} {agent} -- plegwatch findings");
    reader.expect(&exec, COULD_NOT_ASK, &[r#"resource "pods/exec""#]).map(drop)
}

pub fn check_what_a_listener_sees(
    control_plane: &Node,
    node: &Node,
    reader: &Reader,
    admin: &Laptop,
    pod: &str,
) -> Result<()> {
    let agent = PodAgent::on(node)?.pod;
    let token = control_plane.kubectl(&["create", "token", NAMESPACE, "plegwatch-reader", "--audience=plegwatch"])?;
    let token = token.trim();
    // The plugin gets tokens of its own, whose claims begin alike.
    let of_any_token = &URL_SAFE_NO_PAD.encode(r#"{"aud":["plegwatch"],"#);

    let (answered_bytes, capture) = node.capture(|| {
        let explanation = reader.expect(&format!("kubectl plegwatch explain {pod}"), FINE, &[pod])?;
        let bundle = reader.expect(&format!("kubectl plegwatch bundle node/{} --file -", node.name()), FINE, &[pod])?;
        // As a plugin that knows no TLS asks. The API server passes nothing on.
        let plain = through_the_proxy("plegwatch", &format!("{agent}:{AGENT_PORT}"), "/api/v1/status");
        reader.expect(&plain, COULD_NOT_ASK, &["only over TLS"])?;
        Ok(explanation.len() + bundle.len())
    })?;
    let seen_bytes = capture.bytes_from(AGENT_PORT);
    ensure!(seen_bytes > answered_bytes, "the capture has {seen_bytes} bytes of answers of {answered_bytes}");
    for secret in [of_any_token, pod, "/api/v1/"] {
        ensure!(!capture.holds(secret), "{secret} has crossed the network in the clear");
    }

    // The control: the same capture does see a token and that name, where they are sent without TLS.
    let (refusal, capture) = node.capture(|| {
        admin.shell(&through_the_proxy("plegwatch", &format!("{agent}:{OTHER_PORT}"), "/pods"))?.success()?;
        let url = format!("http://{}:{AGENT_PORT}/api/v1/status", node.address());
        let (busybox, header) = (programs::busybox()?, format!("X-Plegwatch-Token: {token}"));
        control_plane.output(&[&busybox.to_string_lossy(), "wget", "-qO-", "--header", &header, &url])
    })?;
    ensure!(refusal.stderr.contains("400 Bad Request"), "{refusal:?}");
    for sent in [of_any_token, token, pod, "/api/v1/"] {
        ensure!(capture.holds(sent), "the capture has missed {sent}");
    }
    Ok(())
}
