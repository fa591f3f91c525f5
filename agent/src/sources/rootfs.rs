//! Opens files under another process's root.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;
use rustix::fs::{Mode, OFlags, ResolveFlags};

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
