//! Streamed counters, in the second version of the interface.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use hetscope_aqlprofile::streaming::{LAYOUT_BYTES, Layout, Streaming};

use crate::agents::{self, Agent};
use crate::counters::RawEvent;
use crate::memory::{Buffer, Memory, Out, Packet, UserData, wish, with_words};
use crate::pump::{Chunk, Pump};
use crate::status::{Failure, Result, SUCCESS, Status, given, guard, list};
use crate::{handles, hsa};

#[repr(C)]
struct Parameter {
    kind: u32,
    value: u64,
}

#[repr(C)]
struct Profile {
    agent: u64,
    runtime_agent: hsa::Agent,
    events: *const RawEvent,
    event_count: usize,
    parameters: *const Parameter,
    parameter_count: usize,
    reserved: usize,
    memory: Memory,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    data: *const u8,
    bytes: usize,
}

impl Description {
    unsafe fn layout(self) -> Result<Layout> {
        // SAFETY: it has that many bytes.
        Ok(Layout::from_bytes(unsafe { list("desc.data", self.data, self.bytes) }?)?)
    }
}

/// The pump stops before the buffers are freed.
struct Stream {
    pump: Mutex<Option<Pump>>,
    agent: hsa::Agent,
    layout: Layout,
    timeout_ms: u32,
    samples: Buffer,
    _commands: Buffer,
}

fn check_support(agent: &Agent) -> Result {
    let overridden = std::env::var("AQLPROFILE_SPM_OVERRIDE_AGENT_CHECK").unwrap_or_default();
    match agent.name() {
        _ if !overridden.is_empty() && !overridden.starts_with('0') => Ok(()),
        name if name.starts_with("gfx90a") => Err(Failure::Unsupported("gfx90a")),
        name if name.starts_with("gfx942") && agent.is_virtual() => {
            Err(Failure::Unsupported("a virtual gfx942"))
        }
        _ => Ok(()),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_spm_create_packets(
    handle: Out<u64>,
    description: Out<Description>,
    packets: Option<&mut [Packet; 2]>,
    profile: Profile,
    _flags: usize,
) -> Status {
    guard(|| {
        let (handle, description) = (given("handle", handle)?, given("desc", description)?);
        let ([start, stop], agent) =
            (given("packets", packets)?, Agent::registered(profile.agent)?);
        check_support(agent)?;
        // SAFETY: the profile has that many of each.
        let (events, parameters) = unsafe {
            let events = list("events", profile.events, profile.event_count)?;
            (events, list("parameters", profile.parameters, profile.parameter_count)?)
        };
        let mut values = [64 << 20, 8192, 100, 0];
        for &Parameter { kind, value } in parameters {
            let unknown = Failure::Invalid("parameter of a stream", kind.into());
            *values.get_mut(kind as usize).ok_or(unknown)? = value;
        }
        let [bytes, interval, timeout_ms, 0] = values else {
            return Err(Failure::Invalid("clock to sample by", values[3]));
        };
        let (gpu, events) = (agent.gpu()?, Vec::from_iter(events.iter().map(RawEvent::plain)));
        let streaming = Streaming::new(gpu, &events, interval.saturating_add(16) / 32 * 32)?;
        let samples =
            profile.memory.allocate((bytes as usize).saturating_add(LAYOUT_BYTES), wish::HOST)?;
        // SAFETY: the buffer is at least that large, and the host's.
        unsafe {
            samples.pointer().cast::<[u8; LAYOUT_BYTES]>().write(streaming.layout.to_bytes())
        };
        let commands = with_words(|words| {
            streaming.start(words);
            let first = words.len();
            streaming.stop(words);
            profile.memory.publish(gpu, [(&words[..first], start), (&words[first..], stop)])
        })?;
        description.write(Description { data: samples.pointer(), bytes: LAYOUT_BYTES });
        handle.write(handles::keep(Stream {
            pump: Mutex::new(None),
            agent: profile.runtime_agent,
            layout: streaming.layout,
            timeout_ms: timeout_ms.try_into().unwrap_or(u32::MAX),
            samples,
            _commands: commands,
        }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_spm_delete_packets(handle: u64) {
    handles::delete(handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_spm_start(
    handle: u64,
    call: Option<unsafe extern "C" fn(usize, *mut c_void, usize, c_int, UserData)>,
    data: UserData,
) -> Status {
    guard(|| {
        let stream = handles::find::<Stream>(handle).map_err(|_| Failure::NoStream)?;
        let (call, mut pump) = (given("data_cb", call)?, handles::lock(&stream.pump));
        if pump.is_some() {
            return Err(Failure::Running);
        }
        let take = move |Chunk { die, address, bytes, has_lost }| {
            // SAFETY: the caller's callback, with its data.
            unsafe { call(die as usize, address as *mut c_void, bytes, has_lost.into(), data) }
        };
        let memory = (stream.samples.address, stream.samples.bytes);
        // SAFETY: the stream drops its pump first.
        *pump = Some(unsafe {
            Pump::start(stream.agent, memory, &stream.layout, stream.timeout_ms, take)
        }?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_spm_stop(handle: u64) -> Status {
    guard(|| {
        let stream = handles::find::<Stream>(handle).map_err(|_| Failure::NoStream)?;
        let pump = handles::lock(&stream.pump).take();
        pump.ok_or(Failure::NoStream)?.stop()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_spm_decode_stream_v1(
    description: Description,
    call: Option<unsafe extern "C" fn(u64, u64, u64, c_int, UserData)>,
    samples: *const u8,
    bytes: usize,
    data: UserData,
) -> Status {
    guard(|| {
        let call = given("decode_cb", call)?;
        // SAFETY: the caller's description, samples and callback.
        unsafe {
            Ok(description.layout()?.decode(list("data", samples, bytes)?, |it| {
                let engine = it.engine.map_or(-1, |engine| engine as c_int);
                call(it.time, it.value.into(), it.event as u64, engine, data);
            })?)
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_spm_decode_query(
    description: Description,
    query: u32,
    answer: Out<u64>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's description.
        let layout = unsafe { description.layout() }?;
        let answers =
            [layout.sample_bytes(), layout.dies as usize, layout.events(), Layout::PLACES];
        let value = answers.get(query as usize).ok_or(Failure::Invalid("query", query.into()))?;
        given("param_out", answer)?.write(*value as u64);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_spm_is_event_supported(agent: u64, event: RawEvent) -> bool {
    let mut is_supported = false;
    let status = guard(|| {
        let (gpu, depth) = (agents::registered(agent)?, event.flags >> 28);
        is_supported = depth == 0 && Streaming::is_supported(gpu, gpu.block(event.block)?);
        Ok(())
    });
    status == SUCCESS && is_supported
}
