//! Everything that a release consists of, in one folder, with checksums.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use testbed::Cpu;
use testbed::image::sha256;

use crate::image::{self, Profile};
use crate::plugin::{self, Binary};
use crate::{command, deploy, folders, generate};

#[derive(clap::Args)]
#[group(id = "dist")]
#[command(mut_arg("binaries", |arg| arg.help("More plugins, built elsewhere, such as darwin/arm64=PATH")))]
pub struct Options {
    /// The CPUs to build the image and the Linux plugin for
    #[arg(long, value_delimiter = ',', default_value = "amd64,arm64", value_parser = ["amd64", "arm64"])]
    cpus: Vec<String>,
    #[command(flatten)]
    plugin: plugin::Options,
}

pub fn run(options: &Options) -> Result<()> {
    generate::check()?;
    let (mut agents, mut plugins) = (Vec::new(), options.plugin.binaries.clone());
    for cpu in Cpu::ALL.into_iter().filter(|cpu| options.cpus.iter().any(|name| name == cpu.name())) {
        let build = |package| image::link_statically(package, Profile::Release(cpu));
        agents.push((cpu, build("plegwatch")?));
        plugins.push(Binary { os: "linux".into(), arch: cpu.name().into(), path: build("kubectl-plegwatch")? });
    }

    let folder = folders::target().join("dist");
    assemble(&agents, &plugins, &options.plugin.url, &folder)?;
    println!("{}", folder.display());
    Ok(())
}

/// Nothing of an earlier release stays in `folder`.
fn assemble(agents: &[(Cpu, PathBuf)], plugins: &[Binary], url: &str, folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    image::pack(agents, &folder.join(format!("plegwatch-image-{}.tar", env!("CARGO_PKG_VERSION"))))?;
    plugin::pack(plugins, url, folder)?;
    let mut helm = Command::new(testbed::programs::helm()?);
    command::output(
        helm.arg("package").arg(folders::workspace().join(deploy::CHART)).arg("--destination").arg(folder),
    )?;
    fs::copy(folders::workspace().join(deploy::NAMESPACE), folder.join("namespace.yaml"))?;
    write_checksums(folder)
}

/// In the form that `sha256sum --check` reads.
fn write_checksums(folder: &Path) -> Result<()> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    files.sort();
    let line = |file: &PathBuf| {
        let name = file.file_name().context("a file has no name")?.display();
        Ok(format!("{}  {name}\n", sha256(&fs::read(file)?)))
    };
    Ok(fs::write(folder.join("SHA256SUMS"), files.iter().map(line).collect::<Result<String>>()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sha256sum_accepts_the_checksums_until_a_file_changes() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["image.tar", "chart.tgz"] {
            fs::write(folder.path().join(name), name).unwrap();
        }
        write_checksums(folder.path()).unwrap();
        let check = || {
            let mut sha256sum = Command::new("sha256sum");
            command::output(
                sha256sum.args(["--check", "--strict", "SHA256SUMS"]).env("LC_ALL", "C").current_dir(&folder),
            )
        };
        assert_eq!(check().unwrap(), "chart.tgz: OK\nimage.tar: OK");
        fs::write(folder.path().join("image.tar"), "another").unwrap();
        assert!(check().is_err());
    }
}
