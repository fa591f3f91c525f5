//! What was stored must open, and what is damaged must be refused by name.
#![cfg(test)]

mod excerpts;
mod joined;
mod mid_history;
mod written;

use std::{
    io::{self, BufReader, Read as _},
    time::Duration,
};

use plegwatch_engine::{Engine, Kind, Observation, snapshot::Snapshot};
use plegwatch_recording::{self as recording, Error, History, Replay};
use serde_json::Value;

/// These files are never written again: they are what format 1 is.
const DEMO: &str = include_str!("../../../../samples/demo-v1.pwr");
const STALL: &str = include_str!("../../../../samples/stall-v1.pwr");

fn replay(text: &str) -> Result<Replay, Error> {
    Replay::of(text.as_bytes())
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Replay::of(bytes.as_ref()).err().unwrap().to_string()
}

fn line(json: &str) -> String {
    format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()))
}

fn entries<'a>(text: &'a str, kind: &'a str) -> impl Iterator<Item = Value> + 'a {
    text.lines().skip(1).filter_map(move |line| serde_json::from_str::<Value>(&line[9..]).unwrap().get(kind).cloned())
}

fn found(replay: &Replay) -> Vec<(Kind, Option<&str>)> {
    replay.findings().iter().map(|finding| (finding.kind, finding.pod.as_deref())).collect()
}

/// Everything in `stored` is in `kept`, which may have gained members.
fn is_kept(stored: &Value, kept: &Value) -> bool {
    match (stored, kept) {
        (Value::Object(stored), _) => stored.iter().all(|(name, value)| is_kept(value, &kept[name])),
        (Value::Array(stored), Value::Array(kept)) => {
            stored.len() == kept.len() && stored.iter().zip(kept).all(|(stored, kept)| is_kept(stored, kept))
        }
        _ => stored == kept,
    }
}

#[test]
fn format_1_replays_to_what_was_found_live() {
    let demo = replay(DEMO).unwrap();
    assert_eq!(demo.node.versions.kubelet, "v1.31.4");
    assert_eq!(
        found(&demo),
        [(Kind::UnitMismatch, None), (Kind::StaleCache, Some("web")), (Kind::StatusResyncLoop, Some("worker"))]
    );
    let stall = replay(STALL).unwrap();
    let roots = stall.findings().into_iter().filter(|finding| finding.caused_by.is_none());
    assert_eq!(
        roots.map(|root| root.evidence["call"].as_str()).collect::<Vec<_>>(),
        [Some("UpdateContainerResources")]
    );
    assert!(found(&stall).contains(&(Kind::StaleCache, Some("bystander"))));
}

#[test]
fn no_observation_that_format_1_stored_is_dropped_on_reading() {
    for sample in [DEMO, STALL] {
        for stored in entries(sample, "observation") {
            let observation: Observation = serde_json::from_value(stored.clone()).unwrap();
            assert!(is_kept(&stored["event"], &serde_json::to_value(observation.event).unwrap()), "{stored}");
        }
        assert_eq!(replay(sample).unwrap().observations, entries(sample, "observation").count() as u64);
    }
}

/// Nor is this file written again. It joins three runs of an agent with a state folder.
#[test]
fn format_2_opens_whole() {
    let sample =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/restarts-v2.pwr")).unwrap();
    for stored in entries(&sample, "observation") {
        let observation: Observation = serde_json::from_value(stored.clone()).unwrap();
        assert!(is_kept(&stored["event"], &serde_json::to_value(observation.event).unwrap()), "{stored}");
    }
    for stored in entries(&sample, "snapshot") {
        let snapshot: Snapshot = serde_json::from_value(stored.clone()).unwrap();
        assert!(is_kept(&stored, &serde_json::to_value(snapshot).unwrap()), "{stored}");
    }
    let replayed = replay(&sample).unwrap();
    assert_eq!(replayed.observations, entries(&sample, "observation").count() as u64);
    assert_eq!(found(&replayed), [(Kind::StaleRuntime, Some("lasting")), (Kind::StaleRuntime, Some("mended"))]);
    assert!(replayed.findings().iter().all(|finding| !finding.open));
}

