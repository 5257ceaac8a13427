//! The product of matrices with rows that fill vectors, a tile of registers at a time.
//!
//! The right factor is cut into panels of a few vectors. The last panel moves back to overlap the
//! one before, so that no width needs padding or scalar code.

use aligned_vec::AVec;

use super::{FEW_ROWS, Matrix, Store};
use crate::dispatch;
use crate::simd::{Level, Select, Simd, SimdBase, SimdFloat};

/// Rows further apart than this crowd a few sets of the cache, so their panels are copied.
const MAX_ROW_STEP: usize = 64;
/// The least number of rows that repays such a copy.
const MANY_ROWS: usize = 24;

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
    let (lanes, columns, few) = (S::f32s::LEN, right.columns, left.rows < FEW_ROWS);
    let has_32_registers = const { S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") };
    let tall = if has_32_registers { 4 } else { 2 };
    let most = (1 << (columns / lanes).ilog2()).min(if few { 8 } else { tall });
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
        match (few, vectors) {
            (true, 8) => panel.by_rows::<S, 8>(simd),
            (true, 4) => panel.by_rows::<S, 4>(simd),
            (true, 2) => panel.by_rows::<S, 2>(simd),
            (false, 4) if has_32_registers => panel.by_tiles::<S, 4>(simd),
            (false, 2) => panel.by_tiles::<S, 2>(simd),
            _ => panel.by_tiles::<S, 1>(simd),
        }
        done = first + vectors * lanes;
    }
}

impl Panel<'_> {
    #[inline(always)]
    fn by_rows<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        for row in 0..self.left.rows {
            self.tile::<S, 1, VECTORS>(simd, row);
        }
    }

    /// Tiles of six rows, and of four where that leaves less over.
    #[inline(always)]
    fn by_tiles<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        let mut row = 0;
        while row < self.left.rows {
            if matches!(self.left.rows - row, 1..=4 | 7 | 8) {
                self.tile::<S, 4, VECTORS>(simd, row);
                row += 4;
            } else {
                self.tile::<S, 6, VECTORS>(simd, row);
                row += 6;
            }
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, top: usize) {
        let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
        let sums = products::<S, ROWS, VECTORS>(simd, self.left, self.right, top);
        let (rows, width) = (self.left.rows - top, VECTORS * lanes);
        let mut terms = [zero; VECTORS];
        match self.store {
            Store::Replace { biases, floor } => {
                if !biases.is_empty() {
                    let biases = biases[self.first..][..width].chunks_exact(lanes);
                    for (term, biases) in terms.iter_mut().zip(biases) {
                        *term = S::f32s::from_slice(simd, biases);
                    }
                }
                let floor = S::f32s::splat(simd, floor);
                for (row, sums) in sums.iter().enumerate() {
                    if row < rows {
                        let out = &mut self.out[(top + row) * self.out_step..][..width];
                        for vector in 0..VECTORS {
                            let sum = sums[vector] + terms[vector];
                            let raised = sum.simd_lt(floor).select(floor, sum);
                            raised.store_slice(&mut out[vector * lanes..][..lanes]);
                        }
                    }
                }
            }
            Store::Add { scale } => {
                let lane = S::f32s::from_fn(simd, |lane| lane as f32);
                for (vector, term) in terms.iter_mut().enumerate() {
                    let is_new = (lane + (vector * lanes) as f32).simd_ge(self.overlap as f32);
                    *term = is_new.select(S::f32s::splat(simd, scale), zero);
                }
                for (row, sums) in sums.iter().enumerate() {
                    if row < rows {
                        let out = &mut self.out[(top + row) * self.out_step..][..width];
                        for vector in 0..VECTORS {
                            let out = &mut out[vector * lanes..][..lanes];
                            let old = S::f32s::from_slice(simd, out);
                            sums[vector].mul_add(terms[vector], old).store_slice(out);
                        }
                    }
                }
            }
        }
    }
}

/// The product's rows from `top`. Past the last row, it repeats that one.
#[inline(always)]
#[allow(unsafe_code)]
fn products<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Matrix,
    right: Matrix,
    top: usize,
) -> [[S::f32s; VECTORS]; ROWS] {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    assert!(left.columns == right.rows && right.columns == VECTORS * lanes);
    assert!(right.column_step == 1);
    let mut starts = [0; ROWS];
    for (row, start) in starts.iter_mut().enumerate() {
        *start = (top + row).min(left.rows - 1) * left.row_step;
    }
    let mut sums = [[zero; VECTORS]; ROWS];
    for k in 0..left.columns {
        let mut line = [zero; VECTORS];
        for (index, vector) in line.iter_mut().enumerate() {
            let at = k * right.row_step + index * lanes;
            // SAFETY: these are entries of row `k` of `right`, whose shape was checked above.
            *vector =
                S::f32s::from_slice(simd, unsafe { right.values.get_unchecked(at..at + lanes) });
        }
        for row in 0..ROWS {
            // SAFETY: this is the entry of `left` in column `k` of one of its rows.
            let factor = unsafe { *left.values.get_unchecked(starts[row] + k * left.column_step) };
            let factor = S::f32s::splat(simd, factor);
            for vector in 0..VECTORS {
                sums[row][vector] = factor.mul_add(line[vector], sums[row][vector]);
            }
        }
    }
    sums
}
