//! The reasons for an end are read from the kubelet's Events, whose words could change with any release.

#[path = "../scenarios/ends/answers.rs"]
mod answers;
#[path = "../scenarios/ends/cases.rs"]
mod cases;
#[path = "../scenarios/ends/reasons.rs"]
mod reasons;

#[test]
fn kubelet_1_29() -> anyhow::Result<()> {
    reasons::check("1.29.4")
}

#[test]
fn kubelet_1_30() -> anyhow::Result<()> {
    reasons::check("1.30.3")
}

#[test]
fn kubelet_1_31() -> anyhow::Result<()> {
    reasons::check("1.31.4")
}

#[test]
fn kubelet_1_32() -> anyhow::Result<()> {
    reasons::check("1.32.3")
}

#[test]
fn kubelet_1_33() -> anyhow::Result<()> {
    reasons::check("1.33.4")
}
