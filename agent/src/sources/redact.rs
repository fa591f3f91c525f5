//! What may be kept of the kubelet's and the runtime's words: never a workload's arguments, environment or output.

use plegwatch_engine::Method;
use plegwatch_wire::without_credentials;

const MAX_CHARS: usize = 300;
/// Errors are wrapped from the left, so a long one keeps more of its end, where the cause is.
const HEAD_CHARS: usize = 100;
const ID_DIGITS: usize = 64;
const SHORT_ID_DIGITS: usize = 13;

/// The errors of making and starting a container can quote its command or its environment, with or without quotation
/// marks. Of those only these phrases are kept, so nothing of theirs can get through.
const KNOWN_PHRASES: &[&str] = &[
    // The runtime has not answered.
    "connection error",
    "error reading from server",
    "transport is closing",
    // The step that failed.
    "failed to reserve container name",
    "failed to generate container",
    "failed to generate spec",
    "failed to create containerd container",
    "failed to create containerd task",
    "failed to start containerd task",
    "failed to create shim task",
    "failed to start shim",
    "failed to get sandbox container task",
    "OCI runtime create failed",
    "OCI runtime start failed",
    "container create failed",
    "unable to start container process",
    "error during container init",
    "unable to apply cgroup configuration",
    "error setting cgroup config",
    "error mounting",
    "error running hook",
    "error running prestart hook",
    "error running createRuntime hook",
    "error running createContainer hook",
    "error running startContainer hook",
    "chdir to cwd",
    "failed to prepare subPath",
    "failed to create subPath directory",
    "error making pod data directories",
    "failed to sync secret cache",
    "failed to sync configmap cache",
    // Its cause.
    "executable file not found",
    "not found in $PATH",
    "exec format error",
    "no command specified",
    "invalid environment variable",
    "argument list too long",
    "container init was OOM-killed",
    "memory limit too low",
    "no users found",
    "unable to find user",
    "apparmor profile not found",
    "cannot load seccomp profile",
    "no running task found",
    "is reserved for",
    "must not be an absolute path",
    "no such file or directory",
    "not a directory",
    "is a directory",
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "no space left on device",
    "disk quota exceeded",
    "too many open files",
    "cannot allocate memory",
    "resource temporarily unavailable",
    "device or resource busy",
    "invalid argument",
    "input/output error",
    "connection refused",
    "ttrpc: closed",
    "context deadline exceeded",
    "context canceled",
    "timed out waiting for the condition",
];

/// The kubelet's failures to start a container that name only an image, an object or a key. Any other may quote the
/// command or the environment, as the error of a `subPathExpr` does.
const SAFE_FAILURES: [&str; 9] = [
    "Failed to pull image ",
    "ErrImage",
    "ImagePullBackOff",
    "ImageInspectError",
    "InvalidImageName",
    "secret \"",
    "configmap \"",
    "couldn't find key ",
    "container has runAsNonRoot and image ",
];

/// Why a container could not be started, as an Event or the pod's status has it.
pub fn start_failure(text: &str) -> Option<String> {
    let error = text.strip_prefix("Error: ").unwrap_or(text);
    if SAFE_FAILURES.iter().any(|start| error.starts_with(start)) { shortened(text) } else { known_phrases(text) }
}

/// The error of a call to the runtime.
pub fn call_error(method: Method, error: &str) -> Option<String> {
    match method {
        Method::ExecSync => None,
        Method::CreateContainer | Method::StartContainer => known_phrases(error),
        // These requests hold nothing of a container's process.
        _ => shortened(error),
    }
}

/// Those of [`KNOWN_PHRASES`] that it holds, in its order.
fn known_phrases(text: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    let place = |phrase: &'static &str| Some((text.find(&phrase.to_ascii_lowercase())?, *phrase));
    let mut found: Vec<_> = KNOWN_PHRASES.iter().filter_map(place).collect();
    found.sort_unstable();
    let (mut kept, mut end) = (Vec::new(), 0);
    for (start, phrase) in found {
        if start >= end {
            kept.push(phrase);
            end = start + phrase.len();
        }
    }
    shortened(&kept.join(": "))
}

/// On one line and with short IDs. Left out is what may hold a credential: a mount's options, and parts of URLs
/// and of images' names.
pub fn shortened(text: &str) -> Option<String> {
    let words = text.lines().filter(|line| !line.starts_with("Mounting arguments:")).flat_map(str::split_whitespace);
    let chars: Vec<_> = short_ids(&without_credentials(&words.collect::<Vec<_>>().join(" "))).chars().collect();
    match chars.len() {
        0 => None,
        1..=MAX_CHARS => Some(chars.iter().collect()),
        len => {
            Some(chars[..HEAD_CHARS].iter().chain(&['…']).chain(&chars[len + HEAD_CHARS + 1 - MAX_CHARS..]).collect())
        }
    }
}

fn short_ids(word: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_hexdigit();
    let shorten = |piece: &str| {
        let digits = piece.trim_end_matches(is_separator).len();
        if digits == ID_DIGITS { [&piece[..SHORT_ID_DIGITS], &piece[digits..]].concat() } else { piece.to_owned() }
    };
    word.split_inclusive(is_separator).map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_error_keeps_its_cause_and_nothing_of_the_command_or_the_environment() {
        let runc = "OCI runtime create failed: runc create failed: unable to start container process";
        let kept = "OCI runtime create failed: unable to start container process";
        for (error, cause) in [
            (r#"exec: "SECRET": executable file not found in $PATH: unknown"#, "executable file not found"),
            (r#"exec: "/SECRET": stat /SECRET: no such file or directory"#, "no such file or directory"),
            (r#"invalid environment variable "KEY=SECRET\x00""#, "invalid environment variable"),
            ("executable file `SECRET` not found in $PATH", "not found in $PATH"),
        ] {
            for method in [Method::CreateContainer, Method::StartContainer] {
                assert_eq!(call_error(method, &format!("{runc}: {error}")), Some(format!("{kept}: {cause}")));
            }
        }
        assert_eq!(call_error(Method::StartContainer, "SECRET, in words that are new"), None);
        assert_eq!(call_error(Method::ExecSync, "SECRET: permission denied"), None);
    }

    #[test]
    fn other_errors_are_kept_on_one_line_with_short_ids_and_no_queries() {
        let error =
            format!("sandbox \"{}\":\n  GET https://cdn/blob?signature=SECRET why?", "0123456789abcdef".repeat(4));
        let kept = call_error(Method::StopPodSandbox, &error);
        assert_eq!(kept.as_deref(), Some("sandbox \"0123456789abc\": GET https://cdn/*** why?"));
    }

    #[test]
    fn a_failed_mount_keeps_no_password() {
        let error = "mount failed\nMounting arguments: -o password=SECRET\nOutput: https://me:SECRET@host/a is gone";
        assert_eq!(shortened(error).as_deref(), Some("mount failed Output: https://***@host/*** is gone"));
    }

    #[test]
    fn a_long_text_keeps_its_start_and_its_cause() {
        let kept = shortened(&format!("start {} cause", "ü".repeat(1000))).unwrap();
        assert!(kept.starts_with("start ü") && kept.contains("ü…ü") && kept.ends_with("ü cause"), "{kept}");
        assert_eq!(kept.chars().count(), MAX_CHARS);
    }
}
