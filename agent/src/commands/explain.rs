//! `plegwatch explain`

use std::process::ExitCode;

use anyhow::Result;
use plegwatch_engine::{
    Finding, Layer, PodStage,
    explain::{CallView, LayerView, NodeExplanation, PodExplanation, Verdict},
};
use plegwatch_recording::Node;

use super::{findings, span};
use crate::{
    cli::ExplainOptions,
    control::{self, Explanation, Request},
    terminal::{Page, Style, print_json},
};

pub fn run(options: &ExplainOptions) -> Result<ExitCode> {
    show(&control::ask(&options.control.socket, &Request::Explain(options.pod.clone()))?, options.output.json)
}

pub fn show(explanation: &Explanation, json: bool) -> Result<ExitCode> {
    let mut page = Page::for_stdout();
    match explanation {
        _ if json => print_json(explanation)?,
        Explanation::Pod(pod) => describe_pod(&mut page, pod),
        Explanation::Node { node, state } => describe_node(&mut page, node, state),
    }
    page.print()?;
    Ok(ExitCode::SUCCESS)
}

pub fn node_heading(page: &mut Page, node: &Node) {
    let versions = &node.versions;
    let parts = [
        ("kubelet", &versions.kubelet),
        (&versions.runtime, &versions.runtime_version),
        ("Linux", &versions.kernel),
        ("plegwatch", &versions.plegwatch),
    ];
    let known: Vec<_> = parts
        .iter()
        .filter(|(_, version)| !version.is_empty())
        .map(|(name, version)| format!("{name} {version}"))
        .collect();
    page.put(Style::Strong, format!("Node {}", node.name))
        .put(Style::Faint, format!("  {}", known.join(", ")))
        .end_line();
}

fn describe_pod(page: &mut Page, pod: &PodExplanation) {
    page.put(Style::Strong, format!("Pod {}/{}", pod.namespace, pod.pod));
    if pod.stage.name != PodStage::Unknown {
        page.put(Style::Faint, format!("  {} for {}", pod.stage.name, span(pod.stage.age_seconds)));
    }
    answer(page.end_line().end_line(), &pod.verdict);
    let titles = ["container", "id"].into_iter().chain(Layer::ALL.iter().map(|layer| layer.as_str()));
    let mut rows = vec![titles.map(|title| (Style::Faint, title.to_uppercase())).collect::<Vec<_>>()];
    for container in &pod.containers {
        let names = [(Style::Strong, container.container.clone()), (Style::Faint, container.container_id.short())];
        rows.push(names.into_iter().chain(container.layers.iter().map(layer_cell)).collect());
    }
    if pod.containers.is_empty() {
        page.paragraph("  ", Style::Plain, "None of its containers is running.")
    } else {
        page.table("  ", &rows)
    };
    page.end_line();
    for death in &pod.deaths {
        let text = format!(
            "{}, {} ago: {} ({}) {}",
            death.reason,
            span(death.age_seconds),
            death.container,
            death.container_id.short(),
            death.description,
        );
        page.paragraph("Last end:  ", Style::Plain, &text);
    }
    for note in &pod.notes {
        page.paragraph("Note:      ", Style::Warning, note);
    }
    // A finding has the stack among its evidence.
    for line in pod.stage.stack.iter().filter(|_| pod.findings.is_empty()) {
        page.paragraph("Worker:    ", Style::Faint, line);
    }
    evidence(page, &pod.calls, &pod.findings);
}

fn layer_cell(view: &LayerView) -> (Style, String) {
    match (view.state, view.age_seconds, view.behind_seconds) {
        (Some(state), _, Some(behind)) => (Style::Bad, format!("{state}, {} behind", span(behind))),
        (Some(state), Some(age), None) => (Style::Good, format!("{state} {}", span(age))),
        _ => (Style::Faint, "not seen".to_owned()),
    }
}

fn describe_node(page: &mut Page, node: &Node, state: &NodeExplanation) {
    node_heading(page, node);
    answer(page.end_line(), &state.verdict);
    let sources = node.sources.iter().map(|(source, status)| {
        let up = if status.up { (Style::Good, "up") } else { (Style::Warning, "down") };
        vec![(Style::Strong, source.to_string()), (up.0, up.1.to_owned()), (Style::Plain, status.detail.clone())]
    });
    page.table("  ", &sources.collect::<Vec<_>>()).end_line();
    let mode = state.pleg_mode.map_or("not seen yet", |mode| mode.as_str());
    let fallback = if state.pleg_fell_back { ", having fallen back from evented" } else { "" };
    let stall = if state.relist_age_seconds > 0.0 {
        format!("; no relist has succeeded for {}", span(state.relist_age_seconds))
    } else {
        String::new()
    };
    page.paragraph("PLEG:      ", Style::Plain, &format!("{mode}{fallback}{stall}"));
    let unjudged = Some(state.unjudged_containers).filter(|count| *count > 0);
    let unjudged = unjudged.map_or(String::new(), |count| format!(", and {count} that cannot be judged"));
    page.paragraph("Kernel:    ", Style::Plain, &format!("{} containers running{unjudged}", state.running_containers));
    for layer in &state.layers {
        let (style, text) = match layer.containers_behind {
            _ if !layer.watched => (Style::Warning, "not watched".to_owned()),
            0 => (Style::Good, "up to date".to_owned()),
            count => (Style::Bad, format!("behind on {count}, by up to {}", span(layer.oldest_pending_seconds))),
        };
        let label = match layer.layer {
            Layer::Kernel | Layer::Runtime => "Runtime:   ",
            Layer::Cache => "Cache:     ",
            Layer::Api => "API:       ",
        };
        page.paragraph(label, style, &text);
    }
    evidence(page, &state.calls, &state.findings);
    findings::blind_spots(page, &state.blind);
}

fn answer(page: &mut Page, verdict: &Verdict) {
    let style = verdict.healthy.map_or(Style::Warning, |healthy| if healthy { Style::Good } else { Style::Bad });
    page.paragraph("Verdict:   ", style, &verdict.summary);
    if let Some(step) = &verdict.next_step {
        page.paragraph("Next:      ", Style::Strong, step);
    }
    page.end_line();
}

fn evidence(page: &mut Page, calls: &[CallView], found: &[Finding]) {
    for call in calls {
        let about = call.about.as_ref().map_or(String::new(), |about| format!(" ({about})"));
        page.paragraph("Waiting:   ", Style::Warning, &format!("{} for {}{about}", call.call, span(call.age_seconds)));
    }
    if let Some((root, others)) = found.split_first() {
        page.paragraph(
            "Evidence:  ",
            Style::Faint,
            &format!("finding #{} {}, opened {}", root.id.0, root.kind, root.opened_at),
        );
        findings::evidence(page, "           ", root);
        for other in others {
            let cause = other.caused_by.map_or(String::new(), |cause| format!(", caused by #{}", cause.0));
            page.paragraph(
                "Also:      ",
                Style::Plain,
                &format!("#{} {}{cause}: {}", other.id.0, other.kind, other.summary),
            );
        }
    }
}
