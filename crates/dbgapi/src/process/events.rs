//! Events, and the runtime and its loader, from which some come.

use std::io::Write;

use hetscope_kfd::debug::{self, MemoryFault, Runtime};
use hetscope_kfd::loader::List;

use super::unless_gone;
use crate::*;

const HANDLERS: std::ops::RangeInclusive<u32> = 8..=11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeState {
    Loaded,
    Unloaded,
    /// It is there, and cannot be debugged.
    Restricted,
}

/// A thread is whatever the client calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Stopped(WaveId),
    /// Its single step has ended it, or was called off.
    StepEnded(WaveId),
    /// The loader's thread waits until this is processed, so breakpoints can be set before the code runs.
    CodeChanged(BreakpointId, usize),
    ThreadMayGo(BreakpointId, usize),
    /// The runtime waits until this is processed.
    Runtime(RuntimeState),
}

pub struct Entry {
    event: Event,
    pub is_taken: bool,
    /// The runtime was there before the debugger, and does not wait.
    is_old: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeObject {
    pub uri: String,
    pub load: u64,
}

impl Process {
    pub(super) fn raise(&mut self, event: Event) -> EventId {
        let id = EventId::new();
        self.events.insert(id, Entry { event, is_taken: false, is_old: self.is_attaching });
        // The client takes all that there are, so the first is enough.
        if self.pending.is_empty() {
            _ = (&self.notifier.1).write(b".");
        }
        self.pending.push_back(id);
        id
    }

    fn judge(&mut self, runtime: &Runtime) -> Result<RuntimeState> {
        let why = match runtime.state {
            debug::RUNTIME_DISABLED => return Ok(RuntimeState::Unloaded),
            debug::RUNTIME_ENABLED => {
                self.handler = self.memory.get::<List>(runtime.loader)?.version;
                if HANDLERS.contains(&self.handler) {
                    return Ok(RuntimeState::Loaded);
                }
                format!("the runtime's trap handler is of version {}, and 8 to 11 are known; use ROCm 5.7 or later", self.handler)
            }
            _ => "the driver cannot debug the process now; another debugger or a profiler may have the GPU".into(),
        };
        self.memory.client.warn(&why);
        Ok(RuntimeState::Restricted)
    }

    pub(super) fn change_runtime(&mut self, runtime: Runtime) -> Result {
        (self.state, self.runtime, self.loader_breakpoint) = (self.judge(&runtime)?, runtime, None);
        self.raise(Event::Runtime(self.state));
        if self.state != RuntimeState::Loaded {
            self.code_objects.clear();
            self.keep_queues(|_| false);
            return self.driver.as_ref().map_or(Ok(()), |it| it.subscribe(exception::RUNTIME));
        }
        if let Some(driver) = &self.driver {
            driver
                .subscribe(exception::RUNTIME | exception::OF_WAVES | exception::DEVICE_MEMORY)?;
            driver.halt_new_waves(self.halts_new_waves)?;
            driver.set_flags(self.flags)?;
            self.loader_breakpoint =
                Some((BreakpointId::new(), self.memory.get::<List>(runtime.loader)?.hook));
        }
        self.place_watchpoints()?;
        self.find_code()?;
        self.suspend_all()?;
        if self.core.is_some() {
            Vec::from_iter(self.waves.keys().copied()).into_iter().for_each(|it| self.halt(it));
        }
        Ok(())
    }

    /// Returns whether the list has changed.
    fn find_code(&mut self) -> Result<bool> {
        let (list, memory) = (self.memory.get::<List>(self.runtime.loader)?, &self.memory);
        if list.is_changing != 0 {
            return Ok(false);
        }
        let peek = |address, bytes: &mut [u8]| memory.read(address, bytes).is_ok();
        let found = list
            .links(peek)
            .filter_map(|link| Some(CodeObject { uri: link.uri(peek)?, load: link.load }));
        let (mut new, before) =
            (std::collections::BTreeSet::from_iter(found), self.code_objects.len());
        self.code_objects.retain(|_, it| new.remove(it));
        let has_changed = !new.is_empty() || self.code_objects.len() < before;
        self.code_objects.extend(new.into_iter().map(|it| (CodeObjectId::new(), it)));
        Ok(has_changed)
    }