#[test]
fn a_recording_that_is_cut_anywhere_yields_every_complete_line() {
    let start = DEMO.find("{\"observation\"").unwrap();
    for cut in (start..DEMO.len()).step_by(211) {
        let (replayed, rest) = (replay(&DEMO[..cut]).unwrap(), &DEMO[cut..]);
        // A line that lacks only its newline is complete.
        let end = if rest.starts_with('\n') { cut } else { DEMO[..cut].rfind('\n').unwrap() + 1 };
        assert_eq!(replayed.observations, entries(&DEMO[..end], "observation").count() as u64, "cut at {cut}");
        assert_eq!(replayed.cut_short, end != cut, "cut at {cut}");
    }
}

#[test]
fn a_recording_survives_the_ways_that_text_travels() {
    let expected = replay(DEMO).unwrap();
    for text in [
        DEMO.replace('\n', "\r\n"),
        format!("\u{feff}{DEMO}"),
        format!("{DEMO}\n\n"),
        DEMO.trim_end().to_owned(),
        format!("{}{DEMO}", &DEMO[..DEMO.len() / 2]),
    ] {
        assert_eq!(replay(&text).unwrap().findings(), expected.findings());
    }
}

#[test]
fn a_changed_byte_is_refused_with_its_line() {
    let mut start = 0;
    for (number, text) in (1..).zip(DEMO.split_inclusive('\n')) {
        let mut damaged = DEMO.as_bytes().to_vec();
        damaged[start + text.len() / 2] ^= 1;
        start += text.len();
        let expected = if number == 1 { "it is not a plegwatch".into() } else { format!("line {number} is corrupt") };
        if number < 4 || number % 16 == 0 {
            assert!(refusal(&damaged).starts_with(&expected), "{}", refusal(&damaged));
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let header = "plegwatch recording 1\n";
    for (bytes, cause) in [
        (Vec::new(), "not a plegwatch recording"),
        (b"\x1f\x8b\x08".to_vec(), "compressed"),
        (b"\xff\xfep\0".to_vec(), "UTF-16"),
        (DEMO.replacen("recording 1", "recording 3", 1).into(), "upgrade plegwatch"),
        (format!("{DEMO}plegwatch recording 3\n").into(), "upgrade plegwatch"),
        (header.into(), "ends before anything was recorded"),
        (format!("{header}{}", line(r#"{"until":5}"#)).into(), "no snapshot comes before it"),
        (format!("{DEMO}{}", line(r#"{"until":18446744073709551615}"#)).into(), "over a week"),
        (format!("{DEMO}{}", line(r#"{"surprise":1}"#)).into(), "unknown variant"),
    ] {
        assert!(refusal(&bytes).contains(cause), "{} does not say {cause}", refusal(&bytes));
    }
}

#[test]
fn an_endless_line_is_refused() {
    let endless = BufReader::new(DEMO.as_bytes().chain(io::repeat(b'x')));
    assert!(Replay::of(endless).err().unwrap().to_string().contains("longer than 64 MiB"));
}

#[test]
fn a_history_that_has_dropped_its_start_still_replays_to_the_same_findings() {
    for sample in [DEMO, STALL] {
        let mut engine = Engine::new(Duration::from_secs(10));
        let mut history = History::new(8192, &engine);
        let node = replay(sample).unwrap().node;
        let mut dropped = 0;
        for (count, stored) in (1..).zip(entries(sample, "observation")) {
            let observation: Observation = serde_json::from_value(stored).unwrap();
            history.push(&recording::observation(&observation, &engine), &engine);
            engine.observe(&observation);

            let head = [recording::beginning(&node), history.oldest().snapshot()];
            let bytes: Vec<_> = head.into_iter().chain(history.since(0)).flatten().collect();
            let replayed = Replay::without_timelines(&bytes[..]).unwrap();
            assert_eq!(replayed.node, node);
            for position in [history.oldest().position, count - 1, count, (history.oldest().position + count) / 2] {
                let rest: Vec<_> = history.since(position).flatten().collect();
                assert!(bytes.ends_with(&rest) && recording::split(&rest).count() as u64 == count - position);
            }
            assert_eq!(replayed.findings(), engine.findings(), "after {count} observations");
            dropped = count - replayed.observations;
        }
        assert!(dropped > 0, "the history never filled");
    }
}
