//! The commands that an answer advises. Each works as it is printed.

use crate::names::PodName;

/// `None` where the pod's name is not known.
#[derive(Clone, Copy)]
pub struct Kubectl<'a>(pub Option<&'a PodName>);

impl Kubectl<'_> {
    pub fn events(self) -> String {
        self.sentence(|PodName { namespace, name }| {
            format!("`kubectl describe pod -n {namespace} {name}` has its Events.")
        })
    }

    /// Of the run that is going on, or else of the last.
    pub fn log(self, container: &str) -> String {
        self.sentence(|pod| format!("`{}` shows what it printed.", logs(pod, container)))
    }

    /// Of the run before the one that is going on.
    pub fn previous_log(self, container: &str) -> String {
        self.sentence(|pod| format!("`{} --previous` shows what it printed before its last end.", logs(pod, container)))
    }

    fn sentence(self, write: impl FnOnce(&PodName) -> String) -> String {
        self.0.map(write).unwrap_or_default()
    }
}

fn logs(PodName { namespace, name }: &PodName, container: &str) -> String {
    format!("kubectl logs -n {namespace} {name} -c {container}")
}
