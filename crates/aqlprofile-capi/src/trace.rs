//! Thread traces, in the second version of the interface.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_aqlprofile::trace::{
    Buffers, CodeObject, Options, Outcome, RECORD_BYTES, ThreadTrace,
};
use hetscope_aqlprofile::{Error, Gpu};

use crate::hsa::{Agent, Attribute};
use crate::memory::{
    Allocate, Buffer, Copy, Free, Memory, Out, Packet, UserData, wish, with_words,
};
use crate::status::{Failure, Result, Status, given, guard, list};
use crate::{agents, handles};

const USUAL_BYTES: u64 = 192 << 20;
const MAX_BUFFERS: u32 = 256;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    pub name: u32,
    pub value: u32,
}

pub mod name {
    pub const UNIT: u32 = 0;
    pub const ADDRESS_SPACES: u32 = 1;
    pub const RAW_MASK: u32 = 2;
    pub const RAW_TOKENS: u32 = 3;
    pub const RAW_INSTRUCTIONS: u32 = 4;
    pub const ENGINES: u32 = 5;
    pub const INTERVAL: u32 = 6;
    pub const CONCURRENT: u32 = 7;
    pub const SIMDS: u32 = 8;
    pub const OCCUPANCY: u32 = 9;
    pub const BYTES: u32 = 10;
    pub const BYTES_HIGH: u32 = 11;
    pub const CLOCK: u32 = 12;
    pub const BUFFERS: u32 = 13;
    pub const COUNTING_UNITS: u32 = 240;
    pub const COUNTER_PERIOD: u32 = 241;
    pub const COUNTER: u32 = 242;
}

impl Parameter {
    /// Those that mean the same in both versions.
    pub fn apply(self, gpu: &Gpu, options: &mut Options) -> Result {
        let Parameter { name, value } = self;
        match name {
            name::UNIT => options.unit = value,
            name::ENGINES => {
                options.engines = u64::from(value) & (u64::MAX >> (64 - gpu.topology().engines))
            }
            name::SIMDS => options.simds = value,
            name::OCCUPANCY => options.only_occupancy = value != 0,
            name::COUNTING_UNITS => options.counters.units = value,
            // All stages of shaders, in all address spaces.
            name::COUNTER_PERIOD => options.counters.control = 0xffff_007f | (value & 31) << 8,
            _ => return Err(Failure::Invalid("parameter of a trace", name.into())),
        }
        Ok(options.check()?)
    }
}

#[repr(C)]
struct Profile {
    agent: Agent,
    parameters: *const Parameter,
    count: u32,
}

/// With the size and number of its buffers.
fn options(gpu: &Gpu, agent: Agent, parameters: &[Parameter]) -> Result<(Options, u64, u32)> {
    const NO_CLOCK: u32 = 2;
    let hz = agent.attributes()?(Attribute::ClockHz).map_or(0, |value| value[0]);
    let (mut options, mut bytes, mut count) =
        (Options { clock_hz: Some(hz), ..Options::default() }, USUAL_BYTES, 1);
    for &parameter @ Parameter { name, value } in parameters {
        match name {
            name::BYTES => bytes = bytes >> 32 << 32 | u64::from(value),
            name::BYTES_HIGH => bytes = u64::from(value) << 32 | u64::from(bytes as u32),
            name::CLOCK => options.clock_hz = (value != NO_CLOCK).then_some(hz),
            name::BUFFERS if (1..=MAX_BUFFERS).contains(&value) => count = value,
            name::BUFFERS => return Err(Failure::Invalid("number of buffers", value.into())),
            // The mask of SIMDs moves down from the top four bits.
            name::COUNTER => options.counters.selects.push(value << 4 >> 4 | value >> 28 << 24),
            _ => parameter.apply(gpu, &mut options)?,
        }
        if name == name::COUNTER_PERIOD {
            options.counters.period = value.wrapping_add(1);
        }
    }
    options.check()?;
    Ok((options, bytes, count))
}

