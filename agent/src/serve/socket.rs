//! The agent's end of the command socket.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt as _, FileTypeExt as _, PermissionsExt as _},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use plegwatch_wire::{Code, Refusal, Request};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time,
};

use super::{RETRY, bind_patiently, replies::Replies};
use crate::state::Agent;

const MAX_CLIENTS: usize = 8;
const MAX_REQUEST_BYTES: u64 = 4096;
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);

/// Takes its file with it, and its folder if that is its own and empty.
struct Socket {
    listener: UnixListener,
    path: PathBuf,
    own_folder: Option<PathBuf>,
}

impl Socket {
    async fn bind(path: &Path) -> io::Result<Self> {
        let own_folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        // A folder of the agent's name was made by an earlier agent, which was killed.
        let own_folder = own_folder.filter(|folder| !folder.exists() || folder.ends_with("plegwatch"));
        if let Some(folder) = own_folder {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        if is_socket && UnixStream::connect(path).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        let socket =
            Self { listener: UnixListener::bind(path)?, path: path.into(), own_folder: own_folder.map(Into::into) };
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(socket)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        if let Some(folder) = &self.own_folder {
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
    let (mut clients, replies) = (JoinSet::new(), Arc::new(Replies::new(agent)));
    loop {
        if clients.len() == MAX_CLIENTS {
            clients.join_next().await;
        }
        match socket.listener.accept().await {
            Ok((stream, _)) => drop(clients.spawn(converse(Arc::clone(&replies), stream))),
            Err(_) => time::sleep(RETRY).await,
        }
    }
}

async fn converse(replies: Arc<Replies>, mut stream: UnixStream) -> io::Result<()> {
    let request = time::timeout(REQUEST_DEADLINE, read_request(&mut stream)).await??;
    let deadline = request.as_ref().map_or(REQUEST_DEADLINE, Request::deadline);
    let answer = async {
        match async { replies.to(request?, deadline / 2).await }.await {
            Ok(mut reply) => {
                while let Some(piece) = reply.next_piece().await {
                    stream.write_all(&piece).await?;
                }
                Ok(())
            }
            Err(refusal) => stream.write_all(&refusal.encode()).await,
        }
    };
    time::timeout(deadline, answer).await?
}

async fn read_request(stream: &mut UnixStream) -> io::Result<Result<Request, Refusal>> {
    let mut line = Vec::new();
    BufReader::new((&mut *stream).take(MAX_REQUEST_BYTES)).read_until(b'\n', &mut line).await?;
    // The file's mode keeps others out too, but not between the bind and the chmod, nor once someone has loosened it.
    let uid = stream.peer_cred()?.uid();
    Ok(if uid != 0 && uid != rustix::process::geteuid().as_raw() {
        Err(Refusal::new(Code::Forbidden, "the agent answers only root"))
    } else if !line.ends_with(b"\n") {
        Err(Refusal::new(Code::BadRequest, "a request is one line of at most 4 KiB"))
    } else {
        Request::from_path(String::from_utf8_lossy(&line).trim())
    })
}