    pub fn code_objects(&self) -> impl Iterator<Item = (CodeObjectId, &CodeObject)> {
        self.code_objects.iter().map(|(&id, it)| (id, it))
    }

    pub fn code_object(&self, id: CodeObjectId) -> Result<&CodeObject> {
        self.code_objects.get(&id).ok_or(Error::NoCodeObject)
    }

    /// Where the client is to have a breakpoint in the host's code. It changes only with a [`Event::Runtime`].
    pub fn loader_breakpoint(&self) -> Option<(BreakpointId, u64)> {
        self.loader_breakpoint
    }

    /// Returns whether the thread has to wait for [`Event::ThreadMayGo`].
    pub fn report_hit(&mut self, breakpoint: BreakpointId, thread: usize) -> Result<bool> {
        self.loader_breakpoint.filter(|it| it.0 == breakpoint).ok_or(Error::NoBreakpoint)?;
        let has_changed =
            self.find_code().or_else(|error| unless_gone(Err(error)).map(|()| false))?;
        Ok(has_changed.then(|| self.raise(Event::CodeChanged(breakpoint, thread))).is_some())
    }

    /// Turns the driver's exceptions into events.
    fn listen(&mut self) -> Result {
        let (mut have_waves_stopped, mut faulted) = (false, Vec::new());
        while let Some(driver) = &self.driver
            && let Some(raised) = driver.next_event()?
        {
            have_waves_stopped |=
                raised.exceptions & (exception::OF_WAVES | exception::DEVICE_MEMORY) != 0;
            if raised.exceptions & exception::DEVICE_MEMORY != 0 {
                faulted.push((
                    raised.gpu,
                    driver.explain::<MemoryFault>(exception::DEVICE_MEMORY, raised.gpu)?.address,
                ));
            } else if raised.exceptions & exception::RUNTIME != 0 {
                let runtime = driver.explain(exception::RUNTIME, 0)?;
                self.change_runtime(runtime)?;
            }
        }
        if have_waves_stopped {
            self.suspend_all()?;
        }
        for (gpu, address) in faulted {
            let is_a_waves =
                self.waves.values().any(|it| it.reasons & reason::MEMORY_VIOLATION != 0);
            self.agents
                .values_mut()
                .filter(|it| it.device.gpu == gpu)
                .for_each(|it| it.fault_address = is_a_waves.then_some(address));
            // No wave has stopped for a copy engine's, so nobody would pass it on.
            if !is_a_waves {
                self.tell(|it| it.tell_runtime(exception::DEVICE_MEMORY, gpu, 0))?;
            }
        }
        Ok(())
    }

    pub fn next_event(&mut self) -> Result<Option<(EventId, Event)>> {
        if self.pending.is_empty() {
            unless_gone(self.holding(Process::listen))?;
        }
        let taken = self.pending.pop_front().and_then(|id| Some((id, self.events.get_mut(&id)?)));
        Ok(taken.map(|(id, entry)| {
            entry.is_taken = true;
            (id, entry.event)
        }))
    }

    /// One that has been taken, and not yet processed.
    pub fn event(&self, id: EventId) -> Result<Event> {
        self.events.get(&id).filter(|it| it.is_taken).map(|it| it.event).ok_or(Error::NoEvent)
    }

    pub fn finish_event(&mut self, id: EventId) -> Result {
        let (event, entry) = (self.event(id)?, self.events.remove(&id));
        match (event, &self.driver) {
            (Event::Runtime(_), Some(driver)) if entry.is_some_and(|it| !it.is_old) => {
                unless_gone(driver.tell_runtime(exception::RUNTIME, 0, 0))
            }
            (Event::CodeChanged(breakpoint, thread), _) => {
                // That empties the instruction caches, which may hold the code as it was without breakpoints.
                self.holding(Process::suspend_all)?;
                self.raise(Event::ThreadMayGo(breakpoint, thread));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
