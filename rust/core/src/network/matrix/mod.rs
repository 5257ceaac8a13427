//! Products of small float32 matrices, of any shape.

mod dots;
mod tiles;
mod transpose;
mod vectors;

use super::Activation;
use super::buffer::Buffer;
use crate::simd::{self, Level};
use transpose::transpose;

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
    /// It replaces the output, times the derivative of the activation that gave each of `values`.
    CarryBack { activation: Activation, values: &'a [f32] },
}

impl Store<'_> {
    pub const PLAIN: Self = Self::Replace { biases: &[], rectified: false };

    /// For products that were made elsewhere.
    fn apply(self, out: &mut [f32], products: Matrix) {
        match self {
            Self::Replace { biases, rectified } => {
                let floor = if rectified { 0.0 } else { f32::NEG_INFINITY };
                products.zip_with(out, |out, product, column| {
                    let sum = product + biases.get(column).unwrap_or(&0.0);
                    // Written so that a NaN stays one.
                    *out = if sum < floor { floor } else { sum };
                });
            }
            Self::Add { scale } => {
                products.zip_with(out, |out, product, _| *out += scale * product)
            }
            Self::CarryBack { activation, values } => {
                products.zip_with(out, |out, product, _| *out = product);
                out.iter_mut().zip(values).for_each(|(out, &x)| *out *= activation.derivative(x));
            }
        }
    }
}

/// Room for copies of factors in another layout.
#[derive(Clone, Default)]
pub struct Scratch([Buffer; 3]);

impl<'a> Matrix<'a> {
    /// `values` holds one or more rows, each after the last.
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        assert!(!values.is_empty() && rows.checked_mul(columns) == Some(values.len()));
        Self { values, rows, columns, row_step: columns, column_step: 1 }
    }

    /// One row of ones, whose product with a matrix is the sum of that matrix's rows.
    fn ones(columns: usize) -> Self {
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

    /// Visits each entry with its column, and its place in an array of rows. The inner loop is
    /// along the longer side.
    #[inline(always)]
    fn zip_with(self, out: &mut [f32], visit: impl Fn(&mut f32, f32, usize)) {
        let Self { rows, columns, .. } = self;
        if rows > columns {
            for column in 0..columns {
                let (outs, entries) =
                    (&mut out[column..], &self.values[column * self.column_step..]);
                (0..rows).for_each(|row| {
                    visit(&mut outs[row * columns], entries[row * self.row_step], column)
                });
            }
        } else {
            for (row, outs) in out.chunks_exact_mut(columns).enumerate() {
                let outs = outs.iter_mut().enumerate();
                outs.for_each(|(column, out)| visit(out, self.at(row, column), column));
            }
        }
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

    fn with_contiguous_rows(self, room: &'a mut Buffer) -> Self {
        if self.has_contiguous_rows() { self } else { self.packed(room) }
    }

    /// A copy with each row right after the last.
    #[inline(never)]
    fn packed(self, room: &mut Buffer) -> Matrix<'_> {
        let Self { rows, columns, .. } = self;
        let out = room.with_length(rows * columns);
        if self.has_contiguous_rows() {
            for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                out.copy_from_slice(self.row(row));
            }
        } else {
            transpose(self.transposed(), out);
        }
        Matrix::new(out, rows, columns)
    }
}

/// Stores `left · right` in `out`, row after row.
///
/// Where `right` has contiguous rows and the product replaces the output, a row's bits do not
/// depend on the other rows of `left`.
pub fn multiply(out: &mut [f32], store: Store, left: Matrix, right: Matrix, scratch: &mut Scratch) {
    assert!(left.columns == right.rows && out.len() == left.rows * right.columns);
    let Scratch([first, second, third]) = scratch;
    let is_shallow = left.columns < dots::BLOCK;
    let suits_tiles = right.has_contiguous_rows() || left.rows >= FEW_ROWS || is_shallow;
    if right.columns >= NARROW && suits_tiles {
        tiles::multiply(level_for(right.columns), out, store, left, right, first);
    } else if left.row_step == 1 && left.rows >= NARROW && matches!(store, Store::Add { .. }) {
        // The gradient of a narrow layer: its transpose has rows that fill vectors.
        let (level, flipped) = (level_for(left.rows), second.with_length(out.len()));
        let factors = (right.transposed(), left.transposed());
        tiles::multiply(level, flipped, Store::PLAIN, factors.0, factors.1, first);
        store.apply(out, Matrix::new(flipped, right.columns, left.rows).transposed());
    } else if is_shallow {
        // Dot products this short would be scalar code, so each row is padded to a vector.
        let mut padded = [[0.0; NARROW]; dots::BLOCK];
        for (row, padded) in padded[..right.rows].iter_mut().enumerate() {
            (0..right.columns).for_each(|column| padded[column] = right.at(row, column));
        }
        let padded = Matrix::new(padded[..right.rows].as_flattened(), right.rows, NARROW);
        let products = second.with_length(left.rows * NARROW);
        tiles::multiply(level_for(NARROW), products, Store::PLAIN, left, padded, first);
        store.apply(out, Matrix::new(products, left.rows, NARROW).some_columns(0, right.columns));
    } else {
        let left = left.with_contiguous_rows(first);
        let right = right.transposed().with_contiguous_rows(second);
        store.apply(out, dots::products(left, right, third));
    }
}

/// Adds `scale` times the sum of a matrix's rows to `out`.
pub fn add_rows(out: &mut [f32], scale: f32, matrix: Matrix, scratch: &mut Scratch) {
    if matrix.columns >= NARROW {
        return multiply(out, Store::Add { scale }, Matrix::ones(matrix.rows), matrix, scratch);
    }
    for (column, out) in out.iter_mut().enumerate() {
        *out += scale * (0..matrix.rows).map(|row| matrix.at(row, column)).sum::<f32>();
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
        let activation = [Activation::Relu, Activation::Tanh][depth % 2];
        let store = match variant / 4 {
            0 => Store::Replace { biases: &biases, rectified: rows.is_multiple_of(2) },
            1 => Store::Add { scale: 2.0 },
            _ => Store::CarryBack { activation, values: &before },
        };
        let expected = Vec::from_iter((0..rows * columns).map(|index| {
            let (i, j) = (index / columns, index % columns);
            let product: f32 = (0..depth).map(|k| left.at(i, k) * right.at(k, j)).sum();
            match store {
                Store::Replace { rectified: true, .. } => (product + biases[j]).max(0.0),
                Store::Replace { .. } => product + biases[j],
                Store::Add { .. } => before[index] + 2.0 * product,
                Store::CarryBack { .. } => product * activation.derivative(before[index]),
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
            for depth in [1, 2, 3, 8, 19, 70] {
                for columns in [1, 2, 3, 7, 8, 9, 16, 23, 40, 64, 65, 150] {
                    (0..12).for_each(|variant| check(rows, depth, columns, variant));
                }
            }
        }
    }
}
