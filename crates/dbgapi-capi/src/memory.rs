//! Addresses, memory and watchpoints.

use hetscope_dbgapi::{Error, Process, Result, Space, Transfer, WatchKind, WatchpointId, WaveId};

use crate::client::{Out, given, put, queries};
use crate::handles;
use crate::library::{with_owner, with_process};
use crate::waves::with_wave;

const NO_LANE: u32 = u32::MAX;

fn optional(lane: u32) -> Option<u32> {
    Some(lane).filter(|&it| it != NO_LANE)
}

/// What is known of global memory needs no wave.
fn check_without_wave(lane: u32, is_global: bool) -> Result {
    match (lane, is_global) {
        (NO_LANE, true) => Ok(()),
        (NO_LANE, false) => Err(Error::NoWave),
        _ => Err(Error::NoLane),
    }
}

fn transfer<'a>(
    process: u64,
    wave: u64,
    lane: u32,
    space: u64,
    address: u64,
    size: Option<&mut usize>,
    make: impl FnOnce(usize) -> Option<Transfer<'a>>,
) -> Result {
    let is_anothers = with_wave(wave, |owner, _| Ok(owner.id.0 != process)) == Ok(true);
    with_process(process, |process| {
        let size = given(size)?;
        let (transfer, space) =
            (given(isize::try_from(*size).ok().and_then(|_| make(*size)))?, handles::space(space)?);
        (!is_anothers).then_some(()).ok_or(Error::Incompatible)?;
        let result = process.transfer(
            (wave != 0).then_some(WaveId(wave)),
            optional(lane),
            space,
            address,
            transfer,
        );
        *size = result.unwrap_or(if result == Err(Error::Memory) { 0 } else { *size });
        result.map(drop)
    })
}

fn with_watchpoint(id: u64, body: impl FnOnce(&mut Process, WatchpointId) -> Result) -> Result {
    with_owner(
        Error::NoWatchpoint,
        |it| it.watchpoint(WatchpointId(id)).is_ok(),
        |it| body(it, WatchpointId(id)),
    )
}

queries! {
    fn amd_dbgapi_watchpoint_get_info(handle, query, answer) {
        with_watchpoint(handle, |process, id| match query {
            1 => answer.is(process.id.0),
            2 => answer.is(process.watchpoint(id)?.address),
            3 => answer.is(process.watchpoint(id)?.bytes),
            _ => Err(Error::Argument),
        })
    }
}

crate::exports! {
    fn amd_dbgapi_convert_address_space(wave: u64, lane: u32, from: u64, address: u64, to: u64, result: Out<u64>, together: Out<u64>) {
        let (result, together, from, to) = (given(result)?, given(together)?, handles::space(from)?, handles::space(to)?);
        let converted = match wave {
            0 => check_without_wave(lane, from.resolve(address).0 == Space::Global && to == Space::Global).map(|()| (address, address.wrapping_neg())),
            _ => with_wave(wave, |process, wave| process.convert(wave, optional(lane), from, address, to)),
        }?;
        put(Some(result), converted.0).and(put(Some(together), converted.1))
    }

    fn amd_dbgapi_address_is_in_address_class(wave: u64, lane: u32, space: u64, address: u64, class: u64, out: Out<u32>) {
        let (class, out, space) = (handles::address_class(class)?, given(out)?, handles::space(space)?);
        match wave {
            0 => check_without_wave(lane, space == Space::Global),
            _ => with_wave(wave, |process, wave| {
                let lanes = process.wave(wave)?.lanes();
                optional(lane).map_or(space.resolve(address).0 != Space::Lane, |it| it < lanes).then_some(()).ok_or(Error::NoLane)
            }),
        }?;
        put(Some(out), class.has(space, address).into())
    }

    fn amd_dbgapi_read_memory(process: u64, wave: u64, lane: u32, space: u64, address: u64, size: Option<&mut usize>, value: *mut u8) {
        // SAFETY: the header demands room for so many.
        let bytes = |size| (!value.is_null()).then(|| Transfer::Read(unsafe { std::slice::from_raw_parts_mut(value, size) }));
        transfer(process, wave, lane, space, address, size, bytes)
    }

    fn amd_dbgapi_write_memory(process: u64, wave: u64, lane: u32, space: u64, address: u64, size: Option<&mut usize>, value: *const u8) {
        // SAFETY: the header demands so many.
        let bytes = |size| (!value.is_null()).then(|| Transfer::Write(unsafe { std::slice::from_raw_parts(value, size) }));
        transfer(process, wave, lane, space, address, size, bytes)
    }

    fn amd_dbgapi_set_watchpoint(process: u64, address: u64, size: u64, kind: u32, out: Out<u64>) {
        with_process(process, |process| {
            let kinds = [WatchKind::Reads, WatchKind::Writes, WatchKind::Atomics, WatchKind::All];
            let (kind, out) = (*given(kinds.get(kind.wrapping_sub(1) as usize))?, given(out)?);
            put(Some(out), process.set_watchpoint(address, size, kind)?.0)
        })
    }

    fn amd_dbgapi_remove_watchpoint(watchpoint: u64) {
        with_watchpoint(watchpoint, Process::remove_watchpoint)
    }
}
