//! A timeline as one self-contained page: a lane for each layer, and time running down. It has no script.
//!
//! Rows are in order and not to scale, since one incident spans milliseconds and minutes. Pauses are marked instead.

use std::{fmt::Write as _, time::Duration};

use plegwatch_engine::{Elapsed, Layer};
use plegwatch_wire::{Answer, Step, Timeline};

use crate::{
    steps::{container, time_of_day},
    terminal::{plain, span},
};

const PAUSE: Duration = Duration::from_secs(3);

pub fn page(Answer { answer: timeline, reach, .. }: &Answer<Timeline>) -> String {
    let (node, versions, style) = (&timeline.node.name, &timeline.node.versions, include_str!("swimlanes.css"));
    let subject = escape(&timeline.pod.as_ref().map_or_else(|| format!("node/{node}"), ToString::to_string));
    let (from, cut) = (reach.since.as_deref().unwrap_or("its start"), reach.cut.as_deref().unwrap_or_default());
    let about = escape(&format!(
        "Node {node}, kubelet {}, {} {}. From {from} to {}. {cut}",
        versions.kubelet, versions.runtime, versions.runtime_version, timeline.until
    ));
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{subject}: plegwatch timeline</title>\n<style>\n{style}</style>\n<h1>{subject}</h1>\n<p class=\"about\">{about}</p>\n"
    );
    for finding in &timeline.findings {
        let (id, state) = (finding.id, if finding.open { "open" } else { "closed" });
        let (kind, summary) = (escape(&finding.kind), escape(&finding.summary));
        _ = writeln!(html, "<p class=\"finding {state}\"><b>#{id} {kind}</b> ({state}) {summary}</p>");
    }
    html += "<table>\n<thead><tr><th>Time (UTC)</th>";
    for layer in Layer::ALL {
        _ = write!(html, "<th class=\"{layer}\">{layer}</th>");
    }
    html += "</tr></thead>\n<tbody>\n";
    let mut previous = None;
    for step in &timeline.steps {
        let pause = previous.replace(step.monotonic_ns).and_then(|previous| step.monotonic_ns.checked_sub(previous));
        if let Some(pause) = pause.map(Duration::from_nanos).filter(|pause| *pause >= PAUSE) {
            _ = writeln!(html, "<tr class=\"pause\"><td colspan=\"5\">{} later</td></tr>", Elapsed(pause));
        }
        _ = write!(html, "<tr><th>{}</th>", escape(time_of_day(step)));
        // A later release's layer has no lane, and its steps must not vanish.
        let lane = Layer::ALL.iter().find(|layer| layer.as_str() == step.layer).unwrap_or(&Layer::Kernel);
        for layer in Layer::ALL {
            let card = if layer == lane { card(timeline, step) } else { String::new() };
            _ = write!(html, "<td class=\"{layer}\">{card}</td>");
        }
        html += "</tr>\n";
    }
    html + "</tbody>\n</table>\n</html>\n"
}

fn card(timeline: &Timeline, step: &Step) -> String {
    let class = if step.trouble {
        " trouble"
    } else if step.transition.is_some() {
        " news"
    } else {
        ""
    };
    let delay = match (step.after_kernel_seconds, step.after_previous_layer_seconds) {
        (Some(kernel), Some(hop)) if step.layer != Layer::Runtime.as_str() => {
            format!("+{} after the kernel, +{} for this hop", span(kernel), span(hop))
        }
        (Some(kernel), _) => format!("+{} after the kernel", span(kernel)),
        (None, _) => String::new(),
    };
    format!(
        "<div class=\"step{class}\"><code>{}</code> {}<small>{delay}</small></div>",
        escape(&container(timeline, step)),
        escape(&step.event)
    )
}

fn escape(text: &str) -> String {
    plain(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
