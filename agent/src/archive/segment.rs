//! A stretch of history and its index, and which stretch goes when the folder is full.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use plegwatch_engine::WallTime;
use plegwatch_recording::{self as recording, Position};

use super::{
    names::Names,
    notes::{self, Note},
};

/// A file of another format has another name, and is never read or removed.
const FORMAT: &str = "v1";
const _: () = assert!(recording::VERSION == 2, "a new format of recordings needs a new format of the state folder");

/// The history this close to a finding's opening or closing goes last.
const AROUND_A_FINDING_SECONDS: f64 = 600.0;

/// Files take whole blocks.
const BLOCK_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub enum Part {
    Index,
    History,
}

impl Part {
    pub const ALL: [Self; 2] = [Self::Index, Self::History];

    pub fn path(self, folder: &Path, number: u64) -> PathBuf {
        let name = match self {
            Self::Index => "index",
            Self::History => "history",
        };
        folder.join(format!("{name}-{number:08}.{FORMAT}.zst"))
    }
}

/// The number in the name of a segment's file, of whatever format.
pub fn number_in(name: &str) -> Option<u64> {
    let digits = name.strip_prefix("index-").or(name.strip_prefix("history-"))?.split_once('.')?.0;
    digits.parse::<u32>().ok().map(u64::from)
}

/// What some piece of history covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    /// When the agent that recorded it started.
    pub run: WallTime,
    pub start: Position,
    pub end: Position,
    pub from: WallTime,
    pub until: WallTime,
}

impl Period {
    /// Nothing is missing between the two.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.run == earlier.run && (earlier.start..=earlier.end).contains(&self.start)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub number: u64,
    /// Of each [`Part`].
    pub sizes: [u64; 2],
    /// `None` if its index cannot be read.
    pub period: Option<Period>,
    pub is_damaged: bool,
    /// Another release wrote it.
    pub is_foreign: bool,
    /// The pods of which it has news, such as an end.
    pub with_news: Names,
    /// When the findings that it names opened or closed, to the minute.
    incidents: BTreeSet<WallTime>,
}

impl Segment {
    pub fn new(number: u64) -> Self {
        Self { number, ..Self::default() }
    }

    pub fn note(&mut self, note: &Note) {
        match (note, &mut self.period) {
            (&Note::Begin { ref plegwatch, run, position, at, .. }, period) => {
                *period = Some(Period { run, start: position, end: position, from: at, until: at });
                self.is_foreign = plegwatch != env!("CARGO_PKG_VERSION");
            }
            (Note::Until { position, at }, Some(period)) => (period.end, period.until) = (*position, *at),
            _ => note.news_of().into_iter().for_each(|(_, name)| self.with_news.add(name)),
        }
        let times = note.finding().into_iter().flat_map(|finding| finding.closed_at.iter().chain([&finding.opened_at]));
        self.incidents.extend(times.filter_map(|time| notes::time(&format!("{time:.16}:00Z"))));
    }

    pub fn size(&self) -> u64 {
        self.sizes.iter().map(|size| size.next_multiple_of(BLOCK_BYTES)).sum()
    }
}

/// Every segment, the most worth keeping first: the newest, those around a finding, and then the others, the newer
/// first. Findings get `share` bytes at most, or a node that has many would keep nothing else.
pub fn by_worth(segments: &[Segment], share: u64) -> Vec<&Segment> {
    let incidents: BTreeSet<_> = segments.iter().flat_map(|segment| &segment.incidents).collect();
    let surrounds = |period: Period| {
        let is_near = |at: &&WallTime| {
            period.from.seconds_after(**at).max(at.seconds_after(period.until)) <= AROUND_A_FINDING_SECONDS + 60.0
        };
        incidents.iter().any(is_near)
    };
    let mut spent = 0;
    let mut ranked: Vec<_> = (segments.iter().rev().enumerate())
        .map(|(age, segment)| {
            let is_precious = age > 0 && segment.period.is_some_and(surrounds) && spent + segment.size() <= share;
            spent += if is_precious { segment.size() } else { 0 };
            ((age > 0, !is_precious), segment)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, segment)| segment).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(hours_with_a_finding: &[f64], share: u64) -> Vec<u64> {
        let hour = |hour: f64| WallTime::from_unix(format!("{:.0}", hour * 3600.0).parse().unwrap(), 0);
        let segments: Vec<_> = (0..8_u32)
            .map(|number| {
                let (from, until) = (hour(number.into()), hour(f64::from(number + 1)));
                let incidents = hours_with_a_finding.iter().map(|at| hour(*at)).filter(|at| (from..until).contains(at));
                Segment {
                    sizes: [0, BLOCK_BYTES],
                    period: Some(Period { run: hour(0.0), start: 0, end: 0, from, until }),
                    incidents: incidents.collect(),
                    ..Segment::new(number.into())
                }
            })
            .collect();
        by_worth(&segments, share * BLOCK_BYTES).iter().map(|segment| segment.number).collect()
    }

    #[test]
    fn what_surrounds_a_finding_goes_last_within_its_share() {
        assert_eq!(order(&[], 4), [7, 6, 5, 4, 3, 2, 1, 0]);
        assert_eq!(order(&[1.5], 4), [7, 1, 6, 5, 4, 3, 2, 0]);
        assert_eq!(order(&[1.1], 4), [7, 1, 0, 6, 5, 4, 3, 2]);
        assert_eq!(order(&[0.5, 1.5, 2.5, 3.5], 2), [7, 3, 2, 6, 5, 4, 1, 0]);
    }
}
