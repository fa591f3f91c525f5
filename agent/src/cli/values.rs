//! Reads the values of flags and arguments. Each error says what to write.

use std::{net::SocketAddr, time::Duration};

use plegwatch_engine::PodName;

/// Also takes `:9877`, as Prometheus exporters do, and an IPv6 address without brackets, as a pod's spec gives it.
pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let split = || {
        let (host, port) = text.rsplit_once(':')?;
        let host = match host {
            "" => "0.0.0.0",
            "localhost" => "127.0.0.1",
            host => host,
        };
        Some(SocketAddr::new(host.parse().ok()?, port.parse().ok()?))
    };
    text.parse()
        .ok()
        .or_else(split)
        .ok_or_else(|| "write an IP address and a port, like 127.0.0.1:9877 or :9877".into())
}

/// A bare name is in the default namespace, as with kubectl.
pub fn pod_name(text: &str) -> Result<PodName, String> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() => Ok(PodName { namespace: "default".into(), name: name.into() }),
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok(PodName { namespace: namespace.into(), name: name.into() })
        }
        _ => Err("write the pod as NAMESPACE/POD".into()),
    }
}

/// A day is 24 hours.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok()
        .and_then(|span| span.try_into().ok())
        .ok_or_else(|| "write a number and its unit, like 15m, 1h or 2d".into())
}

pub fn stale_after(text: &str) -> Result<Duration, String> {
    let span: jiff::SignedDuration = text.parse().map_err(|_| "write a number and its unit, like 60s or 2m30s")?;
    let allowed = Duration::from_secs(1)..=Duration::from_secs(86_400);
    Duration::try_from(span)
        .ok()
        .filter(|span| allowed.contains(span))
        .ok_or_else(|| "it must lie between 1s and 24h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_a_sane_size() {
        assert_eq!(stale_after("2m30s"), Ok(Duration::from_secs(150)));
        for refused in ["60", "0s", "-5s", "500ms", "25h", "soon"] {
            assert!(stale_after(refused).is_err(), "{refused}");
        }
    }

    #[test]
    fn addresses_come_in_the_usual_forms() {
        for (text, address) in [
            (":9877", "0.0.0.0:9877"),
            ("localhost:1", "127.0.0.1:1"),
            ("[::1]:9877", "[::1]:9877"),
            ("fd00::5:9877", "[fd00::5]:9877"),
        ] {
            assert_eq!(listen_address(text).unwrap().to_string(), address);
        }
        assert!(listen_address("9877").is_err());
    }
}
