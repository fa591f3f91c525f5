//! From a script to a pod, whose containers run `workload act`.

use std::path::Path;

use serde_json::{Value, json};

use super::script::{
    ABSENT_SECRET, Container, DELAY, EVERY_RUN, End, GATE, Handler, How, Probe, ProbeFailure, Role, Script, SlowStart,
    SlowStop, Trouble,
};
use crate::waiting_pods::ABSENT_IMAGE;
use crate::{IMAGE, Pod};

/// For a timeout, a threshold or a grace period that a loaded node must not reach.
const AMPLE: u64 = 60;

/// `journals` is a folder of the node, in which each container has a file of its own name.
pub fn pod(script: &Script, journals: &Path) -> Pod {
    let of_role = |is_app| {
        let containers = script.containers.iter().filter(move |each| (each.role == Role::App) == is_app);
        containers.map(|each| container(script, each)).collect::<Vec<_>>()
    };
    let mut volumes = vec![json!({ "name": "journals", "hostPath": { "path": journals } })];
    volumes.extend(
        has_settings(script).then(|| json!({ "name": "settings", "configMap": { "name": script.config_map() } })),
    );
    let is_deaf = script.containers.iter().any(|each| each.slow_stop == Some(SlowStop::IgnoresSigterm));
    let mut pod = Pod::new(&script.name()).restart_policy(script.policy).merge(json!({ "spec": {
        "initContainers": of_role(false),
        "containers": of_role(true),
        "volumes": volumes,
        "terminationGracePeriodSeconds": if is_deaf { DELAY.as_secs() + 2 } else { AMPLE },
    } }));
    if script.has_late_gate || script.trouble == Some(Trouble::UnmetGate) {
        pod = pod.merge(json!({ "spec": { "readinessGates": [{ "conditionType": GATE }] } }));
    }
    if script.deletion.how == How::HeldByFinalizer {
        pod = pod.merge(json!({ "metadata": { "finalizers": ["example.com/keep"] } }));
    }
    pod
}

/// It fails at once. Its container has a name that the script's pod must never be blamed for.
pub fn namesake(script: &Script) -> Pod {
    let name = format!("earlier{}-p", script.number);
    let container =
        json!({ "name": name, "image": IMAGE, "imagePullPolicy": "Never", "command": ["sh", "-c", "exit 99"] });
    Pod::new(&script.name()).once().merge(json!({ "spec": { "containers": [container] } }))
}

pub fn has_settings(script: &Script) -> bool {
    script.has_late_volume || script.trouble == Some(Trouble::NoConfigMap)
}

fn container(script: &Script, container: &Container) -> Value {
    let (journal, port, delay) =
        (format!("/journals/{}", container.name), container.port, DELAY.as_millis().to_string());
    let command =
        [["workload", "act", &journal, &port.to_string()].map(str::to_owned).to_vec(), runs(script, container)];
    let mut mounts = vec![json!({ "name": "journals", "mountPath": "/journals" })];
    mounts.extend(has_settings(script).then(|| json!({ "name": "settings", "mountPath": "/settings" })));
    let mut spec = json!({
        "name": container.name, "image": IMAGE, "imagePullPolicy": "Never", "command": command.concat(), "volumeMounts": mounts,
    });
    if container.role == Role::Sidecar {
        spec["restartPolicy"] = "Always".into();
    }
    let hook = |name| json!({ "exec": { "command": ["workload", "hook", journal, name, delay] } });
    match container.slow_start {
        Some(SlowStart::ExecHook) => spec["lifecycle"]["postStart"] = hook("post_start"),
        Some(SlowStart::SleepHook) => {
            spec["lifecycle"]["postStart"] = json!({ "sleep": { "seconds": DELAY.as_secs() } })
        }
        Some(SlowStart::Probe(kind)) => spec[field(kind)] = probe(Handler::Http, port, 1, AMPLE, AMPLE),
        None => {}
    }
    match container.slow_stop {
        Some(SlowStop::ExecHook) => spec["lifecycle"]["preStop"] = hook("pre_stop"),
        Some(SlowStop::HttpHook) => {
            spec["lifecycle"]["preStop"] = json!({ "httpGet": { "port": port, "path": format!("/pre_stop/{delay}") } });
        }
        _ => {}
    }
    if let Some((kind, handler)) = container.passing_probe {
        spec[field(kind)] = probe(handler, port, if handler == Handler::Exec { 4 } else { 2 }, AMPLE, AMPLE);
    }
    match script.trouble_of(container) {
        Some(Trouble::Ends { end, runs, .. }) => match end {
            End::Oom { .. } => spec["resources"] = json!({ "limits": { "memory": "32Mi" } }),
            End::Liveness(failure) => spec[field(Probe::Liveness)] = failing_probe(failure, port),
            End::Startup(failure) => spec[field(Probe::Startup)] = failing_probe(failure, port),
            End::PostStart => {
                let command = ["workload", "failing-hook", &journal, &runs.to_string()];
                spec["lifecycle"]["postStart"] = json!({ "exec": { "command": command } });
            }
            End::NoSuchCommand => spec["command"] = json!(["no-such-command"]),
            End::Exit { .. } | End::Segfault { .. } | End::OutOfDescriptors { .. } | End::Killed => {}
        },
        Some(Trouble::Unready { failure, .. }) => spec[field(Probe::Readiness)] = failing_probe(failure, port),
        Some(Trouble::Flaps { .. }) => spec[field(Probe::Readiness)] = probe(Handler::Http, port, 1, AMPLE, 1),
        Some(Trouble::NoImage { .. }) => {
            (spec["image"], spec["imagePullPolicy"]) = (ABSENT_IMAGE.into(), "Always".into())
        }
        Some(Trouble::NoSecret { .. }) => spec["envFrom"] = json!([{ "secretRef": { "name": ABSENT_SECRET } }]),
        _ => {}
    }
    let failure = script.trouble_of(container).and(script.probe_failure());
    if matches!(failure, Some(ProbeFailure::Throttled | ProbeFailure::NotFoundWhileThrottled)) {
        spec["resources"] = json!({ "limits": { "cpu": "50m" }, "requests": { "cpu": "50m" } });
    }
    if script.trouble == Some(Trouble::TooBig) {
        spec["resources"] = json!({ "requests": { "cpu": "10000" } });
    }
    spec
}

