//! A node's place in its cluster: it runs the control plane, or has joined the node that does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::config::PLAIN_API_PORT;
use super::{NODE_NAME, Node, NodeBuilder};
use crate::enclosure::{CONTROL_PLANE_IP, Enclosure, Response};
use crate::wait;

pub(super) struct Role {
    pub name: String,
    /// Another node's.
    pub control_plane: Option<Arc<Enclosure>>,
}

impl Role {
    pub fn control_plane() -> Self {
        Self { name: NODE_NAME.to_owned(), control_plane: None }
    }

    /// Returns the node's address.
    pub fn set_up_network(&self, enclosure: &Enclosure) -> Result<Ipv4Addr> {
        enclosure.output(&["hostname", &self.name], "")?.success()?;
        match &self.control_plane {
            Some(control_plane) => enclosure.plug_into(control_plane),
            None => enclosure.take_control_plane_addresses(),
        }
    }
}

impl NodeBuilder {
    /// [`Self::start`], with a kubelet and a runtime only. [`Node::apply`] binds pods to the node that it is called on.
    pub fn join(self, control_plane: &Node, name: &str) -> Result<Node> {
        ensure!(control_plane.runs_control_plane(), "{} runs no control plane", control_plane.name());
        Node::boot(self, Role { name: name.to_owned(), control_plane: Some(Arc::clone(&control_plane.enclosure)) })
    }
}

impl Node {
    /// [`NODE_NAME`], unless it has joined another node.
    pub fn name(&self) -> &str {
        &self.role.name
    }

    /// While `work` runs, the control plane gets no reply from this port of the node, as behind a firewall.
    pub fn with_port_firewalled<T>(&self, port: u16, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let rule = format!("to {CONTROL_PLANE_IP} ipproto tcp sport {port} blackhole");
        self.enclosure.ip(&format!("rule add {rule}"))?;
        let outcome = work();
        self.enclosure.ip(&format!("rule del {rule}")).and(outcome)
    }

    /// While `work` runs, nothing that this control plane sends reaches `worker`.
    pub fn with_packets_dropped<T>(&self, worker: &Self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let rule = format!("to {} blackhole", worker.address());
        self.enclosure.ip(&format!("rule add {rule}"))?;
        let outcome = work();
        self.enclosure.ip(&format!("rule del {rule}")).and(outcome)
    }

    /// A strategic merge patch with the bearer's rights. Unlike kubectl, it does not read the object first.
    pub fn patch_with_token(&self, token: &str, path: &str, patch: &serde_json::Value) -> Result<Response> {
        let headers =
            [&format!("Authorization: Bearer {token}")[..], "Content-Type: application/strategic-merge-patch+json"];
        self.api_request(&format!("PATCH {path}"), &headers, &patch.to_string())
    }

    /// The API's watch of this cluster's pods, from now on: a line of JSON for each change.
    pub fn watch_pods(&self, lasting: Duration) -> Result<impl Iterator<Item = io::Result<String>> + use<>> {
        let mut stream = self.role.control_plane.as_ref().unwrap_or(&self.enclosure).connect(PLAIN_API_PORT)?;
        stream.set_read_timeout(Some(lasting + wait::PATIENCE))?;
        let path = format!("/api/v1/pods?watch=1&timeoutSeconds={}", lasting.as_secs());
        write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        Ok(BufReader::new(stream).lines().skip_while(|line| line.as_ref().is_ok_and(|line| !line.starts_with('{'))))
    }

    pub(super) fn runs_control_plane(&self) -> bool {
        self.role.control_plane.is_none()
    }

    /// As the cluster's administrator. `target` is a method and a path.
    pub(super) fn api_request(&self, target: &str, headers: &[&str], body: &str) -> Result<Response> {
        self.role.control_plane.as_ref().unwrap_or(&self.enclosure).request(PLAIN_API_PORT, target, headers, body)
    }
}
