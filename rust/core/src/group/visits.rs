//! How often each lane has taken each state-action pair.

use super::{Kind, LaneSet, Layout, Room, Tables, block_of, store};
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::policies::Policy;
use crate::simd::{Bytes, Simd, SimdBase, SimdCvtFloat, f64x8, u64x8};
use crate::ucb_cache::{UcbCache, reach, width};

#[repr(C, align(64))]
pub struct Visits<'a> {
    counts: Tables<'a>,
    /// The visits to the pairs that were last counted.
    pub latest: Column<f64>,
    lanes: LaneSet,
    /// The widths and the reaches of each lane's `UcbCache`, where the policy is UCB.
    pub(super) ucb: Option<(Tables<'a>, Tables<'a>)>,
}

/// A count of 0 is taken as 1.
#[inline(always)]
fn counted<S: Simd>(visits: u64x8<S>) -> f64x8<S> {
    f64x8::float_from(visits).max(1.0)
}

impl<'a> Visits<'a> {
    pub(super) fn new(
        lanes: impl Iterator<Item = (&'a mut [u64], &'a mut UcbCache)>,
        kind: &Kind,
    ) -> Self {
        let (counts, caches): (Vec<_>, Vec<_>) = lanes.unzip();
        let layout = Layout::packed(kind.actions);
        let ucb = kind.acts_like(Policy::Ucb { c: 0.0 }).then(|| {
            let lent = caches.into_iter().zip(&counts).map(|(ucb, n)| ucb.lend(kind.actions, n));
            let (widths, reaches) = lent.unzip();
            (Tables::new(widths, layout), Tables::new(reaches, Layout::packed(3)))
        });
        Self {
            lanes: LaneSet::first(counts.len()),
            counts: Tables::of_words(counts, layout),
            latest: [1.0; WIDTH],
            ucb,
        }
    }

    /// Adds 1 to a pair in each lane, or -1 after a policy has failed, which UCB never does.
    #[inline(never)]
    pub(super) fn add(&mut self, pairs: (&Column<usize>, &Column<usize>), change: i64) {
        let Self { counts, lanes, latest, ucb } = self;
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let (mut cells, _) = counts.cells(simd, (*lanes, room), pairs);
            for block in lanes.blocks() {
                let visits = cells.get(simd, block, 0).bitcast::<u64x8<_>>() + change as u64;
                cells.set(block, 0, visits.bitcast());
                store(counted(visits), latest, block);
            }
            let Some((widths, reaches)) = ucb else { return };
            let room = &mut Room::default();
            let (mut widths, _) = widths.cells(simd, (*lanes, room), pairs);
            let room = &mut Room::default();
            let mut reaches = reaches.rows_mut(simd, (*lanes, room), pairs.0);
            let mut totals = [0.0; WIDTH];
            for block in lanes.blocks() {
                let (total, next) =
                    (reaches.get(simd, block, 0) + 1.0, reaches.get(simd, block, 2));
                reaches.set(block, 0, total);
                reaches.set(block, 1, next);
                store(total, &mut totals, block);
                widths.set(block, 0, width(block_of(simd, latest, block)));
            }
            for block in lanes.blocks() {
                reaches.set(block, 2, reach(block_of(simd, &totals, block) + 1.0));
            }
        });
    }

    #[inline(never)]
    pub fn of_pairs(&self, pairs: (&Column<usize>, &Column<usize>), out: &mut Column<f64>) {
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let cells = self.counts.values(simd, (self.lanes, room), pairs);
            for block in self.lanes.blocks() {
                store(counted(cells.get(simd, block, 0).bitcast()), out, block);
            }
        });
    }

    /// The visits to each lane's state, and so many more.
    #[inline(never)]
    pub fn of_states(&self, states: &Column<usize>, more: u64, out: &mut Column<f64>) {
        dispatch_vectors!(|simd| {
            let room = &mut Room::default();
            let rows = self.counts.rows(simd, (self.lanes, room), states);
            for block in self.lanes.blocks() {
                let mut sums = u64x8::splat(simd, more);
                rows.for_each(
                    simd,
                    block,
                    #[inline(always)]
                    |_, bits| sums += bits.bitcast::<u64x8<_>>(),
                );
                store(counted(sums), out, block);
            }
        });
    }

    pub(super) fn fetch(&self, states: &Column<usize>) {
        self.counts.fetch(self.lanes, states);
        if let Some((widths, reaches)) = &self.ucb {
            widths.fetch(self.lanes, states);
            reaches.fetch(self.lanes, states);
        }
    }

    /// Those of every pair in one lane.
    #[inline(always)]
    pub fn all(&self, lane: usize) -> &[u64] {
        self.counts.words(lane)
    }

    #[inline(always)]
    pub fn in_state(&self, lane: usize, state: usize) -> &[u64] {
        &self.all(lane)[state * self.counts.actions()..][..self.counts.actions()]
    }
}
