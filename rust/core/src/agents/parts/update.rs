//! What lets a one-step update be written once: for one run on any store, and for a group of runs
//! on tables.

use crate::agents::Step;
use crate::envs::Column;
use crate::group::{
    Cells, LaneSet, Layout, Located, Room, States, Steps, Tables, block_of, store, words_in,
};
use crate::lanes::Lanes;
use crate::simd::{Select, Simd, SimdBase, f64x8};
use crate::values::Values;
use crate::with_layout;

pub trait Update: 'static {
    /// Whether it reads `Backup::next_mean`.
    const AVERAGES: bool = false;

    /// Whether it reads `Estimate::next_max`, which a group finds beforehand.
    const SCANS: bool = false;

    /// Returns the prediction error.
    fn apply<Q: Estimate>(q: &mut Q, step: Backup<Q::Number>) -> Q::Number;
}

/// The numbers of a transition that are not in the store.
pub struct Backup<F> {
    pub reward: F,
    pub gamma: F,
    pub alpha: F,
    /// The mean of `Q(s', ·)` under the policy.
    pub next_mean: F,
}

/// A store of values, seen from a transition. All that is of `s'` is 0 if the task is over.
pub trait Estimate {
    type Number: Lanes;

    /// `Q(s, a)`
    fn value(&mut self) -> Self::Number;

    /// `Q(s, a) += change`
    fn correct(&mut self, change: Self::Number);

    /// `Q(s', a')`, for an agent that picks first.
    fn next_value(&mut self) -> Self::Number;

    /// `max Q(s', ·)`
    fn next_max(&mut self) -> Self::Number;

    /// `Q(s', ·)` at the action that `other` holds best. Tied actions count equally, which is the
    /// mean of breaking the tie at random.
    fn next_at_best_of(&mut self, other: &mut Self) -> Self::Number;
}

/// The store of one run.
pub struct Single<'a, V: Values>(pub &'a mut V, pub &'a Step<'a, V::Point>);

impl<V: Values> Estimate for Single<'_, V> {
    type Number = f64;

    #[inline(always)]
    fn value(&mut self) -> f64 {
        self.0.value(self.1.point, self.1.action)
    }

    #[inline(always)]
    fn correct(&mut self, change: f64) {
        self.0.correct(self.1.point, self.1.action, change);
    }

    #[inline(always)]
    fn next_value(&mut self) -> f64 {
        let Some(next) = self.1.next else { return 0.0 };
        self.0.value(next, self.1.next_action)
    }

    #[inline(always)]
    fn next_max(&mut self) -> f64 {
        let Some(next) = self.1.next else { return 0.0 };
        self.0.max(next)
    }

    #[inline(always)]
    fn next_at_best_of(&mut self, other: &mut Self) -> f64 {
        let Some(next) = self.1.next else { return 0.0 };
        let (row, own) = (other.0.row(next), self.0.row(next).values());
        match row.argmax.best.count {
            1 => own[row.argmax.best.first as usize],
            count => row.best_actions().map(|action| own[action]).sum::<f64>() / f64::from(count),
        }
    }
}

/// What a step of a group touches in its tables. What an update does not read is never worked out.
pub struct Touched<'a> {
    pairs: Cells<'a>,
    next_pairs: Located<'a>,
    next_rows: Located<'a>,
    steps: &'a Steps<'a>,
    /// What `find_maxima` has found, for an update that `SCANS`.
    pub maxima: Option<&'a Column<f64>>,
}

impl<'a> Touched<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        tables: &'a mut Tables,
        (lanes, [first, second, third]): (LaneSet, [&'a mut Room; 3]),
        steps: &'a Steps,
    ) -> Self {
        let (pairs, tables) =
            tables.cells(simd, (lanes, first), (steps.here.indices, steps.actions));
        let next_pairs =
            tables.values(simd, (lanes, second), (steps.next.indices, steps.next_actions));
        Self {
            pairs,
            next_pairs,
            next_rows: tables.rows(simd, (lanes, third), steps.next.indices),
            steps,
            maxima: None,
        }
    }

    /// Writes the highest allowed value of each next state.
    #[inline(always)]
    pub fn find_maxima<S: Simd>(
        &self,
        simd: S,
        (lanes, layout): (LaneSet, Layout),
        maxima: &mut Column<f64>,
    ) {
        with_layout!((layout, self.steps.next), |next| for block in lanes.blocks() {
            store(self.next_rows.max(simd, block, next), maxima, block);
        });
    }

    /// `next` is the tables' layout and the next states, which may be known through `with_layout!`.
    #[inline(always)]
    pub fn block<'b, S: Simd>(
        &'b mut self,
        simd: S,
        block: usize,
        next: (Layout, States<'a>),
    ) -> Block<'b, 'a, S> {
        Block { simd, touched: self, block, next }
    }
}

/// The tables of a block of lanes.
pub struct Block<'b, 'a, S> {
    pub simd: S,
    pub block: usize,
    touched: &'b mut Touched<'a>,
    next: (Layout, States<'a>),
}

impl<S: Simd> Block<'_, '_, S> {
    #[inline(always)]
    pub fn rewards(&self) -> f64x8<S> {
        block_of(self.simd, self.touched.steps.rewards, self.block)
    }

    /// 0 in the lanes whose task is over.
    #[inline(always)]
    pub fn unless_over(&self, numbers: f64x8<S>) -> f64x8<S> {
        let goes_on = words_in(self.simd, self.touched.steps.terminated, self.block).simd_eq(0);
        goes_on.select(numbers, f64x8::splat(self.simd, 0.0))
    }
}

impl<S: Simd> Estimate for Block<'_, '_, S> {
    type Number = f64x8<S>;

    #[inline(always)]
    fn value(&mut self) -> f64x8<S> {
        self.touched.pairs.get(self.simd, self.block, 0)
    }

    #[inline(always)]
    fn correct(&mut self, change: f64x8<S>) {
        let values = self.value() + change;
        self.touched.pairs.set(self.block, 0, values);
    }

    #[inline(always)]
    fn next_value(&mut self) -> f64x8<S> {
        self.unless_over(self.touched.next_pairs.get(self.simd, self.block, 0))
    }

    #[inline(always)]
    fn next_max(&mut self) -> f64x8<S> {
        let maxima = self.touched.maxima.expect("an update that reads maxima says so");
        self.unless_over(block_of(self.simd, maxima, self.block))
    }

    #[inline(always)]
    fn next_at_best_of(&mut self, other: &mut Self) -> f64x8<S> {
        let Self { simd, block, next, .. } = *self;
        let (best, zero) =
            (other.touched.next_rows.best(simd, block, next), f64x8::splat(simd, 0.0));
        let (mut sum, mut count) = (zero, zero);
        self.touched.next_rows.for_each_as(
            next.0,
            simd,
            block,
            #[inline(always)]
            |action, values| {
                let worse = (best & (1 << action)).simd_eq(0);
                sum += worse.select(zero, values);
                count += worse.select(zero, zero + 1.0);
            },
        );
        self.unless_over(sum / count)
    }
}
