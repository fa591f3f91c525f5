//! What thirty agents cost an API server that restarts, by its own audit log.
//!
//! Theirs are two more API servers on the node's etcd. A change of their kubeconfigs stands in for a load balancer.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, Component, Node, Pod, Process, Signal, wait};

/// With so many, their random waits span less than 10 s about once in ten thousand returns.
const AGENTS: usize = 30;
const FIRST: u16 = 6443;
const SECOND: u16 = 6444;

struct Server {
    process: Process,
    audit_log: PathBuf,
}

impl Server {
    fn start(node: &Node, name: &str, port: u16, more_flags: &str) -> Result<Self> {
        let line = format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --secure-port={port} \
             --token-auth-file=agents.csv --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 \
             --service-account-key-file=service-account.key --service-account-issuer=testbed \
             --service-account-signing-key-file=service-account.key --advertise-address=10.96.0.200 \
             --audit-policy-file=audit.json --audit-log-path={name}.audit \
             --shutdown-watch-termination-grace-period=1s {more_flags}"
        );
        let process = node.spawn(name, &line.split_whitespace().collect::<Vec<_>>())?;
        let server = format!("--server=https://127.0.0.1:{port}");
        process.wait_until("it to serve", || node.kubectl(&[&server, "--token=admin", "get", "--raw=/readyz"]))?;
        Ok(Self { process, audit_log: node.folder().join(format!("{name}.audit")) })
    }

    /// Waits until each agent has its long watch here. Returns each one's requests in order.
    fn requests_until_watched(&self) -> Result<Vec<Vec<Value>>> {
        wait::until("every agent to watch", || {
            let mut by_user = BTreeMap::<_, Vec<_>>::new();
            for line in fs::read_to_string(&self.audit_log)?.lines() {
                let entry: Value = serde_json::from_str(line)?;
                by_user.entry(entry["user"]["username"].to_string()).or_default().push(entry);
            }
            let is_long = |entry: &Value| text(entry, "requestURI").contains("timeoutSeconds=290");
            let watching = by_user.values().filter(|requests| requests.iter().any(is_long)).count();
            ensure!(watching == AGENTS, "{watching} do");
            Ok(by_user.into_values().collect())
        })
    }

    /// Fails unless the agents came back spread out, by name, and each with so many LISTs.
    fn expect_return(&self, lists: usize) -> Result<()> {
        let mut arrivals = Vec::new();
        for requests in self.requests_until_watched()? {
            let listed = requests.iter().filter(|entry| entry["verb"] == "list").count();
            ensure!(listed == lists, "expected {lists} LISTs in {requests:#?}");
            ensure!(requests.iter().all(|entry| text(entry, "userAgent").starts_with("plegwatch/")), "{requests:#?}");
            // The test itself may hold the witness back.
            if requests[0]["user"]["username"] != "agent-0" {
                arrivals.push(seconds_of_day(text(&requests[0], "requestReceivedTimestamp"))?);
            }
        }
        let after_the_first = arrivals.iter().map(|at| (at - arrivals[0] + 43_200.0).rem_euclid(86_400.0));
        let (first, last) = after_the_first.fold((f64::MAX, 0.0), |(first, last), at| (at.min(first), at.max(last)));
        println!("{AGENTS} agents came back over {:.1} s, with {lists} LISTs each", last - first);
        ensure!(last - first >= 10.0, "they came back together: {arrivals:?}");
        Ok(())
    }
}

fn text<'a>(entry: &'a Value, field: &str) -> &'a str {
    entry[field].as_str().unwrap_or_default()
}

fn seconds_of_day(timestamp: &str) -> Result<f64> {
    let time = timestamp.split(['T', 'Z']).nth(1).context("no time of day")?;
    time.split(':').try_fold(0.0, |sum, part| Ok(sum * 60.0 + part.parse::<f64>()?))
}

fn write_credentials(node: &Node) -> Result<()> {
    let rule =
        json!({ "level": "Metadata", "userGroups": ["agents"], "omitStages": ["ResponseStarted", "ResponseComplete"] });
    let policy = json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule] });
    fs::write(node.folder().join("audit.json"), policy.to_string())?;
    let users: Vec<_> = (0..AGENTS).map(|agent| format!("agent-{agent},agent-{agent},{agent},agents\n")).collect();
    Ok(fs::write(node.folder().join("agents.csv"), users.concat() + "admin,admin,admin\n")?)
}

/// An agent reads its kubeconfig anew for each connection.
fn route(node: &Node, agent: usize, port: u16) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&fs::read(node.folder().join("kubeconfig"))?)?;
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://127.0.0.1:{port}"));
    config["users"][0]["user"]["token"] = json!(format!("agent-{agent}"));
    let [draft, path] = ["draft", "kubeconfig"].map(|ending| node.folder().join(format!("agent-{agent}.{ending}")));
    fs::write(&draft, config.to_string())?;
    fs::rename(draft, &path)?;
    Ok(path)
}

fn route_all(node: &Node, port: u16) -> Result<()> {
    (0..AGENTS).try_for_each(|agent| route(node, agent, port).map(drop))
}

fn healthy(agent: &Agent, pod: &str) -> Result<Value> {
    let explanation: Value = serde_json::from_str(&agent.command(&["explain", pod, "--json"])?.stdout)?;
    Ok(explanation["verdict"]["healthy"].clone())
}

