//! Attaching, a process's settings, and its events.

use std::ffi::c_void;
use std::os::fd::AsRawFd;

use hetscope_dbgapi::{BreakpointId, Error, Event, EventId, Origin, Process, Result, open_driver};

use crate::client::{self, ClientProcess, Out, copy, flag, given, put, queries};
use crate::library::{self, Attached, with_all, with_owner, with_process, with_some};

const LITTLE_ENDIAN: u32 = 1;

#[repr(C)]
struct CoreState {
    byte_order: u32,
    size: usize,
    data: *mut c_void,
}

fn attach(client: usize) -> Result<Process> {
    const PID: u32 = 1;
    const CORE_STATE: u32 = 2;

    let (callbacks, mut pid) = (client::callbacks()?, 0_i32);
    let mut core = CoreState { byte_order: 0, size: 0, data: std::ptr::null_mut() };
    let attach = |origin| Process::attach(origin, Box::new(ClientProcess(client)));
    // SAFETY: each has its query's type, and the note is ours until it is freed.
    unsafe {
        match Error::of_status((callbacks.ask)(
            client,
            PID,
            size_of_val(&pid),
            (&raw mut pid).cast(),
        )) {
            None => attach(Origin::Live(pid, open_driver().ok())),
            Some(Error::NotAvailable)
                if (callbacks.ask)(
                    client,
                    CORE_STATE,
                    size_of_val(&core),
                    (&raw mut core).cast(),
                ) == 0
                    && !core.data.is_null() =>
            {
                let note = std::slice::from_raw_parts(core.data.cast(), core.size);
                let process = if core.byte_order == LITTLE_ENDIAN {
                    attach(Origin::Core(note))
                } else {
                    Err(Error::Restricted)
                };
                (callbacks.free)(core.data);
                process
            }
            Some(Error::NotAvailable | Error::Exited) => attach(Origin::Nothing),
            Some(_) => Err(Error::Callback),
        }
    }
}

fn kind(event: Event) -> u32 {
    match event {
        Event::Stopped(_) => 1,
        Event::StepEnded(_) => 2,
        Event::CodeChanged(..) => 3,
        Event::ThreadMayGo(..) => 4,
        Event::Runtime(_) => 5,
    }
}

fn with_event(id: u64, body: impl FnOnce(&mut Process, EventId) -> Result) -> Result {
    with_owner(Error::NoEvent, |it| it.event(EventId(id)).is_ok(), |it| body(it, EventId(id)))
}

fn with_breakpoint(id: u64, body: impl FnOnce(&mut Process) -> Result) -> Result {
    with_owner(
        Error::NoBreakpoint,
        |it| it.loader_breakpoint().is_some_and(|it| it.0.0 == id),
        body,
    )
}

queries! {
    fn amd_dbgapi_process_get_info(handle, query, answer) {
        with_process(handle, |it| match query {
            1 => answer.is(it.notifier().as_raw_fd()),
            2 => answer.wide(it.watchpoint_count()),
            3 => answer.is(if it.watchpoint_count() == 0 { 0 } else { 2 - u32::from(it.owns_watchpoints()) }),
            4 => answer.is(u32::from(it.has_precise_memory())),
            5 => answer.is(u32::from(it.has_precise_arithmetic())),
            6 => answer.with(|| it.pid.ok_or(Error::NotAvailable)),
            7 => answer.with(|| it.core_note().and_then(|note| Ok([LITTLE_ENDIAN as usize, note.len(), copy(&note[..])?]))),
            _ => Err(Error::Argument),
        })
    }

    fn amd_dbgapi_event_get_info(handle, query, answer) {
        with_event(handle, |process, id| match (query, process.event(id)?) {
            (1, _) => answer.is(process.id.0),
            (2, event) => answer.is(kind(event)),
            (3, Event::Stopped(wave) | Event::StepEnded(wave)) => answer.is(wave.0),
            (4, Event::ThreadMayGo(breakpoint, _)) => answer.is(breakpoint.0),
            (5, Event::ThreadMayGo(_, thread)) => answer.is(thread),
            (6, Event::Runtime(state)) => answer.is(state as u32 + 1),
            _ => Err(Error::Argument),
        })
    }

    fn amd_dbgapi_breakpoint_get_info(handle, query, answer) {
        with_breakpoint(handle, |it| if query == 1 { answer.is(it.id.0) } else { Err(Error::Argument) })
    }
}

crate::exports! {
    fn amd_dbgapi_process_attach(client: usize, out: Out<u64>) {
        let out = given(out.filter(|_| client != 0))?;
        with_all(|all| all.iter().all(|it| it.client != client).then_some(()).ok_or(Error::AlreadyAttached))?;
        let process = attach(client)?;
        out.write(process.id.0);
        with_all(|all| {
            all.push(Attached { process, client, breakpoint: None, lists: Default::default() });
            Ok(())
        })?;
        library::update_breakpoints()
    }

    fn amd_dbgapi_process_detach(process: u64) {
        library::detach(with_all(|all| all.extract_if(.., |it| it.process.id.0 == process).next().ok_or(Error::NoProcess))?)
    }

    fn amd_dbgapi_process_set_progress(process: u64, progress: u32) {
        let may_rest = flag(progress)?;
        with_some(process, |all| all.into_iter().try_for_each(|it| it.process.set_progress(!may_rest)))
    }

    fn amd_dbgapi_process_set_wave_creation(process: u64, creation: u32) {
        with_process(process, |it| it.halt_new_waves(flag(creation)?))
    }

    fn amd_dbgapi_set_memory_precision(process: u64, precision: u32) {
        with_process(process, |it| it.set_precise_memory(flag(precision)?))
    }

    fn amd_dbgapi_set_alu_exceptions_precision(process: u64, precision: u32) {
        with_process(process, |it| it.set_precise_arithmetic(flag(precision)?))
    }

    fn amd_dbgapi_process_freeze(process: u64) {
        with_process(process, Process::freeze)
    }

    fn amd_dbgapi_process_unfreeze(process: u64) {
        with_process(process, Process::unfreeze)
    }

    fn amd_dbgapi_process_next_pending_event(process: u64, id: Out<u64>, out: Out<u32>) {
        let (id, out) = (given(id)?, given(out)?);
        let next = with_some(process, |all| all.into_iter().find_map(|it| it.process.next_event().transpose()).transpose())?;
        id.write(next.map_or(0, |it| it.0.0));
        out.write(next.map_or(0, |it| kind(it.1)));
        library::update_breakpoints()
    }

    fn amd_dbgapi_event_processed(event: u64) {
        with_event(event, Process::finish_event)
    }

    fn amd_dbgapi_report_breakpoint_hit(breakpoint: u64, thread: usize, action: Out<u32>) {
        let action = given(action)?;
        with_breakpoint(breakpoint, |it| put(Some(action), 1 + u32::from(it.report_hit(BreakpointId(breakpoint), thread)?)))
    }
}
