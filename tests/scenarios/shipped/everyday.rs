//! Everyday sick pods, side by side. The plugin's first three lines must hold what `kubectl describe` would have given.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::waiting_pods::ABSENT_IMAGE;
use testbed::{MAIN, Node, Pod, RestartPolicy, advice, wait};

use super::reader::{FINE, Reader, TROUBLE, UNKNOWN};
use super::release::Release;

const WORKER: &str = "worker-1";
const SERVER: &str = "exec busybox httpd -f -p 8080 -h /dev/shm";
const GREED: &str = "sleep 2; exec tail /dev/zero";

struct Case {
    pod: Pod,
    code: i32,
    phrases: Vec<&'static str>,
}

#[test]
fn the_first_three_lines_say_no_less_than_kubectl_describe() -> Result<()> {
    let control_plane = Node::builder(super::KUBERNETES).with_controllers().without_kubelet().start()?;
    let node = Release::install(&control_plane, &[])?.add_node(WORKER)?;
    let reader = Reader::admit(&control_plane)?;
    let cases = [ending(), probed(), held_back()].into_iter().flatten().collect::<Vec<_>>();
    let on_the_worker = |case: &Case| case.pod.clone().merge(json!({ "spec": { "nodeName": WORKER } }));
    node.apply_all(&cases.iter().map(on_the_worker).collect::<Vec<_>>())?;

    let wrong: Vec<_> = cases.iter().filter_map(|case| check(&node, &reader, case).err()).collect();
    ensure!(wrong.is_empty(), "{wrong:#?}");
    let starts = reader.json(&format!("kubectl plegwatch starts node/{WORKER}"))?;
    ensure!(
        starts["starts"].as_array().is_some_and(|starts| starts.len() >= 10) && starts["dominant"].is_string(),
        "{starts:#}"
    );
    reader.expect("kubectl plegwatch starts crashing", FINE, &["1 start took", "stage dominates", "sandbox"])?;

    check_the_namespace(&reader, &cases)?;

    // Events are read with the user's own rights.
    let no_events = r#"--patch=[{"op":"replace","path":"/rules/1/resources","value":["nodes"]}]"#;
    control_plane.kubectl(&["patch", "clusterrole", "plegwatch-reader", "--type=json", no_events])?;
    wait::until("a note on the Events", || {
        reader.expect(
            "kubectl plegwatch explain crashing",
            TROUBLE,
            &["Its Events may say more, and could not be read"],
        )
    })
    .map(drop)
}

fn check(node: &Node, reader: &Reader, Case { pod, code, phrases }: &Case) -> Result<()> {
    let printed = wait::until(&format!("the answer on {}", pod.name()), || {
        let printed = reader.expect(&format!("kubectl plegwatch explain {}", pod.name()), *code, &[])?;
        let lines = unwrapped(&printed);
        let opening = lines[..3].join("\n");
        ensure!(phrases.iter().all(|phrase| opening.contains(phrase)), "{phrases:?} are not at the top of:\n{printed}");
        for line in lines.iter().filter(|line| line.starts_with("Next:")) {
            advice::kubectl_commands(line).try_for_each(|command| advice::run(node, command).map(drop))?;
        }
        Ok(printed)
    })?;
    println!("{printed}");
    Ok(())
}

/// Between two of its failures a pod may run for a moment, but it is never left out.
fn check_the_namespace(reader: &Reader, cases: &[Case]) -> Result<()> {
    let headings: Vec<_> = cases
        .iter()
        .filter(|case| case.code == TROUBLE)
        .map(|case| format!("Pod default/{} Verdict:", case.pod.name()))
        .collect();
    let headings: Vec<_> = headings.iter().map(String::as_str).collect();
    println!("{}", reader.expect("kubectl plegwatch explain -n default", TROUBLE, &headings)?);
    reader.json("kubectl plegwatch explain -A")?;
    let rows = ["pod/crashing", "failed", "pod/greedy", "oom_container", "pod/daemonising", "completed"];
    println!("{}", reader.expect("kubectl plegwatch exits --summary", FINE, &rows)?);
    Ok(())
}

