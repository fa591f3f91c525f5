//! The one image that pods and sandboxes run: busybox and the workload.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use crate::folders;
use crate::process::run_on_host;

pub const IMAGE: &str = "testbed.test/workload:1";

/// Writes it under `folder`, as an archive that containerd imports.
pub fn build(folder: &Path, busybox: &Path) -> Result<PathBuf> {
    let run = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder);
        run_on_host(command)
    };
    for empty in ["root/bin", "root/etc", "root/tmp"] {
        fs::create_dir_all(folder.join(empty))?;
    }
    let bin = folder.join("root/bin");
    fs::copy(busybox, bin.join("busybox"))?;
    fs::copy(folders::built("workload"), bin.join("workload"))?;
    for applet in run(busybox, &["--list"])?.lines().filter(|applet| *applet != "busybox") {
        symlink("busybox", bin.join(applet))?;
    }
    run("tar".as_ref(), &["-C", "root", "-cf", "layer.tar", "."])?;
    let checksum = run("sha256sum".as_ref(), &["layer.tar"])?;
    let digest = checksum.split(' ').next().context("sha256sum printed nothing")?;

    let configuration = json!({
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "os": "linux",
        "config": { "Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap 'exit 0' TERM; sleep 9999999 & wait"] },
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{digest}")] },
    });
    let manifest = json!([{ "Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"] }]);
    fs::write(folder.join("config.json"), configuration.to_string())?;
    fs::write(folder.join("manifest.json"), manifest.to_string())?;
    run("tar".as_ref(), &["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"])?;
    Ok(folder.join("image.tar"))
}
