//! Where the time of some pods' starts has gone.

use std::collections::BTreeMap;

use plegwatch_wire::Start;
use serde::Serialize;

use crate::terminal::{Page, Style, span};

/// The slowest are listed, and all are summed up.
const LISTED: usize = 10;
const SHORTEST_SHOWN_SECONDS: f64 = 0.1;

/// What `starts --json` prints.
#[derive(Serialize)]
pub struct Summary {
    /// The oldest first.
    pub starts: Vec<Start>,
    /// By the time that they have taken in all, the longest first.
    pub stages: Vec<StageSummary>,
    pub dominant: Option<String>,
}

#[derive(Serialize)]
pub struct StageSummary {
    pub stage: String,
    /// A start that had no such stage counts as 0.
    pub median_seconds: f64,
    pub worst_seconds: f64,
    pub worst_pod: String,
    /// Its part of the time of all the starts, from 0 to 1.
    pub share: f64,
}

impl Summary {
    pub fn of(mut starts: Vec<Start>) -> Self {
        starts.sort_by(|one, other| one.began_at.cmp(&other.began_at));
        let mut by_stage = BTreeMap::<_, Vec<_>>::new();
        for (start, time) in starts.iter().flat_map(|start| start.stages.iter().map(move |time| (start, time))) {
            by_stage.entry(&time.stage).or_default().push((time.seconds, start));
        }
        let whole = starts.iter().map(|start| start.seconds).sum::<f64>().max(f64::EPSILON);
        let sum_up = |(stage, times): (&String, Vec<(f64, &Start)>)| {
            let (worst_seconds, worst) = *times.iter().max_by(|one, other| one.0.total_cmp(&other.0))?;
            let mut seconds: Vec<_> = times.iter().map(|(seconds, _)| *seconds).collect();
            seconds.resize(starts.len(), 0.0);
            let share = (seconds.iter().sum::<f64>() / whole * 1e3).round() / 1e3;
            Some(StageSummary {
                stage: stage.clone(),
                median_seconds: median(seconds),
                worst_seconds,
                worst_pod: name(worst),
                share,
            })
        };
        let mut stages: Vec<_> = by_stage.into_iter().filter_map(sum_up).collect();
        stages.sort_by(|one, other| other.share.total_cmp(&one.share));
        Self { dominant: stages.first().map(|first| first.stage.clone()), stages, starts }
    }

    pub fn show(&self, page: &mut Page) {
        let mut slowest: Vec<_> = self.starts.iter().collect();
        slowest.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        let Some((worst, dominant)) = slowest.first().zip(self.stages.first()) else {
            page.paragraph(
                "",
                Style::Plain,
                "No such start is known. One counts once it is over, if an agent saw the pod arrive.",
            );
            return;
        };
        let took = match slowest.len() {
            1 => format!("1 start took {}", span(worst.seconds)),
            count => {
                let median = median(slowest.iter().map(|start| start.seconds).collect());
                format!("{count} starts took {} in the median, and {} at worst", span(median), span(worst.seconds))
            }
        };
        let headline = format!(
            "{took}. The {} stage dominates, with {:.0} % of the time.",
            dominant.stage,
            dominant.share * 100.0
        );
        page.paragraph("", Style::Strong, &headline).end_line();

        let row = |cells: &[String], style| cells.iter().map(|cell| (style, cell.clone())).collect::<Vec<_>>();
        let titles =
            |titles: &[&str]| titles.iter().map(|title| (Style::Faint, (*title).to_owned())).collect::<Vec<_>>();
        let stages = self.stages.iter().map(|it| {
            row(
                &[it.stage.clone(), span(it.median_seconds), span(it.worst_seconds), it.worst_pod.clone()],
                Style::Plain,
            )
        });
        page.table(
            "",
            &[titles(&["STAGE", "MEDIAN", "WORST", "IN POD"])].into_iter().chain(stages).collect::<Vec<_>>(),
        )
        .end_line();
        let starts = slowest.iter().take(LISTED).map(|start| {
            let notable = start.stages.iter().filter(|time| time.seconds >= SHORTEST_SHOWN_SECONDS);
            let stages: Vec<_> = notable.map(|time| format!("{} {}", time.stage, span(time.seconds))).collect();
            row(&[name(start), span(start.seconds), stages.join(", ")], Style::Plain)
        });
        let title = if slowest.len() > LISTED { "SLOWEST PODS" } else { "POD" };
        page.table("", &[titles(&[title, "TOOK", "BY STAGE"])].into_iter().chain(starts).collect::<Vec<_>>());
    }
}

fn name(start: &Start) -> String {
    format!("{}/{}", start.namespace, start.pod)
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    let at = |place: usize| seconds.get(place).copied().unwrap_or_default();
    (f64::midpoint(at(seconds.len().saturating_sub(1) / 2), at(seconds.len() / 2)) * 1e3).round() / 1e3
}

#[cfg(test)]
mod tests {
    use plegwatch_wire::StageTime;

    use super::*;

    #[test]
    fn the_stage_with_most_of_the_time_dominates_and_one_that_was_skipped_counts_as_nothing() {
        let start = |pod: &str, stages: &[(&str, f64)]| Start {
            namespace: "shop".into(),
            pod: pod.into(),
            seconds: stages.iter().map(|(_, seconds)| seconds).sum(),
            stages: stages
                .iter()
                .map(|(stage, seconds)| StageTime { stage: (*stage).into(), seconds: *seconds, ..StageTime::default() })
                .collect(),
            ..Start::default()
        };
        let starts = [
            start("a", &[("image", 60.0), ("sandbox", 2.0)]),
            start("b", &[("sandbox", 1.0)]),
            start("c", &[("sandbox", 7.0)]),
        ];
        let summary = Summary::of(starts.into());
        let stages: Vec<_> =
            summary.stages.iter().map(|it| (&*it.stage, it.median_seconds, it.worst_seconds, &*it.worst_pod)).collect();
        assert_eq!(stages, [("image", 0.0, 60.0, "shop/a"), ("sandbox", 2.0, 7.0, "shop/c")]);
        let mut page = Page::new(false);
        summary.show(&mut page);
        assert!(
            page.text().starts_with(
                "3 starts took 7.0s in the median, and 1m02s at worst. The image stage dominates, with 86 %"
            ),
            "{}",
            page.text()
        );
    }
}
