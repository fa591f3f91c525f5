//! A read of `/proc` that does not return.

use std::{fs, sync::Arc, time::Duration};

use plegwatch_engine::{Event, Instant, KernelEvent, Source};
use plegwatch_metrics::Format;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use tokio::sync::mpsc;

use super::node::{Node, Process, id, pod};
use crate::{
    sources::{
        feed::{Feed, News},
        kernel::{Lane, Question, answer, answer_all},
    },
    state::Agent,
};

const STUCK: &str = "proc/30/stat";

/// Every inspection hangs on it, until [`release`].
fn node_with_a_stuck_process() -> (Node, Feed, mpsc::Receiver<(Instant, News)>) {
    let node = Node::new();
    node.run(Process::new(30, "stuck"));
    fs::remove_file(node.path(STUCK)).unwrap();
    mknodat(CWD, node.path(STUCK), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let (outbox, news) = mpsc::channel(8);
    (node, Feed::new(Source::Kernel, Arc::new(Agent::new(Duration::from_secs(60), 1 << 20)), outbox), news)
}

/// It waits for the one read, and would leave a second hanging.
fn release(node: &Node) {
    fs::write(node.path(STUCK), "").unwrap();
}

#[tokio::test]
async fn a_timeout_is_counted_and_no_second_read_begins() {
    let (node, feed, mut news) = node_with_a_stuck_process();
    let mut lane = Lane::new(&feed, &node.tracker, Duration::from_millis(1));
    let agent = Arc::clone(&feed.agent);
    let first = lane.run(move |tracker| answer(tracker, &agent, Instant::default(), Question::Inspect(None))).await;
    let second = lane.run(|_| Ok(Vec::new())).await;
    release(&node);
    assert!(!first && !second && news.try_recv().is_err());
    assert!(feed.agent.metrics.encode(Format::Prometheus).unwrap().contains(r#"{stage="kernel_read"} 2"#));
}

#[tokio::test]
async fn presence_is_answered_while_an_inspection_hangs() {
    let (node, feed, mut news) = node_with_a_stuck_process();
    let (asker, questions) = mpsc::channel(2);
    for question in [Question::Inspect(None), Question::Presence(id('1'), pod())] {
        assert!(asker.try_send((Instant::default(), question)).is_ok());
    }
    drop(asker);
    answer_all(&feed, &node.tracker, questions).await;
    let first = tokio::time::timeout(Duration::from_secs(60), news.recv()).await;
    release(&node);
    assert!(matches!(first, Ok(Some((_, News::Event(Event::Kernel(KernelEvent::Checked { .. })))))));
}
