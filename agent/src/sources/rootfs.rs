//! Opens files under another process's root.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read as _},
    os::{fd::OwnedFd, unix::ffi::OsStrExt as _},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use plegwatch_engine::Pid;
use rustix::fs::{Dir, Mode, OFlags, ResolveFlags};

const MAX_FILE_BYTES: u64 = 1 << 20;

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

/// The names in a folder, which may have been opened with `OFlags::PATH`. Its time of access stays as it is.
pub fn names_in(folder: &OwnedFd) -> io::Result<impl Iterator<Item = OsString> + use<>> {
    let opened = rustix::fs::openat(folder, ".", OFlags::DIRECTORY | OFlags::NOATIME | OFlags::CLOEXEC, Mode::empty());
    let entries = Dir::new(opened?)?.map_while(Result::ok);
    let names = entries.map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
    Ok(names.filter(|name| name != "." && name != ".."))
}

/// Takes a file that was opened with `OFlags::PATH`.
pub fn read_small(file: OwnedFd) -> Result<Vec<u8>> {
    let (mut bytes, file) = (Vec::new(), File::from(file));
    // A read of a pipe would take what was meant for the kubelet.
    ensure!(file.metadata()?.is_file(), "it is not a regular file");
    File::open(path_of(&file))?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than 1 MiB");
    Ok(bytes)
}
