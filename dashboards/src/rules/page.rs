//! The pieces of an alert's text, in Prometheus's template language.

use crate::promql::with_true_namespace;

/// A pager shows a few lines. The command gives the rest.
const MOST_LISTED: usize = 5;

/// Leaves alone every name that Kubernetes allows. Any other can be neither markup in a chat nor code in a shell.
pub fn plain(value: &str) -> String {
    format!(r#"{{{{ {value} | reReplaceAll "^-|[^\\w.:-]" "_" }}}}"#)
}

/// One of the alert's own labels.
pub fn label(name: &str) -> String {
    plain(&format!("$labels.{name}"))
}

pub fn explain_node() -> String {
    format!("kubectl plegwatch explain node/{}", label("node"))
}

/// From Grafana's root, for the alert's node.
pub fn dashboard(name: &str) -> String {
    let [cluster, node] = ["cluster", "node"]
        .map(|label| format!("{{{{ with $labels.{label} }}}}&var-{label}={{{{ urlquery . }}}}{{{{ end }}}}"));
    format!("/d/{}?from=now-1h{cluster}{node}", crate::names::uid(name))
}

/// Series that share some labels with the alert.
///
/// They are looked up as the text is written. As labels, they would make a new alert of each pod that comes or goes.
pub struct Series {
    pub metric: &'static str,
    pub matchers: String,
    pub shared: &'static [&'static str],
    /// Follows the selector, such as ` == 0`.
    pub condition: &'static str,
}

impl Series {
    /// Such as ` Pods: shop/db, shop/web.`, or nothing. Those that lack one of the labels are left out.
    pub fn list(&self, title: &str, labels: &[&str]) -> String {
        let present: String = labels.iter().map(|label| format!(r#", {label}!="""#)).collect();
        let sorted: String = labels.iter().rev().map(|label| format!(r#" | sortByLabel "{label}""#)).collect();
        let item: Vec<_> = labels.iter().map(|label| plain(&format!(".Labels.{label}"))).collect();
        format!(
            "{{{{ with {}{sorted} }}}} {title}: {{{{ range $i, $_ := . }}}}{{{{ if lt $i {MOST_LISTED} }}}}\
             {{{{ if $i }}}}, {{{{ end }}}}{}{{{{ end }}}}{{{{ end }}}}\
             {{{{ if gt (len .) {MOST_LISTED} }}}} and more{{{{ end }}}}.{{{{ end }}}}",
            self.query(labels, &present),
            item.join("/")
        )
    }

    /// The command for the pod if they all name the same one, and for the node otherwise.
    pub fn explain(&self) -> String {
        let [namespace, pod] = ["namespace", "pod"].map(|label| plain(&format!("(first $all).Labels.{label}")));
        format!(
            "{{{{ $all := {} }}}}{{{{ if and (eq (len $all) 1) (first $all).Labels.pod }}}}\
             kubectl plegwatch explain -n {namespace} {pod}{{{{ else }}}}{}{{{{ end }}}}",
            self.query(&["namespace", "pod"], ""),
            explain_node()
        )
    }

    fn query(&self, by: &[&str], more_matchers: &str) -> String {
        let Self { metric, matchers, shared, condition } = self;
        let holes: Vec<_> = shared.iter().map(|label| format!("{label}=%q")).collect();
        let values: String = shared.iter().map(|label| format!(" $labels.{label}")).collect();
        let (by, holes) = (by.join(", "), holes.join(", "));
        let mut series = format!("{metric}{{{holes}{matchers}{more_matchers}}}{condition}");
        if by.contains("namespace") {
            series = with_true_namespace(&series);
        }
        format!("printf `group by ({by}) ({series})`{values} | query")
    }
}
