//! Which workloads die, why, and where does their start time go?

use std::time::Duration;

use super::{ORANGE_IF_ANY, WORKLOADS};
use crate::{
    Colour::{Green, Orange, Red},
    Dashboard, Panel,
    PanelType::{Bars, Stat, Table},
    Scope, Thresholds, Unit,
    dashboard::Layout,
    palette,
    promql::{CLUSTERS, OTHER, PER_BAR, POD_NAMESPACE, faulty_reasons, summed},
    rules::counts::{self, AGENTS_UP, ENDS, NAMED_SERIES, SLOW_START_TIME, SLOW_STARTS, WORKLOAD_ENDS},
};

const IN_RANGE: &str = "[$__range]";
/// A crash loop waits up to five minutes between two attempts.
const LATELY: &str = "[15m]";
const WORKLOAD: [&str; 3] = [POD_NAMESPACE, "workload", "cluster"];
const BY_CAUSE: &[&str] = &[POD_NAMESPACE, "workload", "reason", "short_of", "cluster"];
const BY_STAGE: &[&str] = &[POD_NAMESPACE, "workload", "stage", "cluster"];
const MOST_ROWS: usize = 100;
const MOST_SERIES: usize = 5;
/// Not "none": the figures at the top say whether anything was counting.
const NONE_COUNTED: &str = "None counted";

pub fn workloads() -> Dashboard {
    let layout = Layout::default()
        .section("In this time range. Ends show up to 5 minutes late, and starts up to 8")
        .line(3, [(5, ends()), (5, workloads_hit()), (4, slow_starts()), (5, unnamed()), (5, coverage())])
        .section("Which workloads die, and why: click one to see it alone")
        .line(9, [(24, ends_by_workload())])
        .line(9, [(24, workload_history())])
        .line(8, [(16, reason_history()), (8, ends_by_reason())])
        .line(7, [(12, ends_by_shortage()), (12, ends_by_namespace())])
        .section("Where start time goes: starts of 10 s or more, by their longest stage")
        .line(9, [(24, starts_by_workload())])
        .line(8, [(16, stage_history()), (8, starts_by_stage())]);
    Dashboard {
        name: WORKLOADS,
        title: "Workloads",
        description: "Which workloads die, why, and where their start time goes. Needs the recording rules.",
        scope: Scope::Workloads,
        range: Duration::from_secs(24 * 3600),
        sections: layout.finish(),
    }
}

