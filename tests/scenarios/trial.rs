//! A small run of `cargo xtask trial`.

use anyhow::Result;
use testbed::trial::Trial;

#[test]
fn every_answer_about_drawn_pods_agrees_with_their_scripts() -> Result<()> {
    let report = Trial { seed: 1, pods: 0..=35, has_restarts: true, kubernetes: "1.34.3".to_owned() }.run()?;
    println!("{report}");
    report.outcome()?;
    report.assert_every_rule_applied()
}
