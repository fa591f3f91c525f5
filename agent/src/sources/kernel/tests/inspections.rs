//! Who and what an inspection names.

use plegwatch_engine::{Inspection, LimitHit, MountTrouble, Part, PodUid, Resource};

use super::{
    node::{Node, POD_CGROUP, Process, SHIM, id, pod},
    records::{INIT, kill, remove_cgroup, settle, start},
};
use crate::sources::kernel::inspection::Scope;

const VOLUMES: &str = "/var/lib/kubelet/pods/a-b/volumes";

fn inspect(node: &Node, scope: Scope) -> Inspection {
    node.tracker.inspect(&scope).unwrap()
}

fn parts(node: &Node, scope: Scope) -> Vec<(Part, u32)> {
    inspect(node, scope).threads.iter().map(|row| (row.part, row.process.pid.unwrap().0)).collect()
}

fn mounts(node: &Node, scope: Scope) -> Vec<(String, MountTrouble)> {
    inspect(node, scope).mounts.into_iter().map(|mount| (mount.path, mount.trouble)).collect()
}

fn mount(node: &Node, pid: u32, mounts: &[(&str, &str, &str)]) {
    let line = |(device, path, kind): &(_, _, _)| format!("9 1 {device} / {path} rw shared:1 - {kind} source rw\n");
    node.write(&format!("proc/{pid}/mountinfo"), &mounts.iter().map(line).collect::<String>());
}

/// Its thread is in `statx` on a path.
fn block(node: &Node, pid: u32, waiting_in: &str, path: &str) {
    let statx = if cfg!(target_arch = "aarch64") { 291 } else { 332 };
    let files = [
        ("wchan", waiting_in.to_owned()),
        ("status", "voluntary_ctxt_switches:\t7\n".to_owned()),
        ("syscall", format!("{statx} 0xffffffffffffff9c 0x4 0x0 0x0 0x0 0x0 0x7ffd 0x4011\n")),
        ("mem", format!("....{path}\0....")),
    ];
    files.iter().for_each(|(name, text)| node.write(&format!("proc/{pid}/task/{pid}/{name}"), text));
}

#[test]
fn the_shim_is_named_when_nothing_else_is_left() {
    let node = Node::new();
    let cgroup = start(&node, INIT);
    kill(&node, INIT);
    remove_cgroup(&node, cgroup);
    node.remove("pids/kubepods");
    node.remove("run");
    settle(&node);
    assert_eq!(parts(&node, Scope::Container(id('1'))), [(Part::Shim, SHIM)]);
    assert_eq!(parts(&node, Scope::Pod(pod())), [(Part::Shim, SHIM)]);
    assert_eq!(inspect(&node, Scope::Pod(pod())).pod_cgroup, None);
    // A shim that no start has shown.
    assert_eq!(parts(&Node::new(), Scope::Pod(pod())), [(Part::Shim, SHIM)]);
}

#[test]
fn pods_that_have_gone_share_one_search_for_shims() {
    let node = Node::new();
    node.run(Process::new(700, "kubelet"));
    assert_eq!(inspect(&node, Scope::Pod(PodUid::new("c-d"))), Inspection::default());
    assert_eq!(parts(&node, Scope::Pod(pod())), [(Part::Shim, SHIM)]);
    node.write("proc/700/stat", "unreadable");
    assert_eq!(inspect(&node, Scope::Pod(PodUid::new("e-f"))), Inspection::default());
    assert!(node.tracker.inspect(&Scope::Pod(pod())).is_err());
}

#[test]
fn a_pod_has_its_own_runtimes_hooks_and_plugins() {
    let node = Node::new();
    start(&node, INIT);
    node.write("proc/self/ns/mnt", "");
    let child = |pid, name, parent| node.run(Process { parent, ..Process::new(pid, name) });
    child(20, "containerd", 1);
    for (plugin, pod) in [(21, "a-b"), (22, "a-bc")] {
        child(plugin, "bridge", 20);
        node.write(&format!("proc/{plugin}/environ"), &format!("A=b\0CNI_ARGS=K8S_POD_UID={pod};IgnoreUnknown=1\0"));
    }
    child(23, "host-local", 21);
    child(200, "wrapper", SHIM);
    child(201, "runc", 200);
    child(202, "flock", 201);
    child(300, "left-over", 1);
    node.cgroup(id('1'), &[100, 300]);
    // Init alone is in other namespaces than the shim.
    std::fs::remove_file(node.path("proc/100/ns")).unwrap();

    let expected = [
        (Part::Init, 100),
        (Part::Container, 300),
        (Part::Shim, SHIM),
        (Part::OciRuntime, 200),
        (Part::OciRuntime, 201),
        (Part::Hook, 202),
        (Part::NetworkPlugin, 21),
        (Part::NetworkPlugin, 23),
    ];
    assert_eq!(parts(&node, Scope::Pod(pod())), expected);

    // For one container, another's runtime is left out, and a child that a killed wrapper has left is not.
    node.write("proc/200/cmdline", &format!("wrapper\0delete\0{}\0", id('2')));
    child(203, "sleep", SHIM);
    let expected = [(Part::Init, 100), (Part::Container, 300), (Part::Shim, SHIM), (Part::OciRuntime, 203)];
    assert_eq!(parts(&node, Scope::Container(id('1'))), expected);
}

