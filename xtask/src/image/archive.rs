//! Writes an OCI archive whose bytes depend only on the program in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::command;

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const BLOBS: &str = "blobs/sha256";

/// Returns the digest of the image's manifest.
pub fn write(program: &Path, repository: &str, tag: &str, archive: &Path) -> Result<String> {
    let layout = Layout::create(archive.with_extension("layout"))?;
    let layer = layout.add("layer.v1.tar", |draft| tar(&program.with_file_name(""), &["plegwatch"], "755", draft))?;
    let config = layout.add_json(
        "config.v1+json",
        json!({
            "architecture": ARCHITECTURE,
            "os": "linux",
            // The PATH is for `kubectl exec … -- plegwatch`.
            "config": { "Entrypoint": ["/plegwatch"], "Cmd": ["run"], "Env": ["PATH=/"] },
            "rootfs": { "type": "layers", "diff_ids": [layer.digest()] },
        }),
    )?;
    let manifest = layout.add_json(
        "manifest.v1+json",
        json!({
            "schemaVersion": 2,
            "mediaType": media_type("manifest.v1+json"),
            "config": config.descriptor(),
            "layers": [layer.descriptor()],
        }),
    )?;

    let name = format!("{repository}:{tag}");
    let mut entry = manifest.descriptor();
    entry["annotations"] = json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": tag });
    let files = [
        ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
        ("index.json", json!({ "schemaVersion": 2, "mediaType": media_type("index.v1+json"), "manifests": [entry] })),
        // Docker's own index, for the tools that read no other.
        ("manifest.json", json!([{ "Config": config.path(), "RepoTags": [name], "Layers": [layer.path()] }])),
    ];
    let mut members = vec!["blobs"];
    for (file, content) in files {
        write_json(&layout.folder.join(file), content)?;
        members.push(file);
    }
    tar(&layout.folder, &members, "a=rX,u+w", archive)?;
    Ok(manifest.digest())
}

struct Blob {
    kind: &'static str,
    sha256: String,
    size: u64,
}

impl Blob {
    fn digest(&self) -> String {
        format!("sha256:{}", self.sha256)
    }

    fn path(&self) -> String {
        format!("{BLOBS}/{}", self.sha256)
    }

    fn descriptor(&self) -> Value {
        json!({ "mediaType": media_type(self.kind), "digest": self.digest(), "size": self.size })
    }
}

/// The archive's contents, in a folder that goes with it.
struct Layout {
    folder: PathBuf,
}

impl Layout {
    fn create(folder: PathBuf) -> Result<Self> {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join(BLOBS)).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { folder })
    }

    fn add(&self, kind: &'static str, write: impl FnOnce(&Path) -> Result<()>) -> Result<Blob> {
        let draft = self.folder.join("draft");
        write(&draft)?;
        let printed = command::output(Command::new("sha256sum").arg("draft").current_dir(&self.folder))?;
        let (sha256, _) = printed.split_once(' ').context("sha256sum printed no sum")?;
        let blob = Blob { kind, sha256: sha256.to_owned(), size: draft.metadata()?.len() };
        fs::rename(draft, self.folder.join(blob.path()))?;
        Ok(blob)
    }

    fn add_json(&self, kind: &'static str, content: Value) -> Result<Blob> {
        self.add(kind, |draft| write_json(draft, content))
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn write_json(path: &Path, mut content: Value) -> Result<()> {
    content.sort_all_objects();
    fs::write(path, content.to_string()).with_context(|| format!("cannot write {}", path.display()))
}

/// Leaves out the order, the times, the owner and the umask of this machine.
fn tar(folder: &Path, members: &[&str], mode: &str, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args(["--create", "--format=ustar", "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"]);
    command::run(tar.args(["--mode", mode, "--file"]).arg(archive).arg("--directory").arg(folder).args(members))
}

#[cfg(test)]
mod tests {
    use std::fs::{File, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;

    fn pack(content: &str, mode: u32, modified: SystemTime) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let (program, archive) = (folder.path().join("plegwatch"), folder.path().join("image.tar"));
        fs::write(&program, content).unwrap();
        fs::set_permissions(&program, Permissions::from_mode(mode)).unwrap();
        File::open(&program).unwrap().set_modified(modified).unwrap();
        write(&program, "localhost/plegwatch", "1", &archive).unwrap();
        fs::read(archive).unwrap()
    }

    #[test]
    fn only_the_bytes_of_the_program_decide_those_of_the_archive() {
        let (now, earlier) = (SystemTime::now(), SystemTime::now() - Duration::from_secs(3600));
        assert!(pack("one", 0o755, now) == pack("one", 0o700, earlier));
        assert!(pack("one", 0o755, now) != pack("two", 0o755, now));
    }
}
