//! Every verdict of a scenario is also checked against a replay, so every scenario tests the recordings.

use anyhow::{Result, ensure};

use super::{Agent, Finding};

impl Agent {
    /// The findings so far. Fails unless a bundle of the run replays to the very same.
    pub(super) fn replayed_findings(&self) -> Result<Vec<Finding>> {
        let live = || self.command(&["findings", "--all", "--json"])?.success();
        // Only a bundle that is taken while no finding changes can be compared.
        let (printed, bundle) = self.process.wait_until("the findings to hold still", || {
            let (before, bundle) = (live()?, self.command(&["bundle", "-"])?.success()?);
            ensure!(live()? == before, "they changed");
            Ok((before, bundle))
        })?;
        let file = self.enclosure.folder.join(format!("{}.pwr", self.log_name));
        std::fs::write(&file, bundle)?;
        let replayed =
            self.enclosure.output(&[&self.program, "replay", "--json", &*file.to_string_lossy()], "")?.success()?;
        ensure!(replayed == printed, "the agent found {printed}, and its bundle replays to {replayed}");
        Ok(serde_json::from_str(&printed)?)
    }
}
