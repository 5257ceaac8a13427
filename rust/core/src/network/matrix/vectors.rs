//! Loads and stores without a bounds check.
//!
//! They copy from a pointer. Through a slice, a test for null is left in the kernels' inner loops,
//! whose sums then spill out of their registers.

use std::ptr::copy_nonoverlapping;

use crate::simd::{Simd, SimdBase};

/// # Safety
///
/// `values` has a whole vector from `at`.
#[inline(always)]
#[allow(unsafe_code)]
pub unsafe fn load<S: Simd, V: SimdBase<S, Element = f32>>(
    simd: S,
    values: &[f32],
    at: usize,
) -> V {
    debug_assert!(at + V::LEN <= values.len());
    let mut vector = V::splat(simd, 0.0);
    // SAFETY: the caller's promise.
    unsafe {
        copy_nonoverlapping(values.as_ptr().add(at), vector.as_mut_slice().as_mut_ptr(), V::LEN)
    };
    vector
}

/// # Safety
///
/// `values` has a whole vector from `at`.
#[inline(always)]
#[allow(unsafe_code)]
pub unsafe fn store<S: Simd, V: SimdBase<S, Element = f32>>(
    vector: V,
    values: &mut [f32],
    at: usize,
) {
    debug_assert!(at + V::LEN <= values.len());
    // SAFETY: the caller's promise.
    unsafe { copy_nonoverlapping(vector.as_slice().as_ptr(), values.as_mut_ptr().add(at), V::LEN) };
}
