//! The message of an `Unhealthy` Event.
//!
//! It is made in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/prober/prober.go>, from the words
//! of <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/probe>.

use crate::observation::{ProbeFailure, ProbeKind};

const OPENINGS: [(&str, ProbeKind); 6] = [
    ("Liveness probe failed", ProbeKind::Liveness),
    ("Liveness probe errored", ProbeKind::Liveness),
    ("Readiness probe failed", ProbeKind::Readiness),
    ("Readiness probe errored", ProbeKind::Readiness),
    ("Startup probe failed", ProbeKind::Startup),
    ("Startup probe errored", ProbeKind::Startup),
];

/// How the kubelet's own words begin. Anything else is a command's output.
const OF_THE_NETWORK: [&str; 7] =
    ["Get \"", "dial tcp", "read tcp", "timeout: ", "error: ", "service unhealthy", "net/http"];

const PHRASES: &[(ProbeFailure, &[&str])] = &[
    (ProbeFailure::Refused, &["connection refused"]),
    (ProbeFailure::Unreachable, &["no route to host", "network is unreachable", "host is down"]),
    (ProbeFailure::WrongProtocol, &["tls: ", "HTTP response to HTTPS client", "malformed HTTP"]),
    (ProbeFailure::NotServing, &["service unhealthy", "does not implement the grpc health"]),
    (ProbeFailure::TimedOut, &["timeout", "Timeout", "deadline exceeded"]),
    (ProbeFailure::Dropped, &["connection reset", "EOF", "broken pipe"]),
];

pub(super) fn kind(message: &str) -> Option<ProbeKind> {
    OPENINGS.into_iter().find(|(opening, _)| message.starts_with(opening)).map(|(_, kind)| kind)
}

/// All that may be kept of the message: its opening, and the class of the failure.
pub fn classify(message: &str) -> Option<(&'static str, ProbeFailure)> {
    let (opening, rest) =
        OPENINGS.into_iter().find_map(|(opening, _)| Some((opening, message.strip_prefix(opening)?)))?;
    let words = rest.trim_start_matches([':', ' ']);
    let status = words.strip_prefix("HTTP probe failed with statuscode: ").and_then(|code| code.get(..3)?.parse().ok());
    let failure = match status {
        Some(status) => ProbeFailure::Status(status),
        None if opening.ends_with("errored") => ProbeFailure::NotRun,
        None if words.starts_with("command timed out") || is_old_timeout(words) => ProbeFailure::TimedOut,
        None if OF_THE_NETWORK.iter().any(|start| words.starts_with(start)) => {
            // The URL comes first, and its path may hold any word.
            let error = words.strip_prefix("Get \"").and_then(|url| url.split_once("\": ")).map_or(words, |url| url.1);
            let fits = |(_, phrases): &&(_, &[&str])| phrases.iter().any(|phrase| error.contains(phrase));
            PHRASES.iter().find(fits).map_or(ProbeFailure::Other, |(failure, _)| *failure)
        }
        None => ProbeFailure::Command,
    };
    Some((opening, failure))
}

/// Up to 1.30.
fn is_old_timeout(words: &str) -> bool {
    words.starts_with("command \"") && words.contains("\" timed out")
}

#[cfg(test)]
mod tests {
    use super::{ProbeFailure::*, *};

    #[test]
    fn each_failure_has_its_class_whatever_the_url_or_the_output_says() {
        let get = "Get \"http://10.0.0.2:8080/timeout/EOF\":";
        for (words, failure) in [
            ("HTTP probe failed with statuscode: 404".to_owned(), Status(404)),
            (format!("{get} dial tcp 10.0.0.2:8080: connect: connection refused"), Refused),
            (format!("{get} context deadline exceeded (Client.Timeout exceeded while awaiting headers)"), TimedOut),
            (format!("{get} EOF"), Dropped),
            (format!("{get} http: server gave HTTP response to HTTPS client"), WrongProtocol),
            (format!("{get} stopped after 10 redirects"), Other),
            ("dial tcp 10.0.0.2:1: i/o timeout".into(), TimedOut),
            ("dial tcp 10.0.0.2:1: connect: no route to host".into(), Unreachable),
            ("command timed out: \"sleep 9\" timed out after 1s".into(), TimedOut),
            ("command \"sleep 9\" timed out".into(), TimedOut),
            ("service unhealthy (responded with \"NOT_SERVING\")".into(), NotServing),
            ("curl: connection refused".into(), Command),
            (String::new(), Command),
        ] {
            let message = format!("Liveness probe failed: {words}");
            assert_eq!(classify(&message), Some(("Liveness probe failed", failure)), "{message}");
        }
        let errored = "Startup probe errored and resulted in unknown state: no such file";
        assert_eq!(classify(errored), Some(("Startup probe errored", NotRun)));
        assert_eq!(classify("SECRET"), None);
    }
}
