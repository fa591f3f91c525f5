//! A timeline as one self-contained page: a lane for each layer, and time running down. It has no script.
//!
//! Rows are in order and not to scale, since one incident spans milliseconds and minutes. Pauses are marked instead.

use std::{fmt::Write as _, time::Duration};

use plegwatch_engine::{Layer, PodName, Span, timeline::Step};
use plegwatch_recording::Replay;

use super::{
    span,
    timeline::{container, time_of_day},
};
use crate::terminal::plain;

const PAUSE: Duration = Duration::from_secs(3);

pub fn page(replay: &Replay, pod: &PodName, steps: &[Step]) -> String {
    let (from, to) = replay.period();
    let (pod, node, style) = (escape(&pod.to_string()), &replay.node, include_str!("swimlanes.css"));
    let versions = &node.versions;
    let about = escape(&format!(
        "Node {}, kubelet {}, {} {}. From {from} to {to}.",
        node.name, versions.kubelet, versions.runtime, versions.runtime_version
    ));
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{pod}: plegwatch timeline</title>\n<style>\n{style}</style>\n<h1>{pod}</h1>\n<p class=\"about\">{about}</p>\n"
    );
    for finding in replay.findings() {
        if steps.iter().any(|step| finding.pod_uid.as_ref() == Some(&step.pod_uid)) {
            let state = if finding.open { "open" } else { "closed" };
            _ = writeln!(
                html,
                "<p class=\"finding {state}\"><b>#{} {}</b> ({state}) {}</p>",
                finding.id.0,
                finding.kind,
                escape(&finding.summary)
            );
        }
    }
    html += "<table>\n<thead><tr><th>Time (UTC)</th>";
    for layer in Layer::ALL {
        _ = write!(html, "<th class=\"{layer}\">{layer}</th>");
    }
    html += "</tr></thead>\n<tbody>\n";
    let mut previous = None;
    for step in steps {
        let pause = previous.replace(step.monotonic_ns).map(|previous| step.monotonic_ns - previous);
        if let Some(pause) = pause.filter(|pause| *pause >= PAUSE) {
            _ = writeln!(html, "<tr class=\"pause\"><td colspan=\"5\">{} later</td></tr>", Span(pause));
        }
        _ = write!(html, "<tr><th>{}</th>", escape(time_of_day(step)));
        for layer in Layer::ALL {
            _ = write!(
                html,
                "<td class=\"{layer}\">{}</td>",
                if *layer == step.layer { card(step) } else { String::new() }
            );
        }
        html += "</tr>\n";
    }
    html + "</tbody>\n</table>\n</html>\n"
}

fn card(step: &Step) -> String {
    let class = if step.trouble {
        " trouble"
    } else if step.transition.is_some() {
        " news"
    } else {
        ""
    };
    let delay = match (step.after_kernel_seconds, step.after_previous_layer_seconds) {
        (Some(kernel), Some(hop)) if step.layer != Layer::Runtime => {
            format!("+{} after the kernel, +{} for this hop", span(kernel), span(hop))
        }
        (Some(kernel), _) => format!("+{} after the kernel", span(kernel)),
        (None, _) => String::new(),
    };
    format!(
        "<div class=\"step{class}\"><code>{}</code> {}<small>{delay}</small></div>",
        escape(&container(step)),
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
