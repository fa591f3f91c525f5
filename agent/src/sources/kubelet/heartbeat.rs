//! What an attempt of the kubelet's at its lease or its status has met.

use std::collections::BTreeMap;

use plegwatch_engine::{Beat, BeatOutcome, KubeletEvent};
use plegwatch_records::kubelet::RequestEnded;
use rustix::io::Errno;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GoError {
    /// It holds another, where it is at this depth.
    Wrapper(usize),
    Errno,
    Means(BeatOutcome),
}

const TIMEOUT: GoError = GoError::Means(BeatOutcome::TimedOut);

/// By its `Error` method, since a message would have to be made by running the kubelet's code.
pub const ERRORS: [(&str, GoError); 12] = [
    ("net/url.(*Error).Error", GoError::Wrapper(0)),
    ("net.(*OpError).Error", GoError::Wrapper(1)),
    ("os.(*SyscallError).Error", GoError::Wrapper(2)),
    ("syscall.(*Errno).Error", GoError::Errno),
    ("net/http.(*httpError).Error", TIMEOUT),
    ("net/http.(*timeoutError).Error", TIMEOUT),
    ("net/http.(*tlsHandshakeTimeoutError).Error", TIMEOUT),
    ("context.(*deadlineExceededError).Error", TIMEOUT),
    ("net.(*timeoutError).Error", TIMEOUT),
    ("internal/poll.(*DeadlineExceededError).Error", TIMEOUT),
    ("net.(*DNSError).Error", GoError::Means(BeatOutcome::NameUnresolved)),
    ("crypto/tls.(*CertificateVerificationError).Error", GoError::Means(BeatOutcome::BadCertificate)),
];

/// `None` for another request, and for one that only leads up to a write. `errors` are by run-time address.
pub fn event(record: &RequestEnded, errors: &BTreeMap<u64, GoError>) -> Option<KubeletEvent> {
    let beat = match record.resource.get()? {
        "leases" => Beat::Lease,
        "nodes" => Beat::Status,
        _ => return None,
    };
    let is_read = record.verb.get()? == "GET";
    let outcome = match u16::try_from(record.status).ok()? {
        0 => failure(record, errors),
        200..300 | 404 if is_read => return None,
        200..300 => BeatOutcome::Renewed,
        // Its copy was out of date, and it reads the object again at once.
        409 => return None,
        status => BeatOutcome::Refused(status),
    };
    Some(KubeletEvent::Heartbeat { beat, outcome })
}

fn failure(record: &RequestEnded, errors: &BTreeMap<u64, GoError>) -> BeatOutcome {
    let mut chain = record.errors.iter().map(|method| errors.get(method).copied()).enumerate();
    let is = |errno: Errno| i32::try_from(record.errno) == Ok(errno.raw_os_error());
    match chain.find(|(depth, error)| *error != Some(GoError::Wrapper(*depth))) {
        Some((_, Some(GoError::Means(outcome)))) => outcome,
        Some((_, Some(GoError::Errno))) if chain.len() == 0 => match () {
            () if is(Errno::CONNREFUSED) => BeatOutcome::ConnectionRefused,
            () if is(Errno::TIMEDOUT) => BeatOutcome::TimedOut,
            () if is(Errno::HOSTUNREACH) || is(Errno::NETUNREACH) => BeatOutcome::NoRoute,
            () => BeatOutcome::Other,
        },
        _ => BeatOutcome::Other,
    }
}

#[cfg(test)]
mod tests {
    use plegwatch_records::Text;

    use super::*;

    fn outcome(verb: &str, resource: &str, status: u64, errors: [u64; 4]) -> Option<BeatOutcome> {
        let text = |text: &str| {
            let mut bytes = [0; 64];
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            Text { len: text.len() as u64, bytes }
        };
        let record = RequestEnded { verb: text(verb), resource: text(resource), status, errors, errno: 111 };
        match event(&record, &(1..).zip(ERRORS.map(|(_, error)| error)).collect())? {
            KubeletEvent::Heartbeat { outcome, .. } => Some(outcome),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_a_write_renews_and_what_lies_behind_an_unknown_error_is_not_believed() {
        assert_eq!(outcome("PUT", "leases", 200, [0; 4]), Some(BeatOutcome::Renewed));
        assert_eq!(outcome("GET", "leases", 200, [0; 4]), None);
        assert_eq!(outcome("POST", "events", 201, [0; 4]), None);
        assert_eq!(outcome("GET", "leases", 401, [0; 4]), Some(BeatOutcome::Refused(401)));
        assert_eq!(outcome("PUT", "leases", 0, [1, 2, 3, 4]), Some(BeatOutcome::ConnectionRefused));
        assert_eq!(outcome("PUT", "leases", 0, [1, 2, 11, 4]), Some(BeatOutcome::NameUnresolved));
        assert_eq!(outcome("PUT", "leases", 0, [1, 99, 3, 4]), Some(BeatOutcome::Other));
    }
}
