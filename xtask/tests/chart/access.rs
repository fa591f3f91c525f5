//! Who may do what.

use anyhow::Result;
use serde_json::{Value, json};

use crate::release::{Release, items};

/// A line for each rule: its verbs, groups and resources, and the names that it is limited to.
fn rights(role: &Value) -> Vec<String> {
    let line = |rule: &Value| {
        let words = |key| items(&rule[key]).iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",");
        let parts = ["verbs", "apiGroups", "resources", "resourceNames"].map(words);
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    };
    items(&role["rules"]).iter().map(line).collect()
}

#[test]
fn the_agent_has_only_the_rights_of_the_features_that_are_on() -> Result<()> {
    let cases = [
        ("--set=reader.enabled=false", None),
        ("--set=reader.enabled=true", Some("create authentication.k8s.io tokenreviews")),
        ("--set=reader.enabled=false,events.enabled=true", Some("create events")),
        ("--set=reader.enabled=false,nodeConditions.enabled=true", Some("patch nodes/status")),
        (
            "--set=reader.enabled=false,openShift.enabled=true",
            Some("use security.openshift.io securitycontextconstraints privileged"),
        ),
    ];
    for (flag, more) in cases {
        let expected: Vec<_> = ["get,list,watch pods", "get,watch nodes"].into_iter().chain(more).collect();
        assert_eq!(rights(Release::with(&[flag])?.get("ClusterRole", "plegwatch")?), expected, "{flag}");
    }
    Ok(())
}

#[test]
fn node_conditions_are_refused_where_they_could_not_be_confined() {
    for (flag, refusal) in [
        ("--kube-version=1.29.4", "needs Kubernetes 1.30"),
        ("--set=nodeConditions.runtime=Ready", "nodeConditions"),
        ("--set=nodeConditions.runtime=KubeletProblem", "must differ"),
    ] {
        let error = Release::with(&["--set=nodeConditions.enabled=true", flag]).err().map(|error| format!("{error:#}"));
        assert!(error.as_ref().is_some_and(|error| error.contains(refusal)), "{flag}: {error:?}");
    }
}

#[test]
fn a_reader_may_change_nothing_and_get_only_the_token_of_an_account_without_rights() -> Result<()> {
    let release = Release::with(&["--set=events.enabled=true,openShift.enabled=true"])?;
    let role = release.get("Role", "plegwatch-reader")?;
    assert_eq!(rights(role), ["get pods/proxy", "create serviceaccounts/token plegwatch-reader"]);
    assert_eq!(role["metadata"]["namespace"], "plegwatch");
    let everywhere = [
        "get,list pods",
        "list nodes,events",
        "get replicationcontrollers,services",
        "get,list apps deployments,replicasets,statefulsets,daemonsets",
        "list apps controllerrevisions",
        "get,list batch jobs,cronjobs",
        "list policy poddisruptionbudgets",
    ];
    assert_eq!(rights(release.get("ClusterRole", "plegwatch-reader")?), everywhere);

    let bindings = [release.all("RoleBinding"), release.all("ClusterRoleBinding")].concat();
    let bound: Vec<_> =
        bindings.iter().map(|binding| json!([binding["roleRef"]["name"], binding["subjects"]])).collect();
    assert_eq!(
        bound,
        [json!(["plegwatch", [{ "kind": "ServiceAccount", "name": "plegwatch", "namespace": "plegwatch" }]])]
    );
    Ok(())
}

#[test]
fn no_proxy_is_granted_in_a_namespace_that_may_be_shared() -> Result<()> {
    for namespace in ["kube-system", "default", "monitoring", "kube-plegwatch"] {
        let release = Release::with(&["--namespace", namespace])?;
        let roles = [release.all("Role"), release.all("ClusterRole")].concat();
        let granted: Vec<_> = roles.into_iter().flat_map(rights).collect();
        assert!(!granted.iter().any(|right| right.contains("pods/") || right.contains('*')), "{granted:?}");
        // It would hold up other people's use of the proxy there.
        assert!(release.all("ValidatingAdmissionPolicy").is_empty(), "{namespace}");
        // An admin's plugin still gets its answers.
        assert_eq!(release.variable("PLEGWATCH_READER")?, Some(&format!("{namespace}/plegwatch-reader")[..]));
    }
    Ok(())
}

#[test]
fn a_namespace_is_the_charts_own_by_its_name_or_by_the_users_word_unless_it_is_the_clusters() -> Result<()> {
    let claim = "--set=reader.ownNamespace=true";
    for flags in [&["--namespace=ops-plegwatch"][..], &["--namespace=watch", claim]] {
        assert_eq!(rights(Release::with(flags)?.get("Role", "plegwatch-reader")?)[0], "get pods/proxy");
    }
    for namespace in ["kube-system", "default"] {
        let refusal = Release::with(&["--namespace", namespace, claim]).unwrap_err().to_string();
        assert!(refusal.contains(&format!("{namespace} is shared")), "{refusal}");
    }
    Ok(())
}

/// What it lets through is for the scenarios to show.
#[test]
fn the_proxys_policy_follows_the_port_and_the_namespace_where_the_cluster_has_policies() -> Result<()> {
    let release = Release::with(&["--kube-version=v1.30.0-eks-1", "--namespace=my-plegwatch", "--set=port=19877"])?;
    let policy = &release.get("ValidatingAdmissionPolicy", "plegwatch-proxy")?["spec"];
    assert_eq!(policy["variables"][0]["expression"], "request.name.endsWith(':19877')");
    let namespaces = &policy["matchConstraints"]["namespaceSelector"];
    assert_eq!(*namespaces, json!({ "matchLabels": { "kubernetes.io/metadata.name": "my-plegwatch" } }));
    let older = Release::with(&["--kube-version=1.29.9"])?;
    assert!(!json!(older.objects).to_string().contains("ValidatingAdmissionPolicy"));
    Ok(())
}

#[test]
fn the_agent_and_the_plugin_are_told_of_the_same_reader() -> Result<()> {
    let release = Release::with(&[r"--set=podAnnotations.plegwatch\.io/reader=admin,podAnnotations.own=kept"])?;
    assert_eq!(release.variable("PLEGWATCH_READER")?, Some("plegwatch/plegwatch-reader"));
    let annotations = &release.pod()?["metadata"]["annotations"];
    assert_eq!(*annotations, json!({ "plegwatch.io/reader": "plegwatch-reader", "own": "kept" }));
    assert_eq!(release.get("ServiceAccount", "plegwatch-reader")?["automountServiceAccountToken"], false);
    Ok(())
}

#[test]
fn a_reader_that_is_off_leaves_nothing() -> Result<()> {
    let objects = json!(Release::with(&["--set=reader.enabled=false"])?.objects).to_string();
    assert!(!objects.to_lowercase().contains("reader"), "{objects}");
    Ok(())
}

#[test]
fn events_are_off_until_asked_for() -> Result<()> {
    assert_eq!(Release::with(&[])?.variable("PLEGWATCH_EVENTS")?, None);
    assert_eq!(Release::with(&["--set=events.enabled=true"])?.variable("PLEGWATCH_EVENTS")?, Some("true"));
    Ok(())
}
