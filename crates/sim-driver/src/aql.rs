//! Works a queue of AQL packets as the firmware does, one after another.

use std::mem::offset_of;

use hetscope_kfd::context::Generation;
use hetscope_kfd::ioctl::CreateQueue;
use hetscope_kfd::queue::{
    Barrier, PACKET_BYTES, PROFILES, Signal, USES_SCRATCH_ONCE, ValueBarrier, complaint, field,
    packet,
};
use hetscope_sim::{Debugging, Dispatch, Launch, Options, Packet, Progress, Scratch, StartError};
use zerocopy::{IntoBytes, transmute};

use crate::debug::{SaveArea, Saved};
use crate::loaded::Code;
use crate::memory::Space;
use crate::process::{Gpu, Process};
use crate::profiling::Effects;
use crate::{Fault, Turn, topology};

/// What the size of an indirect buffer can be.
const MOST_COMMAND_WORDS: u32 = (1 << 20) - 1;

#[derive(Default)]
pub struct Aql {
    running: Option<(Dispatch, Code, Saved)>,
    /// When the packet at the head was first seen.
    started: Option<u64>,
    /// The runtime has been told something, and has yet to clear the inactive signal.
    awaits_runtime: bool,
    has_asked_for_scratch: bool,
    is_counted: bool,
    /// From then on, a debugger may have changed the code.
    has_been_suspended: bool,
}

/// The packet at the head of a queue.
struct Head {
    /// The address of the runtime's `amd_queue_t`.
    queue: u64,
    about: CreateQueue,
    index: u64,
    address: u64,
    words: [u64; 8],
}

fn value(space: &Space, signal: u64) -> Result<i64, Fault> {
    space.get(signal.wrapping_add(offset_of!(Signal, value) as u64))
}

fn is_open(space: &Space, barrier: Barrier) -> Result<bool, Fault> {
    let (mut all, mut any) = (true, false);
    for signal in barrier.signals.into_iter().filter(|&it| it != 0) {
        let is_done = value(space, signal)? == 0;
        (all, any) = (all && is_done, any || is_done);
    }
    Ok(if barrier.header as u8 == packet::BARRIER_AND { all } else { any })
}

fn has_value(space: &Space, barrier: ValueBarrier) -> Result<bool, Fault> {
    if barrier.signal == 0 {
        return Ok(true);
    }
    let found = value(space, barrier.signal)? & barrier.mask;
    let answers = [
        found == barrier.value,
        found != barrier.value,
        found < barrier.value,
        found >= barrier.value,
    ];
    answers
        .get(barrier.condition as usize)
        .copied()
        .ok_or(Fault::Unsupported(format!("a barrier with condition {}", barrier.condition)))
}

fn run_commands(process: &Process, gpu: &mut Gpu, words: [u32; 16]) -> Result<Effects, Fault> {
    let mut commands = vec![0_u32; (words[4] & MOST_COMMAND_WORDS) as usize];
    process.space.read(
        u64::from(words[3] & 0xffff) << 32 | u64::from(words[2] & !3),
        commands.as_mut_bytes(),
    )?;
    gpu.registers.run(&process.space, &commands)
}

fn generation(process: &Process) -> Generation {
    Generation::of(process.shared.settings.target.name).expect("a simulated target has one")
}

fn save_area(process: &Process, queue: &CreateQueue) -> SaveArea {
    let shape = topology::shape(&process.shared.settings);
    SaveArea {
        generation: generation(process),
        queue: *queue,
        engines: shape.engines,
        most_waves: shape.units * topology::WAVES_PER_UNIT,
    }
}

