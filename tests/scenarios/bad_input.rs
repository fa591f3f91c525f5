//! Whatever is missing or broken gets one clear message, and the rest works.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use testbed::{Agent, Component, Containerd, LAYERS, Node, probes, programs};

#[test]
fn only_a_real_and_whole_kubelet_is_probed() -> Result<()> {
    let node = Node::builder("1.34.3").without_kubelet().start()?;
    let agent = Agent::on(&node).patient().start()?;
    agent.wait_for_sources(&["kernel", "runtime", "api"])?;
    agent.expect_one_warning("no kubelet is running", "--kubelet-binary")?;
    assert_eq!(agent.warnings().len(), 1, "{:#?}", agent.warnings());
    assert_blind_to_the_cache(&agent)?;

    // Another Go program, under the kubelet's name.
    symlink(programs::kubernetes("1.34.3").program("kubectl")?, node.folder().join("kubelet"))?;
    let impostor = node.spawn("impostor", &["./kubelet", "proxy", "--port=8002"])?;
    agent.expect_one_warning("not that of a supported kubelet", "the others go on")?;
    assert_blind_to_the_cache(&agent)?;
    assert_eq!(probes::patched_bytes(impostor.host_pid())?, 0);
    drop(impostor);

    node.use_kubelet(truncated_copy(&node, &programs::kubelet("1.34.3")?)?);
    node.start(Component::Kubelet)?;
    agent.expect_one_warning("the file is truncated", "the others go on")?;
    node.run_and_kill("unprobed")?;
    agent.expect_lag_samples(&["runtime", "api"], "exit", 1)?;
    assert_blind_to_the_cache(&agent)?;
    assert_eq!(node.probed_bytes()?, 0);

    node.upgrade_kubelet("1.34.3")?;
    agent.wait_for_all_detectors()?;
    node.run_and_kill("probed")?;
    agent.expect_lag_samples(&["cache"], "exit", 1)?;
    assert!(node.probed_bytes()? > 0);
    agent.assert_only(&[])
}

/// Lacks the last byte that is to be loaded. The kernel reads that as 0, so the program still runs.
fn truncated_copy(node: &Node, program: &Path) -> Result<PathBuf> {
    const PT_LOAD: usize = 1;
    const HEADER_BYTES: usize = 56;
    let elf = fs::read(program)?;
    let number = |at: usize, bytes| elf[at..][..bytes].iter().rfold(0, |high, low| high << 8 | usize::from(*low));
    let (first_header, header_count) = (number(32, 8), number(56, 2));
    let headers = (0..header_count).map(|index| first_header + index * HEADER_BYTES);
    let ends = headers.filter(|at| number(*at, 4) == PT_LOAD).map(|at| number(at + 8, 8) + number(at + 32, 8));
    let length = ends.max().context("it loads nothing")? - 1;
    // Not written here, or a fork in a parallel test could hold it open for writing as it is run.
    node.run(&["install", "-D", &program.to_string_lossy(), "truncated/kubelet"])?;
    node.run(&["truncate", &format!("--size={length}"), "truncated/kubelet"])?;
    Ok(node.folder().join("truncated/kubelet"))
}

#[test]
fn a_kubelet_that_is_too_old_leaves_the_other_layers_working() -> Result<()> {
    let node = Node::builder("1.25").containerd(Containerd::V1_7).start()?;
    let agent = Agent::on(&node).patient().start()?;
    agent.wait_for_sources(&["kernel", "runtime", "api"])?;

    node.run_and_kill("pod")?;

    for transition in ["start", "exit"] {
        agent.expect_lag_samples(&["runtime", "api"], transition, 1)?;
    }
    agent.expect_one_warning("cannot probe kubelet", "the others go on")?;
    assert_eq!(agent.warnings().len(), 1, "{:#?}", agent.warnings());
    assert_blind_to_the_cache(&agent)?;
    assert_eq!(node.probed_bytes()?, 0);
    agent.wait_for_detectors(&["stale_runtime", "duplicate_container", "status_regression"])?;
    agent.wait_until_settled()?;
    agent.assert_only(&[])
}

fn assert_blind_to_the_cache(agent: &Agent) -> Result<()> {
    assert_eq!(agent.metric("plegwatch_source_up", &[("source", "kubelet")])?, 0.0);
    for kind in ["stale_cache", "status_resync_loop", "worker_blocked"] {
        assert!(!agent.is_enabled(kind)?, "{kind}");
    }
    Ok(())
}

#[test]
fn an_agent_that_lacks_one_thing_says_so_and_does_the_rest() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let builder = || Agent::on(&node).beside_others().patient();
    let no_socket = builder().flags(&["--cri-socket=/run/absent.sock"]).start()?;
    let no_btf = builder().flags(&["--btf=/run/absent.btf"]).start()?;
    let no_privileges = builder().wrapper(&["setpriv", "--bounding-set=-all", "--inh-caps=-all"]).start()?;
    let squatter = node.spawn("squatter", &["kubectl", "proxy", "--port=8002"])?;
    squatter.wait_until("the port to be taken", || node.connect(8002))?;
    let no_port = builder().port(8002).spawn()?;
    for source in ["kernel", "kubelet", "runtime", "api"] {
        no_port.wait_for_log(&format!("{source} source is up"))?;
    }
    no_socket.wait_for_sources(&["kernel", "kubelet", "api"])?;
    no_btf.wait_for_sources(&["kubelet", "runtime", "api"])?;

    node.run_and_kill("pod")?;

    no_socket.expect_one_warning("cannot reach the runtime at /run/absent.sock", "--cri-socket")?;
    no_socket.expect_lag_samples(&["cache", "api"], "exit", 1)?;
    assert!(!no_socket.is_enabled("stale_runtime")?);

    no_btf.expect_one_warning("/run/absent.btf", "CONFIG_DEBUG_INFO_BTF")?;
    no_btf.wait_for_metric("plegwatch_cache_writes_total", &[], |writes| writes > 0.0)?;
    assert!(!no_btf.is_enabled("stale_cache")? && no_btf.is_enabled("status_resync_loop")?);

    no_privileges.expect_one_warning("kernel source is down", "run as root")?;
    no_privileges.wait_for_detectors(&["status_regression"])?;
    assert_blind_to_the_cache(&no_privileges)?;
    // One for each source that needs them, and none that sends the operator elsewhere.
    let complaints = no_privileges.warnings();
    assert!(complaints.iter().all(|line| line.contains("run as root")), "{complaints:#?}");

    no_port.expect_one_warning("cannot serve metrics on 127.0.0.1:8002", "--listen")?;
    no_port.assert_only(&[])?;
    drop(squatter);
    no_port.expect_lag_samples(LAYERS, "exit", 1)?;

    for agent in [no_socket, no_btf, no_port] {
        assert_eq!(agent.warnings().len(), 1, "{:#?}", agent.warnings());
        agent.assert_only(&[])?;
    }
    no_privileges.assert_only(&[])
}
