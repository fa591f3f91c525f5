//! The evidence outlives the agent, and a bad disk costs nothing else.

mod disks;
mod restarts;

use anyhow::Result;
use testbed::Node;

#[test]
fn evidence_survives_restarts_and_a_bad_disk_costs_only_history() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    restarts::all_is_kept(&node)?;
    disks::a_full_disk_is_written_again_once_it_clears(&node)?;
    disks::a_read_only_disk_is_still_read(&node)?;
    disks::a_hung_disk_holds_up_neither_answers_nor_the_end(&node)
}
