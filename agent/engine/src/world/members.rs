//! Where each of a pod's containers stands. The kernel knows first, and the API fills in what the kernel cannot tell.

use std::{ops::Deref, time::Duration};

use super::{World, container::Container, pod::Pod, truth::Truth, wait::Wait};
use crate::{
    names::{PodUid, Source},
    observation::{ContainerProgress, ContainerSpec, Purpose, Restart, State},
    time::Instant,
    upstream::{events::Meaning, statuses::Waiting},
};

/// The Event of a failed start follows the runtime's refusal within this time.
const EVENT_FOLLOWS: Duration = Duration::from_secs(2);

/// One container of the pod's spec, over all of its runs.
pub struct Member<'a> {
    pub name: &'a str,
    pub purpose: Purpose,
    pub spec: Option<&'a ContainerSpec>,
    pub shown: Option<&'a ContainerProgress>,
    /// Its latest run that the kernel knows of.
    pub run: Option<&'a Container>,
    pub standing: Standing,
}

pub enum Standing {
    NotStarted,
    HeldBack(Wait),
    Running,
    /// It has ended, and will be started again.
    BetweenRuns,
    Succeeded,
    Failed,
    /// It ended while no agent watched, and its status has yet to say how.
    Ended,
}

impl Member<'_> {
    pub fn runs(&self) -> bool {
        matches!(self.standing, Standing::Running)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.standing, Standing::Succeeded | Standing::Failed | Standing::Ended)
    }

    pub fn has_started(&self) -> bool {
        !matches!(self.standing, Standing::NotStarted | Standing::HeldBack(_)) || self.restarts() > 0
    }

    pub fn restarts(&self) -> u32 {
        self.shown.map_or(0, |shown| shown.restarts)
    }
}

pub struct Members<'a>(Vec<Member<'a>>);

impl<'a> Deref for Members<'a> {
    type Target = [Member<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> Members<'a> {
    pub fn apps(&self) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.iter().filter(|member| member.purpose == Purpose::App)
    }

    pub fn named(&self, name: &str) -> Option<&Member<'a>> {
        self.iter().find(|member| member.name == name)
    }

    /// The pod has done all that it will do.
    pub fn are_done(&self) -> bool {
        let has_failed = |init: &Member<'_>| init.purpose == Purpose::Init && matches!(init.standing, Standing::Failed);
        (self.apps().next().is_some() && self.apps().all(Member::is_over)) || self.iter().any(has_failed)
    }
}

