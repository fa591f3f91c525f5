//! An agent whose log nobody reads, as in a pod whose runtime hangs.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Result, ensure};
use rustix::fs::OFlags;
use testbed::{Agent, LAYERS, Node, Pod, wait};

use super::{kill_behind_a_stopped_shim, wait_for_finding_on};
use crate::why::json;

const DROPPED: (&str, &[(&str, &str)]) = ("plegwatch_lost_events_total", &[("stage", "log")]);

#[test]
fn a_full_log_pipe_and_a_hung_source_hide_no_fault_and_delay_no_shutdown() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.run(&["mkfifo", "log.pipe", "kubeconfig.pipe"])?;
    let mut options = File::options();
    options.read(true).write(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    let mut pipe = options.open(node.folder().join("log.pipe"))?;
    fill(&mut pipe)?;
    // Nobody ever opens the other end, so its read of the file never returns.
    let hung = Agent::on(&node).beside_others().kubeconfig(node.folder().join("kubeconfig.pipe")).spawn()?;
    let agent =
        Agent::on(&node).logging_observations().wrapper(&["sh", "-c", r#"exec "$@" 2>log.pipe"#, "sh"]).watch()?;
    hung.wait_for_sources(&["kernel", "kubelet", "runtime"])?;
    node.run_pods(&["first", "second", "chatty"].map(|name| Pod::new(name).once()))?;
    agent.expect_lag_samples(LAYERS, "start", 3)?;

    kill_behind_a_stopped_shim(&node, "first")?;
    wait::until("a line to be dropped", || {
        (0..20).try_for_each(|_| node.touch("chatty"))?;
        ensure!(agent.metric(DROPPED.0, DROPPED.1)? > 0.0, "none so far");
        Ok(())
    })?;
    wait_for_finding_on(&agent, "stale_runtime", "first")?;
    kill_behind_a_stopped_shim(&node, "second")?;
    for agent in [&agent, &hung] {
        wait_for_finding_on(agent, "stale_runtime", "second")?;
        assert_eq!(json(agent, &["explain", "second"])?["verdict"]["healthy"], false);
        agent.assert_only(&["stale_runtime"; 2])?;
    }

    let mut log = Vec::new();
    wait::until("the log to own up to every dropped line", || {
        _ = pipe.read_to_end(&mut log);
        let text = String::from_utf8_lossy(&log);
        let counts = text.lines().filter_map(|line| line.split_once(" lines were dropped")?.0.rsplit(' ').next());
        let (reported, counted) =
            (counts.flat_map(str::parse::<f64>).sum::<f64>(), agent.metric(DROPPED.0, DROPPED.1)?);
        ensure!(reported == counted, "{reported} of {counted}");
        Ok(())
    })?;

    fill(&mut pipe)?;
    assert_eq!(agent.terminate()?.code(), Some(0));
    assert!(!node.host_path("/run/plegwatch/agent.sock").exists());
    hung.expect_one_warning("api source is down: it has been starting", "The other sources go on")?;
    assert_eq!(hung.get("/readyz")?.status, 200);
    assert_eq!(hung.terminate()?.code(), Some(0));
    assert_eq!(node.probed_bytes()?, 0);
    Ok(())
}

fn fill(pipe: &mut File) -> Result<()> {
    loop {
        match pipe.write(b"\n") {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            written => drop(written?),
        }
    }
}
