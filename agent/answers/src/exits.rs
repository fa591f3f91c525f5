//! The containers that have ended, as a list or by workload.

use plegwatch_wire::{Exit, ExitTally, ReasonExits, WorkloadExits};

use crate::{
    reasons::is_ordinary,
    terminal::{Page, Style, span},
    workloads::{self, SHOWN},
};

/// So many of the first rows are told in words.
const DESCRIBED: usize = 5;

pub fn list(page: &mut Page, exits: &[Exit]) {
    if exits.is_empty() {
        page.put(Style::Plain, "No such end is known.").end_line();
    } else {
        page.titled_table(&["AGO", "POD", "CONTAINER", "REASON", "CODE", "IT"], exits.iter().map(row));
    }
}

fn row(exit @ Exit { death, .. }: &Exit) -> Vec<(Style, String)> {
    vec![
        (Style::Faint, span(death.age_seconds)),
        (Style::Strong, pod(exit)),
        (Style::Plain, death.container.clone()),
        (if is_ordinary(&death.reason) { Style::Good } else { Style::Bad }, death.reason.clone()),
        (Style::Plain, death.exit_code.to_string()),
        (Style::Plain, death.description.clone()),
    ]
}

fn pod(Exit { namespace, pod, pod_uid, .. }: &Exit) -> String {
    let name = namespace.as_ref().zip(pod.as_ref()).map(|(namespace, pod)| format!("{namespace}/{pod}"));
    name.unwrap_or_else(|| pod_uid.clone())
}

/// `scope` is such as ` in namespace shop in the last 1h00m`.
pub fn summary(page: &mut Page, tally: &ExitTally, scope: &str) {
    let ends = tally.unranked + tally.workloads.iter().map(|workload| workload.count).sum::<u64>();
    let headline = match (ends, tally.routine) {
        (0, 0) => format!("No end is known{scope}."),
        (1, 0) => format!("1 end is known{scope}, and it was not routine."),
        (1, routine) => format!("1 of the {} ends known{scope} was not routine.", routine + 1),
        (0, routine) => format!("Only routine ends are known{scope}: {routine}."),
        (_, routine) => format!("{ends} of the {} ends known{scope} were not routine.", ends + routine),
    };
    page.paragraph("", Style::Strong, &headline);
    let shown = &tally.workloads[..SHOWN.min(tally.workloads.len())];
    if !shown.is_empty() {
        let titles = ["NAMESPACE", "WORKLOAD", "ENDS", "REASON", "SHORT OF", "NODES", "LATEST"];
        page.end_line().titled_table(&titles, shown.iter().flat_map(rows)).end_line();
    }
    for (workload, row) in shown.iter().filter_map(|it| Some((it, it.reasons.first()?))).take(DESCRIBED) {
        describe(page, workload, &row.latest);
    }
    workloads::left_out(page, "ends", tally.workloads.len(), tally.unranked);
}

fn rows(
    WorkloadExits { namespace, workload, reasons, .. }: &WorkloadExits,
) -> impl Iterator<Item = Vec<(Style, String)>> {
    reasons.iter().map(move |ReasonExits { reason, short_of, count, nodes, latest, .. }| {
        vec![
            (Style::Plain, namespace.clone().unwrap_or_default()),
            (Style::Strong, workloads::name(workload.as_ref())),
            (Style::Plain, count.to_string()),
            (Style::Bad, reason.clone()),
            (Style::Bad, short_of.clone().unwrap_or("-".into())),
            (Style::Plain, nodes.to_string()),
            (Style::Faint, format!("{} ago", span(latest.death.age_seconds))),
        ]
    })
}

fn describe(page: &mut Page, workload: &WorkloadExits, exit @ Exit { death, node, .. }: &Exit) {
    let on = node.as_ref().map_or(String::new(), |node| format!(" on {node}"));
    page.put(Style::Strong, workloads::name(workload.workload.as_ref()));
    page.put(Style::Faint, format!("  as in {}{on}", pod(exit))).end_line();
    page.paragraph("  ", Style::Plain, &format!("container {} {}", death.container, death.description));
    for shortage in death.short_of.iter().filter(|shortage| !death.description.contains(&shortage.description)) {
        page.paragraph("  Short of: ", Style::Plain, &format!("{}: {}", shortage.resource, shortage.description));
    }
    page.end_line();
}
