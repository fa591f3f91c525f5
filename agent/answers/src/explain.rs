//! What is wrong with a pod or a node, as text.

use anyhow::Result;
use plegwatch_engine::{Layer, PodStage};
use plegwatch_wire::{Answer, Explanation, LayerState, PodExplanation, Restarts};

use crate::{
    node, reach,
    terminal::{Page, Style, print_json, span},
    verdict::{answer, evidence},
};

pub fn show(explanation: &Answer<Explanation>, json: bool) -> Result<()> {
    if json {
        reach::warn_of_cut(&explanation.reach);
        return Ok(print_json(&explanation.answer)?);
    }
    let mut page = Page::for_stdout();
    describe(&mut page, explanation);
    Ok(page.print()?)
}

pub fn describe(page: &mut Page, explanation: &Answer<Explanation>) {
    match &explanation.answer {
        Explanation::Pod(pod) => describe_pod(page, pod),
        Explanation::Node(node) => node::describe(page, node),
    }
    reach::describe(page, &explanation.reach);
}

fn describe_pod(page: &mut Page, pod: &PodExplanation) {
    page.put(Style::Strong, format!("Pod {}/{}", pod.namespace, pod.pod));
    if pod.stage.name != PodStage::Unknown.as_str() {
        page.put(Style::Faint, format!("  {} for {}", pod.stage.name, span(pod.stage.age_seconds)));
    }
    answer(page.end_line().end_line(), &pod.verdict, &pod.from_kubernetes);
    for (label, words) in [("Started:   ", &pod.started), ("Stopping:  ", &pod.stopping)] {
        words.iter().for_each(|words| _ = page.paragraph(label, Style::Plain, words));
    }
    for Restarts { container, count, reasons, .. } in &pod.restarts {
        let reasons: Vec<_> = reasons.iter().map(|it| format!("{} {}", it.count, it.reason)).collect();
        let reasons =
            if reasons.is_empty() { String::new() } else { format!(". Its known ends: {}", reasons.join(", ")) };
        page.paragraph("Restarts:  ", Style::Plain, &format!("{count} of {container}{reasons}"));
    }
    page.end_line();
    let titles = ["container", "id"].into_iter().chain(Layer::ALL.iter().map(|layer| layer.as_str()));
    let mut rows = vec![titles.map(|title| (Style::Faint, title.to_uppercase())).collect::<Vec<_>>()];
    for container in &pod.containers {
        let names = [(Style::Strong, container.container.clone()), (Style::Faint, short(&container.container_id))];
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
            "{}, {} ago{}: {} ({}) {}{}",
            death.reason,
            span(death.age_seconds),
            if death.of_earlier_pod { ", in an earlier pod of this name" } else { "" },
            death.container,
            short(&death.container_id),
            death.description,
            death.ran_seconds.map_or(String::new(), |ran| format!(". It ran for {}", span(ran))),
        );
        page.paragraph("Last end:  ", Style::Plain, &text);
    }
    for note in &pod.notes {
        page.paragraph("Note:      ", Style::Warning, note);
    }
    // A finding has the stack among its evidence.
    for line in pod.stage.stack.iter().filter(|_| pod.findings.is_empty() && pod.stage.is_stack_telling) {
        page.paragraph("Worker:    ", Style::Faint, line);
    }
    evidence(page, &pod.calls, &pod.findings);
}

/// As `crictl ps` shows it.
fn short(id: &str) -> String {
    format!("{id:.13}")
}

fn layer_cell(view: &LayerState) -> (Style, String) {
    match (&view.state, view.age_seconds, view.behind_seconds) {
        (Some(state), _, Some(behind)) => (Style::Bad, format!("{state}, {} behind", span(behind))),
        (Some(state), Some(age), None) => (Style::Good, format!("{state} {}", span(age))),
        _ => (Style::Faint, "not seen".to_owned()),
    }
}
