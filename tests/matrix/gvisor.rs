//! Real gVisor pods, whose processes the host's kernel never sees.
//!
//! Debian has runsc without gVisor's own shim, so it runs under containerd's usual one. That shim cannot hear of the
//! end of a container in the sandbox, so none ends here.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::programs::Bundle;
use testbed::{Agent, Containerd, Node, Pod, wait};

/// A container inherits the output of `runsc start`, which the shim reads to its end.
const WRAPPER: &str = r#"#!/bin/sh
case " $* " in *" start "*) exec </dev/null >/dev/null 2>&1 ;; esac
exec PROGRAM --network=none "$@"
"#;

const NAMED: &str = "gvisor";
/// An operator may give the handler any name.
const DISGUISED: &str = "secure";

#[test]
fn a_gvisor_pod_is_not_judged_and_opens_nothing() -> Result<()> {
    let runsc = Bundle::debian("runsc", "trixie", &["runsc"]).program("runsc")?;
    let node = Node::builder("1.34.3").containerd(Containerd::V2).start()?;
    for handler in [NAMED, DISGUISED] {
        node.add_runtime_class(handler, &WRAPPER.replace("PROGRAM", &runsc.to_string_lossy()))?;
    }
    // On a busy machine a sandbox really does take over 10 s to boot.
    let early = Agent::on(&node).stale_after(Duration::from_secs(30)).logging_observations().watch()?;
    let under =
        |handler| Pod::new(handler).container("second", &[]).merge(json!({ "spec": { "runtimeClassName": handler } }));
    node.run_pods(&[under(NAMED), under(DISGUISED), Pod::new("plain")])?;
    for pod in [NAMED, DISGUISED] {
        let kernel_log = node.kubectl(&["exec", pod, "--", "dmesg"])?;
        assert!(kernel_log.contains("Starting gVisor"), "{kernel_log}");
    }
    let late = Agent::on(&node).beside_others().watch()?;

    for agent in [&early, &late] {
        agent.wait_for_metric("plegwatch_unjudged_containers", &[("reason", "sandboxed")], |count| count == 2.0)?;
        expect_verdict(agent, NAMED, &Value::Null, "is not judged: its runtime handler gvisor hides its processes")?;
    }
    expect_verdict(&early, "plain", &json!(true), "every layer agrees")?;
    early.outlast_stale_after()?;
    early.assert_only(&[])?;
    late.assert_only(&[])
}

fn expect_verdict(agent: &Agent, pod: &str, healthy: &Value, phrase: &str) -> Result<()> {
    wait::until(&format!("{phrase:?} of pod {pod}"), || {
        let answer: Value = serde_json::from_str(&agent.command(&["explain", pod, "--json"])?.success()?)?;
        let verdict = &answer["verdict"];
        ensure!(verdict["healthy"] == *healthy && verdict["summary"].to_string().contains(phrase), "{answer:#}");
        Ok(())
    })
}
