//! What has gone wrong in a pod's own containers. The layers may all agree on a pod that is not well.

use super::{ReasonCount, RestartsView, Verdict};
use crate::{
    names::PodUid,
    observation::{Phase, Purpose, Restart, Shortage},
    time::{Elapsed, Instant},
    upstream::statuses::{self, PodStop},
    world::{
        World, briefs,
        ends::{End, Reason},
        history::{LATELY, LOSSES_KEPT},
        kubectl::Kubectl,
        members::{Member, Members, Standing},
        pod::Pod,
        shortage::meanwhile,
        wait::{RAISE_TINY_LIMIT, tiny_bytes, tiny_limit},
    },
};

/// One pod at one moment.
pub struct Account<'a> {
    world: &'a World,
    pod: &'a Pod,
    members: Members<'a>,
    ends: Vec<End>,
    now: Instant,
}

impl<'a> Account<'a> {
    pub fn of(world: &'a World, uid: &PodUid, pod: &'a Pod, now: Instant) -> Self {
        Self { world, pod, members: world.members(uid, pod), ends: world.ends_of(uid), now }
    }

    /// The pod, or one of its containers, has failed and is not tried again.
    pub fn final_failure(&self) -> Option<Verdict> {
        let (summary, kubectl) = (&self.pod.api.as_ref()?.summary, self.kubectl());
        if let Some((stop, reason, message)) = self.pod.stop() {
            let why = [reason, statuses::detail(message)].into_iter().filter(|words| !words.is_empty());
            let why = why.collect::<Vec<_>>().join(": ");
            let (what, advice) = match stop {
                PodStop::Rejected => {
                    ("the kubelet has rejected it", "Make it fit this node, or let the scheduler choose another.")
                }
                PodStop::Evicted => ("it has failed", "Raise its requests, or its limit, for what the message names."),
                PodStop::Deadline => {
                    ("it has failed", "Raise activeDeadlineSeconds, or find out why it takes so long.")
                }
            };
            let short_of = self.evicted_for(message);
            let advice = short_of.iter().find(|it| it.held_by.is_some()).map_or(advice.to_owned(), Shortage::advice);
            let next_step = format!("This pod is not started again. {advice} {}", kubectl.events());
            let verdict = Verdict::new(Some(false), format!("{what}: {why}{}", meanwhile(&short_of)), next_step);
            return Some(verdict.in_brief(format!("{what} ({reason}){}", briefs::in_brief(", while ", &short_of))));
        }
        let failed =
            self.members.iter().filter(|it| it.purpose != Purpose::Sidecar && matches!(it.standing, Standing::Failed));
        let first = failed
            .map(|member| (member, self.last_end(member)))
            .min_by_key(|(_, end)| end.map_or(Instant::NEVER, |end| end.at));
        let Some((member, end)) = first else {
            if let Some(cut_short) = self.cut_short().filter(|_| summary.phase == Phase::Succeeded) {
                return Some(cut_short);
            }
            let why = self.ends.iter().rfind(|end| !end.diagnosis.reason.is_ordinary());
            let why = why.map(|end| format!("container {} {}", end.container, end.describe()));
            let words = [why.as_ref().unwrap_or(&summary.reason), &summary.message]
                .into_iter()
                .filter(|words| !words.is_empty());
            let words: String = words.flat_map(|words| [": ", words]).collect();
            return (summary.phase == Phase::Failed).then(|| {
                Verdict::new(Some(false), format!("it has failed{words}"), kubectl.events()).in_brief("it has failed")
            });
        };
        let how = self.how_it_ended(member, end);
        let summary = match self.members.apps().find(|other| other.runs()).filter(|_| !self.members.are_done()) {
            Some(other) => format!("{how}. It is not started again, and container {} runs on", other.name),
            None => format!("it has failed: {how}"),
        };
        Some(self.of_end(Some(false), summary, member, end))
    }

