//! Command buffers, and the timestamps that are written into them.
//!
//! A buffer resets and writes queries of its own, so it can be submitted any number of times with nothing added.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use hetscope_trace::role::Stretch;
use rustc_hash::FxHashMap;

use super::layer::{Device, device_of};
use super::{creates, destroys, has_succeeded, status};
use crate::api::graphics::call::{Call, slice};
use crate::api::graphics::capture::{self, Shader};
use crate::api::graphics::frames::{self, Counts};
use crate::api::graphics::state;
use crate::api::graphics::work::{self, Spans};
use crate::device::lock;

/// How many queries a page has. A pass starts with at least half as many left, since none can be reset inside one.
pub fn page_size() -> u32 {
    if work::times_draws() { 8192 } else { 128 }
}

/// What a buffer does when it is submitted.
#[derive(Default)]
pub struct Recorded {
    pub counts: Counts,
    pub spans: Spans,
    pub pages: Vec<vk::QueryPool>,
    pub stamps: u32,
    pub valid_bits: u32,
    pub may_run_twice: bool,
    pub awaits_events: bool,
    /// If it has passes: whether the first resumes one, and whether the last is suspended.
    pub passes: Option<[bool; 2]>,
    /// The frame in which it was begun.
    pub frame: u64,
    /// While a capture is to come.
    pub commands: Vec<String>,
    pub shaders: Vec<Shader>,
}

#[derive(Default)]
pub struct Buffer {
    handle: u64,
    pub device: Option<Arc<Device>>,
    pool: u64,
    /// Of its timestamps, or 0 if it can have none.
    valid_bits: u32,

    pub open: Recorded,
    pub recorded: Arc<Recorded>,
    /// Whether work has been added since the last stamp.
    pub has_work: bool,
    pub is_in_pass: bool,
    /// Set in those parts of a pass in which no timestamp is allowed.
    pub is_barred: bool,

    pub keeps_text: bool,
}

/// A device's.
#[derive(Default)]
pub struct Pools {
    valid_bits: FxHashMap<u64, u32>,
    pages: Vec<vk::QueryPool>,
    spare: Vec<vk::QueryPool>,
}

type Shared = &'static Mutex<Buffer>;

/// None is ever freed, so a thread may remember one, and only has to check its handle.
#[derive(Default)]
struct Buffers {
    live: FxHashMap<u64, Shared>,
    spare: Vec<Shared>,
}

static BUFFERS: Mutex<Option<Buffers>> = Mutex::new(None);

thread_local! {
    static LAST: Cell<Option<Shared>> = const { Cell::new(None) };
}

#[inline]
pub fn with<T>(handle: u64, work: impl FnOnce(&mut Buffer) -> T) -> Option<T> {
    if let Some(mut last) = LAST.get().map(lock).filter(|it| it.handle == handle) {
        return Some(work(&mut last));
    }
    LAST.set(lock(&BUFFERS).as_ref()?.live.get(&handle).copied());
    Some(work(&mut lock(LAST.get()?)))
}

impl Buffer {
    /// Makes sure of so many more queries. It is outside of any pass.
    pub fn reserve(&mut self, count: u32) -> Option<()> {
        let device = self.device.as_ref().filter(|_| self.valid_bits > 0)?;
        if self.open.stamps + count > self.open.pages.len() as u32 * page_size() {
            let (mut pools, info) = (
                lock(&device.pools),
                vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP),
            );
            // SAFETY: the buffer is being recorded, by this thread.
            unsafe {
                let spare = pools.spare.pop();
                let page = spare.or_else(|| {
                    device
                        .next
                        .create_query_pool(&info.query_count(page_size()), None)
                        .ok()
                        .inspect(|&it| pools.pages.push(it))
                })?;
                device.next.cmd_reset_query_pool(
                    vk::CommandBuffer::from_raw(self.handle),
                    page,
                    0,
                    page_size(),
                );
                self.open.pages.push(page);
            }
        }
        Some(())
    }

    /// The number of a timestamp after all work so far. With no work since the last, it is that one.
    pub fn stamp(&mut self) -> Option<u32> {
        let next = self.open.stamps;
        if self.valid_bits == 0 || self.is_barred || (next > 0 && !self.has_work) {
            return next.checked_sub(1).filter(|_| !self.is_barred);
        }
        if !self.is_in_pass {
            self.reserve(1)?;
        }
        let Some(&page) = self.open.pages.get((next / page_size()) as usize) else {
            state().missing.stamps.fetch_add(1, Relaxed);
            return None;
        };
        let (handle, stage) =
            (vk::CommandBuffer::from_raw(self.handle), vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the buffer is being recorded, by this thread, and has reset the query.
        unsafe {
            self.device.as_ref()?.next.cmd_write_timestamp(handle, stage, page, next % page_size())
        };

        (self.open.stamps, self.has_work) = (next + 1, false);
        Some(next)
    }

    /// Before a command that keeps the GPU busy.
    #[inline]
    pub fn add_work(&mut self) {
        if self.open.stamps == 0 && !self.is_in_pass {
            self.stamp();
        }
        self.has_work = true;
    }

    /// The program knows that it is not running.
    fn clear(&mut self) {
        if let Some(device) = &self.device {
            let pages = [
                std::mem::take(&mut self.open).pages,
                std::mem::take(&mut self.recorded).pages.clone(),
            ]
            .concat();
            if !pages.is_empty() {
                lock(&device.queues).settle_buffer(device, self.handle);
                lock(&device.pools).spare.extend(pages);
            }
        }
        (self.has_work, self.is_in_pass, self.is_barred) = (false, false, false);
    }
}

