//! Gaussian radial basis functions on a grid, where they factor by dimension: 16 × 16 features
//! need only 32 exponentials.

use serde::Deserialize;

use super::rbf::{self, Rbf};
use super::{Dense, Features, Form, load, store};
use crate::dispatch;
use crate::simd::{LANES, Level, Simd, SimdBase, f64x8};

/// The features run through the last axis fastest.
#[derive(Deserialize)]
pub struct Spec {
    /// The centres along each axis.
    axes: Vec<Vec<f64>>,
    /// One for each axis.
    sigma: Vec<f64>,
}

impl Spec {
    pub fn build(self) -> Features {
        let axis = |(centers, sigma): (Vec<f64>, f64)| {
            Rbf::new(&rbf::Spec { dimensions: 1, sigma: vec![sigma; centers.len()], centers })
        };
        let axes = Vec::from_iter(self.axes.into_iter().zip(self.sigma).map(axis));
        let (dimensions, count) = (axes.len(), axes.iter().map(|axis| axis.count).product());
        Features { dimensions, count, form: Form::Dense(Box::new(Grid { axes, count })) }
    }
}

struct Grid {
    axes: Vec<Rbf>,
    count: usize,
}

impl Grid {
    /// Grows the outer product in place from the last axis, so that the long loops are innermost.
    #[inline(always)]
    fn fill_row<S: Simd>(&self, simd: S, point: &[f64], out: &mut [f64]) {
        let Some((last, axes)) = self.axes.split_last() else { return };
        last.fill_row(simd, &[point[axes.len()]], &mut out[..last.count]);
        let mut length = last.count;
        for (dimension, axis) in axes.iter().enumerate().rev() {
            let x = point[dimension];
            // The first copy overwrites the product, so it is made last.
            for block in (0..axis.count.div_ceil(LANES)).rev() {
                let (factors, first) = (axis.block(simd, block, &[x]).to_array(), block * LANES);
                let factors = &factors[..(axis.count - first).min(LANES)];
                let (product, rest) = out.split_at_mut(length);
                let own = usize::from(first == 0);
                let copies = &mut rest[(first + own - 1) * length..];
                // A constant length keeps a short product in registers.
                match length {
                    8 => copy_scaled(simd, &product[..8], &factors[own..], copies),
                    16 => copy_scaled(simd, &product[..16], &factors[own..], copies),
                    _ => copy_scaled(simd, product, &factors[own..], copies),
                }
                if first == 0 {
                    product.iter_mut().for_each(|value| *value *= factors[0]);
                }
            }
            length *= axis.count;
        }
    }
}

/// Writes `source` times each factor, one after another.
#[inline(always)]
fn copy_scaled<S: Simd>(simd: S, source: &[f64], factors: &[f64], out: &mut [f64]) {
    let (whole, rest) = source.as_chunks::<LANES>();
    let tail = load(simd, rest, 0.0);
    for (copy, &factor) in factors.iter().enumerate() {
        let out = &mut out[copy * source.len()..][..source.len()];
        let (out, last) = out.as_chunks_mut::<LANES>();
        for i in 0..whole.len() {
            out[i] = (f64x8::load_array(simd, whole[i]) * factor).to_array();
        }
        if !rest.is_empty() {
            store(tail * factor, last);
        }
    }
}

impl Dense for Grid {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        let (dimensions, mut points, mut out) = (self.axes.len(), points, out);
        dispatch!(level, simd => while !points.is_empty() {
            let (point, row);
            ((point, points), (row, out)) = (points.split_at(dimensions), std::mem::take(&mut out).split_at_mut(self.count));
            self.fill_row(simd, point, row);
        });
    }
}
