//! The GPU's address space: regions that exist, and within them allocations that a kernel may use.
//!
//! Waves on other threads and the host may race on these bytes, as they may on a GPU. So they are only
//! ever copied through pointers or changed atomically, and no value read from them is trusted.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::{MmapMut, MmapRaw};
use parking_lot::RwLock;

use crate::wave::ones;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    ReadOnly,
    /// A kernel may use all of it.
    Whole,
    /// A kernel may use only the allocations in it.
    Heap,
}

pub struct Region {
    start: u64,
    end: u64,
    /// Where the mapping is and its size, which is zero for a file.
    first: usize,
    mapped: usize,
    backing: Backing,
    pub usage: Usage,
}

enum Backing {
    Mapped(#[expect(dead_code, reason = "it is reached by its address")] MmapRaw),
    /// From this offset on. It is how another process's private memory is reached.
    File(Arc<File>, u64),
}

impl Region {
    /// The mapping must be readable and writable, whatever the usage.
    pub fn new(start: u64, map: MmapRaw, usage: Usage) -> Region {
        let (first, mapped) = (map.as_mut_ptr().expose_provenance(), map.len());
        Region {
            start,
            end: start + mapped as u64,
            first,
            mapped,
            backing: Backing::Mapped(map),
            usage,
        }
    }

    /// Each access is a system call, and atomics are so only among the waves of one dispatch.
    pub fn in_file(range: Range<u64>, file: Arc<File>, offset: u64, usage: Usage) -> Region {
        Region {
            start: range.start,
            end: range.end,
            first: 0,
            mapped: 0,
            backing: Backing::File(file, offset),
            usage,
        }
    }

    #[inline(always)]
    pub(crate) fn is_mapped(&self) -> bool {
        self.mapped > 0
    }

    /// The file and the offset in it, if all the bytes are in the region.
    #[cold]
    fn place(&self, address: u64, bytes: usize) -> Option<(&File, u64)> {
        let Backing::File(file, offset) = &self.backing else { return None };
        (address >= self.start && address.checked_add(bytes as u64)? <= self.end)
            .then(|| (&**file, offset.wrapping_add(address - self.start)))
    }

    pub fn zeroed(start: u64, bytes: usize, usage: Usage) -> io::Result<Region> {
        Ok(Region::new(start, MmapMut::map_anon(bytes.max(1))?.into(), usage))
    }

    #[inline(always)]
    pub fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// Where `bytes` at `address` are, if all are in the region.
    #[inline(always)]
    fn pointer(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start) as usize;
        (offset <= self.mapped.checked_sub(bytes)?)
            .then(|| std::ptr::with_exposed_provenance_mut(self.first + offset))
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.read_mapped(address, bytes).or_else(|| {
            self.place(address, bytes.len())
                .and_then(|(file, offset)| file.read_exact_at(bytes, offset).ok())
        })
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.write_mapped(address, bytes).or_else(|| {
            self.place(address, bytes.len())
                .and_then(|(file, offset)| file.write_all_at(bytes, offset).ok())
        })
    }

