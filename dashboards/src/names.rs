//! The dashboards' names, by which links and alerts find them.

pub const FLEET: &str = "fleet";
pub const WORKLOADS: &str = "workloads";
pub const PLEG_LAG: &str = "pleg-lag";
pub const AGENT_HEALTH: &str = "agent-health";

pub fn uid(name: &str) -> String {
    format!("plegwatch-{name}")
}
