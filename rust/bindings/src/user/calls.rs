//! The calls of a compiled simulator, policy and rule. Each serves one run or a group of them, so
//! that a run meets the same machine code either way.
#![allow(unsafe_code)]

use tdzero_core::custom::{PolicyRows, RuleSteps, log_row};
use tdzero_core::envs::{Moves, WIDTH};
use tdzero_core::random::Rng;
use tdzero_core::simd::LANES;

use super::compiled::{Call, Compiled};

/// Stands for the action in a reset.
pub const RESET: i64 = -1;

const _: () = assert!(size_of::<Rng>() == 8 && size_of::<RuleSteps<1>>() == 16 * 8);

/// Steps `count` lanes, or resets one. A lane that fails keeps its state and its stream.
#[repr(C)]
pub struct Move {
    count: usize,
    states: *const i64,
    actions: *const i64,
    next: *mut i64,
    rewards: *mut f64,
    terminated: *mut u64,
    rngs: *mut Rng,
    /// A row for each lane, which is replaced.
    points: *mut f64,
    /// A row of flags for each lane, where states restrict the actions.
    allowed: *mut bool,
    /// The coordinates of a continuous action, which the user's code may overwrite. There is then
    /// one lane.
    coordinates: *mut f64,
}

impl Call for Move {
    const NAME: &str = "move";
}

/// The slices have the lengths of the simulator that it was compiled for, as both come from that
/// one object.
impl Compiled<Move> {
    /// The reward and whether it terminated.
    #[inline]
    pub fn move_one(
        &self,
        (action, coordinates): (i64, &mut [f64]),
        (index, point): (&mut i64, &mut [f64]),
        allowed: &mut [bool],
        rng: &mut Rng,
    ) -> Option<(f64, bool)> {
        let (state, mut reward, mut terminated) = (*index, 0.0, 0);
        let mut call = Move {
            count: 1,
            states: &raw const state,
            actions: &raw const action,
            next: index,
            rewards: &raw mut reward,
            terminated: &raw mut terminated,
            rngs: rng,
            points: point.as_mut_ptr(),
            allowed: allowed.as_mut_ptr(),
            coordinates: coordinates.as_mut_ptr(),
        };
        // SAFETY: every pointer is exclusive for the call, and only 0 or 1 is written to a flag.
        (unsafe { self.call(&mut call) } != 0).then_some((reward, terminated != 0))
    }

    /// Steps every lane of a simulator whose states and actions are listed.
    #[inline]
    pub fn move_all(&self, moves: &mut Moves, allowed: &mut [bool]) -> bool {
        let mut call = Move {
            count: moves.count.min(WIDTH),
            states: moves.states.as_ptr().cast(),
            actions: moves.actions.as_ptr().cast(),
            next: moves.next.as_mut_ptr().cast(),
            rewards: moves.rewards.as_mut_ptr(),
            terminated: moves.terminated.as_mut_ptr(),
            rngs: moves.rngs.as_mut_ptr(),
            points: std::ptr::dangling_mut(),
            allowed: allowed.as_mut_ptr(),
            coordinates: std::ptr::dangling_mut(),
        };
        // SAFETY: as for `move_one`. The columns are `WIDTH` long, and listed states have no point.
        unsafe { self.call(&mut call) != 0 }
    }
}

/// Weighs a row for each bit of `lanes`, as `PolicyRows` lays them out.
#[repr(C)]
pub struct Weigh {
    lanes: u64,
    actions: usize,
    /// How far apart a row's values lie, and its weights: a vector's length, or 1 for lane 0 alone.
    stride: usize,
    /// The length of a row of `counts`: `actions`, or 0.
    counted: usize,
    values: *const f64,
    counts: *const u64,
    steps: *const u64,
    weights: *mut f64,
}

impl Call for Weigh {
    const NAME: &str = "weigh";
}

impl Compiled<Weigh> {
    #[inline]
    pub fn weigh_one(&self, values: &[f64], counts: &[u64], step: u64, out: &mut [f64]) -> bool {
        let rows = PolicyRows { lanes: 1, actions: values.len(), values, counts, steps: &[step] };
        self.weigh(&rows, 1, out)
    }

    #[inline]
    pub fn weigh_all(&self, rows: &PolicyRows, out: &mut [f64]) -> bool {
        self.weigh(rows, LANES, out)
    }

    #[inline(always)]
    fn weigh(&self, rows: &PolicyRows, stride: usize, out: &mut [f64]) -> bool {
        let &PolicyRows { lanes, actions, values, counts, steps } = rows;
        let (count, reach) = (lanes.count_ones() as usize, u64::BITS - lanes.leading_zeros());
        let needed = (reach as usize).div_ceil(LANES) * actions * stride;
        assert!(needed <= values.len().min(out.len()) && steps.len() == count);
        assert!(counts.is_empty() || counts.len() == count * actions);
        let mut call = Weigh {
            lanes,
            actions,
            stride,
            counted: actions.min(counts.len()),
            values: values.as_ptr(),
            counts: counts.as_ptr(),
            steps: steps.as_ptr(),
            weights: out.as_mut_ptr(),
        };
        // SAFETY: every row is within the slices, and the user's code gets copies of the inputs.
        unsafe { self.call(&mut call) != 0 }
    }
}

/// Updates the lanes from `first` on, and returns the one that it stopped at. A lane that fails keeps
/// its stream.
#[repr(C)]
pub struct Update {
    /// A `RuleSteps`.
    steps: *const (),
    first: usize,
    rngs: *mut Rng,
    /// NaN where the rule returns None.
    errors: *mut f64,
    log_row: usize,
}

impl Call for Update {
    const NAME: &str = "update";
}

impl Compiled<Update> {
    /// Returns the first lane that failed, or else the number of lanes.
    #[inline]
    pub fn update<const N: usize>(
        &self,
        steps: &RuleSteps<N>,
        first: usize,
        rngs: &mut [Rng; N],
        errors: &mut [f64; N],
    ) -> usize {
        assert!(steps.cells.len() <= N);
        let mut call = Update {
            steps: std::ptr::from_ref(steps).cast(),
            first,
            rngs: rngs.as_mut_ptr(),
            errors: errors.as_mut_ptr(),
            log_row: log_row(),
        };
        // SAFETY: each column has an entry for every lane. The function checks the shape against the
        // length of each lane's cells, which may be written through `&`.
        unsafe { self.call(&mut call) as usize }
    }
}
