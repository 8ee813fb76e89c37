//! Loops over lanes are compiled twice: for any CPU, and for one with wide vectors.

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
