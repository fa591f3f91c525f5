//! The timeline's page in real Chromium. It leaves a screenshot in `target/tmp/timeline.png`.
#![cfg(test)]

mod chromium;
#[path = "../samples/mod.rs"]
mod samples;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use self::chromium::Chromium;
use self::samples::{DEMO, HOSTILE_NAME};

/// Each step's text, and the heading of the lane that it is drawn in.
const STEPS: &str = "[...document.querySelectorAll('.step')].map(step => {
    const box = step.getBoundingClientRect();
    const above = heading => heading.getBoundingClientRect();
    const lane = [...document.querySelectorAll('thead th')]
        .find(heading => above(heading).left <= box.left && box.right <= above(heading).right);
    return { lane: lane?.textContent, text: step.innerText, top: box.top, colour: getComputedStyle(step).backgroundColor };
})";

/// Writes the page, and returns it with the steps that it should show.
fn page_of(recording: &Path, pod: &str, name: &str) -> (PathBuf, Vec<Value>) {
    let page = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut replay = Command::new(env!("CARGO_BIN_EXE_plegwatch"));
    replay.arg("replay").arg(recording).args(["--timeline", pod, "--json", "--html"]).arg(&page);
    (page, serde_json::from_slice(&replay.output().unwrap().stdout).unwrap())
}

#[test]
fn each_step_is_drawn_in_its_lane_and_trouble_stands_out() {
    let (page, steps) = page_of(Path::new(DEMO), "web", "timeline.html");
    let mut browser = Chromium::showing(&page);
    for width in [800, 1280] {
        browser.resize(width);
        let drawn: Vec<Value> = serde_json::from_value(browser.evaluate(STEPS)).unwrap();
        assert!(drawn.len() == steps.len() && steps.len() > 10, "{drawn:#?}");
        assert!(drawn.is_sorted_by(|upper, lower| upper["top"].as_f64() < lower["top"].as_f64()));
        for (drawn, step) in drawn.iter().zip(&steps) {
            assert_eq!(drawn["lane"], step["layer"], "{drawn}");
            assert!(drawn["text"].as_str().unwrap().contains(step["event"].as_str().unwrap()), "{drawn}");
        }
        let colours = |trouble: bool| {
            let matching = drawn.iter().zip(&steps).filter(move |(_, step)| step["trouble"] == trouble);
            matching.map(|(drawn, _)| &drawn["colour"]).collect::<Vec<_>>()
        };
        assert!(!colours(true).is_empty() && colours(true).iter().all(|colour| !colours(false).contains(colour)));
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    }
    assert_eq!(browser.requests(), 1, "the page should need nothing but itself");
    browser.screenshot(&page.with_extension("png"));
}

#[test]
fn names_stay_text() {
    let (page, _) = page_of(samples::with_hostile_names().path(), HOSTILE_NAME, "hostile.html");
    let mut browser = Chromium::showing(&page);
    let name = HOSTILE_NAME.replace('\u{1b}', "\\u001b").replace('\u{202e}', "\\u202e");
    assert_eq!(browser.evaluate("document.querySelector('h1').innerText"), json!(format!("default/{name}")));
    assert_eq!(browser.evaluate("document.querySelectorAll('img, script').length"), 0);
    assert_eq!(browser.requests(), 1);
}
