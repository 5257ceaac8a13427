//! The system's allocator, with two changes that each save up to half the time of some job.
//!
//! A gap follows every block, so that the small buffers of two threads' runs never share a cache
//! line. On Linux large blocks ask for huge pages, as NumPy's do: tables and models are read at
//! random, and on small pages faults and address translation take longer than the work.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const GAP_BYTES: usize = 64;

struct Spacious;

#[global_allocator]
static ALLOCATOR: Spacious = Spacious;

#[inline]
fn with_gap(size: usize, align: usize) -> Option<Layout> {
    Layout::from_size_align(size + GAP_BYTES, align).ok()
}

#[inline]
fn advised(block: *mut u8, _size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if _size >= 4 << 20 && !block.is_null() {
        // From the start of its page, since a mapping that is split cannot be grown in place.
        // SAFETY: neither call reads or changes memory, and advice that is refused is harmless.
        unsafe {
            let skipped = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(skipped).cast(), _size + skipped, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: `System` does the work, and sees every layout of a block enlarged by the same gap.
unsafe impl GlobalAlloc for Spacious {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(wide) = with_gap(layout.size(), layout.align()) else { return null_mut() };
        // SAFETY: the layout is valid, and not empty.
        advised(unsafe { System.alloc(wide) }, wide.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(wide) = with_gap(layout.size(), layout.align()) else { return null_mut() };
        // SAFETY: as for `alloc`.
        advised(unsafe { System.alloc_zeroed(wide) }, wide.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let [Some(old), Some(new)] = [layout.size(), size].map(|n| with_gap(n, layout.align()))
        else {
            return null_mut();
        };
        // SAFETY: `System` made the block with `old`, and `new` is a valid layout.
        advised(unsafe { System.realloc(block, old, new.size()) }, new.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(wide) = with_gap(layout.size(), layout.align()) {
            // SAFETY: `System` made the block with this layout.
            unsafe { System.dealloc(block, wide) }
        }
    }
}
