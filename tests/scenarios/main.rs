//! Scenarios on real nodes.

#[test]
fn every_program_can_be_had() -> anyhow::Result<()> {
    use testbed::programs::{self, Containerd, OciRuntime};
    testbed::preflight::check()?;
    programs::etcd()?;
    programs::cni_plugins()?;
    programs::busybox()?;
    for runtime in [OciRuntime::Runc, OciRuntime::Crun] {
        runtime.bundle().program(runtime.name())?;
    }
    for version in [Containerd::V1_6, Containerd::V1_7, Containerd::V2] {
        programs::containerd(version).program("containerd")?;
    }
    for version in ["1.31.4", "1.34.3", "1.25", "1.29.4", "1.30.3", "1.32.3", "1.33.4"] {
        programs::kubelet(version)?;
    }
    Ok(())
}
