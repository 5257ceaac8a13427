//! The rectifiers of a layer that some sample of a batch switches on.
//!
//! Training often leaves half of them off for every sample. Their gradients are 0, so the backward
//! pass works on the columns of the others alone.

use crate::dispatch;
use crate::simd::{self, Simd, SimdBase, SimdMask};

/// Leaving out fewer units than this, or doing so for fewer samples, does not repay the copying.
pub const WORTHWHILE: usize = 16;

#[derive(Clone, Default)]
pub struct ActiveUnits {
    width: usize,
    /// A bit for each unit of each whole vector. The units after those always count as active.
    masks: Vec<u64>,
}

impl ActiveUnits {
    /// The widest vector.
    pub const SLACK: usize = 16;

    /// Looks at rows of rectified values. Returns how many units are active, if it pays to know.
    pub fn find(&mut self, values: &[f32], width: usize) -> Option<usize> {
        self.width = width;
        let off = dispatch!(simd::level(), simd => self.find_by_vectors(simd, values));
        (WORTHWHILE..width).contains(&off).then_some(width - off)
    }

    /// Moves the active units' entries to the start of each row.
    pub fn compress(&self, rows: &mut [f32]) {
        dispatch!(simd::level(), simd => self.compress_by_vectors(simd, rows));
    }

    /// Adds rows of `count` entries to the active units' entries. `terms` has `SLACK` more at its end.
    pub fn add_expanded(&self, rows: &mut [f32], terms: &[f32], count: usize) {
        dispatch!(simd::level(), simd => self.expand_by_vectors(simd, rows, terms, count));
    }

    /// Returns how many units are off.
    #[inline(always)]
    fn find_by_vectors<S: Simd>(&mut self, simd: S, values: &[f32]) -> usize {
        let (lanes, mut off) = (S::f32s::LEN, 0);
        self.masks.resize(self.width / lanes, 0);
        for (vector, mask) in self.masks.iter_mut().enumerate() {
            let mut on = S::mask32s::splat(simd, false);
            for row in values.chunks_exact(self.width) {
                on |= load(simd, row, vector * lanes).simd_gt(0.0);
            }
            *mask = on.to_bitmask();
            off += lanes - mask.count_ones() as usize;
        }
        off
    }

    #[inline(always)]
    fn compress_by_vectors<S: Simd>(&self, simd: S, rows: &mut [f32]) {
        let (lanes, mut from, mut to) = (S::f32s::LEN, 0, 0);
        for &bits in &self.masks {
            let mask = S::mask32s::from_bitmask(simd, bits);
            for row in rows.chunks_exact_mut(self.width) {
                load(simd, row, from).compress(mask).store_slice(&mut row[to..][..lanes]);
            }
            (from, to) = (from + lanes, to + bits.count_ones() as usize);
        }
        if from < self.width {
            rows.chunks_exact_mut(self.width).for_each(|row| row.copy_within(from.., to));
        }
    }

    #[inline(always)]
    fn expand_by_vectors<S: Simd>(&self, simd: S, rows: &mut [f32], terms: &[f32], count: usize) {
        let (lanes, mut from, mut to) = (S::f32s::LEN, 0, 0);
        for &bits in &self.masks {
            let mask = S::mask32s::from_bitmask(simd, bits);
            for (index, row) in rows.chunks_exact_mut(self.width).enumerate() {
                let sum =
                    load(simd, row, to) + load(simd, terms, index * count + from).expand(mask);
                sum.store_slice(&mut row[to..][..lanes]);
            }
            (from, to) = (from + bits.count_ones() as usize, to + lanes);
        }
        if to < self.width {
            for (row, terms) in rows.chunks_exact_mut(self.width).zip(terms.chunks_exact(count)) {
                row[to..].iter_mut().zip(&terms[from..]).for_each(|(sum, term)| *sum += term);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], first: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[first..][..S::f32s::LEN])
}
