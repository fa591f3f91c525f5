//! What the script and the API together say that an answer must be.

use super::api::{Status, Version};
use super::period::Period;
use super::record::Record;
use super::script::{ABSENT_SECRET, Container, End, GATE, ProbeFailure, Role, Trouble};
use crate::waiting_pods::ABSENT_IMAGE;

/// In their order. The API may show a pod's last phase before the node has cleared up after it.
pub const STOPPING: &[&str] =
    &["pre_stop", "stop", "network_teardown", "unmount", "cgroup_removal", "finalizer", "ended"];
const RUNNING: &[&str] = &["running"];
const ENDED: &[&str] = &["stop", "network_teardown", "unmount", "cgroup_removal", "ended"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expected {
    pub health: Health,
    /// It is in one of these, and comes to the last. Empty for a pod that goes round.
    pub stages: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    Sick,
    /// Never true, and it need not be false.
    Gated,
    /// The script and the API leave it open, as when restarts of the kubelet have taken Ready away twice.
    Open,
}

impl Record {
    /// None while the pod is on its way.
    pub fn expected(&self, asked: Period) -> Option<Expected> {
        self.held(asked, |history, version| self.expected_of(history, version))
    }

    fn expected_of(&self, history: &[Version], version: &Version) -> Option<Expected> {
        let expect = |health, stages| Some(Expected { health, stages });
        if version.is_deleted {
            return None;
        }
        let losses =
            || history.windows(2).filter(|pair| pair[0].is_ready && !pair[1].is_ready).map(|pair| pair[1].seen);
        let well = || {
            let health = if losses().count() < 2 { Health::Well } else { Health::Open };
            match self.script.is_job {
                true => expect(health, ENDED).filter(|_| version.phase == "Succeeded"),
                false => expect(health, RUNNING).filter(|_| version.is_ready),
            }
        };
        let mut apps = self.script.containers.iter().filter(|container| container.role == Role::App);
        let apps_run = apps.all(|app| version.container(&app.name).is_some_and(|status| status.is_running));
        let subject = self.script.subject().and_then(|subject| Some((subject, version.container(&subject.name)?)));
        let waits = |reasons: &[&str]| subject.is_some_and(|(_, status)| reasons.contains(&status.waiting.as_str()));
        let sick_if = |holds: bool, stages| expect(Health::Sick, stages).filter(|_| holds);
        match self.script.trouble {
            None => well(),
            Some(Trouble::Ends { runs, .. }) => {
                let (container, status) = subject?;
                match failures(status, runs) {
                    0 => None,
                    1 if !self.script.is_restarted(container) => {
                        sick_if(true, if version.has_ended() { ENDED } else { &[] })
                    }
                    1 => well().filter(|_| runs == 1 && status.restarts == 1),
                    _ => sick_if(true, &[]),
                }
            }
            Some(Trouble::Unready { .. }) => sick_if(apps_run && self.others_have_started(version), RUNNING),
            // A loss that the agent was away for, or that a new kubelet caused, is not the script's.
            Some(Trouble::Flaps { .. }) => {
                sick_if(losses().filter(|at| self.was_calm(Period::at(*at))).count() >= 2, RUNNING)
            }
            Some(Trouble::NoImage { .. }) => sick_if(waits(&["ErrImagePull", "ImagePullBackOff"]), &["image"]),
            Some(Trouble::NoSecret { .. }) => sick_if(waits(&["CreateContainerConfigError"]), &["create"]),
            Some(Trouble::NoConfigMap) => sick_if(!version.containers.is_empty(), &["volumes"]),
            Some(Trouble::UnmetGate) => expect(Health::Gated, RUNNING).filter(|_| version.are_containers_ready),
            Some(Trouble::TooBig) => sick_if(version.reason == "OutOfcpu", &["ended"]),
        }
    }

    /// Otherwise another container's first probes would be as good an answer.
    fn others_have_started(&self, version: &Version) -> bool {
        let mut others = self.script.containers.iter().filter(|each| self.script.trouble_of(each).is_none());
        others.all(|other| version.container(&other.name).is_some_and(|status| status.is_ready))
    }

    /// Nothing new is to come of the script.
    pub fn is_played_out(&self, asked: Period) -> bool {
        let is_due = |version: &Version| match (self.script.trouble, self.script.subject()) {
            (Some(Trouble::Ends { runs: 2, .. }), Some(subject)) if self.script.is_restarted(subject) => {
                version.is_ready && version.container(&subject.name).is_some_and(|status| status.restarts == 2)
            }
            _ => true,
        };
        self.expected(asked).and(self.always(asked, is_due)).is_some()
    }

    /// The verdict on a sick pod has each of these. `|` parts wordings that are equally good.
    pub fn key_words(&self) -> Vec<String> {
        let subject = self.script.subject();
        let probe = |kind: &str, failure| [vec![format!("{kind} probe")], probe_words(failure, subject)].concat();
        let words = match self.script.trouble {
            Some(Trouble::Ends { end, .. }) => match end {
                End::Exit { code, .. } => vec![format!("code {code}")],
                End::Segfault { .. } => vec!["SIGSEGV".into()],
                End::OutOfDescriptors { .. } => vec!["out of file descriptors".into()],
                End::Oom { .. } => vec!["OOM".into()],
                End::Killed => vec!["SIGKILL".into()],
                End::Liveness(failure) => probe("liveness", failure),
                End::Startup(failure) => probe("startup", failure),
                End::PostStart => vec!["postStart".into()],
                End::NoSuchCommand => vec!["start".into()],
            },
            Some(Trouble::Unready { failure, .. }) => probe("readiness", failure),
            Some(Trouble::Flaps { .. }) => vec!["readiness probe".into()],
            Some(Trouble::NoImage { .. }) => vec![ABSENT_IMAGE.into()],
            Some(Trouble::NoSecret { .. }) => vec![ABSENT_SECRET.into()],
            Some(Trouble::NoConfigMap) => vec![self.script.config_map()],
            Some(Trouble::UnmetGate) => vec!["readiness gate".into(), GATE.into()],
            Some(Trouble::TooBig) => vec!["OutOfcpu".into()],
            None => Vec::new(),
        };
        subject.map(|subject| subject.name.clone()).into_iter().chain(words).collect()
    }
}

fn failures(status: &Status, scripted: u32) -> u32 {
    status.last_end().map_or(status.restarts, |(run, _)| run + 1).min(scripted)
}

fn probe_words(failure: ProbeFailure, subject: Option<&Container>) -> Vec<String> {
    match failure {
        ProbeFailure::NotFound | ProbeFailure::NotFoundWhileThrottled => vec!["404".into()],
        ProbeFailure::Throttled => vec!["timed out".into(), "throttled at its CPU limit of 50m".into()],
        ProbeFailure::LoopbackOnly => vec!["refuse".into(), "on loopback".into()],
        ProbeFailure::Timeout => vec!["times out|timed out".into()],
        ProbeFailure::Refused(_) => {
            ["refuse".into()].into_iter().chain(subject.map(|each| each.port.to_string())).collect()
        }
        ProbeFailure::Command => vec!["command".into()],
    }
}
