//! `doctor --kubelet-binary FILE`, run by a user who is not root, on no node.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt as _;
use std::os::unix::process::CommandExt as _;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{Agent, Output, programs};

const NOBODY: u32 = 65_534;

struct Desk(TempDir);

impl Desk {
    fn new() -> Result<Self> {
        let desk = Self(tempfile::tempdir()?);
        fs::set_permissions(desk.0.path(), Permissions::from_mode(0o755))?;
        desk.shell(&format!("install '{}' plegwatch", Agent::program().display()))?;
        Ok(desk)
    }

    fn shell(&self, script: &str) -> Result<()> {
        let status = Command::new("sh").args(["-ec", &format!("umask 022; {script}")]).current_dir(&self.0).status()?;
        ensure!(status.success(), "{script}: {status}");
        Ok(())
    }

    fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        fs::write(self.0.path().join(name), bytes)?;
        Ok(fs::set_permissions(self.0.path().join(name), Permissions::from_mode(0o644))?)
    }

    fn doctor(&self, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new(self.0.path().join("plegwatch"));
        command.args(["doctor", "--kubelet-binary"]).args(arguments).current_dir(&self.0).env_clear();
        let output = command.uid(NOBODY).gid(NOBODY).output()?;
        let (stdout, stderr) = (output.stdout.try_into()?, output.stderr.try_into()?);
        Ok(Output { command: format!("{command:?}"), status: output.status, stdout, stderr })
    }

    /// Whether it is fit, the groups that are off, and the whole report.
    fn report(&self, kubelet: &[u8]) -> Result<(bool, Vec<String>, Value)> {
        self.save("kubelet", kubelet)?;
        let output = self.doctor(&["kubelet", "--json"])?;
        ensure!(output.stderr.is_empty(), "{}", output.stderr);
        let report: Value = serde_json::from_str(&output.stdout)?;
        let off = report["probe_groups"].as_array().into_iter().flatten().filter(|group| group["ok"] != true);
        let off = off.filter_map(|group| group["group"].as_str()).map(str::to_owned).collect();
        Ok((output.status.success(), off, report))
    }

    fn assert_refused(&self, file: &str, phrases: &[&str]) -> Result<()> {
        let Output { status, stdout, stderr, .. } = self.doctor(&[file])?;
        let says_all = phrases.iter().chain([&file]).all(|phrase| stderr.contains(phrase));
        ensure!(status.code() == Some(1) && stdout.is_empty() && says_all, "{file}: {status}: {stdout}{stderr}");
        Ok(())
    }
}

#[test]
fn a_kubelets_file_tells_what_would_work_and_one_change_turns_off_only_what_rests_on_it() -> Result<()> {
    let (desk, kubelet) = (Desk::new()?, fs::read(programs::kubelet("1.34.3")?)?);
    let lacks = |report: &Value, kind: &str| {
        let mut detectors = report["detectors"].as_array().into_iter().flatten();
        detectors.find(|detector| detector["kind"] == kind).map(|detector| detector["lacks"].clone())
    };

    let (is_fit, off, report) = desk.report(&kubelet)?;
    assert!(is_fit && off.is_empty() && report["probe_groups"][7]["group"] == "stacks", "{report:#}");
    assert_eq!([&report["file"]["version"], &report["file"]["cpu"]], ["v1.34.3", "amd64"]);
    assert!(report["detectors"].as_array().is_some_and(|all| all.iter().all(|each| each["enabled"] == true)));
    assert!(!report["notes"].to_string().contains("Evented"), "{report:#}");
    let go = report["file"]["go"].as_str().unwrap_or_default().to_owned();

    let (is_fit, off, report) = desk.report(&programs::renamed(&kubelet, "(*cache).Delete\0", "(*cache).Remove\0")?)?;
    assert!(!is_fit && off == ["cache", "syncs"], "{report:#}");
    assert_eq!(lacks(&report, "stale_cache"), Some(json!(["cache probes"])));
    assert_eq!(lacks(&report, "runtime_call_stuck"), Some(json!([])));
    let text = desk.doctor(&["kubelet"])?.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.contains("cache FAILED it has no function") && text.contains("stale_cache (no cache probes)"),
        "{text}"
    );

    let (is_fit, off, report) =
        desk.report(&programs::renamed(&kubelet, "*v1.ExecSyncRequest", "*v1.ExecOnceRequest")?)?;
    assert!(
        !is_fit && off.is_empty() && report["notes"].to_string().contains("ExecSync calls are not seen"),
        "{report:#}"
    );

    let newer = format!("go1.99{}", &go[6..]);
    desk.save("newer", &programs::renamed(&kubelet, &go, &newer)?)?;
    desk.assert_refused("newer", &[&newer, "upgrade plegwatch"])?;
    desk.save("half", &kubelet[..kubelet.len() / 2])?;
    desk.assert_refused("half", &["truncated", "again"])
}

#[test]
fn a_file_that_is_no_kubelet_is_named_for_what_it_is() -> Result<()> {
    let desk = Desk::new()?;
    desk.shell(&format!(
        "cp '{}' kubectl; printf '#!/bin/sh\\nexec kubelet\\n' >wrapper; gzip <wrapper >k.gz; tar cf k.tar wrapper; \
         echo '<?xml version=\"1.0\"?><Error/>' >download; echo hello >text; : >nothing; mkdir bin; mkfifo pipe; \
         install -m 600 wrapper private",
        programs::kubernetes("1.34.3").program("kubectl")?.display()
    ))?;
    for (file, phrase) in [
        ("kubectl", "holds no kubelet"),
        ("plegwatch", "not a Go program"),
        ("wrapper", "a script"),
        ("k.gz", "compressed with gzip. Unpack it"),
        ("k.tar", "a tar archive"),
        ("download", "download probably failed"),
        ("text", "not a Linux program"),
        ("nothing", "empty"),
        ("bin", "a folder"),
        ("pipe", "not a regular file"),
        ("private", "Permission denied"),
        ("absent", "No such file"),
    ] {
        desk.assert_refused(file, &[phrase])?;
    }
    Ok(())
}
