//! PID 1 of the node: gives it a private view of everything that a kubelet or a runtime writes to, then reaps.

use std::ffi::c_int;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use crate::Result;
use crate::cgroups::{self, Hierarchy, ROOT, SERVICES};

/// The kubelet writes these when it starts, and no namespace covers them.
const HOST_WIDE_SYSCTLS: [&str; 6] = [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
];

pub fn run(folder: &Path) -> Result<()> {
    if std::process::id() != 1 {
        return Err("init must be the first process of new namespaces: use `keeper keep`".into());
    }
    // Read while /proc is still the host's.
    let host_pid = fs::read_link("/proc/self")?;
    env::set_current_dir(folder)?;
    confine()?;
    reap_orphans();
    println!("{}", host_pid.display());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

fn confine() -> Result<()> {
    let is_v2 = cgroups::is_v2();
    let hierarchies: Vec<_> = Hierarchy::all()?.into_iter().filter(|each| each.mount_point().exists()).collect();
    call("mount --make-rprivate /")?;
    call("mount -t proc proc /proc")?;
    call("mount -t sysfs sysfs /sys")?;
    if is_v2 {
        mount_cgroup_v2()?;
    } else {
        mount_cgroup_v1(&hierarchies)?;
    }
    call("mount -t tmpfs tmpfs /run")?;
    for private in ["var/lib", "var/log"] {
        fs::create_dir_all(private)?;
        call(&format!("mount --bind {private} /{private}"))?;
    }
    call("mount --bind /dev/null /dev/kmsg")?;
    for key in HOST_WIDE_SYSCTLS {
        let copy = format!("/run/sysctl-{}", key.replace('/', "."));
        fs::write(&copy, fs::read(format!("/proc/sys/{key}"))?)?;
        call(&format!("mount --bind {copy} /proc/sys/{key}"))?;
    }
    call("mount --make-rshared /")
}

fn mount_cgroup_v2() -> Result<()> {
    call(&format!("mount -t cgroup2 cgroup2 {ROOT}"))?;
    let root = Path::new(ROOT);
    fs::create_dir(root.join(SERVICES))?;
    cgroups::join(&root.join(SERVICES))?;
    for controller in fs::read_to_string(root.join("cgroup.controllers"))?.split_whitespace() {
        fs::write(root.join("cgroup.subtree_control"), format!("+{controller}"))?;
    }
    Ok(())
}

fn mount_cgroup_v1(hierarchies: &[Hierarchy]) -> Result<()> {
    call(&format!("mount -t tmpfs tmpfs {ROOT}"))?;
    for hierarchy in hierarchies {
        let options = match hierarchy.controllers.as_str() {
            "" => "-t cgroup2".to_owned(),
            name if name.starts_with("name=") => format!("-t cgroup -o none,{name}"),
            controllers => format!("-t cgroup -o {controllers}"),
        };
        fs::create_dir(hierarchy.mount_point())?;
        call(&format!("mount {options} cgroup {}", hierarchy.mount_point().display()))?;
    }
    Ok(())
}

fn call(line: &str) -> Result<()> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap_or_default()).args(words).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).replace('\n', " ")).into())
}

/// Shims daemonize, so init inherits them. With SIGCHLD ignored, the kernel reaps them.
#[expect(unsafe_code, reason = "the standard library cannot set a signal's disposition")]
fn reap_orphans() {
    const SIGCHLD: c_int = 17;
    const SIG_IGN: usize = 1;
    unsafe extern "C" {
        fn signal(number: c_int, handler: usize) -> usize;
    }
    // SAFETY: SIG_IGN installs no handler, so no code runs in signal context.
    unsafe { signal(SIGCHLD, SIG_IGN) };
}
