//! Why containers end, and what is left over or done twice around a pod's end.

mod answers;
mod cases;
mod leftovers;
mod reasons;
mod rejection;

#[test]
fn each_end_has_its_reason() -> anyhow::Result<()> {
    reasons::check("1.34.3")
}
