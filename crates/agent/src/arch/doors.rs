//! Gets control before and after any function, and leaves its registers and its stack as they are.
//!
//! A hooked call comes in by a *door*. To see it return, a *stub* takes the caller's return address
//! off the stack and makes the call itself. Each stub serves one return address for good, and its
//! unwinding rule says so. No thread has a stack of return addresses to keep in step, so
//! exceptions, `longjmp`, coroutines and debuggers work as ever.

use std::arch::{asm, global_asm};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::Caller;

pub const DOORS: usize = 8192;
const STUB_BITS: u32 = 14;
const STUBS: usize = 1 << STUB_BITS;
/// Of a door and of a stub.
const SIZE: usize = 16;
/// Of a stub's first instruction, the call.
const CALL_SIZE: usize = 4;

/// By stub: the address that it returns to, or 0.
static RETURNS: [AtomicUsize; STUBS] = [const { AtomicUsize::new(0) }; STUBS];
static HAS_WIDE_REGISTERS: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn hetscope_doors();
    fn hetscope_stubs();
    fn hetscope_pop();
}

// A compiler that sees a callee's body keeps values in any register that it does not touch, and
// may call it on a stack that is not aligned. Below the stack pointer, 128 bytes are safe from
// signals: that is where a door finds where to go on.
global_asm!(
    r".macro hetscope_around function",
    "push rbp",
    ".cfi_adjust_cfa_offset 8",
    ".cfi_rel_offset rbp, 0",
    "mov rbp, rsp",
    ".cfi_def_cfa_register rbp",
    "and rsp, -16",
    "sub rsp, 336",
    "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
    "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
    "mov [rsp + 48], rax; mov [rsp + 56], r10; mov [rsp + 64], r11",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    r"movaps [rsp + 80 + 16 * \n], xmm\n",
    ".endr",
    "mov rdi, rsp",
    "mov rsi, rbp",
    r"call \function",
    "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
    "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
    "mov rax, [rsp + 48]; mov r10, [rsp + 56]; mov r11, [rsp + 64]",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    r"movaps xmm\n, [rsp + 80 + 16 * \n]",
    ".endr",
    "leave",
    ".cfi_def_cfa_register rsp",
    ".cfi_adjust_cfa_offset -8",
    ".cfi_restore rbp",
    ".endm",
    ".pushsection .text.hetscope_doors,\"ax\",@progbits",
    ".globl hetscope_doors, hetscope_stubs, hetscope_pop",
    ".hidden hetscope_doors, hetscope_stubs, hetscope_pop",
    //
    "hetscope_enter:",
    ".cfi_startproc",
    "lea rsp, [rsp - 24]",
    ".cfi_adjust_cfa_offset 24",
    "hetscope_around {enter}",
    "lea rsp, [rsp + 24]",
    ".cfi_adjust_cfa_offset -24",
    "ret",
    ".cfi_endproc",
    //
    "hetscope_pop:",
    ".cfi_startproc",
    "lea rsp, [rsp + 8]",
    ".cfi_def_cfa_offset 0",
    "jmp qword ptr [rsp - 40]",
    ".cfi_endproc",
    //
    "hetscope_exit:",
    ".cfi_startproc",
    "hetscope_around {exit}",
    "ret",
    ".cfi_endproc",
    //
    ".balign 16",
    "hetscope_doors:",
    ".cfi_startproc",
    ".rept {doors}",
    "endbr64",
    "call hetscope_enter",
    "jmp qword ptr [rsp - 16]",
    ".byte 0xcc, 0xcc, 0xcc",
    ".endr",
    ".cfi_endproc",
    //
    "hetscope_stubs:",
    ".cfi_startproc",
    // The caller's stack pointer is ours, or after the push, a word more. Unwinders tell frames
    // apart by their ends, so this one ends a byte above that.
    ".cfi_escape 0x0f, 11, 0x77, 1, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22",
    ".cfi_escape 0x16, 7, 2, 0x31, 0x1c",
    // The return address is where the push reads it.
    ".cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x12, 0x23, 6, 0x94, 4, 0x22, 0x23, 10",
    ".set hetscope_offset, 0",
    ".rept {stubs}",
    "call qword ptr [rsp - 32]",
    "push qword ptr [rip + {returns} + hetscope_offset]",
    // A jump, in the long form for every stub.
    ".byte 0xe9",
    ".long hetscope_exit - . - 4",
    ".byte 0xcc",
    ".set hetscope_offset, hetscope_offset + 8",
    ".endr",
    ".cfi_endproc",
    ".popsection",
    enter = sym enter,
    exit = sym exit,
    returns = sym RETURNS,
    doors = const DOORS,
    stubs = const STUBS,
);

#[repr(C, align(16))]
struct Registers {
    integers: [usize; 6],
    result: usize,
    _others: [usize; 3],
    vectors: [[u64; 2]; 16],
}