/// Runs a round, in which waves that stop wait for the debugger, if there is one.
fn advance(
    process: &Process,
    queue: &CreateQueue,
    dispatch: &mut Dispatch,
    saved: &mut Saved,
) -> Result<Progress, Fault> {
    let (targets, area) = (&process.shared.targets, save_area(process, queue));
    let settings = targets.settings(process.pid);
    let is_abandoned =
        settings.is_none() && dispatch.groups().flat_map(|it| &it.waves).any(|it| it.is_halted);
    if is_abandoned || targets.is_doomed(process.pid, queue.id) {
        return saved.give_up(dispatch).then_some(Progress::Stopped).ok_or(Fault::Abandoned);
    }
    dispatch.debug(settings.map_or(Debugging::default(), |it| Debugging {
        most_groups: Some(area.most_groups(dispatch).max(1)),
        ..it
    }));
    let progress = dispatch.advance(&process.is_wanted);
    if progress != Progress::Stopped || settings.is_none() {
        return Ok(progress);
    }
    let parks = area.generation.parks(process.handler_version().unwrap_or(0));
    let (exceptions, address) = saved.trap(area.generation, parks, dispatch);
    targets.raise(process.pid, queue.id, exceptions, address);
    Ok(Progress::Running)
}

/// The queue's scratch memory, if it has enough for a wave.
fn scratch(process: &Process, queue: u64, wave_bytes: u32) -> Result<Option<Scratch>, Fault> {
    let engines = topology::shape(&process.shared.settings).engines;
    let ring =
        generation(process).scratch_ring(process.space.get(queue + field::SCRATCH_RING)?, engines);
    let address = process.space.get::<u64>(queue + field::SCRATCH_BUFFER)? & ((1 << 48) - 1);
    let (slots, slot_bytes) = (ring.slots_per_engine * engines, ring.slot_bytes);
    Ok((slots > 0 && slot_bytes >= wave_bytes).then_some(Scratch {
        address,
        wave_bytes,
        slot_bytes,
        slots,
        is_zeroed: false,
    }))
}

impl Aql {
    fn complain(&mut self, process: &Process, queue: u64, complaint: u64) -> Result<(), Fault> {
        self.awaits_runtime = true;
        process.signal(process.space.get(queue + field::INACTIVE_SIGNAL)?, |_| complaint)
    }

    /// Starts the kernel, or asks the runtime for scratch memory.
    fn start(&mut self, process: &Process, gpu: &mut Gpu, head: &Head) -> Result<(), Fault> {
        let packet: Packet = transmute!(head.words);
        let code = gpu.loaded.code(process, packet.descriptor)?;
        let wave_bytes =
            (packet.private_bytes.saturating_add(3) & !3).saturating_mul(code.kernel.wave_size);
        let found = if wave_bytes > 0 {
            scratch(process, head.queue, wave_bytes)?
        } else {
            Some(Scratch::default())
        };
        let Some(scratch) = found else {
            if std::mem::replace(&mut self.has_asked_for_scratch, true) {
                return Err(StartError::Scratch.into());
            }
            let complaint = if code.kernel.wave_size == 32 {
                complaint::NO_SCRATCH_FOR_WAVE32
            } else {
                complaint::NO_SCRATCH
            };
            return self.complain(process, head.queue, complaint);
        };
        if process.shared.targets.is_debugged(process.pid) || self.has_been_suspended {
            code.kernel.forget_code();
        }
        let launch = Launch {
            packet,
            packet_address: head.address,
            queue_address: head.queue,
            dispatch_id: head.index,
            scratch,
            lds_gaps: Vec::new(),
        };
        let options = code.options(process.shared.settings.options);
        let options = Options { trail_steps: gpu.registers.room_for_steps(), ..options };
        self.running = Some((
            Dispatch::new(&process.space.gpu, code.kernel.clone(), launch, options)?,
            code,
            Saved::default(),
        ));
        (self.has_asked_for_scratch, self.started) = (false, Some(crate::now()));
        Ok(())
    }

