//! The coordinates themselves, shifted and scaled: the inputs of a network.

use serde::Deserialize;

use super::{Dense, Features, Form};
use crate::simd::Level;

#[derive(Deserialize)]
pub struct Spec {
    middle: Vec<f64>,
    reach: Vec<f64>,
}

impl Spec {
    pub fn build(self) -> Features {
        let count = self.middle.len();
        Features { dimensions: count, count, form: Form::Dense(Box::new(self)) }
    }
}

impl Dense for Spec {
    fn fill(&self, _: Level, points: &[f64], out: &mut [f64]) {
        let axes = self.middle.iter().zip(&self.reach).cycle();
        for ((out, x), (middle, reach)) in out.iter_mut().zip(points).zip(axes) {
            *out = (x - middle) / reach;
        }
    }
}
