//! The commands that take a guest from its initramfs to the test, and power it off.

use std::path::Path;

use testbed::vm::Cgroups;

use super::{Guest, PASSED, SYSTEMD};

pub const TEST_SERVICE: &str = "[Unit]
DefaultDependencies=no
[Service]
ExecStart=/test
TasksMax=infinity
StandardOutput=tty
";

/// systemd reads this folder again for each new scope and mount. Over 9p, a pod's cgroup then takes minutes to make.
const HIDE_UNITS: &str = "mount -t tmpfs tmpfs /new/usr/lib/systemd/system";

const V1_HIERARCHIES: [&str; 8] = ["cpu,cpuacct", "cpuset", "memory", "pids", "devices", "freezer", "blkio", "hugetlb"];

/// Moves to a tmpfs, because runc cannot `pivot_root` out of an initramfs.
pub fn init(guest: &Guest, modules: &[String]) -> String {
    let mut commands: Vec<_> = modules.iter().map(|module| format!("insmod {module}")).collect();
    commands.extend(
        [
            "mkdir /new",
            "mount -t tmpfs -o size=90%,mode=755 tmpfs /new",
            "cp -a /busybox /test /commands /etc /new",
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
    for (number, share) in guest.shares.iter().enumerate() {
        let (access, place) = (if share.is_writable { "rw" } else { "ro,cache=loose" }, quoted(&share.guest));
        commands.push(format!("mkdir -p /new{place}"));
        commands.push(format!("mount -t 9p -o trans=virtio,msize=512000,{access} share{number} /new{place}"));
    }
    let (mounts, first_process) = match guest.machine.cgroups {
        Cgroups::V1 => (mount_cgroup_v1(), "/test".to_owned()),
        Cgroups::V2 => (mount_cgroup_v2(), "/test".to_owned()),
        Cgroups::V2UnderSystemd | Cgroups::V2BesideSystemd => {
            (vec![HIDE_UNITS.to_owned()], format!("{SYSTEMD} --unit=test.service"))
        }
    };
    let commands: String = [commands, mounts].concat().iter().map(|command| format!("/busybox {command}\n")).collect();
    format!("#!/busybox sh\nset -e\n{commands}exec /busybox switch_root /new {first_process}\n")
}

pub fn test() -> String {
    format!(
        "#!/busybox sh
export PATH=/usr/sbin:/usr/bin
cd {}
/busybox sh -e /commands && /busybox touch {PASSED}
/busybox poweroff -f
",
        quoted(&Guest::logs_inside())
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

pub fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
