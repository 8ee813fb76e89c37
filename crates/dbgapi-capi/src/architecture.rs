//! Architectures, and their address spaces and classes.

use hetscope_dbgapi::{AddressClass, Architecture, Error, Register, Scope, Space};

use crate::client::{Out, copy, put, put_list, queries};
use crate::handles;

queries! {
    fn amd_dbgapi_architecture_get_info(handle, query, answer) {
        let it = handles::architecture(handle)?;
        match query {
            1 => answer.text(it.target.name),
            2 => answer.is(u32::from(it.target.machine)),
            3 => answer.is(it.largest_instruction()),
            4 | 5 | 7 => answer.is(Architecture::ALIGNMENT),
            6 => answer.with(|| copy(&it.breakpoint())),
            8 => answer.is(handles::of_register(it, Register::Pc)),
            _ => Err(Error::Argument),
        }
    }

    fn amd_dbgapi_address_class_get_info(handle, query, answer) {
        let it = handles::address_class(handle)?;
        match query {
            1 => answer.text(it.name),
            2 => answer.is(handles::of_space(it.space)),
            3 => answer.is(handle - 1),
            _ => Err(Error::Argument),
        }
    }

    fn amd_dbgapi_address_space_get_info(handle, query, answer) {
        const ANY_ACCESS: u32 = 1;

        let it = handles::space(handle)?;
        match query {
            1 => answer.text(it.name()),
            2 => answer.wide(it.bits()),
            3 => answer.is(it.null()),
            4 => answer.is(ANY_ACCESS),
            5 => answer.is(it.dwarf()),
            _ => Err(Error::Argument),
        }
    }
}

crate::exports! {
    fn amd_dbgapi_get_architecture(machine: u32, out: Out<u64>) {
        out.as_ref().ok_or(Error::Argument)?;
        put(out, Architecture::of_machine(machine).map(handles::of_architecture).ok_or(Error::NoMachine)?)
    }

    fn amd_dbgapi_architecture_address_class_list(architecture: u64, count: Out<usize>, list: Out<usize>) {
        handles::architecture(architecture)?;
        put_list(count, list, 1..=AddressClass::ALL.len() as u64)
    }

    fn amd_dbgapi_architecture_address_space_list(architecture: u64, count: Out<usize>, list: Out<usize>) {
        handles::architecture(architecture)?;
        put_list(count, list, Space::ALL.map(handles::of_space))
    }

    fn amd_dbgapi_dwarf_address_class_to_address_class(architecture: u64, number: u64, out: Out<u64>) {
        handles::architecture(architecture).and(out.as_ref().ok_or(Error::Argument))?;
        put(out, number.checked_add(1).filter(|&it| handles::address_class(it).is_ok()).ok_or(Error::Incompatible)?)
    }

    fn amd_dbgapi_dwarf_address_space_to_address_space(architecture: u64, number: u64, out: Out<u64>) {
        handles::architecture(architecture).and(out.as_ref().ok_or(Error::Argument))?;
        put(out, Space::ALL.into_iter().find(|it| it.dwarf() == number).map(handles::of_space).ok_or(Error::Incompatible)?)
    }

    fn amd_dbgapi_address_dependency(space: u64, address: u64, out: Out<u32>) {
        let number = match handles::space(space)?.scope(address) {
            Scope::Lane => 1,
            Scope::Wave => 2,
            Scope::Workgroup => 3,
            Scope::Process => 5,
        };
        put(out, number)
    }
}
