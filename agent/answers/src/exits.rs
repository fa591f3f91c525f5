//! The containers that have ended, as a table.

use plegwatch_engine::Reason;
use plegwatch_wire::Exit;

use crate::terminal::{Page, Style, span};

pub fn list(page: &mut Page, exits: &[Exit]) {
    let titles = ["AGO", "POD", "CONTAINER", "REASON", "CODE", "IT"].map(|title| (Style::Faint, title.to_owned()));
    if exits.is_empty() {
        page.put(Style::Plain, "No such end is known.").end_line();
    } else {
        page.table("", &[titles.to_vec()].into_iter().chain(exits.iter().map(row)).collect::<Vec<_>>());
    }
}

fn row(Exit { namespace, pod, pod_uid, death }: &Exit) -> Vec<(Style, String)> {
    let name = namespace.as_ref().zip(pod.as_ref()).map(|(namespace, pod)| format!("{namespace}/{pod}"));
    let is_ordinary = Reason::ALL.iter().any(|reason| reason.is_ordinary() && reason.as_str() == death.reason);
    vec![
        (Style::Faint, span(death.age_seconds)),
        (Style::Strong, name.unwrap_or_else(|| pod_uid.clone())),
        (Style::Plain, death.container.clone()),
        (if is_ordinary { Style::Good } else { Style::Bad }, death.reason.clone()),
        (Style::Plain, death.exit_code.to_string()),
        (Style::Plain, death.description.clone()),
    ]
}
