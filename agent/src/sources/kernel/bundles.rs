//! The runtime's own files on each container, in its OCI bundle. They are there whether or not the runtime answers.
//!
//! | | the bundle | init's PID | how a shim shows its bundle |
//! |---|---|---|---|
//! | containerd | `STORE/ID` | `init.pid` | it is its working folder |
//! | CRI-O | `STORE/ID/userdata` | `pidfile` | conmon's `-b` |

use std::{
    fs::{self, File},
    io::{self, BufReader, Read as _},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    time::Duration,
};

use plegwatch_engine::{ContainerId, Pid, PodUid, WallTime};
use rustix::fs::OFlags;
use serde::Deserialize;

use super::{cgroup_path, process_names};
use crate::{
    clock,
    sources::{
        procfs::{Procfs, unless_gone},
        rootfs::{open_folder, open_in, path_of},
    },
};

const MAX_BUNDLES: usize = 16_384;
const MAX_CONFIG_BYTES: u64 = 4 << 20;
const MAX_PID_BYTES: u64 = 16;

/// A folder of bundles.
#[derive(Clone, Debug)]
pub struct Store {
    /// The process under whose root it lies.
    owner: Pid,
    folder: PathBuf,
    runtime: Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Runtime {
    Containerd,
    Crio,
}

pub struct InitRecord {
    pub pid: Pid,
    /// Since boot. It comes from the wall clock, so a step of that makes it wrong.
    pub written: Duration,
}

/// The rest of the file holds the workload's arguments and environment, and is skipped.
#[derive(Deserialize)]
struct Config {
    linux: Linux,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Linux {
    cgroups_path: String,
}

impl Store {
    /// Those of these shims, and then the usual ones, for a container whose shim has died.
    pub fn all(procfs: &Procfs, shims: impl IntoIterator<Item = Pid>) -> io::Result<Vec<Self>> {
        let usual = [
            ("/run/containerd/io.containerd.runtime.v2.task/k8s.io", Runtime::Containerd),
            ("/run/containers/storage/overlay-containers", Runtime::Crio),
        ];
        let mut stores = Vec::<Self>::new();
        for shim in shims {
            let store = Self::of_shim(procfs, shim)?.map(|(store, _)| store);
            stores.extend(store.filter(|store| stores.iter().all(|known| known.folder != store.folder)));
        }
        stores.extend(usual.map(|(folder, runtime)| Self { owner: Pid(1), folder: folder.into(), runtime }));
        Ok(stores)
    }

    /// With the container or sandbox that the shim was started for.
    pub fn of_shim(procfs: &Procfs, shim: Pid) -> io::Result<Option<(Self, ContainerId)>> {
        let (bundle, runtime) = if procfs.name(shim)?.is_some_and(|name| process_names::is_shim_of_one_container(&name))
        {
            let arguments = procfs.text(shim, "cmdline")?.unwrap_or_default();
            let bundle = arguments.split('\0').skip_while(|argument| !matches!(*argument, "-b" | "--bundle")).nth(1);
            (bundle.and_then(|bundle| Path::new(bundle).parent()).map(Path::to_owned), Runtime::Crio)
        } else {
            (unless_gone(fs::read_link(procfs.path(shim, "cwd")))?, Runtime::Containerd)
        };
        Ok(bundle.and_then(|bundle| {
            let id = bundle.file_name()?.to_str()?.trim_end_matches(" (deleted)").parse().ok()?;
            Some((Self { owner: shim, folder: bundle.parent()?.to_owned(), runtime }, id))
        }))
    }

    pub fn ids(&self, procfs: &Procfs) -> io::Result<Vec<ContainerId>> {
        let Some(folder) = self.open(procfs, "")? else { return Ok(Vec::new()) };
        let entries = fs::read_dir(path_of(&folder))?.flatten().take(MAX_BUNDLES);
        Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
    }

    /// By the cgroup that the container was given. `root` is the kubelet's `cgroupRoot`.
    pub fn pod_of(&self, procfs: &Procfs, id: ContainerId, root: Option<&str>) -> io::Result<Option<PodUid>> {
        let Some(file) = self.open_in_bundle(procfs, id, "config.json")? else { return Ok(None) };
        let config = serde_json::from_reader::<_, Config>(BufReader::new(file.take(MAX_CONFIG_BYTES))).ok();
        Ok(config.and_then(|config| cgroup_path::parse(&config.linux.cgroups_path, root)).map(|(_, pod)| pod))
    }

    pub fn init_of(&self, procfs: &Procfs, id: ContainerId) -> io::Result<Option<InitRecord>> {
        let name = if self.runtime == Runtime::Crio { "pidfile" } else { "init.pid" };
        let Some(file) = self.open_in_bundle(procfs, id, name)? else { return Ok(None) };
        let metadata = file.metadata()?;
        let modified = WallTime::from_unix(metadata.mtime(), metadata.mtime_nsec().try_into().unwrap_or(0));
        let age = Duration::try_from_secs_f64(clock::wall().seconds_after(modified)).unwrap_or_default();
        let written = procfs.uptime()?.saturating_sub(age);
        let pid = io::read_to_string(file.take(MAX_PID_BYTES))?.trim().parse().ok().filter(|pid| *pid != 0);
        Ok(pid.map(|pid| InitRecord { pid: Pid(pid), written }))
    }

    fn open_in_bundle(&self, procfs: &Procfs, id: ContainerId, name: &str) -> io::Result<Option<File>> {
        let subfolder = if self.runtime == Runtime::Crio { "userdata/" } else { "" };
        self.open(procfs, &format!("{id}/{subfolder}{name}"))
    }

    fn open(&self, procfs: &Procfs, path: &str) -> io::Result<Option<File>> {
        let root = open_folder(&procfs.path(self.owner, "root"));
        let opened = root.and_then(|root| open_in(&root, &self.folder.join(path), OFlags::RDONLY | OFlags::NONBLOCK));
        Ok(unless_gone(opened)?.map(File::from))
    }
}
