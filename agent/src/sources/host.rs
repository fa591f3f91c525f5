//! The node as its kubelet sees it: its settings, and its file system.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;
use rustix::fs::{Mode, OFlags, ResolveFlags};

use super::kubelet::{Process, Settings};

#[derive(Clone, Default, PartialEq)]
pub struct Host {
    pub kubelet: Option<Pid>,
    /// The latest kubelet's. They outlive it, since the runtime does.
    pub settings: Option<Settings>,
}

impl Host {
    pub fn new(kubelet: Option<&Process>) -> Self {
        Self { kubelet: kubelet.map(|kubelet| kubelet.pid), settings: kubelet.map(|kubelet| kubelet.settings.clone()) }
    }

    pub fn cgroup_root(&self) -> Option<String> {
        self.settings.as_ref()?.cgroup_root.clone()
    }

    /// Looks `path` up afresh each time: sockets get replaced.
    pub fn open(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let mut roots = self.kubelet.into_iter().chain([Pid(1)]).map(root_of).chain([PathBuf::from("/")]);
        let root = roots.find_map(|root| open_folder(&root).ok()).ok_or(io::ErrorKind::PermissionDenied)?;
        open_in(&root, path, flags)
    }
}

pub fn root_of(pid: Pid) -> PathBuf {
    format!("/proc/{pid}/root").into()
}

pub fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Keeps absolute links, such as `/var/run`, inside `root`.
pub fn open_in(root: &OwnedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    // The kernel gives up on a `..` that races with any mount or rename on the machine, and asks to be asked again.
    let open = || rustix::fs::openat2(root, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT);
    let settled = std::iter::repeat_with(open).take(8).find(|opened| !matches!(opened, Err(rustix::io::Errno::AGAIN)));
    Ok(settled.unwrap_or_else(open)?)
}

/// A path by which calls that take no descriptor reach the very file that is open.
pub fn path_of(fd: &impl std::os::fd::AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// What the kubelet calls the node unless it is told otherwise.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
