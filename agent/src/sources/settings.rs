//! The kubelet's settings, layered as it layers them: its file, then its drop-in folder, then its flags.

mod args_file;

use std::{
    collections::BTreeMap,
    fs,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow, ensure};
use plegwatch_engine::Pid;
use rustix::fs::OFlags;
use serde::Deserialize;

use super::rootfs::{open_folder, open_in, path_of, read_small, root_of};

const MAX_DROP_IN_DEPTH: usize = 8;

/// A setting is `None` where the kubelet leaves it to a default that differs between distributions, or hides it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub cri_endpoint: Option<String>,
    pub root_dir: PathBuf,
    pub node_name: Option<String>,
    /// A cloud provider may give the node another name.
    pub has_cloud_provider: bool,
    pub cgroup_root: Option<String>,
    pub static_pod_path: Option<PathBuf>,
    pub evented_pleg: Option<bool>,
    /// What could not be read, for the operator.
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    kind: Option<String>,
    container_runtime_endpoint: Option<String>,
    cgroup_root: Option<String>,
    static_pod_path: Option<PathBuf>,
    feature_gates: Option<BTreeMap<String, bool>>,
}

/// The kubelet's view of the file system.
struct View {
    root: OwnedFd,
    working_folder: PathBuf,
}

impl Settings {
    pub fn of(pid: Pid) -> Self {
        let command_line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let arguments: Vec<_> = command_line.split(|byte| *byte == 0).map(String::from_utf8_lossy).collect();
        let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        let working_folder = fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_else(|_| "/".into());
        match open_folder(&root_of(pid)) {
            Ok(root) => {
                let variables = || fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
                Self::of_program(&arguments, variables, &View { root, working_folder })
            }
            Err(error) => {
                Self { problems: vec![format!("cannot read the kubelet's files: {error}")], ..Self::default() }
            }
        }
    }

    /// MicroK8s runs the kubelet inside `kubelite`, with its flags in a file.
    fn of_program(arguments: &[&str], variables: impl FnOnce() -> Vec<u8>, view: &View) -> Self {
        let Some(file) = flag_values(arguments, "kubelet-args-file").pop() else { return Self::read(arguments, view) };
        match view.bytes(Path::new(file)) {
            Ok(text) => {
                let flags = args_file::parse(&String::from_utf8_lossy(&text), &String::from_utf8_lossy(&variables()));
                Self::read(&["kubelet"].into_iter().chain(flags.iter().map(String::as_str)).collect::<Vec<_>>(), view)
            }
            Err(error) => Self {
                problems: vec![format!("cannot read the kubelet's flags in {file}: {error:#}")],
                ..Self::read(&[], view)
            },
        }
    }

