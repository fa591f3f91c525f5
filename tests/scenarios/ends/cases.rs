//! A pod for each way in which a container can end.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{MAIN, Pod};

/// `words` are all in the description of the first end of the pod's `container`.
pub struct Case {
    pub pod: Pod,
    pub container: &'static str,
    pub reason: &'static str,
    pub grace_ran_out: bool,
    pub words: &'static [&'static str],
}

const GRACE: Duration = Duration::from_secs(2);

fn case(pod: Pod, reason: &'static str, words: &'static [&'static str]) -> Case {
    Case { pod, container: MAIN, reason, grace_ran_out: false, words }
}

fn overstaying(pod: Pod, reason: &'static str) -> Case {
    Case { grace_ran_out: true, ..case(pod.slow_to_stop(GRACE), reason, &["SIGKILL", "grace period ran out"]) }
}

/// However loaded the node is, it has time to stop.
fn restarting(name: &str) -> Pod {
    Pod::new(name).merge(json!({ "spec": { "terminationGracePeriodSeconds": 60 } }))
}

fn once(name: &str) -> Pod {
    restarting(name).once()
}

fn spec(pod: Pod, spec: Value) -> Pod {
    pod.merge(json!({ "spec": spec }))
}

/// Nothing listens on the port.
fn failing(pod: Pod, probe: &str) -> Pod {
    let closed =
        json!({ "tcpSocket": { "port": 1 }, "initialDelaySeconds": 3, "periodSeconds": 2, "failureThreshold": 1 });
    pod.merge_container(MAIN, json!({ probe: closed }))
}

/// They need nobody's help.
pub fn by_themselves() -> Vec<Case> {
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sh", "-c", "sleep 1; exit 1"] } } } });
    let limit = json!({ "resources": { "limits": { "memory": "64Mi" } } });
    let mount = json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] });
    let with_volume = |pod, volume: Value| spec(pod, json!({ "volumes": [{ "name": "data", "emptyDir": volume }] }));
    // The runtime listens for OOM events only once the start has returned.
    let hog = |name, size: &str| {
        let script = format!("sleep 3; exec dd if=/dev/zero of=/dev/null bs={size} count=1");
        once(name).script(&script).merge_container(MAIN, limit.clone())
    };
    // What the init container leaves in the volume counts for the pod, and not for the main container.
    let full_pod = with_volume(hog("pod-limit", "32M"), json!({ "medium": "Memory" }))
        .init_container("fill", &["dd", "if=/dev/zero", "of=/data/file", "bs=1M", "count=48"])
        .merge_container("fill", limit.clone())
        .merge_container("fill", mount.clone());
    let full_volume = with_volume(once("evicted"), json!({ "sizeLimit": "1Mi" }))
        .script("trap exit TERM; dd if=/dev/zero of=/data/file bs=1M count=2; sleep 9999 & wait")
        .merge_container(MAIN, mount);
    let job = once("job").command(&["sleep", "2"]).init_container("sidecar", &[]);
    let job = job.merge_container("sidecar", json!({ "restartPolicy": "Always" }));
    vec![
        case(once("completed").command(&["true"]), "completed", &["by itself with code 0"]),
        Case { container: "sidecar", ..case(job, "completed", &["the pod's own containers had ended"]) },
        case(once("failed").script("exit 3"), "failed", &["by itself with code 3"]),
        case(once("crashed").command(&["workload", "fault"]), "crashed", &["SIGSEGV"]),
        case(once("missing").command(&["no-such-command"]), "start_failed", &["executable file not found"]),
        case(failing(once("unwell"), "livenessProbe"), "liveness_probe", &["liveness probe failed"]),
        overstaying(failing(restarting("unwell-and-deaf"), "livenessProbe"), "liveness_probe"),
        case(failing(once("unborn"), "startupProbe"), "startup_probe", &["startup probe failed"]),
        case(once("hooked").merge_container(MAIN, hook), "post_start_hook", &["postStart hook failed"]),
        case(full_volume, "evicted", &[r#"volume "data" exceeds the limit"#]),
        case(hog("own-limit", "200M"), "oom_container", &["container's memory limit of 64 MiB (anon "]),
        case(full_pod, "oom_pod", &["pod's memory limit of 64 MiB (shmem 48 MiB"]),
    ]
}

/// They run until something is done to them.
pub fn by_others() -> Vec<Case> {
    let sharing = spec(once("sandbox-shared"), json!({ "shareProcessNamespace": true }));
    vec![
        case(restarting("changed"), "spec_changed", &["definition was changed"]),
        case(once("deadline"), "deadline", &["activeDeadlineSeconds"]),
        case(once("deleted"), "deleted", &["the pod was deleted"]),
        overstaying(once("deleted-and-deaf"), "deleted"),
        case(once("forced"), "deleted", &["the pod was deleted"]),
        case(restarting("sandbox-killed"), "sandbox_died", &["its sandbox", "SIGKILL from night-shift"]),
        case(sharing, "sandbox_died", &["its sandbox", "SIGKILL from night-shift"]),
        case(once("shot"), "killed", &["SIGKILL from night-shift"]),
        case(once("stopped"), "killed", &["SIGTERM", "another client of the runtime"]),
        case(once("stopped-and-deaf").slow_to_stop(GRACE), "killed", &["SIGKILL", "another client of the runtime"]),
        case(once("shim-killed"), "shim_died", &["its shim", "SIGKILL from night-shift"]),
    ]
}

/// It selects a label that the node is to lose.
pub fn readmitted() -> Case {
    case(spec(restarting("selecting"), json!({ "nodeSelector": { "pool": "blue" } })), "readmission", &["NodeAffinity"])
}
