//! Installs the last commit as a user would, and runs the demo with the result.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{command, folders};

/// All that the build finds on its PATH: Rust, and the C compiler that ring needs.
const TOOLS: [&str; 6] = ["cargo", "rustc", "cc", "as", "ar", "ld"];

pub fn run() -> Result<()> {
    testbed::preflight::check()?;
    // Outside the checkout, whose cargo configuration would apply within it.
    let folder = testbed::folders::cache().join(format!("install-{}", std::process::id()));
    let outcome = install(&folder).and_then(|()| {
        let mut demo = Command::new(env::current_exe()?);
        command::run(demo.arg("demo").current_dir(&folder).env("PLEGWATCH_TEST_AGENT", folder.join("bin/plegwatch")))
    });
    let _ = fs::remove_dir_all(&folder);
    outcome
}

fn install(folder: &Path) -> Result<()> {
    let (tools, search_path) = (folder.join("tools"), env::var_os("PATH").unwrap_or_default());
    fs::create_dir_all(&tools).with_context(|| format!("cannot create {}", tools.display()))?;
    for tool in TOOLS {
        let found = env::split_paths(&search_path).map(|each| each.join(tool)).find(|path| path.is_file());
        symlink(found.with_context(|| format!("{tool} is not on the PATH"))?, tools.join(tool))?;
    }
    let mut cargo = command::without_package_variables(Command::new(tools.join("cargo")));
    cargo.current_dir(folder).env("PATH", &tools).env_remove("RUSTC_BOOTSTRAP").env_remove("PROTOC");
    let repository = format!("file://{}", folders::workspace().display());
    command::run(cargo.args(["install", "--locked", "--git", &repository, "plegwatch", "--root"]).arg(folder))
}
