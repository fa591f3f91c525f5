//! One pod's history, without the segments in which it had no news. So its cost follows what the pod has done.

use std::time::Duration;

use plegwatch_engine::PodName;
use plegwatch_wire::Reach;

use super::{
    Evidence, Window,
    history::{Ending, Pieces},
    window,
};
use crate::archive::{
    notes::{self, Note},
    segment::Segment,
    stream::Stream,
};

impl Evidence<'_> {
    /// A recording that replays to the pod's timeline.
    pub fn news_of(&self, pod: &PodName, since: Option<Duration>) -> (Stream<Pieces>, Reach) {
        // First, so that what the writer notes meanwhile is found in the index.
        let has_unnoted = self.has_unnoted_news(pod);
        let all = self.segments_within(window(since));
        let likely: Vec<_> = all.iter().filter(|segment| segment.with_news.may_have(&pod.name)).cloned().collect();
        let mut segments = Vec::new();
        let problem = self.scan_in(&likely, &notes::NEWS, &quoted(pod), |segment, notes| {
            let has_news = notes.iter().any(|note| note.news_of() == Some((&pod.namespace, &pod.name)));
            segments.splice(..0, has_news.then(|| segment.clone()));
        });
        let is_listed = |open: &Segment| segments.last().is_some_and(|last| last.number == open.number);
        let ending = match all.last().filter(|open| problem.is_none() && self.is_up_to_date(open)) {
            None => Ending::Memory,
            Some(open) if is_listed(open) => Ending::OpenSegment,
            Some(open) if has_unnoted => {
                segments.push(open.clone());
                Ending::OpenSegment
            }
            Some(_) => Ending::Snapshot,
        };
        let life = self.life_of(pod, &all, &segments, window(since));
        self.recording_of(&segments, ending, life, since, problem)
    }

    fn has_unnoted_news(&self, pod: &PodName) -> bool {
        let since = self.archive.map(|archive| *archive.news_noted_until.lock()).unwrap_or_default();
        self.agent.engine.lock().pods_with_news(since).iter().any(|known| known.name == *pod)
    }

    /// This agent is writing it, and memory has all that follows.
    fn is_up_to_date(&self, segment: &Segment) -> bool {
        let (memory, is_healthy) = (self.in_memory(), self.archive.is_some_and(|it| it.health.trouble().is_none()));
        is_healthy && segment.period.is_some_and(|period| period.run == memory.run && period.end >= memory.start)
    }

    /// The part of `window` in which the pod was there. Outside it, what the history lacks is no loss.
    fn life_of(&self, pod: &PodName, all: &[Segment], with_news: &[Segment], window: Window) -> Window {
        let is_in = |segment: &Segment| {
            let is_it = |note: &Note| matches!(note, Note::Pod { name, .. } if name == pod);
            self.notes_in(segment, &["pod"], &quoted(pod)).map_or(true, |notes| notes.iter().any(is_it))
        };
        // One that was there before its first news has lost its start.
        let first =
            with_news.first().filter(|first| !all.iter().rfind(|it| it.number < first.number).is_some_and(is_in));
        self.narrowed(window, std::slice::from_ref(pod), first, with_news.last())
    }
}

fn quoted(pod: &PodName) -> String {
    format!("\"{}\"", pod.name)
}
