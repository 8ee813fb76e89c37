//! With a thousand tracks, each one's state has left the cache by its next turn.

/// Starts to load the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint that cannot fault, and every such processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// The same for all of a value, or the first lines of a long one.
#[inline(always)]
pub fn prefetch_all<T: ?Sized>(value: &T) {
    const LINE: usize = 64;
    let start = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of_val(value).min(4 * LINE))
        .step_by(LINE)
        .for_each(|at| prefetch(start.wrapping_add(at)));
}
