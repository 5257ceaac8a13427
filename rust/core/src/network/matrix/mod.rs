//! Products of small float32 matrices, of any shape.

mod tiles;

use aligned_vec::AVec;
use fearless_simd::{f32x4, f32x8};

use crate::dispatch;
use crate::simd::{self, Level, Simd, SimdBase, SimdFloat, SimdSplit};

/// Rows shorter than this do not fill a vector.
const NARROW: usize = 8;
/// With fewer rows than this, a product costs less than transposing its right factor.
const FEW_ROWS: usize = 3;

/// A view of a slice. Every entry lies within it, which the kernels rely on.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

/// What becomes of a product.
#[derive(Clone, Copy)]
pub enum Store<'a> {
    /// It replaces the output, with `biases` (if any) added to each row, and then any rectifier.
    Replace { biases: &'a [f32], rectified: bool },
    /// It is added to the output, times `scale`.
    Add { scale: f32 },
}

impl Store<'_> {
    pub const PLAIN: Self = Self::Replace { biases: &[], rectified: false };

    fn all(self, out: &mut [f32], products: Matrix) {
        for column in 0..products.columns {
            for row in 0..products.rows {
                self.one(
                    products.at(row, column),
                    column,
                    &mut out[row * products.columns + column],
                );
            }
        }
    }

    #[inline(always)]
    fn one(self, product: f32, column: usize, out: &mut f32) {
        match self {
            Self::Replace { biases, rectified } => {
                let sum = product + biases.get(column).unwrap_or(&0.0);
                // Written so that a NaN stays one.
                *out = if rectified && sum < 0.0 { 0.0 } else { sum };
            }
            Self::Add { scale } => *out += scale * product,
        }
    }
}

/// Room for copies of factors in another layout.
#[derive(Clone)]
pub struct Scratch([AVec<f32>; 2]);

impl Default for Scratch {
    fn default() -> Self {
        Self([AVec::new(0), AVec::new(0)])
    }
}

impl<'a> Matrix<'a> {
    /// `values` holds one or more rows, each after the last.
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        assert!(!values.is_empty() && rows.checked_mul(columns) == Some(values.len()));
        Self { values, rows, columns, row_step: columns, column_step: 1 }
    }

    /// One row of ones, whose product with a matrix is the sum of that matrix's rows.
    pub fn ones(columns: usize) -> Self {
        Self { values: &[1.0], rows: 1, columns, row_step: 0, column_step: 0 }
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_step, column_step } = self;
        Self { values, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> f32 {
        self.values[row * self.row_step + column * self.column_step]
    }

    #[inline(always)]
    pub fn some_columns(self, first: usize, columns: usize) -> Self {
        assert!(columns > 0 && first + columns <= self.columns);
        Self { values: &self.values[first * self.column_step..], columns, ..self }
    }

    #[inline(always)]
    fn has_contiguous_rows(self) -> bool {
        self.column_step == 1 || self.columns == 1
    }

    /// For a matrix with contiguous rows.
    #[inline(always)]
    fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.row_step..][..self.columns]
    }

    fn with_contiguous_rows(self, room: &'a mut AVec<f32>) -> Self {
        if self.has_contiguous_rows() { self } else { self.packed(room) }
    }

    /// A copy with each row right after the last.
    #[inline(never)]
    fn packed(self, room: &mut AVec<f32>) -> Matrix<'_> {
        let Self { rows, columns, row_step, .. } = self;
        let out = sized(room, rows * columns);
        if self.has_contiguous_rows() {
            for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                out.copy_from_slice(self.row(row));
            }
        } else if row_step == 1 && rows >= 4 && columns >= 4 {
            dispatch!(simd::level(), simd => transpose(simd, self.transposed(), out));
        } else {
            for row in 0..rows {
                let entries = out[row * columns..][..columns].iter_mut().enumerate();
                entries.for_each(|(column, out)| *out = self.at(row, column));
            }
        }
        Matrix::new(out, rows, columns)
    }
}