fn unwrapped(printed: &str) -> Vec<String> {
    printed.replace("\n           ", " ").lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

fn sick(pod: Pod, phrases: &[&'static str]) -> Case {
    Case { pod, code: TROUBLE, phrases: phrases.to_vec() }
}

fn waiting(pod: Pod, phrases: &[&'static str]) -> Case {
    Case { code: UNKNOWN, ..sick(pod, phrases) }
}

fn with(name: &str, patch: Value) -> Pod {
    Pod::new(name).merge_container(MAIN, patch)
}

fn spec(pod: Pod, patch: Value) -> Pod {
    pod.merge(json!({ "spec": patch }))
}

fn sidecar(pod: Pod, patch: Value) -> Pod {
    let pod = pod.init_container("side", &["sh", "-c", SERVER]);
    pod.merge_container("side", json!({ "restartPolicy": "Always" })).merge_container("side", patch)
}

fn ending() -> Vec<Case> {
    let limit = |memory: &str| json!({ "resources": { "limits": { "memory": memory } } });
    let last_words = "echo 'no such database: orders' > /dev/termination-log; exit 1";
    let second_try = "[ -e /dev/shm/tried ] && exit 0; touch /dev/shm/tried; exit 1";
    let sh = |script| ["sh", "-c", script];
    vec![
        sick(
            Pod::new("crashing").script("sleep 1; exit 7"),
            &["container main exited by itself with code 7", "restarted"],
        ),
        sick(
            Pod::new("last-words").script(last_words),
            &["code 1", "no such database: orders (termination message of main)"],
        ),
        sick(
            Pod::new("no-command").command(&["serve-it"]),
            &["could not be started", "\"serve-it\"", "executable file not found"],
        ),
        sick(
            Pod::new("daemonising").script("exit 0"),
            &["exited by itself with code 0", "keep its process in the foreground"],
        ),
        sick(with("greedy", limit("32Mi")).script(GREED), &["OOM killer at the container's memory limit of 32 MiB"]),
        sick(with("tiny-limit", limit("128m")), &["resources.limits.memory of container main is 1 B"]),
        sick(
            spec(with("tiny-no-token", limit("128m")), json!({ "automountServiceAccountToken": false })),
            &["resources.limits.memory of container main is 1 B"],
        ),
        sick(Pod::new("bad-init").init_container("migrate", &sh("exit 3")), &["init container migrate", "code 3"]),
        sick(Pod::new("bad-second").container("proxy", &sh("exit 4")), &["container proxy", "code 4"]),
        sick(
            sidecar(Pod::new("job").once().timed(Duration::from_secs(1), 2), json!({})),
            &["it has failed: container main", "code 2"],
        ),
        sick(
            Pod::new("job-of-two").once().script("exit 2").container("late", &sh("sleep 3")),
            &["it has failed: container main", "code 2"],
        ),
        sick(
            Pod::new("half-failed").once().container("worker", &sh("exit 5")),
            &["container worker", "code 5", "container main runs on"],
        ),
        waiting(
            Pod::new("kept-alive").once().script("exit 0").container("proxy", &[]),
            &["main has ended", "proxy keeps the pod running"],
        ),
        waiting(
            Pod::new("second-try").restart_policy(RestartPolicy::OnFailure).script(second_try).container("other", &[]),
            &["running for", "other keeps the pod running"],
        ),
        sick(
            with("bad-hook", json!({ "lifecycle": { "postStart": { "exec": { "command": ["false"] } } } })),
            &["container main", "its postStart hook failed"],
        ),
        sick(spec(Pod::new("overdue"), json!({ "activeDeadlineSeconds": 20 })), &["DeadlineExceeded"]),
    ]
}

fn probed() -> Vec<Case> {
    let get = |port: u16| json!({ "httpGet": { "path": "/health", "port": port }, "periodSeconds": 2, "failureThreshold": 2 });
    let run = |script: &str| json!({ "exec": { "command": ["sh", "-c", script] }, "periodSeconds": 4, "failureThreshold": 1, "timeoutSeconds": 10 });
    let probe = |name, kind: &str, probe: Value| with(name, json!({ kind: probe })).script(SERVER);
    let stopped = "busybox httpd -f -p 8080 & sleep 1; kill -STOP $!; sleep 9999";
    vec![
        sick(probe("not-found", "livenessProbe", get(8080)), &["liveness probe failed (HTTP 404 from port 8080)"]),
        sick(
            probe("wrong-port", "livenessProbe", get(8081)),
            &["liveness probe failed (port 8081 refused the connection)"],
        ),
        sick(
            probe("hanging", "livenessProbe", get(8080)).script(stopped),
            &["liveness probe failed (port 8080 timed out after 1s)"],
        ),
        sick(probe("never-up", "startupProbe", get(8081)), &["startup probe failed (port 8081 refused"]),
        sick(
            probe("flapping", "readinessProbe", run("rm /dev/shm/up || ! touch /dev/shm/up")),
            &["container main", "readiness probe failed"],
        ),
        sick(
            probe("unready", "readinessProbe", run("echo the queue is away; exit 1")),
            &["readiness probe failed", "the queue is away"],
        ),
        sick(
            sidecar(Pod::new("unready-side"), json!({ "readinessProbe": get(8080) })),
            &["running for", "container side", "HTTP 404"],
        ),
        sick(
            spec(Pod::new("gated"), json!({ "readinessGates": [{ "conditionType": "example.com/lb" }] })),
            &["readiness gate example.com/lb"],
        ),
    ]
}

fn held_back() -> Vec<Case> {
    let volume = json!({ "volumes": [{ "name": "data", "configMap": { "name": "settings" } }] });
    let mount = json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] });
    let sysctl = json!({ "securityContext": { "sysctls": [{ "name": "kernel.shm_rmid_forced", "value": "often" }] } });
    let bandwidth = json!({ "metadata": { "annotations": { "kubernetes.io/ingress-bandwidth": "1" } } });
    vec![
        sick(
            with("no-image", json!({ "image": ABSENT_IMAGE, "imagePullPolicy": "Always" })),
            &[ABSENT_IMAGE, "connection refused"],
        ),
        sick(with("bad-name", json!({ "image": "Shop/App:1" })), &["InvalidImageName", "Shop/App:1"]),
        sick(with("never-pull", json!({ "image": "shop.test/app:1" })), &["ErrImageNeverPull", "shop.test/app:1"]),
        sick(
            with("no-secret", json!({ "envFrom": [{ "secretRef": { "name": "db" } }] })),
            &["secret \"db\" not found"],
        ),
        sick(spec(with("no-settings", mount), volume), &["configmap \"settings\" not found"]),
        sick(
            with("as-root", json!({ "securityContext": { "runAsNonRoot": true, "runAsUser": 0 } })),
            &["runAsUser breaks non-root policy"],
        ),
        sick(
            with("too-big", json!({ "resources": { "requests": { "cpu": "64" } } })),
            &["rejected", "OutOfcpu", "requested: 64000"],
        ),
        sick(spec(Pod::new("bad-sysctl"), sysctl), &["securityContext.sysctls", "shm_rmid_forced"]),
        sick(Pod::new("bad-bandwidth").merge(bandwidth), &["ingress-bandwidth"]),
        waiting(
            with("sleepy-hook", json!({ "lifecycle": { "postStart": { "sleep": { "seconds": 900 } } } }))
                .merge(json!({ "spec": { "terminationGracePeriodSeconds": 900 } })),
            &["postStart hook", "sleeps for 15m00s, with", "left"],
        ),
        waiting(Pod::new("slow-init").init_container("wait-for-db", &[]), &["init container wait-for-db to finish"]),
    ]
}
