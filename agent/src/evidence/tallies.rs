//! Ends and starts by workload. Each is counted as it is read, so no number of them is too many.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use plegwatch_answers::{
    make::public,
    period::ample_duration,
    tally::{ExitCounter, RANKED_ON_A_NODE, StartSum},
};
use plegwatch_engine::{
    PodName,
    explain::{ExitView, StartView},
};
use plegwatch_wire::{ExitTally, Filter, Reach, Refusal, StartTally};

use super::{Evidence, Window, add_cut};
use crate::{
    archive::notes::{self, Note},
    clock,
};

impl Evidence<'_> {
    pub fn exit_tally(&self, filter: &Filter) -> Result<(ExitTally, Reach), Refusal> {
        let (mut counter, mut outcome) = (ExitCounter::new(filter.workload.clone()), Ok(()));
        let (now, wall) = (Timestamp::now(), clock::wall());
        let mut count = |mut exit: ExitView| {
            let age = notes::time(&exit.death.at).map_or(0.0, |at| wall.seconds_after(at).max(0.0));
            exit.death.age_seconds = (age * 1e3).floor() / 1e3;
            _ = public(&exit).map(|exit| counter.count(exit)).map_err(|refusal| outcome = Err(refusal));
        };
        // The newest word on an end comes first, and counts. The runtime's account counts only if no agent saw the end.
        let (mut witnessed, mut reported) = (HashSet::new(), BTreeMap::new());
        let mut take = |exit: ExitView| {
            if !(fits(filter, exit.namespace.as_deref(), exit.pod.as_deref())
                && filter.period.contains(&exit.death.at, now))
            {
                return;
            }
            if exit.death.reported {
                reported.entry(exit.death.container_id).or_insert(exit);
            } else if witnessed.insert(exit.death.container_id) {
                count(exit);
            }
        };
        let (pod, since) = (pod_of(filter), ample_duration(filter.period));
        let reach = if self.has_folder() {
            let remembered = self.agent.engine.lock().exits(pod.as_ref(), since, clock::now());
            remembered.into_iter().for_each(&mut take);
            self.read(filter, "exit", |note| {
                if let Note::Exit(exit) = note {
                    take(*exit);
                }
            })
        } else {
            let (exits, reach) = self.exits(filter.namespace.as_deref(), pod.as_ref(), since);
            exits.into_iter().for_each(take);
            reach
        };
        reported.into_values().filter(|exit| !witnessed.contains(&exit.death.container_id)).for_each(count);
        outcome.map(|()| (counter.finish(&self.agent.node.lock().name), reach))
    }

    pub fn start_tally(&self, filter: &Filter) -> Result<(StartTally, Reach), Refusal> {
        let (mut sum, mut outcome) = (StartSum::new(RANKED_ON_A_NODE), Ok(()));
        let (mut seen, now) = (HashSet::new(), Timestamp::now());
        let mut take = |start: StartView| {
            let is_wanted =
                fits(filter, Some(&start.namespace), Some(&start.pod)) && filter.period.contains(&start.began_at, now);
            if is_wanted && seen.insert(start.pod_uid.clone()) {
                let counted = public(&start).map(|start| sum.count(start, filter.workload.as_ref()));
                _ = counted.map_err(|refusal| outcome = Err(refusal));
            }
        };
        let remembered = self.agent.engine.lock().starts();
        remembered.into_iter().for_each(&mut take);
        let reach = if self.has_folder() {
            self.read(filter, "start", |note| {
                if let Note::Start(start) = note {
                    take(*start);
                }
            })
        } else {
            let mut reach = self.since_the_start();
            let only_present = "Without a state folder, only the starts of pods that are still there are known.";
            add_cut(&mut reach, only_present.to_owned());
            reach
        };
        outcome.map(|()| (sum.finish(), reach))
    }

    fn has_folder(&self) -> bool {
        self.archive.is_some_and(|archive| archive.segments.lock().is_some())
    }

    /// The notes of one kind that may fit, the newest first.
    fn read(&self, filter: &Filter, kind: &str, mut take: impl FnMut(Note)) -> Reach {
        let on_the_wall = |time: Option<Timestamp>| notes::time(&time?.to_string());
        let from = on_the_wall(filter.period.start(Timestamp::now()));
        let text = filter.pod.as_deref().or(filter.namespace.as_deref()).unwrap_or_default();
        // What began within the period may have been noted after it.
        let problem = self.scan(Window { from, until: None }, &[kind], text, |_, notes| {
            notes.into_iter().rev().for_each(&mut take);
        });
        let mut reach = self.reach_within(Window { from, until: on_the_wall(filter.period.until) });
        add_cut(&mut reach, problem);
        reach
    }
}

