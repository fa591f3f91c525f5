//! A supplied CRI-O as the node's runtime, with Debian's conmon and runc or crun.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{IMAGE, Node};
use crate::programs::{self, Bundle, Supplied};

pub const SOCKET: &str = "/run/crio/crio.sock";
pub const COMMAND: &str = "supplied/crio --config=crio.conf --config-dir=";
const RUN_ROOT: &str = "/run/containers/storage";
const ROOT: &str = "/var/lib/containers/storage";

/// CRI-O has no setting for either change. A node in a container may not lower a process's OOM score, and Debian 12's
/// crun refuses a newer version of the specification.
const OCI_RUNTIME: &str = r#"#!/bin/sh
for word; do
    [ "$previous" = --bundle ] && sed -Ei 's/("oomScoreAdj": ?)-[0-9]+/\10/; s/("ociVersion": ?)"[^"]*"/\1"1.0.2"/' "$word/config.json"
    previous=$word
done
LD_LIBRARY_PATH=LIBRARIES exec PROGRAM "$@"
"#;

/// CRI-O sets limits for each controller in this file, and runc fails on one that a hybrid host has not mounted.
const HIDE_HUGETLB: &str =
    r"grep -v '^hugetlb\s0\s' /proc/cgroups >/run/cgroups; mount --bind /run/cgroups /proc/cgroups";

fn helpers() -> Bundle {
    let packages = ["conmon", "libglib2.0-0", "skopeo", "libgpgme11", "libassuan0", "libdevmapper1.02.1"];
    Bundle::debian("crio-helpers", "bookworm", &packages)
}

pub fn bundle(container_id: &str) -> String {
    format!("{RUN_ROOT}/overlay-containers/{container_id}/userdata")
}

impl Node {
    /// Every folder that CRI-O would make outside the node's private mounts is moved into the node's own.
    pub(super) fn configure_crio(&self) -> Result<()> {
        self.link_as("crio", Supplied::Crio)?;
        self.run(&["sh", "-ec", HIDE_HUGETLB])?;
        let (runtime, helpers) = (self.oci_runtime()?, helpers());
        let program = runtime.bundle().program(runtime.name())?.display().to_string();
        let script = OCI_RUNTIME.replace("LIBRARIES", &runtime.bundle().library_path()?).replace("PROGRAM", &program);
        let is_systemd = self.spec.kubelet_config["cgroupDriver"] == "systemd";
        let configuration = format!(
            r#"[crio]
root = "{ROOT}"
runroot = "{RUN_ROOT}"
storage_driver = "overlay"
[crio.api]
stream_address = "127.0.0.1"
[crio.image]
pause_image = "{IMAGE}"
pause_command = ""
signature_policy = "{folder}/policy.json"
signature_policy_dir = "{folder}/crio/policies"
namespaced_auth_dir = "{folder}/crio/auth"
[crio.network]
network_dir = "{folder}/cni"
plugin_dirs = ["{plugins}"]
[crio.nri]
enable_nri = false
[crio.runtime]
cgroup_manager = "{manager}"
default_runtime = "{name}"
pinns_path = "{pinns}"
hooks_dir = ["{hooks}"]
cdi_spec_dirs = []
decryption_keys_path = "{folder}/crio/keys"
irqbalance_config_restore_file = "disable"
apparmor_profile = "unconfined"
disable_hostport_mapping = true
enable_criu_support = false
# Debian 12's crun cannot write the default, -1.
pids_limit = 4096
[crio.runtime.runtimes.{name}]
runtime_path = "{wrapper}"
runtime_root = "/run/{name}"
monitor_path = "{conmon}"
monitor_cgroup = "pod"
monitor_env = ["PATH=/usr/bin:/bin", "LD_LIBRARY_PATH={libraries}"]
"#,
            folder = self.folder().display(),
            plugins = programs::cni_plugins()?.display(),
            manager = if is_systemd { "systemd" } else { "cgroupfs" },
            name = runtime.name(),
            pinns = Supplied::Crio.file()?.with_file_name("pinns").display(),
            hooks = self.crio_hooks().display(),
            wrapper = self.write_script("oci-runtime", &script)?.display(),
            conmon = helpers.program("conmon")?.display(),
            libraries = helpers.library_path()?,
        );
        fs::write(self.folder().join("policy.json"), r#"{"default":[{"type":"insecureAcceptAnything"}]}"#)?;
        Ok(fs::write(self.runtime_configuration(), configuration)?)
    }

    pub(super) fn import_into_crio(&self, archive: &Path) -> Result<()> {
        let (archive, helpers) = (archive.to_string_lossy(), helpers());
        let manifest: Value = serde_json::from_str(&self.run(&["tar", "-xOf", &archive, "manifest.json"])?)?;
        let name = manifest[0]["RepoTags"][0].as_str().context("the archive names no image")?;
        self.run(&[
            "env",
            &format!("LD_LIBRARY_PATH={}", helpers.library_path()?),
            &helpers.program("skopeo")?.to_string_lossy(),
            "--policy=policy.json",
            "copy",
            &format!("docker-archive:{archive}"),
            &format!("containers-storage:[overlay@{ROOT}+{RUN_ROOT}]{name}"),
        ])
        .map(drop)
    }

    /// The folder in which CRI-O looks for OCI hooks.
    pub(super) fn crio_hooks(&self) -> PathBuf {
        self.folder().join("crio/hooks")
    }
}
