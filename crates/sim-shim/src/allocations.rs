//! Tells the checks each allocation's true size, where the driver only hears of whole pages.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use hetscope_kfd::wire;
use zerocopy::IntoBytes;

use crate::link::Link;
use crate::next;

/// Freed memory is kept from the runtime for a while, so that a stale pointer reaches nothing new.
const HELD_BYTES: usize = 256 << 20;
const HELD_COUNT: usize = 1024;
const SUCCESS: u32 = 0;

struct Heap {
    live: BTreeMap<usize, usize>,
    held: VecDeque<(usize, usize)>,
    held_bytes: usize,
}

fn heap() -> MutexGuard<'static, Heap> {
    static HEAP: Mutex<Heap> =
        Mutex::new(Heap { live: BTreeMap::new(), held: VecDeque::new(), held_bytes: 0 });
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tell(number: u32, address: usize, bytes: usize) -> bool {
    static CHECKS: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os(wire::CHECK_VARIABLE).is_some());
    *CHECKS
        && Link::current().is_some_and(|link| {
            link.call(number, [address as u64, bytes as u64].as_mut_bytes()).is_ok()
        })
}

fn free(address: usize) -> u32 {
    // SAFETY: the runtime checks the address.
    unsafe { next!(c"hsa_amd_memory_pool_free" as unsafe extern "C" fn(usize) -> u32, address) }
}

/// Frees the oldest until no more than so many are held.
fn release(count: usize) {
    let oldest = || {
        let mut heap = heap();
        let is_over = heap.held.len() > count || heap.held_bytes > HELD_BYTES;
        heap.held.pop_front_if(|_| is_over).inspect(|it| heap.held_bytes -= it.1)
    };
    while let Some((address, _)) = oldest() {
        free(address);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_pool_allocate(
    pool: u64,
    bytes: usize,
    flags: u32,
    result: *mut usize,
) -> u32 {
    // SAFETY: the arguments are the caller's, and on success the result is written.
    unsafe {
        let status = next!(
            c"hsa_amd_memory_pool_allocate"
                as unsafe extern "C" fn(u64, usize, u32, *mut usize) -> u32,
            pool,
            bytes,
            flags,
            result
        );
        if status == SUCCESS && tell(wire::ALLOCATED, *result, bytes) {
            heap().live.insert(*result, bytes);
        }
        status
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: usize) -> u32 {
    let Some(bytes) = heap().live.remove(&address) else {
        return if heap().held.iter().any(|it| it.0 == address) { SUCCESS } else { free(address) };
    };
    tell(wire::FREED, address, bytes);
    let mut all = heap();
    all.held.push_back((address, bytes));
    all.held_bytes += bytes;
    drop(all);
    release(HELD_COUNT);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> u32 {
    release(0);
    // SAFETY: it has no arguments.
    unsafe { next!(c"hsa_shut_down" as unsafe extern "C" fn() -> u32,) }
}
