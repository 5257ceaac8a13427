//! Lending arrays to compiled code.

use std::marker::PhantomData;
use std::ops::Deref;

/// A slice whose layout is fixed, so that compiled code can read it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span<'a, T> {
    start: *const T,
    length: usize,
    borrowed: PhantomData<&'a [T]>,
}

impl<'a, T> From<&'a [T]> for Span<'a, T> {
    #[inline(always)]
    fn from(slice: &'a [T]) -> Self {
        Self { start: slice.as_ptr(), length: slice.len(), borrowed: PhantomData }
    }
}

impl<T> Deref for Span<'_, T> {
    type Target = [T];

    #[inline(always)]
    #[allow(unsafe_code)]
    fn deref(&self) -> &[T] {
        // SAFETY: these are the parts of a slice that is still borrowed.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}
