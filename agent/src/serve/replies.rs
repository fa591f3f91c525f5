//! Takes turns among requests, and has each answered on another thread, so that none can hold up a scrape.

use std::{
    io::{self, ErrorKind, Read},
    sync::Arc,
    time::Duration,
};

use plegwatch_answers::make::engine_name;
use plegwatch_engine::Engine;
use plegwatch_wire::{Code, PodName, Refusal, Request};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task, time,
};

use super::{answers, recall::recall};
use crate::{clock, state::Agent};

const AT_ONCE: usize = 4;
/// A replay takes a core and a second engine's memory.
const HISTORY_AT_ONCE: usize = 1;
const PIECE_BYTES: u64 = 64 << 10;

/// A read of `/proc` can hang, and an answer without it is better than none.
const LOOK_PATIENCE: Duration = Duration::from_secs(2);
/// After that, the answer says that the state folder is left out, or the question is refused.
const PAST_PATIENCE: Duration = Duration::from_secs(6);
const CATCH_UP_PATIENCE: Duration = Duration::from_millis(500);
const HURRIED_POLL: Duration = Duration::from_millis(3);

/// The port and the socket have one each, so that no remote reader can keep root waiting.
pub struct Replies {
    agent: Arc<Agent>,
    turns: Arc<Semaphore>,
    history_turns: Arc<Semaphore>,
}

/// Dropping it stops the work.
pub struct Reply {
    first: Option<Vec<u8>>,
    rest: mpsc::Receiver<Result<Vec<u8>, Refusal>>,
    /// Held until the client has taken the reply, which is in memory until then.
    _turn: Arc<OwnedSemaphorePermit>,
}

impl Replies {
    pub fn new(agent: &Arc<Agent>) -> Self {
        let turns = |count| Arc::new(Semaphore::new(count));
        Self { agent: Arc::clone(agent), turns: turns(AT_ONCE), history_turns: turns(HISTORY_AT_ONCE) }
    }

    /// Waits for a turn for no longer than `patience`.
    pub async fn to(&self, request: Request, patience: Duration) -> Result<Reply, Refusal> {
        // Early enough for the refusal to be sent.
        let deadline = time::Instant::now() + request.deadline().saturating_sub(Duration::from_secs(1));
        let turns = Arc::clone(if request.reads_history() { &self.history_turns } else { &self.turns });
        let Ok(Ok(turn)) = time::timeout(patience, turns.acquire_owned()).await else {
            return Err(Refusal::new(Code::Busy, "the agent is busy with other requests: try again"));
        };
        catch_up(&self.agent).await;
        recall(&self.agent, &request).await;
        if let Request::Explain { pod } = &request {
            look_closer(&self.agent, pod.as_ref()).await;
        }
        let advice = if request.reads_history() { "ask for less, with --since" } else { "try again" };
        let (agent, turn, (sender, mut rest)) = (Arc::clone(&self.agent), Arc::new(turn), mpsc::channel(1));
        let workers_turn = Arc::clone(&turn);
        task::spawn_blocking(move || {
            let sent = answers::to(&agent, &request, &|| !sender.is_closed()).map(|reply| send(reply, &sender));
            if let Err(refusal) = sent {
                _ = sender.blocking_send(Err(refusal));
            }
            drop(workers_turn);
        });
        let late = || Refusal::new(Code::Unavailable, format!("the agent could not answer in time: {advice}"));
        let first = time::timeout_at(deadline, rest.recv()).await.ok().flatten().ok_or_else(late)??;
        Ok(Reply { first: Some(first), rest, _turn: turn })
    }
}

impl Reply {
    pub async fn next_piece(&mut self) -> Option<Vec<u8>> {
        match self.first.take() {
            None => self.rest.recv().await?.ok(),
            first => first,
        }
    }
}

/// After an error the reply lacks its end, which the client notices.
fn send(mut reply: impl Read, sender: &mpsc::Sender<Result<Vec<u8>, Refusal>>) -> io::Result<()> {
    loop {
        let mut piece = Vec::new();
        if reply.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? == 0 {
            return Ok(());
        }
        sender.blocking_send(Ok(piece)).or(Err(ErrorKind::BrokenPipe))?;
    }
}

