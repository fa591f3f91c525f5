//! The generated files of deploy/: what the chart takes from the code, and the plain manifest that Helm renders.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::folders::File;
use crate::{command, folders, image};

pub const CHART: &str = "deploy/helm/plegwatch";
/// Helm needs its namespace before it installs, and cannot label one.
pub const NAMESPACE: &str = "deploy/namespace.yaml";

/// A chart can read only the files in its own folder, so it gets copies.
pub fn chart() -> Result<Vec<File>> {
    let (version, description) = (env!("CARGO_PKG_VERSION"), "Finds the containers that Kubernetes is wrong about");
    let metadata = format!(
        "# Written by `cargo xtask generate`.\napiVersion: v2\nname: plegwatch\ndescription: {description}\n\
         version: {version}\nappVersion: \"{version}\"\n"
    );
    let mut files = vec![("Chart.yaml".to_owned(), metadata)];
    // Templates cannot read values.yaml, and `helm upgrade --reuse-values` does not apply it.
    let values = fs::read_to_string(folders::workspace().join(CHART).join("values.yaml"))?;
    files.push(("files/defaults.yaml".to_owned(), format!("# Copied by `cargo xtask generate`.\n{values}")));
    let shipped = plegwatch_dashboards::files().into_iter().filter(|(name, _)| !name.contains(".test."));
    files.extend(shipped.map(|(name, text)| (format!("files/{name}"), text)));
    Ok(files.into_iter().map(|(name, text)| (Path::new(CHART).join(name), text)).collect())
}

pub fn manifest() -> Result<Vec<File>> {
    let repository = image::REPOSITORY;
    let mut helm = Command::new(testbed::programs::helm()?);
    helm.args(["template", "plegwatch", CHART, "--namespace=plegwatch"]).current_dir(folders::workspace());
    // The first with every API that the chart uses.
    helm.arg("--kube-version=1.30.0");
    let namespace = fs::read_to_string(folders::workspace().join(NAMESPACE))?;
    let rendered = command::output(helm.arg(format!("--set=image.repository={repository}")))?;
    let text = format!(
        "# Written by `cargo xtask generate` from {CHART}.\n\
         # No image is published. Load the one that `cargo xtask image` builds into your nodes,\n\
         # or push it and replace {repository} below: see docs/install.md.\n---\n{namespace}{rendered}\n"
    );
    Ok(vec![("deploy/plegwatch.yaml".into(), text)])
}
