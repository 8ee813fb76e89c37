//! Small services from the kernel and the C library that leave no mark on the program.

use std::ffi::{CStr, c_int, c_void};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};

use crate::arch;

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A path or a variable, ended by a zero byte. One that is too long is left empty.
pub struct Text {
    length: usize,
    buffer: [u8; Text::CAPACITY],
}

impl Text {
    const CAPACITY: usize = libc::PATH_MAX as usize + 64;
    pub const EMPTY: Text = Text { length: 0, buffer: [0; Text::CAPACITY] };

    pub fn set(&mut self, parts: &[&[u8]]) {
        self.length = 0;
        if parts.iter().try_for_each(|part| self.push(part)).is_err() {
            self.length = 0;
        }
        self.buffer[self.length] = 0;
    }

    fn push(&mut self, part: &[u8]) -> fmt::Result {
        let end = self.length + part.len();
        let (zero, room) = (self.buffer.get_mut(self.length..=end))
            .and_then(|room| room.split_last_mut())
            .ok_or(fmt::Error)?;
        room.copy_from_slice(part);
        (*zero, self.length) = (0, end);
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub fn c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.buffer).unwrap_or_default()
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.push(part.as_bytes())
    }
}

pub fn process_id() -> u32 {
    rustix::process::getpid().as_raw_nonzero().get() as u32
}

pub fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}

pub fn thread_exists(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 only checks.
    let result = unsafe { arch::system_call(libc::SYS_tgkill, [pid as usize, tid as usize, 0, 0]) };
    result != -(libc::ESRCH as isize)
}

pub fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    let arguments = [libc::PR_GET_NAME as usize, name.as_mut_ptr() as usize, 0, 0];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { arch::system_call(libc::SYS_prctl, arguments) };
    name
}

pub fn errno() -> c_int {
    // SAFETY: the location is valid for the thread's life.
    unsafe { *libc::__errno_location() }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno();
    let result = work();
    // SAFETY: the location is valid for the thread's life.
    unsafe { *libc::__errno_location() = saved };
    result
}

/// Clears what our failed look-ups left for the program's next `dlerror`.
pub fn forget_loader_error() {
    // SAFETY: no conditions. The first call hands out the text, and the second frees it.
    unsafe { (libc::dlerror(), libc::dlerror()) };
}

/// Signals that come meanwhile, cancellation among them, are delivered afterwards.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut before) = (u64::MAX, 0_u64);
    let set = |new: *const u64, old: *mut u64| {
        let arguments = [libc::SIG_SETMASK as usize, new as usize, old as usize, size_of::<u64>()];
        // SAFETY: both point to a mask or are null.
        unsafe { arch::system_call(libc::SYS_rt_sigprocmask, arguments) };
    };
    set(&all, &mut before);
    let result = arch::doors::keeping_wide_registers(work);
    set(&before, std::ptr::null_mut());
    result
}

/// The alternate signal stack, if this thread is on it.
pub fn signal_stack() -> Option<std::ops::Range<usize>> {
    let mut stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the kernel fills in `stack`.
    unsafe { arch::system_call(libc::SYS_sigaltstack, [0, &raw mut stack as usize, 0, 0]) };
    let start = stack.ss_sp as usize;
    (stack.ss_flags & libc::SS_ONSTACK != 0).then_some(start..start.saturating_add(stack.ss_size))
}

/// Whether this thread is on its alternate signal stack, and `address` is not.
pub fn is_off_signal_stack(address: usize) -> bool {
    signal_stack().is_some_and(|stack| !stack.contains(&address))
}

/// The end of this thread's own stack, unless `sp` seems to be on another, such as a coroutine's.
pub fn stack_end(sp: usize) -> Option<usize> {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    const LARGEST_STACK: usize = 1 << 30;
    // SAFETY: plain reads. A thread's descriptor lies just past its stack.
    let ends = unsafe { [libc::pthread_self() as usize, __libc_stack_end] };
    ends.into_iter().filter(|&end| end.wrapping_sub(sp) < LARGEST_STACK).min()
}

/// Lets a closure be called through a C function pointer.
pub fn through_c<T, F: FnOnce() -> T>(
    work: F,
    call: impl FnOnce(extern "C" fn(*mut c_void) -> c_int, *mut c_void),
) -> Result<T, Option<F>> {
    extern "C" fn run<T, F: FnOnce() -> T>(job: *mut c_void) -> c_int {
        // SAFETY: it is the pair below, which outlives `call`.
        let (work, result) = unsafe { &mut *job.cast::<(Option<F>, Option<T>)>() };
        *result = work.take().map(|work| work());
        0
    }
    let mut job = (Some(work), None);
    call(run::<T, F>, (&raw mut job).cast());
    job.1.ok_or(job.0)
}

