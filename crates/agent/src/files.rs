//! A process's two files: the mapped ring, and the log that takes full chunks.

use std::ffi::{CStr, c_void};
use std::fmt::Write;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64};

use hetscope_trace::chunk::{ChunkHeader, Contents, Preamble};
use hetscope_trace::layout::{
    LOG_EXTENSION, OVERFLOW, OVERFLOW_WORDS, RING_EXTENSION, SIZE_CAP_ERROR, host_label,
};
use hetscope_trace::ring::{HEADER_BYTES, SLOT_BYTES, STATUS_BYTES, Status};
use rustix::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd};
use rustix::fs::{FallocateFlags, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, IoSlice};
use rustix::mm::{Advice, MapFlags};
use rustix::process::Resource;
use zerocopy::IntoBytes;

use crate::system::{self, READ_WRITE, Text};
use crate::{config, node};

/// The descriptor that the agent keeps: the log's, far above the numbers that programs get.
/// It lets recording go on when all others are taken or the program has given up its rights.
/// Unlike the rest of a process's state, this is inherited, so that a forked child can close it.
static KEPT: Kept = Kept::none();
/// The ring's, only in a process that gives up its rights.
static KEPT_RING: Kept = Kept::none();

struct Kept {
    fd: AtomicI32,
    /// Device and inode.
    file: [AtomicU64; 2],
}

impl Kept {
    const fn none() -> Kept {
        Kept { fd: AtomicI32::new(-1), file: [const { AtomicU64::new(0) }; 2] }
    }

    fn keep(&self, file: &OwnedFd) -> Result<(), Errno> {
        // The first numbers that `select` cannot take, or the last two that are allowed.
        let limit = rustix::process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let lowest = limit.saturating_sub(2).min(libc::FD_SETSIZE as u64) as i32;
        let high = rustix::io::fcntl_dupfd_cloexec(file, lowest)?;
        let about = rustix::fs::fstat(&high)?;
        self.file[0].store(about.st_dev, Relaxed);
        self.file[1].store(about.st_ino, Relaxed);
        self.fd.store(high.into_raw_fd(), Relaxed);
        Ok(())
    }

    /// The descriptor, unless the program has closed it or put its own file there.
    fn get(&self) -> Option<BorrowedFd<'static>> {
        let fd = Some(self.fd.load(Relaxed)).filter(|&fd| fd >= 0)?;
        // SAFETY: nothing but `fstat` uses it before it is known to be ours.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        let about = rustix::fs::fstat(fd).ok()?;
        ([about.st_dev, about.st_ino] == self.file.each_ref().map(|n| n.load(Relaxed)))
            .then_some(fd)
    }
}

pub fn close_inherited() {
    for kept in [&KEPT, &KEPT_RING] {
        if kept.get().is_some() {
            // SAFETY: it is ours.
            unsafe { rustix::io::close(kept.fd.load(Relaxed)) };
        }
        kept.fd.store(-1, Relaxed);
    }
}

pub fn open(path: &CStr, flags: OFlags) -> Result<OwnedFd, Errno> {
    rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
}

/// Writing past `ulimit -f` would raise `SIGXFSZ` in the program.
pub fn check_size_limit(end: u64) -> Result<(), Errno> {
    match rustix::process::getrlimit(Resource::Fsize).current {
        Some(limit) if end > limit => Err(Errno::FBIG),
        _ => Ok(()),
    }
}

pub fn write_all(fd: BorrowedFd, mut parts: [&[u8]; 2], mut offset: u64) -> Result<(), Errno> {
    check_size_limit(offset + (parts[0].len() + parts[1].len()) as u64)?;
    while parts.iter().any(|part| !part.is_empty()) {
        let mut written = match rustix::io::pwritev(fd, &parts.map(IoSlice::new), offset)? {
            0 => return Err(Errno::NOSPC),
            written => written,
        };
        offset += written as u64;
        for part in &mut parts {
            let taken = written.min(part.len());
            (*part, written) = (&part[taken..], written - taken);
        }
    }
    Ok(())
}

/// Gives a range real blocks, since a store to a mapped hole on a full disk raises `SIGBUS`.
fn allocate(fd: BorrowedFd, offset: u64, bytes: usize) -> Result<(), Errno> {
    static ZEROS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];

    check_size_limit(offset + bytes as u64)?;
    match rustix::fs::fallocate(fd, FallocateFlags::empty(), offset, bytes as u64) {
        Err(Errno::OPNOTSUPP) => {
            // SAFETY: nothing writes to it. It is atomic only so that it takes no room on disk.
            let zeros = unsafe { &*ZEROS.as_ptr().cast::<[u8; 8192]>() };
            let mut offsets = (offset..offset + bytes as u64).step_by(zeros.len());
            offsets.try_for_each(|at| write_all(fd, [zeros, &[]], at))
        }
        result => result,
    }
}

