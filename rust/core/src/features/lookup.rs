//! Features that are given for each finite state. A point is the number of a row.

use serde::Deserialize;

use super::{Dense, Features, Form, Sparse};
use crate::simd::Level;

/// Compressed rows: row `i` holds `values[offsets[i]..offsets[i + 1]]` in those `columns`.
#[derive(Deserialize)]
pub struct Spec {
    count: usize,
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Spec {
    pub fn build(self) -> Features {
        let count = self.count;
        let binary = self.values.iter().all(|&value| value == 1.0);
        let form = if binary { Form::Sparse(Box::new(self)) } else { Form::Dense(Box::new(self)) };
        Features { dimensions: 1, count, form }
    }

    fn entries(&self, row: f64) -> std::ops::Range<usize> {
        let row = (row as usize).min(self.offsets.len() - 2);
        self.offsets[row]..self.offsets[row + 1]
    }
}

impl Sparse for Spec {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        active.extend_from_slice(&self.columns[self.entries(point[0])]);
    }
}

impl Dense for Spec {
    fn fill(&self, _: Level, points: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        for (&row, out) in points.iter().zip(out.chunks_exact_mut(self.count)) {
            self.entries(row).for_each(|at| out[self.columns[at] as usize] = self.values[at]);
        }
    }
}
