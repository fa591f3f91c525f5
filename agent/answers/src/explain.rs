//! What is wrong with a pod or a node, as text.

use anyhow::Result;
use plegwatch_engine::{Layer, PodStage, Source};
use plegwatch_wire::{
    Answer, Call, Explanation, Finding, LayerState, Node, NodeExplanation, PodExplanation, Quote, Restarts, Verdict,
};

use crate::{
    findings, reach,
    terminal::{Page, Style, print_json, span},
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
        Explanation::Node(node) => describe_node(page, node),
    }
    reach::describe(page, &explanation.reach);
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

fn describe_node(page: &mut Page, state: &NodeExplanation) {
    node_heading(page, &state.node);
    answer(page.end_line(), &state.verdict, &[]);
    page.end_line();
    let mut sources: Vec<_> = state.node.sources.iter().collect();
    sources.sort_by_key(|(name, _)| Source::ALL.iter().take_while(|source| source.as_str() != *name).count());
    let sources = sources.into_iter().map(|(source, status)| {
        let up = if status.up { (Style::Plain, "watched") } else { (Style::Warning, "down") };
        vec![(Style::Strong, source.to_string()), (up.0, up.1.to_owned()), (Style::Plain, status.detail.clone())]
    });
    page.table("  ", &sources.collect::<Vec<_>>()).end_line();
    let mode = state.pleg_mode.as_deref().unwrap_or("not seen yet");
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
        let fault = state.findings.iter().find(|finding| finding.layer == layer.layer && finding.pod.is_none());
        let (style, text) = match (layer.containers_behind, fault) {
            _ if !layer.watched => (Style::Warning, "not watched".to_owned()),
            (0, None) => (Style::Good, "up to date".to_owned()),
            (0, Some(fault)) => (Style::Bad, format!("see finding #{}. No container is behind yet", fault.id)),
            (count, _) => (Style::Bad, format!("behind on {count}, by up to {}", span(layer.oldest_pending_seconds))),
        };
        let label = match layer.layer.as_str() {
            "runtime" => "Runtime:",
            "cache" => "Cache:",
            "api" => "API:",
            later => &format!("{later}:"),
        };
        page.paragraph(&format!("{label:10} "), style, &text);
    }
    evidence(page, &state.calls, &state.findings);
    findings::blind_spots(page, &state.blind);
}

fn answer(page: &mut Page, verdict: &Verdict, quotes: &[Quote]) {
    let style = verdict.healthy.map_or(Style::Warning, |healthy| if healthy { Style::Good } else { Style::Bad });
    page.paragraph("Verdict:   ", style, &verdict.summary);
    for Quote { source, container, text, .. } in quotes {
        let of = container.as_ref().map_or(String::new(), |container| format!(" of {container}"));
        page.paragraph("It says:   ", Style::Plain, &format!("{text} ({source}{of})"));
    }
    if let Some(step) = &verdict.next_step {
        page.paragraph("Next:      ", Style::Strong, step);
    }
}

fn evidence(page: &mut Page, calls: &[Call], found: &[Finding]) {
    for call in calls {
        let about = call.about.as_ref().map_or(String::new(), |about| format!(" ({about})"));
        page.paragraph("Waiting:   ", Style::Warning, &format!("{} for {}{about}", call.call, span(call.age_seconds)));
    }
    if let Some((root, others)) = found.split_first() {
        page.paragraph(
            "Evidence:  ",
            Style::Faint,
            &format!("finding #{} {}, opened {}", root.id, root.kind, root.opened_at),
        );
        findings::evidence(page, "           ", root);
        for other in others {
            let cause = other.caused_by.map_or(String::new(), |cause| format!(", caused by #{cause}"));
            page.paragraph(
                "Also:      ",
                Style::Plain,
                &format!("#{} {}{cause}: {}", other.id, other.kind, other.summary),
            );
        }
    }
}
