//! Answers of another release, with a cut, and from a long history.
#![cfg(test)]

use plegwatch_answers::{
    exits, explain, findings,
    make::{self, Moment},
    swimlanes,
    terminal::Page,
    timeline,
};
use plegwatch_engine::timeline::Timelines;
use plegwatch_recording::Replay;
use plegwatch_wire::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const DEMO: &[u8] = include_bytes!("../../../samples/demo-v1.pwr");
const LATER: &str = "later<i>\u{1b}";

fn web() -> PodName {
    PodName { namespace: "default".into(), name: "web".into() }
}

/// Gives every object a field, and every word a value, that this release does not know.
fn make_later(value: &mut Value) {
    let words = ["kind", "severity", "cause", "reason", "layer", "state", "name", "call", "pleg_mode", "transition"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_later),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if words.contains(&name.as_str()) { *field = LATER.into() } else { make_later(field) }
            }
            // Maps of one type, and a pod's name, gain no fields.
            if !fields.contains_key("podresources") && !fields.keys().eq(["name", "namespace"]) {
                fields.insert("added".into(), json!({ "up": true }));
            }
        }
        _ => {}
    }
}

#[track_caller]
fn assert_reads_later<T: Serialize + DeserializeOwned>(answer: T, write: impl Fn(&mut Page, &Answer<T>)) {
    let mut later = serde_json::to_value(Answer::new("node", Reach::default(), answer)).unwrap();
    make_later(&mut later);
    let read = decode::<T>(later.to_string().as_bytes()).unwrap();
    assert_eq!(serde_json::to_value(&read).unwrap(), later, "-o json must pass on what it does not know");
    let mut page = Page::new(false);
    write(&mut page, &read);
    assert!(page.text().contains("later<i>\\u001b") && !page.text().contains('\u{1b}'), "{}", page.text());
}

#[test]
fn a_later_releases_answers_are_read_shown_and_passed_on() {
    let replay = Replay::of(DEMO).unwrap();
    let end = Moment::at_end_of(&replay);
    assert_reads_later(Explanation::Pod(end.explain_pod(&web()).unwrap().unwrap()), explain::describe);
    assert_reads_later(Explanation::Node(end.explain_node().unwrap()), explain::describe);
    assert_reads_later(end.findings(&replay.findings()).unwrap(), |page, read| findings::list(page, &read.answer, ""));
    let ends: Vec<Exit> = make::public(&replay.engine.exits(None, None, end.now)).unwrap();
    assert_reads_later(ends, |page, read| exits::list(page, &read.answer));
    assert_reads_later(make::timeline(&replay, Some(&web())).unwrap(), |page, read| {
        let html = swimlanes::page(read);
        assert!(html.matches("<div class=\"step").count() == read.answer.steps.len() && !html.contains("<i>"));
        timeline::describe(page, read);
    });
}

#[test]
fn every_form_of_an_answer_states_its_cut() {
    let replay = Replay::of(DEMO).unwrap();
    let reach = Reach { since: Some("yesterday".into()), cut: Some("The disk was full.".into()), ..Reach::default() };
    let steps = Answer::new("node", reach.clone(), Timeline::default());
    let node = Explanation::Node(Moment::at_end_of(&replay).explain_node().unwrap());
    let mut pages = [Page::new(false), Page::new(false)];
    timeline::describe(&mut pages[0], &steps);
    explain::describe(&mut pages[1], &Answer::new("node", reach, node));
    for text in [pages[0].text(), pages[1].text(), &swimlanes::page(&steps)] {
        assert!(text.contains("yesterday") && text.contains("The disk was full."), "{text}");
    }
}

#[test]
fn a_limited_timeline_drops_other_pods_first_and_then_says_what_it_dropped() {
    let pod = make::engine_name(&web());
    let limited = |pod, steps| Replay::with_timelines(Timelines::limited(pod, steps), DEMO).unwrap().timelines;
    let whole = Replay::of(DEMO).unwrap().timelines;
    let (all, own) = (whole.of_node().len(), whole.of(&pod));

    let one = limited(Some(pod.clone()), own.iter().filter(|step| !step.event.starts_with("the runtime ")).count());
    assert!(one.of_node().len() < all, "nothing was dropped");
    assert_eq!((one.of(&pod), one.dropped_until()), (own, None));

    let few = limited(None, 4);
    assert!(few.of_node().len() < 12 && few.dropped_until().is_some());
    // Refused writes get a new row once theirs is dropped.
    let latest =
        |timelines: &Timelines| timelines.of_node().into_iter().rfind(|step| !step.event.starts_with("refuses"));
    assert_eq!(latest(&few), latest(&whole));
}

#[test]
fn steps_after_a_reboot_come_after_those_before_it() {
    let times = |recording: &[u8]| {
        let steps = make::timeline(&Replay::of(recording).unwrap(), Some(&web())).unwrap().steps;
        steps.into_iter().map(|step| step.monotonic_ns).collect::<Vec<_>>()
    };
    let (once, twice) = (times(DEMO), times(&DEMO.repeat(2)));
    assert!(twice.len() > once.len() && twice.starts_with(&once), "{twice:?}");
}
