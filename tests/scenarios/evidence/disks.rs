//! The agent's disk is a small tmpfs, or a FUSE mount that never answers.

use std::fs;

use anyhow::{Result, ensure};
use testbed::{Agent, Node, faults, wait};

use crate::why::{json, text};

const ERRORS: &str = "plegwatch_disk_errors_total";
const SMALL: &str = "/run/small-disk";

fn writing_to(node: &Node, disk: &str) -> Result<Agent> {
    Agent::on(node)
        .patient()
        .flags(&[&format!("--state-dir={disk}/state"), &format!("--record={disk}/node.pwr")])
        .watch()
}

fn fill(node: &Node) -> Result<()> {
    let filling = node.output(&["dd", "if=/dev/zero", &format!("of={SMALL}/filler"), "bs=4k", "count=2048"])?;
    ensure!(filling.stderr.contains("No space left"), "{}", filling.stderr);
    Ok(())
}

/// Waits until each of the two writers has logged this `count` times.
fn expect_from_both(agent: &Agent, words: &str, count: usize) -> Result<()> {
    wait::until(&format!("{words:?} from both writers"), || {
        let log = agent.log();
        for writer in ["the state folder", "the recording"] {
            ensure!(log.lines().filter(|line| line.contains(writer) && line.contains(words)).count() >= count, "{log}");
        }
        Ok(())
    })
}

fn has_ended(agent: &Agent, pod: &str) -> Result<()> {
    let exits = json(agent, &["exits", pod])?;
    ensure!(exits[0]["exit_code"] == 137, "{exits:#}");
    Ok(())
}

pub fn a_full_disk_is_written_again_once_it_clears(node: &Node) -> Result<()> {
    node.run(&["sh", "-ec", &format!("mkdir {SMALL}; mount -t tmpfs -o size=4m small {SMALL}")])?;
    let clear = || fs::remove_file(node.host_path(&format!("{SMALL}/filler")));
    fill(node)?;
    let agent = writing_to(node, SMALL)?;
    expect_from_both(&agent, "No space left", 1)?;
    assert!(agent.metric(ERRORS, &[])? >= 2.0);
    assert!(text(&agent, &["exits"])?.contains("The state folder cannot be written: No space left"));
    clear()?;
    expect_from_both(&agent, "INFO writing", 1)?;

    fill(node)?;
    // Until the files' last blocks are used up.
    for number in 0.. {
        node.run_and_kill(&format!("while-full-{number}"))?;
        if agent.warnings().iter().filter(|line| line.contains("cannot write the state folder")).count() > 1 {
            break;
        }
        ensure!(number < 10, "the disk never ran out");
    }
    expect_from_both(&agent, "No space left", 2)?;
    clear()?;
    expect_from_both(&agent, "INFO writing", 2)?;
    node.run_and_kill("cleared")?;
    assert_eq!(agent.terminate()?.code(), Some(0));

    let program = Agent::program().display().to_string();
    let timeline = node.run(&[&program, "replay", &format!("{SMALL}/node.pwr"), "--timeline=default/cleared"])?;
    assert!(timeline.contains("killed by SIGKILL"), "{timeline}");
    Ok(())
}

pub fn a_read_only_disk_is_still_read(node: &Node) -> Result<()> {
    node.run(&["mount", "-o", "remount,ro", SMALL])?;
    let agent = writing_to(node, SMALL)?;
    expect_from_both(&agent, "Read-only file system", 1)?;
    has_ended(&agent, "while-full-0")?;
    has_ended(&agent, "cleared")?;
    node.run(&["mount", "-o", "remount,rw", SMALL])?;
    expect_from_both(&agent, "INFO writing", 1)
}

pub fn a_hung_disk_holds_up_neither_answers_nor_the_end(node: &Node) -> Result<()> {
    let _server = faults::dead_mount(node, "/run/hung-disk")?;
    let agent = writing_to(node, "/run/hung-disk")?;
    node.run_and_kill("while-hung")?;
    expect_from_both(&agent, "the disk does not answer", 1)?;
    assert!(agent.metric(ERRORS, &[])? >= 2.0);
    has_ended(&agent, "while-hung")?;
    let timeline = text(&agent, &["timeline", "while-hung"])?;
    assert!(timeline.contains("killed by SIGKILL") && timeline.contains("the disk does not answer"), "{timeline}");
    assert_eq!(agent.terminate()?.code(), Some(0));
    Ok(())
}
