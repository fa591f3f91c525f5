//! A runtime that counts in the wrong unit, before kubelets that read nanoseconds and ones that read seconds.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use testbed::cri::{EventType, Fate, TimeField, TimeUnit};
use testbed::{Agent, Finding, MAIN, Node, Pleg, Pod, Signal};

const WRONG_UNITS: [(TimeUnit, &str); 3] = [
    (TimeUnit::Seconds, "seconds"),
    (TimeUnit::Milliseconds, "milliseconds"),
    (TimeUnit::Microseconds, "microseconds"),
];
const EVENT_CREATED_AT: &str = "ContainerEventResponse.created_at";
const SANDBOX_TIMESTAMP: &str = "PodSandboxStatusResponse.timestamp";

/// Misdated writes also leave the cache stale, which is not the subject here.
fn watch_units(node: &Node) -> Result<Agent> {
    let agent = Agent::on(node).stale_after(Duration::from_secs(3600)).watch()?;
    agent.wait_for_detectors(&["unit_mismatch"])?;
    Ok(agent)
}

fn wait_for_blame(agent: &Agent, culprit: &str) -> Result<Finding> {
    agent.wait_for_finding_where(&format!("a unit mismatch of the {culprit}'s, as the kubelet read it"), |finding| {
        finding.evidence.get("at_fault").is_some_and(|blamed| blamed == culprit)
            && finding.evidence.contains_key("read_as")
    })
}

#[test]
fn every_status_time_in_every_wrong_unit_is_one_finding_against_the_runtime() -> Result<()> {
    const FIELDS: [(TimeField, &str); 5] = [
        (TimeField::SandboxStatusTimestamp, SANDBOX_TIMESTAMP),
        (TimeField::SandboxCreatedAt, "PodSandboxStatus.created_at"),
        (TimeField::ContainerCreatedAt, "ContainerStatus.created_at"),
        (TimeField::ContainerStartedAt, "ContainerStatus.started_at"),
        (TimeField::ContainerFinishedAt, "ContainerStatus.finished_at"),
    ];
    let node = Node::builder("1.34.3").with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;
    let agent = watch_units(&node)?;

    // Neighbouring fields differ in their unit, and each has every unit once.
    for round in 0..WRONG_UNITS.len() {
        let mut expected = Vec::new();
        for ((field, field_name), (unit, unit_name)) in FIELDS.iter().zip(WRONG_UNITS.iter().cycle().skip(round)) {
            proxy.rewrite_time(*field, *unit);
            expected.push(format!("{field_name} ({unit_name})"));
        }
        node.run_and_kill(&format!("pod-{round}"))?;

        let lists_them = |finding: &Finding| finding.evidence.get("all_fields") == Some(&json!(expected));
        let finding = agent.wait_for_finding_where(&format!("a finding on {expected:?}"), lists_them)?;
        finding.assert_evidence(json!({ "at_fault": "runtime" }))?;
        agent.assert_sole(&finding)?;
    }
    Ok(())
}

#[test]
fn a_kubelet_that_reads_nanoseconds_is_never_at_fault() -> Result<()> {
    let node = Node::builder("1.32.3").pleg(Pleg::Evented).with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;

    // An event that comes late is old, and in the right unit.
    let agent = watch_units(&node)?;
    proxy.treat_events(EventType::Started, Fate::Delay(Duration::from_secs(3)));
    node.run_pod(&Pod::new("late"))?;
    agent.wait_for_metric("plegwatch_cri_event_delay_seconds_sum", &[], |delay| delay >= 3.0)?;
    agent.assert_none_but(&[], &["worker_blocked"])?;
    drop(agent);

    let events = WRONG_UNITS.map(|unit| (TimeField::EventCreatedAt, EVENT_CREATED_AT, unit));
    let old_cri_o = (TimeField::SandboxStatusTimestamp, SANDBOX_TIMESTAMP, WRONG_UNITS[0]);
    for (field, field_name, (unit, unit_name)) in events.into_iter().chain([old_cri_o]) {
        proxy.heal();
        proxy.rewrite_time(field, unit);
        let agent = watch_units(&node)?;
        if field == TimeField::SandboxStatusTimestamp {
            // Only a relist under the Evented PLEG dates its write by the sandbox's status. A stream error forces one.
            proxy.treat_events(EventType::Stopped, Fate::Break);
            node.signal_container("late", MAIN, Signal::KILL)?;
        } else {
            node.apply(&Pod::new(unit_name))?;
        }

        let finding = wait_for_blame(&agent, "runtime")?;
        finding.assert_evidence(json!({ "field": field_name, "sent_as": unit_name, "read_as": "nanoseconds" }))?;
        assert!(finding.evidence["resulting_time"].as_str().is_some_and(|time| time.starts_with("1970-01-")));
        assert_eq!(agent.metric("plegwatch_findings_total", &[("kind", "unit_mismatch")])?, 1.0);
        agent.assert_none_but(&["unit_mismatch"], &["worker_blocked"])?;
    }
    Ok(())
}

#[test]
fn a_kubelet_that_reads_seconds_shares_the_fault_unless_it_is_sent_seconds() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).with_cri_proxy().start()?;
    for (unit, unit_name) in WRONG_UNITS {
        node.cri_proxy()?.rewrite_time(TimeField::EventCreatedAt, unit);
        let agent = watch_units(&node)?;
        node.run_pod(&Pod::new(unit_name))?;

        let culprits: &[&str] = if unit == TimeUnit::Seconds { &["runtime"] } else { &["runtime", "kubelet"] };
        for culprit in culprits {
            let evidence = json!({ "field": EVENT_CREATED_AT, "sent_as": unit_name, "read_as": "seconds" });
            wait_for_blame(&agent, culprit)?.assert_evidence(evidence)?;
        }
        assert_eq!(agent.metric("plegwatch_findings_total", &[("kind", "unit_mismatch")])?, culprits.len() as f64);
        // Dates in the past make workers wait, and dates in the future let them race.
        agent.assert_none_but(&vec!["unit_mismatch"; culprits.len()], &["worker_blocked", "duplicate_container"])?;
    }
    Ok(())
}