fn sized(room: &mut AVec<f32>, length: usize) -> &mut [f32] {
    if room.len() < length {
        room.resize(length, 0.0);
    }
    &mut room[..length]
}

/// Stores `left · right` in `out`, row after row.
///
/// Where `right` has contiguous rows and the product replaces the output, a row's bits do not depend on the other rows of `left`.
pub fn multiply(out: &mut [f32], store: Store, left: Matrix, right: Matrix, scratch: &mut Scratch) {
    assert!(left.columns == right.rows && out.len() == left.rows * right.columns);
    let Scratch([first, second]) = scratch;
    if right.columns >= NARROW && (right.has_contiguous_rows() || left.rows >= FEW_ROWS) {
        tiles::multiply(level_for(right.columns), out, store, left, right, first);
    } else if left.row_step == 1 && left.rows >= NARROW && matches!(store, Store::Add { .. }) {
        // The gradient of a narrow layer: its transpose has rows that fill vectors.
        let (level, flipped) = (level_for(left.rows), sized(second, out.len()));
        let factors = (right.transposed(), left.transposed());
        tiles::multiply(level, flipped, Store::PLAIN, factors.0, factors.1, first);
        store.all(out, Matrix::new(flipped, right.columns, left.rows).transposed());
    } else if right.columns < NARROW && right.rows < 2 * NARROW {
        // Dot products this short would be scalar code, so each row is padded to a vector.
        let mut padded = [[0.0; NARROW]; 2 * NARROW];
        for (row, padded) in padded[..right.rows].iter_mut().enumerate() {
            (0..right.columns).for_each(|column| padded[column] = right.at(row, column));
        }
        let padded = Matrix::new(padded[..right.rows].as_flattened(), right.rows, NARROW);
        let products = sized(second, left.rows * NARROW);
        tiles::multiply(level_for(NARROW), products, Store::PLAIN, left, padded, first);
        store.all(out, Matrix::new(products, left.rows, NARROW).some_columns(0, right.columns));
    } else {
        let left = left.with_contiguous_rows(first);
        let right = right.transposed().with_contiguous_rows(second);
        dispatch!(simd::level(), simd => dots(simd, out, store, left, right));
    }
}

/// The best instruction set whose vectors fit in a row.
fn level_for(_columns: usize) -> Level {
    let level = simd::level();
    #[cfg(target_arch = "x86_64")]
    if let (..16, Some(narrower)) = (_columns, level.as_avx2()) {
        return Level::Avx2(narrower);
    }
    level
}

/// The dot product of each row of `left` with each row of `right`.
#[inline(always)]
fn dots<S: Simd>(simd: S, out: &mut [f32], store: Store, left: Matrix, right: Matrix) {
    let depth = left.columns;
    for top in (0..left.rows).step_by(4) {
        let row = |offset: usize| left.row((top + offset).min(left.rows - 1)).as_chunks::<NARROW>();
        let rows = [row(0), row(1), row(2), row(3)];
        for column in 0..right.rows {
            let (blocks, rest) = right.row(column)[..depth].as_chunks::<NARROW>();
            let mut sums = [f32x8::splat(simd, 0.0); 4];
            for (index, block) in blocks.iter().enumerate() {
                let block = f32x8::load_array_ref(simd, block);
                for (sum, row) in sums.iter_mut().zip(&rows) {
                    *sum = f32x8::load_array_ref(simd, &row.0[index]).mul_add(block, *sum);
                }
            }
            let mut halves = [f32x4::splat(simd, 0.0); 4];
            for (half, sum) in halves.iter_mut().zip(sums) {
                *half = sum.split().0 + sum.split().1;
            }
            let [a, b, c, d] = transposed_block(halves);
            let mut totals = ((a + b) + (c + d)).to_array();
            for (index, factor) in rest.iter().enumerate() {
                totals
                    .iter_mut()
                    .zip(&rows)
                    .for_each(|(total, row)| *total += factor * row.1[index]);
            }
            for (row, total) in (top..left.rows).zip(totals) {
                store.one(total, column, &mut out[row * right.rows + column]);
            }
        }
    }
}

