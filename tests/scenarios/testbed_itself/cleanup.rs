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

#[test]
fn after_kill_9() -> Result<()> {
    nothing_is_left("after_kill_9", End::By(Signal::KILL))
}

#[test]
fn after_ctrl_c() -> Result<()> {
    nothing_is_left("after_ctrl_c", End::By(Signal::INT))
}

#[test]
fn after_a_panic() -> Result<()> {
    nothing_is_left("after_a_panic", End::Panic)
}

fn nothing_is_left(test: &str, end: End) -> Result<()> {
    if env::var_os(IS_VICTIM).is_some() {
        return play_the_victim();
    }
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
    let announced = lines.find_map(|line| Some(line.split_once(ANNOUNCEMENT)?.1.to_owned()));
    let folder = PathBuf::from(announced.context("the victim started no node")?);
    let name = folder.file_name().context("no name")?.to_string_lossy();
    ensure!(folder.exists() && !cgroups(&name)?.is_empty() && processes(&name)?.len() > 5, "the node is not visible");

    match end {
        End::By(signal) => kill_process_group(Pid::from_child(&victim), signal)?,
        End::Panic => drop(victim.stdin.take()),
    }
    let status = wait::until("the victim to end", || victim.try_wait()?.context("still running"))?;
    ensure!(!status.success());

    wait::until("every trace of the node to go", || {
        let left = [processes(&name)?, cgroups(&name)?].concat();
        ensure!(left.is_empty() && !folder.exists(), "{left:?} and perhaps {}", folder.display());
        Ok(())
    })?;
    ensure!(!fs::read_to_string("/proc/self/mountinfo")?.contains(&*name), "a mount leaked to the host");
    Ok(())
}

/// A node at its hardest to remove: a paused container, and a stopped shim and kubelet.
fn play_the_victim() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    node.run_pod(&Pod::new("paused"))?;
    node.run(&["ctr", "--namespace=k8s.io", "tasks", "pause", &node.container_id("paused", MAIN)?])?;
    node.signal_shim("paused", MAIN, Signal::STOP)?;
    node.process(Component::Kubelet)?.signal(Signal::STOP)?;
    node.keep_quiet();
    println!("{ANNOUNCEMENT}{}", node.folder().display());
    std::io::stdin().read_line(&mut String::new())?;
    // Unwinds as a panic does, with no message to alarm a reader.
    std::panic::resume_unwind(Box::new(()))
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
