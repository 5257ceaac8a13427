//! One number for each of several runs, so that a rule is written once for one run or for eight.
//!
//! Every operation rounds alike at either width, so a run has the same bits alone or in company.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr, Sub};

use crate::dispatch;
use crate::simd::{self, Bytes, LANES, Select, Simd, SimdBase, SimdFloat, SimdMask, SimdSplit};
use crate::simd::{f64x8, mask64x8, u64x8};

pub trait Lanes:
    Copy
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    const COUNT: usize;
    type Mask: Copy;
    type Bits: Copy
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<u32, Output = Self::Bits>
        + Shr<u32, Output = Self::Bits>;

    /// `value` in every lane. `self` only vouches for the instruction set.
    fn all(self, value: f64) -> Self;
    fn lanes(&self) -> &[f64];
    fn lanes_mut(&mut self) -> &mut [f64];

    fn larger(self, other: Self) -> Self;
    fn smaller(self, other: Self) -> Self;
    /// The whole part of a number that is not negative.
    fn whole(self) -> Self;
    fn root(self) -> Self;
    /// Raises 2 to each number.
    fn powers_of_two(numbers: &mut [Self]);
    /// `self * factor + term`, rounded once. Quick only inside [`Lanes::vectorized`].
    fn fused(self, factor: Self, term: Self) -> Self;
    /// The sum over the lanes, in a fixed order.
    fn total(self) -> f64;

    fn above(self, other: Self) -> Self::Mask;
    fn at_least(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn either(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    fn any(mask: Self::Mask) -> bool;
    /// Bit `i` says whether lane `i` is set.
    fn flags(mask: Self::Mask) -> u64;

    fn bits(self) -> Self::Bits;
    fn of_bits(bits: Self::Bits) -> Self;
    fn add_bits(left: Self::Bits, right: Self::Bits) -> Self::Bits;

    /// Runs `work` with this processor's instructions, from a function that is not inlined.
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T;
}

/// The lanes that a mask has set.
#[inline(always)]
pub fn set_lanes<F: Lanes>(mask: F::Mask) -> impl Iterator<Item = usize> {
    set_bits(F::flags(mask))
}

/// The places of the bits that are set, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// Marks every method `#[inline(always)]`, which vector code needs to get its instruction set.
macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

impl Lanes for f64 {
    const COUNT: usize = 1;
    type Mask = bool;
    type Bits = u64;

    inlined! {
        fn all(self, value: f64) -> Self { value }
        fn lanes(&self) -> &[f64] { std::slice::from_ref(self) }
        fn lanes_mut(&mut self) -> &mut [f64] { std::slice::from_mut(self) }
        fn larger(self, other: Self) -> Self { if self > other { self } else { other } }
        fn smaller(self, other: Self) -> Self { if self < other { self } else { other } }
        fn whole(self) -> Self { self as i64 as f64 }
        fn root(self) -> Self { self.sqrt() }
        fn powers_of_two(numbers: &mut [Self]) { powers_of_two(numbers) }
        fn fused(self, factor: Self, term: Self) -> Self { self.mul_add(factor, term) }
        fn total(self) -> f64 { self }
        fn above(self, other: Self) -> bool { self > other }
        fn at_least(self, other: Self) -> bool { self >= other }
        fn equals(self, other: Self) -> bool { self == other }
        fn either(mask: bool, if_true: Self, if_false: Self) -> Self {
            if mask { if_true } else { if_false }
        }
        fn any(mask: bool) -> bool { mask }
        fn flags(mask: bool) -> u64 { mask.into() }
        fn bits(self) -> u64 { self.to_bits() }
        fn of_bits(bits: u64) -> Self { f64::from_bits(bits) }
        fn add_bits(left: u64, right: u64) -> u64 { left.wrapping_add(right) }
        fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
            dispatch!(simd::level(), _token => work())
        }
    }
}

/// One run fills the lanes with its arms instead.
#[inline(never)]
fn powers_of_two(numbers: &mut [f64]) {
    dispatch!(simd::level(), token => {
        for block in numbers.chunks_mut(LANES) {
            let padded = std::array::from_fn::<_, LANES, _>(|i| *block.get(i).unwrap_or(&0.0));
            let powers = exp2(f64x8::from_slice(token, &padded)).to_array();
            for (lane, power) in powers.into_iter().enumerate() {
                if let Some(number) = block.get_mut(lane) {
                    *number = power;
                }
            }
        }
    });
}

impl<S: Simd> Lanes for f64x8<S> {
    const COUNT: usize = LANES;
    type Mask = mask64x8<S>;
    type Bits = u64x8<S>;