/// Works in blocks of four by four, the last of which may overlap the one before.
#[inline(always)]
#[allow(unsafe_code)]
fn transpose<S: Simd>(simd: S, matrix: Matrix, out: &mut [f32]) {
    let Matrix { values, rows, columns, row_step, column_step } = matrix;
    assert!(rows >= 4 && columns >= 4 && column_step == 1 && out.len() == rows * columns);
    for row in (0..rows.div_ceil(4)).map(|block| (4 * block).min(rows - 4)) {
        for column in (0..columns.div_ceil(4)).map(|block| (4 * block).min(columns - 4)) {
            let mut block = [f32x4::splat(simd, 0.0); 4];
            for (offset, vector) in block.iter_mut().enumerate() {
                let at = (row + offset) * row_step + column;
                // SAFETY: the block lies within the matrix.
                *vector = f32x4::from_slice(simd, unsafe { values.get_unchecked(at..at + 4) });
            }
            for (offset, vector) in transposed_block(block).into_iter().enumerate() {
                let at = (column + offset) * rows + row;
                // SAFETY: `out` has the shape of the transpose.
                vector.store_slice(unsafe { out.get_unchecked_mut(at..at + 4) });
            }
        }
    }
}

#[inline(always)]
fn transposed_block<S: Simd>(mut block: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    for _ in 0..2 {
        let (even, odd) = (block[0].interleave(block[2]), block[1].interleave(block[3]));
        block = [even.0, even.1, odd.0, odd.1];
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small whole numbers, whose sums are exact in any order.
    fn numbers(count: usize, seed: usize) -> Vec<f32> {
        Vec::from_iter((0..count).map(|index| ((index * index + seed * index) % 7) as f32 - 3.0))
    }

    fn view(values: &[f32], rows: usize, transposed: bool) -> Matrix<'_> {
        let columns = values.len() / rows;
        match transposed {
            true => Matrix::new(values, columns, rows).transposed(),
            false => Matrix::new(values, rows, columns),
        }
    }

    fn check(rows: usize, depth: usize, columns: usize, variant: usize) {
        let (a, b) = (numbers(rows * depth, 1), numbers(depth * columns, 2));
        let (left, right) = (view(&a, rows, variant & 1 > 0), view(&b, depth, variant & 2 > 0));
        let (before, biases) = (numbers(rows * columns, 3), numbers(columns, 4));
        let store = match variant & 4 {
            0 => Store::Replace { biases: &biases, rectified: rows.is_multiple_of(2) },
            _ => Store::Add { scale: 2.0 },
        };
        let expected = Vec::from_iter((0..rows * columns).map(|index| {
            let (i, j) = (index / columns, index % columns);
            let product: f32 = (0..depth).map(|k| left.at(i, k) * right.at(k, j)).sum();
            match store {
                Store::Replace { rectified: true, .. } => (product + biases[j]).max(0.0),
                Store::Replace { .. } => product + biases[j],
                Store::Add { .. } => before[index] + 2.0 * product,
            }
        }));
        let (mut out, mut scratch) = (before.clone(), Scratch::default());
        multiply(&mut out, store, left, right, &mut scratch);
        assert_eq!(out, expected, "{rows} by {depth} by {columns}, variant {variant}");
        for level in simd::levels().into_iter().filter(|_| columns >= 16) {
            out.clone_from(&before);
            tiles::multiply(level, &mut out, store, left, right, &mut scratch.0[0]);
            assert_eq!(out, expected, "{}", simd::name(level));
        }
    }

    #[test]
    fn every_shape_and_layout_gives_the_plain_product() {
        for rows in [1, 2, 3, 5, 6, 7, 8, 13, 17, 25] {
            for depth in [1, 3, 8, 19, 70] {
                for columns in [1, 2, 7, 8, 9, 16, 23, 40, 64, 65, 150] {
                    (0..8).for_each(|variant| check(rows, depth, columns, variant));
                }
            }
        }
    }
}
