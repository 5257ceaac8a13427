//! The softmax probabilities of many rows at once.
//!
//! No update reads them, so they can wait until there are enough to fill vectors with rows. A vector
//! of one row's few actions would be mostly empty.

use std::f64::consts::{LN_2, LOG2_E};

use crate::elementary::ln;
use crate::lanes::exp2;
use crate::simd::{self, LANES, Simd, SimdBase, f64x8};
use crate::values::{Row, masked};
use crate::{dispatch, with_length};

/// About how many numbers wait, so that they stay in the nearest cache.
const NUMBERS: usize = 1024;

pub struct Softmaxes {
    actions: usize,
    /// For each eight rows: each action's value less the best, the logged one's, and the temperature.
    numbers: Vec<[f64; LANES]>,
    /// The rows that wait. The caller counts one once it has been learned from.
    pub count: usize,
}

impl Softmaxes {
    pub fn new(actions: usize) -> Self {
        let blocks = NUMBERS.div_ceil(LANES * (actions + 2));
        Self { actions, numbers: vec![[0.0; LANES]; blocks * (actions + 2)], count: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.numbers.len() / (self.actions + 2) * LANES
    }

    /// Takes down the next row and its logged action, unless the temperature is as good as 0.
    #[inline(always)]
    pub fn note(&mut self, (row, tau): (Row, f64), action: usize) -> bool {
        let (top, lane) = (row.argmax.top, self.count % LANES);
        with_length!(self.actions, actions => {
            let block = &mut self.numbers[self.count / LANES * (actions + 2)..][..actions + 2];
            for (each, &value) in row.values()[..actions].iter().enumerate() {
                let value = if row.allows_all() { value } else { masked(value, row.allows(each)) };
                block[each][lane] = value - top;
            }
            (block[actions][lane], block[actions + 1][lane]) = (block[action][lane], tau);
        });
        tau >= f64::MIN_POSITIVE
    }

    /// Writes each waiting row's probability and its logarithm, from the start of `out`.
    pub fn finish(&mut self, out: &mut [[f64; 3]]) {
        let out = &mut out[..std::mem::take(&mut self.count)];
        dispatch!(simd::level(), simd => write(simd, &self.numbers, self.actions, out));
    }
}

#[inline(always)]
fn write<S: Simd>(simd: S, numbers: &[[f64; LANES]], actions: usize, out: &mut [[f64; 3]]) {
    for (block, out) in numbers.chunks_exact(actions + 2).zip(out.chunks_mut(LANES)) {
        let mut total = f64x8::splat(simd, 0.0);
        let scale = f64x8::splat(simd, LOG2_E) / f64x8::load_array(simd, block[actions + 1]);
        for &gaps in &block[..actions] {
            total += exp2(f64x8::load_array(simd, gaps) * scale);
        }
        let logged = f64x8::load_array(simd, block[actions]) * scale;
        let probabilities = (exp2(logged) / total).to_array();
        let logarithms = (logged * LN_2 - ln(total)).to_array();
        for (lane, out) in out.iter_mut().enumerate() {
            [out[0], out[1]] = [probabilities[lane], logarithms[lane]];
        }
    }
}
