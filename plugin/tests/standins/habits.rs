//! What someone who knows kubectl would type.

use std::fs;

use plegwatch_standin::Reply;
use plegwatch_wire::{PodExplanation, Request};
use serde_json::json;

use crate::{
    laptop::{Laptop, each},
    shop::{self, RECORDING, SICK, WELL},
};

#[test]
fn a_pod_is_named_in_any_of_kubectls_ways() {
    let laptop = Laptop::of(shop::cluster());
    for line in [
        "explain -n bank ledger -o json",
        "-n bank -ojson explain pod/ledger",
        "--namespace=bank explain pods ledger --output=JSON",
        "-n shop explain -n shop -n Bank Po/Ledger --json",
        "explain bank/ledger -o=json",
        "explain -A ledger -o json",
        "explain -n shop --all-namespaces=true ledger -o json --request-timeout=0",
        "explain -n bank --all-namespaces=false led -o json --request-timeout 30",
    ] {
        let answer = laptop.run(line).exits(0).json();
        assert_eq!([&answer["namespace"], &answer["pod"], &answer["node"]], ["bank", "ledger", "west"], "{line}");
    }
}

#[test]
fn a_node_is_named_in_any_of_kubectls_ways() {
    let laptop = Laptop::of(shop::cluster());
    for name in ["node/south", "nodes south", "no/SOUTH", "node/so"] {
        laptop.run(&format!("explain {name}")).exits(0).says("seen from south");
        assert_eq!(laptop.run(&format!("status {name} -o json")).exits(0).json()["nodes"][0]["node"]["name"], "south");
    }
    laptop.run("explain node/east").exits(1).says("no node east. The cluster has north, south, west");
}

#[test]
fn a_workload_or_a_selector_stands_for_its_pods() {
    let laptop = Laptop::of(shop::cluster());
    for subject in ["deploy/web", "deployment.apps/web", "deployments web", "-l app=web", "pods -lapp=web -A"] {
        let answer = laptop.run(&format!("explain {subject} -o json")).exits(3).json();
        assert_eq!(each(&answer["pods"], "pod"), [WELL, SICK], "{subject}");
    }
    laptop.run("explain deploy/web").exits(3).says(&format!("shop/{WELL} north")).says("From node south");
    laptop.run("timeline deploy/web").exits(0).says(&format!("Found 2 pods, using shop/{SICK}"));
    assert_eq!(laptop.requests(&format!("south:9877/proxy/api/v1/timeline?namespace=shop&pod={SICK}")).len(), 1);
    laptop.run("explain deploy/web -n bank").exits(1).says("namespace bank has no deployment/web");
    laptop.run("explain -l app=none").exits(1).says("no pod in namespace shop has the labels app=none");
}

#[test]
fn the_exit_code_is_the_verdict() {
    let laptop = Laptop::of(shop::cluster_with(|call| match &call.request {
        Request::Explain { pod: Some(pod) } if pod.name == "db-10" => call.answer(json!(PodExplanation::default())),
        _ if call.node == "west" => Reply::Down,
        _ => shop::agent(call),
    }));
    for (pod, code) in [(WELL, 0), (SICK, 3), ("db-10", 4), ("bank/ledger", 4), ("node/west", 4)] {
        laptop.run(&format!("explain {pod}")).exits(code);
    }
}

#[test]
fn a_mistake_is_exit_2_with_the_remedy_and_sends_nothing() {
    let laptop = Laptop::of(shop::cluster());
    for (line, remedy) in [
        ("timeline", "name a pod, node/NAME or deploy/NAME"),
        ("bundle -A", "name a pod, node/NAME or deploy/NAME"),
        ("explain web db", "name one pod"),
        ("explain web -l app=web", "a name or -l, not both"),
        ("explain deploy/web -A", "give -n, not -A"),
        ("explain deploy/../secrets", "cannot be the name of a deploy"),
        ("explain pod/", "write the pod as"),
        ("explain bank/ledger -n shop", "give one of them"),
        ("findings -n a/b?c", "cannot be the name of a namespace"),
        ("findings -o yaml", "text, json"),
        ("exits --since 5", "like 15m"),
        ("exits --since 2026-01-01", "goes with --since-time"),
        ("starts --since-time 7d", "goes with --since"),
        ("exits --since 1h --since-time 2026-01-01", "cannot be used with"),
        ("exits --since-time 2026-01-02 --until-time 2026-01-01", "not after its start"),
        ("status north south", "name one"),
        ("findings --parallel 0", "1..=1024"),
        ("explian web", "explain"),
    ] {
        laptop.run(line).exits(2).says(remedy);
        assert_eq!(laptop.requests(""), [""; 0], "{line}");
    }
}

