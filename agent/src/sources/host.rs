//! The node as its kubelet sees it: its settings, and its file system.

use std::{
    ffi::OsString,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;
use rustix::fs::OFlags;

use super::{
    rootfs::{names_in, open_folder, open_in, root_of},
    settings::Settings,
};
use crate::state::hostname;

#[derive(Clone, Default, PartialEq)]
pub struct Host {
    pub kubelet: Option<Pid>,
    /// The latest kubelet's. They outlive it, since the runtime does.
    pub settings: Option<Settings>,
}

impl Host {
    /// The name that was chosen, or else the kubelet's own.
    pub fn node_name(&self, chosen: Option<&str>) -> String {
        let chosen = chosen.filter(|name| !name.trim().is_empty()).map(str::to_owned);
        chosen.or_else(|| self.settings.as_ref()?.node_name.clone()).unwrap_or_else(hostname)
    }

    pub fn cgroup_root(&self) -> Option<String> {
        self.settings.as_ref()?.cgroup_root.clone()
    }

    pub fn list(&self, folder: &Path) -> io::Result<impl Iterator<Item = OsString> + use<>> {
        names_in(&self.open(folder, OFlags::PATH)?)
    }

    /// Looks `path` up afresh each time: sockets get replaced.
    pub fn open(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let mut roots = self.kubelet.into_iter().chain([Pid(1)]).map(root_of).chain([PathBuf::from("/")]);
        let root = roots.find_map(|root| open_folder(&root).ok()).ok_or(io::ErrorKind::PermissionDenied)?;
        open_in(&root, path, flags)
    }
}
