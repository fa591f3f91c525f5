//! A kubelet from 1.36 on CRI-O.

use anyhow::Result;
use serde_json::Value;
use testbed::{Agent, Component, Signal};

use crate::kubelet::{FALLS_BACK, start, streaming};

fn is_listing(method: &Value) -> bool {
    method == "ListPodSandbox" || method == "ListContainers"
}

/// No packaged containerd streams its listings.
#[test]
fn a_streamed_listing_that_a_stopped_crio_holds_up_is_stuck() -> Result<()> {
    let node = start(|builder| streaming(builder).crio())?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    agent.wait_for_relists(2)?;
    let crio = node.process(Component::Runtime)?;
    crio.signal(Signal::STOP)?;

    let assert_blames_the_listing = |agent: &Agent| {
        agent.wait_for_finding_where("a relist that hangs in a listing", |finding| {
            finding.kind == "relist_stalled" && finding.evidence.get("call").is_some_and(is_listing)
        })?;
        let names_crio = |summary: &str| summary.contains("crio (pid ") && summary.contains("is stopped");
        agent.wait_for_finding_where("a call that is stuck on CRI-O", |finding| {
            finding.kind == "runtime_call_stuck" && names_crio(&finding.summary)
        })
    };
    assert_blames_the_listing(&agent)?;
    assert_blames_the_listing(&Agent::on(&node).beside_others().logging_observations().start()?)?;

    crio.end_with(Signal::KILL)?;
    agent.wait_for_observation("/kubelet/call_failed", |call| {
        is_listing(&call["method"]) && call["error"].is_string()
    })?;
    assert!(!node.log(Component::Kubelet).contains(FALLS_BACK));
    Ok(())
}
