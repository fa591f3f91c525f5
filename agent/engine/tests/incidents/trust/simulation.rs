//! Lets many pods live side by side on one simulated node. Each is a plain `async` function that sleeps in simulated time.

use std::{
    cell::{Cell, RefCell, RefMut},
    future::poll_fn,
    ops::Range,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use plegwatch_engine::*;

use crate::node::Node;

pub type Actor<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

pub struct Simulation {
    node: RefCell<Node>,
    random: RefCell<fastrand::Rng>,
    /// When the actor that has just gone to sleep wants to wake.
    wake_at: Cell<Instant>,
    lives: Cell<u64>,
    /// How many times as long as usual each step of the node takes.
    pub slowness: u64,
    /// Whether a container's cgroup goes as soon as it is empty, as under systemd.
    pub removes_cgroups: bool,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let pleg = if random.u8(..4) == 0 { Pleg::Evented } else { Pleg::Generic };
        let mut node = Node::with(pleg);
        // The agent reads its loss counters each time that it reads the ring.
        node.loss_noticed = Duration::from_millis(1);
        Self {
            node: RefCell::new(node),
            wake_at: Cell::default(),
            lives: Cell::default(),
            slowness: random.choice([1, 1, 4, 20]).unwrap(),
            removes_cgroups: random.bool(),
            random: RefCell::new(random),
        }
    }

    /// Until `lead` returns.
    pub fn run<'a>(&'a self, lead: impl Future<Output = ()> + 'a, others: Vec<Actor<'a>>) {
        let all = [Box::pin(lead) as Actor<'a>].into_iter().chain(others);
        let mut actors: Vec<_> = all.map(|actor| (self.now(), actor)).collect();
        loop {
            let next = (0..actors.len()).min_by_key(|index| actors[*index].0).unwrap();
            let (wake_at, actor) = &mut actors[next];
            let pause = *wake_at - self.now();
            self.node().wait_ms(pause.as_millis().try_into().unwrap());
            match actor.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Pending => *wake_at = self.wake_at.get(),
                Poll::Ready(()) if next == 0 => return,
                Poll::Ready(()) => drop(actors.remove(next)),
            }
        }
    }

    pub async fn sleep(&self, millis: Range<u64>) {
        self.wake_at.set(self.now() + Duration::from_millis(self.pick(millis)));
        let mut has_slept = false;
        poll_fn(|_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// One step of the node's, which takes up to `millis` when it is not busy.
    pub async fn step(&self, millis: u64) {
        self.sleep(1..millis * self.slowness + 2).await;
    }

    pub fn node(&self) -> RefMut<'_, Node> {
        self.node.borrow_mut()
    }

    pub fn now(&self) -> Instant {
        self.node.borrow().now
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        self.random.borrow_mut().u64(range)
    }

    pub fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        *self.random.borrow_mut().choice(choices).unwrap()
    }

    pub fn one_in(&self, count: u64) -> bool {
        self.pick(0..count) == 0
    }

    /// How many containers have been made, without the sandboxes.
    pub fn lives(&self) -> u64 {
        self.lives.get()
    }

    pub fn count_life(&self) {
        self.lives.set(self.lives() + 1);
    }
}
