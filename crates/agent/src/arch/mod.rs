//! All that depends on the CPU and its calling convention: x86-64 System V.

pub mod doors;
pub mod prologue;
pub mod thunks;

use std::arch::{asm, global_asm, naked_asm};
use std::mem::offset_of;

use crate::entry::{self, Entry};

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("the agent supports Linux on x86-64 only");

/// The version that glibc gives its oldest symbols.
pub const FIRST_GLIBC: &std::ffi::CStr = c"GLIBC_2.2.5";
pub const PAGE: usize = 4096;
/// The relocations of a linkage table's entry, of a symbol's address, and of a pointer in data.
pub const CALL_SLOT: u32 = 7;
pub const ADDRESS_SLOT: u32 = 6;
pub const DATA_SLOT: u32 = 1;
pub const STACK_POINTER: gimli::Register = gimli::X86_64::RSP;
pub const FRAME_POINTER: gimli::Register = gimli::X86_64::RBP;
pub const RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

#[inline(always)]
pub fn cycle_counter() -> u64 {
    // SAFETY: reads a register.
    unsafe { std::arch::x86_64::_rdtsc() }
}

// Initial-exec storage takes two loads, and unlike `thread_local!` can never allocate.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl hetscope_thread_word",
    ".hidden hetscope_thread_word",
    "hetscope_thread_word: .zero 8",
    ".popsection",
);

// ThreadSanitizer watches these functions and cannot see the agent's lock, so it would report
// races in the agent's memory. It does not watch their checking twins, given no limit here.
#[cfg(not(test))]
global_asm!(
    ".pushsection .text.hetscope_memory,\"ax\",@progbits",
    ".irp name, memcpy, memmove, memset",
    r".globl \name",
    r".hidden \name",
    r"\name: mov rcx, -1",
    r"jmp qword ptr [rip + __\name\()_chk@GOTPCREL]",
    ".endr",
    ".popsection",
);

/// The one word that the agent keeps for each thread. It starts as 0.
#[inline(always)]
pub fn thread_word() -> usize {
    let word;
    // SAFETY: reads this thread's copy of the word defined above.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + hetscope_thread_word@GOTTPOFF]",
            "mov {0}, qword ptr fs:[{0}]",
            out(reg) word,
            options(nostack, readonly, preserves_flags),
        );
    }
    word
}

pub fn set_thread_word(word: usize) {
    // SAFETY: writes this thread's copy of the word defined above.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + hetscope_thread_word@GOTTPOFF]",
            "mov qword ptr fs:[{0}], {1}",
            out(reg) _,
            in(reg) word,
            options(nostack, preserves_flags),
        );
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags)) };
    pointer
}

/// The stack pointer that a `longjmp` to this buffer restores.
///
/// # Safety
/// `setjmp` has filled the buffer.
pub unsafe fn jump_target(buffer: usize) -> usize {
    const STACK_POINTER_INDEX: usize = 6;
    let guard: usize;
    // SAFETY: glibc scrambles saved pointers with this word of the thread's descriptor.
    unsafe {
        asm!("mov {}, qword ptr fs:[0x30]", out(reg) guard, options(nostack, readonly, preserves_flags));
        (*(buffer as *const usize).add(STACK_POINTER_INDEX)).rotate_right(17) ^ guard
    }
}

/// For the system calls that rustix leaves out. A result in `-4095..0` is an error.
///
/// # Safety
/// As the system call requires.
pub unsafe fn system_call(number: libc::c_long, arguments: [usize; 4]) -> isize {
    let result;
    // SAFETY: up to the caller.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Calls `function(argument)` on the stack that ends at `top`, which is aligned to 16 bytes.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut libc::c_void,
    function: extern "C" fn(*mut libc::c_void) -> libc::c_int,
    top: usize,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// The caller's registers, which a stub passes after the real arguments. They travel as floats,
/// so that the integer arguments stay in their registers and stack slots.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CallerRegisters(f64, f64);

/// Where a traced function was called from.
#[derive(Clone, Copy)]
pub struct Caller {
    /// The address of the return address. Calls made from inside this one have a lower one.
    pub sp: usize,
    pub bp: usize,
}

impl From<CallerRegisters> for Caller {
    #[inline(always)]
    fn from(registers: CallerRegisters) -> Caller {
        Caller { sp: registers.0.to_bits() as usize, bp: registers.1.to_bits() as usize }
    }
}

impl Caller {
    #[inline(always)]
    pub fn return_address(self) -> usize {
        // SAFETY: a `Caller` lives only while its call does.
        unsafe { *(self.sp as *const usize) }
    }
}

#[cfg(not(test))]
macro_rules! export {
    ($symbol:expr) => {
        concat!(".globl \"", $symbol, "\"\n.type \"", $symbol, "\",@function\n\"", $symbol, "\":")
    };
}

#[cfg(test)]
macro_rules! export {
    ($symbol:expr) => {
        ""
    };
}

/// Defines `stub`, exported as `$symbol`, which jumps to wherever `$entry` points.
macro_rules! stub {
    (fixed $symbol:expr, $entry:ident) => {
        stub!(@ $symbol, $entry, "movq xmm0, rsp\nmovq xmm1, rbp");
    };
    (variadic $symbol:expr, $entry:ident) => {
        stub!(@ $symbol, $entry, "");
    };
    (@ $symbol:expr, $entry:ident, $prepare:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn stub() {
            std::arch::naked_asm!(
                export!($symbol),
                ".cfi_startproc",
                "endbr64",
                $prepare,
                "lea r11, [rip + {entry}]",
                "jmp qword ptr [r11]",
                ".cfi_endproc",
                entry = sym $entry,
            )
        }
    };
}

/// All registers that can hold arguments, laid out as `va_list` wants them.
#[repr(C, align(16))]
pub struct SavedArguments {
    pub integers: [usize; 6],
    floats: [u128; 8],
    pub caller: [usize; 2],
}

#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: usize,
    registers: *const SavedArguments,
}

