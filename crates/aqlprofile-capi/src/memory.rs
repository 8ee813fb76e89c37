//! Buffers that the caller's callbacks provide, and packets that point into them.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use hetscope_aqlprofile::Gpu;

use crate::status::{Failure, Result, Status, given, passed};

pub type Allocate = unsafe extern "C" fn(*mut *mut c_void, u64, u32, *mut c_void) -> Status;
pub type Free = unsafe extern "C" fn(*mut c_void, *mut c_void);
pub type Copy = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void) -> Status;

/// Somewhere to put a result. The caller need not have initialised it.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Who must reach a buffer, and a hint at where it should be.
pub mod wish {
    pub const DEVICE: u32 = 1;
    pub const HOST: u32 = 2;
    pub const IN_HOST_MEMORY: u32 = 1 << 2;
    pub const UNCACHED: u32 = 2 << 2;
    pub const NONCOHERENT: u32 = 4 << 2;
    pub const COMMANDS: u32 = DEVICE | HOST | NONCOHERENT;
}

/// Each run of commands starts at a multiple of this.
pub const ALIGNMENT: usize = 256;

/// An AQL packet. Its header and completion signal are the caller's.
#[repr(C)]
pub struct Packet {
    header: MaybeUninit<u16>,
    format: MaybeUninit<u16>,
    body: MaybeUninit<[u32; 13]>,
    signal: MaybeUninit<u64>,
}

impl Packet {
    pub fn point(&mut self, gpu: &Gpu, address: u64, words: usize) {
        let [first, body @ ..] = gpu.packet(address, words);
        self.format.write((first >> 16) as u16);
        self.body.write(body);
    }
}

/// What the caller wants passed to its callbacks.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct UserData(pub *mut c_void);

// SAFETY: it is only handed back, and the header says that callbacks may come on any thread.
unsafe impl Send for UserData {}
// SAFETY: the same.
unsafe impl Sync for UserData {}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Memory {
    pub allocate: Option<Allocate>,
    pub free: Option<Free>,
    pub copy: Option<Copy>,
    pub data: UserData,
}

pub struct Buffer {
    pub address: u64,
    pub bytes: usize,
    free: Option<Free>,
    data: UserData,
}

impl Buffer {
    pub fn pointer(&self) -> *mut u8 {
        self.address as *mut u8
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(free) = self.free {
            // SAFETY: the matching callback gave this address, and it is freed once.
            unsafe { free(self.pointer().cast(), self.data.0) }
        }
    }
}

impl Memory {
    pub fn allocate(&self, bytes: usize, wish: u32) -> Result<Buffer> {
        let (allocate, mut address) = (given("alloc_cb", self.allocate)?, null_mut());
        // SAFETY: the caller's callback, with what it expects.
        passed("alloc_cb", unsafe { allocate(&mut address, bytes as u64, wish, self.data.0) })?;
        match address.is_null() {
            true => Err(Failure::NoRoom("bytes from alloc_cb", bytes)),
            false => {
                Ok(Buffer { address: address as u64, bytes, free: self.free, data: self.data })
            }
        }
    }

    /// Either end may be on the device. Without a callback, both are the host's.
    ///
    /// # Safety
    /// Both have that many bytes.
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result {
        // SAFETY: as the caller promises.
        unsafe {
            match self.copy {
                Some(copy) => {
                    passed("memcpy_cb", copy(to.cast(), from.cast(), bytes, self.data.0))?
                }
                None => to.copy_from_nonoverlapping(from, bytes),
            }
        }
        Ok(())
    }

    /// Puts each run of commands into one new buffer, and points its packet there.
    pub fn publish<const N: usize>(
        &self,
        gpu: &Gpu,
        runs: [(&[u32], &mut Packet); N],
    ) -> Result<Buffer> {
        let room = |words: &[u32]| size_of_val(words).next_multiple_of(ALIGNMENT);
        let buffer = self.allocate(runs.iter().map(|it| room(it.0)).sum(), wish::COMMANDS)?;
        let mut address = buffer.address;
        for (words, packet) in runs {
            // SAFETY: the buffer has room for all runs.
            unsafe { self.copy(address as *mut u8, words.as_ptr().cast(), size_of_val(words)) }?;
            packet.point(gpu, address, words.len());
            address += room(words) as u64;
        }
        Ok(buffer)
    }

    /// One run, in a buffer of just its size. `wish` includes the host.
    pub fn publish_one(
        &self,
        gpu: &Gpu,
        words: &[u32],
        wish: u32,
        packet: &mut Packet,
    ) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(words), wish)?;
        // SAFETY: it has that size, and the host may write to it.
        unsafe { buffer.pointer().copy_from_nonoverlapping(words.as_ptr().cast(), buffer.bytes) };
        packet.point(gpu, buffer.address, words.len());
        Ok(buffer)
    }
}

/// Lends an empty list of words, whose memory the thread keeps between calls.
pub fn with_words<T>(build: impl FnOnce(&mut Vec<u32>) -> T) -> T {
    thread_local! {
        static WORDS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
    }
    let mut words = WORDS.try_with(Cell::take).unwrap_or_default();
    words.clear();
    let result = build(&mut words);
    let _ = WORDS.try_with(|kept| kept.set(words));
    result
}
