//! Works out what this machine allows of a request: which events, and how large rings.

use std::io;

use hetscope_trace::definition::TrackId;
use perf_event_open_sys::bindings::perf_event_attr;

use super::counter::{self, Counter, THIS_THREAD};
use super::record::SAMPLE_FIELDS;
use super::ring::Ring;
use crate::arch::PERF_REGISTER_MASK;
use crate::collector::Collector;
use crate::{Abilities, Event, Request, SampleError, Scope, procfs};

/// A record has at most 64 KiB.
const MAX_STACK_BYTES: usize = 63 << 10;
const MIN_STACK_BYTES: usize = 8 << 10;
/// Any user may lock this much for each CPU.
const USUAL_RING_BYTES: usize = 512 << 10;
const MIN_RING_BYTES: usize = 32 << 10;
/// For all rings of a sampler together.
const HOST_BYTES: usize = 256 << 20;
const RANK_BYTES: usize = 4 << 20;
const MAX_RING_BYTES: usize = 16 << 20;
/// A ring should outlast a reader that is late by a part of a second.
const RING_SECONDS_DIVISOR: usize = 8;

pub struct Plan {
    pub has_kernel: bool,
    /// The clock comes first.
    pub sampled: Vec<(TrackId, perf_event_attr)>,
    /// The tracks of faults, switches and other events of the kernel's making.
    pub kernels_own: Vec<TrackId>,
    /// The tracks of events that are counted from the kernel's records of switches.
    pub switches: Option<TrackId>,
    pub migrations: Option<TrackId>,
}

fn try_event(event: Event, has_kernel: bool) -> io::Result<Counter> {
    Counter::open(counter::settings(event, has_kernel), THIS_THREAD, None)
}

pub fn probe() -> Result<Abilities, SampleError> {
    let has_kernel = try_event(Event::CLOCK, true).is_ok();
    let attr = sampling(Event::CLOCK, has_kernel, 1, MIN_STACK_BYTES);
    Counter::open(attr, THIS_THREAD, None).map_err(SampleError::of_event)?;
    Ok(Abilities { has_kernel, has_hardware_events: try_event(Event::CYCLES, false).is_ok() })
}

fn sampling(event: Event, has_kernel: bool, rate_hz: u32, stack_bytes: usize) -> perf_event_attr {
    let mut attr = counter::settings(event, has_kernel);
    attr.sample_type = SAMPLE_FIELDS.into();
    attr.sample_regs_user = PERF_REGISTER_MASK;
    attr.sample_stack_user = stack_bytes as u32;
    attr.set_sample_id_all(1);
    if event == Event::CLOCK {
        attr.sample_period = 1_000_000_000 / u64::from(rate_hz);
    } else {
        let most = procfs::kernel_setting("perf_event_max_sample_rate").unwrap_or(i32::MAX);
        attr.set_freq(1);
        attr.sample_freq = rate_hz.min(most as u32).into();
    }
    attr
}

/// One for each CPU, and their size.
pub fn rings(request: &Request, scope: Scope) -> Result<(Vec<Ring>, usize), SampleError> {
    let mut cpus = counter::cpus_in("/sys/devices/system/cpu/online");
    if let Ok(allowed) = rustix::thread::sched_getaffinity(None)
        && (scope == Scope::Rank || cpus.is_empty())
    {
        cpus = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    }
    let samples = request.rate_hz as usize * (1 + request.events.len()) / RING_SECONDS_DIVISOR;
    let wanted = (samples * MAX_STACK_BYTES).clamp(USUAL_RING_BYTES, MAX_RING_BYTES);
    let share = if scope == Scope::Rank { RANK_BYTES } else { HOST_BYTES } / cpus.len().max(1);
    let mut size = wanted.next_power_of_two().min(1 << share.max(MIN_RING_BYTES).ilog2());
    loop {
        let mut rings = Vec::new();
        for &cpu in &cpus {
            let owner = Ring::owner(cpu, size).map_err(SampleError::of_event)?;
            let Ok(ring) = Ring::map(owner, cpu, size) else { break };
            rings.push(ring);
        }
        match rings.len() == cpus.len() {
            true => return Ok((rings, size)),
            false if size <= MIN_RING_BYTES => return Err(SampleError::NoRoom),
            false => size /= 2,
        }
    }
}

impl Plan {
    pub fn new(
        request: &Request,
        has_kernel: bool,
        ring_bytes: usize,
        collector: &mut Collector,
    ) -> Plan {
        let stack_bytes = (ring_bytes / 8).clamp(MIN_STACK_BYTES, MAX_STACK_BYTES);
        let settings = |event| sampling(event, has_kernel, request.rate_hz, stack_bytes);
        let sampled = vec![(collector.add_track(Event::CLOCK), settings(Event::CLOCK))];
        let mut plan =
            Plan { has_kernel, sampled, kernels_own: Vec::new(), switches: None, migrations: None };
        let mut refused = Vec::new();
        for &event in &request.events {
            match event {
                Event::CLOCK => {}
                // These happen in the kernel, so a counter that leaves the kernel out stays at 0.
                Event::SWITCHES if !has_kernel => plan.switches = Some(collector.add_track(event)),
                Event::MIGRATIONS if !has_kernel => {
                    plan.migrations = Some(collector.add_track(event));
                }
                _ => match Counter::open(settings(event), THIS_THREAD, None) {
                    Ok(_) => {
                        let track = collector.add_track(event);
                        plan.kernels_own.extend(event.is_software().then_some(track));
                        plan.sampled.push((track, settings(event)));
                    }
                    Err(_) => refused.push(event),
                },
            }
        }
        if !refused.is_empty() {
            collector.notice(refusal(&refused));
        }

        let wants_switches = plan.switches.or(plan.migrations).is_some();
        for (_, attr) in &mut plan.sampled {
            attr.set_inherit(1);
            attr.set_inherit_stat((!request.events.is_empty()).into());
        }
        let clock = &mut plan.sampled[0].1;
        clock.set_mmap(1);
        clock.set_mmap2(1);
        clock.set_comm(1);
        clock.set_comm_exec(1);
        clock.set_task(1);
        clock.set_context_switch(wants_switches.into());
        plan
    }
}

fn refusal(events: &[Event]) -> String {
    let names = Vec::from_iter(events.iter().map(Event::to_string)).join(", ");
    match events.iter().any(|it| it.is_software()) || try_event(Event::CYCLES, false).is_ok() {
        true => format!("this processor cannot sample {names}; `perf list` shows what it can"),
        false => format!(
            "cannot count {names}, since this machine shows no hardware counters, as is usual for \
             a virtual one; page-faults, context-switches and cpu-migrations work everywhere"
        ),
    }
}
