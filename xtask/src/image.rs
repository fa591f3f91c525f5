//! The container image: the statically linked agent, and nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::image::{self, ARCHITECTURE, Files, Image};

use crate::{command, folders};

/// It names no registry that someone else could publish to.
pub const REPOSITORY: &str = "localhost/plegwatch";

/// What the tests and the plugin add to the agent's dependencies. Without it, half of those would be compiled again.
const FEATURES_OF_THE_TESTS: &str = "tokio/rt-multi-thread,rustix/default,kube/proxy,kube/ws";

#[derive(clap::Args)]
pub struct Options {
    /// Pack the unoptimised agent, as the scenarios do
    #[arg(long)]
    dev: bool,
}

#[derive(Clone, Copy)]
pub enum Profile<'a> {
    Dev,
    /// Without a target, it is for this machine.
    Release {
        target: Option<&'a str>,
    },
}

pub fn run(options: &Options) -> Result<()> {
    let agent =
        link_statically("plegwatch", if options.dev { Profile::Dev } else { Profile::Release { target: None } })?;
    let archive = agent.with_file_name("plegwatch-image.tar");
    pack(&[(ARCHITECTURE, agent)], &archive)?;
    println!("{}", archive.display());
    Ok(())
}

/// Takes the agent for each CPU.
pub fn pack(agents: &[(&'static str, PathBuf)], archive: &Path) -> Result<()> {
    let mut images = Vec::new();
    for (architecture, agent) in agents {
        let mut files = Files::default();
        files.program("plegwatch", agent)?;
        // The PATH is for `kubectl exec … -- plegwatch`.
        let config = json!({ "Entrypoint": ["/plegwatch"], "Cmd": ["run"], "Env": ["PATH=/"] });
        images.push(Image { architecture, files, config });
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
    if std::env::var_os("PLEGWATCH_TEST_AGENT").is_some() {
        return Ok(testbed::Agent::program());
    }
    link_statically("plegwatch", Profile::Release { target: None })
}

/// Only the last crate needs the flag, so the dependencies of an ordinary build serve.
pub fn link_statically(package: &str, profile: Profile<'_>) -> Result<PathBuf> {
    let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
    cargo.current_dir(folders::workspace()).args(["rustc", "--locked", "--package", package, "--bin", package]);
    let folder = match profile {
        Profile::Dev => {
            cargo.args(["--features", FEATURES_OF_THE_TESTS, "--"]);
            "debug".to_owned()
        }
        Profile::Release { target: None } => {
            cargo.args(["--release", "--"]);
            "release".to_owned()
        }
        Profile::Release { target: Some(target) } => {
            let linker = format!("-Clinker={}-gcc", target.replace("-unknown", ""));
            cargo.args(["--release", "--target", target, "--", &linker]);
            format!("{target}/release")
        }
    };
    cargo.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
    // Generated code would put the checkout's path into the binary.
    command::run(cargo.arg(format!("--remap-path-prefix={}=target", folders::target().display())))?;
    let program = folders::target().join(folder).join(package);
    require_static(&program)?;
    Ok(program)
}

fn require_static(program: &Path) -> Result<()> {
    let headers = command::output(Command::new("readelf").args(["--program-headers", "--dynamic"]).arg(program))?;
    let is_dynamic = headers.contains("INTERP") || headers.contains("(NEEDED)");
    ensure!(!is_dynamic, "{} needs shared libraries, and the image has none", program.display());
    Ok(())
}
