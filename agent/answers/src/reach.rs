//! How far back an answer goes, so that "nothing happened" cannot be mistaken for "nothing is kept".

use plegwatch_wire::Reach;

use crate::terminal::{Page, Style, plain};

pub fn describe(page: &mut Page, reach: &Reach) {
    if let Some(since) = &reach.since {
        page.paragraph("History:   ", Style::Faint, &format!("since {since}"));
    }
    describe_cut(page, reach);
}

pub fn describe_cut(page: &mut Page, reach: &Reach) {
    if let Some(cut) = &reach.cut {
        page.paragraph("Left out:  ", Style::Warning, cut);
    }
}

/// For output that has no place for it, such as a JSON array.
pub fn warn_of_cut(reach: &Reach) {
    if let Some(cut) = &reach.cut {
        eprintln!("plegwatch: {}", plain(cut));
    }
}