    fn read(arguments: &[&str], view: &View) -> Self {
        let last = |name| flag_values(arguments, name).pop().filter(|value| !value.is_empty());
        let root_dir = view.working_folder.join(last("root-dir").unwrap_or("/var/lib/kubelet"));
        let mut settings = Self { root_dir, ..Self::default() };
        let mut gates = BTreeMap::new();
        let drop_ins = last("config-dir").map(|folder| view.drop_ins(Path::new(folder), MAX_DROP_IN_DEPTH));
        for file in last("config").map(PathBuf::from).into_iter().chain(drop_ins.into_iter().flatten()) {
            match view.document(&file) {
                Ok(document) => {
                    settings.cri_endpoint = document.container_runtime_endpoint.or(settings.cri_endpoint);
                    settings.cgroup_root = document.cgroup_root.or(settings.cgroup_root);
                    // A relative one starts at the file that gives it.
                    let manifests = document.static_pod_path.filter(|path| path != Path::new(""));
                    let manifests = manifests.map(|path| view.working_folder.join(file.with_file_name(path)));
                    settings.static_pod_path = manifests.or(settings.static_pod_path);
                    gates.extend(document.feature_gates.unwrap_or_default());
                }
                Err(error) => settings.problems.push(format!(
                    "cannot read the kubelet's configuration {}: {error:#}. If it names the CRI socket, pass that as --cri-socket",
                    file.display()
                )),
            }
        }
        let pairs = flag_values(arguments, "feature-gates").into_iter().flat_map(|list| list.split(','));
        for (gate, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            gates.insert(gate.trim().to_owned(), matches!(value.trim(), "1" | "t" | "T" | "true" | "True" | "TRUE"));
        }
        let own = |name| last(name).map(str::to_owned);
        settings.cri_endpoint =
            own("container-runtime-endpoint").or(settings.cri_endpoint).filter(|endpoint| !endpoint.is_empty());
        settings.cgroup_root = own("cgroup-root").or(settings.cgroup_root);
        let manifests = last("pod-manifest-path").map(|path| view.working_folder.join(path));
        settings.static_pod_path = manifests.or(settings.static_pod_path);
        settings.node_name = last("hostname-override").map(|name| name.trim().to_lowercase());
        settings.has_cloud_provider = last("cloud-provider").is_some();
        settings.evented_pleg = gates.get("EventedPLEG").or(gates.get("AllAlpha").filter(|all| **all)).copied();
        // Only a kubelet that takes its own flags, and whose files were all read, is known to be at its defaults.
        if settings.problems.is_empty() && arguments.first().is_some_and(|program| program.ends_with("kubelet")) {
            settings.cgroup_root.get_or_insert_default();
            settings.evented_pleg.get_or_insert(false);
        }
        settings
    }
}

/// Every value of a flag, as `--name=value` or `--name value`. The kubelet takes `_` for `-`.
fn flag_values<'a>(arguments: &[&'a str], name: &str) -> Vec<&'a str> {
    let value = |(index, argument): (usize, &&'a str)| {
        let flag = argument.strip_prefix("--")?;
        let (found, value) =
            flag.split_once('=').map_or((flag, arguments.get(index + 1).copied()), |(flag, value)| (flag, Some(value)));
        value.filter(|_| found.replace('_', "-") == name)
    };
    arguments.iter().enumerate().filter_map(value).collect()
}

impl View {
    fn open(&self, path: &Path, flags: OFlags) -> std::io::Result<OwnedFd> {
        open_in(&self.root, &self.working_folder.join(path), flags)
    }

    /// The `.conf` files in and below a folder, in the order in which the kubelet applies them.
    fn drop_ins(&self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        let Some(opened) = self.open(folder, OFlags::DIRECTORY).ok().filter(|_| depth > 0) else { return Vec::new() };
        let mut entries: Vec<_> = fs::read_dir(path_of(&opened)).into_iter().flatten().flatten().collect();
        entries.sort_by_key(fs::DirEntry::file_name);
        let expand = |entry: fs::DirEntry| match folder.join(entry.file_name()) {
            path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => self.drop_ins(&path, depth - 1),
            path if path.extension().is_some_and(|extension| extension == "conf") => vec![path],
            _ => Vec::new(),
        };
        entries.into_iter().flat_map(expand).collect()
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        read_small(self.open(path, OFlags::PATH)?)
    }

    fn document(&self, path: &Path) -> Result<Document> {
        let bytes = self.bytes(path)?;
        // JSON is YAML too. The parser's error quotes the file, which may hold credentials, so only its line is passed on.
        let document: Option<Result<Document, _>> = serde_saphyr::read(&mut bytes.as_slice()).next();
        let document =
            document.context("it is empty")?.map_err(|error: serde_saphyr::Error| match error.location() {
                Some(location) => anyhow!("it is not valid YAML or JSON at line {}", location.line()),
                None => anyhow!("it is not valid YAML or JSON"),
            })?;
        ensure!(document.kind.as_deref() == Some("KubeletConfiguration"), "its kind is not KubeletConfiguration");
        Ok(document)
    }
}

#[cfg(test)]
mod tests;
