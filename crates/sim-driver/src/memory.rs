//! A process's memory as its GPU sees it.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use hetscope_kfd::ioctl::{Allocate, memory as flags};
use hetscope_sim::{Allocation, Life, Memory, Region, Usage};
use memmap2::MmapOptions;
use parking_lot::Mutex;
use rustix::fs::FallocateFlags;
use rustix::io::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Fault;
use crate::topology::GPU_BYTES;

/// In the device's file, above any address. The runtime takes the low word for an offset in the page.
pub const DOORBELLS: u64 = 1 << 47;
pub const DOORBELL_BYTES: usize = 0x2000;
/// A larger allocation counts as written from the start.
const MOST_WATCHED_BYTES: u64 = 1 << 30;

pub struct Space {
    pub gpu: Arc<Memory>,
    device: File,
    host: Arc<File>,
    /// By their addresses, which are also their handles.
    blocks: Mutex<BTreeMap<u64, Allocate>>,
    used: Mutex<u64>,
}

fn is_foreign(block: &Allocate) -> bool {
    block.flags & flags::USER_POINTER != 0 && block.offset != block.address
}

fn is_hidden(block: &Allocate) -> bool {
    block.flags & (flags::VRAM | flags::PUBLIC) == flags::VRAM
}

fn device_bytes(block: &Allocate) -> u64 {
    if block.flags & flags::VRAM != 0 { block.bytes } else { 0 }
}

impl Space {
    pub fn new(device: File, host: File) -> Space {
        Space {
            gpu: Arc::default(),
            device,
            host: host.into(),
            blocks: Mutex::default(),
            used: Mutex::default(),
        }
    }

    pub fn available(&self) -> u64 {
        GPU_BYTES - *self.used.lock()
    }

    pub fn share(
        &self,
        address: u64,
        offset: u64,
        bytes: usize,
        usage: Usage,
    ) -> Result<Region, Errno> {
        let map = MmapOptions::new().offset(offset).len(bytes).map_raw(&self.device);
        Ok(Region::new(address, map.map_err(|_| Errno::NOMEM)?, usage))
    }

    fn region(&self, block: &Allocate, usage: Usage) -> Result<Region, Errno> {
        let offset = if block.flags & flags::DOORBELL != 0 { DOORBELLS } else { block.address };
        match is_foreign(block) {
            true => Ok(Region::in_file(
                block.address..block.address + block.bytes,
                self.host.clone(),
                block.offset,
                usage,
            )),
            false => self.share(block.address, offset, block.bytes as usize, usage),
        }
    }

    pub fn allocate(&self, wanted: &mut Allocate) -> Result<(), Errno> {
        let mut blocks = self.blocks.lock();
        let end = wanted
            .address
            .checked_add(wanted.bytes)
            .filter(|&end| end > wanted.address && end <= DOORBELLS)
            .ok_or(Errno::INVAL)?;
        if blocks
            .range(..end)
            .next_back()
            .is_some_and(|(start, it)| start + it.bytes > wanted.address)
        {
            return Err(Errno::ADDRINUSE);
        }
        if device_bytes(wanted) > self.available() {
            return Err(Errno::NOMEM);
        }
        let usage =
            if wanted.flags & flags::WRITABLE != 0 { Usage::Whole } else { Usage::ReadOnly };
        self.gpu.map(self.region(wanted, usage)?);
        *self.used.lock() += device_bytes(wanted);
        blocks.insert(wanted.address, *wanted);
        (wanted.handle, wanted.offset) = (wanted.address, wanted.address);
        Ok(())
    }

    pub fn free(&self, handle: u64) -> Result<(), Errno> {
        let mut blocks = self.blocks.lock();
        let block = blocks.remove(&handle).ok_or(Errno::INVAL)?;
        self.gpu.unmap(handle);
        self.gpu.free(handle);
        *self.used.lock() -= device_bytes(&block);
        rustix::fs::fallocate(
            &self.device,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            handle,
            block.bytes,
        )
    }

    /// From now on, the checks allow only these bytes of the block that starts there.
    pub fn narrow(&self, address: u64, bytes: u64) -> Result<(), Errno> {
        let blocks = self.blocks.lock();
        let block = blocks.get(&address).filter(|it| bytes <= it.bytes).ok_or(Errno::INVAL)?;

        let name = format!(
            "the {} memory at {address:#x}",
            if block.flags & flags::VRAM != 0 { "device" } else { "host" }
        );
        let allocation = Allocation::new(name, address..address + bytes, Life::Live);
        self.gpu.allocate(if is_hidden(block) && bytes <= MOST_WATCHED_BYTES {
            allocation.uninitialised()
        } else {
            allocation
        });
        self.gpu.map(self.region(block, Usage::Heap)?);
        Ok(())
    }

    /// The size of a block that the host's code cannot reach, or else zero.
    pub fn hidden_bytes(&self, handle: u64) -> u64 {
        self.blocks.lock().get(&handle).filter(|it| is_hidden(it)).map_or(0, |it| it.bytes)
    }

    pub fn host(&self) -> &File {
        &self.host
    }

    /// Whether the process has ended. Otherwise this read fails.
    pub fn is_gone(&self) -> bool {
        matches!(self.host.read_at(&mut [0], 0), Ok(0))
    }

    pub fn host_bytes(&self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        self.host.read_exact_at(bytes, address).map_err(|_| Errno::FAULT)
    }

    pub fn host_value<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T, Errno> {
        let mut value = T::new_zeroed();
        self.host_bytes(address, value.as_mut_bytes()).map(|()| value)
    }

    pub fn tell_host(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.host.write_all_at(bytes, address).map_err(|_| Errno::FAULT)
    }

    /// The rest are the command processor's accesses, which are in order.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let done = self.gpu.read(address, bytes);
        fence(Ordering::Acquire);
        if done == bytes.len() { Ok(()) } else { Err(Fault::Memory(address + done as u64)) }
    }

    pub fn get<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T, Fault> {
        let mut value = T::new_zeroed();
        self.read(address, value.as_mut_bytes()).map(|()| value)
    }

    pub fn put<T: Immutable + IntoBytes + ?Sized>(
        &self,
        address: u64,
        value: &T,
    ) -> Result<(), Fault> {
        fence(Ordering::Release);
        let (done, bytes) =
            (self.gpu.write(address, value.as_bytes()) as u64, size_of_val(value) as u64);
        if let Some(allocation) = self.gpu.allocation(address, 0) {
            allocation.define(address, done);
        }
        if done == bytes { Ok(()) } else { Err(Fault::Memory(address + done)) }
    }

    /// Changes a value of 64 bits atomically, and gives the old one.
    pub fn update(&self, address: u64, change: impl Fn(u64) -> u64) -> Result<u64, Fault> {
        self.gpu
            .region(address)
            .and_then(|it| it.update(address, 8, change))
            .ok_or(Fault::Memory(address))
    }
}
