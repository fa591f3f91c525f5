//! `kubectl plegwatch explain`

use std::collections::BTreeMap;

use anyhow::Result;
use http::StatusCode;
use plegwatch_answers::{
    explain,
    terminal::{Page, Style, print_json},
};
use plegwatch_wire::{Answer, Explanation, PodExplanation, PodName, Request, Stage, Verdict};
use serde_json::{Value, json};

use crate::{
    cli::{Options, Subject},
    cluster::{
        api::Rejection,
        nodes::{Node, Which},
        words,
    },
    gap::{Coverage, Failure, Reason},
    locate::{Located, Locator},
    outcome::Outcome,
    session::Session,
    target::Target,
};

type Explained = Answer<Explanation>;

/// The stage of a pod that no agent can know.
const UNSCHEDULED: &str = "unscheduled";

pub async fn run(options: &Options, subject: &Subject) -> Result<Outcome> {
    let target = Target::parse(&subject.words, options)?.required()?;
    let session = Session::open(options).await?;
    if let Target::Node(like) = &target {
        let node = session.node_like(like).await?;
        return show_one(&super::node::explain(&session, &node).await?, options);
    }
    let mut locator = Locator::new(&session, subject.node.as_deref()).await?;
    let pods = locator.pods(&target).await?;
    let outcome = match (&target, &pods[..]) {
        (Target::Pod(_), [pod]) => show_one(&of_pod(&session, pod).await?, options)?,
        _ => show_many(&session, &pods, options).await?,
    };
    Ok(outcome.max(locator.certainty))
}

async fn ask(session: &Session, node: &Node, pod: &PodName) -> Result<Explained, Failure> {
    session.asker.ask(node, &Request::Explain { pod: Some(pod.clone()) }).await
}

async fn of_pod(session: &Session, pod: &Located) -> Result<Explained> {
    let node = match &pod.node {
        Ok(name) => session.node(name).await?,
        Err(why) => return Ok(unscheduled(&pod.name, why)),
    };
    let mut explained = ask(session, &node, &pod.name).await.map_err(|failure| failure.on(&node))?;
    add_quotes(session, &mut explained).await;
    Ok(explained)
}

/// The agent's answer stands by itself, so a failure here is only noted.
async fn add_quotes(session: &Session, explained: &mut Explained) {
    let Explanation::Pod(pod) = &mut explained.answer else { return };
    if pod.verdict.healthy == Some(true) || pod.stage.name == UNSCHEDULED {
        return;
    }
    let name = PodName { namespace: pod.namespace.clone(), name: pod.pod.clone() };
    let unread = match words::quotes(&session.api, &name, &pod.verdict.summary).await {
        Ok((quotes, unread)) => {
            pod.from_kubernetes = quotes;
            unread.map(|error| ("Events", error))
        }
        Err(error) => Some(("status", error)).filter(|(_, error)| !Rejection::has_code(error, StatusCode::NOT_FOUND)),
    };
    pod.notes.extend(unread.map(|(what, error)| format!("Its {what} may say more, and could not be read: {error}.")));
}

fn unscheduled(pod: &PodName, why: &str) -> Explained {
    let next_step =
        format!("`kubectl describe pod -n {} {}` shows what the scheduler has tried.", pod.namespace, pod.name);
    let verdict = Verdict {
        healthy: Some(false),
        summary: format!("it is on no node yet: {why}"),
        next_step: Some(next_step),
        ..Verdict::default()
    };
    without_agent(pod, "", UNSCHEDULED, verdict)
}

fn unanswered(pod: &PodName, node: &str) -> Explained {
    without_agent(pod, node, "unknown", Verdict { summary: "its agent gave no answer".into(), ..Verdict::default() })
}

fn without_agent(pod: &PodName, node: &str, stage: &str, verdict: Verdict) -> Explained {
    let PodName { namespace, name: pod } = pod.clone();
    let stage = Stage { name: stage.into(), ..Stage::default() };
    let explanation = PodExplanation { namespace, pod, stage, verdict, ..PodExplanation::default() };
    Answer::new(node, plegwatch_wire::Reach::default(), Explanation::Pod(explanation))
}

fn health(explained: &Explained) -> Outcome {
    Outcome::of_health(explained.answer.verdict().healthy)
}

fn show_one(explained: &Explained, options: &Options) -> Result<Outcome> {
    if options.wants_json() {
        print_json(&as_json(explained))?;
    } else {
        let mut page = Page::for_stdout();
        describe(&mut page, explained);
        page.print()?;
    }
    Ok(health(explained))
}

