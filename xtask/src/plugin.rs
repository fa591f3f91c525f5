//! The plugin's archives, and the krew manifest that names them.
//! <https://krew.sigs.k8s.io/docs/developer-guide/plugin-manifest/>

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{command, folders};

const PROGRAM: &str = "kubectl-plegwatch";
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

const HEAD: &str = "\
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: plegwatch
spec:
  shortDescription: Say what is wrong with a pod or a node, and why
  description: |
    Asks the plegwatch agents, which compare the kernel's account of each
    container with the runtime's, the kubelet's and the API's. It says what a
    pod waits for and why it ended, for deleted pods too, and answers while a
    node's runtime or kubelet hangs.
  caveats: |
    It needs plegwatch's chart in the cluster, and the chart's two reader roles.
";

#[derive(clap::Args)]
pub struct Options {
    /// Where the archives will be published, without their names
    #[arg(long, value_parser = address)]
    pub url: String,
    /// Binaries that were built elsewhere, such as darwin/arm64=PATH [default: build this machine's]
    #[arg(value_name = "OS/ARCH=PATH", value_parser = binary)]
    pub binaries: Vec<Binary>,
}

/// The platform is named as Go names it.
#[derive(Clone)]
pub struct Binary {
    pub os: String,
    pub arch: String,
    pub path: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let mut binaries = options.binaries.clone();
    if binaries.is_empty() {
        let arch = if env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" };
        binaries.push(Binary { os: "linux".into(), arch: arch.into(), path: release()? });
    }
    println!("{}", pack(&binaries, &options.url, &folders::target().join("krew"))?.display());
    Ok(())
}

/// Static, so that it runs on any distribution.
pub fn release() -> Result<PathBuf> {
    let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
    cargo.current_dir(folders::workspace()).args([
        "rustc",
        "--locked",
        "--release",
        "--package",
        PROGRAM,
        "--bin",
        PROGRAM,
    ]);
    command::run(cargo.args(["--", "-Ctarget-feature=+crt-static"]))?;
    Ok(folders::target().join("release").join(PROGRAM))
}

/// Returns the manifest's path.
pub fn pack(binaries: &[Binary], url: &str, folder: &Path) -> Result<PathBuf> {
    let mut manifest = format!("{HEAD}  version: {VERSION}\n  platforms:\n");
    for Binary { os, arch, path } in binaries {
        let name = format!("{PROGRAM}-{VERSION}-{os}-{arch}.tar.gz");
        ensure!(!manifest.contains(&name), "{os}/{arch} is given twice");
        let program = format!("{PROGRAM}{}", if os == "windows" { ".exe" } else { "" });
        let contents = folder.join(format!("{os}-{arch}"));
        fs::create_dir_all(&contents)?;
        fs::copy(path, contents.join(&program)).with_context(|| format!("cannot read {}", path.display()))?;
        fs::copy(folders::workspace().join("LICENSE"), contents.join("LICENSE"))?;

        let mut tar = Command::new("tar");
        tar.args([
            "--create",
            "--gzip",
            "--mtime=@0",
            "--owner=0",
            "--group=0",
            "--numeric-owner",
            "--mode=755",
            "--file",
        ]);
        command::run(tar.arg(folder.join(&name)).arg("--directory").arg(&contents).args([&program, "LICENSE"]))?;
        fs::remove_dir_all(&contents)?;
        let sum = command::output(Command::new("sha256sum").arg(&name).current_dir(folder))?;
        manifest += &format!(
            "    - selector:\n        matchLabels: {{os: {os}, arch: {arch}}}\n      uri: {}\n      sha256: \"{sum:.64}\"\n      bin: {program}\n",
            serde_json::json!(format!("{url}/{name}"))
        );
    }
    let path = folder.join("plegwatch.yaml");
    fs::write(&path, manifest)?;
    Ok(path)
}

fn address(text: &str) -> Result<String, String> {
    let is_web = text.starts_with("https://") || text.starts_with("http://");
    is_web
        .then(|| text.trim_end_matches('/').to_owned())
        .ok_or_else(|| "krew downloads only from https:// or http://".into())
}

fn binary(text: &str) -> Result<Binary, String> {
    match text.split_once('=').and_then(|(platform, path)| Some((platform.split_once('/')?, path))) {
        Some(((os @ ("linux" | "darwin" | "windows"), arch @ ("amd64" | "arm64")), path)) => {
            Ok(Binary { os: os.into(), arch: arch.into(), path: path.into() })
        }
        _ => Err("write linux, darwin or windows, then /amd64 or /arm64, then =PATH".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_manifest_names_each_archive_with_its_checksum_and_its_program() {
        let folder = tempfile::tempdir().unwrap();
        let binaries = ["darwin/arm64", "windows/amd64"].map(|platform| {
            let path = folder.path().join(platform.replace('/', "."));
            fs::write(&path, platform).unwrap();
            binary(&format!("{platform}={}", path.display())).unwrap()
        });
        let manifest = pack(&binaries, &address("https://downloads.invalid/a: b/").unwrap(), folder.path()).unwrap();
        let manifest: Value = serde_saphyr::from_str(&fs::read_to_string(manifest).unwrap()).unwrap();
        assert_eq!(manifest["spec"]["version"], VERSION);

        let expected = [("darwin", "arm64", "kubectl-plegwatch"), ("windows", "amd64", "kubectl-plegwatch.exe")];
        for (index, (os, arch, program)) in expected.into_iter().enumerate() {
            let platform = &manifest["spec"]["platforms"][index];
            assert_eq!(platform["selector"], json!({ "matchLabels": { "os": os, "arch": arch } }));
            assert_eq!(platform["bin"], program);
            let name = platform["uri"].as_str().unwrap().strip_prefix("https://downloads.invalid/a: b/").unwrap();
            let output = |words: &[&str]| {
                command::output(Command::new(words[0]).args(&words[1..]).current_dir(&folder)).unwrap()
            };
            assert_eq!(output(&["sha256sum", name]), format!("{}  {name}", platform["sha256"].as_str().unwrap()));
            assert_eq!(output(&["tar", "-xOf", name, program]), format!("{os}/{arch}"));
        }
    }
}
