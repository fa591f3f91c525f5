//! What is wrong with a node, as text.

use plegwatch_engine::{PodStage, Source};
use plegwatch_wire::{Budget, Condition, MovingPod, Node, NodeExplanation};

use crate::{
    findings,
    terminal::{Page, Style, span},
    verdict::{answer, evidence},
};

const MOST_PODS: usize = 20;

pub fn heading(page: &mut Page, node: &Node) {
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

pub fn describe(page: &mut Page, state: &NodeExplanation) {
    heading(page, &state.node);
    answer(page.end_line(), &state.verdict, &[]);
    conditions(page, state);
    moving_pods(page, state);
    for note in &state.notes {
        page.paragraph("Note:      ", Style::Warning, note);
    }
    // Without an agent's answer, the API's is all there is.
    if !state.layers.is_empty() {
        layers(page.end_line(), state);
    }
    evidence(page, &state.calls, &state.findings);
    // A detector that lacks one of its sources can still have found this.
    let is_silent = |kind: &&String| state.findings.iter().all(|finding| finding.kind != **kind);
    findings::blind_spots(page, &state.blind.iter().filter(is_silent).cloned().collect::<Vec<_>>());
}

/// Those that say nothing is wrong take a word each.
fn conditions(page: &mut Page, state: &NodeExplanation) {
    let is_well = |it: &&Condition| it.status == if it.name.ends_with("Ready") { "True" } else { "False" };
    let (well, unwell): (Vec<_>, Vec<_>) = state.conditions.iter().partition(is_well);
    for Condition { name, status, reason, message, since, .. } in unwell {
        let since = since.as_ref().map_or(String::new(), |since| format!(" since {since}"));
        let pressure =
            state.pressure.iter().find(|it| it.condition == *name && it.description != state.verdict.summary);
        let message = pressure.map_or(message, |pressure| &pressure.description);
        page.paragraph("Condition: ", Style::Bad, &format!("{name} is {status}{since} ({reason}): {message}"));
    }
    let words = well.iter().map(|it| if it.status == "True" { it.name.clone() } else { format!("no {}", it.name) });
    let words: Vec<_> = state.cordoned.then(|| "cordoned".to_owned()).into_iter().chain(words).collect();
    if !words.is_empty() {
        page.paragraph("Status:    ", Style::Plain, &words.join(", "));
    }
}

fn moving_pods(page: &mut Page, state: &NodeExplanation) {
    for Budget { namespace, name, pods, healthy_pods, needed_pods, .. } in &state.budgets {
        let text = format!(
            "{namespace}/{}: disruption budget {name} allows no eviction, with {healthy_pods} healthy and {needed_pods} needed",
            pods.join(&format!(", {namespace}/"))
        );
        page.paragraph("Held:      ", Style::Warning, &text);
    }
    for MovingPod { namespace, pod, deleted, stage, age_seconds, waiting_for, .. } in state.pods.iter().take(MOST_PODS)
    {
        let wait = waiting_for.as_ref().map_or(String::new(), |wait| format!(", waiting for {wait}"));
        let is_stop = *deleted || PodStage::ALL.iter().any(|known| known.as_str() == stage && known.is_stop());
        let label = if is_stop { "Stopping:  " } else { "Starting:  " };
        page.paragraph(label, Style::Plain, &format!("{namespace}/{pod}: {stage} for {}{wait}", span(*age_seconds)));
    }
    if state.pods.len() > MOST_PODS {
        page.paragraph(
            "           ",
            Style::Faint,
            &format!("and {} more, which are in the JSON", state.pods.len() - MOST_PODS),
        );
    }
}

fn layers(page: &mut Page, state: &NodeExplanation) {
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
}
