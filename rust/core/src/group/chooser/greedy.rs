//! Picking among the best actions, or among all that are allowed.

use std::hint::select_unpredictable;

use super::Chooser;
use crate::dispatch_vectors;
use crate::envs::{Column, WIDTH};
use crate::group::{
    Contexts, LaneSet, Layout, Room, Rows, States, block_of, flags_of, store_words, words_in,
};
use crate::policies::{Policy, epsilon_greedy, explorers};
use crate::random::{Rng, below, draw_block, uniform};
use crate::simd::{
    Bytes, LANES, Select, Simd, SimdBase, SimdMask, i64x8, is_widest, mask64x8, u8x64, u64x8,
};
use crate::values::{Argmax, NO_PICK, Row, SHORT_ROW, pick_among};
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

/// For up to so many actions, `look_up` is quicker than a load in each lane.
const SWIZZLED_ACTIONS: usize = 6;

/// Whether so few lanes pick, as when episodes start, that most of each vector would be wasted.
#[inline(always)]
pub(super) fn is_quicker_singly(lanes: LaneSet, states: States, table: &Rows) -> bool {
    let is_plain = states.allowed.is_none() && table.layout() == Layout::packed(table.actions());
    is_plain && lanes.bits().count_ones() as usize <= 2 * lanes.blocks().len()
}

impl Chooser {
    /// ε-greedy for each lane in turn, where that `is_quicker_singly`.
    #[inline(never)]
    pub(super) fn pick_singly(
        &self,
        (lanes, states): (LaneSet, States),
        table: &Rows,
        rngs: &mut Column<Rng>,
        actions: &mut Column<usize>,
    ) {
        let mut argmax = Argmax::default();
        for lane in lanes {
            let values =
                &table.of_lane(lane)[states.indices[lane] * self.actions..][..self.actions];
            argmax.rescan(values, &[]);
            let row = Row::new(values, &[], &argmax);
            actions[lane] = epsilon_greedy(row, self.setting.now[lane], &mut rngs[lane]);
        }
    }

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
            let epsilons = match self.policy {
                Policy::EpsilonGreedy { .. } => &self.setting.now,
                _ => &[0.0; WIDTH],
            };
            let (count, best, draws) = (self.actions, &self.best, &mut self.draws);
            let in_registers = is_widest(simd) && count <= SWIZZLED_ACTIONS;
            for block in lanes.blocks() {
                let bits = match is_everyone {
                    true => draw_block(simd, rngs, block, mask64x8::splat(simd, true)),
                    false => draw_block(simd, rngs, block, lanes.members(simd, block)),
                };
                let explores = explorers(bits, block_of(simd, epsilons, block));
                let mut places = words_in(simd, best, block);
                if count <= SHORT_ROW {
                    places = (places << SHORT_ROW.ilog2()) | (bits & (SHORT_ROW as u64 - 1));
                }
                store_words(explores.select(u64x8::splat(simd, 0), places), draws, block);
            }
            if !in_registers {
                let places = draws.as_chunks_mut::<LANES>().0[lanes.blocks()].as_flattened_mut();
                if count <= SHORT_ROW {
                    for places in places.as_chunks_mut::<LANES>().0 {
                        *places = places.map(|place| PICKS[place as usize % PICKS.len()].into());
                    }
                } else {
                    places.iter_mut().for_each(|best| *best = sole_pick(*best).into());
                }
            }
            let all = u64::MAX >> (64 - count);
            // A second draw in every lane then costs less than finding those that explore.
            let explores_at_once = in_registers && is_everyone && states.allowed.is_none();
            if explores_at_once {
                for block in lanes.blocks() {
                    let picks = look_up(words_in(simd, draws, block), count);
                    let explores = picks.simd_eq(u64::from(EXPLORE));
                    let drawn = scaled(draw_block(simd, rngs, block, explores), count as u32).0;
                    store_indices(explores.select(drawn, picks), actions, block);
                }
            } else {
                for block in lanes.blocks() {
                    let picks = words_in(simd, draws, block);
                    let picks = if in_registers { look_up(picks, count) } else { picks };
                    match is_everyone {
                        true => store_indices(picks, actions, block),
                        false => lanes.assign(picks, actions, block),
                    }
                }
            }
            let unsettled = flags_of(
                lanes,
                #[inline(always)]
                |block| {
                    let picks = indices_of(simd, actions, block).bitcast::<i64x8<_>>();
                    picks.simd_gt(i64::from(EXPLORE) - 1)
                },
            );
            for lane in unsettled {
                let explored = states.allowed.map_or(all, |allowed| allowed[lane]);
                let among =
                    select_unpredictable(actions[lane] == EXPLORE.into(), explored, best[lane]);
                actions[lane] = if states.allowed.is_none() && among == all {
                    below(&mut rngs[lane], count)
                } else {
                    draw_among(among, &mut rngs[lane])
                };
            }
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

/// Reads `PICKS` by shuffling its bytes, 128 at a time.
#[inline(always)]
fn look_up<S: Simd>(places: u64x8<S>, actions: usize) -> u64x8<S> {
    let part = {
        #[inline(always)]
        |part: usize| {
            let halves = &PICKS.as_chunks::<64>().0[2 * part..];
            let low = u8x64::load_array_ref(places.simd, &halves[0]);
            let high = u8x64::load_array_ref(places.simd, &halves[1]);
            low.concat_swizzle_dyn(high, (places & 127).bitcast::<u8x64<S>>()).bitcast::<u64x8<S>>()
        }
    };
    let mut picks = part(0);
    if actions > 4 {
        let (is_even, is_low) = ((places & 128).simd_eq(0), (places & 256).simd_eq(0));
        picks = is_low.select(is_even.select(picks, part(1)), is_even.select(part(2), part(3)));
    }
    picks & 0xff
}

/// What `PICKS` gives where there are too many actions for it.
#[inline(always)]
fn sole_pick(best: u64) -> u8 {
    let sole = select_unpredictable(best.is_power_of_two(), best.trailing_zeros() as u8, NO_PICK);
    select_unpredictable(best == 0, EXPLORE, sole)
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
