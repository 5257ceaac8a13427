//! Vector sums over dense features, whose length is a whole number of vectors.

use crate::dispatch;
use crate::simd::{self, LANES, Simd, SimdBase, SimdFloat, f64x8};

/// Independent partial sums, enough to hide the latency of a multiply-add.
const SUMS: usize = 4;

#[inline(always)]
pub fn dot<S: Simd>(simd: S, weights: &[f64], features: &[f64]) -> f64 {
    // With few features, setting up the loops would take longer than the sums.
    match features.len() {
        LANES => dots_of(simd, [weights], &features[..LANES])[0],
        _ => dots_of(simd, [weights], features)[0],
    }
}

/// `dots` for a known number of columns.
#[inline(always)]
pub fn few_dots<S: Simd, const N: usize>(
    simd: S,
    (weights, stride): (&[f64], usize),
    features: &[f64],
) -> [f64; N] {
    let mut columns = [&weights[..(N - 1) * stride + features.len()]; N];
    for n in 1..N {
        columns[n] = &columns[0][n * stride..];
    }
    dots_of(simd, columns, features)
}

/// `dots`, for a caller that has not picked an instruction set.
#[inline(never)]
pub fn dots_apart(columns: (&[f64], usize), features: &[f64], out: &mut [f64]) {
    dispatch!(simd::level(), simd => dots(simd, columns, features, out));
}

/// A `dot` for each of `out`, with columns of weights that lie `stride` apart.
#[inline(always)]
pub fn dots<S: Simd>(
    simd: S,
    (weights, stride): (&[f64], usize),
    features: &[f64],
    out: &mut [f64],
) {
    match features.len() {
        LANES => short_dots(simd, (weights, stride), &features[..LANES], out),
        16 => short_dots(simd, (weights, stride), &features[..16], out),
        _ => long_dots(simd, (weights, stride), features, out),
    }
}

#[inline(always)]
fn short_dots<S: Simd>(simd: S, (weights, stride): (&[f64], usize), x: &[f64], out: &mut [f64]) {
    for column in 0..out.len() {
        out[column] = dot(simd, &weights[column * stride..][..x.len()], x);
    }
}

#[inline(always)]
fn long_dots<S: Simd>(
    simd: S,
    (weights, stride): (&[f64], usize),
    features: &[f64],
    out: &mut [f64],
) {
    let column = |column: usize| &weights[column * stride..];
    let (threes, rest) = out.as_chunks_mut::<3>();
    for (i, out) in threes.iter_mut().enumerate() {
        *out = dots_of(simd, [column(3 * i), column(3 * i + 1), column(3 * i + 2)], features);
    }
    for (i, out) in rest.iter_mut().enumerate() {
        [*out] = dots_of(simd, [column(3 * threes.len() + i)], features);
    }
}

/// The columns share each load of the features. A sum has the same bits whatever `N` is.
#[inline(always)]
fn dots_of<S: Simd, const N: usize>(simd: S, weights: [&[f64]; N], features: &[f64]) -> [f64; N] {
    let features = features.as_chunks::<LANES>().0;
    let (zero, mut columns) = (f64x8::splat(simd, 0.0), [features; N]);
    for n in 0..N {
        columns[n] = &weights[n].as_chunks::<LANES>().0[..features.len()];
    }
    let (whole, mut totals) = (features.len() / SUMS * SUMS, [zero; N]);
    // Two of the partial sums at a time, since all would not fit in the registers.
    let mut pairs = [[[zero; 2]; N]; SUMS / 2];
    if whole > 0 {
        for (half, pairs) in pairs.iter_mut().enumerate() {
            let (rounds, mut sums) = (features.as_chunks::<SUMS>().0, [[zero; 2]; N]);
            for (round, features) in rounds.iter().enumerate() {
                for i in 0..2 {
                    let x = f64x8::load_array(simd, features[2 * half + i]);
                    for n in 0..N {
                        let weights = columns[n].as_chunks::<SUMS>().0[round][2 * half + i];
                        sums[n][i] = x.mul_add_precise(weights, sums[n][i]);
                    }
                }
            }
            *pairs = sums;
        }
        for n in 0..N {
            totals[n] = pairs[0][n][0];
        }
    }
    for i in whole..features.len() {
        for n in 0..N {
            totals[n] =
                f64x8::load_array(simd, features[i]).mul_add_precise(columns[n][i], totals[n]);
        }
    }
    if whole > 0 {
        for n in 0..N {
            totals[n] = (totals[n] + pairs[0][n][1]) + (pairs[1][n][0] + pairs[1][n][1]);
        }
    }
    let mut found = [0.0; N];
    for n in 0..N {
        found[n] = totals[n].reduce_sum();
    }
    found
}

/// `weights += scale * features`.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, weights: &mut [f64], features: &[f64], scale: f64) {
    let features = features.as_chunks::<LANES>().0;
    let weights = &mut weights.as_chunks_mut::<LANES>().0[..features.len()];
    if let ([weights], [x]) = (&mut *weights, features) {
        *weights = f64x8::load_array(simd, *x).mul_add_precise(scale, *weights).to_array();
        return;
    }
    for i in 0..features.len() {
        weights[i] =
            f64x8::load_array(simd, features[i]).mul_add_precise(scale, weights[i]).to_array();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::levels;

    #[test]
    fn every_level_gives_the_same_bits_at_every_length() {
        for length in (0..200).step_by(LANES) {
            let weights = Vec::from_iter((0..length).map(|i| (i as f64).sin()));
            let features = Vec::from_iter((0..length).map(|i| (i as f64 * 0.7).cos()));
            let pairs = || weights.iter().zip(&features);
            let plain_dot: f64 = pairs().map(|(w, x)| w * x).sum();
            let plain_sum = Vec::from_iter(pairs().map(|(&w, x)| x.mul_add(0.3, w)));
            let mut dots = Vec::new();
            for level in levels() {
                let mut sum = weights.clone();
                dispatch!(level, simd => add_scaled(simd, &mut sum, &features, 0.3));
                assert_eq!(sum, plain_sum);
                dots.push(dispatch!(level, simd => dot(simd, &weights, &features)));
            }
            assert!(dots.iter().all(|&dot| dot == dots[0] && (dot - plain_dot).abs() < 1e-13));
        }
    }
}