impl World {
    /// In the order of their starts. Empty while the API is not known.
    pub fn members<'a>(&'a self, uid: &PodUid, pod: &'a Pod) -> Members<'a> {
        let Some(details) = pod.details() else { return Members(Vec::new()) };
        let member = |name: &'a str, purpose, spec| {
            let runs = self.containers_of(uid).filter(|run| run.name() == Some(name));
            // A late agent finds several runs at one moment.
            let run = runs.max_by_key(|run| (run.life.created.map(|it| it.instant()), run.life.end.is_none()));
            // The record of a later run can expire first.
            let is_overtaken = |run: &&Container| {
                let ended = run.life.end.map_or(Instant::NEVER, |end| end.instant());
                pod.history.ends.iter().any(|end| end.container == name && end.id != run.id && end.at > ended)
            };
            let run = run.filter(|run| !is_overtaken(run));
            let shown = details.containers.iter().find(|shown| shown.name == name);
            let mut member = Member { name, purpose, spec, shown, run, standing: Standing::NotStarted };
            member.standing = self.standing(&member, pod);
            member
        };
        Members(match &details.spec {
            Some(spec) => spec.containers.iter().map(|it| member(&it.name, it.purpose, Some(it))).collect(),
            None => {
                let purpose = |it: &ContainerProgress| match (it.is_init, it.running && it.ready) {
                    (false, _) => Purpose::App,
                    (true, true) => Purpose::Sidecar,
                    (true, false) => Purpose::Init,
                };
                details.containers.iter().map(|it| member(&it.name, purpose(it), None)).collect()
            }
        })
    }

    fn standing(&self, member: &Member<'_>, pod: &Pod) -> Standing {
        let truth = member.run.and_then(|run| self.truth(run));
        if matches!(truth, Some(Truth::Running(_))) {
            return Standing::Running;
        }
        let waiting = member.shown.and_then(|shown| shown.waiting.as_ref());
        let is_promised = waiting.is_some_and(|(reason, _)| Waiting::of(reason) == Waiting::NextStart);
        let code = member.run.and_then(|run| match run.failed_start() {
            Some(_) => Some(128),
            None => run.life.exit.filter(|_| truth.is_some()).map(|exit| exit.exit_code()),
        });
        let code = code.or_else(|| self.unpublished_end(member, pod));
        let is_shown_running = member.shown.is_some_and(|shown| shown.running);
        if code.is_none() && is_shown_running {
            let is_told = |run: &Container| {
                run.runtime.current() == Some(State::Exited) && run.api.current() == Some(State::Running)
            };
            return match member.spec.map(|spec| spec.restart) {
                _ if truth.is_none() || !member.run.is_some_and(is_told) => Standing::Running,
                Some(Restart::Always) => Standing::BetweenRuns,
                _ => Standing::Ended,
            };
        }
        if let Some(wait) = held_back(member, pod) {
            return Standing::HeldBack(wait);
        }
        let is_down =
            member.shown.is_some_and(|it| !it.running && !it.ready && it.waiting.is_none() && it.restarts > 0);
        let Some(code) = code.or(member.shown.and_then(|shown| shown.exit_code)) else {
            return if is_promised || is_down { Standing::BetweenRuns } else { Standing::NotStarted };
        };
        match (member.spec.map(|spec| spec.restart), code) {
            (Some(Restart::Always), _) | (Some(Restart::OnFailure), ..0 | 1..) => Standing::BetweenRuns,
            (None | Some(Restart::ByRules), _) if is_promised || (is_down && code != 0) => Standing::BetweenRuns,
            // Only its status will tell what comes next.
            (None | Some(Restart::ByRules), _) if is_shown_running => Standing::Running,
            (_, 0) => Standing::Succeeded,
            _ => Standing::Failed,
        }
    }

    /// The code of a last run whose record has expired while the kubelet was away, and so did not publish its end.
    fn unpublished_end(&self, member: &Member<'_>, pod: &Pod) -> Option<i32> {
        let ends = || pod.history.ends.iter().filter(|end| end.container == member.name && !end.is_reported);
        let last = ends().next_back().filter(|_| member.run.is_none() && self.coverage.is_up(Source::Kernel))?;
        let mut shown = pod.api.iter().flat_map(|api| &api.containers).filter(|run| run.name == member.name);
        shown.all(|run| ends().any(|end| end.id == run.id)).then(|| last.exit.status.exit_code())
    }

    /// When its process began. The runtime tells that of one which is older than the agent.
    pub fn true_start(&self, container: &Container) -> Option<Instant> {
        let seen = container.life.start?;
        let shown = || {
            let runs = &self.pods.get(&container.pod)?.api.as_ref()?.containers;
            runs.iter().find(|run| run.id == container.id)?.started_at
        };
        let told = || container.started_at.or_else(shown).map(|time| self.instant_of(time));
        // A time in the wrong unit lies before the boot, or in the future.
        seen.exact().or_else(|| told().filter(|told| Instant::default() < *told && *told <= seen.instant()))
    }
}

/// An Event tells of a failure before the status does, and keeps the registry's error through the back-off.
fn held_back(member: &Member<'_>, pod: &Pod) -> Option<Wait> {
    let last_run = member.run.and_then(|run| match run.failed_start() {
        Some((at, _)) => Some(*at + EVENT_FOLLOWS),
        None => run.life.start?.exact(),
    });
    // A run's record expires before the Events that it has made moot.
    let ends = pod.history.ends.iter().filter(|end| end.container == member.name);
    let last_run = last_run.max(ends.filter(|end| end.ran.is_some()).map(|end| end.at).max());
    let event = |fits: fn(Meaning<'_>) -> bool| {
        let found =
            pod.progress.last_event(|event| event.container.as_deref() == Some(member.name) && fits(event.meaning()));
        found.filter(|(at, _)| Some(*at) > last_run).map(|(_, event)| event)
    };
    let shown = member.shown.and_then(|shown| shown.waiting.as_ref()).filter(|_| {
        // A run that the status does not have yet has overtaken it.
        member.run.is_none_or(|run| run.life.start.is_none() || run.api.current() == Some(State::Exited))
    });
    let (kind, reason, message) = match shown.map(|(reason, message)| (Waiting::of(reason), reason, message)) {
        Some((kind @ (Waiting::Image | Waiting::Creation), reason, message)) => (kind, Some(reason.clone()), message),
        Some((Waiting::NextStart, ..)) => return None,
        _ => {
            let failed = event(|it| matches!(it, Meaning::PullFailed | Meaning::NoImage | Meaning::ContainerFailed))?;
            let kind = if failed.meaning() == Meaning::ContainerFailed { Waiting::Creation } else { Waiting::Image };
            (kind, None, &failed.message)
        }
    };
    let container = member.name.to_owned();
    Some(match kind {
        Waiting::Image => {
            let of_pull = event(|meaning| meaning == Meaning::PullFailed).and_then(|event| event.message.clone());
            Wait::Image { container, reason, error: of_pull.or_else(|| message.clone()) }
        }
        _ => Wait::Config { container, reason, error: message.clone() },
    })
}
