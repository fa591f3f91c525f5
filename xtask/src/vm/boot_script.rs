//! The commands that take a guest from its initramfs to the test, and power it off.

use std::path::Path;

use testbed::vm::Cgroups;

use super::{Guest, PASSED, SYSTEMD, qemu};

/// `Delegate` makes systemd enable every controller, as a container runtime's own unit does.
pub const TEST_SERVICE: &str = "[Unit]
DefaultDependencies=no
[Service]
ExecStart=/test
Delegate=yes
TasksMax=infinity
StandardOutput=tty
";

const V1_HIERARCHIES: [&str; 8] = ["cpu,cpuacct", "cpuset", "memory", "pids", "devices", "freezer", "blkio", "hugetlb"];
/// Emulation makes a node some ten times slower, and the testbed's patience is generous to begin with.
const EMULATED_SLOWDOWN: u32 = 3;

/// Moves to a tmpfs, because runc cannot `pivot_root` out of an initramfs.
pub fn init(guest: &Guest, modules: &[String]) -> String {
    let mut commands: Vec<_> = modules.iter().map(|module| format!("insmod {module}")).collect();
    commands.extend(
        [
            "mkdir /new",
            "mount -t tmpfs -o size=90%,mode=755 tmpfs /new",
            "cp -a /busybox /test /etc /new",
            "mkdir -p /new/proc /new/sys /new/dev /new/run /new/tmp /new/var/lib /new/var/log",
            "ln -s usr/bin usr/sbin usr/lib usr/lib64 /new",
            "ln -s /run /new/var/run",
            "mount -t proc proc /new/proc",
            "mount -t sysfs sysfs /new/sys",
            "mount -t devtmpfs dev /new/dev",
            // runc runs a copy of itself through this.
            "ln -s /proc/self/fd /new/dev/fd",
        ]
        .map(String::from),
    );
    for (number, share) in guest.shares().iter().enumerate() {
        let (access, place) = (if share.is_writable { "rw" } else { "ro,cache=loose" }, quoted(&share.guest));
        commands.push(format!("mkdir -p /new{place}"));
        commands.push(format!("mount -t 9p -o trans=virtio,msize=512000,{access} share{number} /new{place}"));
    }
    let (mounts, first_process) = match guest.machine.cgroups {
        Cgroups::V1 => (mount_cgroup_v1(), "/test".to_owned()),
        Cgroups::V2 => (mount_cgroup_v2(), "/test".to_owned()),
        Cgroups::V2UnderSystemd => (Vec::new(), format!("{SYSTEMD} --unit=test.service")),
    };
    let commands: String = [commands, mounts].concat().iter().map(|command| format!("/busybox {command}\n")).collect();
    format!("#!/busybox sh\nset -e\n{commands}exec /busybox switch_root /new {first_process}\n")
}

pub fn test(guest: &Guest) -> String {
    let (bin, bundles, logs) = (quoted(&guest.bin), quoted(&guest.bundles), quoted(&guest.logs.guest));
    let slowdown = if qemu::has_kvm() { 1 } else { EMULATED_SLOWDOWN };
    format!(
        "#!/busybox sh
export PATH=/usr/sbin:/usr/bin PLEGWATCH_PROGRAMS={bundles}
export PLEGWATCH_TEST_AGENT={bin}/plegwatch PLEGWATCH_TEST_SLOWDOWN={slowdown}
{bin}/test --nocapture --color=never && touch {logs}/{PASSED}
/busybox poweroff -f
"
    )
}

fn mount_cgroup_v1() -> Vec<String> {
    let mut commands = vec!["mount -t tmpfs tmpfs /new/sys/fs/cgroup".to_owned()];
    for controllers in V1_HIERARCHIES {
        commands.push(format!("mkdir /new/sys/fs/cgroup/{controllers}"));
        commands.push(format!("mount -t cgroup -o {controllers} cgroup /new/sys/fs/cgroup/{controllers}"));
    }
    commands.push("ln -s cpu,cpuacct /new/sys/fs/cgroup/cpu".to_owned());
    commands
}

fn mount_cgroup_v2() -> Vec<String> {
    vec![
        "mount -t cgroup2 cgroup2 /new/sys/fs/cgroup".to_owned(),
        "echo +cpu +cpuset +memory +pids +io +hugetlb >/new/sys/fs/cgroup/cgroup.subtree_control".to_owned(),
    ]
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
