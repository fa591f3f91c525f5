//! Many durations in little room. The worst and the sum are exact, and the median is within 5 %.

use plegwatch_wire::Times;

const BUCKET_RATIO: f64 = 1.05;
const SHORTEST_SECONDS: f64 = 0.01;

pub fn one(seconds: f64, pod: &str) -> Times {
    Times { histogram: vec![(seconds, 1)], worst_seconds: seconds, worst_pod: pod.into(), ..Times::default() }
}

pub fn add(times: &mut Times, more: &Times) {
    let bucket = |seconds: f64| seconds.max(SHORTEST_SECONDS).log(BUCKET_RATIO).floor();
    if times.histogram.is_empty() || (more.worst_seconds, &times.worst_pod) > (times.worst_seconds, &more.worst_pod) {
        (times.worst_seconds, times.worst_pod) = (more.worst_seconds, more.worst_pod.clone());
    }
    for &(seconds, number) in more.histogram.iter().filter(|(_, number)| *number > 0) {
        let wanted = bucket(seconds);
        match times.histogram.binary_search_by(|(mean, _)| bucket(*mean).total_cmp(&wanted)) {
            Ok(place) => {
                let (mean, count) = &mut times.histogram[place];
                *count += number;
                *mean += (seconds - *mean) * number as f64 / *count as f64;
            }
            Err(place) => times.histogram.insert(place, (seconds, number)),
        }
    }
}

pub fn count(times: &Times) -> u64 {
    times.histogram.iter().map(|(_, count)| count).sum()
}

pub fn total(times: &Times) -> f64 {
    times.histogram.iter().map(|(mean, count)| mean * *count as f64).sum()
}

/// Among `all` durations, of which those that `times` lacks are 0.
pub fn median(times: &Times, all: u64) -> f64 {
    let at = |place: u64| {
        let mut passed = 0;
        let mut buckets = [(0.0, all.saturating_sub(count(times)))].into_iter().chain(times.histogram.iter().copied());
        let found = buckets.find(|(_, count)| {
            passed += count;
            passed > place
        });
        found.map_or(0.0, |(mean, _)| mean)
    };
    (f64::midpoint(at(all.saturating_sub(1) / 2), at(all / 2)) * 1e3).round() / 1e3
}