fn pod_of(filter: &Filter) -> Option<PodName> {
    Some(PodName { namespace: filter.namespace.clone()?, name: filter.pod.clone()? })
}

fn fits(filter: &Filter, namespace: Option<&str>, pod: Option<&str>) -> bool {
    let fits = |wanted: &Option<String>, own| wanted.is_none() || wanted.as_deref() == own;
    fits(&filter.namespace, namespace) && fits(&filter.pod, pod)
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::Duration};

    use jiff::SignedDuration;
    use plegwatch_wire::{Period, Since};
    use serde_json::json;

    use super::*;
    use crate::{
        archive::{
            Archive, batches,
            segment::{Part, Segment},
        },
        state::Agent,
    };

    const MINUTES_OF_A_WEEK: u32 = 7 * 24 * 60;

    #[test]
    fn a_week_of_crash_loops_is_counted_whole_and_each_end_once() {
        let (folder, now) = (tempfile::tempdir().unwrap(), Timestamp::now());
        let ago = |minutes: u32| now - SignedDuration::from_mins(minutes.into());
        let end = |minutes: u32, reason: &str, reported: bool| {
            let exit = json!({
                "namespace": "shop", "pod": "web-0", "pod_uid": "uid", "container": "main",
                "container_id": format!("{minutes:064x}"), "at": format!("{:.3}", ago(minutes)), "age_seconds": 0.0,
                "cause": "code", "reason": reason, "grace_ran_out": false, "exit_code": 1, "description": "", "reported": reported,
            });
            Note::Exit(serde_json::from_value(exit).unwrap())
        };
        let (run, at) = (clock::wall() - Duration::from_hours(200), clock::wall());
        let begin = Note::Begin { plegwatch: String::new(), run, position: 0, at: run, opened: 0, open: Vec::new() };
        let ends = (1..=MINUTES_OF_A_WEEK).rev().map(|minutes| end(minutes, "failed", false));
        // A later word on one end, and the runtime's account of another that was seen.
        let again = [end(2, "liveness_probe", false), end(3, "oom", true), Note::Until { position: 1, at }];
        let notes: Vec<_> = [begin].into_iter().chain(ends).chain(again).collect();
        let (mut segment, mut index) =
            (Segment::new(1), batches::Writer::create(&Part::Index.path(folder.path(), 1), 17).unwrap());
        for batch in notes.chunks(100) {
            batch.iter().for_each(|note| segment.note(note));
            index.write(batch.iter().map(Note::line)).unwrap();
        }
        index.finish().unwrap();
        let agent = Agent::new(Duration::from_secs(60), 1 << 20);
        let archive =
            Archive { folder: folder.path().into(), segments: Some(vec![segment]).into(), ..Archive::default() };
        agent.archive.get_or_init(|| Arc::new(archive));

        let counts = |since, until| {
            let tally = agent
                .evidence()
                .exit_tally(&Filter { period: Period { since, until }, ..Filter::default() })
                .unwrap()
                .0;
            tally.workloads[0].reasons.iter().map(|row| format!("{} {}", row.count, row.reason)).collect::<Vec<_>>()
        };
        assert_eq!(counts(None, None), ["10079 failed", "1 liveness_probe"]);
        let between = |minutes| ago(minutes) - SignedDuration::from_secs(30);
        assert_eq!(counts(Some(Since::Time(between(9000))), Some(between(8000))), ["1000 failed"]);
    }
}