fn forget(handles: &[u64]) {
    for handle in handles {
        let Some(shared) = lock(&BUFFERS).as_mut().and_then(|it| it.live.remove(handle)) else {
            continue;
        };
        std::mem::take(&mut *lock(shared)).clear();
        lock(&BUFFERS).get_or_insert_default().spare.push(shared);
    }
}

fn forget_pools(device: &Arc<Device>, is_meant: impl Fn(u64) -> bool) {
    let all = Vec::from_iter(lock(&BUFFERS).iter().flat_map(|it| it.live.values().copied()));
    let own = all.into_iter().map(lock).filter(|it| {
        is_meant(it.pool) && it.device.as_ref().is_some_and(|it| Arc::ptr_eq(it, device))
    });
    forget(&Vec::from_iter(own.map(|it| it.handle)));
}

pub fn destroy_all(device: &Arc<Device>) {
    forget_pools(device, |_| true);
    // SAFETY: the device is about to be destroyed, so all its work has ended.
    lock(&device.pools)
        .pages
        .drain(..)
        .for_each(|it| unsafe { device.next.destroy_query_pool(it, None) });
}

pub unsafe fn creates_pool(call: &mut Call) {
    // SAFETY: as for all shapes.
    let info: &vk::CommandPoolCreateInfo = unsafe {
        creates(call);
        call.at(1)
    };
    let Some(device) = device_of(call).filter(|_| has_succeeded(call)) else { return };
    // A queue that only copies cannot reset queries.
    let family = device.families.get(info.queue_family_index as usize).filter(|it| {
        it.queue_flags.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
            && !info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED)
    });
    // SAFETY: the call has made it.
    lock(&device.pools)
        .valid_bits
        .insert(unsafe { *call.at(3) }, family.map_or(0, |it| it.timestamp_valid_bits));
}

pub unsafe fn destroys_pool(call: &mut Call) {
    if let (pool, Some(device)) = (call.word(1), device_of(call)) {
        forget_pools(&device, |it| it == pool);
        lock(&device.pools).valid_bits.remove(&pool);
    }
    // SAFETY: as for all shapes.
    unsafe { destroys(call) }
}

pub unsafe fn allocates(call: &mut Call) {
    // SAFETY: as for all shapes.
    let info: &vk::CommandBufferAllocateInfo = unsafe {
        status(call);
        call.at(1)
    };
    let Some(device) = device_of(call).filter(|_| has_succeeded(call)) else { return };
    let (pool, is_primary) =
        (info.command_pool.as_raw(), info.level == vk::CommandBufferLevel::PRIMARY);
    let valid_bits =
        lock(&device.pools).valid_bits.get(&pool).copied().filter(|_| is_primary).unwrap_or(0);
    // SAFETY: the call has filled the list.
    for &handle in unsafe { slice(call.word(2) as *const u64, info.command_buffer_count) } {
        let spare = lock(&BUFFERS).get_or_insert_default().spare.pop();
        let shared = spare.unwrap_or_else(|| Box::leak(Box::default()));
        *lock(shared) =
            Buffer { handle, device: Some(device.clone()), pool, valid_bits, ..Buffer::default() };
        lock(&BUFFERS).get_or_insert_default().live.insert(handle, shared);
    }
}

pub unsafe fn frees(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        forget(call.list(2));
        call.make()
    }
}

pub unsafe fn begins(call: &mut Call) {
    // SAFETY: as for all shapes.
    let flags = unsafe { call.at::<vk::CommandBufferBeginInfo>(1).flags };
    with(call.word(0), |buffer| {
        // Describing commands is slow, and those of a buffer that is recorded all the time will be gone by the capture.
        let is_passing = flags.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)
            || (1..).contains(&buffer.recorded.frame)
                && frames::current() - buffer.recorded.frame <= capture::NEAR_FRAMES;
        buffer.keeps_text = if is_passing { capture::is_near() } else { capture::is_ahead() };
        buffer.clear();
        buffer.open.spans.open(call, Stretch::BUFFER, b"command buffer", Some(0));
        (buffer.open.frame, buffer.open.valid_bits) = (frames::current(), buffer.valid_bits);
        buffer.open.may_run_twice = flags.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
    });
    // SAFETY: as above.
    unsafe { status(call) }
}

pub unsafe fn ends(call: &mut Call) {
    with(call.word(0), |buffer| {
        if let Some(last) = buffer.open.stamps.checked_sub(1) {
            let stamp = buffer.stamp().unwrap_or(last);
            buffer.open.spans.close_all(Some(stamp));
        }
        buffer.recorded = std::mem::take(&mut buffer.open).into();
    });
    // SAFETY: as for all shapes.
    unsafe { status(call) }
}
