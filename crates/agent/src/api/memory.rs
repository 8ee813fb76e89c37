//! The heap.

use hetscope_trace::layout::Api;

use crate::call::{Call, Parameters, int, peek, plain, word};

// `reallocarray` is absent because glibc's calls `realloc`, which would then count twice.
traced! { Some(Api::Memory);
    malloc(size) ALLOCATE => allocate(size);
    calloc(count, size) ALLOCATE => allocate(count.saturating_mul(size));
    realloc(old, size) REALLOCATE
        => plain([word(old), word(size)], |new| [word(old), word(size), word(new)]);
    free(address) FREE => plain([word(address)], |_| [word(address)]);
    aligned_alloc(alignment, size) ALLOCATE => allocate(size);
    memalign(alignment, size) ALLOCATE => allocate(size);
    valloc(size) ALLOCATE => allocate(size);
    pvalloc(size) ALLOCATE => allocate(size);
    posix_memalign(address, alignment, size) ALLOCATE
        => plain([word(size)], |error| [word(size), if int(error) == 0 { peek(address) } else { 0 }]);
}

#[inline(always)]
unsafe fn allocate(call: Call<impl Parameters>, size: usize) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [word(size)], |address| [word(size), word(address)]) }
}
