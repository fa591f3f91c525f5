//! `helm template`, and the objects that it prints.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use testbed::{folders, programs};

pub fn chart() -> PathBuf {
    folders::checkout().join("deploy/helm/plegwatch")
}

#[derive(Debug, PartialEq)]
pub struct Release {
    pub objects: Vec<Value>,
}

impl Release {
    pub fn with(flags: &[&str]) -> Result<Self> {
        Self::of(&chart(), flags)
    }

    pub fn of(chart: &Path, flags: &[&str]) -> Result<Self> {
        let mut helm = Command::new(programs::helm()?);
        helm.args(["template", "plegwatch", "--namespace=plegwatch", "--set=image.repository=localhost/plegwatch"]);
        let output = helm.arg(chart).args(flags).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(Self { objects: serde_saphyr::from_multiple(&String::from_utf8(output.stdout)?)? })
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|object| object["kind"] == kind).collect()
    }

    pub fn get(&self, kind: &str, name: &str) -> Result<&Value> {
        let found = self.all(kind).into_iter().find(|object| object["metadata"]["name"] == name);
        found.with_context(|| format!("there is no {kind} {name}"))
    }

    pub fn pod(&self) -> Result<&Value> {
        Ok(&self.get("DaemonSet", "plegwatch")?["spec"]["template"])
    }

    pub fn container(&self) -> Result<&Value> {
        Ok(&self.pod()?["spec"]["containers"][0])
    }

    pub fn variable(&self, name: &str) -> Result<Option<&str>> {
        let found = items(&self.container()?["env"]).iter().find(|variable| variable["name"] == name);
        Ok(found.and_then(|variable| variable["value"].as_str()))
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Helm fails, and its message has all of these words.
pub fn ensure_refused(flag: &str, words: &[&str]) -> Result<()> {
    let Err(error) = Release::with(&[flag]) else { bail!("{flag} is accepted") };
    ensure!(words.iter().all(|word| error.to_string().contains(word)), "for {flag}, Helm says: {error}");
    Ok(())
}
