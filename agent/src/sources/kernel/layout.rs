//! What the tracepoint programs must be told about this kernel and this node.

use std::{
    fmt, fs,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use plegwatch_engine::Pid;
use plegwatch_records::kernel::{KernelLayout, NodeScope};

use super::offsets;
use crate::{
    bpf::btf::Btf,
    cli::NodeOptions,
    privileges,
    sources::{procfs, rootfs::root_of},
};

const CGROUP_V1_MAGIC: rustix::fs::FsWord = 0x0027_e0eb;
const CGROUP_V2_MAGIC: rustix::fs::FsWord = 0x6367_7270;

#[derive(Clone, Copy)]
enum Hierarchy {
    Unified,
    /// Every runtime joins this controller on cgroup v1, which not all do with a hybrid host's unified hierarchy.
    Pids(u32),
}

pub struct Layout {
    /// The root of the followed hierarchy, as the node sees it.
    pub mount: PathBuf,
    hierarchy: Hierarchy,
    kernel: KernelLayout,
    scope: NodeScope,
}

/// A kernel's is 3 to 7 MiB. Another file that is named by mistake, such as a whole vmlinux, is not read to its end.
fn read_btf(path: &Path) -> Result<Vec<u8>> {
    const MAX_BYTES: u64 = 16 << 20;
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    bytes.reserve_exact(file.metadata()?.len().min(MAX_BYTES).try_into()?);
    std::io::Read::read_to_end(&mut std::io::Read::take(file, MAX_BYTES + 1), &mut bytes)?;
    anyhow::ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 16 MiB");
    Ok(bytes)
}

impl Layout {
    pub fn discover(options: &NodeOptions) -> Result<Self> {
        let remedy = "it needs a kernel built with CONFIG_DEBUG_INFO_BTF, or that kernel's BTF named with --btf";
        let no_btf = |error| anyhow!("cannot use the kernel's BTF at {}: {error}: {remedy}", options.btf.display());
        let file = read_btf(&options.btf).map_err(no_btf)?;
        let btf = Btf::parse(&file).map_err(no_btf)?;
        let mount = options.cgroup_mount.clone().map_or_else(default_mount, Ok)?;
        let hierarchy = hierarchy_at(&mount)?;
        let pid_namespace = procfs::namespace("self", "pid").context("cannot read /proc/self/ns/pid: mount /proc")?;
        let scope = NodeScope {
            // A cgroup's ID is its folder's inode.
            root_cgroup: fs::metadata(&mount)?.ino(),
            hierarchy: if let Hierarchy::Pids(id) = hierarchy { id } else { 0 },
            pid_namespace: pid_namespace.try_into()?,
        };
        Ok(Self {
            mount,
            hierarchy,
            kernel: offsets::of(&btf, matches!(hierarchy, Hierarchy::Unified)).map_err(no_btf)?,
            scope,
        })
    }

    /// Whether an OOM kill's record can be believed on the victim's memory cgroups.
    pub fn knows_memory(&self) -> bool {
        self.kernel.memory.memcg_max != 0
    }

    pub fn is_unified(&self) -> bool {
        matches!(self.hierarchy, Hierarchy::Unified)
    }

    pub fn globals(&self) -> (KernelLayout, NodeScope) {
        (self.kernel, self.scope)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = if self.is_unified() { 2 } else { 1 };
        write!(f, "cgroup v{version} at {}", self.mount.display())
    }
}

/// PID 1's view, which is the node's: the agent's own container may see only its own cgroup.
fn default_mount() -> Result<PathBuf> {
    let mount = root_of(Pid(1)).join("sys/fs/cgroup");
    let found = rustix::fs::statfs(&mount).map_err(|error| {
        anyhow!(
            "cannot read the node's cgroups at {}: {error}: run as root, or in a privileged container{}",
            mount.display(),
            privileges::advice()
        )
    })?;
    Ok(if found.f_type == CGROUP_V2_MAGIC { mount } else { mount.join("pids") })
}

fn hierarchy_at(mount: &Path) -> Result<Hierarchy> {
    let wrong = || {
        format!(
            "{} is neither a cgroup2 mount nor a cgroup v1 pids mount: name one with --cgroup-mount",
            mount.display()
        )
    };
    match rustix::fs::statfs(mount).with_context(wrong)?.f_type {
        CGROUP_V2_MAGIC => Ok(Hierarchy::Unified),
        CGROUP_V1_MAGIC => {
            let mut children = fs::read_dir(mount)?.flatten().filter(|entry| entry.path().is_dir());
            ensure!(children.all(|child| child.path().join("pids.current").exists()), wrong());
            let own = fs::read_to_string("/proc/self/cgroup")?;
            let id = own.lines().find_map(|line| {
                let (id, rest) = line.split_once(':')?;
                rest.split_once(':')?.0.split(',').any(|controller| controller == "pids").then(|| id.parse().ok())?
            });
            id.map(Hierarchy::Pids).with_context(wrong)
        }
        _ => bail!(wrong()),
    }
}
