use super::*;
use crate::sources::kubelet::{
    fakes::{Kubelet, Routine, Tables},
    goroutines::Work,
};

type Look = Result<Work, NoStack>;

const GOROUTINE: u64 = 8;
const KEY: u64 = GOROUTINE | 1;
const IDLE: Look = Ok(Work { is_relisting: false, call: None });

fn in_call(request: u64, key: u64) -> Look {
    Ok(Work { is_relisting: false, call: Some(FoundCall { method: 3, request, key }) })
}

struct Bench(Sampler<Kubelet>, Tables);

impl Bench {
    /// Of one goroutine, in which the reads find this in turn.
    fn new(work: &[Look]) -> Self {
        let kubelet = Kubelet([(GOROUTINE, Routine { work: work.to_vec(), ..Routine::default() })].into());
        Self(Sampler::new(Reader::new(Stacks::new(kubelet)), Duration::from_secs(60)), Tables::default())
    }

    /// The requests that the table then has.
    async fn look_at(&mut self, second: u64, suspects: &[u64]) -> Vec<u64> {
        assert!(self.0.look(&self.1, suspects.to_vec(), Instant::default() + Duration::from_secs(second)).await);
        self.1.calls().iter().map(|(_, call)| call.request).collect()
    }
}

#[tokio::test]
async fn a_call_is_found_by_a_sweep_and_keeps_its_date_until_it_ends() {
    let mut bench = Bench::new(&[IDLE, in_call(0x40, KEY), Err(NoStack::Unknown), in_call(0x40, KEY), IDLE]);
    for second in [0, 1, 19] {
        assert!(bench.look_at(second, &[]).await.is_empty(), "no stack is read between two sweeps");
    }
    assert_eq!(bench.look_at(20, &[]).await, [0x40]);
    let began = bench.1.call(KEY).unwrap().began_ns;
    for second in [21, 22] {
        bench.look_at(second, &[]).await;
        assert_eq!(bench.1.call(KEY).unwrap().began_ns, began);
    }
    assert!(bench.look_at(23, &[]).await.is_empty());
}

#[tokio::test]
async fn a_goroutine_that_has_gone_on_or_ended_or_never_rests_is_in_no_slow_call() {
    for later in [vec![in_call(0x80, KEY)], vec![Err(NoStack::Ended)], vec![Err(NoStack::Unknown); 3]] {
        let mut bench = Bench::new(&[&[in_call(0x40, KEY)], &later[..]].concat());
        for second in 0..later.len() as u64 {
            assert_eq!(bench.look_at(second, &[]).await, [0x40]);
        }
        assert!(bench.look_at(later.len() as u64, &[]).await.is_empty());
    }
}

#[tokio::test]
async fn a_suspect_is_read_at_once_and_its_retry_is_a_new_call() {
    let mut bench = Bench::new(&[IDLE, in_call(0x40, KEY), in_call(0x80, KEY)]);
    bench.look_at(0, &[]).await;
    assert_eq!(bench.look_at(1, &[GOROUTINE]).await, [0x40]);
    bench.1.remove_call(KEY);
    assert_eq!(bench.look_at(2, &[GOROUTINE]).await, [0x80]);
}

#[tokio::test]
async fn a_call_that_has_probes_is_left_to_them() {
    assert!(Bench::new(&[in_call(0x40, GOROUTINE)]).look_at(0, &[]).await.is_empty());
}
