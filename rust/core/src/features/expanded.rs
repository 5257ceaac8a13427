//! Squared distances as a matrix product, by `|x − c|² = |x|² − 2 x·c + |c|²`. That is one
//! multiply-add for each centre and dimension, where subtracting first takes three operations.

use aligned_vec::AVec;

use super::centers::Spec;
use super::store;
use crate::elementary::{larger, smaller};
use crate::simd::{LANES, Simd, SimdBase, SimdFloat, f64x8};

/// In fewer dimensions the exponentials are nearly all of the work.
const MIN_DIMENSIONS: usize = 3;
/// The expansion rounds in proportion to `|c|²`. Up to this, a feature keeps eleven digits.
const MAX_SQUARED_NORM: f64 = 1e4;
/// With `FAR`, it keeps every term finite.
const MAX_WIDTH_RATIO: f64 = 1e6;
/// Coordinates are clamped to this, at which every feature has long been 0.
const FAR: f64 = 1e100;
/// So many points of a batch share each load of the centres, and their sums fill the registers.
const POINTS: usize = super::ROWS;
/// One point takes so many blocks of centres at a time, to hide the latency of a multiply-add. So
/// does a batch, where the registers hold that many sums.
const BLOCKS: usize = 4;

pub struct Expanded {
    count: usize,
    /// For each dimension, the mean of the centres and the scale of the first.
    axes: Vec<(f64, f64)>,
    /// Whether the centres differ in width, so that the squared coordinates are inputs too.
    has_squares: bool,
    /// For each eight centres, their `−|c|²` and then their factor for each input.
    strips: AVec<[f64; LANES]>,
}

impl Expanded {
    /// A distance of one `sigma` will measure `unit`. There is none where it would lose precision.
    pub fn new(&Spec { dimensions, ref centers, ref sigma }: &Spec, unit: f64) -> Option<Self> {
        if dimensions < MIN_DIMENSIONS {
            return None;
        }
        let count = centers.len() / dimensions;
        let mean = |d: usize| centers[d..].iter().step_by(dimensions).sum::<f64>() / count as f64;
        let axes = Vec::from_iter((0..dimensions).map(|d| (mean(d), unit / sigma[d])));
        let has_squares = sigma.chunks(dimensions).any(|own| *own != sigma[..dimensions]);
        let length = 1 + dimensions * (1 + usize::from(has_squares));
        let empty = std::iter::repeat_n([0.0; LANES], count.div_ceil(LANES) * length);
        let mut strips = AVec::from_iter(0, empty);
        for center in 0..count {
            let (block, lane) = (&mut strips[center / LANES * length..][..length], center % LANES);
            for (d, &(mean, scale)) in axes.iter().enumerate() {
                let at = center * dimensions + d;
                let (c, ratio) = ((centers[at] - mean) * scale, sigma[d] / sigma[at]);
                block[0][lane] -= (ratio * c) * (ratio * c);
                block[1 + d][lane] = 2.0 * ratio * ratio * c;
                if has_squares {
                    block[1 + dimensions + d][lane] = -ratio * ratio;
                }
                let is_alike = (1.0 / MAX_WIDTH_RATIO..MAX_WIDTH_RATIO).contains(&ratio);
                if !(is_alike && block[0][lane] >= -MAX_SQUARED_NORM) {
                    return None;
                }
            }
        }
        Some(Self { count, axes, has_squares, strips })
    }

