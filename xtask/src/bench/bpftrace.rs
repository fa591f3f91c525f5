//! The memory of bpftrace with a counter on each site where the agent has a probe.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Node, Signal};

use super::memory;
use crate::apt;

/// `kubelet` must be the node's own copy: bpftrace probes every process that runs a file.
pub fn resident_mebibytes(node: &Node, agent: &Path, kubelet: &Path) -> Result<f64> {
    apt::install_missing(&[("bpftrace", "/usr/bin/bpftrace")])?;
    let doctor: Value = serde_json::from_str(&node.run(&[&agent.to_string_lossy(), "doctor", "--json"])?)?;
    let sites = doctor["probe_offsets"].as_array().context("doctor gave no probe sites")?;
    let probe = |site: &Value| format!("uprobe:{}:{site} {{ @hits = count(); }}\n", kubelet.display());
    let script: String = sites.iter().map(probe).collect();
    let tracer = node.spawn("bpftrace", &["bpftrace", "--unsafe", "-e", &script])?;
    tracer.wait_until("bpftrace to attach", || {
        let patched = node.probed_bytes()?;
        ensure!(patched >= sites.len(), "{patched} of {} probes", sites.len());
        Ok(())
    })?;
    let resident = memory(tracer.host_pid(), "VmRSS")?;
    tracer.end_with(Signal::KILL)?;
    Ok(resident)
}
