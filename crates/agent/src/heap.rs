//! The heap for MPI's slow paths and for devices: glibc's own, past any wrapper, ours included.

use std::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free(memory: *mut u8);
}

struct Untraced;

// SAFETY: both pass straight to an allocator with the same contract.
unsafe impl GlobalAlloc for Untraced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the alignment is a power of two.
        unsafe { __libc_memalign(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: `alloc` gave it.
        unsafe { __libc_free(memory) }
    }
}

#[global_allocator]
static HEAP: Untraced = Untraced;

/// Memory for a library to fill, or null. The C library's `free` would take it too.
pub fn allocate(bytes: usize) -> *mut u8 {
    // SAFETY: the alignment is a power of two.
    unsafe { __libc_memalign(16, bytes) }
}

/// # Safety
/// It is from [`allocate`], or from the C library's `malloc`.
pub unsafe fn free(memory: *mut u8) {
    // SAFETY: up to the caller.
    unsafe { __libc_free(memory) }
}
