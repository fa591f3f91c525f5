//! The node's own cgroup in each hierarchy.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::Result;

pub const ROOT: &str = "/sys/fs/cgroup";
/// On cgroup v2 a cgroup with children may hold no process, so the node's own programs live in this child.
pub const SERVICES: &str = "init";
const REMOVAL_PATIENCE: Duration = Duration::from_secs(60);

/// One line of `/proc/self/cgroup`.
pub struct Hierarchy {
    /// Empty for the unified hierarchy.
    pub controllers: String,
    own_path: String,
}

impl Hierarchy {
    pub fn all() -> Result<Vec<Self>> {
        let parse = |line: &str| {
            let (controllers, own_path) = line.split_once(':')?.1.split_once(":/")?;
            Some(Self { controllers: controllers.to_owned(), own_path: own_path.to_owned() })
        };
        Ok(fs::read_to_string("/proc/self/cgroup")?.lines().filter_map(parse).collect())
    }

    /// Where a v1 or hybrid host mounts it.
    pub fn mount_point(&self) -> PathBuf {
        let name = self.controllers.trim_start_matches("name=");
        Path::new(ROOT).join(if name.is_empty() { "unified" } else { name })
    }
}

pub fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

pub struct Subtree(Vec<PathBuf>);

impl Subtree {
    /// Named after the node's folder. On v1 it lies below the caller's cgroups, so that their limits still hold;
    /// on v2 only the root may have both processes and children.
    pub fn of(folder: &Path) -> Result<Self> {
        let name = folder.file_name().ok_or("the node's folder has no name")?;
        if is_v2() {
            return Ok(Self(vec![Path::new(ROOT).join(name)]));
        }
        let mounted = Hierarchy::all()?.into_iter().filter(|hierarchy| hierarchy.mount_point().exists());
        Ok(Self(mounted.map(|hierarchy| hierarchy.mount_point().join(hierarchy.own_path).join(name)).collect()))
    }

    pub fn create(&self) -> Result<()> {
        for cgroup in &self.0 {
            fs::create_dir(cgroup).map_err(|error| format!("cannot make {}: {error}", cgroup.display()))?;
            // A new v1 cpuset is empty and accepts no process.
            for file in ["cpuset.cpus", "cpuset.mems"] {
                if !is_v2() && cgroup.join(file).exists() {
                    fs::write(cgroup.join(file), fs::read(cgroup.with_file_name(file))?)?;
                }
            }
        }
        Ok(())
    }

    pub fn join_root(&self) -> Result<()> {
        self.0.iter().try_for_each(|cgroup| join(cgroup))
    }

    pub fn join_services(&self) -> Result<()> {
        if is_v2() { self.0.iter().try_for_each(|cgroup| join(&cgroup.join(SERVICES))) } else { self.join_root() }
    }

    /// Returns once the node's processes have died, since a cgroup that holds one cannot be removed.
    pub fn remove(&self) -> Result<()> {
        let deadline = Instant::now() + REMOVAL_PATIENCE;
        loop {
            let busy: Vec<String> = self
                .0
                .iter()
                .filter_map(|cgroup| remove_tree(cgroup).err().map(|error| format!("{}: {error}", cgroup.display())))
                .collect();
            if busy.is_empty() {
                return Ok(());
            }
            if Instant::now() > deadline {
                return Err(format!("cannot remove {}", busy.join(", ")).into());
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

pub fn join(cgroup: &Path) -> Result<()> {
    Ok(fs::write(cgroup.join("cgroup.procs"), "0")
        .map_err(|error| format!("cannot join {}: {error}", cgroup.display()))?)
}

fn remove_tree(cgroup: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(cgroup) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    // On v1 a frozen task cannot die. Every child is visited, busy or not, so that all of them thaw.
    let freezer = cgroup.join("freezer.state");
    if freezer.exists() {
        fs::write(freezer, "THAWED")?;
    }
    for child in entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        let _ = remove_tree(&child.path());
    }
    fs::remove_dir(cgroup)
}
