//! Drawing from a finite model for a group of runs.

use super::{Sampler, Spans};
use crate::dispatch_vectors;
use crate::envs::alias::{Arrival, Column, Sure};
use crate::envs::{Moves, SharedEnv, WIDTH};
use crate::lanes::set_bits;
use crate::random::draw_block;
use crate::simd::{Bytes, LANES, Select, Simd, SimdBase, SimdMask, f64x8, mask64x8, u64x8};
use crate::words::{Places, indices_of, scaled, small_product, store_indices};

/// Vectors look up only tables whose places have 32 bits.
const LONGEST: usize = 1 << 31;

impl SharedEnv for Sampler {
    fn identity(&self) -> usize {
        self.start.as_ptr().addr()
    }

    fn reports_allowed(&self) -> bool {
        false
    }

    fn may_fail(&self) -> bool {
        false
    }

    #[inline(always)]
    fn reset(&self, lane: usize, moves: &mut Moves) -> bool {
        moves.states[lane] = self.first_state(&mut moves.rngs[lane]);
        true
    }

    fn reset_all(&self, lanes: u64, moves: &mut Moves) -> bool {
        let [only] = &*self.start else {
            return set_bits(lanes).all(|lane| self.reset(lane % WIDTH, moves));
        };
        // With one first state the draws decide nothing, and no branch need depend on the lanes.
        let first = only.draw(0).0.state() as u64;
        dispatch_vectors!(|simd| for block in 0..moves.count.min(WIDTH).div_ceil(LANES) {
            let starts = mask64x8::from_bitmask(simd, lanes >> (block * LANES));
            draw_block(simd, &mut moves.rngs, block, starts);
            let states = indices_of(simd, &moves.states, block);
            store_indices(
                starts.select(u64x8::splat(simd, first), states),
                &mut moves.states,
                block,
            );
        });
        true
    }

    fn step(&self, moves: &mut Moves) -> bool {
        let blocks = moves.count.min(WIDTH).div_ceil(LANES);
        match self.spans {
            Spans::Even { width: 1, slots } if slots < LONGEST => {
                dispatch_vectors!(|simd| self.draw_sure(simd, blocks, moves));
            }
            Spans::Even { width, slots } if width * slots < LONGEST => {
                dispatch_vectors!(|simd| self.draw_even(simd, blocks, (width, slots), moves));
            }
            _ => {
                for lane in 0..moves.count.min(WIDTH) {
                    let (arrival, reward) =
                        self.draw(moves.states[lane], moves.actions[lane], &mut moves.rngs[lane]);
                    (moves.next[lane], moves.rewards[lane]) = (arrival.state(), reward);
                    moves.terminated[lane] = arrival.terminated().into();
                }
            }
        }
        true
    }
}

impl Sampler {
    #[inline(always)]
    fn slots<S: Simd>(&self, simd: S, moves: &Moves, block: usize) -> u64x8<S> {
        small_product(indices_of(simd, &moves.states, block), self.actions as u64)
            + indices_of(simd, &moves.actions, block)
    }

    #[inline(always)]
    fn draw_sure<S: Simd>(&self, simd: S, blocks: usize, moves: &mut Moves) {
        let (sure, mut slots) = (&*self.sure, Places::<WIDTH>::new(self.sure.len()));
        for block in 0..blocks.min(WIDTH / LANES) {
            slots.set(block, self.slots(simd, moves, block));
        }
        for block in 0..blocks.min(WIDTH / LANES) {
            let (arrivals, rewards) = Sure::get_block(simd, &slots, (sure, block));
            rewards.store_array(&mut moves.rewards.as_chunks_mut().0[block]);
            arrive(arrivals, moves, block);
        }
    }

    #[inline(always)]
    fn draw_even<S: Simd>(
        &self,
        simd: S,
        blocks: usize,
        (width, stride): (usize, usize),
        moves: &mut Moves,
    ) {
        let table = &*self.columns;
        let by_column = !self.column_rewards.is_empty();
        let rewards =
            if by_column { self.column_rewards.as_flattened() } else { &self.slot_rewards };
        let (mut columns, mut paid) =
            (Places::<WIDTH>::new(self.columns.len()), Places::<WIDTH>::new(rewards.len()));
        let blocks = 0..blocks.min(WIDTH / LANES);
        for block in blocks.clone() {
            let bits = draw_block(simd, &mut moves.rngs, block, mask64x8::splat(simd, true));
            let (slots, (column, fractions)) =
                (self.slots(simd, moves, block), scaled(bits, width as u32));
            let places = slots + small_product(column, stride as u64);
            columns.set(block, places);
            // These two columns are free until the outcomes arrive.
            fractions.store_array(&mut moves.terminated.as_chunks_mut().0[block]);
            store_indices(if by_column { places + places } else { slots }, &mut moves.next, block);
        }
        for block in blocks.clone() {
            let fractions = u64x8::load_array_ref(simd, &moves.terminated.as_chunks().0[block]);
            let (arrivals, aliased) = Column::draw_block(&columns, (table, block), fractions);
            let first = indices_of(simd, &moves.next, block);
            paid.set(block, aliased.select(first + u64::from(by_column), first));
            arrive(arrivals, moves, block);
        }
        for block in blocks {
            let paid: f64x8<S> = paid.read(simd, (rewards, block), |x| x.to_bits()).bitcast();
            paid.store_array(&mut moves.rewards.as_chunks_mut().0[block]);
        }
    }
}

#[inline(always)]
fn arrive<S: Simd>(arrivals: u64x8<S>, moves: &mut Moves, block: usize) {
    let (next, terminated) = Arrival::unpack(arrivals);
    store_indices(next, &mut moves.next, block);
    terminated.store_array(&mut moves.terminated.as_chunks_mut().0[block]);
}
