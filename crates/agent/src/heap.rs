//! The heap for MPI's slow paths and for devices: glibc's own, past any wrapper, ours included.

use std::alloc::{GlobalAlloc, Layout};

// Sanitizers take over `__libc_memalign`, but not these.
unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_free(memory: *mut u8);
}

/// What every block from `malloc` is aligned to.
const ALIGNMENT: usize = 16;

struct Untraced;

// SAFETY: a block that needs more alignment lies within a larger one, whose address is kept before it.
unsafe impl GlobalAlloc for Untraced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGNMENT {
            return allocate(layout.size().max(layout.align()));
        }
        let block = allocate(layout.size() + layout.align());
        if block.is_null() {
            return block;
        }
        // SAFETY: it moves by at least `ALIGNMENT`, and at most by what was added.
        unsafe {
            let memory = block.add(layout.align() - block.addr() % layout.align());
            memory.cast::<*mut u8>().sub(1).write(block);
            memory
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `alloc` gave it.
        unsafe {
            let is_moved = layout.align() > ALIGNMENT;
            free(if is_moved { memory.cast::<*mut u8>().sub(1).read() } else { memory })
        }
    }
}

#[global_allocator]
static HEAP: Untraced = Untraced;

/// Memory for a library to fill, or null. The C library's `free` would take it too.
pub fn allocate(bytes: usize) -> *mut u8 {
    // SAFETY: it takes any size.
    unsafe { __libc_malloc(bytes) }
}

/// # Safety
/// It is from [`allocate`], or from the C library's `malloc`.
pub unsafe fn free(memory: *mut u8) {
    // SAFETY: up to the caller.
    unsafe { __libc_free(memory) }
}
