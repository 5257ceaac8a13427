//! From a caller's numbers to the float32 that a network takes.

use fearless_simd::f32x16;

use crate::simd::{Select, Simd, SimdBase};

/// Inputs and gradients below this count as 0, since their products would be subnormal, and slow.
const NEGLIGIBLE: f32 = 1e-15;

/// Rounds inputs or gradients to float32.
#[inline(always)]
pub fn narrow<T: Copy + Into<f64>>(from: &[T], to: &mut [f32]) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = flushed(from.into() as f32));
}

/// Narrows the rows at `starts`. Rows are short, so they go in blocks of a fixed size, of which the
/// last may overlap the one before.
#[inline(always)]
pub fn gather<T: Copy + Into<f64>>(table: &[T], starts: &[usize], rows: &mut [f32], width: usize) {
    match width {
        1 => gather_blocks::<T, 1>(table, starts, rows, width),
        2..4 => gather_blocks::<T, 2>(table, starts, rows, width),
        4..16 => gather_blocks::<T, 4>(table, starts, rows, width),
        _ => gather_blocks::<T, 16>(table, starts, rows, width),
    }
    rows.iter_mut().for_each(|input| *input = flushed(*input));
}

#[inline(always)]
fn gather_blocks<T: Copy + Into<f64>, const BLOCK: usize>(
    table: &[T],
    starts: &[usize],
    rows: &mut [f32],
    width: usize,
) {
    for first in (0..width).step_by(BLOCK).map(|first| first.min(width - BLOCK)) {
        for (row, start) in starts.iter().enumerate() {
            let from = &table[start + first..][..BLOCK];
            let block: [f32; BLOCK] = std::array::from_fn(|index| from[index].into() as f32);
            rows[row * width + first..][..BLOCK].copy_from_slice(&block);
        }
    }
}

/// An input or a gradient, or 0 if it is negligible.
#[inline(always)]
pub fn flushed(x: f32) -> f32 {
    if x.abs() < NEGLIGIBLE { 0.0 } else { x }
}

#[inline(always)]
pub fn flushed_lanes<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    x.abs().simd_lt(NEGLIGIBLE).select(f32x16::splat(x.simd, 0.0), x)
}
