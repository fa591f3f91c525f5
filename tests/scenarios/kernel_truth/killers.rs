//! Who or what ended each process, as the kernel source reports it.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Agent, MAIN, Node, NodePid, Pod, Signal};

use super::cgroups::{Cgroups, is_v2};

const WAIT_FOR_GO: &str = "trap : USR1; sleep 9999 & wait";
const MIB: u64 = 1 << 20;

pub fn pods() -> Vec<Pod> {
    let limit = json!({ "resources": { "limits": { "memory": "64Mi" } } });
    let hog = |name: &str, size: &str| {
        let script = format!("{WAIT_FOR_GO}; exec dd if=/dev/zero of=/dev/null bs={size} count=1");
        Pod::new(name).once().script(&script).merge_container(MAIN, limit.clone())
    };
    // What the init container leaves in the volume counts for the pod, and not for the main container.
    let full_pod = hog("pod-limit", "32M")
        .init_container("fill", &["dd", "if=/dev/zero", "of=/cache/file", "bs=1M", "count=48"])
        .merge_container("fill", limit.clone())
        .merge_container("fill", json!({ "volumeMounts": [{ "name": "cache", "mountPath": "/cache" }] }))
        .merge(json!({ "spec": { "volumes": [{ "name": "cache", "emptyDir": { "medium": "Memory" } }] } }));
    let sharing = |name| Pod::new(name).once().merge(json!({ "spec": { "shareProcessNamespace": true } }));
    vec![
        Pod::new("pidfd").once(),
        Pod::new("cgroup-kill").once(),
        Pod::new("fault").once().script(&format!("{WAIT_FOR_GO}; exec workload fault")),
        sharing("real-time"),
        sharing("namespace"),
        Pod::new("shim-killed").once(),
        hog("own-limit", "200M"),
        full_pod,
    ]
}

/// The pods are older than the agent.
pub fn check(node: &Node, agent: &Agent) -> Result<()> {
    let as_night_shift =
        |script: String| node.run(&["bash", "-c", &format!("echo -n night-shift >/proc/self/comm; {script}")]);
    let shim = node.shim_pid("shim-killed", MAIN)?;
    let sandbox = sandbox_pid(node, "namespace")?;
    let unified = Cgroups::of(node, "cgroup-kill")?.folder(if is_v2(node) { "" } else { "unified" });
    node.signal_container("pidfd", MAIN, Signal::KILL)?;
    as_night_shift(format!("echo 1 >{unified}/cgroup.kill"))?;
    as_night_shift(format!("kill -37 {}", node.container_pid("real-time", MAIN)?.0))?;
    as_night_shift(format!("kill -KILL {}", shim.0))?;
    node.signal(sandbox, Signal::KILL)?;
    for pod in ["fault", "own-limit", "pod-limit"] {
        node.signal_container(pod, MAIN, Signal::USR1)?;
    }

    let about = |event: &str, pod: &str| {
        let id = node.container_id(pod, MAIN)?;
        agent.wait_for_observation(&format!("/kernel/{event}"), |seen| seen["id"] == id)
    };
    // The test itself is outside the node's PID namespace.
    let own_name = std::fs::read_to_string("/proc/self/comm")?;
    for (pod, signal, part, expected) in [
        ("pidfd", 9, "", json!({ "pid": null, "name": own_name.trim() })),
        ("cgroup-kill", 9, "/name", json!("night-shift")),
        ("real-time", 37, "/name", json!("night-shift")),
        ("namespace", 9, "/pid", json!(sandbox.0)),
        ("fault", 11, "", Value::Null),
        ("own-limit", 9, "", Value::Null),
    ] {
        let exit = about("exited", pod)?;
        assert_eq!([&exit["status"]["signal"], &exit["last_signal"]["signal"]], [signal; 2], "{pod}: {exit}");
        assert_eq!(exit["last_signal"]["sender"].pointer(part), Some(&expected), "{pod}: {exit}");
    }
    for (pod, owner, filled_by, least) in [("own-limit", "container", "anon", 56), ("pod-limit", "pod", "shmem", 44)] {
        let limit = &about("oom_kill", pod)?["limit"];
        assert_eq!((&limit["owner"], &limit["bytes"]), (&json!(owner), &json!(64 * MIB)), "{pod}: {limit}");
        assert!(
            limit["usage"][0][0] == filled_by && limit["usage"][0][1].as_u64() > Some(least * MIB),
            "{pod}: {limit}"
        );
    }

    let shim_exit = |pod: &str| {
        let uid = node.pod_uid(pod)?;
        agent.wait_for_observation("/kernel/shim_exited", |exit| exit["pod"] == uid)
    };
    let killed = shim_exit("shim-killed")?;
    assert_eq!(killed["shim"], json!({ "pid": shim.0, "name": "containerd-shim" }));
    assert!(killed["status"]["signal"] == 9 && killed["last_signal"]["sender"]["name"] == "night-shift", "{killed}");
    // Its pod has ended, and the kubelet has stopped the sandbox.
    assert_eq!(shim_exit("pidfd")?["status"], json!({ "code": 0 }));
    Ok(())
}

fn sandbox_pid(node: &Node, pod: &str) -> Result<NodePid> {
    let bundle = format!("/proc/{}/cwd", node.shim_pid(pod, MAIN)?.0);
    Ok(NodePid(node.run(&["cat", &format!("{bundle}/init.pid")])?.trim().parse()?))
}
