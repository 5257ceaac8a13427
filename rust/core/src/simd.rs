//! Vector instructions, chosen at run time.
//!
//! Kernels work on eight logical lanes and use only `mul_add_precise`, never `mul_add`, so every
//! instruction set gives the same bits.

use std::sync::LazyLock;

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, f64x2, f64x4, f64x8, i64x8, mask64x8, u8x64, u32x16, u64x2, u64x8};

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

/// Whether the instruction set in use has vectors.
pub fn has_vectors() -> bool {
    name(level()) != "scalar"
}

/// Whether one register holds all eight lanes. In a kernel this is a constant.
#[inline(always)]
pub fn is_widest(_simd: impl Simd) -> bool {
    #[cfg(target_arch = "x86_64")]
    return matches!(_simd.level(), Level::Avx512(_));
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// `dispatch!` for a kernel that is run only where [`has_vectors`], and so is compiled only for that.
#[macro_export]
macro_rules! dispatch_vectors {
    (|$simd:ident| $kernel:expr) => {
        match $crate::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $crate::dispatch!(@with $simd, $kernel),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $crate::dispatch!(@with $simd, $kernel),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $crate::dispatch!(@with $simd, $kernel),
            _ => unreachable!("this kernel needs vectors"),
        }
    };
}

/// Asks for a value to be brought into the cache. A plain read would hold up what follows.
#[inline(always)]
pub fn prefetch<T>(value: Option<&T>) {
    if let Some(value) = value {
        prefetch_address(value);
    }
}

#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch_address<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    }
}
