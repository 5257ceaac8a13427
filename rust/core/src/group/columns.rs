//! Sets of lanes, and reading a column as vectors.

use std::ops::{BitOr, Range};

use crate::envs::{Column, WIDTH};
use crate::simd::{LANES, Select, Simd, SimdBase, SimdMask, f64x8, mask64x8, u64x8};
use crate::words::{indices_of, store_indices};

/// Vectors work on blocks of eight lanes.
pub const BLOCKS: usize = WIDTH / LANES;

/// A bit for each lane.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct LaneSet(u64);

impl LaneSet {
    pub fn first(count: usize) -> Self {
        Self(u64::MAX >> (64 - count))
    }

    pub fn of(members: impl Iterator<Item = bool>) -> Self {
        Self(members.enumerate().fold(0, |set, (lane, is_in)| set | u64::from(is_in) << lane))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// The members that have a value in a column.
    #[inline(always)]
    pub fn with<S: Simd>(self, simd: S, column: &Column<u64>, value: u64) -> Self {
        flags_of(
            self,
            #[inline(always)]
            |block| words_in(simd, column, block).simd_eq(value),
        )
    }

    #[inline(always)]
    pub fn members<S: Simd>(self, simd: S, block: usize) -> mask64x8<S> {
        mask64x8::from_bitmask(simd, self.0 >> (block * LANES))
    }

    /// A block's numbers, with 0 in the lanes that are not members.
    #[inline(always)]
    pub fn keep<S: Simd>(self, numbers: f64x8<S>, block: usize) -> f64x8<S> {
        self.members(numbers.simd, block).select(numbers, f64x8::splat(numbers.simd, 0.0))
    }

    /// Copies the blocks of a column that hold its members.
    #[inline(always)]
    pub fn copy<T: Clone>(self, from: &Column<T>, to: &mut Column<T>) {
        for block in self.blocks() {
            to.as_chunks_mut::<LANES>().0[block] = from.as_chunks::<LANES>().0[block].clone();
        }
    }

    /// Writes a block of a column, in the lanes that are members.
    #[inline(always)]
    pub fn assign<S: Simd>(self, indices: u64x8<S>, column: &mut Column<usize>, block: usize) {
        let earlier = indices_of(indices.simd, column, block);
        store_indices(self.members(indices.simd, block).select(indices, earlier), column, block);
    }

    /// The blocks from its first member's to its last one's.
    #[inline(always)]
    pub fn blocks(self) -> Range<usize> {
        let end = (u64::BITS - self.0.leading_zeros()) as usize;
        self.0.trailing_zeros() as usize / LANES..end.div_ceil(LANES).min(BLOCKS)
    }
}

impl BitOr for LaneSet {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        // The remainder changes nothing, but spares each column its bounds check.
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % WIDTH);
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

/// Lanes that are not in use copy the first, so that vectors compute nothing wild in them.
pub fn column_of<T: Clone>(mut entries: impl Iterator<Item = T>) -> Column<T> {
    let first = entries.next().expect("a group has a lane");
    let mut column = std::array::from_fn(|_| first.clone());
    column[1..].iter_mut().zip(entries).for_each(|(place, entry)| *place = entry);
    column
}

#[inline(always)]
pub fn block_of<S: Simd>(simd: S, column: &Column<f64>, block: usize) -> f64x8<S> {
    f64x8::load_array_ref(simd, &column.as_chunks().0[block])
}

#[inline(always)]
pub fn words_in<S: Simd>(simd: S, column: &Column<u64>, block: usize) -> u64x8<S> {
    u64x8::load_array_ref(simd, &column.as_chunks().0[block])
}

#[inline(always)]
pub fn store_words<S: Simd>(words: u64x8<S>, column: &mut Column<u64>, block: usize) {
    words.store_array(&mut column.as_chunks_mut().0[block]);
}

#[inline(always)]
pub fn store<S: Simd>(numbers: f64x8<S>, column: &mut Column<f64>, block: usize) {
    numbers.store_array(&mut column.as_chunks_mut().0[block]);
}

/// Those of `lanes` that pass a test, which is made a block at a time.
#[inline(always)]
pub fn flags_of<S: Simd>(lanes: LaneSet, mut test: impl FnMut(usize) -> mask64x8<S>) -> LaneSet {
    let mut passed = 0;
    for block in lanes.blocks() {
        passed |= test(block).to_bitmask() << (block * LANES);
    }
    LaneSet(passed & lanes.0)
}