    /// A program that obeys SIGTERM exits with 0, whatever the kubelet stopped it for.
    fn cut_short(&self) -> Option<Verdict> {
        let mut ends = self.members.apps().filter_map(|member| Some((member, self.last_end(member)?)));
        let (member, end) = ends.find(|(member, end)| match end.diagnosis.reason {
            Reason::LivenessProbe | Reason::StartupProbe | Reason::PostStartHook => true,
            // A service never finishes, so the kubelet has ended the pod, and has not kept why.
            _ => is_a_service(member) && self.pod.progress.deleted.is_none(),
        })?;
        let summary = format!("it counts as Succeeded, but was cut short: {}", self.how_it_ended(member, Some(end)));
        Some(self.of_end(Some(false), summary, member, Some(end)))
    }

    /// What was kept with its ends, or else what the node lacks now, if it is still under that pressure.
    fn evicted_for(&self, message: &str) -> Vec<Shortage> {
        let kept = self.ends.iter().rfind(|end| end.diagnosis.reason == Reason::Evicted && !end.is_reported);
        let still = || {
            let mut short_of = self.world.short_under_pressure();
            short_of.retain(|it| statuses::evicted_for(message).contains(&it.lack.resource()));
            short_of
        };
        kept.map_or_else(still, |end| end.diagnosis.short_of.clone())
    }

    /// For a container that has ended, and will be started again. Of several, the one that failed comes first.
    pub fn between_runs(&self) -> Option<Verdict> {
        if self.is_over() {
            return None;
        }
        let down = self
            .members
            .iter()
            .filter(|it| matches!(it.standing, Standing::BetweenRuns))
            .map(|it| (it, self.last_end(it)));
        let (member, end) = down.min_by_key(|(_, end)| end.map(|end| (end.diagnosis.reason.is_ordinary(), end.at)))?;
        let summary = format!(
            "{}. It waits to be started again{}",
            self.how_it_ended(member, end),
            self.restart_count(member, ", and")
        );
        let was_asked_for = end.is_some_and(|end| end.diagnosis.reason == Reason::SpecChanged);
        Some(self.of_end((!was_asked_for).then_some(false), summary, member, end))
    }

