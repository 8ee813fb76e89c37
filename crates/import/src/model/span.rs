//! The one record that is sorted: a call, a range, a device's work, a mark or a counter's value.

use std::cmp::Reverse;

use hetscope_trace::role::{Role, pack_block};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::names::NameId;

/// The end of a range that lasts as long as its process.
pub const UNENDED: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub name: NameId,
    /// Of spans with equal times, the lower encloses the higher.
    pub level: u32,
    /// The id that ties work to the call that launched it, or a frame's number.
    pub launch: u64,
    /// A call's error, a transfer's bytes, a kernel's block or a counter's bits.
    pub value: u64,
    grid: [u32; 3],
    registers: u32,
    shared_bytes: u32,
    /// The group of a collective, counted from 1.
    pub group: u32,
}

const _: () = assert!(size_of::<Span>() == 64);

/// How a kernel was launched. What is unknown is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    /// In blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub shared_bytes: u32,
}

impl Span {
    pub fn new(name: NameId, start: i64, end: i64) -> Span {
        Span { name, start, end, level: name.level(), ..Span::default() }
    }

    /// One that lacks a time is counted as such when it is added.
    pub fn between(name: NameId, start: Option<i64>, end: Option<i64>) -> Span {
        let (start, end) = start.zip(end.filter(|&end| end != UNENDED)).unwrap_or((0, -1));
        Span::new(name, start, end)
    }

    pub fn with(self, launch: u64, value: u64) -> Span {
        Span { launch, value, ..self }
    }

    pub fn of_kernel(self, launch: u64, shape: Shape) -> Span {
        let Shape { grid, block, registers, shared_bytes } = shape;
        Span {
            launch,
            value: pack_block(block.map(u64::from)),
            grid,
            registers,
            shared_bytes,
            ..self
        }
    }

    /// Each comes before those that it encloses.
    #[inline]
    pub fn order(&self) -> (i64, Reverse<i64>, u32) {
        (self.start, Reverse(self.end), self.level)
    }

    /// Those of the role, and how many they are. `group` stands for the communicator.
    #[inline]
    pub fn arguments(&self, role: Role) -> ([u64; 8], usize) {
        let three = |first, second, count| ([first, second, 0, 0, 0, 0, 0, 0], count);
        match role {
            Role::RANGE => three(0, 0, 0),
            Role::LAUNCH => three(self.value, self.launch, 3),
            Role::RELEASE => three(self.value, 0, 2),
            Role::PRESENT | Role::GPU_WORK => ([0, 0, self.launch, 0, 0, 0, 0, 0], 3),
            Role::TRANSFER => three(self.launch, self.value, 2),
            Role::KERNEL | Role::DEVICE_COMMUNICATION => {
                let [x, y, z] = self.grid.map(u64::from);
                let [registers, shared, group] =
                    [self.registers, self.shared_bytes, self.group].map(u64::from);
                let count = if role == Role::KERNEL { 7 } else { 8 };
                ([self.launch, x, y, z, self.value, registers, shared, group], count)
            }
            _ => three(self.value, 0, 1),
        }
    }
}
