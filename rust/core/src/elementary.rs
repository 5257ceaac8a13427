//! Elementary functions without branches or tables, which round alike on every processor.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use crate::lanes::{Lanes, exp2, polynomial};
use crate::simd::{Simd, f64x8};

/// Positive normal numbers to powers, where the results are at most about 1.
#[inline(always)]
pub fn powers<S: Simd>(bases: f64x8<S>, exponents: f64x8<S>) -> f64x8<S> {
    exp2(exponents * LOG2_E * ln(bases))
}

/// The logarithm of a positive normal number.
#[inline(always)]
pub fn ln<F: Lanes>(x: F) -> F {
    const WHOLE: f64 = (1u64 << 52) as f64;
    // ln m = 2 (s + s³/3 + s⁵/5 + ...), where s = (m − 1) / (m + 1).
    const SERIES: [f64; 9] =
        [2.0, 2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17.];
    // Split x into 2^exponent · m, with m between √½ and √2.
    let offset = f64::from_bits(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let moved = F::add_bits(x.bits(), x.all(offset).bits());
    let exponent = F::of_bits((moved >> 52) | x.all(WHOLE).bits()) - (WHOLE + 1023.0);
    let m = F::of_bits(F::add_bits(moved << 12 >> 12, x.all(FRAC_1_SQRT_2).bits()));
    let s = (m - 1.0) / (m + 1.0);
    s.fused(polynomial(&SERIES, s * s), exponent * LN_2)
}

/// The sine and cosine of an angle within a quarter turn of 0.
#[inline(always)]
pub fn sin_cos<F: Lanes>(angle: F) -> (F, F) {
    const fn taylor(first_power: usize) -> [f64; 10] {
        let (mut series, mut term) = ([1.0; 10], 1);
        while term < series.len() {
            let power = first_power + 2 * term;
            series[term] = -series[term - 1] / (power * (power - 1)) as f64;
            term += 1;
        }
        series
    }
    let square = angle * angle;
    (angle * polynomial(&const { taylor(1) }, square), polynomial(&const { taylor(0) }, square))
}

/// One instruction, where `f64::max` spends several more on NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::dispatch;
    use crate::simd::{SimdBase, level};

    fn power(base: f64, exponent: f64) -> f64 {
        dispatch!(level(), simd => powers(f64x8::splat(simd, base), f64x8::splat(simd, exponent))[0])
    }

    #[test]
    fn the_elementary_functions_are_accurate() {
        for share in (1..=100_000).map(|step| f64::from(step) / 1e5) {
            for x in [share, share * 1e-11] {
                assert!((ln(x) - x.ln()).abs() <= 2e-15 * x.ln().abs(), "ln {x}");
            }
            assert!((power(share, 2.5) / share.powf(2.5) - 1.0).abs() < 1e-13, "{share}^2.5");
            let angle = (share - 0.5) * PI;
            let (sine, cosine) = sin_cos(angle);
            assert!((sine - angle.sin()).hypot(cosine - angle.cos()) < 1e-14, "angle {angle}");
        }
    }
}
