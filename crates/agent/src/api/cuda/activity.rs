//! Lends CUPTI buffers, and turns the records in them into the queues' activities.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::definition::{ClockPoint, TrackKind};
use hetscope_trace::layout::Api;
use hetscope_trace::role::{Role, pack_block, transfer};
use rustc_hash::FxHashMap;

use super::cupti::{self, Kernel, PeerCopy, Transfer};
use super::state;
use crate::call::peek;
use crate::device::{self, Activity, Names, Points, Tracks, lock};
use crate::{heap, system};

/// Room for some thousand kernels. CUPTI holds a buffer back until all its work has ended.
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Timeline {
    clock: Points,
    names: Names,
    /// Our number for each of CUDA's.
    devices: FxHashMap<u32, u32>,
    tracks: Tracks,
}

#[derive(Default)]
pub struct Missing {
    dropped: AtomicU64,
    untimed: AtomicU64,
}

/// Its times are CUPTI's.
struct Record {
    device: u32,
    stream: u32,
    activity: Activity,
}

/// With no memory CUPTI drops records, and counts them.
pub unsafe extern "C" fn lend_buffer(buffer: &mut *mut u8, bytes: &mut usize, records: &mut usize) {
    *buffer = system::keeping_errno(|| heap::allocate(BUFFER_BYTES));
    (*bytes, *records) = (if buffer.is_null() { 0 } else { BUFFER_BYTES }, 0);
}

pub unsafe extern "C" fn take_buffer(_: usize, _: u32, buffer: *mut u8, _: usize, valid: usize) {
    let state = state();
    let Some(cupti) = state.cupti.get() else { return };
    // SAFETY: the buffer is one that was lent, and CUPTI has filled so much of it.
    system::keeping_errno(|| unsafe {
        let (addresses, now) = (Vec::from_iter(cupti.records(buffer, valid)), cupti.now());
        state.missing.count_dropped(cupti.dropped());
        let mut timeline = lock(&state.timeline);
        timeline.note_time(now);
        let mut records = Vec::from_iter(addresses.into_iter().filter_map(|it| timeline.read(it)));
        // CUPTI promises no order.
        records.sort_by_key(|record| record.activity.start);
        let untimed = records.iter().filter(|record| timeline.add(record).is_none()).count();
        state.missing.untimed.fetch_add(untimed as u64, Relaxed);
        heap::free(buffer);
    });
}

/// By `CUpti_ActivityMemcpyKind`, in which an array is on a device.
fn direction(kind: u8) -> &'static str {
    match kind {
        1 | 3 => transfer::TO_DEVICE,
        2 | 4 => transfer::TO_HOST,
        5..=8 => transfer::ON_DEVICE,
        9 => transfer::ON_HOST,
        10 => transfer::TO_PEER,
        _ => transfer::OTHER,
    }
}

impl Timeline {
    pub fn note_time(&mut self, now: Option<ClockPoint>) {
        now.into_iter().for_each(|point| self.clock.add(point));
    }

    pub fn number_of(&mut self, device: u32) -> u32 {
        *self.devices.entry(device).or_insert_with(|| device::number(device))
    }

    /// # Safety
    /// `address` is that of a record.
    unsafe fn read(&mut self, address: usize) -> Option<Record> {
        // SAFETY: the kind, which comes first, gives the layout.
        unsafe {
            match peek::<u32>(address) {
                cupti::KIND_CONCURRENT_KERNEL => Some(self.kernel(peek(address))),
                cupti::KIND_MEMSET => Some(self.transfer(transfer::FILL, peek(address))),
                cupti::KIND_MEMCPY => {
                    let copy: Transfer = peek(address);
                    Some(self.transfer(direction(copy.direction), copy))
                }
                cupti::KIND_MEMCPY2 => {
                    let PeerCopy { mut common, correlation, .. } = peek(address);
                    common.correlation = correlation;
                    Some(self.transfer(transfer::TO_PEER, common))
                }
                _ => None,
            }
        }
    }

    fn kernel(&mut self, kernel: Kernel) -> Record {
        let Kernel { device, stream, start, end, .. } = kernel;
        // SAFETY: it is null or a string that CUPTI keeps.
        let name = (!kernel.name.is_null()).then(|| unsafe { CStr::from_ptr(kernel.name) });
        let site = self.names.kernel(Api::Cuda, name.unwrap_or(c"(unknown)").to_bytes());
        let launch = state().calls.launch_of(kernel.correlation);
        let ([x, y, z], block) =
            (kernel.grid.map(u64::from), pack_block(kernel.block.map(u64::from)));
        let shared = kernel.shared_bytes.map(u64::from).iter().sum();
        let arguments = [launch, x, y, z, block, kernel.registers.into(), shared];
        Record { device, stream, activity: Activity { site, start, end, arguments } }
    }

    fn transfer(&mut self, name: &str, transfer: Transfer) -> Record {
        let Transfer { device, stream, start, end, bytes, .. } = transfer;
        let site = self.names.site(Api::Cuda, Role::TRANSFER, name.as_bytes());
        let arguments = [state().calls.launch_of(transfer.correlation), bytes, 0, 0, 0, 0, 0];
        Record { device, stream, activity: Activity { site, start, end, arguments } }
    }

    /// `None` if it has no times.
    fn add(&mut self, record: &Record) -> Option<()> {
        let &Record { device, stream, activity } = record;
        if activity.start == 0 || activity.end < activity.start {
            return None;
        }
        let (start, end) = (self.clock.ticks(activity.start)?, self.clock.ticks(activity.end)?);
        let kind = TrackKind::Queue { device: self.number_of(device), queue: stream.into() };
        self.tracks.add(kind, &Activity { start, end, ..activity }, || format!("stream {stream}"));
        Some(())
    }
}

impl Missing {
    pub fn count_dropped(&self, count: u64) {
        self.dropped.fetch_add(count, Relaxed);
    }

    pub fn tell(&self) {
        let reasons = [
            (&self.dropped, "CUPTI had no room for them"),
            (&self.untimed, "they had not ended when recording did, or CUPTI could not time them"),
        ];
        for (count, reason) in reasons {
            if let count @ 1.. = count.load(Relaxed) {
                device::notice(format_args!(
                    "{count} CUDA kernels or transfers are missing: {reason}"
                ));
            }
        }
    }
}