#[test]
fn a_bundle_is_whole_or_leaves_no_file() {
    let laptop = Laptop::of(shop::cluster_with(|call| match call.request {
        Request::Bundle { .. } if call.node == "south" => shop::bundle(call, b""),
        _ => shop::agent(call),
    }));
    assert_eq!(laptop.run("bundle node/north --file -").exits(0).out.as_bytes(), RECORDING);
    laptop.run("bundle node/south -f cut.pwr").exits(4).says("breaks off");
    assert!(!laptop.path("cut.pwr").exists());
    laptop.write("kept.pwr", "kept");
    laptop.run("bundle node/north -f kept.pwr").exits(1).says("name another file");
    assert_eq!(fs::read(laptop.path("kept.pwr")).unwrap(), b"kept");
}

#[test]
fn completion_offers_commands_flags_and_names() {
    let laptop = Laptop::of(shop::cluster());
    for (typed, offered) in [
        ("ex", "explain exits :4"),
        ("-n bank ti", "timeline :4"),
        ("findings --al", "--all --all-namespaces :4"),
        ("findings -o ", "text json :4"),
        ("--context ", "standin :4"),
        ("explain d", "db-10 :4"),
        ("explain -n bank ", "ledger :4"),
        ("explain -A le", "ledger :4"),
        ("timeline node/s", "node/south :4"),
        ("explain --context missing ", ":4"),
        ("replay ", ":0"),
    ] {
        let ran = laptop.run(&format!("complete-for-kubectl -- {typed}")).exits(0);
        assert_eq!(ran.out.lines().collect::<Vec<_>>().join(" "), offered, "{typed}");
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        laptop.run(&format!("completion {shell}")).exits(0).says("agent-namespace");
    }
}

#[test]
fn replay_needs_no_cluster() {
    let laptop = Laptop::of(shop::cluster());
    laptop.write("demo.pwr", include_bytes!("../../../samples/demo-v1.pwr"));
    let replay = |flags| laptop.run_with(&[("KUBECONFIG", "missing")], &format!("replay demo.pwr {flags}"));
    assert!(each(&replay("-o json").exits(0).json(), "kind").contains(&"stale_cache".into()));
    assert_eq!(replay("--explain pod/web -n default -o json").exits(0).json()["verdict"]["healthy"], false);
    replay("--timeline web --html web.html").exits(0);
    assert!(fs::read_to_string(laptop.path("web.html")).unwrap().contains("default/web"));
    laptop.run("replay .kube/config").exits(1).says("cannot replay");
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_terminal_gets_a_progress_bar() {
    const BAR: &str = "Asking the agents";
    let laptop = Laptop::of(shop::cluster());
    laptop.run_on_a_terminal("findings -A").exits(0).says(BAR).says("0/3");
    laptop.run_on_a_terminal("findings -A -o json > answer").exits(0).says(BAR);
    laptop.run_on_a_terminal("findings -A -o json").exits(0).never_says(BAR);
    laptop.run("findings -A").exits(0).never_says(BAR);
}

#[test]
fn the_manual_names_every_command_and_flag() {
    let (laptop, manual) = (Laptop::of(shop::cluster()), include_str!("../../../docs/kubectl.md"));
    let offered = |typed: &str| laptop.run(&format!("complete-for-kubectl -- {typed}")).out;
    let is_own = |word: &&str| !word.starts_with(':') && !word.ends_with("help");
    let commands = offered("");
    assert!(commands.contains("findings"));
    for command in commands.lines().filter(is_own) {
        assert!(["` ", " "].iter().any(|end| manual.contains(&format!("| `{command}{end}"))), "{command}");
        for flag in offered(&format!("{command} --")).lines().filter(is_own) {
            assert!(manual.contains(flag), "{command} {flag}");
        }
    }
}
