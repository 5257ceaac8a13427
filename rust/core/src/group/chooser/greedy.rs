//! Picking among the best actions, or among all that are allowed.

use std::hint::select_unpredictable;

use super::Chooser;
use crate::dispatch_vectors;
use crate::envs::Column;
use crate::group::{
    Contexts, LaneSet, Room, Rows, States, block_of, flags_of, store_words, words_in,
};
use crate::random::{Rng, below, draw_block, uniform};
use crate::simd::{
    Bytes, LANES, Select, Simd, SimdBase, SimdFloat, SimdMask, f64x8, i64x8, mask64x8, u64x8,
};
use crate::values::{NO_PICK, SHORT_ROW, pick_among};
use crate::with_layout;
use crate::words::{indices_of, scaled, store_indices};

/// Stands for the action of a lane that explores, as `NO_PICK` does for an awkward tie.
const EXPLORE: u8 = NO_PICK - 1;

/// `pick_among` for every set of few actions and every three bits. The empty set explores.
static PICKS: [u8; 256 * SHORT_ROW] = {
    let (mut picks, mut place) = ([EXPLORE; _], SHORT_ROW);
    while place < picks.len() {
        picks[place] = pick_among((place / SHORT_ROW) as u8, place as u64);
        place += 1;
    }
    picks
};

impl Chooser {
    /// Picks from the best actions of a table, or else from those that were read. One draw settles
    /// most lanes. Those that explore, or have an awkward tie, then draw again.
    #[inline(always)]
    pub(super) fn pick_greedily(
        &mut self,
        (lanes, states): (LaneSet, States),
        table: Option<&Rows>,
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) {
        dispatch_vectors!(|simd| {
            let (is_everyone, rngs) = (lanes == cx.lanes, &mut cx.policy_rngs);
            if let Some(table) = table {
                let room = &mut Room::default();
                let rows = table.rows(simd, (lanes, room), states.indices);
                with_layout!((table.layout(), states), |known| for block in lanes.blocks() {
                    store_words(rows.best(simd, block, known), &mut self.best, block);
                });
            }
            if is_everyone && self.actions <= SHORT_ROW {
                // Looking up a block behind lets the processor do that while it draws.
                let blocks = lanes.blocks();
                for block in 0..=blocks.end {
                    if block < blocks.end {
                        self.draw(simd, rngs, block, mask64x8::splat(simd, true));
                    }
                    if let Some(drawn) = block.checked_sub(1) {
                        for lane in drawn * LANES..block * LANES {
                            actions[lane] = PICKS[self.draws[lane] as usize % PICKS.len()].into();
                        }
                    }
                }
            } else {
                for block in lanes.blocks() {
                    self.draw(simd, rngs, block, lanes.members(simd, block));
                }
                for lane in lanes {
                    actions[lane] = self.first_pick(lane).into();
                }
            }
            let unsettled = flags_of(
                lanes,
                #[inline(always)]
                |block| {
                    indices_of(simd, actions, block)
                        .bitcast::<i64x8<_>>()
                        .simd_gt(i64::from(EXPLORE) - 1)
                },
            );
            let all = u64::MAX >> (64 - self.actions);
            for lane in unsettled {
                let explored = states.allowed.map_or(all, |allowed| allowed[lane]);
                let among = select_unpredictable(
                    actions[lane] == EXPLORE.into(),
                    explored,
                    self.best[lane],
                );
                actions[lane] = if states.allowed.is_none() && among == all {
                    below(&mut rngs[lane], self.actions)
                } else {
                    draw_among(among, &mut rngs[lane])
                };
            }
        });
    }

    /// Makes the first draw in some lanes of a block. Their place is 0 if they explore.
    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, rngs: &mut Column<Rng>, block: usize, lanes: mask64x8<S>) {
        let bits = draw_block(simd, rngs, block, lanes);
        let thresholds = i64x8::load_array_ref(simd, &self.thresholds.as_chunks().0[block]);
        let explores =
            bits.bitcast::<i64x8<S>>().simd_lt(thresholds).to_vector().bitcast::<u64x8<S>>();
        let best = words_in(simd, &self.best, block);
        let places = match self.actions {
            ..=SHORT_ROW => (best << SHORT_ROW.ilog2()) | (bits & (SHORT_ROW as u64 - 1)),
            _ => best,
        };
        store_words(places & !explores, &mut self.draws, block);
    }

    #[inline(always)]
    fn first_pick(&self, lane: usize) -> u8 {
        let place = self.draws[lane];
        if self.actions <= SHORT_ROW {
            return PICKS[place as usize % PICKS.len()];
        }
        let sole =
            select_unpredictable(place.is_power_of_two(), place.trailing_zeros() as u8, NO_PICK);
        select_unpredictable(place == 0, EXPLORE, sole)
    }

    /// `exploring_below` in every lane, as two halves that each convert exactly.
    #[inline(never)]
    pub(super) fn find_thresholds(&mut self, lanes: LaneSet) {
        const HALF: f64 = (1u64 << 32) as f64;
        // Adding this to a whole number leaves it in the low bits.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        dispatch_vectors!(|simd| for block in lanes.blocks() {
            let epsilon = block_of(simd, &self.setting.now, block);
            let scaled = (epsilon - 0.5) * HALF;
            let (high, rounder) =
                (scaled.trunc(), f64x8::splat(simd, ROUNDER).bitcast::<i64x8<_>>());
            let low = ((scaled - high) * HALF).trunc();
            let whole = ((high + ROUNDER).bitcast::<i64x8<_>>() << 32)
                + ((low + ROUNDER).bitcast::<i64x8<_>>() - rounder);
            let thresholds = epsilon.simd_ge(1.0).select(i64x8::splat(simd, i64::MAX), whole);
            let thresholds = epsilon.simd_le(0.0).select(i64x8::splat(simd, i64::MIN), thresholds);
            thresholds.store_array(&mut self.thresholds.as_chunks_mut().0[block]);
        });
    }

    /// ε-greedy with ε = 1, whose first draw decides nothing. `lanes` are all that are in use.
    #[inline(never)]
    pub(super) fn pick_uniformly(
        &self,
        lanes: LaneSet,
        allowed: Option<&Column<u64>>,
        rngs: &mut Column<Rng>,
        actions: &mut Column<usize>,
    ) {
        if let Some(allowed) = allowed {
            for lane in lanes {
                let _ = rngs[lane].rand();
                actions[lane] = draw_among(allowed[lane], &mut rngs[lane]);
            }
            return;
        }
        dispatch_vectors!(|simd| for block in lanes.blocks() {
            draw_block(simd, rngs, block, mask64x8::splat(simd, true));
            let bits = draw_block(simd, rngs, block, mask64x8::splat(simd, true));
            store_indices(scaled(bits, self.actions as u32).0, actions, block);
        });
    }
}

/// One of a set of actions, each with the same probability.
#[inline(always)]
fn draw_among(actions: u64, rng: &mut Rng) -> usize {
    let place = (uniform(rng) * f64::from(actions.count_ones())) as u32;
    match u8::try_from(actions) {
        Ok(0) => 0,
        Ok(few) => usize::from(pick_among(few, u64::from(place))),
        Err(_) => (0..place).fold(actions, |left, _| left & (left - 1)).trailing_zeros() as usize,
    }
}
