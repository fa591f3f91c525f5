//! Where the time of some pods' starts has gone.

use plegwatch_wire::{StageTimes, Start, StartTally, Workload, WorkloadStarts};
use serde::Serialize;

use crate::{
    tally::{count, median, total},
    terminal::{Page, Style, span},
    workloads::{self, SHOWN},
};

const LISTED: usize = 10;
const SHORTEST_SHOWN_SECONDS: f64 = 0.1;

/// What `starts --json` prints. A median is within 5 %.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StartSummary {
    pub count: u64,
    pub median_seconds: f64,
    pub worst_seconds: f64,
    /// By the time that they have taken in all, the longest first.
    pub stages: Vec<StageSummary>,
    pub dominant: Option<String>,
    /// In the same order.
    pub workloads: Vec<WorkloadSummary>,
    /// Starts that had no room in `workloads`.
    pub unranked: u64,
    /// Starts whose workload is not known. They are in the other counts, unless one workload was asked for.
    pub unassigned: u64,
    /// The 20 slowest, and of those the slowest first.
    pub starts: Vec<Start>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StageSummary {
    pub stage: String,
    /// A start that had no such stage counts as 0.
    pub median_seconds: f64,
    pub worst_seconds: f64,
    pub worst_pod: String,
    /// Its part of the time of all the starts, from 0 to 1.
    pub share: f64,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WorkloadSummary {
    pub namespace: String,
    /// Null where it is not known.
    pub workload: Option<Workload>,
    pub count: u64,
    pub total_seconds: f64,
    pub median_seconds: f64,
    pub worst_seconds: f64,
    pub worst_pod: String,
    /// The stage that took the most time.
    pub dominant: Option<String>,
    /// That stage's part of the time, from 0 to 1.
    pub share: f64,
}

impl From<StartTally> for StartSummary {
    fn from(tally: StartTally) -> Self {
        let (all, whole) = (count(&tally.times), total(&tally.times));
        let sum_up = |StageTimes { stage, times, .. }| StageSummary {
            stage,
            median_seconds: median(&times, all),
            share: share(total(&times), whole),
            worst_seconds: times.worst_seconds,
            worst_pod: times.worst_pod,
        };
        let mut stages: Vec<_> = tally.stages.into_iter().map(sum_up).collect();
        stages.sort_by(|one, other| other.share.total_cmp(&one.share));
        Self {
            count: all,
            median_seconds: median(&tally.times, all),
            worst_seconds: tally.times.worst_seconds,
            dominant: stages.first().map(|first| first.stage.clone()),
            stages,
            workloads: tally.workloads.into_iter().map(WorkloadSummary::from).collect(),
            unranked: tally.unranked,
            unassigned: tally.unassigned,
            starts: tally.slowest,
        }
    }
}

impl From<WorkloadStarts> for WorkloadSummary {
    fn from(WorkloadStarts { namespace, workload, times, stage_seconds, .. }: WorkloadStarts) -> Self {
        let (dominant, seconds) = stage_seconds.into_iter().max_by(|one, other| one.1.total_cmp(&other.1)).unzip();
        Self {
            namespace,
            workload,
            count: count(&times),
            total_seconds: (total(&times) * 1e3).round() / 1e3,
            median_seconds: median(&times, count(&times)),
            dominant,
            share: share(seconds.unwrap_or_default(), total(&times)),
            worst_seconds: times.worst_seconds,
            worst_pod: times.worst_pod,
        }
    }
}

impl StartSummary {
    /// `scope` is such as ` in namespace shop in the last 1h00m`.
    pub fn show(&self, page: &mut Page, scope: &str) {
        let Some(dominant) = self.stages.first() else {
            let text = format!("No start is known{scope}. One counts once it is over, if an agent saw the pod arrive.");
            page.paragraph("", Style::Plain, &text);
            return;
        };
        let (median, worst) = (span(self.median_seconds), span(self.worst_seconds));
        let took = match self.count {
            1 => format!("1 start took {worst}"),
            count => format!("{count} starts took {median} in the median, and {worst} at worst"),
        };
        let headline =
            format!("{took}. The {} stage dominates, with {} of the time.", dominant.stage, percent(dominant.share));
        page.paragraph("", Style::Strong, &headline);
        if !scope.is_empty() {
            page.paragraph("", Style::Faint, &format!("These are the starts{scope}."));
        }
        page.end_line();
        if self.workloads.len() > 1 {
            let titles = ["NAMESPACE", "WORKLOAD", "STARTS", "IN ALL", "MEDIAN", "WORST", "MOSTLY"];
            page.titled_table(&titles, self.workloads.iter().take(SHOWN).map(WorkloadSummary::row));
            workloads::left_out(page, "starts", self.workloads.len(), self.unranked);
            page.end_line();
        }
        let stages = self.stages.iter().map(|it| {
            plain_row([it.stage.clone(), span(it.median_seconds), span(it.worst_seconds), it.worst_pod.clone()])
        });
        page.titled_table(&["STAGE", "MEDIAN", "WORST", "IN POD"], stages).end_line();
        let starts = self.starts.iter().take(LISTED).map(|start| {
            let notable = start.stages.iter().filter(|time| time.seconds >= SHORTEST_SHOWN_SECONDS);
            let stages: Vec<_> = notable.map(|time| format!("{} {}", time.stage, span(time.seconds))).collect();
            plain_row([format!("{}/{}", start.namespace, start.pod), span(start.seconds), stages.join(", ")])
        });
        let title = if self.starts.len() > LISTED { "SLOWEST PODS" } else { "POD" };
        page.titled_table(&[title, "TOOK", "BY STAGE"], starts);
    }
}

impl WorkloadSummary {
    fn row(&self) -> Vec<(Style, String)> {
        plain_row([
            self.namespace.clone(),
            workloads::name(self.workload.as_ref()),
            self.count.to_string(),
            span(self.total_seconds),
            span(self.median_seconds),
            span(self.worst_seconds),
            self.dominant.as_ref().map_or(String::new(), |stage| format!("{stage}, {}", percent(self.share))),
        ])
    }
}

fn plain_row<const N: usize>(cells: [String; N]) -> Vec<(Style, String)> {
    cells.map(|cell| (Style::Plain, cell)).into()
}

fn share(part: f64, whole: f64) -> f64 {
    (part / whole.max(f64::EPSILON) * 1e3).round() / 1e3
}

fn percent(share: f64) -> String {
    format!("{:.0} %", share * 100.0)
}

#[cfg(test)]
mod tests {
    use plegwatch_wire::StageTime;

    use super::*;
    use crate::tally::StartSum;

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
        let mut sum = StartSum::new(10);
        starts.into_iter().for_each(|start| sum.count(start, None));
        let summary = StartSummary::from(sum.finish());
        let stages: Vec<_> =
            summary.stages.iter().map(|it| (&*it.stage, it.median_seconds, it.worst_seconds, &*it.worst_pod)).collect();
        assert_eq!(stages, [("image", 0.0, 60.0, "shop/a"), ("sandbox", 2.0, 7.0, "shop/c")]);
        let mut page = Page::new(false);
        summary.show(&mut page, "");
        assert!(
            page.text().starts_with(
                "3 starts took 7.0s in the median, and 1m02s at worst. The image stage dominates, with 86 %"
            ),
            "{}",
            page.text()
        );
    }
}
