//! What the state folder holds after many kills, and after many pods. Each test prints its figures.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use testbed::{Agent, MAIN, Node, Pod, Signal, churn};

const SECONDS_A_DAY: f64 = 86_400.0;

fn json(agent: &Agent, arguments: &[&str]) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&agent.command(&[arguments, &["--json"]].concat())?.success()?)?)
}

/// One stopped shim after another, so that findings open and close while the agent is being killed.
fn make_findings(node: &Node, done: &AtomicBool) -> Result<()> {
    for number in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
        let name = format!("victim-{number}");
        node.run_pod(&Pod::new(&name).once())?;
        let shim = node.signal_shim(&name, MAIN, Signal::STOP)?;
        node.signal_container(&name, MAIN, Signal::KILL)?;
        thread::sleep(Duration::from_secs(10));
        node.signal(shim, Signal::CONT)?;
        node.delete(&name)?;
    }
    Ok(())
}

/// What the killed agents had logged.
#[derive(Default)]
struct Logged {
    findings: BTreeSet<String>,
    /// Each observation's time, with how many seconds before its agent's kill it was logged.
    observations: Vec<(u64, f64)>,
}

impl Logged {
    fn add(&mut self, log: &str, killed: SystemTime) -> Result<()> {
        let killed = killed.duration_since(UNIX_EPOCH)?.as_secs_f64();
        for line in log.lines().flat_map(serde_json::from_str::<Value>) {
            let message = line["message"].as_str().unwrap_or_default();
            ensure!(!message.contains("state folder") && !message.contains("is damaged"), "{line}");
            self.findings.extend(message.starts_with("finding ").then(|| identity(&line)));
            let Some(observation) = line["observation"].as_str() else { continue };
            let time = line["timestamp"].as_str().and_then(|time| time.split_once('T')).context("no time")?.1;
            let parts = time.trim_end_matches('Z').split(':').flat_map(str::parse::<f64>);
            let logged = parts.fold(0.0, |sum, part| sum * 60.0 + part);
            let before = (killed - logged + SECONDS_A_DAY / 2.0).rem_euclid(SECONDS_A_DAY) - SECONDS_A_DAY / 2.0;
            let at = serde_json::from_str::<Value>(observation)?["at"].as_u64().context("no time")?;
            self.observations.push((at, before));
        }
        Ok(())
    }
}

fn identity(finding: &Value) -> String {
    format!("#{} {}", finding["id"], finding["uid"])
}

#[test]
fn a_hundred_kills_under_churn_lose_no_finding_and_at_most_the_last_second() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let keeping = || Agent::on(&node).stale_after(Duration::from_secs(1)).flags(&["--state-dir=state"]);
    let (mut logged, done, chance) = (Logged::default(), AtomicBool::new(false), RandomState::new());
    let mut kill = |round: u32| {
        // Every fourth dies at some point of its start.
        let builder = keeping().logging_observations().flags(&["--log-format=json"]);
        let (agent, longest) = if round % 4 == 3 { (builder.spawn()?, 1000) } else { (builder.watch()?, 6000) };
        thread::sleep(Duration::from_millis(chance.hash_one(round) % longest));
        let killed = SystemTime::now();
        agent.kill()?;
        logged.add(&agent.log(), killed)
    };
    let ((), pods) = churn::during(&node, 2, || {
        thread::scope(|scope| {
            let faults = scope.spawn(|| make_findings(&node, &done));
            let killed = (0..100).try_for_each(&mut kill);
            done.store(true, Ordering::Relaxed);
            faults.join().map_err(|_| anyhow!("the faults panicked"))?.and(killed)
        })
    })?;

    let agent = keeping().watch()?;
    let kept: BTreeSet<_> = json(&agent, &["findings", "--all"])?.iter().map(identity).collect();
    let bundle = agent.command(&["bundle", "-"])?.success()?;
    let entries = bundle.lines().filter_map(|line| serde_json::from_str::<Value>(line.get(9..)?).ok());
    let recorded: BTreeSet<_> = entries.filter_map(|entry| entry["observation"]["at"].as_u64()).collect();
    let lost: Vec<_> = logged.observations.iter().filter(|(at, _)| !recorded.contains(at)).collect();
    let worst = lost.iter().map(|(_, before)| *before).fold(0.0, f64::max);
    let (findings, observations) = (logged.findings.len(), logged.observations.len());
    println!("{pods} pods, {findings} findings, {observations} observations");
    println!("{} observations were lost, the oldest {worst:.3} s before its kill", lost.len());

    assert!(pods >= 20 && findings >= 5 && observations >= 2000);
    assert_eq!(logged.findings.difference(&kept).collect::<Vec<_>>(), [] as [&String; 0]);
    assert!(worst <= 1.0);
    assert_eq!(agent.metric("plegwatch_disk_errors_total", &[])?, 0.0);
    fs::write(node.folder().join("bundle.pwr"), bundle)?;
    let replayed = node.run(&[&Agent::program().display().to_string(), "replay", "--json", "bundle.pwr"])?;
    let uids: Vec<_> =
        serde_json::from_str::<Vec<Value>>(&replayed)?.iter().map(|one| one["uid"].to_string()).collect();
    assert!(!uids.is_empty() && uids.iter().all(|uid| kept.iter().any(|finding| finding.ends_with(uid))));
    Ok(())
}

#[test]
fn a_day_of_thirty_pods_a_minute_fits_the_default_folder_and_memory_says_that_it_does_not() -> Result<()> {
    const RESIDENTS: u32 = 30;
    const ROUNDS: u32 = 115;
    const PODS: u32 = ROUNDS * 4;
    let node = Node::builder("1.34.3").start()?;
    let names = (0..RESIDENTS).map(|number| format!("resident-7d4b9c6f58-{number}"));
    node.run_pods(&names.map(|name| Pod::new(&name)).collect::<Vec<_>>())?;
    let keeping = Agent::on(&node).patient().flags(&["--state-dir=state"]).watch()?;
    let forgetful = Agent::on(&node).patient().beside_others().watch()?;
    node.run_and_kill("first")?;
    node.delete("first")?;
    let began = Instant::now();
    for round in 1..=ROUNDS {
        churn::round(&node, 4)?;
        thread::sleep((Duration::from_secs(8) * round).saturating_sub(began.elapsed()));
    }

    let files = fs::read_dir(node.folder().join("state"))?.map(|file| Ok(file?.metadata()?.len()));
    let bytes = files.sum::<Result<u64>>()? as f64;
    let day = bytes / f64::from(PODS) * 30.0 * SECONDS_A_DAY / 60.0 / f64::from(1 << 20);
    println!("{PODS} pods in {:.0?}: {bytes} bytes, or {day:.1} MiB for a day's 43,200", began.elapsed());
    // The folder is kept a 32nd below its limit, and drops up to as much again at a time.
    assert!(day <= 60.0);
    assert!(json(&keeping, &["timeline", "first"])?.iter().any(|step| step["transition"] == "exit"));
    assert!(json(&keeping, &["exits"])?.len() > PODS as usize);
    let forgotten = forgetful.command(&["timeline", "first"])?;
    let said = [forgotten.stdout, forgotten.stderr].concat().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(said.contains("is gone: the agent's --state-dir keeps more"), "{said}");
    Ok(())
}
