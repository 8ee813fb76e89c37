//! What depends on the CPU: its registers, as DWARF, perf and ptrace number them.

use gimli::{Register, X86_64};

pub const STACK_POINTER: Register = X86_64::RSP;
pub const FRAME_POINTER: Register = X86_64::RBP;
/// It holds a frame's own address, and in the tables, where its caller's is saved.
pub const PROGRAM_COUNTER: Register = X86_64::RA;

pub const REGISTER_COUNT: usize = 17;
/// ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15.
pub const PERF_REGISTER_MASK: u64 = 0x00ff_01ff;

/// By their DWARF numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Registers([u64; REGISTER_COUNT]);

impl Registers {
    pub fn from_perf(mut values: [u64; REGISTER_COUNT]) -> Registers {
        let [ax, bx, cx, dx, ..] = values;
        values[..4].copy_from_slice(&[ax, dx, cx, bx]);
        values[8..].rotate_left(1);
        Registers(values)
    }

    pub fn from_ptrace(r: &libc::user_regs_struct) -> Registers {
        Registers([
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15, r.rip,
        ])
    }

    pub fn get(&self, register: Register) -> Option<u64> {
        self.0.get(usize::from(register.0)).copied()
    }

    pub fn set(&mut self, register: Register, value: u64) {
        if let Some(held) = self.0.get_mut(usize::from(register.0)) {
            *held = value;
        }
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[usize::from(STACK_POINTER.0)]
    }

    pub fn program_counter(&self) -> u64 {
        self.0[usize::from(PROGRAM_COUNTER.0)]
    }
}
