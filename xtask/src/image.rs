//! The container image: the statically linked agent, and nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::Cpu;
use testbed::image::{self, Files, Image};

use crate::pinned_rust::PinnedRust;
use crate::{apt, command, folders, linker_script};

/// It names no registry that someone else could publish to.
pub const REPOSITORY: &str = "localhost/plegwatch";

/// What the tests and the plugin add to the agent's dependencies. Without it, half of those would be compiled again.
const FEATURES_OF_THE_TESTS: &str =
    "tokio/rt-multi-thread,rustix/default,kube/proxy,kube/ws,p521,plegwatch-answers/schema";

#[derive(clap::Args)]
pub struct Options {
    /// Pack the unoptimised agent, as the scenarios do
    #[arg(long)]
    dev: bool,
}

#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release(Cpu),
    ReleaseWithSymbols,
}

pub fn run(options: &Options) -> Result<()> {
    let agent = link_statically("plegwatch", if options.dev { Profile::Dev } else { Profile::Release(Cpu::HOST) })?;
    let archive = agent.with_file_name("plegwatch-image.tar");
    pack(&[(Cpu::HOST, agent)], &archive)?;
    println!("{}", archive.display());
    Ok(())
}

/// Takes the agent for each CPU.
pub fn pack(agents: &[(Cpu, PathBuf)], archive: &Path) -> Result<()> {
    let mut images = Vec::new();
    for (cpu, agent) in agents {
        let mut files = Files::default();
        files.program("plegwatch", agent)?;
        // The PATH is for `kubectl exec … -- plegwatch`.
        let config = json!({ "Entrypoint": ["/plegwatch"], "Cmd": ["run"], "Env": ["PATH=/"] });
        images.push(Image { cpu: *cpu, files, config });
    }
    let name = format!("{REPOSITORY}:{}", env!("CARGO_PKG_VERSION"));
    eprintln!("wrote {name} ({})", image::write(&name, images, archive)?);
    Ok(())
}

/// This also leaves the static agent where the scenarios look, so they all run what is shipped.
pub fn for_scenarios() -> Result<()> {
    run(&Options { dev: true })
}

/// The agent as it is shipped, unless `$PLEGWATCH_TEST_AGENT` names another.
pub fn release_agent() -> Result<PathBuf> {
    agent(Profile::Release(Cpu::HOST))
}

/// Builds nothing if `$PLEGWATCH_TEST_AGENT` names one.
pub fn agent(profile: Profile) -> Result<PathBuf> {
    if std::env::var_os("PLEGWATCH_TEST_AGENT").is_some() {
        return Ok(testbed::Agent::program());
    }
    link_statically("plegwatch", profile)
}

/// Only the last crate needs the flag, so the dependencies of an ordinary build serve.
pub fn link_statically(package: &str, profile: Profile) -> Result<PathBuf> {
    let rustc = |cargo| {
        let mut cargo = command::without_package_variables(cargo);
        cargo.current_dir(folders::workspace()).args(["rustc", "--locked", "--package", package, "--bin", package]);
        cargo
    };
    let mut cargo = rustc(Command::new(env!("CARGO")));
    let folder = match profile {
        Profile::Dev => {
            cargo.args(["--features", FEATURES_OF_THE_TESTS, "--"]);
            "debug".to_owned()
        }
        Profile::Release(Cpu::HOST) | Profile::ReleaseWithSymbols => {
            cargo.args(["--release", "--"]);
            if package == "plegwatch" {
                cargo.arg(format!("-Clink-arg=-T{}", linker_script::write()?.display()));
            }
            "release".to_owned()
        }
        Profile::Release(cpu) => {
            let (rust, target) = (PinnedRust::install()?, format!("{}-unknown-linux-gnu", cpu.machine()));
            cargo = rustc(rust.cargo_that_builds_std());
            // A folder of its own, since that cargo would keep invalidating the host's build scripts.
            cargo.args(["--release", "-Zbuild-std=std,panic_abort", "--target", &target, "--target-dir"]);
            cargo.arg(folders::target().join("cross")).args(["--", &format!("-Clinker={}", cross_compiler(cpu)?)]);
            format!("cross/{target}/release")
        }
    };
    let stripped = if matches!(profile, Profile::ReleaseWithSymbols) { "debuginfo" } else { "symbols" };
    cargo.args(["-Ctarget-feature=+crt-static", &format!("-Cstrip={stripped}")]);
    // Generated code would put the checkout's path into the binary.
    command::run(cargo.arg(format!("--remap-path-prefix={}=target", folders::target().display())))?;
    let program = folders::target().join(folder).join(package);
    require_static(&program)?;
    Ok(program)
}

/// Installs GCC and the C library for another CPU, and returns the compiler's name.
pub fn cross_compiler(cpu: Cpu) -> Result<String> {
    let triple = format!("{}-linux-gnu", cpu.machine());
    apt::install_missing(&[
        (&format!("gcc-{}", triple.replace('_', "-")), &format!("/usr/bin/{triple}-gcc")),
        (&format!("libc6-dev-{}-cross", cpu.name()), &format!("/usr/{triple}/lib/libc.a")),
    ])?;
    Ok(format!("{triple}-gcc"))
}

fn require_static(program: &Path) -> Result<()> {
    let headers = command::output(Command::new("readelf").args(["--program-headers", "--dynamic"]).arg(program))?;
    let is_dynamic = headers.contains("INTERP") || headers.contains("(NEEDED)");
    ensure!(!is_dynamic, "{} needs shared libraries, and the image has none", program.display());
    Ok(())
}
