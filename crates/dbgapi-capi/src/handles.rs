//! The handles of what needs no process: a kind, a machine's number, and an index.

use hetscope_dbgapi::{AddressClass, Architecture, Error, Register, RegisterClass, Result, Space};

#[derive(Clone, Copy)]
pub enum Kind {
    Architecture = 1,
    Register,
    RegisterClass,
}

pub fn handle(kind: Kind, architecture: &Architecture, index: usize) -> u64 {
    (kind as u64) << 48 | u64::from(architecture.target.machine) << 16 | index as u64
}

pub fn of_architecture(architecture: &Architecture) -> u64 {
    handle(Kind::Architecture, architecture, 0)
}

pub fn of_register(architecture: &Architecture, register: Register) -> u64 {
    architecture
        .registers()
        .iter()
        .position(|&it| it == register)
        .map_or(0, |index| handle(Kind::Register, architecture, index))
}

fn split(kind: Kind, handle: u64) -> Option<(&'static Architecture, usize)> {
    Architecture::of_machine((handle >> 16) as u32)
        .filter(|_| handle >> 48 == kind as u64)
        .map(|it| (it, handle as usize & 0xffff))
}

pub fn architecture(handle: u64) -> Result<&'static Architecture> {
    split(Kind::Architecture, handle)
        .filter(|it| it.1 == 0)
        .map(|it| it.0)
        .ok_or(Error::NoArchitecture)
}

pub fn register(handle: u64) -> Result<(&'static Architecture, Register)> {
    split(Kind::Register, handle)
        .and_then(|(it, index)| Some((it, *it.registers().get(index)?)))
        .ok_or(Error::NoRegister)
}

pub fn register_class(handle: u64) -> Result<(&'static Architecture, RegisterClass)> {
    split(Kind::RegisterClass, handle)
        .and_then(|(it, index)| Some((it, *RegisterClass::ALL.get(index)?)))
        .ok_or(Error::NoRegisterClass)
}

/// The header fixes the global one's as 1.
pub fn of_space(space: Space) -> u64 {
    space as u64 + 1
}

pub fn space(handle: u64) -> Result<Space> {
    Space::ALL.into_iter().find(|&it| of_space(it) == handle).ok_or(Error::NoSpace)
}

/// It is one more than the class's number in DWARF.
pub fn address_class(handle: u64) -> Result<AddressClass> {
    AddressClass::ALL.get(handle.wrapping_sub(1) as usize).copied().ok_or(Error::NoAddressClass)
}
