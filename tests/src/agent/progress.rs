//! Proof that the agent was watching, and that enough has happened for its silence to mean something.

use anyhow::{Result, ensure};

use super::{Agent, LAYERS};

/// The status manager ticks every 10 s. A loop may begin one tick from now, and be found one tick after it is overdue.
const RELISTS_IN_TWO_TICKS: u64 = 20;
/// Three reconciles make the shortest loop.
const RELISTS_IN_A_RESYNC_LOOP: u64 = 35;
/// For the checks that the agent makes between a deadline and a finding.
const RELISTS_TO_CONFIRM: u64 = 3;

impl Agent {
    pub fn is_enabled(&self, kind: &str) -> Result<bool> {
        Ok(self.metric("plegwatch_detector_enabled", &[("kind", kind)])? == 1.0)
    }

    pub fn wait_for_detectors(&self, kinds: &[&str]) -> Result<()> {
        for kind in kinds {
            self.wait_for_metric("plegwatch_detector_enabled", &[("kind", kind)], |enabled| enabled == 1.0)?;
        }
        Ok(())
    }

    pub fn wait_for_all_detectors(&self) -> Result<()> {
        self.process.wait_until("every detector to be enabled", || {
            let metrics = self.metrics()?;
            let detectors = metrics.matching("plegwatch_detector_enabled", &[]);
            ensure!(!detectors.is_empty() && detectors.iter().all(|each| each.value == 1.0), "{detectors:?}");
            Ok(())
        })
    }

    pub fn wait_until_down(&self, source: &str) -> Result<()> {
        self.wait_for_metric("plegwatch_source_up", &[("source", source)], |up| up == 0.0).map(drop)
    }

    pub fn wait_for_tracked_cgroups(&self, count: f64) -> Result<()> {
        self.wait_for_metric("plegwatch_tracked", &[("table", "cgroups")], |tracked| tracked == count).map(drop)
    }

    pub fn wait_for_pleg_mode(&self, mode: &str) -> Result<()> {
        self.wait_for_metric("plegwatch_pleg_mode", &[("mode", mode)], |seen| seen == 1.0).map(drop)
    }

    /// Waits until each of these layers has this many lag samples, and fails if one has more.
    pub fn expect_lag_samples(&self, layers: &[&str], transition: &str, expected: u32) -> Result<()> {
        let expected = f64::from(expected);
        for layer in layers {
            let labels = [("layer", *layer), ("transition", transition)];
            let count = self.wait_for_metric("plegwatch_lag_seconds_count", &labels, |count| count >= expected)?;
            ensure!(count == expected, "expected {expected} samples of {labels:?}, and got {count}");
        }
        Ok(())
    }

    /// Waits until no layer is behind the kernel, after which none can go stale over what has happened so far.
    pub fn wait_until_settled(&self) -> Result<()> {
        for layer in LAYERS {
            self.wait_for_metric("plegwatch_oldest_pending_seconds", &[("layer", layer)], |age| age == 0.0)?;
        }
        Ok(())
    }

    /// Generic relists are a second or more apart, so they are a clock that slows with the kubelet and the agent.
    pub fn wait_for_relists(&self, more: u64) -> Result<()> {
        let labels = [("result", "succeeded")];
        let target = self.metric("plegwatch_relists_total", &labels)? + more as f64;
        self.wait_for_metric("plegwatch_relists_total", &labels, |relists| relists >= target).map(drop)
    }

    /// Long enough for whatever is wrong now to be called stale. It needs the Generic PLEG.
    pub fn outlast_stale_after(&self) -> Result<()> {
        self.wait_for_relists(self.stale_after.as_secs() + RELISTS_TO_CONFIRM)
    }

    /// Long enough for a resync loop that begins now to be found. It needs the Generic PLEG.
    pub fn outlast_resync_loop(&self) -> Result<()> {
        self.wait_for_relists(RELISTS_IN_A_RESYNC_LOOP.max(self.stale_after.as_secs() + RELISTS_IN_TWO_TICKS))
    }
}
