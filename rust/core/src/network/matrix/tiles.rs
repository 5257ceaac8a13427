//! The product of matrices with rows that fill vectors, a tile of registers at a time.
//!
//! The right factor is cut into panels of a few vectors. The last vector moves back to overlap the
//! one before, and a tile repeats the last row, so that no shape needs padding or scalar code.

use super::vectors::{load, store};
use super::{FEW_ROWS, Matrix, Store};
use crate::dispatch;
use crate::network::Activation;
use crate::network::activation::at_least;
use crate::network::buffer::Buffer;
use crate::simd::{Level, Simd, SimdBase, SimdFloat};

/// Rows further apart than this crowd a few sets of the cache, so their panels are copied.
const MAX_ROW_STEP: usize = 127;
/// The least number of rows that repays such a copy.
const MANY_ROWS: usize = 24;

/// The columns of a product from `first`, as many as `right` has.
struct Panel<'a> {
    left: Matrix<'a>,
    right: Matrix<'a>,
    out: &'a mut [f32],
    out_step: usize,
    store: Store<'a>,
    first: usize,
}

/// A row of `right` must fill a vector of `level`.
pub fn multiply(
    level: Level,
    out: &mut [f32],
    store: Store,
    left: Matrix,
    right: Matrix,
    room: &mut Buffer,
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
    room: &mut Buffer,
) {
    let (lanes, columns, by_row) = (S::f32s::LEN, right.columns, left.rows < FEW_ROWS);
    let has_32_registers = const { S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") };
    let packs =
        !right.has_contiguous_rows() || (right.row_step > MAX_ROW_STEP && left.rows >= MANY_ROWS);
    let mut first = 0;
    while first < columns {
        let remaining = (columns - first).div_ceil(lanes);
        let most = match (by_row, remaining) {
            (true, 8 | 10..) => 8,
            _ if by_row || has_32_registers => 4,
            _ => 2,
        };
        // The vector that overlaps is never alone, so that no two panels overlap.
        let vectors = if remaining == most + 1 { most - 1 } else { most.min(remaining) };
        let right = right.some_columns(first, (vectors * lanes).min(columns - first));
        let right = if packs { right.packed(room) } else { right };
        let panel = Panel { left, right, out, out_step: columns, store, first };
        match (by_row, vectors) {
            (true, 8) => panel.fill::<S, 8, true>(simd),
            (true, 4) => panel.fill::<S, 4, true>(simd),
            (true, 3) => panel.fill::<S, 3, true>(simd),
            (true, 2) => panel.fill::<S, 2, true>(simd),
            (false, 4) if has_32_registers => panel.fill::<S, 4, false>(simd),
            (false, 3) if has_32_registers => panel.fill::<S, 3, false>(simd),
            (false, 2) => panel.fill::<S, 2, false>(simd),
            _ => panel.fill::<S, 1, false>(simd),
        }
        first += right.columns;
    }
}

impl Panel<'_> {
    /// Rows one by one if `BY_ROW`, and otherwise in tiles of six, and of four at the end.
    ///
    /// Each is a function of its own, so that its sums stay in registers.
    #[inline(never)]
    #[allow(unsafe_code)]
    fn fill<S: Simd, const VECTORS: usize, const BY_ROW: bool>(self, simd: S) {
        dispatch!(@with simd, {
            let mut panel = self;
            let Self { left, right, out_step, store, first, .. } = panel;
            let (lanes, rows, columns) = (S::f32s::LEN, left.rows, right.columns);
            assert!(left.columns > 0 && left.columns == right.rows && right.column_step == 1);
            assert!(columns >= lanes && columns.div_ceil(lanes) == VECTORS);
            assert!(first + columns <= out_step && rows * out_step == panel.out.len());
            let mut biases = [S::f32s::splat(simd, 0.0); VECTORS];
            match store {
                Store::Replace { biases: given @ [_, ..], .. } => {
                    for (vector, column) in biases.iter_mut().zip(panel.starts::<S, VECTORS>()) {
                        *vector = S::f32s::from_slice(simd, &given[first + column..][..lanes]);
                    }
                }
                Store::CarryBack { values, .. } => assert!(values.len() == panel.out.len()),
                _ => {}
            }
            let mut top = 0;
            while top < rows {
                // SAFETY: the shapes were checked above, and six rows are taken only if they exist.
                top += unsafe {
                    match rows - top {
                        _ if BY_ROW => panel.tile::<S, 1, VECTORS>(simd, top, &biases),
                        6 | 9.. => panel.tile::<S, 6, VECTORS>(simd, top, &biases),
                        _ => panel.tile::<S, 4, VECTORS>(simd, top, &biases),
                    }
                };
            }
        });
    }

    /// The column of the panel at which each vector starts.
    #[inline(always)]
    fn starts<S: Simd, const VECTORS: usize>(&self) -> [usize; VECTORS] {
        let mut starts = std::array::from_fn(|vector| vector * S::f32s::LEN);
        starts[VECTORS - 1] = self.right.columns - S::f32s::LEN;
        starts
    }

    /// Stores the rows from `top`, and returns `ROWS`.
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
        biases: &[S::f32s; VECTORS],
    ) -> usize {
        let (left, right, starts) = (self.left, self.right, self.starts::<S, VECTORS>());
        let last = if ROWS == 4 { left.rows - 1 } else { usize::MAX };
        let rows: [usize; ROWS] = std::array::from_fn(|row| (top + row).min(last));
        let mut sums = [*biases; ROWS];
        for k in 0..left.columns {
            let mut line = *biases;
            for vector in 0..VECTORS {
                // SAFETY: these are entries of row `k` of `right`.
                line[vector] =
                    unsafe { load(simd, right.values, k * right.row_step + starts[vector]) };
            }
            for row in 0..ROWS {
                let at = rows[row] * left.row_step + k * left.column_step;
                // SAFETY: this is an entry of `left`.
                let factor = S::f32s::splat(simd, unsafe { *left.values.as_ptr().add(at) });
                for vector in 0..VECTORS {
                    sums[row][vector] = factor.mul_add(line[vector], sums[row][vector]);
                }
            }
        }

        let (out, out_step, first) = (&mut *self.out, self.out_step, self.first);
        macro_rules! each {
            (|$sum:ident, $at:ident| $body:expr) => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let $at = rows[row] * out_step + first + starts[vector];
                        let $sum = &mut sums[row][vector];
                        $body;
                    }
                }
            };
        }
        // SAFETY: each `at` starts a vector within a row of `out`, whose shape `values` has. All
        // reads come before any write, so entries that are covered twice get the same value twice.
        unsafe {
            match self.store {
                Store::Replace { rectified: false, .. } => {}
                Store::Replace { .. } => each!(|sum, _at| *sum = at_least(simd, 0.0, *sum)),
                Store::Add { scale } => {
                    each!(|sum, at| *sum = sum.mul_add(scale, load::<S, S::f32s>(simd, out, at)))
                }
                Store::CarryBack { activation: relu @ Activation::Relu, values } => {
                    each!(|sum, at| *sum = relu.carry_back(*sum, load(simd, values, at)));
                }
                Store::CarryBack { activation: tanh @ Activation::Tanh, values } => {
                    each!(|sum, at| *sum = tanh.carry_back(*sum, load(simd, values, at)));
                }
            }
            each!(|sum, at| store(*sum, out, at));
        }
        ROWS
    }
}
