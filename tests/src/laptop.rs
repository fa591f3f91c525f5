//! A user's own machine: kubectl, the plugin, a kubeconfig, and a route to the control plane alone.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::enclosure::{CONTROL_PLANE_IP, Enclosure};
use crate::{Node, Output, Process, folders};

pub struct Laptop {
    enclosure: Enclosure,
}

impl Laptop {
    /// `user` is one of [`crate::USERS`].
    pub fn of(user: &str, control_plane: &Node) -> Result<Self> {
        let plugin = folders::profile().join("kubectl-plegwatch");
        ensure!(plugin.is_file(), "there is no plugin at {}: run `cargo build --workspace`", plugin.display());
        let enclosure = Enclosure::create(user, &[control_plane.kubectl_folder()?, folders::profile()])?;
        enclosure.plug_into(&control_plane.enclosure)?;
        let authority = control_plane.folder().join("certs/apiserver.crt");
        let cluster = json!({ "server": format!("https://{CONTROL_PLANE_IP}"), "certificate-authority": authority });
        fs::write(enclosure.kubeconfig(), crate::node::kubeconfig(user, user, &cluster))?;
        Ok(Self { enclosure })
    }

    /// Its home, where every line is run.
    pub fn folder(&self) -> &Path {
        &self.enclosure.folder
    }

    /// A port of its loopback, for a stand-in server.
    pub fn listen(&self, port: u16) -> Result<TcpListener> {
        self.enclosure.make_socket(|| TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
    }

    /// A line as it is typed or pasted into a shell. The log called `terminal` keeps what the user saw.
    pub fn shell(&self, line: &str) -> Result<Output> {
        let output = self.enclosure.output(&["sh", "-c", line], "")?;
        let Output { stdout, stderr, status, .. } = &output;
        writeln!(self.enclosure.logs.append_to("terminal")?, "$ {line}\n{stdout}{stderr}[{status}]\n")?;
        Ok(output)
    }

    /// [`Self::shell`], for a command that may never end. Its output goes to the log called `name`.
    pub fn spawn(&self, name: &str, line: &str) -> Result<Process> {
        self.enclosure.spawn(name, &["sh", "-c", &format!("exec {line}")], &[])
    }
}
