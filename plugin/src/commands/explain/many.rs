//! The answer about a workload, the pods of some labels, or a whole namespace.

use std::{cmp::Reverse, collections::BTreeMap};

use anyhow::{Result, ensure};
use plegwatch_answers::terminal::{Page, Style};
use plegwatch_wire::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    asking::{self, Answers, Whom},
    pod::ExplainedPod,
    workload::ExplainedWorkload,
};
use crate::{
    cluster::{api::Listing, family::Reader, machines, workload::Workload},
    gap::Coverage,
    locate::{Found, Located, Locator, owners},
    outcome::Outcome,
    session::{Session, within},
    words::{count, some_of},
};

#[derive(Serialize, JsonSchema)]
pub struct ExplainedPods {
    pub verdict: Verdict,
    /// Of a namespace, only those that are not healthy, the worst first.
    workloads: Vec<ExplainedWorkload>,
    /// Of a namespace, only those that are not healthy.
    pods: Vec<ExplainedPod>,
    /// What could not be read from the API.
    unread: Vec<String>,
    /// Of a namespace's nodes, those that have an open finding about themselves.
    faulty_nodes: Vec<String>,
    coverage: Coverage,
    #[serde(skip)]
    is_of_a_namespace: bool,
    /// Which of `pods` is shown in full.
    #[serde(skip)]
    example: Option<usize>,
}

pub async fn of_pods(session: &Session, pods: &[Located]) -> Result<ExplainedPods> {
    let answers = asking::ask(session, pods, Whom::Every).await?;
    let explained = ExplainedWorkload::of_pods(None, &pods.iter().collect::<Vec<_>>(), &answers);
    Ok(ExplainedPods::of_one(session, explained, answers, Vec::new()).await)
}

pub async fn of_workload(locator: &mut Locator<'_>, workload: &Workload) -> Result<ExplainedPods> {
    let session = locator.session;
    let Some(Found { mut family, pods, mut reader }) = locator.of_workload(workload).await? else {
        let last = locator.last_of(workload, false).await?;
        let explained = ExplainedWorkload::of_deleted(workload.on_the_wire(), &last);
        return Ok(ExplainedPods::of_one(
            session,
            explained,
            asking::ask(session, [&last], Whom::Every).await?,
            Vec::new(),
        )
        .await);
    };
    reader.look_closer(&mut family).await;
    // Its last pod only adds to what the controller says, so it is no matter if there is none.
    let is_refused = family.trouble(&[]).is_some_and(|trouble| trouble.reason == "FailedCreate");
    let last = if pods.is_empty() && !is_refused { locator.last_of(workload, true).await.ok() } else { None };
    let answers = asking::ask(session, pods.iter().chain(&last), Whom::Every).await?;
    let explained = ExplainedWorkload::of_family(&family, &pods.iter().collect::<Vec<_>>(), &answers);
    Ok(ExplainedPods::of_one(session, explained, answers, reader.unread).await)
}

pub async fn of_namespace(locator: &Locator<'_>) -> Result<ExplainedPods> {
    let (session, namespace) = (locator.session, locator.session.namespace.as_deref());
    let pods = locator.list(Listing { namespace, ..Listing::default() }, |_| true).await?;
    let mut reader = Reader::new(&session.api, namespace);
    let families = reader.families(owners(&pods)).await?;
    let is_empty = pods.is_empty() && families.is_empty() && reader.unread.is_empty();
    ensure!(!is_empty, "there is no pod and no workload {}: check its name, or give -A", within(namespace));

    let places: BTreeMap<_, _> =
        families.iter().enumerate().flat_map(|(place, it)| it.keys().map(move |key| (key, place))).collect();
    let (mut kept, mut loose) = (vec![Vec::new(); families.len()], BTreeMap::<_, Vec<_>>::new());
    for pod in &pods {
        match pod.owner().and_then(|owner| places.get(&owner)) {
            Some(place) => kept[*place].push(pod),
            None => loose.entry((pod.name.namespace.clone(), workload_of(pod))).or_default().push(pod),
        }
    }
    let current =
        families.iter().zip(&kept).flat_map(|(it, pods)| pods.iter().filter(|pod| !it.has_replaced(&pod.standing)));
    let mut answers = asking::ask(session, current.chain(loose.values().flatten()).copied(), Whom::Suspects).await?;
    let of_families =
        families.iter().zip(&kept).map(|(family, pods)| ExplainedWorkload::of_family(family, pods, &answers));
    let of_loose = loose.into_iter().map(|(subject, pods)| ExplainedWorkload::of_pods(Some(subject), &pods, &answers));
    let mut workloads: Vec<_> = of_families.chain(of_loose).collect();

    judge(session, &mut workloads).await;
    let all = workloads.len();
    workloads.retain(|workload| workload.health() != Outcome::Fine);
    workloads.sort_by_key(|workload| Reverse(workload.health()));
    answers.pods.retain(|_, pod| pod.health() != Outcome::Fine);
    let mut explained =
        ExplainedPods { is_of_a_namespace: true, ..ExplainedPods::new(workloads, answers, reader.unread) };
    explained.verdict = explained.verdict_on(all, &within(namespace));
    Ok(explained)
}

