//! Adding the outer products of several steps to a matrix, in one pass over it.

use serde::{Deserialize, Serialize};

use crate::dispatch;
use crate::simd::{self, LANES, Simd, SimdBase, SimdFloat, f64x8};

/// So many steps wait, and then share each load and store of the matrix.
pub const STEPS: usize = 24;
/// So many lines of a row are summed in registers.
const LINES: usize = 5;

/// Part of a row. A vector that straddles two cache lines takes twice as long to write.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct Line(pub [f64; LANES]);

/// Steps that have yet to be added.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Waiting {
    /// For each step, its multiple for each row of the matrix.
    scales: Vec<f64>,
    /// For each step, the row that it adds multiples of.
    added: Vec<Line>,
}

impl Waiting {
    /// Notes a step, and adds them all to the matrix once there are enough.
    pub fn push(&mut self, scales: &[f64], added: &[f64], matrix: &mut [Line]) {
        self.scales.extend_from_slice(scales);
        self.added.extend(added.as_chunks().0.iter().map(|&line| Line(line)));
        if self.scales.len() >= STEPS * scales.len() {
            self.add_to(matrix, 0, scales.len());
            self.scales.clear();
            self.added.clear();
        }
    }

    /// Adds them to the part of a matrix of so many `rows` that begins at the row `first`.
    pub fn add_to(&self, part: &mut [Line], first: usize, rows: usize) {
        let steps = self.scales.len() / rows;
        let Some(length) = self.added.len().checked_div(steps) else { return };
        dispatch!(simd::level(), simd => for (row, lines) in (first..).zip(part.chunks_mut(length)) {
            let (mut terms, mut count) = ([(0, 0.0); STEPS], 0);
            for step in 0..steps {
                terms[count] = (step * length, self.scales[step * rows + row]);
                count += usize::from(terms[count].1 != 0.0);
            }
            if count > 0 {
                let done = self.add_lines::<_, LINES>(simd, &terms[..count], lines, 0);
                let done = self.add_lines::<_, 4>(simd, &terms[..count], lines, done);
                let done = self.add_lines::<_, 2>(simd, &terms[..count], lines, done);
                self.add_lines::<_, 1>(simd, &terms[..count], lines, done);
            }
        });
    }

    /// Takes `N` lines of a row at a time from `first` on, and returns the first that is left.
    #[inline(always)]
    fn add_lines<S: Simd, const N: usize>(
        &self,
        simd: S,
        terms: &[(usize, f64)],
        row: &mut [Line],
        mut first: usize,
    ) -> usize {
        for lines in row[first..].as_chunks_mut::<N>().0 {
            let mut sums = [f64x8::splat(simd, 0.0); N];
            for (sum, line) in sums.iter_mut().zip(&*lines) {
                *sum = f64x8::load_array(simd, line.0);
            }
            for &(start, scale) in terms {
                for (sum, line) in sums.iter_mut().zip(&self.added[start + first..][..N]) {
                    *sum = f64x8::load_array(simd, line.0).mul_add_precise(scale, *sum);
                }
            }
            for (sum, line) in sums.iter().zip(lines) {
                line.0 = sum.to_array();
            }
            first += N;
        }
        first
    }
}
