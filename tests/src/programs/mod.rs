//! The real programs that a node is made of, fetched on first use.
//!
//! Each [`Bundle`] is a folder under `$PLEGWATCH_CACHE/programs`. With `$PLEGWATCH_PROGRAMS` set, nothing is fetched,
//! and the bundles are looked up by the same names in that folder.

mod cache;
mod conda;
mod debian;
mod operations;
mod supplied;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::operations::{alertmanager, helm, prometheus};
pub use self::supplied::Supplied;
use crate::{Cpu, folders};

/// Where a program may lie within its bundle.
const PROGRAM_FOLDERS: [&str; 5] = ["", "bin", "usr/bin", "usr/sbin", "usr/lib/cni"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Containerd {
    V1_6,
    V1_7,
    V2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OciRuntime {
    Runc,
    /// Debian 12's crun, which works with containerd 1.6 and CRI-O, and not with containerd 2.
    Crun,
}

/// Packages that are unpacked into one folder. Nothing is installed on the host.
pub struct Bundle {
    name: String,
    source: Source,
    packages: Vec<String>,
}

enum Source {
    Debian { suite: String, cpu: Cpu },
    CondaForge,
}

impl Bundle {
    /// Exactly these packages of a Debian suite, without their dependencies.
    pub fn debian(name: &str, suite: &str, packages: &[&str]) -> Self {
        Self::debian_for(Cpu::HOST, name, suite, packages)
    }

    pub fn debian_for(cpu: Cpu, name: &str, suite: &str, packages: &[&str]) -> Self {
        let name = if cpu == Cpu::HOST { name } else { &format!("{name}-{}", cpu.name()) };
        Self::new(name, Source::Debian { suite: suite.to_owned(), cpu }, packages)
    }

    /// Packages of conda-forge, such as `kubernetes-helm` or `kubernetes-client=1.31.4`.
    pub fn conda(name: &str, packages: &[&str]) -> Self {
        Self::new(name, Source::CondaForge, packages)
    }

    fn new(name: &str, source: Source, packages: &[&str]) -> Self {
        Self { name: name.to_owned(), source, packages: packages.iter().map(ToString::to_string).collect() }
    }

    pub fn folder(&self) -> Result<PathBuf> {
        if let Some(own) = env::var_os("PLEGWATCH_PROGRAMS") {
            return Ok(std::path::absolute(own)?.join(&self.name));
        }
        let folder = folders::cache().join("programs").join(&self.name);
        cache::fill_once(&folder, || match &self.source {
            Source::Debian { suite, cpu } => debian::unpack(suite, *cpu, &self.packages, &folder),
            Source::CondaForge => conda::install(&self.packages, &folder),
        })
        .with_context(|| format!("cannot fetch {}; to use your own copy, set PLEGWATCH_PROGRAMS", self.name))?;
        Ok(folder)
    }

    pub fn program(&self, name: &str) -> Result<PathBuf> {
        find(&self.folder()?, name)
    }

    /// For `LD_LIBRARY_PATH`. Libraries that few hosts have are unpacked beside the programs that need them.
    pub(crate) fn library_path(&self) -> Result<String> {
        let (folder, triple) = (self.folder()?, format!("{}-linux-gnu", env::consts::ARCH));
        Ok(format!("{0}/usr/lib/{triple}:{0}/lib/{triple}", folder.display()))
    }

    /// The folder that holds all of these programs.
    pub(crate) fn folder_of(&self, first: &str, others: &[&str]) -> Result<PathBuf> {
        let folder = self.program(first)?.with_file_name("");
        others.iter().try_for_each(|other| find(&folder, other).map(drop))?;
        Ok(folder)
    }
}

fn find(bundle: &Path, program: &str) -> Result<PathBuf> {
    let mut candidates = PROGRAM_FOLDERS.iter().map(|folder| bundle.join(folder).join(program));
    candidates
        .find(|path| path.is_file())
        .with_context(|| format!("{program} is missing: put it in {}", bundle.display()))
}

/// The kubelet, the control plane and kubectl. `version` is one such as `1.31.4`, or `1.25` for its newest patch.
pub fn kubernetes(version: &str) -> Bundle {
    let packages = [&format!("kubernetes-server={version}")[..], &format!("kubernetes-client={version}")];
    Bundle::conda(&format!("k8s-{version}"), &packages)
}

pub fn kubelet(version: &str) -> Result<PathBuf> {
    kubernetes(version).program("kubelet")
}

pub fn containerd(version: Containerd) -> Bundle {
    let (name, suite) = match version {
        Containerd::V1_6 => ("containerd-1.6", "bookworm"),
        Containerd::V1_7 => ("containerd-1.7", "trixie"),
        Containerd::V2 => ("containerd-2", "forky"),
    };
    Bundle::debian(name, suite, &["containerd"])
}

impl OciRuntime {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runc => "runc",
            Self::Crun => "crun",
        }
    }

    pub fn bundle(self) -> Bundle {
        match self {
            Self::Runc => Bundle::debian("runc", "bookworm", &["runc"]),
            Self::Crun => Bundle::debian("crun", "bookworm", &["crun", "libyajl2"]),
        }
    }
}

pub fn etcd() -> Result<PathBuf> {
    Bundle::debian("etcd", "trixie", &["etcd-server"]).program("etcd")
}

/// The folder of the CNI plugins.
pub fn cni_plugins() -> Result<PathBuf> {
    Bundle::debian("cni", "bookworm", &["containernetworking-plugins"]).folder_of("ptp", &["host-local", "loopback"])
}

/// The folder of `go` and `gofmt` of a release such as `1.24`. conda-forge ends at 1.26.
pub fn go(release: &str) -> Result<PathBuf> {
    let name = format!("go-{release}");
    if release < "1.27" {
        return Bundle::conda(&name, &[&format!("go-nocgo={release}")]).folder_of("go", &["gofmt"]);
    }
    let packages = [&format!("golang-{release}-go")[..], &format!("golang-{release}-src")];
    let root = Bundle::debian(&name, "forky", &packages).folder()?.join("usr/lib").join(name);
    Ok(find(&root, "go")?.with_file_name(""))
}

/// A program in which a name is changed wherever it stands, as if its source had. It runs as before.
pub fn renamed(program: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
    let mut changed = program.to_vec();
    for at in memchr::memmem::find_iter(program, old) {
        changed[at..][..old.len()].copy_from_slice(new.as_bytes());
    }
    anyhow::ensure!(changed != program, "{old:?} is not in the program");
    Ok(changed)
}

/// A static busybox.
pub fn busybox() -> Result<PathBuf> {
    busybox_for(Cpu::HOST)
}

pub fn busybox_for(cpu: Cpu) -> Result<PathBuf> {
    Bundle::debian_for(cpu, "busybox", "bookworm", &["busybox-static"]).program("busybox")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_named_with_its_place() {
        let error = find(Path::new("/nowhere/k8s-1.31.4"), "kubelet").unwrap_err();
        assert_eq!(error.to_string(), "kubelet is missing: put it in /nowhere/k8s-1.31.4");
    }
}
