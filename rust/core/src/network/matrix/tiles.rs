//! The product of matrices with rows that fill vectors, a tile of registers at a time.
//!
//! The right factor is cut into panels of a few vectors. The last panel moves back to overlap the
//! one before, so that no width needs padding or scalar code.

use aligned_vec::AVec;

use super::{FEW_ROWS, Matrix, Store};
use crate::dispatch;
use crate::network::activation::at_least;
use crate::simd::{Level, Select, Simd, SimdBase, SimdFloat};

/// Rows further apart than this crowd a few sets of the cache, so their panels are copied.
const MAX_ROW_STEP: usize = 64;
/// The least number of rows that repays such a copy.
const MANY_ROWS: usize = 24;

/// Sums of so few products are over before a tile has repaid its setting up.
const SHALLOW: usize = 6;

/// Some columns of a product.
struct Panel<'a> {
    left: Matrix<'a>,
    right: Matrix<'a>,
    out: &'a mut [f32],
    out_step: usize,
    store: Store<'a>,
    first: usize,
    /// How many of its columns the last panel has stored.
    overlap: usize,
}

/// A row of `right` must fill a vector of `level`.
pub fn multiply(
    level: Level,
    out: &mut [f32],
    store: Store,
    left: Matrix,
    right: Matrix,
    room: &mut AVec<f32>,
) {
    dispatch!(level, simd => by_panels(simd, out, store, left, right, room));
}

