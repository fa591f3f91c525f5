//! A kubelet's file, checked with no node and no privileges. It is read, and never run.

use std::{
    fs::{self, File},
    io::Read as _,
    path::Path,
};

use anyhow::{Result, bail, ensure};
use goelf::Arch;
use plegwatch_engine::Source;

use super::diagnosis::{Diagnosis, KubeletFile};
use crate::sources::kubelet::{Code, Plan};

const HEAD_BYTES: u64 = 1024;
const UNPACK: &str = "Unpack it, and name the kubelet that is inside";
const FOR_LINUX: &str = "Name the kubelet for Linux";

/// What is often taken for a kubelet: where its mark is, the mark, what it is, and the remedy.
const LOOK_ALIKES: [(usize, &[u8], &str, &str); 13] = [
    (0, b"\x1f\x8b", "compressed with gzip", UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (0, b"\xfd7zXZ", "compressed with xz", UNPACK),
    (0, b"BZh", "compressed with bzip2", UNPACK),
    (0, b"PK\x03\x04", "a zip archive", UNPACK),
    (257, b"ustar", "a tar archive", UNPACK),
    (0, b"!<arch>", "a Debian package", UNPACK),
    (0, b"\xed\xab\xee\xdb", "an RPM package", UNPACK),
    (0, b"hsqs", "a snap", UNPACK),
    (0, b"#!", "a script", "Name the program that it starts"),
    (0, b"<", "a web page or XML", "Its download probably failed"),
    (0, b"MZ", "a Windows program", FOR_LINUX),
    (0, b"\xcf\xfa\xed\xfe", "a macOS program", FOR_LINUX),
];

pub fn examine(path: &Path) -> Result<Diagnosis> {
    let mut code = read(path)?;
    ensure!(
        code.is_kubelet(),
        "it is a Go program, and holds no kubelet. These unpack theirs when they first run: k3s to \
         /var/lib/rancher/k3s/data/current/bin/k3s, RKE2 to /var/lib/rancher/rke2/bin/kubelet, and k0s to \
         /var/lib/k0s/bin/kubelet"
    );
    let plan = Plan::make(&mut code, 0, Ok(()))?;
    let cpu = match code.binary.arch() {
        Arch::Amd64 => "amd64",
        Arch::Arm64 => "arm64",
    };
    let file = KubeletFile { version: code.version(), go: code.binary.go_version().to_owned(), cpu };
    let version = file.version.as_deref().unwrap_or("of unknown version");
    let detail = format!("{} is kubelet {version} for {cpu}, built with {}", path.display(), file.go);

    let mut diagnosis = Diagnosis::default();
    diagnosis.file = Some(file);
    diagnosis.note(Source::Kubelet, Ok(detail));
    diagnosis.take_plan(&plan);
    diagnosis.judge_detectors();
    diagnosis.notes.push("Only the file was checked. On a node, `plegwatch doctor` checks the rest".to_owned());
    Ok(diagnosis)
}

fn read(path: &Path) -> Result<Code> {
    // Before it is opened, which on a pipe would wait.
    let metadata = fs::metadata(path)?;
    ensure!(!metadata.is_dir(), "it is a folder. Name the kubelet that is inside");
    ensure!(metadata.is_file(), "it is not a regular file. Save the kubelet to one first");
    ensure!(metadata.len() > 0, "it is empty. Its download probably failed");
    let (file, mut head) = (File::open(path)?, Vec::new());
    (&file).take(HEAD_BYTES).read_to_end(&mut head)?;
    let error = match Code::read(file) {
        Ok(code) => return Ok(code),
        Err(error) => error,
    };
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&head).trim_ascii_start();
    let has = |at: usize, mark: &[u8]| text.get(at..).is_some_and(|rest| rest.starts_with(mark));
    match (error.downcast_ref(), LOOK_ALIKES.iter().find(|(at, mark, ..)| has(*at, mark))) {
        (Some(goelf::Error::NotElf), Some((.., what, remedy))) => bail!("it is {what}. {remedy}"),
        (Some(goelf::Error::NotElf), None) => bail!("it is no kubelet: it is not a Linux program"),
        (Some(goelf::Error::Truncated { .. }), _) => bail!("{error}. Download or copy it again"),
        _ if head.windows(4).any(|bytes| bytes == b"UPX!") => {
            bail!("it is compressed with UPX. Unpack it with `upx -d`")
        }
        (Some(goelf::Error::NotGo), _) => bail!("it is no kubelet: it is not a Go program"),
        _ => Err(error),
    }
}