/// The stack on the way in, up to the caller's return address.
#[repr(C)]
struct Way {
    bp: usize,
    stub: usize,
    target: usize,
    next: usize,
    door: usize,
}

/// A call that has come to a door.
pub struct Entered<'a> {
    registers: &'a mut Registers,
    pub caller: Caller,
}

impl Entered<'_> {
    /// The argument with this index among the integers and pointers in registers.
    pub fn integer(&mut self, index: usize) -> Option<&mut usize> {
        self.registers.integers.get_mut(index)
    }

    /// The same among the floating-point ones.
    pub fn real(&self, index: usize) -> Option<u64> {
        self.registers.vectors.get(index).map(|&[low, _]| low)
    }

    /// # Safety
    /// The caller has passed more than `index` words on the stack.
    pub unsafe fn on_stack(&self, index: usize) -> usize {
        // SAFETY: they lie above the return address.
        unsafe { *(self.caller.sp as *const usize).add(1 + index) }
    }

    /// # Safety
    /// The first arguments, up to this one, are integers or pointers.
    pub unsafe fn argument(&self, index: usize) -> usize {
        let integers = &self.registers.integers;
        // SAFETY: up to the caller.
        integers
            .get(index)
            .copied()
            .unwrap_or_else(|| unsafe { self.on_stack(index - integers.len()) })
    }
}

unsafe extern "C" fn enter(registers: &mut Registers, way: *mut Way) {
    let sp = way as usize + size_of::<Way>();
    // SAFETY: the door has made this frame.
    let way = unsafe { &mut *way };
    let door = (way.door - hetscope_doors as *const () as usize) / SIZE;
    let mut call = Entered { registers, caller: Caller { sp, bp: way.bp } };
    match crate::hooks::enter(door, &mut call) {
        (target, None) => way.next = target,
        (target, Some(Stub(stub))) => {
            (way.next, way.target, way.stub) = (hetscope_pop as *const () as usize, target, stub);
        }
    }
}

unsafe extern "C" fn exit(registers: &Registers, frame: *const usize) {
    // SAFETY: the frame starts with the caller's frame pointer.
    let caller = Caller { sp: frame as usize + size_of::<usize>(), bp: unsafe { *frame } };
    crate::hooks::exit(caller, registers.result);
}

pub fn door(index: usize) -> usize {
    HAS_WIDE_REGISTERS.store(std::arch::is_x86_feature_detected!("avx"), Relaxed);
    hetscope_doors as *const () as usize + index * SIZE
}

#[derive(Clone, Copy)]
pub struct Stub(usize);

impl Stub {
    /// The one that returns to `address`, unless all are taken.
    #[inline]
    pub fn to(address: usize) -> Option<Stub> {
        const PROBES: usize = 128;
        let home = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - STUB_BITS);
        let is_taken = |&index: &usize| match RETURNS[index].load(Acquire) {
            0 => RETURNS[index]
                .compare_exchange(0, address, SeqCst, Acquire)
                .err()
                .is_none_or(|other| other == address),
            found => found == address,
        };
        let index = (home..home + PROBES).map(|index| index % STUBS).find(is_taken)?;
        Some(Stub(hetscope_stubs as *const () as usize + index * SIZE))
    }

    /// What its callee finds on the stack.
    pub fn return_address(self) -> usize {
        self.0 + CALL_SIZE
    }
}

/// If `address` is in a stub, the address that it returns to.
#[inline]
pub fn behind_stub(address: usize) -> Option<usize> {
    let index = address.wrapping_sub(hetscope_stubs as *const () as usize) / SIZE;
    RETURNS.get(index).map(|target| target.load(Relaxed))
}

/// A door saves only what the agent's own code uses. The C library, which slow paths call, also
/// changes the vector registers' wider parts.
#[inline(always)]
pub fn keeping_wide_registers<T>(work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    let mut run = || result = work.take().map(|work| work());
    if HAS_WIDE_REGISTERS.load(Relaxed) {
        between_saves(&mut run)
    } else {
        run()
    }
    // SAFETY: `run` has been called.
    unsafe { result.unwrap_unchecked() }
}

#[inline(never)]
fn between_saves(work: &mut dyn FnMut()) {
    /// SSE, AVX, and the three parts of AVX-512.
    const PARTS: u32 = 0xe6;
    /// In words. It must start as zeros.
    const HEADER: std::ops::Range<usize> = 64..72;
    #[repr(C, align(64))]
    struct Area([MaybeUninit<u64>; 336]);

    let mut area = Area([MaybeUninit::uninit(); 336]);
    area.0[HEADER].fill(MaybeUninit::new(0));
    // SAFETY: the area holds those parts, and the compiler keeps nothing in them across the second.
    unsafe {
        asm!("xsave64 [{}]", in(reg) &raw mut area, in("eax") PARTS, in("edx") 0, options(nostack));
        work();
        asm!("xrstor64 [rcx]", in("rcx") &raw const area, in("eax") PARTS, in("edx") 0, clobber_abi("C"));
    }
}
