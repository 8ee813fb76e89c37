//! The buffer through which the kernel hands over one CPU's records.

use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::counter::{self, Counter, THIS_THREAD};
use super::record::HEADER_BYTES;
use crate::Event;

pub struct Ring {
    pub cpu: usize,
    /// An event that counts nothing. A sampled thread's own would hang up when that ends.
    pub owner: Counter,
    mapping: MmapRaw,
    size: usize,
    tail: u64,
    /// For a record that goes round the end.
    joined: Vec<u8>,
}

impl Ring {
    pub fn owner(cpu: usize, size: usize) -> io::Result<Counter> {
        let mut attr = counter::settings(Event::NOTHING, false);
        attr.set_watermark(1);
        attr.wakeup_watermark = size as u32 / 4;
        Counter::open(attr, THIS_THREAD, Some(cpu))
    }

    /// `size` is a power of two, and at least a page.
    pub fn map(owner: Counter, cpu: usize, size: usize) -> io::Result<Ring> {
        let mapping =
            MmapOptions::new().len(rustix::param::page_size() + size).map_raw(&owner.0)?;
        Ok(Ring { cpu, owner, mapping, size, tail: 0, joined: Vec::new() })
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the first page holds these words, which the kernel also uses atomically.
        unsafe { AtomicU64::from_ptr(self.mapping.as_mut_ptr().add(offset).cast()) }
    }

    /// The oldest record. It stays until [`Ring::release`].
    pub fn first(&mut self) -> Option<&[u8]> {
        let head =
            self.control(offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire);
        let unread = (head.wrapping_sub(self.tail) as usize).min(self.size);
        let start = self.tail as usize % self.size;
        let before_end = unread.min(self.size - start);
        // SAFETY: both parts are within the mapping, and the kernel leaves unread records alone.
        let (front, back) = unsafe {
            let data = self.mapping.as_ptr().add(self.mapping.len() - self.size);
            let part = |offset, length| std::slice::from_raw_parts(data.add(offset), length);
            (part(start, before_end), part(0, unread - before_end))
        };
        let &[.., low, high] = front.first_chunk::<HEADER_BYTES>()?;
        // Past a header that makes no sense, nothing can be told apart.
        let size = Some(usize::from(u16::from_ne_bytes([low, high])));
        let size = size.filter(|size| (HEADER_BYTES..=unread).contains(size)).unwrap_or(unread);
        front.get(..size).or_else(|| {
            self.joined.clear();
            self.joined.extend_from_slice(front);
            self.joined.extend_from_slice(&back[..size - front.len()]);
            Some(&self.joined)
        })
    }

    pub fn release(&mut self, bytes: usize) {
        self.tail = self.tail.wrapping_add(bytes as u64);
        self.control(offset_of!(perf_event_mmap_page, data_tail))
            .store(self.tail, Ordering::Release);
    }
}
