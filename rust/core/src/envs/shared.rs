//! An environment that steps a whole group of runs in one call.

use crate::lanes::set_bits;
use crate::random::Rng;

/// The most runs in a group.
pub const WIDTH: usize = 64;

/// One entry for each run of a group, which is called its lane.
pub type Column<T> = [T; WIDTH];

/// One step of every lane. Compiled simulators read and write it in place.
#[repr(C, align(64))]
pub struct Moves {
    pub states: Column<usize>,
    pub actions: Column<usize>,
    /// A valid state even after an ending.
    pub next: Column<usize>,
    pub rewards: Column<f64>,
    /// 0 or 1.
    pub terminated: Column<u64>,
    /// A bit for each action that the newest state allows, where the environment reports that.
    pub allowed: Column<u64>,
    pub rngs: Column<Rng>,
    /// The lanes in use, which are the first.
    pub count: usize,
    /// The steps that the first lane's run has made.
    pub time: u64,
}

impl Moves {
    pub fn new(count: usize) -> Self {
        Self {
            states: [0; WIDTH],
            actions: [0; WIDTH],
            next: [0; WIDTH],
            rewards: [0.0; WIDTH],
            terminated: [0; WIDTH],
            allowed: [0; WIDTH],
            rngs: std::array::from_fn(|_| Rng::new(0)),
            count,
            time: 0,
        }
    }
}

/// What the runs of a finite environment have in common: all but a state and a stream each.
///
/// A method returns `false` if anything goes wrong. The step is then undone, and each run makes it
/// alone through its own `Env`, which reports the error.
pub trait SharedEnv {
    /// Equal for runs that may be in one group.
    fn identity(&self) -> usize;

    fn reports_allowed(&self) -> bool;

    /// Whether a method may return `false`.
    fn may_fail(&self) -> bool {
        true
    }

    /// Draws the first state of an episode into `states`.
    fn reset(&self, lane: usize, moves: &mut Moves) -> bool;

    /// `reset` for each lane whose bit is set.
    fn reset_all(&self, lanes: u64, moves: &mut Moves) -> bool {
        set_bits(lanes).all(|lane| self.reset(lane % WIDTH, moves))
    }

    /// From `states` and `actions`, writes `next`, `rewards` and `terminated` for every lane.
    fn step(&self, moves: &mut Moves) -> bool;
}