/// # Safety
/// `address` is null, or the start of `bytes` bytes that are ours to replace.
unsafe fn map(
    fd: BorrowedFd,
    address: *mut c_void,
    offset: u64,
    bytes: usize,
) -> Result<*mut c_void, Errno> {
    allocate(fd, offset, bytes)?;
    let place = if address.is_null() { MapFlags::empty() } else { MapFlags::FIXED };
    // SAFETY: up to the caller. A forked child must not share the mapping, nor the file's lock,
    // and a thread that makes few calls should not pay for reading ahead.
    unsafe {
        let mapped =
            rustix::mm::mmap(address, bytes, READ_WRITE, MapFlags::SHARED | place, fd, offset)?;
        let _ = rustix::mm::madvise(mapped, bytes, Advice::LinuxDontFork);
        let _ = rustix::mm::madvise(mapped, bytes, Advice::Random);
        Ok(mapped)
    }
}

/// Valid when zeroed. Every method needs signals blocked.
pub struct Files {
    log_path: Text,
    ring_path: Text,
    /// Where a ring on another host's local disk belongs in the trace.
    copy_path: Text,
    header: *mut c_void,
}

/// Sets `path` to `PREFIX-HOST` and the rest.
pub fn name(path: &mut Text, prefix: &[u8], rest: std::fmt::Arguments) -> Result<(), Errno> {
    path.set(&[prefix, b"-"]);
    let host = rustix::system::uname();
    let named =
        host_label(host.nodename().to_bytes()).try_for_each(|letter| path.write_char(letter));
    named.and_then(|()| path.write_fmt(rest)).map_err(|_| Errno::NAMETOOLONG)
}

impl Files {
    pub fn create(&mut self, pid: u32, nonce: u64) -> Result<(), Errno> {
        let name = |path: &mut Text, prefix: &[u8], extension: &str| {
            name(path, prefix, format_args!("-{pid}-{nonce:016x}.{extension}"))
        };
        let (config, is_remote) = (config::get(), node::is_remote());
        name(&mut self.log_path, config.prefix(), LOG_EXTENSION)?;
        self.create_log()?;
        let has_recorder = !is_remote || node::can_have_recorder();
        name(&mut self.ring_path, config.ring_prefix(), RING_EXTENSION)?;
        let mut created = if has_recorder { self.create_ring() } else { Err(Errno::NOENT) };
        // A ring is node-local only if that folder works, and a recorder will copy it from there.
        if created.is_err() && (config.ring_prefix() != config.prefix() || !has_recorder) {
            name(&mut self.ring_path, config.prefix(), RING_EXTENSION)?;
            created = self.create_ring();
        } else if is_remote && config.ring_prefix() != config.prefix() {
            name(&mut self.copy_path, config.prefix(), RING_EXTENSION)?;
        }
        if created.is_err() {
            close_inherited();
            let _ = rustix::fs::unlink(self.log_path.c_str());
        } else if is_remote && has_recorder {
            node::ensure_recorder();
        }
        created
    }

    /// Whether [`Files::save_ring`] is wanted at the process's end.
    pub fn has_remote_ring(&self) -> bool {
        !self.copy_path.bytes().is_empty()
    }

    pub fn save_ring(&self) {
        node::save_ring(self.ring_path.c_str(), self.copy_path.c_str());
    }

    fn create_log(&self) -> Result<(), Errno> {
        let path = self.log_path.c_str();
        let create = || {
            let log = open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
            write_all(log.as_fd(), [Preamble::current().as_bytes(), &[]], 0)
        };
        system::with_own_descriptors(create).inspect_err(|_| _ = rustix::fs::unlink(path))?;
        close_inherited();
        let _ = open(path, OFlags::WRONLY).and_then(|log| KEPT.keep(&log));
        Ok(())
    }

    fn create_ring(&mut self) -> Result<(), Errno> {
        let path = self.ring_path.c_str();
        let create = || {
            // A node-local ring is in a folder that all users share.
            let is_local = !path.to_bytes().starts_with(config::get().prefix());
            let mode = Mode::from_raw_mode(if is_local { 0o600 } else { 0o666 });
            let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let ring = rustix::fs::open(path, flags, mode)?;
            // The mapping keeps the lock, which tells readers that this process is alive.
            let _ = rustix::fs::flock(&ring, FlockOperation::LockExclusive);
            // SAFETY: the kernel picks the address.
            unsafe { map(ring.as_fd(), std::ptr::null_mut(), 0, HEADER_BYTES) }
        };
        self.header =
            system::with_own_descriptors(create).inspect_err(|_| _ = rustix::fs::unlink(path))?;
        self.status().log_end.store(Preamble::BYTES as u64, Release);
        // SAFETY: the mapping starts with a `Status`, which nothing borrows yet.
        unsafe { (&raw mut (*self.header.cast::<Status>()).preamble).write(Preamble::current()) };
        Ok(())
    }

