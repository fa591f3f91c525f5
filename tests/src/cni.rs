//! The node's real CNI plugin, behind a script that can make its commands hang or fail.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::{Node, programs};

/// `command` is always `ADD` or `DEL`.
pub struct FaultyPlugin {
    folder: PathBuf,
}

impl FaultyPlugin {
    /// Restarts the runtime. The plugin keeps its name, `ptp`.
    pub fn install(node: &Node) -> Result<Self> {
        let (real, folder) = (programs::cni_plugins()?, node.folder().join("plugin-faults"));
        // Apart from the faults' files: CRI-O reloads at any change among the plugins, and waits for a hung one to do so.
        let plugins = node.folder().join("faulty-plugins");
        fs::create_dir(&folder)?;
        fs::create_dir(&plugins)?;
        for plugin in ["host-local", "loopback"] {
            symlink(real.join(plugin), plugins.join(plugin))?;
        }
        let (real, own) = (real.display().to_string(), folder.display().to_string());
        let script = format!(
            "#!/bin/sh\nflock --shared {own}/$CNI_COMMAND.gate true\n\
             cat {own}/$CNI_COMMAND.error 2>/dev/null && exit 1\nexec {real}/ptp\n"
        );
        fs::write(plugins.join("ptp"), script)?;
        fs::set_permissions(plugins.join("ptp"), fs::Permissions::from_mode(0o755))?;
        node.reconfigure_runtime(&real, &plugins.to_string_lossy())?;
        Ok(Self { folder })
    }

    /// Until the returned file is dropped.
    pub fn hang(&self, command: &str) -> Result<File> {
        let gate = File::create(self.folder.join(format!("{command}.gate")))?;
        gate.lock()?;
        Ok(gate)
    }

    pub fn fail(&self, command: &str, message: &str) -> Result<()> {
        let error = json!({ "cniVersion": "0.4.0", "code": 999, "msg": message });
        Ok(fs::write(self.folder.join(format!("{command}.error")), error.to_string())?)
    }

    pub fn stop_failing(&self, command: &str) -> Result<()> {
        Ok(fs::remove_file(self.folder.join(format!("{command}.error")))?)
    }
}