    /// It has failed, or lost Ready, twice or more of late.
    pub fn unsteadiness(&self) -> Option<Verdict> {
        let is_recent = |at: Instant| self.now - at < LATELY;
        let failures = |member: &Member<'_>| {
            let own = self.ends.iter().filter(|end| {
                end.container == member.name
                    && is_recent(end.at)
                    && is_failure(member, end)
                    && !self.is_sidecars_last(member, end)
            });
            own.collect::<Vec<_>>()
        };
        // A new agent is told of the last run only. That run was a restart, so an end came just before it.
        let follows_an_end = |member: &Member<'_>, end: &End| {
            let is_first_known = self.ends.iter().all(|other| other.container != end.container || other.at >= end.at);
            let later_runs =
                self.ends.iter().filter(|other| other.container == end.container && other.at > end.at).count();
            let earlier_runs = (member.restarts() as usize).saturating_sub(later_runs + usize::from(member.runs()));
            is_first_known && earlier_runs > 0 && end.ran.is_some_and(|ran| self.now - end.at + ran < LATELY)
        };
        let counted = self.members.iter().filter_map(|member| {
            let failures = failures(member);
            let count = failures.len() + usize::from(follows_an_end(member, failures.first()?));
            Some((count, *failures.last()?, member))
        });
        let counted: Vec<_> = counted.collect();
        // What takes all of a pod's containers at once is one failure.
        let separate = counted.iter().filter(|(_, last, _)| !last.diagnosis.reason.is_pod_wide()).count();
        match counted.into_iter().max_by_key(|(count, last, _)| (*count, last.at)) {
            Some((count, last, member)) if count >= 2 || separate >= 2 => {
                let state = if member.runs() { "It runs again" } else { "It is not running" };
                let state =
                    if matches!(member.standing, Standing::Succeeded) { "It has succeeded since" } else { state };
                let others = if count < 2 { ". Another of the pod's containers has failed too" } else { "" };
                let summary = format!(
                    "{}. {state}{}{others}",
                    self.how_it_ended(member, Some(last)),
                    self.restart_count(member, ", but")
                );
                Some(self.of_end(Some(false), summary, member, Some(last)))
            }
            _ => self.flapping(self.pod.history.ready_losses.iter().filter(|at| is_recent(**at)).count()),
        }
    }

    fn flapping(&self, losses: usize) -> Option<Verdict> {
        let more = if losses >= LOSSES_KEPT { " or more" } else { "" };
        let summary = (losses >= 2)
            .then(|| format!("it has lost Ready {losses} times{more} in the last {} minutes", LATELY.as_secs() / 60))?;
        let probes = self.members.iter().filter_map(|it| {
            Some((it.name, self.world.failed_probe(self.pod, it.name, crate::observation::ProbeKind::Readiness)?))
        });
        Some(match probes.filter(|(_, failed)| self.now - failed.at < LATELY).max_by_key(|(_, failed)| failed.at) {
            Some((name, failed)) => Verdict::new(
                Some(false),
                format!("{summary}: in container {name}, the {failed}"),
                format!("{} {}", failed.advice(), self.kubectl().log(name)),
            )
            .in_brief(failed.in_brief(name)),
            None => Verdict::new(Some(false), summary, self.kubectl().events()).in_brief("it keeps losing Ready"),
        })
    }

    pub fn has_restarts(&self) -> bool {
        self.members.iter().any(|member| member.restarts() > 0)
    }

    pub fn restarts(&self) -> Vec<RestartsView> {
        let restarted = self.members.iter().filter(|member| member.restarts() > 0);
        let view = |member: &Member<'_>| RestartsView {
            container: member.name.to_owned(),
            count: member.restarts(),
            reasons: self.reasons(member),
        };
        restarted.map(view).collect()
    }

    /// Of the ends that are known, the commonest first.
    fn reasons(&self, member: &Member<'_>) -> Vec<ReasonCount> {
        let history = &self.pod.history;
        let mut counts = history.counts.clone();
        for end in self.ends.iter().filter(|end| history.ends.iter().all(|counted| counted.id != end.id)) {
            *counts.entry((end.container.clone(), end.diagnosis.reason)).or_default() += 1;
        }
        // No restart follows its last.
        let has_ended = self.pod.api.as_ref().is_some_and(|api| api.summary.phase.is_terminal());
        let is_final = |last: &&End| has_ended || member.is_over() || self.is_sidecars_last(member, last);
        if let Some(last) = self.last_end(member).filter(is_final).filter(|last| last.diagnosis.reason.is_ordinary()) {
            counts.entry((last.container.clone(), last.diagnosis.reason)).and_modify(|count| *count -= 1);
        }
        let own = counts.into_iter().filter(|((container, _), count)| container == member.name && *count > 0);
        let mut reasons: Vec<_> = own.map(|((_, reason), count)| ReasonCount { reason, count }).collect();
        reasons.sort_by_key(|it| std::cmp::Reverse(it.count));
        reasons
    }

    fn restart_count(&self, member: &Member<'_>, joint: &str) -> String {
        let times = match member.restarts() {
            0 => return String::new(),
            1 => "once".to_owned(),
            count => format!("{count} times"),
        };
        let age =
            self.pod.details().and_then(|details| details.accepted_at).map(|at| self.now - self.world.instant_of(at));
        let reasons: Vec<_> = self.reasons(member).iter().map(|it| format!("{} {}", it.count, it.reason)).collect();
        let reasons = if reasons.len() > 1 { format!(" (ends: {})", reasons.join(", ")) } else { String::new() };
        format!(
            "{joint} has been restarted {times}{}{reasons}",
            age.map_or(String::new(), |age| format!(" in {}", Elapsed(age)))
        )
    }

    fn is_over(&self) -> bool {
        self.members.are_done() || self.pod.api.as_ref().is_some_and(|api| api.summary.phase.is_terminal())
    }

    /// The kubelet stops a sidecar once the pod is over, which the runtime's account does not tell.
    fn is_sidecars_last(&self, member: &Member<'_>, end: &End) -> bool {
        let is_last = !member.runs() && self.last_end(member).is_some_and(|last| last.id == end.id);
        member.purpose == Purpose::Sidecar && self.is_over() && is_last
    }

    fn last_end(&self, member: &Member<'_>) -> Option<&End> {
        self.ends.iter().rfind(|end| end.container == member.name)
    }

    fn of_end(&self, healthy: Option<bool>, summary: String, member: &Member<'_>, end: Option<&End>) -> Verdict {
        let brief = end.map_or_else(|| format!("container {} has ended", member.name), End::in_brief);
        Verdict::new(healthy, summary, self.advice(member, end)).in_brief(brief)
    }

    fn how_it_ended(&self, member: &Member<'_>, end: Option<&End>) -> String {
        let kind = match member.purpose {
            Purpose::Init => "init container",
            Purpose::Sidecar => "sidecar",
            Purpose::App => "container",
        };
        let by_status = || member.shown?.exit_code.map(|code| format!("exited with code {code}"));
        let how = end.map(End::describe).or_else(by_status).unwrap_or_else(|| "has ended".to_owned());
        let tiny =
            self.tiny_limit(member, end).map_or(String::new(), |bytes| format!(": {}", tiny_limit(member.name, bytes)));
        format!("{kind} {} {how}{tiny}", member.name)
    }

    fn tiny_limit(&self, member: &Member<'_>, end: Option<&End>) -> Option<u64> {
        tiny_bytes(member.spec?.memory_limit_bytes)
            .filter(|_| end.is_some_and(|end| !end.diagnosis.reason.is_ordinary()))
    }

    fn advice(&self, member: &Member<'_>, end: Option<&End>) -> String {
        let (kubectl, name) = (self.kubectl(), member.name);
        let reason = end.map(|end| end.diagnosis.reason);
        let remedy = match self.tiny_limit(member, end) {
            Some(_) => RAISE_TINY_LIMIT.to_owned(),
            None => end.map(|end| end.diagnosis.advice()).unwrap_or_default(),
        };
        // `kubectl logs` goes by the status, which may not have the run yet.
        let runs = self.pod.api.iter().flat_map(|api| &api.containers).filter(|run| run.name == name);
        let is_shown_running = member.shown.is_some_and(|shown| shown.running);
        let command = match runs.clone().any(|run| Some(run.id) == end.map(|end| end.id)) {
            _ if runs.count() == 0 || matches!(reason, Some(Reason::StartFailed | Reason::PostStartHook)) => {
                kubectl.events()
            }
            true if self.pod.cache.listed.as_ref().zip(end).is_some_and(|(kept, end)| !kept.contains(&end.id)) => {
                format!("The kubelet has removed that run, with its log. {}", kubectl.events())
            }
            true if is_shown_running && member.runs() && member.restarts() > 0 => kubectl.previous_log(name),
            _ => kubectl.log(name),
        };
        format!("{remedy} {command}")
    }

    fn kubectl(&self) -> Kubectl<'a> {
        Kubectl(self.pod.name.as_ref())
    }
}

fn is_a_service(member: &Member<'_>) -> bool {
    member.spec.is_some_and(|spec| spec.restart == Restart::Always)
}

/// A container that is meant to run for ever has failed even with code 0.
fn is_failure(member: &Member<'_>, end: &End) -> bool {
    let diagnosis = &end.diagnosis;
    !diagnosis.reason.is_ordinary()
        || (is_a_service(member) && diagnosis.reason == Reason::Completed && diagnosis.detail.is_none())
}
