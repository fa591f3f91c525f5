//! When to ask the API server again. Thousands of agents lose it at the same moment, and must not all come back at once.

use std::{
    hash::{BuildHasher as _, RandomState},
    time::Duration,
};

use hyper::{Response, header::RETRY_AFTER};
use kube::core::{Status, response::StatusDetails};
use tower::BoxError;

/// The least wait doubles from the first to the second with each failure in a row.
const LEAST_WAITS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15));

/// A random part of this is added to every wait.
const SPREAD: Duration = Duration::from_secs(15);

/// An API server asks for about half a minute at the most, and a proxy's mistake must not blind the agent for a day.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Backoff {
    least: Duration,
}

impl Backoff {
    /// Counts a failure, and returns how long to wait. The spread comes on top of what the server asked for.
    pub fn after_failure(&mut self, retry_after: Duration) -> Duration {
        self.least = (self.least * 2).clamp(LEAST_WAITS.0, LEAST_WAITS.1);
        let share = (RandomState::new().hash_one(()) % 10_000) as f64 / 10_000.0;
        self.least.max(retry_after.min(LONGEST_RETRY_AFTER)) + SPREAD.mul_f64(share)
    }
}

/// How long the server asked to be left alone. Zero if it did not.
pub fn retry_after(error: &anyhow::Error) -> Duration {
    let details = super::status(error).and_then(|status| status.details.as_ref());
    Duration::from_secs(details.map_or(0, |details| details.retry_after_seconds.into()))
}

/// The client keeps only a refusal's body, and a server that is overloaded or shutting down gives the wait only in a header.
pub(super) fn keep_retry_after<B>(response: Result<Response<B>, BoxError>) -> Result<Response<B>, BoxError> {
    let response = response?;
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let Some(retry_after_seconds) = seconds.filter(|_| !response.status().is_success()) else { return Ok(response) };
    let [name, group, kind, uid] = Default::default();
    let details = StatusDetails { name, group, kind, uid, causes: Vec::new(), retry_after_seconds };
    let status = Status::failure(&response.status().to_string(), "RetryAfter").with_code(response.status().as_u16());
    Err(kube::Error::Api(status.with_details(details).boxed()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shortest and the longest of many agents' waits after so many failures, to the nearest second.
    fn waits(failures: usize, retry_after: u64) -> (f64, f64) {
        let last_wait = |_| {
            let mut backoff = Backoff::default();
            let waits = (0..failures).map(|_| backoff.after_failure(Duration::from_secs(retry_after)));
            waits.fold(0.0, |_, wait| wait.as_secs_f64().round())
        };
        (0..5000).map(last_wait).fold((f64::MAX, 0.0), |(least, most), wait| (least.min(wait), most.max(wait)))
    }

    #[test]
    fn every_retry_is_spread_and_none_comes_before_the_server_allows() {
        assert_eq!([1, 2, 9].map(|failures| waits(failures, 0)), [(1.0, 16.0), (2.0, 17.0), (15.0, 30.0)]);
        assert_eq!([45, 86_400].map(|retry_after| waits(1, retry_after)), [(45.0, 60.0), (600.0, 615.0)]);
    }
}
