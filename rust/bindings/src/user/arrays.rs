//! Memory for the small arrays that compiled code makes and drops at every step, such as those of
//! `np.exp(values - values.max())`. Numba's allocator would take longer than the arithmetic.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::prelude::*;

const SLOTS: usize = 16;
const BYTES: usize = 512;

/// Given a size and an alignment, returns a `MemInfo` with one reference.
type Allocate = unsafe extern "C" fn(usize, u32) -> *mut c_void;

/// It starts as Numba's `MemInfo` does, which is not public: hence the bound on its version.
#[repr(C, align(64))]
struct Slot {
    /// One more than compiled code holds, so that Numba never frees it.
    references: usize,
    destructor: [usize; 2],
    data: *mut u8,
    size: usize,
    unused: [usize; 3],
    bytes: [u8; BYTES],
}

thread_local! {
    /// No array outlasts the call that made it, so none reaches another thread.
    // SAFETY: a slot is only numbers and a raw pointer.
    static POOL: UnsafeCell<[Slot; SLOTS]> = const { unsafe { std::mem::zeroed() } };
}

static NUMBAS_OWN: OnceLock<Allocate> = OnceLock::new();

unsafe extern "C" fn allocate(size: usize, alignment: u32) -> *mut c_void {
    let first = POOL.with(|pool| pool.get().cast::<Slot>());
    if size <= BYTES && alignment as usize <= align_of::<Slot>() {
        for place in 0..SLOTS {
            // SAFETY: the pool is this thread's own, and nothing holds a reference into it.
            unsafe {
                let slot = first.add(place);
                if (*slot).references <= 1 {
                    ((*slot).references, (*slot).size) = (2, size);
                    (*slot).data = (&raw mut (*slot).bytes).cast();
                    return slot.cast();
                }
            }
        }
    }
    // SAFETY: the arguments are those that compiled code meant for it.
    NUMBAS_OWN.get().map_or(std::ptr::null_mut(), |own| unsafe { own(size, alignment) })
}

/// The address of a function that stands in for Numba's allocator, which is at `numbas_own`.
#[pyfunction]
pub fn array_allocator(numbas_own: std::num::NonZeroUsize) -> usize {
    // SAFETY: the compiler passes `NRT_MemInfo_alloc_aligned`, which has this signature.
    NUMBAS_OWN.get_or_init(|| unsafe { std::mem::transmute_copy(&numbas_own) });
    (allocate as *const ()).addr()
}