/// The buffers are freed in this order.
struct Session {
    gpu: &'static Gpu,
    memory: Memory,
    trace: ThreadTrace<'static>,
    swaps: AtomicU64,
    swap_commands: Mutex<Vec<Buffer>>,
    _buffers: Vec<Buffer>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_att_create_packets(
    handle: Out<u64>,
    packets: Option<&mut [Packet; 2]>,
    profile: Profile,
    allocate: Option<Allocate>,
    free: Option<Free>,
    copy: Option<Copy>,
    data: UserData,
) -> Status {
    const CONTROL_SLACK: usize = 256;
    guard(|| {
        let (handle, [start, stop]) = (given("handle", handle)?, given("packets", packets)?);
        let (gpu, memory) =
            (agents::of_runtime(profile.agent)?, Memory { allocate, free, copy, data });
        // SAFETY: the profile has that many parameters.
        let parameters = unsafe { list("parameters", profile.parameters, profile.count as usize) }?;
        let (options, data_bytes, count) = options(gpu, profile.agent, parameters)?;

        let control_bytes = RECORD_BYTES * gpu.topology().engines as usize + CONTROL_SLACK;
        let control =
            memory.allocate(control_bytes, wish::DEVICE | wish::HOST | wish::IN_HOST_MEMORY)?;
        // SAFETY: the host may write to the buffer.
        unsafe { control.pointer().write_bytes(0, control.bytes) };
        let another = || memory.allocate(data_bytes as usize, wish::DEVICE | wish::NONCOHERENT);
        let first = another()?;
        let (control_address, data) = (control.address, first.address);
        let own = [control, first];
        if count > 1 && options.engines.count_ones() != 1 {
            return Err(Error::SeveralEngines.into());
        }
        let mut buffers = (1..count).map(|_| another()).collect::<Result<Vec<_>>>()?;
        let spares = buffers.iter().map(|it| it.address).collect();
        buffers.extend(own);
        let places = Buffers { control: control_address, data, data_bytes, spares };
        let trace = match ThreadTrace::new(gpu, options, places) {
            Ok(trace) => trace,
            Err(cause) => {
                handle.write(handles::keep(buffers));
                return Err(cause.into());
            }
        };
        buffers.push(with_words(|words| {
            trace.start(words);
            let first = words.len();
            trace.stop(words);
            memory.publish(gpu, [(&words[..first], start), (&words[first..], stop)])
        })?);
        let (swaps, swap_commands) = Default::default();
        handle.write(handles::keep(Session {
            gpu,
            memory,
            trace,
            swaps,
            swap_commands,
            _buffers: buffers,
        }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_att_delete_packets(handle: u64) {
    handles::delete(handle);
}

/// # Safety
/// The trace's control buffer is there, and the host may read it.
pub unsafe fn record(trace: &ThreadTrace, engine: u32) -> [u8; RECORD_BYTES] {
    // SAFETY: as the caller promises. The GPU may be writing to it.
    unsafe { (trace.record_address(engine) as *const [u8; RECORD_BYTES]).read_volatile() }
}

type OnData = unsafe extern "C" fn(u32, *mut c_void, u64, UserData) -> Status;

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_att_iterate_data(
    handle: u64,
    call: Option<OnData>,
    data: UserData,
) -> Status {
    guard(|| {
        let (session, call) = (handles::find::<Session>(handle)?, given("callback", call)?);
        let (trace, swaps) = (&session.trace, session.swaps.swap(0, Relaxed));
        let is_swapped = !handles::lock(&session.swap_commands).is_empty();
        let (mut has_faulted, mut is_full, mut copied) = (false, false, Vec::<u64>::new());
        for engine in trace.engines() {
            // SAFETY: the session holds the control buffer.
            let outcome: Outcome = trace.outcome(engine, &unsafe { record(trace, engine) });
            (has_faulted, is_full) = (has_faulted | outcome.has_faulted, is_full | outcome.is_full);
            let mut bytes = (outcome.data.end - outcome.data.start) as usize;
            let start = match trace.filled_after(swaps).filter(|_| is_swapped) {
                Some(address) => address as *mut c_void,
                None => {
                    copied.clear();
                    copied.extend(trace.header(engine, false));
                    let header = copied.len();
                    let no_room = |_| Failure::NoRoom("bytes in the host's memory", bytes);
                    copied.try_reserve_exact(bytes / 8).map_err(no_room)?;
                    // SAFETY: that much has been reserved, and lies in the engine's buffer.
                    unsafe {
                        let to = copied.as_mut_ptr().add(header).cast();
                        session.memory.copy(to, outcome.data.start as *const u8, bytes)?;
                    }
                    bytes += header * 8;
                    copied.as_mut_ptr().cast()
                }
            };
            // SAFETY: the caller's callback. AMD's library ignores the answer, so callers may too.
            unsafe { call(engine, start, bytes as u64, data) };
        }
        match (has_faulted, is_full) {
            (true, _) => Err(Failure::Fault),
            (_, true) => Err(Failure::Full),
            _ => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_att_get_buffer_packets(
    header: Out<u64>,
    poll: Option<&mut Packet>,
    swaps: *const *mut Packet,
    count: Option<&mut u64>,
    handle: u64,
    engine: u32,
    _flags: u32,
) -> Status {
    guard(|| {
        let (header, poll) = (given("header", header)?, given("query_status", poll)?);
        let (session, count) =
            (handles::find::<Session>(handle)?, given("num_buffer_swap", count)?);
        let Session { gpu, memory, trace, .. } = &*session;
        let turns = trace.turns(engine)?;
        if *count < turns as u64 {
            return Err(Failure::NoRoom("packets in `buffer_swap`", turns));
        }
        let publish = |packet, write: &dyn Fn(&mut Vec<u32>)| {
            let buffer = with_words(|words| {
                write(words);
                memory.publish_one(gpu, words, wish::COMMANDS, packet)
            });
            buffer.map(|buffer| handles::lock(&session.swap_commands).push(buffer))
        };
        // SAFETY: the caller has said that there are so many.
        for (turn, packet) in unsafe { list("buffer_swap", swaps, turns) }?.iter().enumerate() {
            // SAFETY: each is a packet, or null.
            let packet = given("buffer_swap[i]", unsafe { packet.as_mut() })?;
            publish(packet, &|words| trace.swap(engine, turn, words))?;
        }
        publish(poll, &|words| trace.poll(engine, words))?;
        *count = turns as u64;
        header.write(trace.header(engine, true).unwrap_or(0));
        Ok(())
    })
}

#[repr(C)]
struct BufferStatus {
    size: u64,
    data: u64,
    bytes: u64,
    swaps: u64,
    needs_swap: bool,
    is_too_late: bool,
    has_failed: bool,
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_att_update_buffer_status(
    status: Out<BufferStatus>,
    handle: u64,
    engine: u32,
    _flags: u32,
) -> Status {
    guard(|| {
        let (status, session) = (given("out", status)?, handles::find::<Session>(handle)?);
        let trace = &session.trace;
        trace.turns(engine)?;
        // SAFETY: the session holds the control buffer, and the engine is one of the GPU's.
        let has_lost = trace.needs_swap(&unsafe { record(trace, engine) });
        let swaps = session.swaps.fetch_add(has_lost.is_some().into(), Relaxed);
        status.write(BufferStatus {
            size: size_of::<BufferStatus>() as u64,
            data: has_lost.and(trace.filled_after(swaps)).unwrap_or(0),
            bytes: has_lost.map_or(0, |_| trace.capacity()),
            swaps,
            needs_swap: has_lost.is_some(),
            is_too_late: has_lost == Some(true),
            has_failed: false,
        });
        Ok(())
    })
}

#[repr(C)]
struct RawCodeObject {
    id: u64,
    address: u64,
    bytes: u64,
    agent: Agent,
    flags: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_att_codeobj_marker(
    packet: Option<&mut Packet>,
    handle: Out<u64>,
    object: RawCodeObject,
    allocate: Option<Allocate>,
    free: Option<Free>,
    data: UserData,
) -> Status {
    const UNLOAD: u32 = 1;
    const FROM_START: u32 = 2;
    guard(|| {
        let (packet, handle) = (given("packet", packet)?, given("handle", handle)?);
        let gpu = agents::of_runtime(object.agent)?;
        let place = (object.flags & UNLOAD == 0).then_some((object.address, object.bytes));
        let is_from_start = object.flags & FROM_START != 0;
        let buffer = with_words(|words| {
            CodeObject { id: object.id, place, is_from_start }.mark(gpu, words);
            let memory = Memory { allocate, free, copy: None, data };
            memory.publish_one(gpu, words, wish::DEVICE | wish::HOST, packet)
        })?;
        handle.write(handles::keep(buffer));
        Ok(())
    })
}