/// For a pod whose owner is of no kind that is known here, or has gone. A mirror pod's owner is its node.
fn workload_of(pod: &Located) -> plegwatch_wire::Workload {
    let owner = pod.standing.owner.as_ref().filter(|owner| owner.kind != "Node");
    let (kind, name) = owner.map_or(("Pod", &pod.name.name), |owner| (&owner.kind, &owner.name));
    plegwatch_wire::Workload { kind: kind.into(), name: name.clone(), through: None }
}

/// A trait of the nodes only adds to a cause, so it is no matter if they cannot be read.
async fn judge(session: &Session, workloads: &mut [ExplainedWorkload]) {
    let nodes = workloads.iter().flat_map(|it| &it.causes).flat_map(|cause| cause.nodes_to_compare()).collect();
    let machines = machines::read(&session.api, &nodes).await.unwrap_or_default();
    for workload in workloads {
        workload.causes.iter_mut().for_each(|cause| cause.compare(&machines));
        workload.judge();
    }
}

impl ExplainedPods {
    fn new(workloads: Vec<ExplainedWorkload>, answers: Answers, unread: Vec<String>) -> Self {
        Self {
            verdict: Verdict::default(),
            workloads,
            pods: answers.pods.into_values().collect(),
            unread,
            faulty_nodes: answers.faulty_nodes.into_iter().collect(),
            coverage: answers.coverage,
            is_of_a_namespace: false,
            example: None,
        }
    }

    async fn of_one(session: &Session, mut workload: ExplainedWorkload, answers: Answers, unread: Vec<String>) -> Self {
        workload.doubt((!answers.coverage.is_whole()).then(|| "not every node answered".into()));
        workload
            .doubt((!unread.is_empty()).then(|| "nothing is seen to be wrong, but not all of it could be read".into()));
        judge(session, std::slice::from_mut(&mut workload)).await;
        let sick = workload
            .causes
            .first()
            .filter(|cause| cause.healthy.is_some())
            .and_then(|cause| cause.pods.first())
            .cloned();
        let mut explained = Self { verdict: workload.verdict.clone(), ..Self::new(vec![workload], answers, unread) };
        // A healthy pod in full would bury its controller's trouble.
        let is_alone = matches!(&explained.pods[..], [pod] if pod.health() != Outcome::Fine || explained.verdict.healthy != Some(false))
            && explained.coverage.is_whole();
        let is_example = |pod: &ExplainedPod| {
            is_alone || (Some(&pod.explanation.pod) == sick.as_ref() && pod.health() == Outcome::Trouble)
        };
        explained.example = explained.pods.iter().position(is_example);
        if let Some(place) = explained.example {
            explained.pods[place].add_quotes(session).await;
        }
        explained
    }

    fn verdict_on(&self, all: usize, scope: &str) -> Verdict {
        let sick = self.workloads.iter().filter(|workload| workload.health() == Outcome::Trouble).count();
        let (unknown, all) = (self.workloads.len() - sick, count(all, "workload"));
        let is_sure = self.unread.is_empty() && self.faulty_nodes.is_empty() && self.coverage.is_whole();
        let (healthy, summary) = match (sick, unknown) {
            (0, 0) if is_sure => (Some(true), format!("nothing is wrong with the {all} {scope}")),
            (0, 0) => (None, format!("not known: nothing is seen to be wrong with the {all} {scope}, but see below")),
            (0, _) => (None, format!("the health of {unknown} of {all} {scope} is not known")),
            (_, _) => {
                let more =
                    if unknown > 0 { format!(", and the health of {unknown} is not known") } else { String::new() };
                (Some(false), format!("{sick} of {all} {scope} {} sick{more}", if sick == 1 { "is" } else { "are" }))
            }
        };
        Verdict { healthy, summary, ..Verdict::default() }
    }

    pub fn describe(&self, page: &mut Page) {
        if self.is_of_a_namespace {
            page.paragraph("Verdict:   ", Outcome::of_health(self.verdict.healthy).style(), &self.verdict.summary)
                .end_line();
        }
        for workload in &self.workloads {
            workload.describe(page);
            page.end_line();
        }
        if !self.is_of_a_namespace && !self.pods.is_empty() {
            page.titled_table(&["POD", "NODE", "STAGE", "VERDICT"], self.pods.iter().map(ExplainedPod::row)).end_line();
        }
        if let Some(place) = self.example {
            self.pods[place].describe(page);
            page.end_line();
        }
        if let Some(node) = self.faulty_nodes.first() {
            let nodes = some_of(&self.faulty_nodes);
            let text = format!("something is wrong with {nodes}: `kubectl plegwatch explain node/{node}`");
            page.paragraph("Nodes:     ", Style::Warning, &text);
        }
        if !self.unread.is_empty() {
            let text = format!("{}. The chart's ClusterRole for readers has these rights.", self.unread.join("; "));
            page.paragraph("Not read:  ", Style::Warning, &text);
        }
        if self.coverage.asked > 0 {
            self.coverage.show(page);
        }
    }
}
