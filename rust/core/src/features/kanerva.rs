//! Kanerva coding: the features of the few nearest prototypes are on.

use std::cell::RefCell;

use serde::Deserialize;

use super::centers::{self, Centers, closeness, select};
use super::{Features, Form, Sparse};
use crate::dispatch;
use crate::simd::{self, LANES, Simd, SimdBase, SimdMask, f64x8};

/// Up to this many numbers, comparing all pairs in vectors beats a search that branches.
const FEW: usize = 96;

#[derive(Deserialize)]
pub struct Spec {
    prototypes: centers::Spec,
    active: usize,
}

struct Kanerva {
    prototypes: Centers,
    active: usize,
}

/// Closenesses, padded to whole vectors with minus infinity.
#[derive(Default)]
struct Scratch {
    all: Vec<[f64; LANES]>,
    few: Vec<f64>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Spec {
    pub fn build(self) -> Features {
        let prototypes = Centers::new(&self.prototypes, 1.0);
        let (dimensions, count) = (prototypes.dimensions, prototypes.count);
        let kanerva = Kanerva { prototypes, active: self.active };
        Features { dimensions, count, form: Form::Sparse(Box::new(kanerva)) }
    }
}

impl Kanerva {
    /// Splits the prototypes into groups. The kth best of the groups' winners is a floor that at
    /// least k prototypes reach, and seldom many more, so only those need to be ranked.
    #[inline(always)]
    fn nearest<S: Simd>(&self, simd: S, point: &[f64], scratch: &mut Scratch, out: &mut Vec<u32>) {
        let (Scratch { all, few }, first) = (scratch, out.len());
        let blocks = self.prototypes.count.div_ceil(LANES);
        let groups = (2 * self.active).div_ceil(LANES).min(blocks);
        all.resize(blocks, [0.0; LANES]);
        for (near, strips) in all.iter_mut().zip(self.prototypes.blocks(point)) {
            *near = closeness(simd, strips, point).to_array();
        }
        few.clear();
        few.extend_from_slice(all[..groups].as_flattened());
        for round in all[groups..].chunks(groups) {
            for (best, &near) in few.as_chunks_mut::<LANES>().0.iter_mut().zip(round) {
                *best = f64x8::load_array(simd, near).max(*best).to_array();
            }
        }
        let floor = kth_largest(simd, few, self.active);
        select(
            all.iter(),
            #[inline(always)]
            |&near| f64x8::load_array(simd, near).simd_ge(floor).to_bitmask(),
            out,
        );
        let (all, found) = (all.as_flattened(), &mut out[first..]);
        few.clear();
        few.extend(found.iter().map(|&i| all[i as usize]));
        few.resize(found.len().next_multiple_of(LANES), f64::NEG_INFINITY);
        let last = kth_largest(simd, few, self.active);
        // Ties for the last places go to the first prototypes.
        let mut ties = self.active - few.iter().filter(|&&near| near > last).count();
        let mut kept = 0;
        for i in 0..found.len() {
            let near = all[found[i] as usize];
            let wins_tie = (near == last) & (ties > 0);
            found[kept] = found[i];
            kept += usize::from((near > last) | wins_tie);
            ties -= usize::from(wins_tie);
        }
        out.truncate(first + kept);
    }
}

/// May reorder `values`, whose length is a whole number of vectors.
#[inline(always)]
fn kth_largest<S: Simd>(simd: S, values: &mut [f64], k: usize) -> f64 {
    if values.len() > FEW {
        return *values.select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
    }
    let (one, zero) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
    let (mut kth, none) = (f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, f64::INFINITY));
    for &block in values.as_chunks::<LANES>().0 {
        let (block, mut above) = (f64x8::load_array(simd, block), zero);
        for &value in values.iter() {
            above += simd::Select::select(block.simd_lt(value), one, zero);
        }
        kth = kth.min(simd::Select::select(above.simd_lt(k as f64), block, none));
    }
    kth.reduce_min()
}

impl Sparse for Kanerva {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        SCRATCH.with_borrow_mut(|scratch| {
            dispatch!(simd::level(), simd => self.nearest(simd, point, scratch, active));
        });
    }
}
