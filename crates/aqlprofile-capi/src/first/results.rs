//! Hands a profile's results to its caller.

use std::sync::Mutex;

use hetscope_aqlprofile::Event;
use hetscope_aqlprofile::streaming::Layout;

use super::RawEvent;
use super::profile::{Job, Profile, Span};
use crate::handles::lock;
use crate::hsa::Agent;
use crate::memory::UserData;
use crate::pump::{Chunk, Pump};
use crate::status::{Failure, Result, Status, each};
use crate::trace::record;

/// The kinds of datum.
pub const COUNT: u32 = 2;
pub const TRACE: u32 = 3;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count {
    pub event: RawEvent,
    pub value: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub union Value {
    pub count: Count,
    trace: Span,
}

#[repr(C)]
pub struct Datum {
    pub sample: u32,
    pub value: Value,
}

impl Datum {
    fn trace(sample: u32, address: u64, bytes: u32) -> Datum {
        Datum { sample, value: Value { trace: Span { address, bytes } } }
    }
}

pub type OnDatum = unsafe extern "C" fn(u32, &mut Datum, UserData) -> Status;

/// # Safety
/// The profile's buffers are valid, and the callback takes this data.
pub unsafe fn iterate(profile: &Profile, call: OnDatum, data: UserData) -> Result {
    let Span { address, bytes } = profile.output;
    if address == 0 {
        return Err(Failure::Null("output_buffer.ptr"));
    }
    // SAFETY: as the caller promises. Slots are read only within the buffer.
    unsafe {
        match profile.job(profile.gpu()?)? {
            Job::Counters(counters) if counters.result_bytes() > bytes as usize => {
                Err(Failure::Small("output", counters.result_bytes()))
            }
            Job::Counters(counters) => each(counters.samples(), |sample| {
                let Event { block, instance, id, .. } = sample.event;
                let value = (address as *const u64).add(sample.slot).read_unaligned();
                let count = Count { event: RawEvent { block, instance, id }, value };
                call(COUNT, &mut Datum { sample: sample.ordinal, value: Value { count } }, data)
            }),
            Job::Trace(trace) => {
                profile.check_started()?;
                let mut has_faulted = false;
                each(trace.engines(), |engine| {
                    let outcome = trace.outcome(engine, &record(&trace, engine));
                    has_faulted |= outcome.has_faulted;
                    let bytes = (outcome.data.end - outcome.data.start) as u32;
                    call(TRACE, &mut Datum::trace(engine, outcome.data.start, bytes), data)
                })?;
                if has_faulted { Err(Failure::Fault) } else { Ok(()) }
            }
            Job::Stream(streaming) if std::env::var_os("ROCP_SPM_KFD_MODE").is_some() => {
                switch_pump(profile, &streaming.layout, call, data)
            }
            Job::Stream(_) => {
                each([Datum::trace(0, address, bytes)], |mut it| call(TRACE, &mut it, data))
            }
        }
    }
}

/// A call with data starts the agent's stream, and one without stops it.
unsafe fn switch_pump(profile: &Profile, layout: &Layout, call: OnDatum, data: UserData) -> Result {
    const TIMEOUT_MS: u32 = 1000;
    static PUMPS: Mutex<Vec<(Agent, Pump)>> = Mutex::new(Vec::new());
    let mut pumps = lock(&PUMPS);
    match (pumps.iter().position(|it| it.0 == profile.agent), data.0.is_null()) {
        (Some(index), true) => {
            let (_, mut pump) = pumps.swap_remove(index);
            drop(pumps);
            pump.stop()
        }
        (None, false) => {
            let take = move |Chunk { die, address, bytes, .. }| {
                // SAFETY: the caller's callback, with its data.
                unsafe { call(TRACE, &mut Datum::trace(die, address, bytes as u32), data) };
            };
            let memory = (profile.output.address, profile.output.bytes as usize);
            // SAFETY: the caller keeps its buffer until it has stopped the stream.
            let pump = unsafe { Pump::start(profile.agent, memory, layout, TIMEOUT_MS, take) }?;
            pumps.push((profile.agent, pump));
            Ok(())
        }
        _ => Ok(()),
    }
}
