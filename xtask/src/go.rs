//! The tests' two small Go programs.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::{Cpu, programs};

use crate::{command, folders};

const RELEASE: &str = "1.24";
const KUBELET_SHAPES: &str = "tests/kubelet-shapes";
const MODULES: [&str; 2] = [KUBELET_SHAPES, "agent/goelf/tests/toolchains/specimen"];

pub fn lint() -> Result<()> {
    MODULES.into_iter().try_for_each(|module| {
        let changes = command::output(tool("gofmt", module)?.args(["-d", "."]))?;
        ensure!(changes.is_empty(), "run `gofmt -w {module}`:\n{changes}");
        command::run(tool("go", module)?.args(["vet", "./..."]))
    })
}

/// Stripped, as a kubelet is. Its functions are small enough to be inlined, which a kubelet's are not.
pub fn build_kubelet_shapes(cpu: Cpu, program: &Path) -> Result<()> {
    let mut go = tool("go", KUBELET_SHAPES)?;
    go.env("GOARCH", cpu.name()).args(["build", "-buildvcs=false", "-gcflags=k8s.io/...=-l", "-ldflags=-s -w", "-o"]);
    command::run(go.arg(program).arg("./kubernetes/cmd/kubelet"))
}

fn tool(name: &str, module: &str) -> Result<Command> {
    let mut tool = Command::new(programs::go(RELEASE)?.join(name));
    tool.current_dir(folders::workspace().join(module)).env_clear().env("HOME", testbed::folders::cache().join("go"));
    tool.envs([("GOTOOLCHAIN", "local"), ("GOPROXY", "off"), ("CGO_ENABLED", "0")]);
    Ok(tool)
}