    /// Writes minus the squared distances, with a row for each point, and calls `finish` on a few
    /// rows at a time, with the rows that are left. A row has the same bits alone as in a batch.
    /// With `relative`, it may be off by a constant.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &self,
        simd: S,
        points: &[f64],
        out: &mut [f64],
        relative: bool,
        finish: impl Fn(&mut [f64], &[f64]),
    ) {
        let (dimensions, count) = (self.axes.len(), self.count);
        let (mut inputs, mut few_inputs) = (Vec::new(), Vec::new());
        let (mut points, mut out) = (points, out);
        while !points.is_empty() {
            let rows = if points.len() >= POINTS * dimensions { POINTS } else { 1 };
            let (some, written);
            ((some, points), (written, out)) =
                (points.split_at(rows * dimensions), out.split_at_mut(rows * count));
            if rows == POINTS {
                let norms = self.read::<POINTS>(some, &mut inputs, relative);
                let mut done = 0;
                if const { S::f64s::LEN == LANES } {
                    done = self.products::<S, POINTS, BLOCKS>(simd, (&inputs, norms), 0, written);
                }
                self.products::<S, POINTS, 1>(simd, (&inputs, norms), done, written);
            } else {
                let norms = self.read::<1>(some, &mut few_inputs, relative);
                let done = self.products::<S, 1, BLOCKS>(simd, (&few_inputs, norms), 0, written);
                self.products::<S, 1, 1>(simd, (&few_inputs, norms), done, written);
            }
            finish(written, out);
        }
    }

    /// Lays out the inputs of `P` points side by side, and returns what their distances still lack.
    #[inline(always)]
    fn read<const P: usize>(
        &self,
        points: &[f64],
        inputs: &mut Vec<[f64; P]>,
        relative: bool,
    ) -> [f64; P] {
        let (dimensions, mut norms) = (self.axes.len(), [0.0; P]);
        inputs.resize(dimensions * (1 + usize::from(self.has_squares)), [0.0; P]);
        let (scaled, squares) = inputs.split_at_mut(dimensions);
        let rows: [&[f64]; P] = std::array::from_fn(|p| &points[p * dimensions..][..dimensions]);
        for (d, (scaled, &(mean, scale))) in scaled.iter_mut().zip(&self.axes).enumerate() {
            for p in 0..P {
                scaled[p] = smaller(larger((rows[p][d] - mean) * scale, -FAR), FAR);
                norms[p] += scaled[p] * scaled[p];
            }
        }
        for (squares, scaled) in squares.iter_mut().zip(scaled) {
            *squares = scaled.map(|x| x * x);
        }
        if relative || self.has_squares { [0.0; P] } else { norms }
    }

    /// Takes `B` blocks of centres at a time from `first` on, and returns the first that is left.
    #[expect(clippy::needless_range_loop, reason = "indices keep the sums in registers")]
    #[inline(always)]
    fn products<S: Simd, const P: usize, const B: usize>(
        &self,
        simd: S,
        (inputs, norms): (&[[f64; P]], [f64; P]),
        mut first: usize,
        out: &mut [f64],
    ) -> usize {
        let (length, count) = (inputs.len(), self.count);
        // A large tile takes only whole blocks, since any branch would push its sums to the stack.
        let is_large = P > 1 && B > 1;
        while (first + B) * LANES <= count + if is_large { 0 } else { LANES - 1 } {
            let strips = &self.strips[first * (1 + length)..][..B * (1 + length)];
            let mut sums = [[f64x8::splat(simd, 0.0); P]; B];
            let mut factors = [&strips[..length]; B];
            for b in 0..B {
                factors[b] = &strips[b * (1 + length) + 1..][..length];
                for p in 0..P {
                    sums[b][p] = f64x8::load_array(simd, strips[b * (1 + length)]) - norms[p];
                }
            }
            for (i, input) in inputs.iter().enumerate() {
                let mut loaded = [f64x8::splat(simd, 0.0); B];
                for b in 0..B {
                    loaded[b] = f64x8::load_array(simd, factors[b][i]);
                }
                for p in 0..P {
                    for b in 0..B {
                        sums[b][p] = loaded[b].mul_add_precise(input[p], sums[b][p]);
                    }
                }
            }
            for p in 0..P {
                let start = p * count + first * LANES;
                let end = if is_large { start + B * LANES } else { (p + 1) * count };
                let row = &mut out[start..end];
                for b in 0..B {
                    store(sums[b][p], &mut row[b * LANES..]);
                }
            }
            first += B;
        }
        first
    }
}