    /// Runs a round. Returns nothing once the kernel has ended.
    fn dispatch(
        &mut self,
        process: &Process,
        gpu: &mut Gpu,
        head: &Head,
    ) -> Result<Option<Turn>, Fault> {
        if self.running.is_none() {
            self.start(process, gpu, head)?;
        }
        let Some((dispatch, code, saved)) = &mut self.running else {
            return Ok(Some(Turn::Worked));
        };
        let progress = advance(process, &head.about, dispatch, saved)?;
        dispatch.take_interrupts().into_iter().for_each(|it| process.events.interrupt(it));
        gpu.registers.follow(&process.space, dispatch)?;
        match progress {
            Progress::Running => return Ok(Some(Turn::Worked)),
            Progress::Waiting => return Ok(Some(Turn::Waiting)),
            _ => process.shared.findings.add(dispatch, code, process.shared.settings.options),
        }
        if progress != Progress::Finished {
            return Err(Fault::Kernel);
        }
        if self.is_counted {
            gpu.registers.count(dispatch);
        }
        let has_scratch = dispatch.launch().packet.private_bytes > 0;
        self.running = None;
        if has_scratch
            && process.space.get::<u32>(head.queue + field::PROPERTIES)? & USES_SCRATCH_ONCE != 0
        {
            self.complain(process, head.queue, complaint::SCRATCH_IS_FREE)?;
        }
        Ok(None)
    }

    pub fn save(&mut self, process: &Process, queue: &CreateQueue) -> Result<(), Fault> {
        let area = save_area(process, queue);
        self.has_been_suspended = true;
        match &mut self.running {
            Some((dispatch, _, saved)) => saved.save(&process.space, &area, dispatch),
            None => area.save_nothing(&process.space),
        }
    }

    pub fn restore(&mut self, process: &Process) -> Result<(), Fault> {
        self.running.as_mut().map_or(Ok(()), |(dispatch, _, saved)| {
            saved.restore(&process.space, generation(process), dispatch)
        })
    }

    fn complete(&mut self, process: &Process, head: &Head) -> Result<(), Fault> {
        let (space, signal, started) = (&process.space, head.words[7], self.started.take());
        if signal != 0 && space.get::<u32>(head.queue + field::PROPERTIES)? & PROFILES != 0 {
            let now = crate::now();
            space.put(
                signal.wrapping_add(offset_of!(Signal, start) as u64),
                &[started.unwrap_or(now), now],
            )?;
        }
        space.put(head.address, &u16::from(packet::INVALID))?;
        space.update(head.queue + field::READ_INDEX, |index| index.wrapping_add(1))?;
        if signal == 0 { Ok(()) } else { process.signal(signal, |value| value.wrapping_sub(1)) }
    }

    pub fn turn(
        &mut self,
        process: &Process,
        gpu: &mut Gpu,
        about: &CreateQueue,
    ) -> Result<Turn, Fault> {
        let (space, queue) = (&process.space, about.read_pointer.wrapping_sub(field::READ_INDEX));
        let index: u64 = space.get(about.read_pointer)?;
        self.awaits_runtime =
            self.awaits_runtime && value(space, space.get(queue + field::INACTIVE_SIGNAL)?)? != 0;
        let address =
            about.ring.wrapping_add(index.wrapping_mul(PACKET_BYTES) % u64::from(about.ring_bytes));
        // The header is written last, so it is read first.
        if self.awaits_runtime
            || index >= space.get(about.write_pointer)?
            || space.get::<u8>(address)? == packet::INVALID
        {
            return Ok(Turn::Idle);
        }
        let head = Head { queue, about: *about, index, address, words: space.get(address)? };
        self.started.get_or_insert_with(crate::now);
        let [kind, _, format, ..] = head.words[0].to_le_bytes();
        let is_done = match (kind, format) {
            (packet::DISPATCH, _) => match self.dispatch(process, gpu, &head)? {
                Some(turn) => return Ok(turn),
                None => true,
            },
            (packet::BARRIER_AND | packet::BARRIER_OR, _) => {
                is_open(space, transmute!(head.words))?
            }
            (packet::VENDOR, packet::BARRIER_VALUE) => has_value(space, space.get(address)?)?,
            (packet::VENDOR, packet::PM4) => {
                let effects = run_commands(process, gpu, transmute!(head.words))?;
                self.is_counted = effects.counts.unwrap_or(self.is_counted);
                if effects.has_new_code {
                    gpu.loaded.forget();
                }
                true
            }
            _ => {
                return Err(Fault::Unsupported(format!(
                    "a packet of type {kind} and format {format}"
                )));
            }
        };
        if is_done { self.complete(process, &head).map(|()| Turn::Worked) } else { Ok(Turn::Idle) }
    }
}
