//! A node with more pods, or larger ones, than fit in the agent's memory.

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, LAYERS, MAIN, NODE_NAME, Node, Pod, Signal, wait};

use crate::why::json;

const PLAIN_API_PORT: u16 = 8001;
const MIB: u64 = 1 << 20;
/// More than the whole of a release's binary.
const RELEASE_CODE: u64 = 16 * MIB;

/// Pods that a stand-in adds to those of the real API server. Each is named by its number.
#[derive(Clone, Copy)]
struct Extra {
    count: u32,
    phase: &'static str,
    padding_bytes: usize,
}

#[test]
fn no_list_of_pods_takes_the_agent_past_48_mib_or_hides_a_pod_that_runs() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.run_pod(&Pod::new("live"))?;
    let start = |extra: Extra| {
        let state = format!("--state-dir={}/state-{}", node.folder().display(), extra.count);
        Agent::on(&node).patient().beside_others().kubeconfig(stand_in(&node, extra)?).flags(&[&state]).start()
    };
    let evicted = start(Extra { count: 12_500, phase: "Failed", padding_bytes: 11_000 })?;
    let large = start(Extra { count: 230, phase: "Failed", padding_bytes: 255_000 })?;
    let fullest = start(Extra { count: 2040, phase: "Pending", padding_bytes: 0 })?;
    let refusing = start(Extra { count: 2048, phase: "Pending", padding_bytes: 0 })?;
    for agent in [&evicted, &large, &fullest] {
        agent.wait_for_sources(&["kernel", "kubelet", "runtime", "api"])?;
    }
    refusing.expect_one_warning("over 2,048 have not finished", "delete some")?;

    node.run_and_kill("ended")?;
    node.touch("live")?;
    for agent in [&evicted, &large] {
        agent.expect_lag_samples(LAYERS, "exit", 1)?;
        wait::until("the pod that runs to be called healthy", || {
            let verdict = &json(agent, &["explain", "live"])?["verdict"];
            ensure!(verdict["healthy"] == true, "{verdict}");
            Ok(())
        })?;
        // Of 12,500, the first is set aside, and has to be read again.
        let verdict = &json(agent, &["explain", "extra-0"])?["verdict"];
        assert_eq!(verdict["summary"], "it has failed: Evicted: The node was low on resource: memory");
        assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
        agent.assert_only(&[])?;
    }
    refusing.expect_lag_samples(&["runtime", "cache"], "exit", 1)?;
    assert_eq!(refusing.metric("plegwatch_source_up", &[("source", "api")])?, 0.0);
    node.signal_container("live", MAIN, Signal::KILL)?;
    evicted.expect_lag_samples(LAYERS, "exit", 2)?;

    for (name, agent) in [("12,500", evicted), ("56 MiB", large), ("2,040", fullest), ("refused", refusing)] {
        let peak = peak_memory(&agent)?;
        println!("{name}: {:.1} MiB", peak as f64 / MIB as f64);
        assert!(peak <= 48 * MIB, "{name}: {} MiB", peak / MIB);
    }
    Ok(())
}

/// A test's build has four times the code of a release, so its code is counted as [`RELEASE_CODE`].
fn peak_memory(agent: &Agent) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", agent.host_pid()))?;
    let bytes = |name: &str| {
        let kib = status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB"));
        anyhow::Ok(kib.with_context(|| format!("no {name}"))?.parse::<u64>()? << 10)
    };
    Ok(bytes("VmHWM:")? - bytes("RssFile:")? + RELEASE_CODE)
}

/// Passes each request on to the real API server, and adds to its lists of pods. Returns a kubeconfig.
fn stand_in(node: &Node, extra: Extra) -> Result<PathBuf> {
    let (listener, path) = (node.listen()?, node.folder().join(format!("stand-in-{}.json", extra.count)));
    let cluster = json!({ "server": format!("http://{}", listener.local_addr()?), "insecure-skip-tls-verify": true });
    let contexts = json!([{ "name": "a", "context": { "cluster": "a" } }]);
    let clusters = json!([{ "name": "a", "cluster": cluster }]);
    fs::write(&path, json!({ "current-context": "a", "clusters": clusters, "contexts": contexts }).to_string())?;
    // Made beforehand, since the thread does not have the node. It ends once they are used up.
    let servers: Vec<_> = (0..24).map(|_| node.connect(PLAIN_API_PORT)).collect::<Result<_>>()?;
    thread::spawn(move || {
        for (server, client) in servers.into_iter().zip(listener.incoming().flatten()) {
            thread::spawn(move || relay(&client, &server, extra));
        }
    });
    Ok(path)
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, extra: Extra) -> Result<()> {
    let head: Vec<_> =
        BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).context("no request")?;
    write!(server, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
    if !path.starts_with("/api/v1/pods?") || path.contains("watch=true") {
        return Ok(io::copy(&mut server, &mut client).map(drop)?);
    }
    let real: Value = serde_json::from_str(io::read_to_string(server)?.split_once("\r\n\r\n").context("no body")?.1)?;
    let name = path.split_once("metadata.name%3D").and_then(|(_, rest)| rest.split('&').next());
    let numbers = (0..extra.count).filter(|number| name.is_none_or(|name| name == format!("extra-{number}")));
    let model = extra.pod().to_string();
    let real_pods = real["items"].as_array().into_iter().flatten().map(Value::to_string);

    let mut reply = BufWriter::new(client);
    write!(reply, "HTTP/1.0 200 OK\r\n\r\n{{\"metadata\":{},\"items\":[", real["metadata"])?;
    for (place, pod) in numbers.map(|number| model.replace('#', &number.to_string())).chain(real_pods).enumerate() {
        write!(reply, "{}{pod}", if place == 0 { "" } else { "," })?;
    }
    Ok(reply.write_all(b"]}").and_then(|()| reply.flush())?)
}

impl Extra {
    /// With `#` for its number.
    fn pod(self) -> Value {
        let annotations = json!({ "padding": "x".repeat(self.padding_bytes) });
        let ended = json!({ "exitCode": 137, "reason": "Error", "containerID": format!("containerd://{:064}", 0) });
        let state = if self.phase == "Failed" { json!({ "terminated": ended }) } else { json!({ "waiting": {} }) };
        json!({
            "metadata": {
                "namespace": "default", "name": "extra-#", "uid": "00000000-0000-0000-0000-#", "resourceVersion": "#",
                "annotations": annotations,
            },
            "spec": { "nodeName": NODE_NAME },
            "status": {
                "phase": self.phase, "reason": "Evicted", "message": "The node was low on resource: memory.",
                "startTime": "2025-01-01T00:00:00Z",
                "containerStatuses": [{ "name": MAIN, "containerID": ended["containerID"], "state": state }],
            },
        })
    }
}
