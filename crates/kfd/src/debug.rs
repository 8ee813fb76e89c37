//! The driver's interface for debuggers: one ioctl, whose arguments start with a [`Call`].

pub const ENABLE: u32 = 0;
pub const DISABLE: u32 = 1;
pub const TELL_RUNTIME: u32 = 2;
pub const SUBSCRIBE: u32 = 3;
pub const OVERRIDE_TRAPS: u32 = 4;
pub const SET_LAUNCH_MODE: u32 = 5;
pub const SUSPEND: u32 = 6;
pub const RESUME: u32 = 7;
pub const SET_WATCH: u32 = 8;
pub const CLEAR_WATCH: u32 = 9;
pub const SET_FLAGS: u32 = 10;
pub const NEXT_EVENT: u32 = 11;
pub const EXPLAIN: u32 = 12;
pub const LIST_QUEUES: u32 = 13;
pub const LIST_DEVICES: u32 = 14;

/// With the largest operation's arguments.
pub const CALL_BYTES: usize = 32;

/// Masks. An exception's code is the number of its bit plus one.
pub mod exception {
    pub const WAVE_ABORT: u64 = 1;
    pub const WAVE_TRAP: u64 = 1 << 1;
    pub const WAVE_MATH: u64 = 1 << 2;
    pub const WAVE_ILLEGAL: u64 = 1 << 3;
    pub const WAVE_MEMORY: u64 = 1 << 4;
    pub const WAVE_ADDRESS: u64 = 1 << 5;
    pub const OF_WAVES: u64 = 0x3f;
    pub const OF_PACKETS: u64 = 0xff << 15;
    pub const PREEMPTION: u64 = 1 << 29;
    pub const NEW_QUEUE: u64 = 1 << 30;
    pub const DELETED_QUEUE: u64 = 1 << 31;
    pub const DEVICE_MEMORY: u64 = 1 << 32;
    pub const NEW_DEVICE: u64 = 1 << 35;
    pub const RUNTIME: u64 = 1 << 47;

    pub const fn code(mask: u64) -> u32 {
        mask.trailing_zeros() + 1
    }
}

/// Bits of a device's `capability`.
pub mod can {
    pub const WATCH: u32 = 1 << 7;
    /// Four bits from here are the logarithm of the number of watches.
    pub const WATCH_COUNT_SHIFT: u32 = 8;
    pub const DEBUG: u32 = 1 << 15;
    pub const OVERRIDE_TRAPS: u32 = 1 << 16;
    pub const SET_LAUNCH_MODE: u32 = 1 << 17;
    pub const PRECISE_MEMORY: u32 = 1 << 18;
    pub const DEBUG_IN_FIRMWARE: u32 = 1 << 29;
    pub const PRECISE_ALU: u32 = 1 << 30;
}

/// Bits of a device's `properties`. The ten below them are the lowest and highest bit of a watch's mask.
pub const ALWAYS_IDENTIFIES: u32 = 1 << 10;
pub const OWNS_WATCHES: u32 = 1 << 11;

pub const RUNTIME_DISABLED: u32 = 0;
pub const RUNTIME_ENABLED: u32 = 1;

pub const LAUNCH_NORMALLY: u32 = 0;
pub const LAUNCH_HALTED: u32 = 1;

pub const PRECISE_MEMORY: u32 = 1;
pub const PRECISE_ALU: u32 = 2;

/// Of the traps that can be overridden. Below it are seven for arithmetic.
pub const WATCH_TRAP: u32 = 1 << 7;

pub const WATCH_READS: u32 = 0;
/// With atomics.
pub const WATCH_WRITES: u32 = 1;
pub const WATCH_ATOMICS: u32 = 2;
pub const WATCH_ALL: u32 = 3;

/// Set in a queue's id, in the answer to a suspension or a resumption.
pub const QUEUE_FAILED: u32 = 1 << 30;
pub const QUEUE_IS_GONE: u32 = 1 << 31;

crate::layouts! {
    Call { pid: u32, operation: u32 }
    /// The driver writes a byte to `notifier` for each exception.
    Enable { exceptions: u64, runtime: u64, runtime_bytes: u32, notifier: u32 }
    /// For telling the runtime, and for the next event, where `exceptions` go in as those to clear.
    Exceptions { exceptions: u64, gpu: u32, queue: u32 }
    Override { mode: u32, enabled: u32, asked: u32, pad: u32 }
    Suspend { cleared: u64, ids: u64, count: u32, grace: u32 }
    Resume { ids: u64, count: u32, pad: u32 }
    Watch { address: u64, mode: u32, mask: u32, gpu: u32, id: u32 }
    ClearWatch { gpu: u32, id: u32 }
    Explain { answer: u64, bytes: u32, source: u32, code: u32, clears: u32 }
    /// `count` comes out as how many there are.
    Snapshot { cleared: u64, entries: u64, count: u32, entry_bytes: u32 }

    /// `identifies` is set if the hardware tells each new wave its dispatch and place.
    Runtime { loader: u64, state: u32, identifies: u32 }
    MemoryFault { why: [u32; 4], address: u64, gpu: u32, kind: u32 }
    Device {
        exceptions: u64, lds: [u64; 2], scratch: [u64; 2], memory: [u64; 2], gpu: u32, location: u32,
        vendor: u32, device: u32, revision: u32, subsystem: [u32; 2], firmware: u32, version: u32, simds: u32,
        waves_per_simd: u32, arrays: u32, arrays_per_engine: u32, dies: u32, capability: u32, properties: u32,
    }
    /// Each die has a save area of `save_bytes`.
    Queue {
        exceptions: u64, ring: u64, write_pointer: u64, read_pointer: u64, save_area: u64, id: u32, gpu: u32,
        ring_bytes: u32, kind: u32, save_bytes: u32, pad: u32,
    }
}
