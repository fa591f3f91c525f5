//! The one image that pods and sandboxes run: busybox and the workload.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::image::{self, Files, Image};
use crate::pod::IMAGE;
use crate::process::run_on_host;
use crate::{Cpu, folders};

/// Writes it under `folder`, as an archive that a runtime imports.
pub fn build(folder: &Path, busybox: &Path) -> Result<PathBuf> {
    let mut files = Files::default();
    ["bin", "etc", "tmp"].into_iter().try_for_each(|path| files.folder(path))?;
    files.program("bin/busybox", busybox)?;
    files.program("bin/workload", &folders::built("workload"))?;
    let mut list = Command::new(busybox);
    list.arg("--list");
    for applet in run_on_host(list)?.lines().filter(|applet| *applet != "busybox") {
        files.link(&format!("bin/{applet}"), "busybox")?;
    }
    let config = json!({ "Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap 'exit 0' TERM; sleep 9999999 & wait"] });
    let archive = folder.join("image.tar");
    fs::create_dir_all(folder)?;
    image::write(IMAGE, vec![Image { cpu: Cpu::HOST, files, config }], &archive)?;
    Ok(archive)
}
