//! Squared distances from a point to many centres, eight at a time.

use aligned_vec::AVec;
use serde::Deserialize;

use super::{Features, Form, store};
use crate::simd::{LANES, Simd, SimdBase, SimdFloat, f64x8};

#[derive(Deserialize)]
pub struct Spec {
    pub dimensions: usize,
    /// One row a centre.
    pub centers: Vec<f64>,
    /// The unit of distance, shaped like `centers`.
    pub sigma: Vec<f64>,
}

impl Spec {
    /// A feature for each centre.
    pub fn features(&self, form: Form) -> Features {
        Features { dimensions: self.dimensions, count: self.centers.len() / self.dimensions, form }
    }
}

/// Eight centres along one dimension.
#[derive(Clone, Copy)]
pub struct Strip {
    centers: [f64; LANES],
    scales: [f64; LANES],
}

pub struct Centers {
    pub dimensions: usize,
    pub count: usize,
    /// For each eight centres, a strip for each dimension.
    strips: AVec<Strip>,
}

impl Centers {
    /// A distance of one `sigma` will measure `unit`. Lanes past the last centre are infinitely far.
    pub fn new(&Spec { dimensions, ref centers, ref sigma }: &Spec, unit: f64) -> Self {
        let count = centers.len() / dimensions;
        let strip = |position: usize| {
            let (block, dimension) = (position / dimensions, position % dimensions);
            let at = |lane: usize| (block * LANES + lane) * dimensions + dimension;
            Strip {
                centers: std::array::from_fn(|i| *centers.get(at(i)).unwrap_or(&f64::INFINITY)),
                scales: std::array::from_fn(|i| unit / sigma.get(at(i)).unwrap_or(&1.0)),
            }
        };
        let strips = AVec::from_iter(0, (0..count.div_ceil(LANES) * dimensions).map(strip));
        Self { dimensions, count, strips }
    }

    /// The strips of each eight centres. The point's length may be a constant to the compiler.
    #[inline(always)]
    pub fn blocks(&self, point: &[f64]) -> std::slice::ChunksExact<'_, Strip> {
        self.strips.chunks_exact(point.len())
    }

    /// Writes minus the squared distances from a point, which are at least the least float.
    #[inline(always)]
    pub fn measure<S: Simd>(&self, simd: S, point: &[f64], out: &mut [f64]) {
        let (whole, rest) = out.as_chunks_mut::<LANES>();
        for (block, out) in whole.iter_mut().enumerate() {
            *out = closeness(simd, self.block(block, point), point).max(f64::MIN).to_array();
        }
        if !rest.is_empty() {
            store(closeness(simd, self.block(whole.len(), point), point).max(f64::MIN), rest);
        }
    }

    #[inline(always)]
    pub fn block(&self, block: usize, point: &[f64]) -> &[Strip] {
        &self.strips[block * point.len()..][..point.len()]
    }
}

/// Minus the squared distances. It subtracts before it scales, so that centres far from the origin
/// lose no precision.
#[inline(always)]
pub fn closeness<S: Simd>(simd: S, strips: &[Strip], point: &[f64]) -> f64x8<S> {
    let mut sum = f64x8::splat(simd, 0.0);
    for (strip, &x) in strips.iter().zip(point) {
        let centers = f64x8::load_array(simd, strip.centers);
        let distance = (centers - x) * f64x8::load_array(simd, strip.scales);
        sum = (-distance).mul_add_precise(distance, sum);
    }
    sum
}

/// Appends the centres that pass a test. `flags` gives a bit for each centre of a block.
///
/// Gathering 64 bits at a time costs one missed branch where a loop for each block would cost eight.
#[inline(always)]
pub fn select<T>(blocks: impl Iterator<Item = T>, flags: impl Fn(T) -> u64, out: &mut Vec<u32>) {
    let mut drain = |first: usize, mut bits: u64| {
        out.extend((0..bits.count_ones()).map(|_| {
            let lane = bits.trailing_zeros();
            bits &= bits - 1;
            first as u32 + lane
        }));
    };
    let (mut bits, mut seen) = (0, 0);
    for block in blocks {
        bits |= flags(block) << (seen % 64);
        seen += LANES;
        if seen % 64 == 0 {
            drain(seen - 64, std::mem::take(&mut bits));
        }
    }
    drain(seen / 64 * 64, bits);
}
