//! The driver's calls and their arguments.

/// The type, which is the second byte of each request.
pub const TYPE: u8 = b'K';

pub const GET_VERSION: u32 = 0x01;
pub const CREATE_QUEUE: u32 = 0x02;
pub const DESTROY_QUEUE: u32 = 0x03;
pub const SET_MEMORY_POLICY: u32 = 0x04;
pub const GET_CLOCK_COUNTERS: u32 = 0x05;
pub const UPDATE_QUEUE: u32 = 0x07;
pub const CREATE_EVENT: u32 = 0x08;
pub const DESTROY_EVENT: u32 = 0x09;
pub const SET_EVENT: u32 = 0x0a;
pub const RESET_EVENT: u32 = 0x0b;
pub const WAIT_EVENTS: u32 = 0x0c;
pub const SET_SCRATCH_BACKING_VA: u32 = 0x11;
pub const GET_TILE_CONFIG: u32 = 0x12;
pub const SET_TRAP_HANDLER: u32 = 0x13;
pub const GET_PROCESS_APERTURES: u32 = 0x14;
pub const ACQUIRE_VM: u32 = 0x15;
pub const ALLOCATE_MEMORY: u32 = 0x16;
pub const FREE_MEMORY: u32 = 0x17;
pub const MAP_MEMORY: u32 = 0x18;
pub const UNMAP_MEMORY: u32 = 0x19;
pub const SET_CU_MASK: u32 = 0x1a;
pub const SET_XNACK_MODE: u32 = 0x21;
pub const AVAILABLE_MEMORY: u32 = 0x23;
pub const RUNTIME_ENABLE: u32 = 0x25;
pub const DEBUG: u32 = 0x26;

/// Flags of [`Allocate`].
pub mod memory {
    pub const VRAM: u32 = 1;
    pub const USER_POINTER: u32 = 1 << 2;
    pub const DOORBELL: u32 = 1 << 3;
    /// The host can reach it.
    pub const PUBLIC: u32 = 1 << 29;
    pub const WRITABLE: u32 = 1 << 31;
}

pub const PM4_QUEUE: u32 = 0;
pub const COPY_QUEUE: u32 = 1;
pub const AQL_QUEUE: u32 = 2;
pub const LINK_COPY_QUEUE: u32 = 3;

/// In the mode of [`RuntimeEnable`].
pub const ENABLES: u32 = 1;

pub const SIGNAL_EVENT: u32 = 0;
pub const DEBUG_EVENT: u32 = 5;
/// So many events of those two types have a slot in the events' page.
pub const EVENT_SLOTS: u32 = 4096;
pub const WAIT_COMPLETE: u32 = 0;
pub const WAIT_TIMEOUT: u32 = 1;

crate::layouts! {
    Version { major: u32, minor: u32 }
    CreateQueue {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64, ring_bytes: u32, gpu: u32,
        kind: u32, percentage: u32, priority: u32, id: u32, end_buffer: [u64; 2], save_area: u64, save_bytes: u32,
        stack_bytes: u32,
    }
    UpdateQueue { ring: u64, id: u32, ring_bytes: u32, percentage: u32, priority: u32 }
    Clocks { gpu: u64, cpu: u64, system: u64, system_hertz: u64 }
    /// Each is a first and a last address.
    Apertures { lds: [u64; 2], scratch: [u64; 2], memory: [u64; 2], gpu: u32, pad: u32 }
    GetApertures { list: u64, count: u32, pad: u32 }
    CreateEvent { page_offset: u64, trigger: u32, kind: u32, resets_itself: u32, node: u32, id: u32, slot: u32 }
    AwaitedEvent { details: [u64; 5], id: u32, pad: u32 }
    WaitEvents { list: u64, count: u32, wants_all: u32, milliseconds: u32, result: u32 }
    TileConfig { lists: [u64; 2], counts: [u32; 2] }
    /// `offset` goes in as a user pointer, and comes out as where to map the device's file.
    Allocate { address: u64, bytes: u64, handle: u64, offset: u64, gpu: u32, flags: u32 }
    MapMemory { handle: u64, gpus: u64, count: u32, done: u32 }
    RuntimeEnable { loader: u64, mode: u32, capabilities: u32 }
}
