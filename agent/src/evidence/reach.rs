//! How far back an answer goes, and what is missing from it.

use plegwatch_engine::WallTime;
use plegwatch_wire::Reach;

use super::Evidence;
use crate::{archive::segment::Period, clock};

const GAPS_LISTED: usize = 3;

/// The time that a question is about. Each end may be open.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub from: Option<WallTime>,
    pub until: Option<WallTime>,
}

impl Window {
    pub fn overlaps(self, from: WallTime, until: WallTime) -> bool {
        self.from.is_none_or(|own| until >= own) && self.until.is_none_or(|own| from <= own)
    }
}

pub fn add_cut(reach: &mut Reach, sentence: impl Into<Option<String>>) {
    reach.cut = reach.cut.take().into_iter().chain(sentence.into()).reduce(|first, next| format!("{first} {next}"));
}

impl Evidence<'_> {
    pub(super) fn in_memory(&self) -> Period {
        let history = self.agent.history.lock();
        let (start, from) = (history.oldest().position, clock::date(history.oldest().at));
        Period { run: self.agent.started, start, end: history.end(), from, until: clock::wall() }
    }

    pub(super) fn reach_within(&self, window: Window) -> Reach {
        let (segments, memory) = (self.segments(), self.in_memory());
        let mut periods: Vec<_> = segments.iter().filter_map(|segment| segment.period).collect();
        // Where the two overlap, memory has no gap.
        periods.retain(|period| period.run != memory.run || period.start < memory.start);
        periods.push(memory);
        let oldest = periods[0];
        let mut reach = Reach { since: Some(oldest.from.to_string()), ..Reach::default() };

        let has_dropped = oldest.start > 0 || segments.first().is_some_and(|first| first.number > 1);
        if has_dropped && window.from.is_none_or(|from| from <= oldest.from) {
            let remedy = if self.archive.is_some() { "--state-mib" } else { "--state-dir" };
            add_cut(
                &mut reach,
                format!("The history before {} is gone: the agent's {remedy} keeps more.", oldest.from),
            );
        }
        let gaps = periods
            .array_windows()
            .filter(|[earlier, later]| !later.follows(earlier) && window.overlaps(earlier.until, later.from));
        let mut gaps: Vec<_> =
            gaps.rev().map(|[earlier, later]| format!("from about {} to {}", earlier.until, later.from)).collect();
        if gaps.len() > GAPS_LISTED {
            let more = gaps.split_off(GAPS_LISTED).len();
            gaps.push(format!("in {more} earlier gaps"));
        }
        if !gaps.is_empty() {
            add_cut(&mut reach, format!("Nothing is kept {}.", gaps.join(", nor ")));
        }
        let mut damaged = segments.iter().filter(|segment| segment.is_damaged).map(|segment| segment.period);
        if damaged.any(|period| period.is_none_or(|period| window.overlaps(period.from, period.until))) {
            add_cut(&mut reach, "A part of the state folder is damaged, and is left out.".to_owned());
        }
        if let Some(archive) = self.archive {
            let is_unread = archive.segments.lock().is_none();
            let trouble = archive.health.trouble().or(is_unread.then(|| "it is not open yet".to_owned()));
            let what = if is_unread { "read" } else { "written" };
            add_cut(&mut reach, trouble.map(|trouble| format!("The state folder cannot be {what}: {trouble}.")));
        }
        reach
    }
}
