//! Steps of a minibatch as the lanes of a vector.

use fearless_simd::{f32x16, mask32x16};

use crate::simd::{Select, Simd, SimdBase};

pub const LANES: usize = 16;

/// Some steps, with a network's outputs for them and room for the gradients with respect to those.
/// Lanes past the last step repeat it.
pub struct Block<'a, S: Simd> {
    pub simd: S,
    pub steps: &'a [usize],
    /// A row for each step.
    outputs: &'a [f32],
    gradients: &'a mut [f32],
    width: usize,
    is_step: mask32x16<S>,
}

impl<'a, S: Simd> Block<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        steps: &'a [usize],
        outputs: &'a [f32],
        gradients: &'a mut [f32],
        width: usize,
    ) -> Self {
        let is_step = f32x16::from_fn(simd, |lane| lane as f32).simd_lt(steps.len() as f32);
        Self { simd, steps, outputs, gradients, width, is_step }
    }

    /// `read` is given a row of the block, and its step.
    #[inline(always)]
    pub fn gather(&self, read: impl Fn(usize, usize) -> f32) -> f32x16<S> {
        let mut lanes = [0.0; LANES];
        for (lane, value) in lanes.iter_mut().enumerate() {
            let row = lane.min(self.steps.len() - 1);
            *value = read(row, self.steps[row]);
        }
        f32x16::load_array_ref(self.simd, &lanes)
    }

    #[inline(always)]
    pub fn outputs(&self, column: usize) -> f32x16<S> {
        self.gather(|row, _| self.outputs[row * self.width + column])
    }

    #[inline(always)]
    pub fn set_gradients(&mut self, column: usize, gradients: f32x16<S>) {
        for (row, gradient) in (0..self.steps.len()).zip(gradients.to_array()) {
            self.gradients[row * self.width + column] = gradient;
        }
    }

    /// Over the steps, without the lanes that repeat one.
    #[inline(always)]
    pub fn sum(&self, terms: f32x16<S>) -> f32 {
        self.is_step.select(terms, self.splat(0.0)).reduce_sum()
    }

    #[inline(always)]
    pub fn splat(&self, value: f32) -> f32x16<S> {
        f32x16::splat(self.simd, value)
    }
}
