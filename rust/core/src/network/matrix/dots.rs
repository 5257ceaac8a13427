//! The product of matrices as dot products, for one that has few rows or few columns.

use fearless_simd::{f32x4, f32x16};

use super::Matrix;
use super::transpose::transposed;
use super::vectors::load;
use crate::dispatch;
use crate::network::buffer::Buffer;
use crate::simd::{self, Select, Simd, SimdBase, SimdFloat, SimdSplit};

/// The numbers that are multiplied at once. No row may be shorter.
pub const BLOCK: usize = 16;

/// The dot product of each row of `left` with each row of `right`.
pub fn products<'a>(left: Matrix, right: Matrix, room: &'a mut Buffer) -> Matrix<'a> {
    if left.rows > right.rows {
        return products(right, left, room).transposed();
    }
    let padded = right.rows.next_multiple_of(4);
    let out = room.with_length(left.rows * padded);
    dispatch!(simd::level(), simd => for (row, out) in out.chunks_exact_mut(padded).enumerate() {
        with_each_row(simd, left.row(row), right, out.as_chunks_mut().0);
    });
    Matrix::new(out, left.rows, padded).some_columns(0, right.rows)
}

#[inline(always)]
#[allow(unsafe_code)]
fn with_each_row<S: Simd>(simd: S, factors: &[f32], matrix: Matrix, out: &mut [[f32; 4]]) {
    let (depth, zero) = (factors.len(), f32x16::splat(simd, 0.0));
    assert!(depth >= BLOCK && depth == matrix.columns && matrix.column_step == 1);
    // The last block moves back to overlap the one before, and there its factors count as 0.
    let (last, blocks) = (depth - BLOCK, depth.div_ceil(BLOCK));
    let is_new = f32x16::from_fn(simd, |lane| lane as f32).simd_ge((blocks * BLOCK - depth) as f32);
    let ending = is_new.select(f32x16::from_slice(simd, &factors[last..]), zero);
    for (index, out) in out.iter_mut().enumerate() {
        let starts: [usize; 4] =
            std::array::from_fn(|row| (4 * index + row).min(matrix.rows - 1) * matrix.row_step);
        let (mut sums, mut quarters) = ([zero; 4], [f32x4::splat(simd, 0.0); 4]);
        // SAFETY: each block lies within a row of the matrix, or within `factors`.
        unsafe {
            for (sum, start) in sums.iter_mut().zip(&starts) {
                *sum = ending * load::<S, f32x16<S>>(simd, matrix.values, start + last);
            }
            for at in (0..blocks - 1).map(|block| block * BLOCK) {
                let block: f32x16<S> = load(simd, factors, at);
                for (sum, start) in sums.iter_mut().zip(&starts) {
                    *sum =
                        block.mul_add(load::<S, f32x16<S>>(simd, matrix.values, start + at), *sum);
                }
            }
        }
        for (quarter, sum) in quarters.iter_mut().zip(&sums) {
            let half = sum.split().0 + sum.split().1;
            *quarter = half.split().0 + half.split().1;
        }
        let [a, b, c, d] = transposed(quarters);
        ((a + b) + (c + d)).store_array(out);
    }
}
