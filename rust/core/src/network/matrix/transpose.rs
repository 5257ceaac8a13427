//! The transpose of a matrix, a square of registers at a time.

use fearless_simd::{f32x4, f32x16};

use super::Matrix;
use super::vectors::{load, store};
use crate::dispatch;
use crate::simd::{self, Simd, SimdBase};

/// The side of the smallest square. No matrix may have fewer rows or columns.
pub const MIN_SIDE: usize = 4;

pub fn transpose(matrix: Matrix, out: &mut [f32]) {
    dispatch!(simd::level(), simd => by_squares(simd, matrix, out));
}

#[inline(always)]
fn by_squares<S: Simd>(simd: S, matrix: Matrix, out: &mut [f32]) {
    if const { S::f32s::LEN == 16 } && matrix.rows.min(matrix.columns) >= 16 {
        by_squares_of::<S, f32x16<S>, 16>(simd, matrix, out);
    } else {
        by_squares_of::<S, f32x4<S>, MIN_SIDE>(simd, matrix, out);
    }
}

/// The last square of a row or a column may overlap the one before.
#[inline(always)]
#[allow(unsafe_code)]
fn by_squares_of<S: Simd, V: SimdBase<S, Element = f32>, const SIDE: usize>(
    simd: S,
    matrix: Matrix,
    out: &mut [f32],
) {
    let Matrix { values, rows, columns, row_step, column_step } = matrix;
    assert!(V::LEN == SIDE && rows.min(columns) >= SIDE);
    assert!(column_step == 1 && out.len() == rows * columns);
    let starts = |size: usize| (0..size).step_by(SIDE).map(move |start| start.min(size - SIDE));
    for row in starts(rows) {
        for column in starts(columns) {
            let mut square = [V::splat(simd, 0.0); SIDE];
            for (offset, vector) in square.iter_mut().enumerate() {
                // SAFETY: the square lies within the matrix.
                *vector = unsafe { load(simd, values, (row + offset) * row_step + column) };
            }
            for (offset, &vector) in transposed(square).iter().enumerate() {
                // SAFETY: `out` has the shape of the transpose.
                unsafe { store(vector, out, (column + offset) * rows + row) };
            }
        }
    }
}

/// Of a square of 4 or 16 vectors.
#[inline(always)]
pub fn transposed<S: Simd, V: SimdBase<S>, const SIDE: usize>(square: [V; SIDE]) -> [V; SIDE] {
    let square = interleaved(interleaved(square));
    if SIDE == 16 { interleaved(interleaved(square)) } else { square }
}

#[inline(always)]
fn interleaved<S: Simd, V: SimdBase<S>, const SIDE: usize>(square: [V; SIDE]) -> [V; SIDE] {
    let mut out = square;
    for row in 0..SIDE / 2 {
        (out[2 * row], out[2 * row + 1]) = square[row].interleave(square[row + SIDE / 2]);
    }
    out
}