    #[inline(always)]
    pub(crate) fn read_mapped(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let from = self.pointer(address, bytes.len())?;
        // SAFETY: they are in the mapping, to which no slice of this thread refers.
        unsafe { from.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }

    #[inline(always)]
    pub(crate) fn write_mapped(&self, address: u64, bytes: &[u8]) -> Option<()> {
        let to = self.pointer(address, bytes.len())?;
        // SAFETY: as for reading.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(())
    }

    /// Changes 4 or 8 aligned bytes atomically, and gives their old value.
    pub fn update(&self, address: u64, bytes: usize, change: impl Fn(u64) -> u64) -> Option<u64> {
        if !self.is_mapped() {
            let mut old = [0; 8];
            self.read(address, old.get_mut(..bytes)?)?;
            let old = u64::from_le_bytes(old);
            return self.write(address, &change(old).to_le_bytes()[..bytes]).map(|()| old);
        }
        let at = self.pointer(address, bytes).filter(|at| at.addr().is_multiple_of(bytes))?;
        let order = Ordering::SeqCst;
        // SAFETY: they are aligned and in the mapping.
        unsafe {
            match bytes {
                4 => AtomicU32::from_ptr(at.cast())
                    .try_update(order, order, |old| Some(change(old.into()) as u32))
                    .ok()
                    .map(u64::from),
                8 => AtomicU64::from_ptr(at.cast())
                    .try_update(order, order, |old| Some(change(old)))
                    .ok(),
                _ => None,
            }
        }
    }

    /// # Safety
    /// Nothing else may touch these bytes while the slice lives.
    #[expect(clippy::mut_from_ref, reason = "the caller owns this part")]
    pub(crate) unsafe fn part(&self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        // SAFETY: they are in the mapping, and the caller's alone.
        Some(unsafe { std::slice::from_raw_parts_mut(self.pointer(address, bytes)?, bytes) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Live,
    Freed,
    /// An address that stands for what only a runtime can give.
    Missing,
}

#[derive(Debug)]
pub struct Allocation {
    /// As a sentence would have it, such as "the buffer `c`".
    pub name: String,
    pub range: Range<u64>,
    pub life: Life,
    /// A bit for each byte, unless all were defined from the start.
    written: Option<Box<[AtomicU64]>>,
}

impl PartialEq for Allocation {
    fn eq(&self, other: &Allocation) -> bool {
        (&self.range, self.life) == (&other.range, other.life)
    }
}

impl Allocation {
    pub fn new(name: String, range: Range<u64>, life: Life) -> Allocation {
        Allocation { name, range, life, written: None }
    }

    /// Checks then report the use of what nothing has written.
    pub fn uninitialised(self) -> Allocation {
        let words = (self.range.end - self.range.start).div_ceil(64);
        Allocation { written: Some((0..words).map(|_| AtomicU64::new(0)).collect()), ..self }
    }

    /// The words and masks of the bits for these bytes.
    fn bits(&self, address: u64, bytes: u64) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let (first, words) =
            (address - self.range.start, self.written.as_deref().unwrap_or_default());
        (first / 64..(first + bytes).div_ceil(64)).map_while(move |word| {
            let below = |end: u64| ones(end.saturating_sub(64 * word).min(64) as u32);
            Some((words.get(word as usize)?, below(first + bytes) & !below(first)))
        })
    }

    pub fn define(&self, address: u64, bytes: u64) {
        for (word, mask) in self.bits(address, bytes) {
            if word.load(Ordering::Relaxed) & mask != mask {
                word.fetch_or(mask, Ordering::Relaxed);
            }
        }
    }

    /// Whether none of these bytes has been written.
    pub(crate) fn is_undefined(&self, address: u64, bytes: u64) -> bool {
        self.written.is_some()
            && self
                .bits(address, bytes)
                .all(|(word, mask)| word.load(Ordering::Relaxed) & mask == 0)
    }
}

#[derive(Default)]
pub struct Memory {
    regions: RwLock<BTreeMap<u64, Arc<Region>>>,
    allocations: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    /// Grows when something goes away.
    generation: AtomicU64,
}

impl Memory {
    /// It takes the place of one that starts there, and must overlap no other.
    pub fn map(&self, region: Region) -> Arc<Region> {
        let region = Arc::new(region);
        if self.regions.write().insert(region.start, region.clone()).is_some() {
            self.generation.fetch_add(1, Ordering::Release);
        }
        region
    }

    pub fn unmap(&self, start: u64) {
        self.regions.write().remove(&start);
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// It takes the place of those that it overlaps.
    pub fn allocate(&self, allocation: Allocation) {
        let (mut all, Range { start, end }) = (self.allocations.write(), allocation.range.clone());
        while let Some((&old, _)) =
            all.range(..end).next_back().filter(|(_, it)| it.range.end > start)
        {
            all.remove(&old);
        }
        all.insert(start, Arc::new(allocation));
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// It is remembered until its addresses are allocated again.
    pub fn free(&self, start: u64) {
        let old = self.allocations.read().get(&start).cloned();
        if let Some(old) = old {
            self.allocate(Allocation::new(old.name.clone(), old.range.clone(), Life::Freed));
        }
    }

    pub fn region(&self, address: u64) -> Option<Arc<Region>> {
        let all = self.regions.read();
        all.range(..=address)
            .next_back()
            .map(|it| it.1)
            .filter(|it| it.range().contains(&address))
            .cloned()
    }

    /// Those that have any of these addresses, in order.
    pub fn regions_in(&self, range: Range<u64>) -> Vec<Arc<Region>> {
        let all = self.regions.read();
        let mut found = Vec::from_iter(
            all.range(..range.end)
                .rev()
                .map(|it| it.1)
                .take_while(|it| it.end > range.start)
                .cloned(),
        );
        found.reverse();
        found
    }

    /// The allocation that holds the address, or else the nearest within `reach`.
    pub fn allocation(&self, address: u64, reach: u64) -> Option<Arc<Allocation>> {
        let all = self.allocations.read();
        let distance = |it: &&Arc<Allocation>| {
            it.range
                .start
                .saturating_sub(address)
                .max(address.saturating_add(1).saturating_sub(it.range.end))
        };
        let neighbours = [all.range(..=address).next_back(), all.range(address..).next()];
        neighbours
            .into_iter()
            .flatten()
            .map(|it| it.1)
            .min_by_key(distance)
            .filter(|it| distance(it) <= reach)
            .cloned()
    }

    /// Gives each region's share of a stretch, until one is missing. Returns how many bytes there were.
    fn walk(
        &self,
        address: u64,
        bytes: usize,
        mut each: impl FnMut(&Region, u64, Range<usize>) -> Option<()>,
    ) -> usize {
        let mut done = 0;
        while let Some(at) = address.checked_add(done as u64).filter(|_| done < bytes)
            && let Some(region) = self.region(at)
            && let end = bytes.min(done + (region.range().end - at) as usize)
            && each(&region, at, done..end).is_some()
        {
            done = end;
        }
        done
    }

    /// Returns how many bytes there were.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        self.walk(address, bytes.len(), |region, at, part| region.read(at, &mut bytes[part]))
    }

    /// As the host does, so also where waves may only read. Returns how many bytes there were.
    pub fn write(&self, address: u64, bytes: &[u8]) -> usize {
        self.walk(address, bytes.len(), |region, at, part| region.write(at, &bytes[part]))
    }

    pub fn get<T: zerocopy::FromBytes + zerocopy::IntoBytes>(&self, address: u64) -> Option<T> {
        let mut value = T::new_zeroed();
        (self.read(address, value.as_mut_bytes()) == size_of::<T>()).then_some(value)
    }
}

/// One thread's way to the memory, which takes no lock for what it has used lately.
pub struct View {
    pub memory: Arc<Memory>,
    generation: u64,
    regions: Vec<Arc<Region>>,
    allocations: Vec<Arc<Allocation>>,
}

/// Finds an entry in a short list, or else fetches it.
#[inline(always)]
fn recall<T>(
    recent: &mut Vec<Arc<T>>,
    is_it: impl Fn(&T) -> bool,
    fetch: impl FnOnce() -> Option<Arc<T>>,
) -> Option<&T> {
    const KEPT: usize = 16;

    let index = recent.iter().position(|it| is_it(it)).or_else(|| {
        recent.truncate(KEPT - 1);
        recent.insert(0, fetch()?);
        Some(0)
    })?;
    Some(&recent[index])
}

impl View {
    pub fn new(memory: Arc<Memory>) -> View {
        View { memory, generation: 0, regions: Vec::new(), allocations: Vec::new() }
    }

    /// Forgets what has gone away.
    pub fn refresh(&mut self) {
        let now = self.memory.generation.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, now) != now {
            self.regions.clear();
            self.allocations.clear();
        }
    }

    #[inline(always)]
    pub fn region(&mut self, address: u64) -> Option<&Region> {
        recall(
            &mut self.regions,
            |it| it.range().contains(&address),
            || self.memory.region(address),
        )
    }

    pub fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        recall(
            &mut self.allocations,
            |it| it.range.contains(&address),
            || self.memory.allocation(address, 0),
        )
    }
}
