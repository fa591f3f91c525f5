//! The answers that need no replay: past pods, exits and findings, from the indexes and the engine together.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plegwatch_answers::make;
use plegwatch_engine::{
    Finding, PodName,
    explain::{EXITS_KEPT, EXITS_KEPT_OF_ONE_CONTAINER, ExitView, KnownPod, PodExplanation},
};
use plegwatch_wire::{Fit, Match, Reach};

use super::{Evidence, Window, add_cut, window};
use crate::{
    archive::{
        notes::{self, Note},
        segment::Segment,
    },
    clock,
};

/// An answer is built in memory, so it holds only the newest.
const MAX_EXITS: usize = 4096;
const MAX_CLOSED_FINDINGS: usize = 1024;

/// A name that many pods have had, as a StatefulSet's, is explained by its latest.
const EXITS_EXPLAINED: usize = 64;

impl Evidence<'_> {
    /// The pods that the state folder knows, the best fit first, and none of them as present.
    pub fn pods(&self, namespace: Option<&str>, like: &str) -> (Vec<Match>, Reach) {
        let node = self.agent.node.lock().name.clone();
        let mut found = Vec::new();
        let mut search = |segments: &[Segment], text: &str| {
            let problem = self.scan_in(segments, &["pod"], text, |segment, notes| {
                let more = make::matches(&node, pods_in(segment, notes), namespace, like);
                found = make::best_matches(found.drain(..).chain(more));
            });
            (problem, found.first().map(|best| best.fit))
        };
        let text = like.split_once("://").map_or(like, |(_, id)| id).to_ascii_lowercase();
        // No other fit counts beside a whole name, and a pod's going is news.
        let (named, others): (Vec<_>, _) =
            self.segments_within(Window::default()).into_iter().partition(|segment| segment.with_news.may_have(&text));
        let (mut problem, mut best) = search(&named, &text);
        if best != Some(Fit::Exact) && problem.is_none() {
            (problem, best) = search(&others, &text);
        }
        // Comparing names for slips is dear, so only the last hour's are suggested.
        if best.is_none() && problem.is_none() {
            search(&self.segments_within(window(Some(Duration::from_secs(3600)))), "");
        }
        let mut reach = self.reach();
        add_cut(&mut reach, problem);
        (found, reach)
    }

    pub fn explain(&self, pod: &PodName) -> (Option<PodExplanation>, Reach) {
        let (mut exits, problem) = self.all_exits(None, Some(pod), None);
        let latest = exits.split_off(exits.len().saturating_sub(EXITS_EXPLAINED));
        let explanation = self.agent.engine.lock().explain_pod_after(latest, pod, clock::now());
        // A pod that is found is explained as it is now, so no gap in the past matters.
        let mut reach = self.reach_within(window(explanation.as_ref().map(|_| Duration::ZERO)));
        add_cut(&mut reach, problem);
        (explanation, reach)
    }

    /// The oldest first. A `pod` overrides the `namespace`.
    pub fn exits(
        &self,
        namespace: Option<&str>,
        pod: Option<&PodName>,
        since: Option<Duration>,
    ) -> (Vec<ExitView>, Reach) {
        let (exits, problem) = self.all_exits(namespace, pod, since);
        let has_folder = self.archive.is_some_and(|archive| archive.segments.lock().is_some());
        let mut reach = if has_folder { self.reach_within(window(since)) } else { self.reach_of_engine(&exits, since) };
        add_cut(&mut reach, problem);
        if let Some(oldest) = exits.first().filter(|_| exits.len() == MAX_EXITS) {
            reach.since = Some(oldest.death.at.clone());
            add_cut(&mut reach, format!("Only the latest {MAX_EXITS} ends are listed: name a pod or a namespace."));
        }
        (exits, reach)
    }

    /// Open and closed, the oldest first.
    pub fn findings(&self) -> (Vec<Finding>, Reach) {
        let key = |finding: &Finding| (finding.opened_at.clone(), finding.uid.clone());
        let mut kept = BTreeMap::new();
        let problem = self.scan(Window::default(), &["closed"], "", |_, notes| {
            for finding in notes.iter().rev().filter_map(Note::finding).cloned() {
                kept.entry(key(&finding)).or_insert(finding);
                _ = (kept.len() > MAX_CLOSED_FINDINGS).then(|| kept.pop_first());
            }
        });
        let is_cut = kept.len() == MAX_CLOSED_FINDINGS;
        {
            let engine = self.agent.engine.lock();
            let coming = self.archive.and_then(|archive| archive.inheritance.lock().clone()).unwrap_or_default();
            let known = coming.open.iter().map(|open| &open.finding).chain(engine.findings());
            kept.extend(known.map(|finding| (key(finding), finding.clone())));
        }
        let mut findings: Vec<_> = kept.into_values().collect();
        findings.sort_by_key(|finding| finding.id);

        let mut reach = if self.archive.is_some() { self.reach() } else { self.since_the_start() };
        add_cut(&mut reach, problem);
        let has_dropped =
            self.archive.is_none() && findings.last().is_some_and(|last| last.id.0 > findings.len() as u64);
        add_cut(&mut reach, (is_cut || has_dropped).then(|| "Only the latest closed findings are listed.".to_owned()));
        (findings, reach)
    }

    fn all_exits(
        &self,
        namespace: Option<&str>,
        pod: Option<&PodName>,
        since: Option<Duration>,
    ) -> (Vec<ExitView>, Option<String>) {
        let (namespace, name) = pod.map_or((namespace, None), |pod| (Some(&pod.namespace), Some(pod.name.as_str())));
        let (mut exits, now) = (BTreeMap::new(), clock::wall());
        // The newest word on an end counts, and comes first.
        let mut add = |exit: ExitView| {
            let fits = |wanted: Option<&str>, own: &Option<String>| wanted.is_none() || wanted == own.as_deref();
            let is_recent = since.is_none_or(|since| exit.death.age_seconds <= since.as_secs_f64());
            if fits(namespace, &exit.namespace) && fits(name, &exit.pod) && is_recent {
                exits.entry((exit.death.at.clone(), exit.death.container_id)).or_insert(exit);
                _ = (exits.len() > MAX_EXITS).then(|| exits.pop_first());
            }
            exits.first_key_value().filter(|_| exits.len() == MAX_EXITS).and_then(|((at, _), _)| notes::time(at))
        };
        let remembered = self.agent.engine.lock().exits(pod, since, clock::now());
        let mut oldest_wanted = remembered.into_iter().fold(None, |_, exit| add(exit));
        let mut segments = self.segments_within(window(since));
        segments.retain(|segment| name.is_none_or(|name| segment.with_news.may_have(name)));
        let problem =
            self.scan_until(&segments, &["exit"], name.or(namespace).unwrap_or_default(), |segment, notes| {
                for note in notes.into_iter().rev() {
                    let Note::Exit(mut exit) = note else { continue };
                    let age = notes::time(&exit.death.at).map_or(0.0, |at| now.seconds_after(at).max(0.0));
                    exit.death.age_seconds = (age * 1e3).floor() / 1e3;
                    oldest_wanted = add(*exit);
                }
                // No end is written before it has happened, so the earlier segments have none that is newer.
                oldest_wanted.zip(segment.period).is_some_and(|(oldest, period)| period.from < oldest)
            });
        let witnessed = exits.values().filter(|exit| !exit.death.reported).map(|exit| exit.death.container_id);
        let witnessed: BTreeSet<_> = witnessed.collect();
        exits.retain(|_, exit| !exit.death.reported || !witnessed.contains(&exit.death.container_id));
        // A step of the clock gives one end two dates.
        let mut seen = BTreeSet::new();
        (exits.into_values().filter(|exit| seen.insert(exit.death.container_id)).collect(), problem)
    }

    pub(super) fn since_the_start(&self) -> Reach {
        let cut = self.archive.and_then(|_| self.reach().cut);
        Reach { since: Some(self.agent.started.to_string()), cut, ..Reach::default() }
    }

    /// The engine's own table of ends has two bounds.
    fn reach_of_engine(&self, listed: &[ExitView], since: Option<Duration>) -> Reach {
        let all = self.agent.engine.lock().exits(None, None, clock::now());
        let mut reach = self.since_the_start();
        let oldest = all.first().filter(|_| all.len() >= EXITS_KEPT).map(|oldest| &oldest.death);
        reach.since = oldest.map(|oldest| oldest.at.clone()).or(reach.since);
        let mut counts = BTreeMap::new();
        listed.iter().for_each(|exit| *counts.entry((&exit.pod_uid, &exit.death.container)).or_insert(0) += 1);
        if oldest.is_some_and(|oldest| since.is_none_or(|since| since.as_secs_f64() > oldest.age_seconds))
            || counts.values().any(|count| *count >= EXITS_KEPT_OF_ONE_CONTAINER)
        {
            let bounds = format!("{EXITS_KEPT_OF_ONE_CONTAINER} ends of each container, and {EXITS_KEPT} in all");
            add_cut(&mut reach, format!("Without a state folder, the agent keeps the latest {bounds}."));
        }
        reach
    }
}

fn pods_in(segment: &Segment, notes: Vec<Note>) -> impl Iterator<Item = KnownPod> {
    let (mut pods, until) = (BTreeMap::<_, KnownPod>::new(), segment.period.map(|period| period.until.to_string()));
    for note in notes {
        let Note::Pod { name, uid, mut containers, gone_at, .. } = note else { continue };
        containers.extend(pods.remove(&uid).into_iter().flat_map(|earlier| earlier.containers));
        let last_seen = gone_at.or_else(|| until.clone());
        pods.insert(uid.clone(), KnownPod { name, uid, containers, present: false, last_seen });
    }
    pods.into_values()
}
