//! The folder in which evidence outlives an agent.

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;
use testbed::folders;

use crate::release::{Release, ensure_refused};

#[test]
fn the_agent_writes_where_the_nodes_folder_is_mounted() -> Result<()> {
    let release = Release::with(&["--set=state.hostPath=/mnt/my disk/plegwatch,state.sizeMiB=1024"])?;
    let volume =
        json!({ "name": "state", "hostPath": { "path": "/mnt/my disk/plegwatch", "type": "DirectoryOrCreate" } });
    assert_eq!(release.pod()?["spec"]["volumes"], json!([volume]));
    let mount = json!({ "name": "state", "mountPath": release.variable("PLEGWATCH_STATE_DIR")?.context("no folder")? });
    assert_eq!(release.container()?["volumeMounts"], json!([mount]));
    assert_eq!(release.variable("PLEGWATCH_STATE_MIB")?, Some("1024"));
    Ok(())
}

#[test]
fn without_it_nothing_of_the_node_is_mounted() -> Result<()> {
    let release = Release::with(&["--set=state.enabled=false"])?;
    assert!(release.pod()?["spec"]["volumes"].is_null() && release.container()?["volumeMounts"].is_null());
    assert_eq!(release.variable("PLEGWATCH_STATE_DIR")?, None);
    Ok(())
}

#[test]
fn a_path_or_a_size_that_cannot_be_meant_is_refused() -> Result<()> {
    for (key, value) in
        [("hostPath", "/"), ("hostPath", "state"), ("sizeMiB", "0"), ("sizeMiB", "64Mi"), ("size", "64")]
    {
        ensure_refused(&format!("--set=state.{key}={value}"), &[key])?;
    }
    Ok(())
}

/// Under `ProtectSystem=strict` the service can write nowhere else. A node that changes over keeps its evidence.
#[test]
fn the_service_keeps_its_state_in_the_charts_folder_and_may_write_there() -> Result<()> {
    let unit = fs::read_to_string(folders::checkout().join("deploy/systemd/plegwatch.service"))?;
    let setting = |key: &str| unit.lines().find_map(|line| line.strip_prefix(key)).context(key.to_owned());
    let writable = format!("/var/lib/{}", setting("StateDirectory=")?);
    assert_eq!(setting("Environment=PLEGWATCH_STATE_DIR=")?.replace("%S", "/var/lib"), writable);
    assert_eq!(Release::with(&[])?.pod()?["spec"]["volumes"][0]["hostPath"]["path"], writable);
    assert_eq!(setting("StateDirectoryMode=")?, "0700");
    Ok(())
}
