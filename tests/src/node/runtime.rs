//! Going to the node's container runtime directly.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::config::{CONTAINERD_SOCKET, CRI_PROXY_SOCKET};
use super::{Component, Node, NodeBuilder, crio, supplied};
use crate::cri::grpc::Client;
use crate::cri::{CriProxy, Message, duplicate};
use crate::programs::OciRuntime;
use crate::wait;

impl NodeBuilder {
    pub(super) fn runtime_socket(&self) -> &'static str {
        if self.is_crio { crio::SOCKET } else { CONTAINERD_SOCKET }
    }
}

impl Node {
    pub fn is_crio(&self) -> bool {
        self.spec.is_crio
    }

    /// As the kernel has it, cut short.
    pub fn shim_name(&self) -> &'static str {
        if self.is_crio() { "conmon" } else { "containerd-shim" }
    }

    pub fn oci_runtime(&self) -> Result<OciRuntime> {
        let supplied = if self.is_crio() { supplied::oci_runtime()? } else { None };
        Ok(supplied.unwrap_or(self.spec.oci_runtime))
    }

    pub fn runtime_configuration(&self) -> PathBuf {
        self.folder().join(if self.is_crio() { "crio.conf" } else { "containerd.toml" })
    }

    /// Replaces a text in the runtime's configuration, and restarts the runtime.
    pub fn reconfigure_runtime(&self, old: &str, new: &str) -> Result<()> {
        let settings = fs::read_to_string(self.runtime_configuration())?;
        ensure!(settings.contains(old), "{old} is not in the runtime's configuration: {settings}");
        fs::write(self.runtime_configuration(), settings.replace(old, new))?;
        self.restart(Component::Runtime)
    }

    /// Puts a script in front of the OCI runtime, and restarts the runtime. In the script, `RUNC` stands for the real
    /// program and `FOLDER` for the node's folder.
    pub fn wrap_oci_runtime(&self, script: &str) -> Result<()> {
        let real = self.oci_runtime_path()?;
        let script = script.replace("FOLDER", &self.folder().to_string_lossy()).replace("RUNC", &real);
        self.reconfigure_runtime(&real, &self.write_script("oci-wrapper", &script)?.to_string_lossy())
    }

    /// Adds a handler whose OCI runtime is a script, with a RuntimeClass of the same name, and restarts the runtime.
    /// In the script, `RUNC` stands for the node's usual one.
    pub fn add_runtime_class(&self, name: &str, script: &str) -> Result<()> {
        let (settings, usual) = (fs::read_to_string(self.runtime_configuration())?, self.oci_runtime_path()?);
        let own = self.write_script(&format!("handler-{name}"), &script.replace("RUNC", &usual))?;
        let table = settings.split("\n[").find(|table| table.contains(&usual)).context("no handler")?;
        let (heading, options) = table.split_once("]\n").context("no handler")?;
        let (handlers, _) = heading.rsplit_once('.').context("no handler")?;
        let options = options.replace(&usual, &own.to_string_lossy());
        fs::write(self.runtime_configuration(), format!("{settings}[{handlers}.{name}]\n{options}\n"))?;
        self.restart(Component::Runtime)?;

        let class = json!({ "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": name }, "handler": name });
        self.create(&class)
    }

    fn oci_runtime_path(&self) -> Result<String> {
        let settings = fs::read_to_string(self.runtime_configuration())?;
        let key = if self.is_crio() { "runtime_path = \"" } else { "BinaryName = \"" };
        let path = settings.split(key).nth(1).and_then(|rest| rest.split('"').next());
        path.map(str::to_owned).context("the runtime's configuration names no OCI runtime")
    }

    /// Gives every new container this `createRuntime` hook, and restarts the runtime.
    pub fn add_oci_hook(&self, hook: &Value) -> Result<()> {
        if self.is_crio() {
            let rule =
                json!({ "version": "1.0.0", "hook": hook, "when": { "always": true }, "stages": ["createRuntime"] });
            fs::create_dir_all(self.crio_hooks())?;
            fs::write(self.crio_hooks().join("hook.json"), rule.to_string())?;
        } else {
            let specification = self.folder().join("base-spec.json");
            let mut base: Value = serde_json::from_str(&self.run(&["ctr", "oci", "spec"])?)?;
            base["process"]["rlimits"].take();
            base["hooks"] = json!({ "createRuntime": [hook] });
            fs::write(&specification, base.to_string())?;
            // The file ends in the OCI runtime's table.
            let settings = fs::read_to_string(self.runtime_configuration())?;
            fs::write(self.runtime_configuration(), format!("{settings}  base_runtime_spec = {specification:?}\n"))?;
        }
        self.restart(Component::Runtime)
    }

    pub fn write_script(&self, name: &str, script: &str) -> Result<PathBuf> {
        let file = self.folder().join(name);
        fs::write(&file, script)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
        Ok(file)
    }

    /// The container's OCI bundle.
    pub(super) fn bundle(&self, container_id: &str) -> String {
        match self.is_crio() {
            true => crio::bundle(container_id),
            false => format!("/run/containerd/io.containerd.runtime.v2.task/k8s.io/{container_id}"),
        }
    }

    pub(super) fn ping_runtime(&self) -> Result<()> {
        let ping = async |client: &Client| client.call("Version", &Message::default()).await.map(drop);
        self.with_cri_client(self.spec.runtime_socket(), ping)
    }

    pub fn cri_proxy(&self) -> Result<&CriProxy> {
        self.cri_proxy.as_ref().context("this node has no CRI proxy: build it with `with_cri_proxy`")
    }

    /// The path, inside the node, that the kubelet is given.
    pub fn cri_socket(&self) -> &'static str {
        if self.cri_proxy.is_some() { CRI_PROXY_SOCKET } else { self.spec.runtime_socket() }
    }

    /// One unary call of the runtime service, by the way that the kubelet takes.
    pub fn cri_call(&self, method: &str, request: &Message) -> Result<Message> {
        self.with_cri_client(self.cri_socket(), async |client| client.call(method, request).await)
    }

    /// Starts a second copy of a running container, with the same labels and the next attempt number, and returns its ID.
    pub fn duplicate_container(&self, pod: &str, container: &str) -> Result<String> {
        let id = self.container_id(pod, container)?;
        let specification = serde_json::from_str(&self.task_file(&id, "config.json")?)?;
        self.with_cri_client(self.spec.runtime_socket(), async |client| {
            duplicate::start_copy(client, &id, &specification).await
        })
    }

    fn with_cri_client<T>(&self, socket: &str, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let session = async { work(&Client::connect(&self.host_path(socket)).await?.0).await };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(async { tokio::time::timeout(wait::PATIENCE, session).await })
            .context("the runtime is silent")?
    }
}