fn describe(page: &mut Page, explained: &Explained) {
    match &explained.answer {
        Explanation::Pod(pod) if pod.stage.name == UNSCHEDULED => {
            page.put(Style::Strong, format!("{}/{}", pod.namespace, pod.pod)).end_line();
            page.paragraph("Verdict: ", Style::Bad, &pod.verdict.summary);
            page.paragraph("Next:    ", Style::Plain, pod.verdict.next_step.as_deref().unwrap_or_default());
        }
        Explanation::Pod(_) => {
            explain::describe(page, explained);
            page.put(Style::Faint, format!("From node {}.", explained.node)).end_line();
        }
        Explanation::Node(_) => explain::describe(page, explained),
    }
}

/// What `plegwatch explain --json` prints, with where it comes from.
fn as_json(explained: &Explained) -> Value {
    let mut object = json!(explained.answer);
    object["reach"] = json!(explained.reach);
    if let Explanation::Pod(_) = explained.answer {
        object["node"] = json!(Some(&explained.node).filter(|node| !node.is_empty()));
    }
    object
}

async fn show_many(session: &Session, pods: &[Located], options: &Options) -> Result<Outcome> {
    let (mut answers, coverage) = of_pods(session, pods).await?;
    coverage.require_access()?;
    let outcome = answers.values().map(health).fold(coverage.outcome(), Outcome::max);
    let is_shown =
        |explained: &Explained| health(explained) == Outcome::Trouble || (pods.len() == 1 && coverage.is_whole());
    if let Some(explained) = answers.values_mut().find(|explained| is_shown(explained)) {
        add_quotes(session, explained).await;
    }
    if options.wants_json() {
        print_json(&json!({ "pods": answers.values().map(as_json).collect::<Vec<_>>(), "coverage": coverage }))?;
        return Ok(outcome);
    }
    let mut page = Page::for_stdout();
    let heading = ["POD", "NODE", "STAGE", "VERDICT"].map(|name| (Style::Faint, name.to_owned())).to_vec();
    let rows: Vec<_> = [heading].into_iter().chain(answers.values().filter_map(row)).collect();
    page.table("", &rows).end_line();
    if let Some(explained) = answers.values().find(|explained| is_shown(explained)) {
        describe(&mut page, explained);
        page.end_line();
    }
    coverage.show(&mut page);
    page.print()?;
    Ok(outcome)
}

async fn of_pods<'a>(session: &Session, pods: &'a [Located]) -> Result<(BTreeMap<&'a PodName, Explained>, Coverage)> {
    let (mut answers, mut by_node) = (BTreeMap::new(), BTreeMap::<String, Vec<_>>::new());
    for Located { name, node, .. } in pods {
        answers.insert(name, node.as_ref().map_or_else(|why| unscheduled(name, why), |node| unanswered(name, node)));
        node.iter().for_each(|node| by_node.entry(node.clone()).or_default().push(name));
    }
    let nodes = session.nodes(Which::Named(&by_node.keys().cloned().collect())).await?;
    let ask_node = async |node: &Node| {
        let mut replies = Vec::new();
        for pod in by_node.get(&node.name).into_iter().flatten() {
            match ask(session, node, pod).await {
                // So that a silent node costs one deadline, and not one for each pod.
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                reply => replies.push((*pod, reply)),
            }
        }
        Ok(replies)
    };
    let keep = |node: &Node, replies: Vec<_>, coverage: &mut Coverage| {
        for (pod, reply) in replies {
            match reply {
                Ok(explained) => _ = answers.insert(pod, explained),
                Err(failure) => coverage.add(node, failure),
            }
        }
    };
    let coverage = session.asker.survey(&nodes, ask_node, keep).await;
    Ok((answers, coverage))
}

fn row(explained: &Explained) -> Option<Vec<(Style, String)>> {
    let Explanation::Pod(pod) = &explained.answer else { return None };
    let style = match health(explained) {
        Outcome::Fine => Style::Good,
        Outcome::Unknown => Style::Warning,
        Outcome::Trouble => Style::Bad,
    };
    Some(vec![
        (Style::Plain, format!("{}/{}", pod.namespace, pod.pod)),
        (Style::Plain, explained.node.clone()),
        (Style::Plain, pod.stage.name.clone()),
        (style, pod.verdict.summary.clone()),
    ])
}
