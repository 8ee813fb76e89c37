//! What depends on the host's CPU.

use std::io;
use std::mem::MaybeUninit;

use super::ptrace;

/// A thread stops just past it.
pub const BREAKPOINT: &[u8] = &[0xcc];

/// If the thread has met a breakpoint at the start of that function, returns from it. Says whether it had.
pub fn leave_function(thread: i32, function: u64) -> io::Result<bool> {
    let mut registers = MaybeUninit::<libc::user_regs_struct>::zeroed();
    // SAFETY: both requests take that structure, which is plain numbers, and peeking writes nothing here.
    unsafe {
        ptrace(libc::PTRACE_GETREGS, thread, 0, registers.as_mut_ptr() as usize)?;
        let mut registers = registers.assume_init();
        if registers.rip != function + BREAKPOINT.len() as u64 {
            return Ok(false);
        }
        registers.rip = ptrace(libc::PTRACE_PEEKDATA, thread, registers.rsp as usize, 0)? as u64;
        registers.rsp += 8;
        ptrace(libc::PTRACE_SETREGS, thread, 0, &raw const registers as usize).map(|_| true)
    }
}
