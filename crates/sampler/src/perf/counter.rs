//! One perf event on one thread and one CPU.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::bindings::*;
use perf_event_open_sys::ioctls;

use crate::Event;

/// The calling thread, as a target.
pub const THIS_THREAD: u32 = 0;

pub struct Counter(pub File);

/// An event that is switched off, with the clock that all of a ring's events must share.
pub fn settings(event: Event, has_kernel: bool) -> perf_event_attr {
    let mut attr = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        type_: event.kind,
        config: event.config,
        clockid: libc::CLOCK_MONOTONIC_RAW,
        read_format: PERF_FORMAT_TOTAL_TIME_RUNNING.into(),
        ..Default::default()
    };
    attr.set_use_clockid(1);
    attr.set_disabled(1);
    attr.set_exclude_kernel((!has_kernel).into());
    attr.set_exclude_hv(1);
    attr
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Counter {
    /// With no `cpu`, on any.
    pub fn open(mut attr: perf_event_attr, tid: u32, cpu: Option<usize>) -> io::Result<Counter> {
        if let (PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE, Some(cpu)) = (attr.type_, cpu) {
            attr.config |= small_core_unit(cpu).unwrap_or(0) << PERF_PMU_TYPE_SHIFT;
        }
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `attr` states its own size, and the new descriptor has no other owner.
        unsafe {
            let fd = perf_event_open_sys::perf_event_open(&mut attr, tid as i32, cpu, -1, flags);
            Ok(Counter(File::from_raw_fd(checked(fd)?)))
        }
    }

    /// Sends its records to another counter's ring, and returns the id that they carry.
    pub fn write_to(&self, owner: &Counter) -> io::Result<u64> {
        let (fd, mut id) = (self.0.as_raw_fd(), 0);
        // SAFETY: both are perf events, and `id` has room for the answer.
        unsafe {
            checked(ioctls::SET_OUTPUT(fd, owner.0.as_raw_fd()))?;
            checked(ioctls::ID(fd, &mut id))?;
        }
        Ok(id)
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: it is a perf event.
        checked(unsafe { ioctls::ENABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// The count and the time spent counting, with those of the threads that inherited it.
    pub fn totals(&self) -> io::Result<[u64; 2]> {
        let mut words = [[0; 8]; 2];
        (&self.0).read_exact(words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }
}

/// The CPUs in a file of sysfs such as `0-3,8`.
pub fn cpus_in(path: &str) -> Vec<usize> {
    let list = fs::read_to_string(path).unwrap_or_default();
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().collect()
}

/// Where a processor has two kinds of cores, an event on a small one must name that one's counters.
fn small_core_unit(cpu: usize) -> Option<u64> {
    const FOLDER: &str = "/sys/bus/event_source/devices/cpu_atom";
    cpus_in(&format!("{FOLDER}/cpus")).contains(&cpu).then_some(())?;
    fs::read_to_string(format!("{FOLDER}/type")).ok()?.trim().parse().ok()
}
