//! The driver's device files, its part of sysfs, and its ioctls.
//!
//! Some of these functions are variadic in C. On Linux their last argument is passed as a fixed one is.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};

use hetscope_kfd::ioctl::{ALLOCATE_MEMORY, Allocate, MAP_MEMORY, MapMemory, TYPE, memory};
use hetscope_kfd::wire::Mapped;
use rustix::fd::{BorrowedFd, IntoRawFd};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use zerocopy::{FromBytes, IntoBytes};

use crate::link::{self, Link};
use crate::next;

const DEVICES: [&CStr; 2] = [c"/dev/kfd", c"/dev/dri/renderD128"];
/// What each stands for in the simulator's folder.
const REPLACED: [(&[u8], &[u8]); 3] = [
    (b"/sys/devices/virtual/kfd/kfd/topology", b"/topology"),
    (b"/sys/class/kfd/kfd/topology", b"/topology"),
    (b"/sys/module/amdgpu/initstate", b"/initstate"),
];

fn fail(cause: Errno) -> c_int {
    // SAFETY: it is this thread's own.
    unsafe { *libc::__errno_location() = cause.raw_os_error() };
    -1
}

/// # Safety
/// `path` is null or a string, here and below.
unsafe fn redirect<T>(path: *const c_char, open: impl FnOnce(*const c_char) -> T) -> T {
    let replace = |path: &[u8]| {
        let (rest, own) =
            REPLACED.iter().find_map(|(real, own)| Some((path.strip_prefix(*real)?, *own)))?;
        CString::new([link::folder()?, own, rest].concat()).ok()
    };
    // SAFETY: by the caller.
    match (!path.is_null()).then(|| replace(unsafe { CStr::from_ptr(path) }.to_bytes())).flatten() {
        Some(other) => open(other.as_ptr()),
        None => open(path),
    }
}

unsafe fn open_file(path: *const c_char, open: impl FnOnce(*const c_char) -> c_int) -> c_int {
    // SAFETY: by the caller.
    unsafe {
        if path.is_null() || !DEVICES.contains(&CStr::from_ptr(path)) || link::folder().is_none() {
            return redirect(path, open);
        }
    }
    Link::open()
        .and_then(|link| rustix::io::fcntl_dupfd_cloexec(&link.device, 0))
        .map_or_else(fail, IntoRawFd::into_raw_fd)
}

macro_rules! opening {
    ($($name:ident $symbol:literal $how:ident ($($before:ident: $first:ty),*; $($after:ident: $last:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($before: $first,)* path: *const c_char, $($after: $last),*) -> $result {
            // SAFETY: the arguments are the caller's, but for another path.
            unsafe {
                $how(path, |path| next!($symbol as unsafe extern "C" fn($($first,)* *const c_char, $($last),*) -> $result, $($before,)* path $(, $after)*))
            }
        }
    )*};
}

opening! {
    open c"open" open_file(; flags: c_int, mode: c_uint) -> c_int;
    open64 c"open64" open_file(; flags: c_int, mode: c_uint) -> c_int;
    __open_2 c"__open_2" open_file(; flags: c_int) -> c_int;
    __open64_2 c"__open64_2" open_file(; flags: c_int) -> c_int;
    openat c"openat" open_file(folder: c_int; flags: c_int, mode: c_uint) -> c_int;
    openat64 c"openat64" open_file(folder: c_int; flags: c_int, mode: c_uint) -> c_int;
    fopen c"fopen" redirect(; mode: *const c_char) -> *mut c_void;
    fopen64 c"fopen64" redirect(; mode: *const c_char) -> *mut c_void;
    opendir c"opendir" redirect(;) -> *mut c_void;
}

/// The runtime maps host memory privately and then hands it to the driver, untouched. Mapping the
/// device's file there instead lets the simulator share it, with real atomics.
fn share(link: &Link, wanted: &Allocate) -> Result<(), Errno> {
    if wanted.flags & memory::USER_POINTER == 0 || wanted.offset != wanted.address {
        return Ok(());
    }
    let (start, bytes) = (wanted.address as *mut c_void, wanted.bytes as usize);
    // SAFETY: the runtime has just made this mapping, and has given it to nobody.
    unsafe {
        mm::mmap(
            start,
            bytes,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::SHARED | MapFlags::FIXED,
            &link.device,
            wanted.address,
        )?;
        mm::madvise(start, bytes, Advice::LinuxDontFork)
    }
}

/// A real driver lets a debugger through the runtime's inaccessible mapping of the GPU's own memory. A file's
/// mapping has to be shared for that, and writable too.
fn map(link: &Link, arguments: &mut [u8]) -> Result<u32, Errno> {
    let call = MapMemory::read_from_bytes(arguments).map_err(|_| Errno::INVAL)?;
    let mut answer = Mapped { call, hidden_bytes: 0, is_debugged: 0 };
    link.call(MAP_MEMORY, answer.as_mut_bytes())?;
    arguments.copy_from_slice(answer.call.as_bytes());
    if answer.hidden_bytes > 0 {
        let access = if answer.is_debugged == 0 {
            ProtFlags::empty()
        } else {
            ProtFlags::READ | ProtFlags::WRITE
        };
        let (start, bytes) = (call.handle as *mut c_void, answer.hidden_bytes as usize);
        // SAFETY: the runtime has set these addresses aside for this memory.
        unsafe {
            mm::mmap(
                start,
                bytes,
                access,
                MapFlags::SHARED | MapFlags::FIXED,
                &link.device,
                call.handle,
            )?;
            mm::madvise(start, bytes, Advice::LinuxDontFork)?;
            // A core file would otherwise have all of it, touched or not.
            mm::madvise(start, bytes, Advice::LinuxDontDump)?;
        }
    }
    Ok(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    let is_ours = |link: &&Link| {
        // SAFETY: it is only looked at.
        (request >> 8) as u8 == TYPE
            && file >= 0
            && !argument.is_null()
            && link.is_device(unsafe { BorrowedFd::borrow_raw(file) })
    };
    let Some(link) = Link::current().filter(is_ours) else {
        // SAFETY: the arguments are the caller's.
        return unsafe {
            next!(
                c"ioctl" as unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int,
                file,
                request,
                argument
            )
        };
    };
    let (number, bytes) = (request as u32 & 0xff, request as usize >> 16 & 0x3fff);
    // SAFETY: a request states the size of its arguments.
    let arguments = unsafe { std::slice::from_raw_parts_mut(argument, bytes) };
    let wanted = Allocate::read_from_bytes(arguments).ok().filter(|_| number == ALLOCATE_MEMORY);
    let done = match number {
        MAP_MEMORY => map(link, arguments),
        _ => {
            wanted.map_or(Ok(()), |it| share(link, &it)).and_then(|()| link.call(number, arguments))
        }
    };
    done.map_or_else(fail, |result| result as c_int)
}
