//! Vector instructions, chosen at run time.
//!
//! Kernels work on eight logical lanes and use only `mul_add_precise`, never `mul_add`, so every
//! instruction set gives the same bits.

use std::sync::LazyLock;

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, f64x8, i64x8, mask64x8, u64x8};

use crate::elementary::polynomial;

pub const LANES: usize = 8;

/// The best instruction set of this processor, or the one that `TDZERO_SIMD` holds it to.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let wanted = std::env::var("TDZERO_SIMD").unwrap_or_default();
        let levels = levels();
        *levels.iter().find(|&&level| name(level) == wanted).unwrap_or(&levels[0])
    });
    *LEVEL
}

/// Every instruction set that kernels can use here, best first and scalar last.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let vector = [best.as_avx512().map(Level::Avx512), best.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let vector = [(name(best) != "scalar").then_some(best)];
    vector.into_iter().flatten().chain([Level::fallback()]).collect()
}

pub fn name(level: Level) -> &'static str {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "scalar",
    }
}

/// Runs a kernel with the token of a [`Level`]. All that it calls must be `#[inline(always)]`.
///
/// It skips the SSE levels of `fearless_simd::dispatch`: they lack a fused multiply-add, so they
/// would add build time and no speed.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $kernel:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $crate::dispatch!(@with $simd, $kernel),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $crate::dispatch!(@with $simd, $kernel),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $crate::dispatch!(@with $simd, $kernel),
            _ => {
                let $simd = fearless_simd::Fallback::new();
                $crate::dispatch!(@with $simd, $kernel)
            }
        }
    };
    (@with $simd:ident, $kernel:expr) => {
        $crate::simd::Simd::vectorize($simd, #[inline(always)] || $kernel)
    };
}

/// Asks for a value to be brought into the cache. A plain read would hold up what follows.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(_value: Option<&T>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(value) = _value {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) }
    }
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
    polynomial(&SERIES, rest).mul_add_precise(rest, 1.0) * f64x8::from_bits(rounded.to_bits() << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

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
