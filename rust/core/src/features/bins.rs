//! A box cut into cells, one of which is on.

use serde::Deserialize;

use super::{Features, Form, Sparse};

/// The cells run through the last dimension fastest.
#[derive(Deserialize)]
pub struct Spec {
    /// For each dimension, where each bin but the first begins, in rising order.
    cuts: Vec<Vec<f64>>,
}

impl Spec {
    pub fn build(self) -> Features {
        let count = self.cuts.iter().map(|cuts| cuts.len() + 1).product();
        Features { dimensions: self.cuts.len(), count, form: Form::Sparse(Box::new(self)) }
    }

    pub fn cell(&self, point: &[f64]) -> usize {
        self.cuts
            .iter()
            .zip(point)
            .fold(0, |cell, (cuts, &x)| cell * (cuts.len() + 1) + bin(cuts, x))
    }

    /// Writes the bin of every coordinate of some points.
    pub fn locate(&self, points: &[f64], out: &mut [i64]) {
        let dimensions = self.cuts.len();
        for (out, point) in out.chunks_exact_mut(dimensions).zip(points.chunks_exact(dimensions)) {
            for ((out, &x), cuts) in out.iter_mut().zip(point).zip(&self.cuts) {
                *out = bin(cuts, x) as i64;
            }
        }
    }
}

#[inline(always)]
fn bin(cuts: &[f64], x: f64) -> usize {
    cuts.partition_point(|&cut| cut <= x)
}

impl Sparse for Spec {
    fn activate(&self, point: &[f64], active: &mut Vec<u32>) {
        active.push(self.cell(point) as u32);
    }

    fn as_bins(&self) -> Option<&Spec> {
        Some(self)
    }
}