    inlined! {
        fn all(self, value: f64) -> Self { Self::splat(self.simd, value) }
        fn lanes(&self) -> &[f64] { self.as_slice() }
        fn lanes_mut(&mut self) -> &mut [f64] { self.as_mut_slice() }
        fn larger(self, other: Self) -> Self { self.max(other) }
        fn smaller(self, other: Self) -> Self { self.min(other) }
        fn whole(self) -> Self { self.trunc() }
        fn root(self) -> Self { self.sqrt() }
        fn powers_of_two(numbers: &mut [Self]) {
            for number in numbers { *number = exp2(*number) }
        }
        fn fused(self, factor: Self, term: Self) -> Self { self.mul_add_precise(factor, term) }
        fn total(self) -> f64 {
            let (low, high) = self.split();
            let (low, high) = (low + high).split();
            let pair = low + high;
            pair[0] + pair[1]
        }
        fn above(self, other: Self) -> mask64x8<S> { self.simd_gt(other) }
        fn at_least(self, other: Self) -> mask64x8<S> { self.simd_ge(other) }
        fn equals(self, other: Self) -> mask64x8<S> { self.simd_eq(other) }
        fn either(mask: mask64x8<S>, if_true: Self, if_false: Self) -> Self {
            mask.select(if_true, if_false)
        }
        fn any(mask: mask64x8<S>) -> bool { mask.any_true() }
        fn flags(mask: mask64x8<S>) -> u64 { mask.to_bitmask() }
        fn bits(self) -> u64x8<S> { self.bitcast() }
        fn of_bits(bits: u64x8<S>) -> Self { bits.bitcast() }
        fn add_bits(left: u64x8<S>, right: u64x8<S>) -> u64x8<S> { left + right }
        fn vectorized<T>(self, work: impl FnOnce() -> T) -> T { self.simd.vectorize(work) }
    }
}

/// Estrin's scheme, which sums by pairs: the wait for the answer is half of Horner's. The
/// coefficients, of which there are 9 or 10, start at the lowest power.
#[inline(always)]
pub fn polynomial<F: Lanes, const N: usize>(coefficients: &[f64; N], x: F) -> F {
    const { assert!(N == 9 || N == 10) };
    let pair = {
        #[inline(always)]
        |low: usize| match coefficients.get(low + 1) {
            Some(&high) => x.all(high).fused(x, x.all(coefficients[low])),
            None => x.all(coefficients[low]),
        }
    };
    let square = x * x;
    let fourth = square * square;
    let upper = pair(8).fused(fourth, pair(6).fused(square, pair(4)));
    upper.fused(fourth, pair(2).fused(square, pair(0)))
}

/// `2^x` for `x <= 1023`, within a few units in the last place. Below `2^-1022.5` it gives 0.
#[inline(always)]
pub fn exp2<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // A Chebyshev fit of (2^r - 1) / r on [-1/2, 1/2], lowest power first.
    const SERIES: [f64; 10] = [
        0.6931471805599462,
        0.24022650695910075,
        0.05550410866465167,
        0.009618129107618665,
        0.0013333558200794592,
        0.00015403530424776529,
        1.5252672924850737e-05,
        1.3215451633221434e-06,
        1.0205905413765595e-07,
        7.070977866508138e-09,
    ];
    // Adding this rounds to a whole number and leaves its biased exponent in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    let x = x.max(-1023.0);
    let rounded = x + ROUNDER;
    let rest = x - (rounded - ROUNDER);
    polynomial(&SERIES, rest).mul_add_precise(rest, 1.0) * f64x8::of_bits(rounded.bits() << 52)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Level, levels};

    fn exp2_at(level: Level, x: f64) -> f64 {
        dispatch!(level, simd => exp2(f64x8::splat(simd, x))[0])
    }

    #[test]
    fn exp2_is_accurate_and_the_same_at_every_level() {
        for x in (-102_000..102_000).map(|step| f64::from(step) * 0.010_001) {
            let scalar = exp2_at(Level::fallback(), x);
            assert!((scalar / x.exp2() - 1.0).abs() < 1e-15, "2^{x}");
            assert!(levels().into_iter().all(|level| exp2_at(level, x) == scalar), "2^{x}");
        }
    }

    #[test]
    fn exp2_is_exact_at_zero_and_vanishes_far_below() {
        for level in levels() {
            assert_eq!(exp2_at(level, 0.0), 1.0);
            assert_eq!(exp2_at(level, -1100.0), 0.0);
            assert_eq!(exp2_at(level, f64::NEG_INFINITY), 0.0);
        }
    }
}
