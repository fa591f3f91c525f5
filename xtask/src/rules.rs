//! Checks the Prometheus rules with the real promtool.

use std::process::Command;

use anyhow::Result;
use testbed::programs::prometheus;

use crate::{command, folders};

pub fn check() -> Result<()> {
    let promtool = prometheus().program("promtool")?;
    let run = |arguments: &[&str]| {
        command::run(Command::new(&promtool).args(arguments).current_dir(folders::workspace().join("dashboards")))
    };
    run(&["check", "rules", "--lint-fatal", "rules.yaml"])?;
    run(&["test", "rules", "rules.test.yaml"])
}
