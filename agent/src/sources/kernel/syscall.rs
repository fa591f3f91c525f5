//! The path that a blocked thread's system call works on. A workload's is only compared with mount points, and never kept.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::{ffi::OsStrExt as _, fs::FileExt as _},
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;

use crate::sources::procfs::Procfs;

const AT_FDCWD: i32 = -100;
const PATH_MAX: usize = 4096;

/// The numbers of the calls that reach a file system, by what their first arguments are.
struct Calls {
    path: &'static [u64],
    folder_and_path: &'static [u64],
    descriptor: &'static [u64],
    /// fsync, fdatasync and syncfs.
    sync: [u64; 3],
}

/// <https://github.com/torvalds/linux/blob/v6.12/arch/x86/entry/syscalls/syscall_64.tbl>
const AMD64: Calls = Calls {
    // open, stat, lstat, access, execve, truncate, chdir, rename, mkdir, rmdir, creat, link, unlink, readlink, chmod,
    // chown, lchown, statfs, chroot, mount, umount2, and those on extended attributes
    path: &[
        2, 4, 6, 21, 59, 76, 80, 82, 83, 84, 85, 86, 87, 89, 90, 92, 94, 137, 161, 165, 166, 188, 189, 191, 192, 194,
        195,
    ],
    // openat to renameat, linkat, readlinkat, fchmodat, faccessat, utimensat, renameat2, execveat, statx, open_tree,
    // openat2, faccessat2
    folder_and_path: &[257, 258, 259, 260, 261, 262, 263, 264, 265, 267, 268, 269, 280, 316, 322, 332, 428, 437, 439],
    // read, write, close, fstat, lseek, pread, pwrite, readv, writev, fcntl, flock, fsync, fdatasync, ftruncate,
    // getdents, fchmod, fchown, fstatfs, getdents64, fallocate, preadv, pwritev, syncfs
    descriptor: &[0, 1, 3, 5, 8, 17, 18, 19, 20, 72, 73, 74, 75, 77, 78, 91, 93, 138, 217, 285, 295, 296, 306],
    sync: [74, 75, 306],
};

/// The same calls, where arm64 has them: <https://github.com/torvalds/linux/blob/v6.12/scripts/syscall.tbl>
const ARM64: Calls = Calls {
    path: &[5, 6, 8, 9, 11, 12, 39, 40, 43, 45, 49, 51, 221],
    folder_and_path: &[33, 34, 35, 37, 38, 48, 53, 54, 56, 78, 79, 88, 276, 281, 291, 428, 437, 439],
    descriptor: &[25, 32, 44, 46, 47, 52, 55, 57, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 80, 82, 83, 267],
    sync: [82, 83, 267],
};

const CALLS: Calls = if cfg!(target_arch = "aarch64") { ARM64 } else { AMD64 };

pub fn is_syncing(procfs: &Procfs, pid: Pid, thread: Pid) -> bool {
    procfs.figure(pid, format_args!("task/{thread}/syscall"), "").is_some_and(|number| CALLS.sync.contains(&number))
}

/// As the thread sees it. Links in it are not followed, since that would touch the mount.
pub fn path_in_use(procfs: &Procfs, pid: Pid, thread: Pid) -> Option<PathBuf> {
    let line = procfs.text(pid, format_args!("task/{thread}/syscall")).ok()??;
    let mut words = line.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    // An `int` fills only the lower half of its register.
    let descriptor = u32::try_from(first & u64::from(u32::MAX)).ok()?.cast_signed();
    let open_file = |descriptor| {
        let link = if descriptor == AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
        fs::read_link(procfs.path(pid, format_args!("task/{thread}/{link}"))).ok()
    };
    let (folder, address) = match number {
        _ if CALLS.descriptor.contains(&number) => return open_file(descriptor),
        _ if CALLS.path.contains(&number) => (AT_FDCWD, first),
        _ if CALLS.folder_and_path.contains(&number) => (descriptor, second),
        _ => return None,
    };
    let mut bytes = [0; PATH_MAX];
    let memory = File::open(procfs.path(pid, format_args!("task/{thread}/mem"))).ok()?;
    let length = if address == 0 { 0 } else { memory.read_at(&mut bytes, address).ok()? };
    let path = Path::new(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?));
    Some(if path.is_absolute() { path.to_owned() } else { open_file(folder)?.join(path) })
}
