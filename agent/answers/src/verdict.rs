//! The parts that a pod's explanation and a node's have in common.

use plegwatch_wire::{Call, Finding, Quote, Verdict};

use crate::{
    findings,
    terminal::{Page, Style, span},
};

pub fn answer(page: &mut Page, verdict: &Verdict, quotes: &[Quote]) {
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

pub fn evidence(page: &mut Page, calls: &[Call], found: &[Finding]) {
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
