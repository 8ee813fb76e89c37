//! What depends on the CPU. Loops over lanes are compiled twice: for any CPU, and for one with wide vectors.

/// Calls `work`, which must be marked `#[inline(always)]` to gain from it. The arguments are passed
/// apart so that the compiler knows that they do not overlap.
#[inline(always)]
pub fn vectorised<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if *x86::IS_WIDE {
        // SAFETY: the CPU has the features.
        return unsafe { x86::wide(a, b, work) };
    }
    narrow(a, b, work)
}

#[inline(never)]
fn narrow<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
    work(a, b)
}

/// Whether the words go up in these steps. Compilers make poor code of the plain loop.
#[inline(always)]
pub fn has_step(words: &[u32; 8], step: u32) -> bool {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such CPU has SSE2, and both loads are within the array.
    unsafe {
        use std::arch::x86_64::*;
        let (step, at) = (step as i32, words.as_ptr().cast::<__m128i>());
        let (low, high) = (_mm_loadu_si128(at), _mm_loadu_si128(at.add(1)));
        let wanted =
            _mm_add_epi32(_mm_shuffle_epi32(low, 0), _mm_setr_epi32(0, step, 2 * step, 3 * step));
        let high = _mm_sub_epi32(high, _mm_set1_epi32(4 * step));
        _mm_movemask_epi8(_mm_and_si128(
            _mm_cmpeq_epi32(low, wanted),
            _mm_cmpeq_epi32(high, wanted),
        )) == 0xffff
    }
    #[cfg(not(target_arch = "x86_64"))]
    words.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::is_x86_feature_detected as has;
    use std::sync::LazyLock;

    pub static IS_WIDE: LazyLock<bool> = LazyLock::new(|| {
        has!("avx2")
            && has!("fma")
            && has!("bmi1")
            && has!("bmi2")
            && has!("lzcnt")
            && has!("popcnt")
    });

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    pub fn wide<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        work(a, b)
    }
}
