//! The agent's end of the command socket.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt as _, FileTypeExt as _, PermissionsExt as _},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use plegwatch_engine::PodName;
use serde::Serialize;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time,
};

use super::{RETRY, bind_patiently};
use crate::{
    clock,
    control::{DEADLINE, Explanation, Findings, Request},
    state::Agent,
};

const MAX_CLIENTS: usize = 8;
const MAX_REQUEST_BYTES: u64 = 4096;

/// A read of `/proc` can hang, and an answer without it is better than none.
const LOOK_PATIENCE: Duration = Duration::from_secs(2);
const LOOK_POLL: Duration = Duration::from_millis(5);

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
    if uid != 0 && uid != rustix::process::geteuid().as_raw() {
        return refuse(&mut stream, "the agent answers only root").await;
    }
    let node = agent.node.lock().clone();
    match serde_json::from_slice(&line) {
        Ok(Request::Findings) => {
            let findings = {
                let engine = agent.engine.lock();
                Findings {
                    findings: engine.findings().into_iter().cloned().collect(),
                    blind: engine.blind_at(clock::now()),
                }
            };
            reply(&mut stream, Ok(findings)).await
        }
        Ok(Request::Exits { pod, since }) => {
            let exits = agent.engine.lock().exits(pod.as_ref(), since, clock::now());
            reply(&mut stream, Ok(exits)).await
        }
        Ok(Request::Explain(pod)) => {
            look_closer(&agent, pod.as_ref()).await;
            let explanation = Explanation::of(&agent.engine.lock(), &node, pod.as_ref(), clock::now());
            reply(&mut stream, explanation).await
        }
        Ok(Request::Bundle) => {
            let bundle = agent.bundle(&node);
            reply(&mut stream, Ok(bundle.size())).await?;
            for chunk in bundle.into_chunks() {
                stream.write_all(&chunk).await?;
            }
            Ok(())
        }
        Err(_) => refuse(&mut stream, "the agent does not know this command: use the binary that it runs").await,
    }
}

/// The answers reach the engine as observations, so a bundle holds them too.
async fn look_closer(agent: &Agent, pod: Option<&PodName>) {
    let Some(ask) = agent.ask.get() else { return };
    let (asked, mut queries) = (clock::now(), agent.engine.lock().closer_look(pod));
    queries.retain(|query| ask(asked, query.clone()));
    while !queries.is_empty() && clock::now() - asked < LOOK_PATIENCE {
        agent.hurry.notify_one();
        time::sleep(LOOK_POLL).await;
        let engine = agent.engine.lock();
        queries.retain(|query| !engine.has_answer(query, asked));
    }
}

async fn reply(stream: &mut UnixStream, reply: Result<impl Serialize, String>) -> io::Result<()> {
    let line = serde_json::to_string(&reply)? + "\n";
    stream.write_all(line.as_bytes()).await
}

async fn refuse(stream: &mut UnixStream, reason: &str) -> io::Result<()> {
    reply(stream, Err::<(), _>(reason.to_owned())).await
}
