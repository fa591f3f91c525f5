//! The agent on an arm64 kernel, beside Debian's containerd.
//!
//! No package has a control plane for that CPU, so the guest runs a script, and the host checks what the agent logged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::image::{self, Files, Image};
use testbed::programs::{self, Bundle, Supplied};
use testbed::vm::Machine;
use testbed::{IMAGE, observations_in};

use super::Guest;
use crate::go;
use crate::image::{Profile, link_statically};
use crate::suites::step;

const POD: &str = "11111111-2222-3333-4444-555555555555";

/// Starts containerd, and defines what the scripts share.
const PRELUDE: &str = r#"
/busybox mkdir /applets
/busybox --install -s /applets
PATH=$PATH:/applets:/given
export CONTAINERD_NAMESPACE=k8s.io
await() { timeout 400 sh -c "until $1; do sleep 1; done" >/dev/null 2>&1 || { echo "gave up on: $1"; exit 1; }; }
logged() { await "grep -q '$1' agent.log"; }
start_agent() {
  plegwatch run --no-api --log-level=debug --listen=127.0.0.1:9877 2>agent.log &
  await 'wget -qO- http://127.0.0.1:9877/readyz'
  logged 'probes on kubelet'
}
ip link set lo up
hostname node
containerd --config /given/containerd.toml 2>containerd.log &
await 'ctr version'
ctr images import --local /given/image.tar
"#;

pub fn run(machine: Machine) -> Result<()> {
    let agent = link_statically("plegwatch", Profile::Release(machine.cpu))?;
    step("containers and a Go program on arm64", || containers_and_a_go_program(prepare(machine, "go", &agent)?))?;
    if !Supplied::Arm64Kubelet.is_given() {
        eprintln!("NOT RUN: a real kubelet on arm64. Name one in {}", Supplied::Arm64Kubelet.variable());
        return Ok(());
    }
    let kubelet = Supplied::Arm64Kubelet.file()?;
    step("a real kubelet on arm64", || real_kubelet(prepare(machine, "kubelet", &agent)?, &kubelet))
}

fn containers_and_a_go_program(guest: Guest) -> Result<()> {
    go::build_kubelet_shapes(guest.machine.cpu, &guest.bin().join("kubelet"))?;
    let [fails, killed, greedy] = ["a", "b", "c"].map(|digit| digit.repeat(64));
    let logs = guest.run(&format!(
        r#"{PRELUDE}
kubelet >kubelet.log &
start_agent
run() {{ id=$1; shift; ctr run --null-io --detach --memory-limit=100000000 --cgroup=/kubepods/pod{POD}/$id {IMAGE} $id "$@"; }}
run {fails} sh -c 'exit 7'
run {killed} sleep 999
kill -KILL $(cat /sys/fs/cgroup/kubepods/pod{POD}/{killed}/cgroup.procs)
run {greedy} dd if=/dev/zero of=/dev/null bs=300M
logged 'exited.*{greedy}'
plegwatch explain shop/web >explain.txt
logged podWorkerLoop
"#
    ))?;
    let log = Log::read(&logs)?;
    for id in [&fails, &killed, &greedy] {
        log.require("/kernel/started", &json!({ "id": id, "pod": POD }))?;
    }
    log.require("/kernel/exited", &json!({ "id": fails, "status": { "code": 7 } }))?;
    let by_the_script = json!({ "signal": 9, "sender": { "name": "busybox" } });
    log.require("/kernel/exited", &json!({ "id": killed, "status": { "signal": 9 }, "last_signal": by_the_script }))?;
    log.require("/kernel/oom_kill", &json!({ "id": greedy, "limit": { "owner": "container" } }))?;

    // The values are those of `tests/kubelet-shapes`.
    let main = json!({ "name": "main", "state": "running", "started_at": 1_600_000_000_000_000_456_u64 });
    let entry = json!({ "status": { "name": { "namespace": "shop", "name": "web" }, "containers": [main] } });
    let write = json!({ "pod": "kept", "accepted": true, "time": "1700000000000000123", "entry": entry });
    log.require("/kubelet/cache_write", &write)?;
    log.require("/kubelet/cache_write", &json!({ "pod": "refused", "accepted": false, "entry": "error" }))?;
    log.require("/kubelet/cache_read", &json!({ "pod": "kept", "entry": entry }))?;
    log.require("/kubelet/cache_delete", &json!({ "pod": "refused" }))?;
    log.require("/kubelet/relist", &json!({ "succeeded": true }))?;
    log.require("/kubelet/sync_ended", &json!({ "pod": "kept" }))?;
    log.require("/kubelet/reconcile", &json!({ "pod": "kept", "version": 77 }))?;
    let frames = ["waitFor", "(*podWorkers).podWorkerLoop", "(*podWorkers).UpdatePod.func1"];
    let stack = json!({ "frames": frames.map(|name| format!("k8s.io/kubernetes/pkg/kubelet.{name}")) });
    log.require("/kubelet/stack", &json!({ "of": { "worker": "kept" }, "stack": stack }))
}

