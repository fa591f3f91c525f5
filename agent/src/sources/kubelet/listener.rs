//! The proof that a process is running a kubelet, and does not merely hold its code: it listens on the podresources
//! socket. That is read from `/proc`, so it holds for a kubelet that is stopped, hides its arguments or cannot be probed.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use plegwatch_engine::Pid;

/// `__SO_ACCEPTCON`
const LISTENING: &[u8] = b"00010000";

/// The `--root-dir` of the kubelet that it runs.
pub fn root_dir_served_by(pid: Pid) -> Option<PathBuf> {
    let mut listeners = listeners(BufReader::new(File::open(format!("/proc/{pid}/net/unix")).ok()?));
    let open_files = (!listeners.is_empty()).then(|| fs::read_dir(format!("/proc/{pid}/fd")))?.ok()?;
    open_files.flatten().find_map(|file| listeners.remove(&fs::read_link(file.path()).ok()?))
}

/// The root folders, by what a descriptor of their socket links to. The table has the temporary name under which the
/// kubelet bound it: `CreateListener` in <https://github.com/kubernetes/cri-client/blob/v0.34.3/pkg/util/util_unix.go>
fn listeners(table: impl BufRead) -> BTreeMap<PathBuf, PathBuf> {
    let listener = |line: Vec<u8>| {
        line.split(|byte| *byte == b' ').nth(3).filter(|flags| *flags == LISTENING)?;
        let line = String::from_utf8(line).ok()?;
        let (columns, path) = line.split_at(line.find('/')?);
        let folder = Path::new(path).parent().filter(|folder| folder.ends_with("pod-resources"))?;
        Some((format!("socket:[{}]", columns.split_whitespace().nth(6)?).into(), folder.parent()?.to_owned()))
    };
    table.split(b'\n').map_while(Result::ok).filter_map(listener).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn only_the_process_that_listens_in_a_pod_resources_folder_is_proven() {
        let (folder, own) = (tempfile::tempdir().unwrap(), Pid(std::process::id()));
        let root = folder.path().join("a root");
        fs::create_dir_all(root.join("pod-resources")).unwrap();
        let _other = UnixListener::bind(root.join("kubelet.sock")).unwrap();
        assert_eq!(root_dir_served_by(own), None);

        let socket = root.join("pod-resources/271828");
        let listener = UnixListener::bind(&socket).unwrap();
        assert_eq!(root_dir_served_by(own), Some(root));
        assert_eq!(root_dir_served_by(Pid(std::os::unix::process::parent_id())), None);

        let _connection = (UnixStream::connect(&socket).unwrap(), listener.accept().unwrap());
        drop(listener);
        assert_eq!(root_dir_served_by(own), None);
    }
}
