//! The few fields of a pod's spec that are read. Commands, variables and the rest are skipped by the parser.

use std::time::Duration;

use plegwatch_engine::{self as engine, ContainerSpec, MilliCpus, PodSpec, ProbeKind, Purpose, Restart};
use serde::{Deserialize, de::IgnoredAny};

const MAX_HOST_PATHS: usize = 32;
const MAX_PATH_BYTES: usize = 256;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    restart_policy: String,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    volumes: Vec<Volume>,
    pub readiness_gates: Vec<Gate>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gate {
    pub condition_type: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    host_path: Option<HostPath>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct HostPath {
    path: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_policy: Option<String>,
    restart_policy_rules: Vec<IgnoredAny>,
    ports: Vec<NamedPort>,
    startup_probe: Option<Handler>,
    liveness_probe: Option<Handler>,
    readiness_probe: Option<Handler>,
    lifecycle: Lifecycle,
    resources: Resources,
    volume_mounts: Vec<VolumeMount>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    name: String,
    mount_propagation: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedPort {
    name: String,
    container_port: u16,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lifecycle {
    post_start: Option<Handler>,
    pre_stop: Option<Handler>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: Limits,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Limits {
    memory: Option<String>,
    cpu: Option<String>,
}

/// Of a probe or a hook.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Handler {
    exec: Option<IgnoredAny>,
    http_get: Option<Dial>,
    tcp_socket: Option<Dial>,
    grpc: Option<Dial>,
    sleep: Option<Sleep>,
    timeout_seconds: u32,
    initial_delay_seconds: u32,
    period_seconds: u32,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Dial {
    /// A number, or a name.
    port: serde_json::Value,
    host: Option<IgnoredAny>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Sleep {
    seconds: u64,
}

impl Spec {
    /// `None` if it names no container, as no real one does.
    pub fn reduce(&self) -> Option<PodSpec> {
        let inits = self.init_containers.iter().map(|init| init.reduce(true, &self.restart_policy));
        let containers: Vec<_> =
            inits.chain(self.containers.iter().map(|app| app.reduce(false, &self.restart_policy))).collect();
        let mounts = self.init_containers.iter().chain(&self.containers).flat_map(|it| &it.volume_mounts);
        let spreading: Vec<_> = mounts.filter(|it| it.mount_propagation.as_deref() == Some("Bidirectional")).collect();
        let host_paths = self.host_paths(|_| true);
        let bidirectional_paths = self.host_paths(|volume| spreading.iter().any(|mount| mount.name == volume.name));
        (!containers.is_empty()).then_some(PodSpec { containers, host_paths, bidirectional_paths })
    }

    fn host_paths(&self, is_wanted: impl Fn(&&Volume) -> bool) -> Vec<String> {
        let paths = self.volumes.iter().filter(is_wanted).filter_map(|it| Some(it.host_path.as_ref()?.path.clone()));
        paths.filter(|path| path.len() <= MAX_PATH_BYTES).take(MAX_HOST_PATHS).collect()
    }
}

impl Container {
    fn reduce(&self, is_init: bool, pods_policy: &str) -> ContainerSpec {
        let purpose = match (is_init, self.restart_policy.as_deref()) {
            (false, _) => Purpose::App,
            (true, Some("Always")) => Purpose::Sidecar,
            (true, _) => Purpose::Init,
        };
        let restart = match self.restart_policy.as_deref().unwrap_or(pods_policy) {
            _ if !self.restart_policy_rules.is_empty() => Restart::ByRules,
            "Never" => Restart::Never,
            "OnFailure" => Restart::OnFailure,
            _ if purpose == Purpose::Init => Restart::OnFailure,
            _ => Restart::Always,
        };
        let probes = [
            (ProbeKind::Startup, &self.startup_probe),
            (ProbeKind::Liveness, &self.liveness_probe),
            (ProbeKind::Readiness, &self.readiness_probe),
        ];
        ContainerSpec {
            name: self.name.clone(),
            purpose,
            restart,
            probes: probes.into_iter().filter_map(|(kind, probe)| Some(self.probe(kind, probe.as_ref()?))).collect(),
            post_start: self.lifecycle.post_start.as_ref().map(Handler::hook),
            pre_stop: self.lifecycle.pre_stop.as_ref().map(Handler::hook),
            memory_limit_bytes: self.resources.limits.memory.as_deref().and_then(bytes),
            cpu_limit: self.resources.limits.cpu.as_deref().and_then(cpus),
        }
    }

    fn probe(&self, kind: ProbeKind, handler: &Handler) -> engine::Probe {
        let dial = [&handler.http_get, &handler.tcp_socket, &handler.grpc].into_iter().flatten().next();
        let port = dial.and_then(|Dial { port, .. }| {
            let named = || Some(self.ports.iter().find(|known| *port == known.name)?.container_port);
            port.as_u64().and_then(|number| number.try_into().ok()).or_else(named)
        });
        let first_run = handler.initial_delay_seconds.saturating_add(handler.period_seconds);
        let first_run_seconds = (kind == ProbeKind::Startup).then_some(first_run);
        engine::Probe {
            kind,
            runs_command: handler.exec.is_some(),
            port,
            has_host: dial.is_some_and(|dial| dial.host.is_some()),
            timeout_seconds: handler.timeout_seconds,
            first_run_seconds,
        }
    }
}

impl Handler {
    fn hook(&self) -> engine::Hook {
        match self {
            Self { sleep: Some(sleep), .. } => {
                engine::Hook::Sleep(Duration::from_secs(sleep.seconds.min(u32::MAX.into())))
            }
            Self { exec: Some(_), .. } => engine::Hook::Command,
            _ => engine::Hook::Request,
        }
    }
}

fn cpus(quantity: &str) -> Option<MilliCpus> {
    quantity
        .strip_suffix('m')
        .map_or_else(|| bytes(quantity)?.checked_mul(1000), |millis| millis.parse().ok())
        .map(MilliCpus)
}

/// A quantity as the API server writes it: a whole number and a suffix. The kubelet rounds it up.
fn bytes(quantity: &str) -> Option<u64> {
    let (digits, suffix) = quantity.split_at(quantity.find(|c: char| !c.is_ascii_digit()).unwrap_or(quantity.len()));
    let number: u64 = digits.parse().ok()?;
    let power = |letters: &str, letter| u32::try_from(letters.find(letter).filter(|_| !suffix.is_empty())? + 1).ok();
    match (suffix, suffix.strip_suffix('i'), suffix.strip_prefix('e')) {
        ("", ..) => Some(number),
        ("m", ..) => Some(number.div_ceil(1000)),
        (_, Some(letter), _) => number.checked_mul(1024_u64.checked_pow(power("KMGTPE", letter)?)?),
        (.., Some(exponent)) => number.checked_mul(10_u64.checked_pow(exponent.parse().ok()?)?),
        _ => number.checked_mul(1000_u64.checked_pow(power("kMGTPE", suffix)?)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_as_the_kubelet_reads_it() {
        let limits = ["128m", "128M", "128Mi", "1Gi", "12e6", "4096", "1500m", "lots", "99999Ei"].map(bytes);
        let known = [1, 128_000_000, 128 << 20, 1 << 30, 12_000_000, 4096, 2].map(Some);
        assert_eq!(limits[..], [&known[..], &[None, None]].concat());
        assert_eq!(["50m", "2", "1500m"].map(cpus), [50, 2000, 1500].map(|millis| Some(MilliCpus(millis))));
    }
}
