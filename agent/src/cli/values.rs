//! Reads the values of flags and arguments. Each error says what to write.

use std::{net::SocketAddr, time::Duration};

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

/// Gives the name by which the API server knows the account, and takes that too.
pub fn service_account(text: &str) -> Result<String, String> {
    const PREFIX: &str = "system:serviceaccount:";
    let text = text.trim().to_ascii_lowercase();
    let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    match text.strip_prefix(PREFIX).unwrap_or(&text).split_once(['/', ':']) {
        Some((namespace, name)) if is_name(namespace) && is_name(name) => Ok(format!("{PREFIX}{namespace}:{name}")),
        _ => Err("write the service account as NAMESPACE/NAME".into()),
    }
}

pub fn namespace(text: &str) -> Result<String, String> {
    let name = text.trim().to_ascii_lowercase();
    if name.is_empty() || name.contains('/') { Err("write a namespace's name".into()) } else { Ok(name) }
}

pub fn condition_type(text: &str) -> Result<String, String> {
    const KUBERNETES_OWN: [&str; 5] = ["Ready", "DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable"];
    let name = text.trim();
    if KUBERNETES_OWN.iter().any(|own| own.eq_ignore_ascii_case(name)) {
        return Err("Kubernetes sets that condition itself: choose another type".into());
    }
    let is_plain =
        (1..=128).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c));
    is_plain.then(|| name.to_owned()).ok_or_else(|| "write one word, like ContainerRuntimeProblem".into())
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
    fn a_service_account_needs_its_namespace() {
        for text in ["ops/reader", " Ops/Reader\r", "ops:reader", "system:serviceaccount:ops:reader"] {
            assert_eq!(service_account(text).as_deref(), Ok("system:serviceaccount:ops:reader"));
        }
        for refused in ["reader", "ops/", "/reader", "a/b/c"] {
            assert!(service_account(refused).is_err(), "{refused}");
        }
    }

    #[test]
    fn no_condition_of_kubernetes_own_can_be_taken_over() {
        assert_eq!(condition_type(" example.com/Runtime\r").as_deref(), Ok("example.com/Runtime"));
        for refused in ["Ready", "ready", "DiskPressure", "", "two words"] {
            assert!(condition_type(refused).is_err(), "{refused}");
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
