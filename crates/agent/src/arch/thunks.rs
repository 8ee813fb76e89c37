//! Stands in for a function with any parameters, of System V's convention or of Windows's.
//!
//! A numbered *thunk* saves the argument registers, and calls the agent. That makes the real call
//! when it likes, with a copy of the arguments that are on the stack.

use std::arch::{global_asm, naked_asm};

use super::Caller;

pub const THUNKS: usize = 16_384;
const SIZE: usize = 16;

unsafe extern "C" {
    fn hetscope_thunks();
}

// Windows's callers keep values in rdi, rsi and the upper vector registers.
global_asm!(
    ".pushsection .text.hetscope_thunks,\"ax\",@progbits",
    ".globl hetscope_thunks",
    ".hidden hetscope_thunks",
    ".balign 16",
    "hetscope_thunks:",
    ".cfi_startproc",
    ".set hetscope_number, 0",
    ".rept {thunks}",
    "endbr64",
    // mov r11d, NUMBER; jmp hetscope_thunk, in the long form for all.
    ".byte 0x41, 0xbb",
    ".long hetscope_number",
    ".byte 0xe9",
    ".long hetscope_thunk - . - 4",
    ".byte 0xcc",
    ".set hetscope_number, hetscope_number + 1",
    ".endr",
    "hetscope_thunk:",
    "sub rsp, 344",
    ".cfi_def_cfa_offset 352",
    "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
    "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    r"movups [rsp + 48 + 16 * \n], xmm\n",
    ".endr",
    "lea rax, [rsp + 344]; mov [rsp + 304], rax; mov [rsp + 312], rbp",
    "mov rdi, rsp; mov esi, r11d",
    "call {dispatch}",
    "mov rax, [rsp + 320]; movq xmm0, qword ptr [rsp + 328]",
    "mov rdi, [rsp]; mov rsi, [rsp + 8]",
    ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    r"movups xmm\n, [rsp + 48 + 16 * \n]",
    ".endr",
    "add rsp, 344",
    ".cfi_def_cfa_offset 8",
    "ret",
    ".cfi_endproc",
    ".popsection",
    thunks = const THUNKS,
    dispatch = sym crate::api::graphics::dispatch,
);

pub fn thunk(number: usize) -> usize {
    hetscope_thunks as *const () as usize + number * SIZE
}

pub fn is_thunk(address: usize) -> bool {
    (thunk(0)..thunk(THUNKS)).contains(&address)
}

#[derive(Clone, Copy)]
pub enum Place {
    Integer(u8),
    Real(u8),
    Stack(u8),
}

/// Where each parameter is, given whether it is a float, and how many words of the stack they take.
pub fn places(are_real: impl Iterator<Item = bool>, is_windows: bool) -> (Box<[Place]>, usize) {
    /// Of rcx, rdx, r8 and r9. The caller leaves room for them on the stack.
    const WINDOWS: [u8; 4] = [3, 2, 4, 5];

    let (mut integers, mut reals) = (0..6, 0..8);
    let mut stack = if is_windows { WINDOWS.len() as u8 } else { 0 }..u8::MAX;
    let all = are_real.enumerate().map(|(index, is_real)| {
        let register = match (is_windows, is_real) {
            (true, true) => WINDOWS.get(index).map(|_| Place::Real(index as u8)),
            (true, false) => WINDOWS.get(index).map(|&it| Place::Integer(it)),
            (false, true) => reals.next().map(Place::Real),
            (false, false) => integers.next().map(Place::Integer),
        };
        register.unwrap_or_else(|| Place::Stack(stack.next().unwrap_or(0)))
    });
    (all.collect(), stack.start.into())
}

/// A thunk's.
#[repr(C)]
pub struct Frame {
    integers: [u64; 6],
    reals: [[u64; 2]; 16],
    caller: [usize; 2],
    pub result: u64,
    real_result: u64,
}

impl Frame {
    pub fn caller(&self) -> Caller {
        Caller { sp: self.caller[0], bp: self.caller[1] }
    }

    /// # Safety
    /// The function has a parameter there.
    #[inline]
    pub unsafe fn word(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::Integer(index) => &mut self.integers[usize::from(index)],
            Place::Real(index) => &mut self.reals[usize::from(index)][0],
            // SAFETY: they lie above the return address, and are the callee's to change.
            Place::Stack(index) => unsafe {
                &mut *(self.caller[0] as *mut u64).add(1 + usize::from(index))
            },
        }
    }

    /// # Safety
    /// `function` takes these arguments, of which so many words are on the stack.
    #[unsafe(naked)]
    pub unsafe extern "C-unwind" fn pass_to(&mut self, function: usize, words: usize) {
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "push rdi",
            "mov r11, rsi; mov r10, rdi",
            "lea rax, [8 * rdx]; sub rsp, rax; and rsp, -16",
            "mov rsi, [r10 + 304]",
            "2: test rdx, rdx; jz 3f",
            "mov rax, [rsi + 8 * rdx]; mov [rsp + 8 * rdx - 8], rax",
            "dec rdx; jmp 2b",
            "3: mov rdi, [r10]; mov rsi, [r10 + 8]; mov rdx, [r10 + 16]",
            "mov rcx, [r10 + 24]; mov r8, [r10 + 32]; mov r9, [r10 + 40]",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            r"movups xmm\n, [r10 + 48 + 16 * \n]",
            ".endr",
            "call r11",
            "mov rdi, [rbp - 8]",
            "mov [rdi + 320], rax; movq qword ptr [rdi + 328], xmm0",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
        )
    }
}
