//! What follows each hidden layer.

use serde::{Deserialize, Serialize};

use crate::dispatch;
use crate::simd::{self, Select, Simd, SimdBase, SimdFloat};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Activation {
    #[default]
    Relu,
    Tanh,
}

impl Activation {
    pub(super) fn is_relu(&self) -> bool {
        *self == Self::Relu
    }

    /// At the point that gave this value.
    pub(super) fn derivative(self, value: f32) -> f32 {
        match self {
            Self::Relu => f32::from(u8::from(value > 0.0)),
            Self::Tanh => 1.0 - value * value,
        }
    }

    /// Multiplies each gradient by the derivative at the point that gave its value.
    #[inline(always)]
    pub(super) fn carry_back<S: Simd, V: SimdFloat<S, Element = f32>>(
        self,
        gradients: V,
        values: V,
    ) -> V {
        match self {
            Self::Relu => values.simd_gt(0.0).select(gradients, V::splat(values.token(), 0.0)),
            Self::Tanh => gradients * values.mul_add(-values, 1.0),
        }
    }
}

/// A NaN stays one. The processors' own maximum does that, but not the scalar one.
#[inline(always)]
pub fn at_least<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, bound: f32, x: V) -> V {
    let bound = V::splat(simd, bound);
    if simd.level().is_fallback() { x.simd_lt(bound).select(bound, x) } else { bound.max(x) }
}

#[inline(always)]
pub fn at_most<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, bound: f32, x: V) -> V {
    let bound = V::splat(simd, bound);
    if simd.level().is_fallback() { x.simd_gt(bound).select(bound, x) } else { bound.min(x) }
}

/// The hyperbolic tangent of each value, to within 1e-6.
pub fn tanh(values: &mut [f32]) {
    dispatch!(simd::level(), simd => tanh_by_vectors(simd, values));
}

#[inline(always)]
fn tanh_by_vectors<S: Simd>(simd: S, values: &mut [f32]) {
    let mut blocks = values.chunks_exact_mut(S::f32s::LEN);
    for block in &mut blocks {
        rational(simd, S::f32s::from_slice(simd, block)).store_slice(block);
    }
    if let rest @ [_, ..] = blocks.into_remainder() {
        let mut padded = S::f32s::splat(simd, 0.0);
        padded.as_mut_slice()[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&rational(simd, padded).as_slice()[..rest.len()]);
    }
}

/// x·P(x²)/Q(x²), fitted for the least relative error on [−8, 8].
#[inline(always)]
fn rational<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let x = at_most(simd, 8.0, at_least(simd, -8.0, x));
    let square = x * x;
    let mut above = square.mul_add(-6.191_323_5e-9, 7.193_944_4e-6);
    let mut below = square.mul_add(1.973_180_9e-4, 0.022_871_11);
    for coefficient in [2.701_111_4e-3, 0.127_172_26, 1.0] {
        above = above.mul_add(square, coefficient);
    }
    for coefficient in [0.460_504_44, 1.0] {
        below = below.mul_add(square, coefficient);
    }
    x * above / below
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_is_accurate_at_every_level() {
        let mut points = Vec::from_iter((-20_000..=20_000).map(|step| step as f32 / 1e3));
        points.extend([1e-12, 1e30, f32::NEG_INFINITY, f32::NAN]);
        for level in simd::levels() {
            let mut values = points.clone();
            dispatch!(level, simd => tanh_by_vectors(simd, &mut values));
            assert!(values.pop().is_some_and(f32::is_nan));
            for (x, value) in points.iter().zip(values) {
                assert!((value - x.tanh()).abs() <= 1e-6 * x.tanh().abs(), "tanh {x}");
            }
        }
    }
}
