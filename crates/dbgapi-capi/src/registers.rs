//! Registers, of an architecture and of a wave.

use hetscope_dbgapi::{Error, Process, Register, RegisterClass, Result, WaveId};

use crate::client::{Out, given, put, put_list, queries};
use crate::handles::{self, Kind};
use crate::waves::with_wave;

fn with_register<T>(
    wave: u64,
    register: u64,
    body: impl FnOnce(&mut Process, WaveId, Register) -> Result<T>,
) -> Result<T> {
    with_wave(wave, |process, wave| {
        let (architecture, register) = handles::register(register)?;
        (process.wave(wave)?.architecture == architecture)
            .then_some(())
            .ok_or(Error::Incompatible)?;
        body(process, wave, register)
    })
}

/// No register is longer, so more is refused before it is touched.
fn length(value: *const u8, size: usize) -> Result<usize> {
    given((!value.is_null()).then_some(size))
        .and_then(|it| if it <= 256 { Ok(it) } else { Err(Error::Incompatible) })
}

queries! {
    fn amd_dbgapi_architecture_register_class_get_info(handle, query, answer) {
        let (architecture, class) = handles::register_class(handle)?;
        match query {
            1 => answer.is(handles::of_architecture(architecture)),
            2 => answer.text(class.name()),
            _ => Err(Error::Argument),
        }
    }

    fn amd_dbgapi_register_get_info(handle, query, answer) {
        let (architecture, it) = handles::register(handle)?;
        let generation = architecture.generation;
        match query {
            1 => answer.is(handles::of_architecture(architecture)),
            2 => answer.text(&it.name(generation)),
            3 => answer.is(it.bytes(generation)),
            4 => answer.text(&it.type_name(generation)),
            5 => answer.with(|| it.dwarf().ok_or(Error::NotAvailable)),
            6 => answer.is(u32::from(it.fixed_bits(generation) != 0) | u32::from(it.is_volatile()) << 1 | u32::from(it.changes_others()) << 2),
            _ => Err(Error::Argument),
        }
    }
}

crate::exports! {
    fn amd_dbgapi_architecture_register_class_list(architecture: u64, count: Out<usize>, list: Out<usize>) {
        let it = handles::architecture(architecture)?;
        put_list(count, list, (0..RegisterClass::ALL.len()).map(|index| handles::handle(Kind::RegisterClass, it, index)))
    }

    fn amd_dbgapi_architecture_register_list(architecture: u64, count: Out<usize>, list: Out<usize>) {
        let it = handles::architecture(architecture)?;
        put_list(count, list, (0..it.registers().len()).map(|index| handles::handle(Kind::Register, it, index)))
    }

    fn amd_dbgapi_dwarf_register_to_register(architecture: u64, number: u64, out: Out<u64>) {
        let (architecture, out) = (handles::architecture(architecture)?, given(out)?);
        let index = architecture.registers().iter().position(|it| it.dwarf() == Some(number)).ok_or(Error::Incompatible)?;
        put(Some(out), handles::handle(Kind::Register, architecture, index))
    }

    fn amd_dbgapi_register_is_in_register_class(class: u64, register: u64, out: Out<u32>) {
        let ((architecture, class), (other, register)) = (handles::register_class(class)?, handles::register(register)?);
        (architecture == other).then_some(()).ok_or(Error::Incompatible)?;
        put(out, class.has(register).into())
    }

    fn amd_dbgapi_wave_register_list(wave: u64, count: Out<usize>, list: Out<usize>) {
        with_wave(wave, |process, wave| {
            let wave = process.wave(wave)?;
            let present = wave.architecture.registers().iter().enumerate().filter(|it| wave.has(*it.1));
            put_list(count, list, present.map(|it| handles::handle(Kind::Register, wave.architecture, it.0)))
        })
    }

    fn amd_dbgapi_wave_register_exists(wave: u64, register: u64, out: Out<u32>) {
        with_register(wave, register, |process, wave, register| put(out, process.wave(wave)?.has(register).into()))
    }

    fn amd_dbgapi_read_register(wave: u64, register: u64, offset: usize, size: usize, value: *mut u8) {
        with_register(wave, register, |process, wave, register| {
            let size = length(value, size)?;
            // SAFETY: the header demands room for so many.
            process.read_register(wave, register, offset, unsafe { std::slice::from_raw_parts_mut(value, size) })
        })
    }

    fn amd_dbgapi_write_register(wave: u64, register: u64, offset: usize, size: usize, value: *const u8) {
        with_register(wave, register, |process, wave, register| {
            let size = length(value, size)?;
            // SAFETY: the header demands so many.
            process.write_register(wave, register, offset, unsafe { std::slice::from_raw_parts(value, size) })
        })
    }

    // What is slow about reading a register is to suspend its queue, which this does by reading one.
    fn amd_dbgapi_prefetch_register(wave: u64, register: u64, _count: u64) {
        with_register(wave, register, |process, wave, register| process.read_register(wave, register, 0, &mut [0]))
    }
}