/// The settings of each run, for `workload act`.
fn runs(script: &Script, container: &Container) -> Vec<String> {
    let always = format!("stop-code={}", container.code_after_sigterm);
    let mut well = vec![always.clone()];
    well.extend(container.finishes_after.map(|after| format!("after={},exit=0", after.as_millis())));
    if let Some(SlowStart::Probe(_)) = container.slow_start {
        well.push(format!("late={}", DELAY.as_secs()));
    }
    match container.slow_stop {
        Some(SlowStop::SlowExit) => well.push(format!("stops-in={}", DELAY.as_millis())),
        Some(SlowStop::IgnoresSigterm) => well.push("ignores-sigterm".to_owned()),
        _ => {}
    }
    let (sick, times) = match script.trouble_of(container) {
        Some(Trouble::Ends { end, runs, .. }) => (ending(end), runs),
        Some(Trouble::Unready { failure, .. }) => (serving(failure), EVERY_RUN),
        Some(Trouble::Flaps { .. }) => ("serve=flapping".to_owned(), EVERY_RUN),
        _ => (String::new(), 0),
    };
    let sick = format!("{always},{sick}");
    if times == EVERY_RUN { vec![sick] } else { (0..times).map(|_| sick.clone()).chain([well.join(",")]).collect() }
}

fn ending(end: End) -> String {
    match end {
        End::Exit { code, after } => format!("after={},exit={code}", after.as_millis()),
        End::Segfault { after } => format!("after={},fault", after.as_millis()),
        End::OutOfDescriptors { after } => format!("after={},descriptors", after.as_millis()),
        End::Oom { after } => format!("after={},oom", after.as_millis()),
        End::Liveness(failure) | End::Startup(failure) => serving(failure),
        End::Killed | End::PostStart | End::NoSuchCommand => String::new(),
    }
}

fn serving(failure: ProbeFailure) -> String {
    match failure {
        ProbeFailure::NotFound | ProbeFailure::Command => "serve=404",
        ProbeFailure::Throttled => "work=150",
        ProbeFailure::NotFoundWhileThrottled => "serve=404,spin=1",
        ProbeFailure::LoopbackOnly => "loopback",
        ProbeFailure::Timeout => "serve=silent",
        ProbeFailure::Refused(_) => "serve=closed",
    }
    .to_owned()
}

fn field(probe: Probe) -> String {
    format!("{probe:?}").to_lowercase() + "Probe"
}

fn failing_probe(failure: ProbeFailure, port: u16) -> Value {
    match failure {
        ProbeFailure::NotFound | ProbeFailure::NotFoundWhileThrottled | ProbeFailure::LoopbackOnly => {
            probe(Handler::Http, port, 2, AMPLE, 2)
        }
        ProbeFailure::Timeout | ProbeFailure::Throttled => probe(Handler::Http, port, 2, 1, 2),
        ProbeFailure::Refused(handler) => probe(handler, port, 2, AMPLE, 2),
        ProbeFailure::Command => probe(Handler::Exec, port, 3, AMPLE, 2),
    }
}

fn probe(handler: Handler, port: u16, period_seconds: u64, timeout_seconds: u64, threshold: u64) -> Value {
    let mut probe = match handler {
        Handler::Http => json!({ "httpGet": { "port": port } }),
        Handler::Tcp => json!({ "tcpSocket": { "port": port } }),
        Handler::Exec => json!({ "exec": { "command": ["wget", "-qO-", format!("http://127.0.0.1:{port}/")] } }),
    };
    probe["periodSeconds"] = period_seconds.into();
    probe["timeoutSeconds"] = timeout_seconds.into();
    probe["failureThreshold"] = threshold.into();
    probe
}
