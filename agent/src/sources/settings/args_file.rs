//! MicroK8s's file of the kubelet's flags, read as `ReadArgsFromFile` reads it, in its patch to Kubernetes:
//! <https://github.com/canonical/microk8s/tree/master/build-scripts/components/kubernetes/patches>

/// `variables` is in the form of `/proc/PID/environ`.
pub fn parse(text: &str, variables: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| line.split(' ')).map(|word| expand(&word.replace(['"', '\''], ""), variables)).collect()
}

/// Takes `$NAME` and `${NAME}`. One that is not set is empty.
fn expand(word: &str, variables: &str) -> String {
    let value = |name| variables.split('\0').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let mut parts = word.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let bare = || part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
        let (name, rest) = part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(bare);
        expanded.extend([value(name).unwrap_or_default(), rest]);
    }
    expanded
}
