//! Every product of the coordinates up to some degree, with a box scaled to ±1.

use serde::Deserialize;

use super::{Dense, Features, Form};
use crate::elementary::{larger, smaller};
use crate::simd::Level;

#[derive(Deserialize)]
pub struct Spec {
    middle: Vec<f64>,
    reach: Vec<f64>,
    degree: usize,
}

/// The features are 1, the coordinates, and then the products, by degree.
struct Polynomial {
    /// For each dimension, the middle of the box and one over its reach.
    axes: Vec<(f64, f64)>,
    /// The two earlier features that each product multiplies.
    products: Vec<[u32; 2]>,
}

impl Spec {
    pub fn build(self) -> Features {
        let dimensions = self.middle.len();
        let coordinates = 1..=dimensions as u32;
        // For each feature of the last degree: its number, and the last coordinate in it.
        let mut last = Vec::from_iter(coordinates.clone().zip(coordinates));
        let mut products = Vec::new();
        for _ in 1..self.degree {
            for (feature, first) in std::mem::take(&mut last) {
                for coordinate in first..=dimensions as u32 {
                    products.push([feature, coordinate]);
                    last.push(((dimensions + products.len()) as u32, coordinate));
                }
            }
        }
        let axes = self.middle.into_iter().zip(self.reach.iter().map(|reach| 1.0 / reach));
        let count = 1 + dimensions + products.len();
        let form = Form::Dense(Box::new(Polynomial { axes: axes.collect(), products }));
        Features { dimensions, count, form }
    }
}

impl Dense for Polynomial {
    fn fill(&self, _: Level, points: &[f64], out: &mut [f64]) {
        let first = 1 + self.axes.len();
        let rows = out.chunks_mut(first + self.products.len());
        for (point, row) in points.chunks(self.axes.len()).zip(rows) {
            row[0] = 1.0;
            for (d, (middle, scale)) in self.axes.iter().enumerate() {
                row[1 + d] = smaller(larger((point[d] - middle) * scale, -1.0), 1.0);
            }
            for (i, &[left, right]) in self.products.iter().enumerate() {
                row[first + i] = row[left as usize] * row[right as usize];
            }
        }
    }
}