/// It runs standalone, with static pods.
fn real_kubelet(guest: Guest, kubelet: &Path) -> Result<()> {
    guest.give(kubelet, "kubelet")?;
    let configuration = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "enableServer": false,
        "authentication": { "webhook": { "enabled": false } },
        "authorization": { "mode": "AlwaysAllow" },
        "localStorageCapacityIsolation": false,
        "makeIPTablesUtilChains": false,
        "evictionHard": { "memory.available": "1Mi" },
        "staticPodPath": "/tmp/manifests",
    });
    fs::write(guest.bin().join("kubelet.json"), configuration.to_string())?;
    let hook = json!({ "postStart": { "exec": { "command": ["sleep", "999"] } } });
    for (name, command, lifecycle) in [("hooked", "sh", hook), ("broken", "missing", Value::Null)] {
        let main =
            json!({ "name": "main", "image": IMAGE, "command": [command, "-c", "sleep 999"], "lifecycle": lifecycle });
        let spec = json!({ "hostNetwork": true, "containers": [main] });
        let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec });
        fs::write(guest.bin().join(format!("{name}.pod")), pod.to_string())?;
    }
    let logs = guest.run(&format!(
        r#"{PRELUDE}
mkdir /tmp/manifests
kubelet --config=/given/kubelet.json 2>kubelet.log &
start_agent
cp /given/*.pod /tmp/manifests
await 'plegwatch explain hooked-node --json >hooked.json && grep -q post_start hooked.json'
await 'plegwatch exits broken-node --json | grep -q start_failed'
logged call_failed
plegwatch doctor --json >doctor.json
plegwatch findings --all --json >findings.json
"#
    ))?;
    let log = Log::read(&logs)?;
    let groups = ["events", "syncs", "cache", "relists", "reconciles", "calls", "reasons", "stacks"];
    log.require("/kubelet/attached", &json!({ "probes": groups }))?;
    let entry = json!({ "status": { "name": { "name": "broken-node" }, "containers": [{ "name": "main" }] } });
    log.require("/kubelet/cache_write", &json!({ "accepted": true, "entry": entry }))?;
    log.require("/kubelet/cache_read", &json!({ "entry": entry }))?;
    log.require("/kubelet/relist", &json!({ "succeeded": true }))?;
    log.require("/kubelet/call_failed", &json!({ "method": "StartContainer" }))?;
    log.require("/kubelet/raised", &json!({ "container": "main", "reason": "Failed" }))?;
    let frames = ["k8s.io/kubernetes/pkg/kubelet/lifecycle.(*handlerRunner).Run"];
    log.require("/kubelet/stack", &json!({ "stack": { "frames": frames } }))?;
    let answer = |name: &str| anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(logs.join(name))?)?);
    ensure!(answer("hooked.json")?["stage"]["name"] == "post_start", "the stage in hooked.json is not post_start");
    ensure!(answer("findings.json")? == json!([]), "there are findings in findings.json");
    Ok(())
}

fn prepare(machine: Machine, purpose: &str, agent: &Path) -> Result<Guest> {
    let packages = ["containerd", "runc", "libc6", "libgcc-s1", "libseccomp2"];
    let usr = Bundle::debian_for(machine.cpu, "node", "forky", &packages).folder()?.join("usr");
    let guest = Guest::new(machine, purpose, usr)?;
    guest.give(agent, "plegwatch")?;

    let mut files = Files::default();
    files.folder("bin")?;
    files.program("bin/busybox", &programs::busybox_for(machine.cpu)?)?;
    ["sh", "sleep", "dd"].iter().try_for_each(|applet| files.link(&format!("bin/{applet}"), "busybox"))?;
    let config = json!({ "Env": ["PATH=/bin"], "Cmd": ["sleep", "9999"] });
    image::write(IMAGE, vec![Image { cpu: machine.cpu, files, config }], &guest.bin().join("image.tar"))?;
    let containerd = format!("version = 2\n[plugins.'io.containerd.grpc.v1.cri']\nsandbox_image = '{IMAGE}'\n");
    fs::write(guest.bin().join("containerd.toml"), containerd)?;
    Ok(guest)
}

struct Log {
    path: PathBuf,
    text: String,
}

impl Log {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("agent.log");
        Ok(Self { text: fs::read_to_string(&path)?, path })
    }

    fn require(&self, pointer: &str, pattern: &Value) -> Result<()> {
        let found = observations_in(&self.text, pointer).into_iter().find(|event| fits(event, pattern));
        found.map(drop).with_context(|| format!("{} has no {pointer} like {pattern}", self.path.display()))
    }
}

/// An object may have more fields than its pattern, and an array more items before and after the pattern's.
fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| fits(&value[name], field)),
        (Value::Array(all), Value::Array(items)) => {
            all.windows(items.len()).any(|run| run.iter().zip(items).all(|(value, item)| fits(value, item)))
        }
        _ => value == pattern,
    }
}
