//! The transpose of a matrix, a square of registers at a time.

use fearless_simd::{f32x4, f32x16};

use super::Matrix;
use super::vectors::{load, store};
use crate::dispatch;
use crate::simd::{self, Simd, SimdBase};

/// The side of the smallest square.
const MIN_SIDE: usize = 4;

/// Writes the columns of a matrix, each after the last.
pub fn transpose(matrix: Matrix, out: &mut [f32]) {
    dispatch!(simd::level(), simd => by_shape(simd, matrix, out));
}

#[inline(always)]
fn by_shape<S: Simd>(simd: S, matrix: Matrix, out: &mut [f32]) {
    let Matrix { values, rows, columns, row_step, column_step } = matrix;
    match (rows.min(columns), (columns, row_step, column_step)) {
        (16.., (.., 1)) if const { S::f32s::LEN == 16 } => {
            by_squares::<S, f32x16<S>, 16>(simd, matrix, out)
        }
        (MIN_SIDE.., (.., 1)) => by_squares::<S, f32x4<S>, MIN_SIDE>(simd, matrix, out),
        (_, (2, 2, 1)) => {
            let (first, second) = out.split_at_mut(rows);
            for ((first, second), row) in first.iter_mut().zip(second).zip(values.as_chunks().0) {
                [*first, *second] = *row;
            }
        }
        (_, (3, 3, 1)) => {
            let (first, rest) = out.split_at_mut(rows);
            let (second, third) = rest.split_at_mut(rows);
            let columns = first.iter_mut().zip(second).zip(third);
            for (((first, second), third), row) in columns.zip(values.as_chunks().0) {
                [*first, *second, *third] = *row;
            }
        }
        _ => matrix.transposed().zip_with(out, |out, entry, _| *out = entry),
    }
}

/// The last square of a row or a column may overlap the one before.
#[inline(always)]
#[allow(unsafe_code)]
fn by_squares<S: Simd, V: SimdBase<S, Element = f32>, const SIDE: usize>(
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
