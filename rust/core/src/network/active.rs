//! The rectifiers of a layer that some sample of a batch switches on.
//!
//! Training often leaves half of them off for every sample. Their gradients are 0, so the backward
//! pass works on the columns of the others alone.

use fearless_simd::{f32x8, mask32x8};

use crate::dispatch;
use crate::simd::{self, Simd, SimdBase, SimdMask};

const BLOCK: usize = 8;
/// Leaving out fewer units than this, or doing so for fewer samples, does not repay the copying.
pub const WORTHWHILE: usize = 16;

#[derive(Clone, Default)]
pub struct ActiveUnits {
    width: usize,
    /// A bit for each unit of each whole block. The units after those always count as active.
    masks: Vec<u8>,
}

impl ActiveUnits {
    /// Looks at rows of rectified values. Returns how many units are active, if it pays to know.
    pub fn find(&mut self, values: &[f32], width: usize) -> Option<usize> {
        self.width = width;
        self.masks.resize(width / BLOCK, 0);
        dispatch!(simd::level(), simd => for (block, mask) in self.masks.iter_mut().enumerate() {
            let mut on = mask32x8::splat(simd, false);
            for row in values.chunks_exact(width) {
                on |= load(simd, row, block * BLOCK).simd_gt(0.0);
            }
            *mask = on.to_bitmask() as u8;
        });
        let off: usize = self.masks.iter().map(|mask| mask.count_zeros() as usize).sum();
        (WORTHWHILE..width).contains(&off).then_some(width - off)
    }

    /// Moves the active units' entries to the start of each row.
    pub fn compress(&self, rows: &mut [f32]) {
        let (mut from, mut to) = (0, 0);
        dispatch!(simd::level(), simd => for &bits in &self.masks {
            let mask = mask32x8::from_bitmask(simd, bits.into());
            for row in rows.chunks_exact_mut(self.width) {
                load(simd, row, from).compress(mask).store_slice(&mut row[to..][..BLOCK]);
            }
            (from, to) = (from + BLOCK, to + bits.count_ones() as usize);
        });
        if from < self.width {
            rows.chunks_exact_mut(self.width).for_each(|row| row.copy_within(from.., to));
        }
    }

    /// Adds rows of `count` entries to the active units' entries. `terms` has `SLACK` more at its end.
    pub fn add_expanded(&self, rows: &mut [f32], terms: &[f32], count: usize) {
        let (mut from, mut to) = (0, 0);
        dispatch!(simd::level(), simd => for &bits in &self.masks {
            let mask = mask32x8::from_bitmask(simd, bits.into());
            for (index, row) in rows.chunks_exact_mut(self.width).enumerate() {
                let sum = load(simd, row, to) + load(simd, terms, index * count + from).expand(mask);
                sum.store_slice(&mut row[to..][..BLOCK]);
            }
            (from, to) = (from + bits.count_ones() as usize, to + BLOCK);
        });
        for (row, terms) in rows.chunks_exact_mut(self.width).zip(terms.chunks_exact(count)) {
            row[to..].iter_mut().zip(&terms[from..]).for_each(|(sum, term)| *sum += term);
        }
    }

    pub const SLACK: usize = BLOCK;
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], first: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &values[first..][..BLOCK])
}
