//! Answers about one pod from a full state folder, against the same from a nearly empty one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use testbed::{Agent, Node, Phase, Pod, churn};

use super::{ANSWERS, KUBERNETES, Report, median, milliseconds_to_answer};

const RESIDENT_PODS: usize = 90;
const CHURNING_PODS: usize = 20;
/// The first has the pods' starts, and the second nothing but churn.
const RECORDED_SEGMENTS: u64 = 3;
/// The agent drops its oldest history beyond 62 of its 64 MiB.
const FULL_BYTES: u64 = 60 << 20;
const QUESTIONS: [[&str; 2]; 6] = [
    ["explain", "pod-0"],
    ["explain", "gone"],
    ["exits", "pod-0"],
    ["exits", "gone"],
    ["timeline", "pod-0"],
    ["timeline", "gone"],
];

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let node = Node::builder(KUBERNETES).start()?;
    let start = |folder: &str| {
        let flag = format!("--state-dir={folder}");
        Agent::on(&node).program(program.into()).patient().flags(&[&flag]).beside_others().watch()
    };
    let (small, full) = (node.folder().join("small"), node.folder().join("full"));
    record(&node, &start("small")?, &small)?;
    fill(&small, &full)?;
    let agents = [start("small")?, start("full")?];
    for question in QUESTIONS {
        let mut milliseconds = [Vec::new(), Vec::new()];
        for _ in 0..ANSWERS {
            for (agent, times) in agents.iter().zip(&mut milliseconds) {
                times.push(milliseconds_to_answer(agent, &question)?);
            }
        }
        let [small, full] = milliseconds.map(|times| median(&times));
        let what = format!("`{}` with a full folder", question.join(" "));
        report.at_most(&what, full / small, 2.0, "times as long", &format!("{full:.0} ms against {small:.0}"));
    }
    let answer = |agent: &Agent| agent.command(&["timeline", "gone", "--json"])?.success();
    ensure!(answer(&agents[0])? == answer(&agents[1])?, "the two folders give different timelines");
    node.keep_quiet();
    Ok(())
}

fn record(node: &Node, agent: &Agent, folder: &Path) -> Result<()> {
    node.apply(&Pod::new("gone").once().script("exit 1"))?;
    node.wait_for_phase("gone", Phase::Failed)?;
    node.delete("gone")?;
    node.run_pods(&(0..RESIDENT_PODS).map(|number| Pod::new(&format!("pod-{number}"))).collect::<Vec<_>>())?;
    let mut pods_by_segment = Vec::new();
    for next in 2..=RECORDED_SEGMENTS {
        let mut pods = 0;
        while !files(folder, next)[0].exists() {
            churn::round(node, CHURNING_PODS)?;
            pods += CHURNING_PODS;
        }
        pods_by_segment.push(pods);
    }
    agent.terminate()?;
    let each = size(folder, 2)? as f64 / pods_by_segment[1] as f64 / 1e3;
    Report::note(&format!(
        "a short pod takes {each:.2} kB of the state folder, by the {} of one segment",
        pods_by_segment[1]
    ));
    Ok(())
}

/// Repeats the second segment. A node would take a day to record as much.
fn fill(small: &Path, full: &Path) -> Result<()> {
    let repeats = usize::try_from(FULL_BYTES / size(small, 2)?)? - 2;
    let originals = [1].into_iter().chain(std::iter::repeat_n(2, repeats)).chain([RECORDED_SEGMENTS]);
    fs::create_dir(full)?;
    for (number, original) in (1..).zip(originals) {
        for (from, to) in files(small, original).iter().zip(files(full, number)) {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

fn files(folder: &Path, segment: u64) -> [PathBuf; 2] {
    ["history", "index"].map(|part| folder.join(format!("{part}-{segment:08}.v1.zst")))
}

/// In whole blocks, as the agent counts it.
fn size(folder: &Path, segment: u64) -> Result<u64> {
    files(folder, segment).iter().map(|file| Ok(fs::metadata(file)?.len().next_multiple_of(4096))).sum()
}
