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
        (
            "--set=reader.enabled=false,openShift.enabled=true",
            Some("use security.openshift.io securitycontextconstraints privileged"),
        ),
    ];
    for (flag, more) in cases {
        let expected: Vec<_> = ["get,list,watch pods"].into_iter().chain(more).collect();
        assert_eq!(rights(Release::with(&[flag])?.get("ClusterRole", "plegwatch")?), expected, "{flag}");
    }
    Ok(())
}

#[test]
fn a_reader_may_change_nothing_and_get_only_the_token_of_an_account_without_rights() -> Result<()> {
    let release = Release::with(&["--set=events.enabled=true,openShift.enabled=true"])?;
    let role = release.get("Role", "plegwatch-reader")?;
    assert_eq!(rights(role), ["get pods/proxy", "create serviceaccounts/token plegwatch-reader"]);
    assert_eq!(role["metadata"]["namespace"], "watch");
    let everywhere = [
        "get,list pods",
        "list nodes,events",
        "get replicationcontrollers,services",
        "get apps deployments,replicasets,statefulsets,daemonsets",
        "get batch jobs,cronjobs",
    ];
    assert_eq!(rights(release.get("ClusterRole", "plegwatch-reader")?), everywhere);

    let bindings = [release.all("RoleBinding"), release.all("ClusterRoleBinding")].concat();
    let bound: Vec<_> =
        bindings.iter().map(|binding| json!([binding["roleRef"]["name"], binding["subjects"]])).collect();
    assert_eq!(
        bound,
        [json!(["plegwatch", [{ "kind": "ServiceAccount", "name": "plegwatch", "namespace": "watch" }]])]
    );
    Ok(())
}

#[test]
fn the_agent_and_the_plugin_are_told_of_the_same_reader() -> Result<()> {
    let release = Release::with(&[r"--set=podAnnotations.plegwatch\.io/reader=admin,podAnnotations.own=kept"])?;
    assert_eq!(release.variable("PLEGWATCH_READER")?, Some("watch/plegwatch-reader"));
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
