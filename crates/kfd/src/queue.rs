//! AQL queues, their packets, and signals.

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const PACKET_BYTES: u64 = 64;

/// A packet's type, which is the low byte of its header.
pub mod packet {
    pub const VENDOR: u8 = 0;
    pub const INVALID: u8 = 1;
    pub const DISPATCH: u8 = 2;
    pub const BARRIER_AND: u8 = 3;
    pub const BARRIER_OR: u8 = 5;

    /// A vendor's packet has one of these in its third byte.
    pub const PM4: u8 = 1;
    pub const BARRIER_VALUE: u8 = 2;

    /// In a header: wait for all packets before, and fence the whole system on both sides.
    pub const IN_ORDER: u16 = 1 << 8 | 2 << 9 | 2 << 11;
}

/// Offsets in `amd_queue_t`.
pub mod field {
    pub const WRITE_INDEX: u64 = 0x38;
    pub const READ_INDEX: u64 = 0x80;
    pub const SCRATCH_RING: u64 = 0x8c;
    pub const SCRATCH_BUFFER: u64 = 0x90;
    pub const SCRATCH_ADDRESS: u64 = 0xa0;
    pub const PROPERTIES: u64 = 0xb4;
    pub const INACTIVE_SIGNAL: u64 = 0xc0;
}

/// Bits of a queue's properties.
pub const PROFILES: u32 = 1 << 3;
pub const USES_SCRATCH_ONCE: u32 = 1 << 4;

/// What firmware tells the runtime through the queue's inactive signal.
pub mod complaint {
    pub const NO_SCRATCH: u64 = 1;
    pub const SCRATCH_IS_FREE: u64 = 0x200;
    pub const NO_SCRATCH_FOR_WAVE32: u64 = 0x400;
}

crate::layouts! {
    /// A signal's handle is the address of this.
    Signal { kind: u64, value: i64, mailbox: u64, event: u32, pad: u32, start: u64, end: u64 }
    Barrier { header: u16, pad: [u16; 3], signals: [u64; 5], unused: u64, completion_signal: u64 }
    ValueBarrier { header: u64, signal: u64, value: i64, mask: i64, condition: u32, pad: u32 }
}

/// The id of the packet in a slot of the ring, if it is among those from `read` up to `write`.
pub fn packet_id(slot: u64, slots: u64, read: u64, write: u64) -> Option<u64> {
    let ahead = (slot + slots - read.checked_rem(slots)?) % slots;
    read.checked_add(ahead).filter(|&id| slot < slots && id < write)
}

/// HSA's packet that dispatches a kernel.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub struct Dispatch {
    pub header: u16,
    pub dimensions: u16,
    pub group: [u16; 3],
    pub reserved: u16,
    /// In work-items.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub lds_bytes: u32,
    pub descriptor: u64,
    pub arguments: u64,
    pub unused: u64,
    pub completion_signal: u64,
}

impl Dispatch {
    pub fn group_count(&self) -> u64 {
        self.groups().iter().fold(1_u64, |all, &it| all.saturating_mul(it.into()))
    }

    pub fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.group[axis].max(1).into()))
    }

    /// A group's id and shape.
    pub fn group_at(&self, number: u64) -> ([u32; 3], [u32; 3]) {
        let [wide, high, _] = self.groups().map(u64::from);
        let id = [number % wide, number / wide % high, number / wide / high].map(|it| it as u32);
        let size = |axis: usize| u32::from(self.group[axis]);
        (id, [0, 1, 2].map(|axis| size(axis).min(self.grid[axis] - id[axis] * size(axis))))
    }
}

#[cfg(test)]
mod tests {
    use super::packet_id;

    #[test]
    fn each_live_packet_is_found_at_every_position_and_fill_of_the_ring() {
        for slots in [1, 2, 16, 64] {
            for read in
                (0..3 * slots).chain((1 << 32) - slots..(1 << 32) + slots).chain([u64::MAX - slots])
            {
                for write in read..=read + slots {
                    let found = Vec::from_iter(
                        (0..slots + 2).map(|slot| packet_id(slot, slots, read, write)),
                    );
                    let live = Vec::from_iter(
                        (0..slots + 2).map(|slot| (read..write).find(|id| id % slots == slot)),
                    );
                    assert_eq!(found, live, "{slots} slots, from {read} to {write}");
                }
            }
        }
        assert_eq!(packet_id(4, 16, 21, 37), Some(36));
        assert_eq!(packet_id(0, 0, 0, 1), None);
    }
}
