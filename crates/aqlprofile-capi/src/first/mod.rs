//! The first version of the interface, in which the caller owns all buffers.

mod profile;
mod results;

use std::ffi::{c_char, c_int, c_void};

use hetscope_aqlprofile::{Command, Counters, Event, trace};

use self::profile::{Profile, Run};
use self::results::{Datum, OnDatum};
use crate::agents::{self, OnCoordinate};
use crate::hsa::Agent;
use crate::memory::{Out, Packet, UserData};
use crate::status::{self, BREAK, Failure, Result, SUCCESS, Status, given, guard};

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct RawEvent {
    block: u32,
    instance: u32,
    id: u32,
}

impl From<&RawEvent> for Event {
    fn from(&RawEvent { block, instance, id }: &RawEvent) -> Event {
        Event { block, instance, id, ..Event::default() }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_version_major() -> u32 {
    2
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_version_minor() -> u32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_error_string(text: Out<*const c_char>) -> Status {
    guard(|| given("str", text).map(|text| _ = text.write(status::last_error())))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_validate_event(
    agent: Agent,
    event: Option<&RawEvent>,
    is_valid: Out<bool>,
) -> Status {
    guard(|| {
        let (is_valid, event) = (given("result", is_valid)?.write(false), given("event", event)?);
        *is_valid = agents::of_runtime(agent)?.instance(event.block, event.instance).is_ok();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_start(
    profile: Option<&mut Profile>,
    packet: Option<&mut Packet>,
) -> Status {
    // SAFETY: the caller's profile.
    guard(|| unsafe { given("profile", profile)?.build(packet) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_stop(
    profile: Option<&Profile>,
    packet: Option<&mut Packet>,
) -> Status {
    // SAFETY: the caller's profile.
    guard(|| unsafe { given("profile", profile)?.point(Run::Stop, given("packet", packet)?) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_read(
    profile: Option<&Profile>,
    packet: Option<&mut Packet>,
) -> Status {
    // SAFETY: the caller's profile.
    guard(|| unsafe { given("profile", profile)?.point(Run::Read, given("packet", packet)?) })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_legacy_get_pm4(_: *const Packet, _: *mut c_void) -> Status {
    guard(|| Err(Failure::Other("only GPUs before gfx9 need this; queue the AQL packet itself")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_att_marker(
    profile: Option<&mut Profile>,
    packet: Option<&mut Packet>,
    value: u32,
    channel: u32,
) -> Status {
    guard(|| {
        let (profile, mut words) = (given("profile", profile)?, Vec::new());
        trace::mark(profile.gpu()?, channel, value, &mut words);
        // SAFETY: the caller's profile.
        unsafe { profile.hold(&words, packet) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_iterate_data(
    profile: Option<&Profile>,
    call: Option<OnDatum>,
    data: UserData,
) -> Status {
    // SAFETY: the caller's profile and callback.
    guard(|| unsafe {
        results::iterate(given("profile", profile)?, given("callback", call)?, data)
    })
}

/// Keeps the value or the trace that `wanted` names. A sample of all ones means their sum.
unsafe extern "C" fn pick(kind: u32, found: &mut Datum, wanted: UserData) -> Status {
    // SAFETY: `get_info` passes its value, and the kind says which part of the union is set.
    unsafe {
        let wanted = &mut *wanted.0.cast::<Datum>();
        let is_count = kind == results::COUNT;
        if is_count && found.value.count.event != wanted.value.count.event {
            return SUCCESS;
        }
        if is_count && wanted.sample == u32::MAX {
            let sum = &mut wanted.value.count.value;
            *sum = sum.wrapping_add(found.value.count.value);
        } else if wanted.sample == found.sample {
            wanted.value = found.value;
            return BREAK;
        }
    }
    SUCCESS
}

unsafe fn get_info(profile: &mut Profile, attribute: u32, value: *mut c_void) -> Result {
    const COMMAND_BYTES: u32 = 0;
    const RESULT_BYTES: u32 = 1;
    const BLOCK_COUNTERS: u32 = 4;
    const BLOCK_ID: u32 = 5;
    const ENABLE: u32 = 6;
    const DISABLE: u32 = 7;
    const WAIT_IDLE: u32 = 8;
    let (gpu, mut words) = (profile.gpu()?, Vec::new());
    // SAFETY: the attribute says what the value is, and the profile is the caller's.
    unsafe {
        let number = || given("value", value.cast::<u32>().as_mut());
        match attribute {
            // Callers ask before they have chosen their events, so AMD's sizes are the least.
            COMMAND_BYTES => *number()? = profile.sizes().map_or(0, |it| it.0).max(0x4000),
            RESULT_BYTES => *number()? = profile.sizes().map_or(0, |it| it.1).max(0x1800),
            results::COUNT | results::TRACE => {
                let wanted = given("value", value.cast::<Datum>().as_mut())?;
                if attribute == results::COUNT {
                    wanted.value.count.value = 0;
                }
                results::iterate(profile, pick, UserData(value))?;
            }
            BLOCK_COUNTERS => {
                let event = given("events", profile.events.as_ref())?;
                *number()? = gpu.instance(event.block, event.instance)?.stated_capacity();
            }
            BLOCK_ID => agents::find_block(gpu, value, |block| block.addressable_instances())?,
            ENABLE | DISABLE => Counters::gate(gpu, attribute == ENABLE, &mut words),
            WAIT_IDLE => Command::Event(Command::IDLE).encode(&mut words),
            _ => return Err(Failure::Invalid("attribute", attribute.into())),
        }
        if words.is_empty() {
            Ok(())
        } else {
            profile.hold(&words, value.cast::<Packet>().as_mut())
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_get_info(
    profile: Option<&mut Profile>,
    attribute: u32,
    value: *mut c_void,
) -> Status {
    // SAFETY: the same arguments.
    guard(|| unsafe { get_info(given("profile", profile)?, attribute, value) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_iterate_event_ids(
    call: Option<unsafe extern "C" fn(c_int, *const c_char) -> Status>,
) -> Status {
    guard(|| {
        let call = given("callback", call)?;
        // SAFETY: the caller's callback.
        (0..).zip(agents::AXES).for_each(|(id, name)| _ = unsafe { call(id, name.as_ptr()) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_iterate_event_coord(
    agent: Agent,
    event: RawEvent,
    sample: u32,
    call: Option<OnCoordinate>,
    data: UserData,
) -> Status {
    guard(|| {
        let gpu = agents::of_runtime(agent)?;
        let block = gpu.block(event.block)?;
        let number =
            u64::from(sample) * u64::from(gpu.instances(block)) + u64::from(event.instance);
        // SAFETY: the caller's callback, with its data.
        unsafe { agents::tell_coordinates(gpu.coordinates(block, number), call, data) }
    })
}
