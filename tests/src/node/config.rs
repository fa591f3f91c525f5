//! The configuration files of a node's programs, all in the node's folder.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Component, IMAGE, Node, Pleg};
use crate::enclosure::CONTROL_PLANE_IP;
use crate::json::merge;
use crate::programs;

/// People whom the API server knows, and who have no right until a test grants one. A name is also its user's token.
pub const USERS: [&str; 2] = ["sre", "visitor"];

pub const PLAIN_API_PORT: u16 = 8001;
pub const KUBELET_READ_ONLY_PORT: u16 = 10255;
pub const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";
pub const CRI_PROXY_SOCKET: &str = "/run/cri-proxy.sock";
const ADMIN_TOKEN: &str = "testbed";

impl Node {
    pub(super) fn write_configuration(&self) -> Result<()> {
        let folder = self.folder();
        fs::create_dir(folder.join("cni"))?;
        fs::create_dir(folder.join("manifests"))?;
        let network = json!({
            "cniVersion": "0.4.0",
            "name": "testbed",
            "plugins": [{ "type": "ptp", "ipam": { "type": "host-local", "subnet": "10.88.0.0/16" } }],
        });
        fs::write(folder.join("cni/10-testbed.conflist"), network.to_string())?;
        let server = if self.runs_control_plane() { Ipv4Addr::LOCALHOST } else { CONTROL_PLANE_IP };
        let cluster = json!({ "server": format!("https://{server}:443"), "insecure-skip-tls-verify": true });
        fs::write(self.enclosure.kubeconfig(), kubeconfig("admin", ADMIN_TOKEN, &cluster))?;
        if self.is_crio() {
            self.configure_crio()?;
        } else {
            fs::write(self.runtime_configuration(), self.containerd_configuration()?)?;
        }
        self.write_kubelet_configuration()
    }

    pub(super) fn write_credentials(&self) -> Result<()> {
        let users = USERS.map(|user| format!("{user},{user},{user}\n")).concat();
        fs::write(self.folder().join("tokens.csv"), format!("{ADMIN_TOKEN},admin,1,\"system:masters\"\n{users}"))?;
        self.run(&["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "service-account.key"])?;
        Ok(())
    }

    /// Restarts the kubelet with the other PLEG. Pods go on running.
    pub fn switch_pleg(&self, pleg: Pleg) -> Result<()> {
        self.running().pleg = pleg;
        self.write_kubelet_configuration()?;
        self.restart(Component::Kubelet)
    }

    /// As YAML, which is what kubeadm and others write, and of which JSON is a part.
    fn write_kubelet_configuration(&self) -> Result<()> {
        Ok(fs::write(self.folder().join("kubelet.yaml"), format!("{:#}\n", self.kubelet_configuration()))?)
    }

    fn containerd_configuration(&self) -> Result<String> {
        let runtime = self.spec.oci_runtime;
        Ok(format!(
            r#"version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{IMAGE}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {{ BinaryName = "{runtime}", SystemdCgroup = {is_systemd} }}
"#,
            folder = self.folder().display(),
            is_systemd = self.spec.kubelet_config["cgroupDriver"] == "systemd",
            plugins = programs::cni_plugins()?.display(),
            runtime = runtime.bundle().program(runtime.name())?.display(),
        ))
    }

    fn kubelet_configuration(&self) -> Value {
        let mut configuration = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "readOnlyPort": KUBELET_READ_ONLY_PORT,
            "authentication": { "anonymous": { "enabled": true }, "webhook": { "enabled": false } },
            "authorization": { "mode": "AlwaysAllow" },
            "failSwapOn": false,
            "oomScoreAdj": 0,
            "makeIPTablesUtilChains": false,
            "resolvConf": "",
            "imageGCHighThresholdPercent": 100,
            "evictionHard": { "memory.available": "1Mi" },
            "staticPodPath": self.folder().join("manifests"),
            "volumePluginDir": self.folder().join("volume-plugins"),
        });
        if self.pleg() == Pleg::Evented {
            configuration["featureGates"] = json!({ "EventedPLEG": true });
        }
        merge(&mut configuration, self.spec.kubelet_config.clone());
        configuration
    }
}

pub(crate) fn kubeconfig(user: &str, token: &str, cluster: &Value) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "testbed",
        "users": [{ "name": user, "user": { "token": token } }],
        "clusters": [{ "name": "testbed", "cluster": cluster }],
        "contexts": [{ "name": "testbed", "context": { "cluster": "testbed", "user": user } }],
    })
    .to_string()
}
