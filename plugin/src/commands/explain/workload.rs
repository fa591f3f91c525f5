//! The verdict on a workload: its controller's own trouble first, and then that of its pods.

use std::collections::BTreeMap;

use plegwatch_answers::terminal::{Page, Style};
use plegwatch_wire::{Verdict, Workload};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    asking::Answers,
    causes::{self, Cause, Generation, Member},
};
use crate::{
    cluster::{
        controller::{Controller, Trouble},
        family::Family,
        workload::Kind,
    },
    locate::Located,
    outcome::Outcome,
    words::count,
};

#[derive(Default, Serialize, JsonSchema)]
pub struct ExplainedWorkload {
    /// Both are null for pods that were chosen by their labels.
    pub namespace: Option<String>,
    pub workload: Option<Workload>,
    pub verdict: Verdict,
    controller: Option<Trouble>,
    /// How many pods it is to keep running. Null for a Job.
    desired: Option<u32>,
    /// Its pods, without those that have ended and been made good.
    pods: usize,
    ready: usize,
    /// Only during a rollout. The new one comes first.
    revisions: Vec<Revision>,
    pub causes: Vec<Cause>,
    /// Why it cannot be called healthy, even if nothing is wrong.
    #[serde(skip)]
    doubt: Option<String>,
    /// What to say if it is healthy.
    #[serde(skip)]
    state: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Revision {
    /// A ReplicaSet, or a `controller-revision-hash`.
    name: String,
    new: bool,
    pods: usize,
    ready: usize,
}

impl ExplainedWorkload {
    /// Pods that no known controller keeps. [`Self::judge`] gives the verdict.
    pub fn of_pods(subject: Option<(String, Workload)>, pods: &[&Located], answers: &Answers) -> Self {
        let (namespace, workload) = subject.unzip();
        Self { namespace, workload, ..Self::counted(pods, answers, |_| None) }
    }

    pub fn of_family(family: &Family, pods: &[&Located], answers: &Answers) -> Self {
        let (head, standings) = (&family.head, pods.iter().map(|pod| &pod.standing).collect::<Vec<_>>());
        let pods: Vec<_> = pods.iter().copied().filter(|pod| !family.has_replaced(&pod.standing)).collect();
        let revisions = revisions(family, &pods);
        let generation = |pod: &Located| {
            let is_new = family.revision_of(&pod.standing) == family.new_revision();
            (!revisions.is_empty()).then_some(if is_new { Generation::New } else { Generation::Old })
        };
        let counted = Self::counted(&pods, answers, generation);
        Self {
            namespace: Some(head.metadata.namespace.clone()),
            workload: Some(head.workload().on_the_wire()),
            controller: family.trouble(&standings),
            desired: head.desired(),
            doubt: family.current().find_map(doubt).or_else(|| {
                let is_missing = revisions.first().is_some_and(|new| new.pods == 0) && head.kind == Kind::Deployment;
                (is_missing && !head.is_held()).then(|| "its new revision has no pod yet".into())
            }),
            state: state(head, pods.len()),
            revisions,
            ..counted
        }
    }

    /// Its object is gone, and `last` is the pod of its latest end.
    pub fn of_deleted(workload: Workload, last: &Located) -> Self {
        let namespace = &last.name.namespace;
        let next_step = format!(
            "`kubectl plegwatch exits -n {namespace} {workload} --summary --since 7d` says how its pods ended."
        );
        Self {
            verdict: Verdict { next_step: Some(next_step), ..Verdict::default() },
            namespace: Some(namespace.clone()),
            workload: Some(workload),
            doubt: Some("it no longer exists".into()),
            ..Self::default()
        }
    }

    fn counted(pods: &[&Located], answers: &Answers, generation: impl Fn(&Located) -> Option<Generation>) -> Self {
        let members = pods.iter().map(|pod| Member {
            name: &pod.name.name,
            node: pod.node.as_deref().ok(),
            generation: generation(pod),
            answer: answers.pods.get(&pod.name),
        });
        let (causes, ready) =
            (causes::group(&members.collect::<Vec<_>>()), pods.iter().filter(|pod| pod.standing.is_ready).count());
        Self { pods: pods.len(), ready, causes, ..Self::default() }
    }

    pub fn doubt(&mut self, why: Option<String>) {
        self.doubt = self.doubt.take().or(why);
    }

