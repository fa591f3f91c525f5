//! The agent's end of the command socket.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt as _, FileTypeExt as _, PermissionsExt as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use plegwatch_engine::Kind;
use serde::Serialize;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time,
};

use super::{RETRY, bind_patiently};
use crate::{
    control::{DEADLINE, Findings, Request},
    run::Agent,
};

const MAX_CLIENTS: usize = 8;
const MAX_REQUEST_BYTES: u64 = 4096;

/// Takes its file with it, and its folder if it made that.
struct Socket {
    listener: UnixListener,
    path: PathBuf,
    made_folder: Option<PathBuf>,
}

impl Socket {
    async fn bind(path: &Path) -> io::Result<Self> {
        let made_folder = path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        if let Some(folder) = made_folder {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        if is_socket && UnixStream::connect(path).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        let socket =
            Self { listener: UnixListener::bind(path)?, path: path.into(), made_folder: made_folder.map(Into::into) };
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(socket)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        if let Some(folder) = &self.made_folder {
            _ = fs::remove_dir(folder);
        }
    }
}

pub async fn serve(agent: &Arc<Agent>, path: &Path) {
    let complaint = |error: &_| {
        format!(
            "cannot take commands on {}: {error}. Choose another path with --socket; trying again until then",
            path.display()
        )
    };
    let socket = bind_patiently(async || Socket::bind(path).await, complaint).await;
    let mut clients = JoinSet::new();
    loop {
        if clients.len() == MAX_CLIENTS {
            clients.join_next().await;
        }
        match socket.listener.accept().await {
            Ok((stream, _)) => drop(clients.spawn(time::timeout(DEADLINE, converse(Arc::clone(agent), stream)))),
            Err(_) => time::sleep(RETRY).await,
        }
    }
}

async fn converse(agent: Arc<Agent>, mut stream: UnixStream) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).read_until(b'\n', &mut line).await?;
    // The file's mode keeps others out too, but not between the bind and the chmod, nor once someone has loosened it.
    let uid = stream.peer_cred()?.uid();
    let reply = if uid != 0 && uid != rustix::process::geteuid().as_raw() {
        refusal("the agent answers only root")
    } else {
        serde_json::from_slice(&line).map_or_else(
            |_| refusal("the agent does not know this command: use the binary that it runs"),
            |request| answer(&agent, &request),
        )
    };
    stream.write_all(&reply?).await
}

fn answer(agent: &Agent, request: &Request) -> io::Result<Vec<u8>> {
    let engine = agent.engine.lock();
    match request {
        Request::Findings => reply(Findings {
            findings: engine.findings().into_iter().cloned().collect(),
            blind: Kind::ALL.iter().copied().filter(|kind| !engine.supports(*kind)).collect(),
        }),
    }
}

fn reply(value: impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Ok::<_, ()>(value))?)
}

fn refusal(reason: &str) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Err::<(), _>(reason))?)
}
