//! From the released chart in kube-system to today's: in place, and by the changelog's own commands.
//!
//! The old chart runs today's agent, unless `$PLEGWATCH_TEST_RELEASED_IMAGE` names an archive of the old one. So the
//! state folder begins with files that a released agent wrote.

use std::os::unix::fs::symlink;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{MAIN, Node, Phase, Pod, Signal, folders, programs, wait};

use super::exposure::{OTHER_PORT, through_the_proxy};
use super::pod_agent::PodAgent;
use super::reader::{COULD_NOT_ASK, FINE, Reader, TROUBLE};
use super::release::{IMAGE, import_image};

const RELEASED_CHART: &str = "tests/scenarios/released/plegwatch-0.1.0.tgz";
const OLD_IMAGE: &str = "localhost/plegwatch:0.1.0";
const NEW_IMAGE: &str = concat!("localhost/plegwatch:", env!("CARGO_PKG_VERSION"));
const ROLLED_OUT: &str = "kubectl -n kube-system rollout status daemonset/plegwatch";

#[test]
fn an_upgrade_by_the_changelog_keeps_the_evidence() -> Result<()> {
    let node = Node::builder(super::KUBERNETES).with_controllers().start()?;
    install_the_released_chart(&node)?;
    let reader = Reader::at(&node)?;
    let other_port = || {
        anyhow::Ok(through_the_proxy("kube-system", &format!("{}:{OTHER_PORT}", PodAgent::on(&node)?.pod), "/healthz"))
    };
    wait::until("the released roles to open every port", || reader.expect(&other_port()?, FINE, &["ok"]))?;
    let before = make_evidence(&node)?;

    let notes = shell(&node, "helm upgrade plegwatch deploy/helm/plegwatch -n kube-system --reuse-values")?;
    ensure!(notes.contains("READERS CANNOT ASK") && notes.contains("CHANGELOG.md"), "{notes}");
    shell(&node, ROLLED_OUT)?;
    check_that_it_is_kept(&node, &before, NEW_IMAGE)?;
    reader.expect(&other_port()?, COULD_NOT_ASK, &[r#"cannot get resource "pods/proxy""#])?;
    reader.expect("kubectl plegwatch findings -A", COULD_NOT_ASK, &["only in a namespace of its own"])?;

    shell(&node, &format!("helm rollback plegwatch -n kube-system\n{ROLLED_OUT}"))?;
    check_that_it_is_kept(&node, &before, OLD_IMAGE)?;

    shell(&node, &steps_of_the_changelog()?)?;
    check_that_it_is_kept(&node, &before, NEW_IMAGE)?;
    reader.expect("kubectl plegwatch findings -A", TROUBLE, &["stale_runtime", "victim"])?;
    for (pod, end) in [("migration", "code 7"), ("crashed", "SIGKILL")] {
        reader.expect(&format!("kubectl plegwatch timeline {pod}"), FINE, &[end])?;
    }
    let values = shell(&node, "helm get values plegwatch -n plegwatch")?;
    ensure!(values.contains("staleAfter: 5s"), "the user's values are lost: {values}");
    let left = shell(&node, "kubectl -n kube-system get pods,serviceaccounts,roles,rolebindings,secrets -o name")?;
    ensure!(!left.contains("plegwatch"), "kube-system still has {left}");
    Ok(())
}

/// In a folder that has the checkout's `deploy`. It stops at the first command that fails.
fn shell(node: &Node, script: &str) -> Result<String> {
    let helm = programs::helm()?.with_file_name("");
    node.run(&["sh", "-ec", &format!("PATH=$PATH:$0\n{script}"), &helm.to_string_lossy()])
}

/// As its README said.
fn install_the_released_chart(node: &Node) -> Result<()> {
    let (checkout, state) = (folders::checkout(), node.host_path("/var/lib/plegwatch"));
    fs::create_dir(&state)?;
    for file in checkout.join("samples/state-v1").read_dir()? {
        let file = file?;
        fs::copy(file.path(), state.join(file.file_name()))?;
    }
    import_image(node)?;
    match env::var_os("PLEGWATCH_TEST_RELEASED_IMAGE") {
        Some(archive) => node.import_image(&std::path::absolute(archive)?)?,
        None => _ = node.run(&["ctr", "--namespace=k8s.io", "images", "tag", NEW_IMAGE, OLD_IMAGE])?,
    }
    symlink(checkout.join("deploy"), node.folder().join("deploy"))?;
    fs::copy(checkout.join(RELEASED_CHART), node.folder().join("released.tgz"))?;
    let script = format!(
        "helm install plegwatch released.tgz --namespace kube-system {IMAGE} --set staleAfter=5s
         kubectl create clusterrolebinding plegwatch-reader --clusterrole=plegwatch-reader --user=sre
         kubectl --namespace kube-system create rolebinding plegwatch-reader --role=plegwatch-reader --user=sre
         {ROLLED_OUT}"
    );
    shell(node, &script).map(drop)
}

fn steps_of_the_changelog() -> Result<String> {
    let changelog = fs::read_to_string(folders::checkout().join("CHANGELOG.md"))?;
    let (_, section) = changelog.split_once("### Moving out of kube-system").context("the section is gone")?;
    let steps = section.split("```").nth(1).and_then(|block| block.strip_prefix("sh\n"));
    Ok(steps.context("it has no commands")?.replace("--group=GROUP", "--user=sre"))
}

/// A pod that has gone, and a fault that lasts.
fn make_evidence(node: &Node) -> Result<Vec<Value>> {
    let agent = PodAgent::on(node)?;
    node.run_pod(&Pod::new("victim").once())?;
    node.apply(&Pod::new("migration").once().timed(Duration::ZERO, 7))?;
    node.wait_for_phase("migration", Phase::Failed)?;
    node.delete("migration")?;
    node.wait_until_gone("migration")?;
    node.signal_shim("victim", MAIN, Signal::STOP)?;
    node.signal_container("victim", MAIN, Signal::KILL)?;
    wait::until("the new evidence, and that of the frozen folder", || {
        let evidence = evidence(&agent)?;
        let has = |pod: &str, field: &str| evidence.iter().any(|item| item["pod"] == pod && !item[field].is_null());
        let has_findings = has("victim", "kind") && has("mended", "kind");
        ensure!(has_findings && has("migration", "exit_code") && has("crashed", "exit_code"), "{evidence:#?}");
        Ok(evidence)
    })
}

/// Each finding and each end, with the fields that time does not change.
fn evidence(agent: &PodAgent) -> Result<Vec<Value>> {
    const FIELDS: [&str; 9] = ["pod", "container_id", "id", "uid", "kind", "open", "opened_at", "at", "exit_code"];
    let mut items = Vec::new();
    for question in [&["findings", "--all", "--json"][..], &["exits", "--json"]] {
        items.extend(serde_json::from_str::<Vec<Value>>(&agent.command(question)?)?);
    }
    Ok(items.iter().map(|item| FIELDS.iter().map(|field| (*field, item[field].clone())).collect()).collect())
}

fn check_that_it_is_kept(node: &Node, before: &[Value], image: &str) -> Result<()> {
    let agent = PodAgent::on(node)?;
    ensure!(agent.image == image, "the agent runs {}, not {image}", agent.image);
    // It reads the folder in the background.
    wait::until("the earlier evidence", || {
        let after = evidence(&agent)?;
        let lost: Vec<_> = before.iter().filter(|item| !after.contains(item)).collect();
        ensure!(lost.is_empty(), "{lost:#?} is not among {after:#?}");
        Ok(())
    })
}
