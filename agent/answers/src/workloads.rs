//! What the rankings of ends and of starts have in common.

use plegwatch_wire::Workload;

use crate::terminal::{Page, Style};

/// JSON has all that are ranked.
pub(crate) const SHOWN: usize = 20;

pub(crate) fn name(workload: Option<&Workload>) -> String {
    workload.map_or("(not known)".into(), Workload::to_string)
}

/// `what` is `ends` or `starts`.
pub(crate) fn left_out(page: &mut Page, what: &str, ranked: usize, unranked: u64) {
    if ranked > SHOWN {
        page.paragraph(
            "Not shown: ",
            Style::Warning,
            &format!("the last {} of {ranked} workloads. -o json has them.", ranked - SHOWN),
        );
    }
    if unranked > 0 {
        let text = format!(
            "{unranked} {what}, since there are too many workloads to rank. A count may be too low: name a namespace."
        );
        page.paragraph("Unranked:  ", Style::Warning, &text);
    }
}

/// Says nothing of none. `are_left_out` where one workload was asked for.
pub fn unassigned(page: &mut Page, what: &str, count: u64, are_left_out: bool) {
    if count > 0 {
        let fate = if are_left_out { ", so they are left out. Name only the namespace to see them" } else { "" };
        let text = format!(
            "the workload of {count} of the {what} is not known{fate}. An older agent recorded them, or one \
             that did not see their pods in the API."
        );
        page.paragraph("No owner:  ", Style::Warning, &text);
    }
}
