//! Why containers end, and what is left over or done twice around a pod's end.

mod answers;
mod cases;
mod leftovers;
mod reasons;

#[test]
fn each_end_has_its_reason() -> anyhow::Result<()> {
    reasons::check("1.34.3")
}

#[test]
fn a_rejection_by_a_new_kubelet_is_named_though_its_event_was_missed() -> anyhow::Result<()> {
    reasons::check_an_unheard_rejection("1.34.3")
}