/// The address of glibc's flag that says that there is one thread, or 0 before glibc 2.32.
static SINGLE_THREADED: AtomicUsize = AtomicUsize::new(0);

pub fn find_thread_flag() {
    // SAFETY: the name ends in zero.
    let flag = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()) };
    SINGLE_THREADED.store(flag as usize, Relaxed);
    forget_loader_error();
}

/// Runs `work` in a thread or process that shares our memory and stack, and waits until that has
/// ended or called `exec`. Returns its id, or -1, and the result. Signals must be blocked.
#[inline(never)]
pub fn in_child<T>(flags: c_int, work: impl FnOnce() -> T) -> (c_int, Option<T>) {
    unsafe extern "C" {
        /// glibc's other name for `clone`. ThreadSanitizer takes every `clone` for a fork.
        fn __clone(
            function: extern "C" fn(*mut c_void) -> c_int,
            stack: *mut c_void,
            flags: c_int,
            argument: *mut c_void,
            ...
        ) -> c_int;
    }
    // The child runs below what `clone` itself needs of this stack.
    const CLONE_FRAME: usize = 512;

    let (flags, mut child) =
        (flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_UNTRACED, -1);
    let done = through_c(work, |function, job| {
        let stack = (arch::stack_pointer() - CLONE_FRAME) & !15;
        // SAFETY: with `CLONE_VFORK` this thread sleeps while the child uses its stack.
        child = keeping_errno(|| unsafe { __clone(function, stack as *mut c_void, flags, job) });
    });
    (child, done.ok())
}

/// Runs `work`, which opens and closes files, where the program cannot see its descriptors.
///
/// Another thread could close ours and reuse the number for its own file, or count on getting
/// the lowest number; or no number may be free. So unless there is no other thread, the work is
/// done by a short-lived one with its own table. Signals must be blocked.
pub fn with_own_descriptors<T>(mut work: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    const CLOSE_RANGE_UNSHARE: usize = 2;
    const THREAD: c_int = libc::CLONE_FS
        | libc::CLONE_FILES
        | libc::CLONE_SIGHAND
        | libc::CLONE_THREAD
        | libc::CLONE_SYSVSEM;

    let flag = SINGLE_THREADED.load(Relaxed) as *const u8;
    // SAFETY: it points to glibc's flag.
    if !flag.is_null() && unsafe { *flag } != 0 {
        match work() {
            Err(Errno::MFILE) => {}
            result => return result,
        }
    }
    let apart = || {
        // SAFETY: these affect only the new thread's own table.
        unsafe {
            let all = [0, u32::MAX as usize, CLOSE_RANGE_UNSHARE, 0];
            if arch::system_call(libc::SYS_close_range, all) != 0
                && arch::system_call(libc::SYS_unshare, [libc::CLONE_FILES as usize, 0, 0, 0]) == 0
            {
                (0..3).for_each(|fd| _ = arch::system_call(libc::SYS_close, [fd, 0, 0, 0]));
            }
        }
        work()
    };
    in_child(THREAD, apart).1.unwrap_or_else(work)
}

pub fn open_to_read(path: &CStr) -> Result<OwnedFd, Errno> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())
}

/// The start of a small file such as one of `/proc`, or nothing.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let size = with_own_descriptors(|| rustix::io::read(open_to_read(path)?, &mut *buffer));
    &buffer[..size.unwrap_or(0)]
}

/// The target of a link, or nothing.
pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let size = rustix::fs::readlinkat_raw(rustix::fs::CWD, path, &mut *buffer);
    &buffer[..size.unwrap_or(0)]
}

/// Zeroed memory that costs nothing until it is touched.
pub fn map_zeros(bytes: usize) -> Result<*mut c_void, Errno> {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the kernel picks an unused address.
    unsafe { rustix::mm::mmap_anonymous(std::ptr::null_mut(), bytes, READ_WRITE, flags) }
}

/// Waits until `is_done`, but for no longer than about `limit_ms`. A signal handler may call it.
pub fn wait_until(limit_ms: u32, is_done: impl Fn() -> bool) {
    let pause = rustix::thread::Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    (0..limit_ms).take_while(|_| !is_done()).for_each(|_| _ = rustix::thread::nanosleep(&pause));
}
