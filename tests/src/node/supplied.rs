//! Runs a scenario, unchanged, on the programs that variables name.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Node;
use crate::json::merge;
use crate::programs::{OciRuntime, Supplied};

/// A scenario that asks for an older kubelet is about that one's bugs, and keeps it.
const NEWEST_PACKAGED: &str = "1.34.3";

const OCI_RUNTIME: &str = "PLEGWATCH_TEST_OCI_RUNTIME";

/// The one that CRI-O is to use.
pub fn oci_runtime() -> Result<Option<OciRuntime>> {
    match env::var(OCI_RUNTIME).unwrap_or_default().as_str() {
        "" => Ok(None),
        "runc" => Ok(Some(OciRuntime::Runc)),
        "crun" => Ok(Some(OciRuntime::Crun)),
        other => bail!("{OCI_RUNTIME} is {other:?}: set it to runc or crun"),
    }
}

impl Node {
    /// The control plane stays the packaged one.
    pub(super) fn take_supplied_kubelet(&mut self) -> Result<()> {
        if !Supplied::Kubelet.is_given() || self.spec.kubernetes != NEWEST_PACKAGED {
            return Ok(());
        }
        self.use_kubelet(self.link_as("kubelet", Supplied::Kubelet)?);
        let mut settings = json!({ "failCgroupV1": false });
        if self.kubelet_minor_version()? >= 36 {
            // An older API server drops the field that this fills, and the kubelet then sends every status for ever.
            settings["featureGates"] = json!({ "InPlacePodLevelResourcesVerticalScaling": false });
        }
        merge(&mut settings, self.spec.kubelet_config.take());
        self.spec.kubelet_config = settings;
        Ok(())
    }

    /// Such as 36, of the file that the kubelet's next start runs.
    pub fn kubelet_minor_version(&self) -> Result<u32> {
        let kubelet = self.running().kubelet.display().to_string();
        let said = self.run(&[&kubelet, "--version"])?;
        let minor = said.split('.').nth(1).and_then(|minor| minor.parse().ok());
        minor.with_context(|| format!("{kubelet} --version says {said:?}, which is no kubelet's version"))
    }

    /// A process is named after the path that starts it, and a supplied file may have any name.
    pub(super) fn link_as(&self, name: &str, program: Supplied) -> Result<PathBuf> {
        let link = self.folder().join("supplied").join(name);
        fs::create_dir_all(link.with_file_name(""))?;
        symlink(program.file()?, &link)?;
        Ok(link)
    }
}