    /// Once the causes have been compared with the nodes.
    pub fn judge(&mut self) {
        let first = self.causes.first();
        let own = self.controller.as_ref().map(|trouble| match &self.workload {
            Some(workload) if workload.to_string() != trouble.of => format!("in {}: {}", trouble.of, trouble.summary),
            _ => trouble.summary.clone(),
        });
        let health = [
            own.as_ref().map(|_| Outcome::Trouble),
            first.map(|cause| Outcome::of_health(cause.healthy)),
            self.doubt.as_ref().map(|_| Outcome::Unknown),
        ];
        let is_a_pod = self.workload.as_ref().is_some_and(|workload| workload.kind == "Pod");
        let of_pods = first.map(|cause| if is_a_pod { cause.words.clone() } else { cause.sentence() });
        let troubles: Vec<_> = own.into_iter().chain(of_pods).collect();
        let well = || match self.pods {
            1 => "its pod is healthy".into(),
            pods => format!("all {pods} pods are healthy"),
        };
        let summary =
            Some(troubles.join("; ")).filter(|it| !it.is_empty()).or(self.doubt.clone()).or(self.state.clone());
        self.verdict = Verdict {
            healthy: health.into_iter().flatten().max().unwrap_or_default().health(),
            summary: summary.unwrap_or_else(well),
            next_step: self.verdict.next_step.take().or_else(|| self.next_step()),
            ..Verdict::default()
        };
    }

    fn next_step(&self) -> Option<String> {
        let (of_pods, namespace) =
            (self.causes.first().and_then(|cause| cause.next_step.clone()), self.namespace.as_deref());
        let (Some(Trouble { of, reason, .. }), Some(namespace)) = (&self.controller, namespace) else { return of_pods };
        Some(match (&**reason, of_pods) {
            ("FailedCreate", _) => format!(
                "The API server refuses what the controller asks for. Supply what is missing, or mend the template: `kubectl get -n {namespace} {of} -o yaml`"
            ),
            (_, Some(step)) => step,
            (_, None) => {
                format!("`kubectl plegwatch exits -n {namespace} {of} --summary --since 1d` says how its pods ended.")
            }
        })
    }

    pub fn health(&self) -> Outcome {
        Outcome::of_health(self.verdict.healthy)
    }

    pub fn describe(&self, page: &mut Page) {
        if let Some((namespace, Workload { kind, name, .. })) = self.namespace.as_ref().zip(self.workload.as_ref()) {
            page.put(Style::Strong, format!("{kind} {namespace}/{name}"));
            if let Some(desired) = self.desired {
                page.put(Style::Faint, format!("  {} ready, {desired} wanted", self.ready));
            }
            page.end_line();
        }
        page.paragraph("Verdict:   ", self.health().style(), &self.verdict.summary);
        for cause in self.causes.iter().skip(1) {
            page.paragraph("Also:      ", Outcome::of_health(cause.healthy).style(), &cause.sentence());
        }
        self.verdict.next_step.iter().for_each(|step| _ = page.paragraph("Next:      ", Style::Strong, step));
        for Revision { name, new, pods, ready } in &self.revisions {
            let state = if *pods == 0 { "no pod".into() } else { format!("{ready} of {} ready", count(*pods, "pod")) };
            page.paragraph(
                if *new { "New:       " } else { "Old:       " },
                Style::Plain,
                &format!("{state} ({name})"),
            );
        }
    }
}

fn revisions(family: &Family, pods: &[&Located]) -> Vec<Revision> {
    let Some(new) = family.new_revision() else { return Vec::new() };
    let mut counts = BTreeMap::from([(new, (0, 0))]);
    for (name, pod) in pods.iter().filter_map(|pod| Some((family.revision_of(&pod.standing)?, pod))) {
        let (pods, ready) = counts.entry(name).or_default();
        (*pods, *ready) = (*pods + 1, *ready + usize::from(pod.standing.is_ready));
    }
    let revision = |(name, (pods, ready)): (&str, _)| Revision { name: name.into(), new: name == new, pods, ready };
    let mut revisions: Vec<_> = counts.into_iter().map(revision).collect();
    revisions.sort_by_key(|revision| !revision.new);
    if revisions.len() > 1 { revisions } else { Vec::new() }
}

fn doubt(controller: &Controller) -> Option<String> {
    let name = controller.workload();
    if controller.is_unobserved() {
        Some("its controller has not yet seen its latest change. If that lasts, look at kube-controller-manager".into())
    } else {
        controller.lacks_pods().then(|| format!("{name} lacks pods, and its controller does not say why"))
    }
}

fn state(head: &Controller, pods: usize) -> Option<String> {
    let words = match (head.kind, pods) {
        _ if head.is_complete() => "it has completed",
        (Kind::Job | Kind::CronJob, _) if head.is_held() => "it is suspended",
        (Kind::CronJob, 0) => "no Job of it runs, and the last did not fail",
        (Kind::DaemonSet, 0) => "no node is one for it to run on",
        (_, 0) if head.desired() == Some(0) => "it is scaled to 0",
        (_, 0) => "it has no pod here",
        _ if head.is_held() => "its pods are healthy, and its rollout is paused",
        _ => return None,
    };
    Some(words.into())
}
