//! One kubelet process.

use std::{
    fs::{self, File, Metadata},
    os::{fd::OwnedFd, unix::fs::MetadataExt as _},
    path::PathBuf,
};

use anyhow::{Context as _, Result};
use plegwatch_engine::Pid;
use rustix::process::{PidfdFlags, pidfd_open};

use super::Code;
use crate::{
    clock,
    sources::{host::Host, procfs::Procfs, readiness::Readiness, settings::Settings},
};

pub struct Process {
    pub pid: Pid,
    pub executable: File,
    pub settings: Settings,
    /// It was serving the podresources API when it was found.
    pub is_proven: bool,
    path: PathBuf,
    pidfd: OwnedFd,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileIdentity(u64, u64, i64);

impl FileIdentity {
    pub fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino(), file.ctime())
    }
}

impl Process {
    pub(super) fn open(pid: Pid, served_root_dir: Option<PathBuf>) -> Option<Self> {
        let pidfd = pidfd_open(rustix::process::Pid::from_raw(pid.0.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        let executable = File::open(exe(pid)).ok()?;
        let path = fs::read_link(exe(pid)).ok()?;
        let (mut settings, is_proven) = (Settings::of(pid), served_root_dir.is_some());
        settings.root_dir = served_root_dir.unwrap_or(settings.root_dir);
        Some(Self { pid, executable, settings, is_proven, path, pidfd })
    }

    pub fn host(&self) -> Host {
        Host { kubelet: Some(self.pid), settings: Some(self.settings.clone()) }
    }

    pub fn code(&self) -> Result<Code> {
        Code::read(self.executable.try_clone()?)
    }

    pub fn describe(&self, version: &str) -> String {
        format!("{} ({}, pid {})", format!("kubelet {version}").trim_end(), self.path.display(), self.pid)
    }

    /// Run-time address minus link-time address.
    pub fn load_bias(&self, code: &Code) -> Result<u64> {
        let entry_point = Procfs::default().entry_point(self.pid).context("cannot read its auxiliary vector")?;
        Ok(entry_point.wrapping_sub(code.binary.entry_point().0))
    }

    /// Returns when it has exited, or has become another program, as a wrapper does.
    pub async fn ended(&self) {
        let exited = async {
            match Readiness::of(&self.pidfd) {
                Ok(pidfd) => pidfd.wait().await,
                Err(_) => std::future::pending().await,
            }
        };
        let replaced = async {
            let inode = |file: std::io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
            let (path, own) = (exe(self.pid), inode(self.executable.metadata()));
            while inode(fs::metadata(&path)) == own {
                clock::next_beat().await;
            }
        };
        tokio::select! {
            () = exited => {}
            () = replaced => {}
        }
    }
}

pub fn exe(pid: Pid) -> String {
    format!("/proc/{pid}/exe")
}
