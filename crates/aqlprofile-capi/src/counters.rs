//! Counters, in the second version of the interface.

use std::ffi::c_void;

use hetscope_aqlprofile::{Accumulate, Counters, Error, Event};

use crate::agents::{self, OnCoordinate};
use crate::handles;
use crate::memory::{
    Allocate, Buffer, Copy, Free, Memory, Out, Packet, UserData, wish, with_words,
};
use crate::status::{Failure, Result, Status, each, given, guard, list};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawEvent {
    pub instance: u32,
    pub id: u32,
    pub flags: u32,
    pub block: u32,
}

impl RawEvent {
    pub fn plain(&self) -> Event {
        Event {
            block: self.block,
            instance: self.instance,
            id: self.id,
            accumulate: Accumulate::No,
        }
    }

    fn read(&self) -> Result<Event> {
        let accumulate = match self.flags {
            0 => Accumulate::No,
            1 => Accumulate::Coarsely,
            2 => Accumulate::Finely,
            other => return Err(Failure::Invalid("value of an event's flags", other.into())),
        };
        Ok(Event { accumulate, ..self.plain() })
    }
}

#[repr(C)]
struct Profile {
    agent: u64,
    events: *const RawEvent,
    count: u32,
}

/// The buffers are freed in this order.
struct Pass {
    counters: Counters<'static>,
    results: Buffer,
    _commands: Buffer,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_pmc_create_packets(
    handle: Out<u64>,
    packets: Option<&mut [Packet; 3]>,
    profile: Profile,
    allocate: Option<Allocate>,
    free: Option<Free>,
    copy: Option<Copy>,
    data: UserData,
) -> Status {
    guard(|| {
        let (handle, [start, stop, read]) = (given("handle", handle)?, given("packets", packets)?);
        let (gpu, memory) =
            (agents::registered(profile.agent)?, Memory { allocate, free, copy, data });
        // SAFETY: the profile has that many events.
        let raw = unsafe { list("events", profile.events, profile.count as usize) }?;
        let mut events = Vec::with_capacity(raw.len());
        raw.iter().try_for_each(|it| it.read().map(|event| events.push(event)))?;
        let counters = Counters::new(gpu, &events)?;
        let results =
            memory.allocate(counters.buffer_bytes(), wish::DEVICE | wish::HOST | wish::UNCACHED)?;
        if counters.is_empty() {
            handle.write(handles::keep(results));
            return Err(Error::NoEvents.into());
        }
        // SAFETY: the host may write to the buffer.
        unsafe { results.pointer().write_bytes(0, results.bytes) };
        let commands = with_words(|words| {
            counters.read(results.address, words);
            let first = words.len();
            counters.start(words);
            let second = words.len();
            counters.stop(words);
            let runs =
                [(&words[..first], read), (&words[first..second], start), (&words[second..], stop)];
            memory.publish(gpu, runs)
        })?;
        handle.write(handles::keep(Pass { counters, results, _commands: commands }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_pmc_delete_packets(handle: u64) {
    handles::delete(handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_pmc_iterate_data(
    handle: u64,
    call: Option<unsafe extern "C" fn(RawEvent, u64, u64, UserData) -> Status>,
    data: UserData,
) -> Status {
    guard(|| {
        let (pass, call) = (handles::find::<Pass>(handle)?, given("callback", call)?);
        each(pass.counters.samples(), |sample| {
            let Event { block, instance, id, accumulate } = sample.event;
            let event = RawEvent { instance, id, flags: accumulate as u32, block };
            // SAFETY: the slot is in the buffer, and the callback takes this data.
            unsafe {
                let value = pass.results.pointer().cast::<u64>().add(sample.slot).read_unaligned();
                call(event, sample.number, value, data)
            }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn aqlprofile_validate_pmc_event(
    agent: u64,
    event: Option<&RawEvent>,
    is_valid: Out<bool>,
) -> Status {
    guard(|| {
        let (is_valid, event) = (given("result", is_valid)?.write(false), given("event", event)?);
        agents::registered(agent)?.instance(event.block, event.instance)?;
        *is_valid = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_get_pmc_info(
    profile: Option<&Profile>,
    attribute: u32,
    value: *mut c_void,
) -> Status {
    const BLOCK_COUNTERS: u32 = 4;
    const BLOCK_ID: u32 = 5;
    guard(|| {
        let profile = profile.ok_or(Failure::Other("`profile` is null; pass a valid pointer"))?;
        let gpu = agents::registered(profile.agent)?;
        // SAFETY: the attribute says what the value is, and the first takes an event.
        unsafe {
            match attribute {
                BLOCK_COUNTERS => {
                    let event = given("events", profile.events.as_ref())?;
                    let count = gpu.instance(event.block, event.instance)?.stated_capacity();
                    *given("value", value.cast::<u32>().as_mut())? = count;
                    Ok(())
                }
                BLOCK_ID => agents::find_block(gpu, value, |block| gpu.instances(block)),
                _ => Err(Failure::Invalid("attribute", attribute.into())),
            }
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aqlprofile_iterate_event_coord(
    agent: u64,
    event: RawEvent,
    sample: u64,
    call: Option<OnCoordinate>,
    data: UserData,
) -> Status {
    guard(|| {
        let gpu = agents::registered(agent)?;
        let coordinates = gpu.coordinates(gpu.block(event.block)?, sample);
        // SAFETY: the caller's callback, with its data.
        unsafe { agents::tell_coordinates(coordinates, call, data) }
    })
}
