//! Each pod's past, as the last run of the agent knew it when it stopped.

use std::{iter, path::Path};

use plegwatch_engine::snapshot::Pasts;
use plegwatch_recording::{self as recording, Node, Replay};

use super::{batches, stream::Stream};
use crate::disk;

/// A segment's history begins with a snapshot, so the newest is enough. It is read up to its first damage.
pub fn read(history: &Path) -> Option<Pasts> {
    let batches = batches::read(disk::private().read(true).open(history)).map_while(Result::ok);
    let lines = batches.map(|batch| {
        let mut lines = Vec::new();
        recording::split(&batch).for_each(|json| recording::push(&mut lines, json));
        lines
    });
    let recording = Stream::of(iter::once(recording::beginning(&Node::default())).chain(lines).map(Ok));
    Replay::without_timelines(recording).ok().map(|replay| replay.engine.pasts())
}
