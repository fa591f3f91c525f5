//! An engine that is restored from a snapshot goes on as the first would have.

use plegwatch_engine::*;
use proptest::prelude::*;

use crate::{
    node::STALE_AFTER,
    properties::{any_act, config, play, workload},
};

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_snapshot_at_any_moment_changes_no_finding(acts in workload(any_act()), every in 5..60_usize) {
        let node = play(&acts, Vec::new());
        let mut engine = Engine::new(STALE_AFTER);
        for (count, (arrival, observation)) in node.delivered.iter().enumerate() {
            if count % every == 0 {
                let stored = serde_json::to_string(&engine.snapshot()).unwrap();
                engine = Engine::restore(serde_json::from_str(&stored).unwrap());
                prop_assert_eq!(serde_json::to_string(&engine.snapshot()).unwrap(), stored);
            }
            engine.advance(*arrival);
            engine.observe(observation);
        }
        engine.advance(node.now);
        prop_assert_eq!(engine.findings(), node.engine.findings());
    }
}