impl SavedArguments {
    pub fn caller(&self) -> Caller {
        Caller { sp: self.caller[0], bp: self.caller[1] }
    }

    /// The arguments after the first `fixed`, which are integers.
    pub fn va_list(&self, fixed: usize) -> VaList {
        VaList {
            integer_offset: 8 * fixed as u32,
            float_offset: offset_of!(SavedArguments, floats) as u32,
            stack: self.caller().sp + 8,
            registers: self,
        }
    }

    /// # Safety
    /// The caller passed more than `index` arguments, all integers or pointers.
    pub unsafe fn integer(&self, index: usize) -> usize {
        match index.checked_sub(self.integers.len()) {
            None => self.integers[index],
            // SAFETY: the rest lie above the return address.
            Some(index) => unsafe { *(self.caller().sp as *const usize).add(1 + index) },
        }
    }
}

/// Makes a frame that begins with [`SavedArguments`], and keeps `rax` after it.
macro_rules! save_arguments {
    () => {
        "endbr64
         sub rsp, 200
         .cfi_def_cfa_offset 208
         mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx
         mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9
         movups [rsp + 48], xmm0; movups [rsp + 64], xmm1; movups [rsp + 80], xmm2
         movups [rsp + 96], xmm3; movups [rsp + 112], xmm4; movups [rsp + 128], xmm5
         movups [rsp + 144], xmm6; movups [rsp + 160], xmm7
         lea rdi, [rsp + 200]; mov [rsp + 176], rdi; mov [rsp + 184], rbp
         mov [rsp + 192], rax"
    };
}

/// Where a stub jumps until its entry is resolved. It finds the entry in `r11`.
#[unsafe(naked)]
pub unsafe extern "C" fn resolve_and_jump() {
    naked_asm!(
        ".cfi_startproc",
        save_arguments!(),
        "mov [rsp + 176], r11",
        "mov rdi, r11",
        "call {resolve}",
        "mov r10, rax",
        "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
        "movups xmm0, [rsp + 48]; movups xmm1, [rsp + 64]; movups xmm2, [rsp + 80]",
        "movups xmm3, [rsp + 96]; movups xmm4, [rsp + 112]; movups xmm5, [rsp + 128]",
        "movups xmm6, [rsp + 144]; movups xmm7, [rsp + 160]",
        "mov r11, [rsp + 176]; mov rax, [rsp + 192]",
        "add rsp, 200",
        ".cfi_def_cfa_offset 8",
        "jmp r10",
        ".cfi_endproc",
        resolve = sym entry::resolve,
    )
}

/// Where a variadic function's stub jumps: it calls the wrapper with [`SavedArguments`].
#[unsafe(naked)]
pub unsafe extern "C" fn call_variadic_wrapper() {
    naked_asm!(
        ".cfi_startproc",
        save_arguments!(),
        "mov rdi, rsp",
        "call qword ptr [r11 + {wrapper}]",
        "add rsp, 200",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        wrapper = const offset_of!(Entry, wrapper),
    )
}

/// Defines the function `$name`, which goes on to `$inner` with [`CallerRegisters`] after its own
/// arguments, which are integers or pointers.
macro_rules! with_caller {
    ($(#[$attribute:meta])* $name:ident => $inner:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "movq xmm0, rsp",
                "movq xmm1, rbp",
                "jmp {inner}",
                ".cfi_endproc",
                inner = sym $inner,
            )
        }
    };
}

/// It goes on by a jump, since the real one tells by its return address where to search.
#[cfg(not(test))]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "sub rsp, 24",
        ".cfi_def_cfa_offset 32",
        "mov [rsp], rdi; mov [rsp + 8], rsi",
        "call {route}",
        "mov rdi, [rsp]; mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_def_cfa_offset 8",
        "jmp rax",
        ".cfi_endproc",
        route = sym crate::loader::route,
    )
}

/// Each loaded file calls this before its constructors, if anything defines it.
#[cfg(not(test))]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn __gmon_start__() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "mov rdi, [rsp]",
        "jmp {loaded}",
        ".cfi_endproc",
        loaded = sym crate::objects::starts,
    )
}
