//! The Fourier basis: `cos(pi * c · x)` for whole frequencies c, with x scaled to the unit box.

use std::f64::consts::PI;

use aligned_vec::AVec;
use serde::Deserialize;

use super::{Dense, Features, Form, store};
use crate::dispatch;
use crate::simd::{Bytes, LANES, Level, Simd, SimdBase, SimdFloat, f64x8, u64x8};

/// Points of more dimensions are scaled on the heap.
const FEW_DIMENSIONS: usize = 16;

#[derive(Deserialize)]
pub struct Spec {
    low: Vec<f64>,
    high: Vec<f64>,
    /// One row a feature.
    frequencies: Vec<f64>,
}

struct Fourier {
    low: Vec<f64>,
    high: Vec<f64>,
    count: usize,
    /// For each eight features, their frequencies in each dimension.
    strips: AVec<[f64; LANES]>,
}

impl Spec {
    pub fn build(self) -> Features {
        let Self { low, high, frequencies } = self;
        let (dimensions, count) = (low.len(), frequencies.len() / low.len());
        let strip = |position: usize| {
            let (block, dimension) = (position / dimensions, position % dimensions);
            let at = |lane: usize| (block * LANES + lane) * dimensions + dimension;
            std::array::from_fn(|lane| *frequencies.get(at(lane)).unwrap_or(&0.0))
        };
        let strips = AVec::from_iter(0, (0..count.div_ceil(LANES) * dimensions).map(strip));
        let form = Form::Dense(Box::new(Fourier { low, high, count, strips }));
        Features { dimensions, count, form }
    }
}

impl Fourier {
    #[inline(always)]
    fn fill_row<S: Simd>(&self, simd: S, scaled: &[f64], out: &mut [f64]) {
        for (out, strips) in out.chunks_mut(LANES).zip(self.strips.chunks_exact(scaled.len())) {
            let mut half_turns = f64x8::splat(simd, 0.0);
            for (&strip, &x) in strips.iter().zip(scaled) {
                half_turns = f64x8::load_array(simd, strip).mul_add_precise(x, half_turns);
            }
            store(cos_pi(half_turns), out);
        }
    }
}

impl Dense for Fourier {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        let dimensions = self.low.len();
        let mut few = [0.0; FEW_DIMENSIONS];
        let mut many = if dimensions > FEW_DIMENSIONS { vec![0.0; dimensions] } else { Vec::new() };
        let scaled = few.get_mut(..dimensions).unwrap_or(&mut many);
        let rows = points.chunks_exact(dimensions).zip(out.chunks_exact_mut(self.count));
        dispatch!(level, simd => for (point, row) in rows {
            for (d, x) in scaled.iter_mut().enumerate() {
                *x = ((point[d] - self.low[d]) / (self.high[d] - self.low[d])).clamp(0.0, 1.0);
            }
            self.fill_row(simd, scaled, row);
        });
    }
}

/// `cos(pi * x)`, within 1e-15.
#[inline(always)]
fn cos_pi<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // The Taylor series of cos(pi * r / 2) in r², which is exactly 1 at 0.
    const SERIES: [f64; 11] = {
        let (mut series, mut i) = ([1.0; 11], 1);
        while i < series.len() {
            series[i] = -series[i - 1] * PI * PI / (4 * (2 * i - 1) * (2 * i)) as f64;
            i += 1;
        }
        series
    };
    // Adding this rounds to a whole number and leaves its parity in the lowest bit.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let rounded = x + ROUNDER;
    let rest = (x - (rounded - ROUNDER)) * 2.0;
    let (square, mut sum) = (rest * rest, f64x8::splat(x.simd, SERIES[10]));
    for &coefficient in SERIES[..10].iter().rev() {
        sum = sum.mul_add_precise(square, coefficient);
    }
    (sum.bitcast::<u64x8<S>>() ^ (rounded.bitcast::<u64x8<S>>() << 63)).bitcast()
}