#[inline(always)]
fn by_panels<S: Simd>(
    simd: S,
    out: &mut [f32],
    store: Store,
    left: Matrix,
    right: Matrix,
    room: &mut AVec<f32>,
) {
    let (lanes, columns) = (S::f32s::LEN, right.columns);
    let by_row = left.rows < FEW_ROWS || (left.columns <= SHALLOW && columns >= 4 * lanes);
    let has_32_registers = const { S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") };
    let tall = if has_32_registers { 4 } else { 2 };
    let most = (1 << (columns / lanes).ilog2()).min(if by_row { 8 } else { tall });
    let packs =
        !right.has_contiguous_rows() || (right.row_step > MAX_ROW_STEP && left.rows >= MANY_ROWS);
    let mut done = 0;
    while done < columns {
        let vectors = (columns - done).div_ceil(lanes).next_power_of_two().min(most);
        let first = done.min(columns - vectors * lanes);
        let right = right.some_columns(first, vectors * lanes);
        let right = if packs { right.packed(room) } else { right };
        let (out, overlap) = (&mut out[first..], done - first);
        let panel = Panel { left, right, out, out_step: columns, store, first, overlap };
        match (by_row, vectors) {
            (true, 8) => panel.fill::<S, 8, true>(simd),
            (true, 4) => panel.fill::<S, 4, true>(simd),
            (true, 2) => panel.fill::<S, 2, true>(simd),
            (false, 4) if has_32_registers => panel.fill::<S, 4, false>(simd),
            (false, 2) => panel.fill::<S, 2, false>(simd),
            _ => panel.fill::<S, 1, false>(simd),
        }
        done = first + vectors * lanes;
    }
}

impl Panel<'_> {
    /// Rows one by one if `BY_ROW`, and otherwise in tiles of six, and of four at the end.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn fill<S: Simd, const VECTORS: usize, const BY_ROW: bool>(mut self, simd: S) {
        let (lanes, rows) = (S::f32s::LEN, self.left.rows);
        assert!(self.left.columns == self.right.rows && self.right.column_step == 1);
        assert!(self.right.columns == VECTORS * lanes);
        assert!((rows - 1) * self.out_step + VECTORS * lanes <= self.out.len());
        let mut terms = [S::f32s::splat(simd, 0.0); VECTORS];
        let lane = S::f32s::from_fn(simd, |lane| lane as f32);
        for (vector, term) in terms.iter_mut().enumerate() {
            match self.store {
                Store::Replace { biases: [], .. } => {}
                Store::Replace { biases, .. } => {
                    *term =
                        S::f32s::from_slice(simd, &biases[self.first + vector * lanes..][..lanes]);
                }
                Store::Add { scale } => {
                    let is_new = (lane + (vector * lanes) as f32).simd_ge(self.overlap as f32);
                    *term = is_new.select(S::f32s::splat(simd, scale), *term);
                }
            }
        }
        let mut row = 0;
        while row < rows {
            // SAFETY: the shapes were checked above, and six rows are taken only where they exist.
            row += unsafe {
                match rows - row {
                    _ if BY_ROW => self.tile::<S, 1, VECTORS>(simd, row, &terms),
                    6 | 9.. => self.tile::<S, 6, VECTORS>(simd, row, &terms),
                    _ => self.tile::<S, 4, VECTORS>(simd, row, &terms),
                }
            };
        }
    }

    /// Stores the rows from `top`, and returns `ROWS`. `terms` are the biases, or the scales.
    ///
    /// # Safety
    ///
    /// The shapes are as `fill` checks. Row `top` exists, and unless `ROWS` is 4, so do the others.
    #[inline(always)]
    #[allow(unsafe_code)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        top: usize,
        terms: &[S::f32s; VECTORS],
    ) -> usize {
        let (left, right, lanes) = (self.left, self.right, S::f32s::LEN);
        let rows = if ROWS == 4 { ROWS.min(left.rows - top) } else { ROWS };
        let mut starts = [0; ROWS];
        for (row, start) in starts.iter_mut().enumerate() {
            *start = (top + row.min(rows - 1)) * left.row_step;
        }
        let zeros = [S::f32s::splat(simd, 0.0); VECTORS];
        let mut sums = [if let Store::Replace { .. } = self.store { *terms } else { zeros }; ROWS];
        // Fewer turns of the loop let the processor foresee its end.
        let unrolled = if ROWS == 6 { left.columns / 4 } else { 0 };
        // SAFETY: `starts` are those of rows of `left`, and each `k` is one of its columns.
        unsafe {
            for turn in 0..unrolled {
                for offset in 0..4 {
                    add_products(simd, &mut sums, left, &starts, right, 4 * turn + offset);
                }
            }
            for k in 4 * unrolled..left.columns {
                add_products(simd, &mut sums, left, &starts, right, k);
            }
        }
        macro_rules! store {
            (|$sum:ident, $vector:ident, $out:ident| $value:expr) => {
                for row in 0..ROWS {
                    for $vector in 0..VECTORS {
                        if row < rows {
                            let at = (top + row) * self.out_step + $vector * lanes;
                            // SAFETY: these are entries of the panel's part of a row of `out`.
                            let $out = unsafe { self.out.get_unchecked_mut(at..at + lanes) };
                            let $sum = sums[row][$vector];
                            $value.store_slice($out);
                        }
                    }
                }
            };
        }
        match self.store {
            Store::Replace { rectified: false, .. } => store!(|sum, vector, out| sum),
            Store::Replace { .. } => store!(|sum, vector, out| at_least(simd, 0.0, sum)),
            Store::Add { .. } => {
                store!(
                    |sum, vector, out| sum.mul_add(terms[vector], S::f32s::from_slice(simd, out))
                );
            }
        }
        ROWS
    }
}

/// Adds the products of column `k` of `left` and row `k` of `right`.
///
/// # Safety
///
/// Both exist, that row is `VECTORS` contiguous vectors, and a row of `left` begins at each start.
#[inline(always)]
#[allow(unsafe_code)]
unsafe fn add_products<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    sums: &mut [[S::f32s; VECTORS]; ROWS],
    left: Matrix,
    starts: &[usize; ROWS],
    right: Matrix,
    k: usize,
) {
    let (lanes, mut line) = (S::f32s::LEN, [S::f32s::splat(simd, 0.0); VECTORS]);
    for (index, vector) in line.iter_mut().enumerate() {
        let at = k * right.row_step + index * lanes;
        // SAFETY: these are entries of `right`.
        *vector = S::f32s::from_slice(simd, unsafe { right.values.get_unchecked(at..at + lanes) });
    }
    for row in 0..ROWS {
        // SAFETY: this is an entry of `left`.
        let factor = unsafe { *left.values.get_unchecked(starts[row] + k * left.column_step) };
        let factor = S::f32s::splat(simd, factor);
        for vector in 0..VECTORS {
            sums[row][vector] = factor.mul_add(line[vector], sums[row][vector]);
        }
    }
}
