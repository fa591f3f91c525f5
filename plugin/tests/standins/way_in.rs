//! Tokens, the proxy and exec.

use plegwatch_standin::{CREDENTIAL, Cluster, Reply, agent_pod};
use plegwatch_wire::TOKEN_HEADER;
use serde_json::{Value, json};

use crate::{kubeconfigs::over_tls, laptop::Laptop, shop};

#[test]
fn one_short_token_for_the_agents_audience_serves_a_whole_run() {
    let laptop = Laptop::of(shop::cluster());
    laptop.write(".kube/config", over_tls(&laptop));
    laptop.run("findings -A --via proxy").exits(0);
    let log = laptop.server.take_log();
    let [grant] = &log.iter().filter(|it| it.method != "GET").collect::<Vec<_>>()[..] else { panic!("{log:?}") };
    assert_eq!(grant.target, "/api/v1/namespaces/plegwatch/serviceaccounts/plegwatch-reader/token");
    let spec = &serde_json::from_slice::<Value>(&grant.body).unwrap()["spec"];
    assert_eq!(*spec, json!({ "audiences": ["plegwatch"], "expirationSeconds": 600 }));
    for request in &log {
        assert_eq!(request.header(TOKEN_HEADER).is_empty(), !request.target.contains("/proxy/"), "{request:?}");
        // The API server removes that one header, and passes on the rest.
        let with_credential = request.headers.iter().filter(|(_, value)| value.contains(CREDENTIAL));
        assert_eq!(with_credential.map(|(name, _)| name).collect::<Vec<_>>(), ["authorization"]);
    }
}

fn look_alike(node: &str, host_pid: bool) -> Value {
    let mut pod = agent_pod(node);
    (pod["metadata"]["namespace"], pod["spec"]["hostPID"]) = (json!("tenant"), json!(host_pid));
    pod
}

#[test]
fn a_tenants_pod_with_the_agents_label_is_never_asked() {
    let cluster = shop::cluster().with("nodes", json!({ "metadata": { "name": "bare" } }));
    let laptop = Laptop::of(cluster.with("pods", look_alike("north", false)).with("pods", look_alike("bare", false)));
    laptop.run("findings -A").exits(4).says("3 of 4 nodes answered");
    laptop.run("explain node/bare").exits(4).says("it has no agent");
    assert_eq!(laptop.requests("tenant"), [""; 0]);
}

#[test]
fn of_two_installations_the_user_names_one() {
    let laptop = Laptop::of(shop::cluster().with("pods", look_alike("north", true)));
    laptop.run("findings -A").exits(1).says("plegwatch, tenant. Name the chart's with --agent-namespace");
    assert_eq!(laptop.requests("/namespaces/"), [""; 0]);
    laptop.run("findings -A --agent-namespace plegwatch").exits(0);
    laptop.run_with(&[("PLEGWATCH_AGENT_NAMESPACE", "plegwatch")], "findings -A").exits(0);
    laptop.run_with(&[("PLEGWATCH_AGENT_NAMESPACE", "")], "findings -A").exits(1).says("several namespaces");
    assert_eq!(laptop.requests("tenant"), [""; 0]);
}

#[test]
fn exec_answers_where_the_proxy_is_refused_or_dropped() {
    let laptop = Laptop::of(shop::cluster_with(|call| match (call.node, call.by_exec) {
        ("north", false) => Reply::Down,
        ("south", false) => Reply::Hang,
        _ => shop::agent(call),
    }));
    laptop.run("findings -A").exits(0).says("3 of 3 nodes answered");
    assert_eq!(laptop.run("bundle node/north -f -").exits(0).out.as_bytes(), shop::RECORDING);
    laptop.requests("");
    laptop.run("explain node/north --via proxy").exits(4).says("cannot reach the agent: connection refused");
    assert_eq!(laptop.requests("/exec"), [""; 0]);
    laptop.run("explain node/west --via exec").exits(0);
    assert_eq!(laptop.requests("/token"), [""; 0]);
}

#[test]
fn a_reader_is_not_told_about_exec_and_tries_it_once() {
    let mut cluster = shop::cluster_with(|_| Reply::Down);
    cluster.forbidden = vec!["/exec"];
    let laptop = Laptop::of(cluster);
    laptop.run("findings -A --parallel 1").exits(4).says("0 of 3 nodes answered").never_says("exec");
    assert_eq!(laptop.requests("/exec").len(), 1);
}

#[test]
fn a_port_that_may_be_blocked_gets_the_rule_to_add() {
    let rule = "allow TCP port 9877 from the control plane to the nodes: on EKS";
    let ask = |reply: fn() -> Reply, flags: &str| {
        let mut cluster = shop::cluster_with(move |_| reply());
        cluster.forbidden = vec!["/exec"];
        Laptop::of(cluster).run(&format!("findings -A{flags}")).exits(4)
    };
    ask(|| Reply::Hang, " --request-timeout 2s").says("3 nodes: no answer in 2s").says(rule);
    ask(|| Reply::Http(503, "dial tcp 10.0.0.7:9877: i/o timeout".into()), "").says("i/o timeout").says(rule);
    ask(|| Reply::Down, "").says("connection refused").never_says("firewall");
}

#[test]
fn an_agent_without_tls_is_never_asked_in_the_clear() {
    let laptop = Laptop::of(shop::cluster_with(|call| if call.by_exec { shop::agent(call) } else { Reply::NoTls }));
    laptop.run("findings -A --via proxy").exits(4).says("does not serve TLS").says("0 of 3 nodes answered");
    laptop.run("findings -A").exits(0).says("3 of 3 nodes answered");
    let requests = laptop.requests("/proxy/");
    assert!(requests.len() == 6 && requests.iter().all(|path| path.contains("/pods/https:")), "{requests:?}");
}

#[test]
fn an_agent_with_no_reader_gets_no_token() {
    let mut pod = agent_pod("closed");
    pod["metadata"]["annotations"] = json!({});
    let laptop = Laptop::of(Cluster::new(&[""; 0], shop::agent).with("pods", pod));
    laptop.run("findings -A --via proxy").exits(4).says("reader.enabled=true");
    assert_eq!(laptop.requests("/token"), [""; 0]);
}

#[test]
fn a_user_without_the_roles_is_told_which_to_ask_for() {
    for (forbidden, remedy) in [
        (vec!["/token", "/exec"], "kubectl -n plegwatch create rolebinding NAME --role plegwatch-reader"),
        (vec!["/proxy", "/exec"], "only in a namespace of its own"),
        (vec!["/"], "--clusterrole plegwatch-reader"),
    ] {
        let mut cluster = shop::cluster();
        cluster.forbidden = forbidden;
        let laptop = Laptop::of(cluster);
        for line in ["findings -A", "status", "exits", "explain node/west", "explain db-1", "explain deploy/web"] {
            assert_eq!(laptop.run(line).exits(1).says(remedy).out, "", "{line}");
        }
        let printed = laptop.run("findings -A -o json").exits(1).says(remedy).out.clone();
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["error"]["kind"], "could_not_ask");
    }
}
