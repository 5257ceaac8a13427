//! The exponential and the logarithm of a vector of float32, to within about 3e-7 of their size.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::{Bytes, f32x16, i32x16};

use crate::simd::{Simd, SimdBase, SimdCvtFloat, SimdFloat};

/// ln 2 in two parts, of which the first times any exponent is exact.
const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
/// Adding 1.5 · 2²³ rounds a number to a whole one, and leaves that in the low bits.
const ROUNDER: f32 = 12_582_912.0;
const MANTISSA_BITS: u32 = 23;

/// For numbers within ±87. A NaN stays one.
#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let exponent = rounded - ROUNDER;
    let rest = exponent.mul_add(-LN_2[1], exponent.mul_add(-LN_2[0], x));
    let mut series = rest.mul_add(1.0 / 5040.0, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    let power = (rounded.bitcast::<i32x16<S>>() << MANTISSA_BITS) + 1f32.to_bits() as i32;
    series * power.bitcast::<f32x16<S>>()
}

/// For positive normal numbers.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let bits = x.bitcast::<i32x16<S>>();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = (bits - (exponent << MANTISSA_BITS)).bitcast::<f32x16<S>>();
    // ln m = 2 atanh((m − 1) / (m + 1)), whose series is short for m within a factor √2 of 1.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = f32x16::splat(x.simd, 2.0 / 9.0);
    for coefficient in [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0] {
        series = series.mul_add(ratio * ratio, coefficient);
    }
    f32x16::float_from(exponent).mul_add(std::f32::consts::LN_2, series * ratio)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dispatch, simd};

    #[test]
    fn both_are_accurate_at_every_level() {
        for level in simd::levels() {
            for x in (-8700..8700).map(|step| step as f32 / 100.0) {
                let [power, logarithm] = dispatch!(level, simd => {
                    [exp(f32x16::splat(simd, x))[0], ln(f32x16::splat(simd, x.exp()))[0]]
                });
                assert!((power / x.exp() - 1.0).abs() < 3e-7, "exp {x}");
                assert!((logarithm - x.exp().ln()).abs() <= 3e-7 * x.abs(), "ln exp {x}");
            }
        }
    }
}
