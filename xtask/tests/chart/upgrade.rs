//! `helm upgrade --reuse-values` renders today's templates with the old chart's defaults in the place of today's.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::release::{Release, chart};

#[test]
fn the_values_of_the_released_chart_give_what_a_fresh_install_gives() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let reused = folder.path().join("plegwatch");
    ensure!(Command::new("cp").arg("--recursive").arg(chart()).arg(&reused).status()?.success());
    fs::write(reused.join("values.yaml"), include_str!("values-0.1.0.yaml"))?;
    let cases = [
        "--set=privileged=true",
        "--set=podMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true",
        // One key of a new section must not hide the defaults of its others.
        "--set=state.sizeMiB=16,flowSchema.priorityLevel=global-default,events.enabled=true,reader.ownNamespace=true",
        "--set=state.enabled=false,reader.enabled=false,flowSchema.enabled=false",
        "--set=prometheusRule.enabled=true,prometheusRule.alerts.PlegwatchLeak.enabled=false",
    ];
    for flag in cases {
        assert_eq!(Release::of(&reused, &[flag])?, Release::with(&[flag])?, "{flag}");
    }
    Ok(())
}

/// The API server refuses to change it.
#[test]
fn the_daemon_set_keeps_its_released_selector() -> Result<()> {
    let release = Release::with(&["--set=podLabels.team=nodes"])?;
    let labels =
        serde_json::json!({ "app.kubernetes.io/name": "plegwatch", "app.kubernetes.io/instance": "plegwatch" });
    assert_eq!(release.get("DaemonSet", "plegwatch")?["spec"]["selector"]["matchLabels"], labels);
    Ok(())
}