#[test]
fn other_pods_inits_and_kernel_threads_are_not_read() {
    let node = Node::new();
    start(&node, INIT);
    node.run(Process { parent: 0, ..Process::new(2, "kthreadd") });
    node.write("proc/2/task/2/children", "3 ");
    [3, INIT.pid].iter().for_each(|pid| node.write(&format!("proc/{pid}/stat"), "unreadable"));
    assert_eq!(parts(&node, Scope::Pod(PodUid::new("c-d"))), []);
    assert!(node.tracker.inspect(&Scope::Pod(pod())).is_err());
}

#[test]
fn limits_are_read_on_either_cgroup_version() {
    let own = format!("{POD_CGROUP}/{}", id('1'));
    let v1 =
        [(format!("memory/{own}/memory.failcnt"), "4\n"), (format!("cpu/{POD_CGROUP}/cpu.stat"), "nr_throttled 3\n")];
    let v2 = [
        (format!("pids/{own}/memory.events"), "max 4\n"),
        (format!("pids/{POD_CGROUP}/cpu.stat"), "nr_periods 9\nnr_throttled 3\n"),
        (format!("pids/{POD_CGROUP}/memory.events"), "max 4\n"),
        (format!("pids/{POD_CGROUP}/memory.events.local"), "max 0\n"),
    ];
    for (is_unified, files) in [(false, &v1[..]), (true, &v2[..])] {
        let node = Node::with_cgroups(is_unified);
        start(&node, INIT);
        files.iter().for_each(|(file, text)| node.write(file, text));
        let found = inspect(&node, Scope::Pod(pod()));
        let expected = [
            LimitHit { container: None, resource: Resource::Cpu, times: 3 },
            LimitHit { container: Some(id('1')), resource: Resource::Memory, times: 4 },
        ];
        assert_eq!((found.limits_hit, found.pod_cgroup.as_deref()), (expected.to_vec(), Some(POD_CGROUP)));
    }
}

#[test]
fn mounts_are_named_as_the_node_has_them() {
    let node = Node::new();
    start(&node, INIT);
    let [csi, memory] =
        ["kubernetes.io~csi/data/mount", "kubernetes.io~empty-dir/tmp"].map(|own| format!("{VOLUMES}/{own}"));
    let inner = format!(r"{memory}/my\040disk");
    let others = inner.replace("a-b", "c-d");
    let of_node = [
        ("8:1", "/", "ext4"),
        ("0:7", &*csi, "fuse.s3"),
        ("0:8", &memory, "tmpfs"),
        ("0:9", &inner, "tmpfs"),
        ("0:10", &others, "tmpfs"),
    ];
    mount(&node, 1, &of_node);
    mount(&node, 100, &[("0:5", "/", "overlay"), ("0:7", "/data", "fuse.s3")]);
    let (dead, foreign) = ((csi.clone(), MountTrouble::Dead), (format!("{memory}/my disk"), MountTrouble::Foreign));

    block(&node, 100, "request_wait_answer", "/data/secret");
    assert_eq!(mounts(&node, Scope::Pod(pod())), [dead.clone(), foreign.clone()]);
    block(&node, 100, "request_wait_answer", "/database");
    assert_eq!(mounts(&node, Scope::Container(id('1'))), []);

    node.run(Process { parent: 1, ..Process::new(30, "kubelet") });
    mount(&node, 30, &of_node);
    block(&node, 30, "fuse_dev_do_read", &csi);
    assert_eq!((mounts(&node, Scope::Node), parts(&node, Scope::Node)), (vec![], vec![]));
    block(&node, 30, "rpc_wait_bit_killable", &csi);
    assert_eq!((mounts(&node, Scope::Node), parts(&node, Scope::Node)), (vec![dead], vec![(Part::Daemon, 30)]));

    block(&node, 30, "futex_wait_queue", &csi);
    assert_eq!(mounts(&node, Scope::Pod(pod())), []);
    kill(&node, INIT);
    assert_eq!(mounts(&node, Scope::Pod(pod())), [foreign]);
}

#[test]
fn a_thread_that_is_caught_in_a_short_wait_is_not_blocked() {
    let node = Node::new();
    start(&node, INIT);
    for process in [Process { parent: 1, ..Process::new(30, "containerd") }, INIT] {
        node.run(Process { state: 'D', ..process });
        block(&node, process.pid, "jbd2_log_wait_commit", "/");
    }
    let states = || Vec::from_iter(inspect(&node, Scope::Pod(pod())).threads.iter().map(|row| (row.part, row.state)));
    assert_eq!(states(), [(Part::Init, 'D'), (Part::Shim, 'S'), (Part::Daemon, 'D')]);

    // The inspecting thread's own count of sleeps, which grows between its looks.
    for pid in [30, INIT.pid] {
        let status = node.path(&format!("proc/{pid}/task/{pid}/status"));
        std::fs::remove_file(&status).unwrap();
        std::os::unix::fs::symlink("/proc/thread-self/status", status).unwrap();
    }
    assert_eq!(states(), [(Part::Init, 'R'), (Part::Shim, 'S')]);
}

#[test]
fn a_parked_thread_of_a_daemon_shows_only_while_that_is_frozen() {
    let node = Node::new();
    for (state, expected) in [('S', vec![]), ('D', vec![(Part::Daemon, 30)])] {
        node.run(Process { parent: 1, state, ..Process::new(30, "kubelet") });
        block(&node, 30, "futex_wait_queue", "/");
        assert_eq!(parts(&node, Scope::Node), expected);
    }
}
