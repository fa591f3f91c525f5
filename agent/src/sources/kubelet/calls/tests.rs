use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use parking_lot::Mutex;
use plegwatch_engine::{Method, PodUid, Target};
use plegwatch_records::kubelet::Relist;

use super::*;
use crate::sources::kubelet::fakes::Tables;

const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
const STOP_REQUEST: u64 = 8;
const SANDBOX_REQUEST: u64 = 32;
const LATER: Instant = Instant::from_nanos(2_000_000_000);

/// A read waits for as long as a test holds the bytes' lock.
#[derive(Clone, Default)]
struct Heap {
    bytes: Arc<Mutex<Vec<u8>>>,
    reads: Arc<AtomicUsize>,
    /// Calls that end while they are being read.
    ending: Option<Tables>,
}

impl Memory for Heap {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.ending.iter().for_each(|tables| tables.calls.lock().clear());
        self.bytes.lock().read(address, into)
    }
}

/// A stop with 600 s of grace, and a sandbox whose UID is two pointers away.
fn requests() -> Vec<u8> {
    let words: [u64; 8] = [0, 64, 64, 600, 40, 48, 128, 3];
    [bytemuck::cast_slice(&words), ID.as_bytes(), b"uid"].concat()
}

fn index(method: Method) -> usize {
    Method::ALL.iter().position(|each| *each == method).unwrap()
}

fn reader(heap: &Heap, tables: &Tables) -> CallReader<Tables, Heap> {
    const ABSENT: u64 = RequestLayout::ABSENT;
    let listing = RequestLayout { path: [ABSENT; 2], subject: ABSENT, timeout: ABSENT, ..bytemuck::zeroed() };
    let mut layouts: Requests = [listing; _];
    layouts[index(Method::StopContainer)] = RequestLayout { subject: 0, timeout: 16, ..listing };
    layouts[index(Method::RunPodSandbox)] = RequestLayout { path: [0, 0], subject: 0, ..listing };
    CallReader {
        patience: Duration::from_secs(600),
        ..CallReader::new(tables.clone(), Reader::new(heap.clone()), &layouts, None)
    }
}

fn begin(tables: &Tables, goroutine: u64, method: Method, request: u64, began_ns: u64) {
    tables.calls.lock().insert(goroutine, GrpcCall { began_ns, method: index(method) as u64, request });
}

fn stopping() -> (Heap, Tables) {
    let tables = Tables::default();
    begin(&tables, 1, Method::StopContainer, STOP_REQUEST, 0);
    (Heap { bytes: Arc::new(Mutex::new(requests())), ..Heap::default() }, tables)
}

fn stop() -> Call {
    let (target, grace) = (Some(Target::Container(ID.parse().unwrap())), Some(Duration::from_secs(600)));
    Call { method: Method::StopContainer, began: Instant::default(), target, grace }
}

fn unread_stop() -> Call {
    Call { target: None, grace: None, ..stop() }
}

#[tokio::test]
async fn slow_calls_are_read_once_even_if_they_began_together_and_fast_ones_never() {
    let (heap, tables) = stopping();
    begin(&tables, 2, Method::RunPodSandbox, SANDBOX_REQUEST, 0);
    begin(&tables, 3, Method::ListContainers, 0, 0);
    begin(&tables, 4, Method::StopContainer, 0, LATER.as_nanos());
    tables.add_relist(3, Relist { began_ns: 0, succeeded: 0 });
    let other = |method, target| Call { method, target, grace: Some(Duration::ZERO), ..stop() };
    let sandbox = other(Method::RunPodSandbox, Some(Target::Pod(PodUid::new("uid"))));
    let calls = vec![stop(), sandbox, other(Method::ListContainers, None)];
    let expected = Unfinished { relist_began: Some(Instant::default()), calls };

    let mut reader = reader(&heap, &tables);
    assert_eq!(reader.look(LATER).await, expected);
    heap.bytes.lock().clear();
    assert_eq!(reader.look(LATER).await, expected);
    tables.calls.lock().clear();
    assert!(reader.look(LATER).await.calls.is_empty() && reader.known.is_empty());
}

#[tokio::test]
async fn a_request_that_cannot_be_read_has_no_grace_until_it_can() {
    let (heap, tables) = stopping();
    let mut reader = reader(&heap, &tables);
    heap.bytes.lock().truncate(100);
    assert_eq!(reader.look(LATER).await.calls, [unread_stop()]);
    heap.bytes.lock().resize(200, b'?');
    assert_eq!(reader.look(LATER).await.calls, [unread_stop()], "what is no ID is no target");
    *heap.bytes.lock() = requests();
    assert_eq!(reader.look(LATER).await.calls, [stop()]);
}

#[tokio::test]
async fn what_was_read_of_a_call_that_ended_meanwhile_is_dropped() {
    let (heap, tables) = stopping();
    let mut reader = reader(&Heap { ending: Some(tables.clone()), ..heap }, &tables);
    assert!(reader.look(LATER).await.calls.is_empty() && reader.known.is_empty());
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "the lock is what makes the read hang")]
async fn a_read_that_hangs_is_the_only_one_in_flight_and_hides_no_call() {
    let (heap, tables) = stopping();
    let mut reader = reader(&heap, &tables);
    let (hang, patience) = (heap.bytes.lock(), std::mem::replace(&mut reader.patience, Duration::from_millis(10)));
    while heap.reads.load(Ordering::Relaxed) == 0 {
        assert_eq!(reader.look(LATER).await.calls, [unread_stop()]);
    }
    for _ in 0..10 {
        assert_eq!(reader.look(LATER).await.calls, [unread_stop()]);
    }
    assert_eq!(heap.reads.load(Ordering::Relaxed), 1);
    drop(hang);
    reader.patience = patience;
    assert_eq!(reader.look(LATER).await.calls, [stop()]);
}
