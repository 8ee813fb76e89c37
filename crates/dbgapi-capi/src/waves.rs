//! Waves, and their displaced steps.

use hetscope_dbgapi::{Error, Process, Result, SteppingId, WaveId};

use crate::client::{Out, copy, flag, given, put, queries};
use crate::library::with_owner;
use crate::objects::owner;

pub fn with_wave<T>(id: u64, body: impl FnOnce(&mut Process, WaveId) -> Result<T>) -> Result<T> {
    with_owner(Error::NoWave, |it| it.wave(WaveId(id)).is_ok(), |it| body(it, WaveId(id)))
}

queries! {
    fn amd_dbgapi_wave_get_info(handle, query, answer) {
        with_wave(handle, |process, id| {
            let it = process.wave(id)?;
            let group = process.workgroup(it.workgroup)?;
            match query {
                1 => answer.is(process.wave_state(id)? as u32 + 1),
                2 => answer.is(process.stopped_wave(id)?.reasons),
                3 => {
                    let met = Vec::from_iter(process.watchpoints_met(id)?.iter().map(|it| it.0));
                    answer.with(|| Ok([met.len(), copy(&met[..])?]))
                }
                4 => answer.is(it.workgroup.0),
                5 => answer.with(|| group.dispatch.map(|it| it.0).ok_or(Error::NotAvailable)),
                6..=9 => owner(process, it.queue, query - 6, answer),
                10 => answer.is(process.stopped_wave(id)?.pc),
                11 => answer.is(process.stopped_wave(id)?.exec()),
                12 => answer.with(|| group.place.ok_or(Error::NotAvailable)),
                13 => answer.with(|| it.number.ok_or(Error::NotAvailable)),
                14 => answer.wide(it.lanes()),
                _ => Err(Error::Argument),
            }
        })
    }

    fn amd_dbgapi_displaced_stepping_get_info(handle, query, answer) {
        with_owner(Error::NoStepping, |it| it.has_stepping(SteppingId(handle)), |it| if query == 1 { answer.is(it.id.0) } else { Err(Error::Argument) })
    }
}

crate::exports! {
    fn amd_dbgapi_wave_stop(wave: u64) {
        with_wave(wave, Process::stop)
    }

    fn amd_dbgapi_wave_resume(wave: u64, mode: u32, exceptions: u32) {
        with_wave(wave, |process, wave| process.resume(wave, flag(mode)?, exceptions.into()))
    }

    fn amd_dbgapi_displaced_stepping_start(wave: u64, covered: Option<&[u8; 4]>, out: Out<u64>) {
        let (covered, out) = (*given(covered)?, given(out)?);
        with_wave(wave, |process, wave| put(Some(out), process.start_stepping(wave, covered)?.0))
    }

    fn amd_dbgapi_displaced_stepping_complete(wave: u64, stepping: u64) {
        with_wave(wave, |process, wave| process.finish_stepping(wave, SteppingId(stepping)))
    }
}