/// Most news waits for the driver's next turn, and a new agent is about to learn the past. An answer must lack neither.
async fn catch_up(agent: &Agent) {
    if agent.ask.get().is_some() {
        hurry_until(agent, PAST_PATIENCE, |_| !agent.is_reading_its_past()).await;
        let asked = clock::now();
        hurry_until(agent, CATCH_UP_PATIENCE, |engine| engine.now() >= asked).await;
    }
}

/// The answers reach the engine as observations, so a bundle holds them too.
async fn look_closer(agent: &Agent, pod: Option<&PodName>) {
    let Some(ask) = agent.ask.get() else { return };
    let (asked, mut queries) = (clock::now(), agent.engine.lock().closer_look(pod.map(engine_name).as_ref()));
    queries.retain(|query| ask(asked, query.clone()));
    hurry_until(agent, LOOK_PATIENCE, |engine| queries.iter().all(|query| engine.has_answer(query, asked))).await;
}

async fn hurry_until(agent: &Agent, patience: Duration, is_done: impl Fn(&Engine) -> bool) {
    let until = clock::now() + patience;
    while !is_done(&agent.engine.lock()) && clock::now() < until {
        agent.hurry.notify_one();
        time::sleep(HURRIED_POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use plegwatch_recording::Replay;
    use plegwatch_wire::Download;

    use super::*;

    #[tokio::test]
    async fn a_new_agent_answers_only_once_it_has_read_its_state_folder() {
        let agent = Arc::new(Agent::new(Duration::from_secs(60), 1 << 20));
        let archive = agent.archive.get_or_init(Arc::default);
        agent.ask.get_or_init(|| Box::new(|_, _| true));
        agent.engine.lock().advance(clock::now() + Duration::from_secs(3600));
        let replies = Replies::new(&agent);
        let opening = async {
            agent.hurry.notified().await;
            *archive.segments.lock() = Some(Vec::new());
            std::future::pending().await
        };
        let reply = tokio::select! {
            reply = replies.to(Request::Findings { all: true }, Duration::ZERO) => reply,
            never = opening => never,
        };
        let answer = String::from_utf8(reply.unwrap().next_piece().await.unwrap()).unwrap();
        assert!(answer.contains("findings") && !answer.contains("not open yet"), "{answer}");
    }

    #[test]
    fn no_list_of_open_findings_is_given_while_the_last_runs_are_to_come() {
        let agent = Agent::new(Duration::from_secs(60), 1 << 20);
        let archive = agent.archive.get_or_init(Arc::default);
        let refusal = || answers::to(&agent, &Request::Findings { all: false }, &|| true).err().map(|it| it.code);
        assert_eq!(refusal(), Some(Code::Busy));
        (*archive.segments.lock(), *archive.inheritance.lock()) = (Some(Vec::new()), Some(Default::default()));
        assert_eq!(refusal(), Some(Code::Busy));
        *archive.inheritance.lock() = None;
        assert_eq!(refusal(), None);
    }

    #[tokio::test]
    async fn a_reply_that_is_not_taken_holds_its_turn_and_a_bundle_holds_up_no_question() {
        let replies = Replies::new(&Arc::new(Agent::new(Duration::from_secs(60), 1 << 20)));
        let (bundle, long) = (Request::Bundle { pods: Vec::new(), since: None }, Duration::from_secs(60));
        let mut held = vec![replies.to(bundle.clone(), long).await.unwrap()];
        for _ in 0..AT_ONCE {
            held.push(replies.to(Request::Status, long).await.unwrap());
        }
        for request in [Request::Status, bundle.clone()] {
            let refusal = replies.to(request, Duration::ZERO).await.err();
            assert_eq!(refusal.map(|refusal| refusal.code), Some(Code::Busy));
        }

        drop(held);
        let (mut reply, mut recording) = (replies.to(bundle, long).await.unwrap(), Vec::new());
        let mut download = Download::new(&mut recording);
        while let Some(piece) = reply.next_piece().await {
            io::Write::write_all(&mut download, &piece).unwrap();
        }
        download.finish().unwrap();
        Replay::of(&recording[..]).unwrap();
    }
}
