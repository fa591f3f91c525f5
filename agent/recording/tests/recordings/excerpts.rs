//! A pod's part of a real recording.

use plegwatch_engine::{PodName, WallTime};
use plegwatch_recording::{Excerpt, Replay, until};

use crate::{DEMO, STALL, replay};

fn excerpt(recording: &str, pod: &PodName, from: Option<WallTime>) -> String {
    let excerpt = Excerpt::of_pods(std::slice::from_ref(pod), from, recording.as_bytes()).unwrap();
    String::from_utf8(excerpt.cut(recording.as_bytes()).unwrap().flat_map(Result::unwrap).collect()).unwrap()
}

fn verdict(replay: &Replay, pod: &PodName) -> Option<(Option<bool>, String)> {
    replay.engine.explain_pod(pod, replay.engine.now()).map(|it| (it.verdict.healthy, it.verdict.summary))
}

#[test]
fn at_any_moment_it_names_no_other_pod_and_replays_to_the_same_verdict() {
    let everyday =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/everyday-v2.pwr")).unwrap();
    let restarts =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/restarts-v2.pwr")).unwrap();
    let mut disguised = 0;
    for (sample, fifths) in [DEMO, STALL, &everyday, &restarts].into_iter().flat_map(|it| [(it, 3), (it, 4), (it, 5)]) {
        let sample = &sample[..=sample[..sample.len() / 5 * fifths].rfind('\n').unwrap()];
        let whole = replay(sample).unwrap();
        // An agent ends a bundle with the time.
        let sample = &format!("{sample}{}", String::from_utf8(until(whole.engine.now())).unwrap());
        let pods: Vec<_> = whole.engine.known_pods().into_iter().map(|known| known.name).collect();
        let lately = whole.period().1 - std::time::Duration::from_secs(3);
        for (pod, from) in pods.iter().flat_map(|pod| [(pod, None), (pod, Some(lately))]) {
            let text = excerpt(sample, pod, from);
            let part = replay(&text).unwrap();
            // It begins later only where no agent ran at that time.
            let has_gaps = sample.matches("{\"snapshot\"").count() > 1;
            assert!(from.is_none_or(|from| part.period().0 == from || (has_gaps && part.period().0 > from)));
            let (mut expected, found) = (verdict(&whole, pod).unwrap(), verdict(&part, pod).unwrap());
            for other in pods.iter().filter(|other| *other != pod) {
                let marks = [format!(":\"{}\"", other.name), other.to_string()];
                let leak = text.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
                assert_eq!(leak, None, "{other} is in the bundle of {pod}");
                expected.1 = expected.1.replace(&other.to_string(), "hidden/pod-1");
            }
            if found.1.contains("hidden/") {
                expected.1 = expected.1.replace("container main of pod hidden", "container container-1 of pod hidden");
                disguised += 1;
            }
            assert_eq!(found, expected, "{pod} from {from:?}");
        }
    }
    assert!(disguised > 0);
}