/// Of the workloads that the dashboard's variables pick.
fn total(record: &str, by: &[&str], window: &str) -> String {
    summed(&format!(r#"{record}{{{CLUSTERS}, {POD_NAMESPACE}=~"$namespace", workload=~"$workload"}}"#), by, window)
}

/// Gives 0 for no result, but only with proof that the rules run and that the agents count by workload, or had none to name.
fn or_zero(expr: &str, window: &str) -> String {
    let named = format!("count(last_over_time({NAMED_SERIES}{{{CLUSTERS}}}{window}))");
    let faults = summed(&format!("{ENDS}{{{CLUSTERS}, {}}}", faulty_reasons()), &[], window);
    format!("{expr} or 0 * ({faults} == 0 or {named})")
}

fn headline(title: &str, expr: &str, window: &str) -> Panel {
    Panel::new(Stat, Unit::Count, title)
        .thresholds(ORANGE_IF_ANY)
        .when_empty("Unknown")
        .query("", or_zero(expr, window))
}

fn ends() -> Panel {
    headline("Abnormal ends", &total(WORKLOAD_ENDS, &[], IN_RANGE), IN_RANGE).about(
        "Ends of containers, other than those that completed, or stopped in time when asked to. Unknown if the \
         recording rules do not run, or if containers failed and no agent counts by workload.",
    )
}

fn workloads_hit() -> Panel {
    headline("Workloads hit", &format!("count({})", total(WORKLOAD_ENDS, &WORKLOAD, IN_RANGE)), IN_RANGE)
        .about("Workloads with an abnormal end. A pod with no owner is a workload of its own.")
}

fn slow_starts() -> Panel {
    headline("Slow starts", &total(SLOW_STARTS, &[], IN_RANGE), IN_RANGE)
        .about("Starts of pods that took 10 s or more. One that has not finished is not counted.")
        .thresholds(Thresholds::NEUTRAL)
}

fn unnamed() -> Panel {
    let others = summed(&format!(r#"{WORKLOAD_ENDS}{{{CLUSTERS}, workload="{OTHER}"}}"#), &[], IN_RANGE);
    headline("Ends not named", &others, IN_RANGE).about(
        "An agent names only so many workloads at a time, and counts the rest as (other). They may be of any \
         namespace. `kubectl plegwatch exits --summary` names them.",
    )
}

fn coverage() -> Panel {
    let minutes = format!("min(sum_over_time({AGENTS_UP}{{{CLUSTERS}}}{IN_RANGE}))");
    Panel::new(Stat, Unit::Share, "Time covered")
        .about(
            "The share of the time range in which the rules ran and the agents answered, in the cluster where it is \
             lowest. The counts lack the rest.",
        )
        .thresholds(Thresholds { base: Red, steps: &[(0.5, Orange), (0.9, Green)] })
        .when_empty("Unknown")
        .query("", format!("clamp_max({minutes} * {} / $__range_s, 1)", counts::ENDS_INTERVAL.as_secs()))
}

fn ranking(title: &str, labels: &'static [&'static str], ends: &str) -> Panel {
    let highest = format!("sort_desc(topk({MOST_ROWS}, {ends}))");
    Panel::new(Table { labels }, Unit::Count, title).when_empty(NONE_COUNTED).column("Ends", Unit::Count, highest)
}

fn ends_by(title: &str, labels: &'static [&'static str]) -> Panel {
    ranking(title, labels, &total(WORKLOAD_ENDS, labels, IN_RANGE))
}

fn ends_by_workload() -> Panel {
    ends_by("Abnormal ends, and what the container was short of", BY_CAUSE).about(&format!(
        "The {MOST_ROWS} largest counts. deleted and spec_changed are containers that did not stop in their grace \
         period. `kubectl plegwatch exits -n NAMESPACE WORKLOAD` lists each end."
    ))
}

fn ends_by_reason() -> Panel {
    ends_by("By reason", &["reason"]).about("Abnormal ends of all the picked workloads.")
}

fn ends_by_shortage() -> Panel {
    let ends = total(WORKLOAD_ENDS, &["short_of"], IN_RANGE).replace(CLUSTERS, &format!(r#"{CLUSTERS}, short_of!="""#));
    ranking("By shortage", &["short_of"], &ends).about("Only the ends at which a resource was seen to be short.")
}

fn ends_by_namespace() -> Panel {
    ends_by("By namespace", &[POD_NAMESPACE]).about("Abnormal ends of all the picked workloads.")
}

fn reason_history() -> Panel {
    Panel::new(Bars, Unit::Count, "When, by reason")
        .about("Each bar counts the abnormal ends in its time.")
        .colours(palette::reasons())
        .when_empty(NONE_COUNTED)
        .query("{{reason}}", total(WORKLOAD_ENDS, &["reason"], PER_BAR))
}

fn workload_history() -> Panel {
    let ends = total(WORKLOAD_ENDS, &[POD_NAMESPACE, "workload"], PER_BAR);
    Panel::new(Bars, Unit::Count, &format!("When, for the {MOST_SERIES} worst workloads of each bar"))
        .about("One workload that sets in points to its rollout, and many at once to something that they share.")
        .when_empty(NONE_COUNTED)
        .query(&format!("{{{{{POD_NAMESPACE}}}}} {{{{workload}}}}"), format!("topk({MOST_SERIES}, {ends})"))
}

fn starts_by(title: &str, labels: &'static [&'static str]) -> Panel {
    let time = format!("topk({MOST_ROWS}, {})", total(SLOW_START_TIME, labels, IN_RANGE));
    let starts = total(SLOW_STARTS, labels, IN_RANGE);
    Panel::new(Table { labels }, Unit::Count, title)
        .when_empty(NONE_COUNTED)
        .column("Time in all", Unit::TotalTime, format!("sort_desc({time})"))
        .column("Starts", Unit::Count, format!("{starts} and {time}"))
        .column("Mean", Unit::Seconds, format!("round({time} / {starts})"))
}

fn starts_by_workload() -> Panel {
    starts_by("Slow starts, by workload", BY_STAGE).about(
        "A start's whole time counts for the stage that took longest. `kubectl plegwatch starts -n NAMESPACE WORKLOAD` \
         gives every stage.",
    )
}

fn starts_by_stage() -> Panel {
    Panel::new(Table { labels: &["stage"] }, Unit::Count, "Time in slow starts, by stage")
        .about("Of all the picked workloads. A start's whole time counts for the stage that took longest.")
        .when_empty(NONE_COUNTED)
        .column("Time in all", Unit::TotalTime, format!("sort_desc({})", total(SLOW_START_TIME, &["stage"], IN_RANGE)))
}

fn stage_history() -> Panel {
    Panel::new(Bars, Unit::Count, "When, by stage")
        .about("Each bar counts the slow starts that finished in its time.")
        .colours(palette::stages())
        .when_empty(NONE_COUNTED)
        .query("{{stage}}", total(SLOW_STARTS, &["stage"], PER_BAR))
}

fn failed_lately(by: &[&str]) -> String {
    summed(&format!("{WORKLOAD_ENDS}{{{CLUSTERS}, {}}}", faulty_reasons()), by, LATELY)
}

const KEEP_DYING: &str = "Workloads whose containers failed or were killed twice or more in the last 15 minutes, as in \
                          a crash loop. The node variable does not narrow this panel.";

/// For the Fleet dashboard, as is the next.
pub fn dying_count() -> Panel {
    headline("Workloads that keep dying", &format!("count({} >= 2)", failed_lately(&WORKLOAD)), LATELY)
        .about(KEEP_DYING)
}

pub fn dying() -> Panel {
    let (ends, all) = (failed_lately(BY_CAUSE), failed_lately(&WORKLOAD));
    let repeated = format!("{ends} and on ({}) {all} >= 2", WORKLOAD.join(", "));
    ranking("Workloads that keep dying: the last 15 minutes", BY_CAUSE, &repeated)
        .about(KEEP_DYING)
        .thresholds(ORANGE_IF_ANY)
}
