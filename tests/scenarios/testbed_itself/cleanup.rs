//! However a test ends, nothing of its node stays.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, kill_process_group};
use testbed::{Component, MAIN, Node, Pod, Signal, wait};

/// Set for the copy of a test that plays the one to be ended.
const IS_VICTIM: &str = "PLEGWATCH_TEST_VICTIM";
const ANNOUNCEMENT: &str = "the victim's node: ";

enum End {
    By(Signal),
    Panic,
}

#[derive(Clone, Copy)]
enum Size {
    OneNode = 1,
    TwoNodes = 2,
}

#[test]
fn after_kill_9() -> Result<()> {
    nothing_is_left("after_kill_9", End::By(Signal::KILL), Size::TwoNodes)
}

#[test]
fn after_ctrl_c() -> Result<()> {
    nothing_is_left("after_ctrl_c", End::By(Signal::INT), Size::OneNode)
}

#[test]
fn after_a_panic() -> Result<()> {
    nothing_is_left("after_a_panic", End::Panic, Size::OneNode)
}

fn nothing_is_left(test: &str, end: End, size: Size) -> Result<()> {
    if env::var_os(IS_VICTIM).is_some() {
        return play_the_victim(size);
    }
    let routes = host_routes()?;
    let mut victim = Command::new("env")
        // A shell's background jobs inherit an ignored SIGINT.
        .arg("--default-signal=INT")
        .arg(env::current_exe()?)
        .args(["--exact", &format!("testbed_itself::cleanup::{test}"), "--nocapture"])
        .env(IS_VICTIM, "1")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(victim.stdout.take().context("no output")?).lines().map_while(Result::ok);
    let announced = lines.by_ref().filter_map(|line| Some(PathBuf::from(line.split_once(ANNOUNCEMENT)?.1)));
    let folders: Vec<_> = announced.take(size as usize).collect();
    ensure!(folders.len() == size as usize, "the victim started only {folders:?}");
    for folder in &folders {
        let name = name(folder)?;
        ensure!(folder.exists() && !cgroups(name)?.is_empty() && processes(name)?.len() > 5, "{name} is not visible");
    }
    assert_eq!(host_routes()?, routes);

    match end {
        End::By(signal) => kill_process_group(Pid::from_child(&victim), signal)?,
        End::Panic => drop(victim.stdin.take()),
    }
    let status = wait::until("the victim to end", || victim.try_wait()?.context("still running"))?;
    ensure!(!status.success());
    folders.iter().try_for_each(|folder| wait_until_removed(folder))
}

fn wait_until_removed(folder: &Path) -> Result<()> {
    let name = name(folder)?;
    wait::until("every trace of the node to go", || {
        let left = [processes(name)?, cgroups(name)?].concat();
        ensure!(left.is_empty() && !folder.exists(), "{left:?} and perhaps {}", folder.display());
        Ok(())
    })?;
    ensure!(!fs::read_to_string("/proc/self/mountinfo")?.contains(name), "a mount leaked to the host");
    Ok(())
}

/// A node at its hardest to remove: a paused container, and a stopped shim and kubelet.
fn play_the_victim(size: Size) -> Result<()> {
    let mut nodes = vec![Node::builder("1.34.3").start()?];
    if let Size::TwoNodes = size {
        nodes.push(Node::builder("1.34.3").join(&nodes[0], "worker")?);
    }
    let node = nodes.last().context("no node")?;
    node.run_pod(&Pod::new("paused"))?;
    node.run(&["ctr", "--namespace=k8s.io", "tasks", "pause", &node.container_id("paused", MAIN)?])?;
    node.signal_shim("paused", MAIN, Signal::STOP)?;
    node.process(Component::Kubelet)?.signal(Signal::STOP)?;
    for node in &nodes {
        node.keep_quiet();
        println!("{ANNOUNCEMENT}{}", node.folder().display());
    }
    std::io::stdin().read_line(&mut String::new())?;
    // Unwinds as a panic does, with no message to alarm a reader.
    std::panic::resume_unwind(Box::new(()))
}

fn name(folder: &Path) -> Result<&str> {
    folder.file_name().and_then(|name| name.to_str()).context("the node's folder has no name")
}

fn host_routes() -> Result<String> {
    Ok(fs::read_to_string("/proc/self/net/route")?)
}

/// Those in the node's cgroups, and the keeper, which has the node's name in its arguments.
fn processes(name: &str) -> Result<Vec<PathBuf>> {
    let mentions = |process: &Path, file| fs::read_to_string(process.join(file)).is_ok_and(|text| text.contains(name));
    let all = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    Ok(all.filter(|process| mentions(process, "cgroup") || mentions(process, "cmdline")).collect())
}

fn cgroups(name: &str) -> Result<Vec<PathBuf>> {
    let found = Command::new("find").args(["/sys/fs/cgroup", "-name", name, "-prune"]).output()?;
    Ok(String::from_utf8(found.stdout)?.lines().map(PathBuf::from).collect())
}
