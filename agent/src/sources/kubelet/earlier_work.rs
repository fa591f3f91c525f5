//! Finds the probed calls and the relist that began before the probes went on, and enters them in the probes' tables. From
//! then on they are reported, and end or fail, like any other.

#[cfg(test)]
mod tests;

use std::time::Duration;

use goelf::{Goroutine, NoStack};
use plegwatch_engine::Instant;
use plegwatch_records::kubelet::{GrpcCall, Relist, RequestLayout};
use tracing::warn;

use super::{
    goroutines::{FoundCall, Goroutines, KubeletGoroutines, Work},
    reader::Reader,
    stacks::Stacks,
    under_way::UnderWay,
};
use crate::{clock, sources::feed::Feed, state::Stage};

const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A goroutine that has been running at so many looks is not stuck in a call that began before them.
const MAX_LOOKS: u32 = 6;

/// To be run once the probes are on. Returns when every goroutine has been looked at.
pub async fn find(
    feed: &Feed,
    reader: &Reader<Stacks<KubeletGoroutines>>,
    tables: impl UnderWay + Clone + Send + 'static,
) {
    let (mut unsettled, mut looks, mut pause) = (None::<Vec<Goroutine>>, 0, FIRST_PAUSE);
    for round in 1_u64.. {
        let (tables, wanted) = (tables.clone(), unsettled.clone());
        let look = move |Stacks { kubelet, .. }: &mut Stacks<KubeletGoroutines>| {
            let wanted = wanted.or_else(|| kubelet.list());
            let left = wanted.map(|wanted| enter(kubelet, &tables, wanted, clock::now()));
            kubelet.rest();
            left
        };
        match reader.read(PATIENCE, look).await {
            Some(Some(left)) if left.is_empty() || looks == MAX_LOOKS => return,
            Some(Some(left)) => (unsettled, looks) = (Some(left), looks + 1),
            // A kubelet that has only just been started has no list yet.
            Some(None) if round == u64::from(MAX_LOOKS) => {
                warn!("cannot list the kubelet's goroutines: calls that were stuck before the agent came stay unseen");
            }
            Some(None) => {}
            None => feed.agent.lost(Stage::KubeletRead, 1),
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Returns the goroutines that need another look.
fn enter(
    kubelet: &mut impl Goroutines,
    tables: &impl UnderWay,
    mut wanted: Vec<Goroutine>,
    now: Instant,
) -> Vec<Goroutine> {
    wanted.retain(|goroutine| match kubelet.work(goroutine) {
        Ok(work) => !enter_one(kubelet, tables, goroutine, work, now),
        Err(missing) => missing == NoStack::Unknown,
    });
    wanted
}

/// Says whether the tables now hold all of its work.
fn enter_one(
    kubelet: &mut impl Goroutines,
    tables: &impl UnderWay,
    goroutine: &Goroutine,
    work: Work,
    now: Instant,
) -> bool {
    let (key, began_ns) = (goroutine.address, now.as_nanos());
    // The sampler enters the calls that no probe will see end.
    let is_probed = |call: &FoundCall| !RequestLayout::is_sampled_key(call.key);
    let add_call = |FoundCall { method, request, .. }| tables.add_call(key, GrpcCall { began_ns, method, request });
    let added_call = work.call.filter(is_probed).is_some_and(add_call);
    let added_relist = work.is_relisting && tables.add_relist(key, Relist { began_ns, succeeded: 0 });
    // It may have returned before the entry was there, and then no probe would ever remove that.
    if !(added_call || added_relist) || kubelet.work(goroutine) == Ok(work) {
        return true;
    }
    // This may take the entry of its next call too, which the next look then finds.
    if added_call {
        tables.remove_call(key);
    }
    if added_relist {
        tables.remove_relist(key);
    }
    false
}
