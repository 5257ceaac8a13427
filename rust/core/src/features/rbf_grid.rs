//! Gaussian radial basis functions on a grid, where they factor by dimension: 16 × 16 features
//! need only 32 exponentials.

use serde::Deserialize;

use super::rbf::{self, Rbf};
use super::{Dense, Features, Form};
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
        let mut axes = self.axes.iter().zip(point).rev();
        let Some((last, &x)) = axes.next() else { return };
        last.fill_row(simd, &[x], &mut out[..last.count]);
        let mut length = last.count;
        for (axis, &x) in axes {
            let (product, rest) = out.split_at_mut(length);
            let mut factors = [0.0; LANES];
            // The first copy overwrites the product, so it is made last.
            for copy in (0..axis.count).rev() {
                if copy + 1 == axis.count || copy % LANES == LANES - 1 {
                    factors = axis.block(simd, copy / LANES, &[x]).to_array();
                }
                if copy > 0 {
                    let target = &mut rest[(copy - 1) * length..][..length];
                    scale_into(simd, target, product, factors[copy % LANES]);
                }
            }
            product.iter_mut().for_each(|value| *value *= factors[0]);
            length *= axis.count;
        }
    }
}

#[inline(always)]
fn scale_into<S: Simd>(simd: S, target: &mut [f64], source: &[f64], factor: f64) {
    let (target, last_target) = target.as_chunks_mut::<LANES>();
    let (source, last_source) = source.as_chunks::<LANES>();
    for (target, &source) in target.iter_mut().zip(source) {
        *target = (f64x8::load_array(simd, source) * factor).to_array();
    }
    for (target, source) in last_target.iter_mut().zip(last_source) {
        *target = source * factor;
    }
}

impl Dense for Grid {
    fn fill(&self, level: Level, points: &[f64], out: &mut [f64]) {
        let rows = points.chunks_exact(self.axes.len()).zip(out.chunks_exact_mut(self.count));
        dispatch!(level, simd => for (point, row) in rows {
            self.fill_row(simd, point, row);
        });
    }
}