fn wait_until_healthy(agent: &Agent, pod: &str) -> Result<()> {
    wait::until(&format!("pod {pod} to be healthy"), || {
        let verdict = healthy(agent, pod)?;
        ensure!(verdict == true, "{verdict}");
        Ok(())
    })
}

#[test]
fn agents_return_spread_out_and_list_only_if_their_watch_cannot_be_resumed() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    write_credentials(&node)?;
    let etcd = node.process(Component::Etcd)?;
    etcd.signal(Signal::STOP)?;
    node.run(&["cp", "-a", "/run/etcd", "/run/etcd-backup"])?;
    etcd.signal(Signal::CONT)?;

    let first = Server::start(&node, "first", FIRST, "")?;
    let builder = |agent| {
        anyhow::Ok(
            Agent::on(&node).beside_others().patient().logging_observations().kubeconfig(route(&node, agent, FIRST)?),
        )
    };
    let mut agents = vec![builder(0)?.watch()?];
    node.run_pods(&[Pod::new("steady"), Pod::new("changed"), Pod::new("deleted")])?;
    // The witness sees every layer. The others have no privileges, so they load nothing into the kernel.
    for agent in 1..AGENTS {
        agents.push(builder(agent)?.wrapper(&["setpriv", "--bounding-set=-all", "--inh-caps=-all"]).start()?);
    }
    first.requests_until_watched()?;

    let second = Server::start(&node, "second", SECOND, "")?;
    wait_for_a_newer_bookmark(&node, &agents)?;
    the_gap_hides_nothing(&node, &agents[0], &first)?;
    second.expect_return(0)?;

    // A new watch cache begins at etcd's present revision, which any write moves on.
    node.kubectl(&["create", "configmap", "any-write"])?;
    let restarted = Server::start(&node, "restarted", FIRST, "")?;
    route_all(&node, FIRST)?;
    second.process.end_with(Signal::KILL)?;
    restarted.expect_return(1)?;

    // This one sends no bookmark, so only its silence shows that nothing was missed.
    let uncached = Server::start(&node, "uncached", SECOND, "--watch-cache=false")?;
    route_all(&node, SECOND)?;
    restarted.process.end_with(Signal::KILL)?;
    uncached.expect_return(0)?;
    wait_until_healthy(&agents[0], "steady")?;
    agents[0].assert_only(&[])?;

    a_restored_backup_is_not_taken_for_silence(&node, &uncached)
}

/// The pod is on no node, so only a bookmark can bring its version.
fn wait_for_a_newer_bookmark(node: &Node, agents: &[Agent]) -> Result<()> {
    let printed =
        node.kubectl(&["run", "elsewhere", "--image=none", "--output=jsonpath={.metadata.resourceVersion}"])?;
    let least: u64 = printed.trim().parse()?;
    let version = |line: &str| line.split_once("has a bookmark at version ")?.1.trim().parse::<u64>().ok();
    agents.iter().try_for_each(|agent| {
        wait::until("a bookmark", || agent.log().lines().filter_map(version).find(|at| *at >= least).context("none"))
            .map(drop)
    })
}

/// Stops the server politely. The others go on to the second at once, and the witness only after its pods have changed.
fn the_gap_hides_nothing(node: &Node, witness: &Agent, server: &Server) -> Result<()> {
    wait_until_healthy(witness, "steady")?;
    (1..AGENTS).try_for_each(|agent| route(node, agent, SECOND).map(drop))?;
    server.process.end_with(Signal::TERM)?;
    witness.wait_until_down("api")?;
    assert_eq!(healthy(witness, "steady")?, Value::Null);
    let (deleted, before) = (node.pod_uid("deleted")?, witness.observations("").len());
    node.kubectl(&["patch", "pod", "changed", "--patch", r#"{"metadata": {"finalizers": ["a.b/c"]}}"#])?;
    node.force_delete("deleted")?;

    route(node, 0, SECOND)?;
    wait_until_healthy(witness, "steady")?;
    let mut news = witness.observations("").split_off(before);
    news.truncate(news.iter().position(|event| event["up"] == "api").context("it was never up")?);
    let changed: Vec<_> =
        news.iter().map(|event| &event["api"]["pod"]).filter(|pod| pod["name"]["name"] == "changed").collect();
    ensure!(matches!(changed[..], [pod] if pod["details"]["finalizers"][0] == "a.b/c"), "{changed:#?}");
    let listed = news.iter().find_map(|event| event["api"]["listed"]["pods"].as_array()).context("no pods")?;
    ensure!(listed.len() == 2 && !listed.contains(&json!(deleted)), "{listed:?}");
    Ok(())
}

fn a_restored_backup_is_not_taken_for_silence(node: &Node, server: &Server) -> Result<()> {
    // More writes than a new API server makes by itself.
    (0..100).try_for_each(|_| node.touch("steady"))?;
    server.process.end_with(Signal::KILL)?;
    [Component::Kubelet, Component::ApiServer, Component::Etcd].into_iter().try_for_each(|each| node.stop(each))?;
    node.run(&["sh", "-c", "rm -r /run/etcd && mv /run/etcd-backup /run/etcd"])?;
    node.start(Component::Etcd)?;
    let restored = Server::start(node, "restored", FIRST, "")?;
    route_all(node, FIRST)?;
    for requests in restored.requests_until_watched()? {
        let is_afresh =
            |entry: &Value| entry["verb"] == "list" && text(entry, "requestURI").contains("resourceVersion=0");
        ensure!(requests.iter().any(is_afresh), "{requests:#?}");
    }
    Ok(())
}