    /// Only once `create` has succeeded.
    pub fn status(&self) -> &Status {
        // SAFETY: the header is mapped for good, and any bytes are a valid `Status`.
        unsafe { &*self.header.cast() }
    }

    /// The start of the header's room for definitions.
    pub fn definitions(&self) -> *mut u8 {
        self.header.cast::<u8>().wrapping_add(STATUS_BYTES)
    }

    /// # Safety
    /// `address` starts a slot's worth of memory that is ours to replace.
    pub unsafe fn map_slot(&self, index: usize, address: *mut c_void) -> Result<(), Errno> {
        let offset = (HEADER_BYTES + index * SLOT_BYTES) as u64;
        // SAFETY: up to the caller.
        let map_from =
            |ring: BorrowedFd| unsafe { map(ring, address, offset, SLOT_BYTES) }.map(drop);
        let by_path = || map_from(open(self.ring_path.c_str(), OFlags::RDWR)?.as_fd());
        system::with_own_descriptors(by_path)
            .or_else(|error| map_from(KEPT_RING.get().ok_or(error)?))
    }

    /// Lets threads get slots when the ring can no longer be opened.
    pub fn keep_ring(&self) {
        if KEPT_RING.get().is_none() {
            let _ =
                open(self.ring_path.c_str(), OFlags::RDWR).and_then(|ring| KEPT_RING.keep(&ring));
        }
    }

    /// Counts `bytes` against the trace's cap. Hosts do not see each other's counts, so each rank
    /// also keeps to its even share.
    pub fn check_cap(&self, cap: u64, ranks: u32, bytes: usize) -> Result<(), Errno> {
        let own = self.status().log_end.load(Relaxed) + bytes as u64;
        let has_room = |[.., written]: &Overflow| {
            written.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= cap
        };
        match own <= cap / u64::from(ranks.max(1)) && mapped_overflow().is_none_or(has_room) {
            true => Ok(()),
            false => Err(Errno::from_raw_os_error(SIZE_CAP_ERROR)),
        }
    }

    /// Any thread may append at any time.
    pub fn append(&self, contents: Contents, payload: &[u8]) -> Result<(), Errno> {
        let header = ChunkHeader::new(contents, payload);
        let status = self.status();
        status.unwritten_chunks.fetch_add(1, Relaxed);
        let offset = status.log_end.fetch_add((ChunkHeader::BYTES + payload.len()) as u64, Release);
        let write = |fd: BorrowedFd| write_all(fd, [header.as_bytes(), payload], offset);
        match KEPT.get().map(write) {
            None | Some(Err(Errno::BADF)) => system::with_own_descriptors(|| {
                write(open(self.log_path.c_str(), OFlags::WRONLY)?.as_fd())
            }),
            Some(result) => result,
        }?;
        status.unwritten_chunks.fetch_sub(1, Release);
        Ok(())
    }
}

type Overflow = [AtomicU64; OVERFLOW_WORDS];

/// A forked child inherits the mapping, and may have no right to make its own.
static MAPPED: AtomicPtr<Overflow> = AtomicPtr::new(std::ptr::null_mut());

fn mapped_overflow() -> Option<&'static Overflow> {
    // SAFETY: it is null or a mapping that stays for good.
    unsafe { MAPPED.load(Relaxed).as_ref() }
}

/// Maps the words that the trace's processes share.
pub fn map_overflow(path: &mut Text) -> Result<&'static Overflow, Errno> {
    const BYTES: usize = size_of::<Overflow>();

    if let Some(words) = mapped_overflow() {
        return Ok(words);
    }
    path.set(&[config::get().folder(), OVERFLOW.as_bytes()]);
    system::with_own_descriptors(|| {
        let file = open(path.c_str(), OFlags::RDWR)?;
        if rustix::fs::fstat(&file)?.st_size < BYTES as i64 {
            return Err(Errno::INVAL);
        }
        // SAFETY: the kernel picks the address, and the mapping stays for good.
        unsafe {
            let null = std::ptr::null_mut();
            let words =
                rustix::mm::mmap(null, BYTES, READ_WRITE, MapFlags::SHARED, file, 0)?.cast();
            MAPPED.store(words, Relaxed);
            Ok(&*words)
        }
    })
}

/// Appends a few bytes to a file of the trace that all processes share, if the recorder made it.
pub fn append_to_shared(name: &str, bytes: &[u8]) {
    let _ = system::with_own_descriptors(|| {
        let mut path = Text::EMPTY;
        path.set(&[config::get().folder(), name.as_bytes()]);
        let file = open(path.c_str(), OFlags::WRONLY | OFlags::APPEND)?;
        // Leave room for others who append at the same moment.
        check_size_limit(rustix::fs::fstat(&file)?.st_size as u64 + (16 << 10))?;
        rustix::io::write(file, bytes)
    });
}
