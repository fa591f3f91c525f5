//! Writes a container image of one layer, as an OCI archive whose bytes depend only on what is in it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::Cpu;

/// A tar file that has neither the times, the owners nor the umask of this machine.
pub struct Files(Builder<Vec<u8>>);

impl Default for Files {
    fn default() -> Self {
        Self(Builder::new(Vec::new()))
    }
}

impl Files {
    pub fn folder(&mut self, path: &str) -> Result<()> {
        Ok(self.0.append_data(&mut header(EntryType::Directory, 0o755, 0), path, &[][..])?)
    }

    pub fn program(&mut self, path: &str, source: &Path) -> Result<()> {
        let bytes = fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        self.file(path, 0o755, &bytes)
    }

    pub fn file(&mut self, path: &str, mode: u32, bytes: &[u8]) -> Result<()> {
        Ok(self.0.append_data(&mut header(EntryType::Regular, mode, bytes.len()), path, bytes)?)
    }

    pub fn link(&mut self, path: &str, target: &str) -> Result<()> {
        Ok(self.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.0.into_inner()?)
    }

    /// Returns its descriptor.
    fn blob(&mut self, kind: &str, bytes: &[u8]) -> Result<Value> {
        let descriptor = json!({ "mediaType": media_type(kind), "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len() });
        self.file(&blob_path(&descriptor), 0o644, bytes)?;
        Ok(descriptor)
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// The image for one CPU.
pub struct Image {
    pub cpu: Cpu,
    pub files: Files,
    /// Its entrypoint, command and environment.
    pub config: Value,
}

/// `name` is `REPOSITORY:TAG`, and stands for an index if there are several images. Returns its digest.
pub fn write(name: &str, images: Vec<Image>, path: &Path) -> Result<String> {
    let mut archive = Files::default();
    let (mut manifests, mut for_docker) = (Vec::new(), Vec::new());
    archive.folder("blobs")?;
    archive.folder("blobs/sha256")?;
    for Image { cpu, files, config } in images {
        let architecture = cpu.name();
        let layer = archive.blob("layer.v1.tar", &files.finish()?)?;
        let rootfs = json!({ "type": "layers", "diff_ids": [layer["digest"]] });
        let config = json!({ "architecture": architecture, "os": "linux", "config": config, "rootfs": rootfs });
        let config = archive.blob("config.v1+json", &encoded(config))?;
        for_docker.push(json!({ "Config": blob_path(&config), "RepoTags": [name], "Layers": [blob_path(&layer)] }));
        let kind = "manifest.v1+json";
        let manifest =
            json!({ "schemaVersion": 2, "mediaType": media_type(kind), "config": config, "layers": [layer] });
        let mut manifest = archive.blob(kind, &encoded(manifest))?;
        manifest["platform"] = json!({ "architecture": architecture, "os": "linux" });
        manifests.push(manifest);
    }
    let mut named = if let [only] = &manifests[..] {
        // Docker's own index, for the tools that read no other. It cannot give one name to several images.
        archive.file("manifest.json", 0o644, &encoded(for_docker.into()))?;
        only.clone()
    } else {
        archive.blob("index.v1+json", &index(&manifests))?
    };
    let (_, tag) = name.rsplit_once(':').with_context(|| format!("{name} has no tag"))?;
    named["annotations"] = json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": tag });
    let digest = named["digest"].as_str().unwrap_or_default().to_owned();
    archive.file("index.json", 0o644, &index(&[named]))?;
    archive.file("oci-layout", 0o644, &encoded(json!({ "imageLayoutVersion": "1.0.0" })))?;
    fs::write(path, archive.finish()?).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(digest)
}

pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn index(manifests: &[Value]) -> Vec<u8> {
    encoded(json!({ "schemaVersion": 2, "mediaType": media_type("index.v1+json"), "manifests": manifests }))
}

fn blob_path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

/// The order must not depend on which of serde_json's features the build has.
fn encoded(mut document: Value) -> Vec<u8> {
    document.sort_all_objects();
    document.to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs::{File, Permissions};
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;

    /// Each image holds one program, whose content is the name of its CPU.
    fn pack(cpus: &[Cpu], mode: u32, modified: SystemTime) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let (program, archive) = (folder.path().join("program"), folder.path().join("image.tar"));
        let images = cpus.iter().map(|&cpu| {
            fs::write(&program, cpu.name()).unwrap();
            fs::set_permissions(&program, Permissions::from_mode(mode)).unwrap();
            File::open(&program).unwrap().set_modified(modified).unwrap();
            let mut files = Files::default();
            files.program("program", &program).unwrap();
            Image { cpu, files, config: json!({}) }
        });
        write("localhost:5000/plegwatch:1", images.collect(), &archive).unwrap();
        fs::read(archive).unwrap()
    }

    fn unpack(archive: &[u8]) -> BTreeMap<String, Vec<u8>> {
        let read = |mut entry: tar::Entry<'_, _>| {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).unwrap();
            (entry.path().unwrap().display().to_string(), bytes)
        };
        tar::Archive::new(archive).entries().unwrap().map(|entry| read(entry.unwrap())).collect()
    }

    #[test]
    fn only_the_bytes_of_the_program_decide_those_of_the_archive() {
        let (now, earlier) = (SystemTime::now(), SystemTime::now() - Duration::from_secs(3600));
        assert!(pack(&[Cpu::Amd64], 0o755, now) == pack(&[Cpu::Amd64], 0o700, earlier));
        assert!(pack(&[Cpu::Amd64], 0o755, now) != pack(&[Cpu::Arm64], 0o755, now));
    }

    #[test]
    fn one_tag_leads_to_each_cpus_own_program() {
        let files = unpack(&pack(&Cpu::ALL, 0o755, SystemTime::now()));
        let document = |path: &str| serde_json::from_slice::<Value>(&files[path]).unwrap();
        let named = &document("index.json")["manifests"][0];
        assert_eq!(named["annotations"]["org.opencontainers.image.ref.name"], "1");
        for (place, architecture) in ["amd64", "arm64"].into_iter().enumerate() {
            let entry = &document(&blob_path(named))["manifests"][place];
            assert_eq!(entry["platform"]["architecture"], architecture);
            let layer = &files[&blob_path(&document(&blob_path(entry))["layers"][0])];
            assert_eq!(unpack(layer)["program"], architecture.as_bytes());
        }
    }
}
