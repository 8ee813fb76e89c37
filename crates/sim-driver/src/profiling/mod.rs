//! Runs PM4 commands on the registers that work counters and thread traces.

mod counts;
mod trace;

use std::collections::HashMap;

use hetscope_aqlprofile::{Command, Gpu, Place};
use hetscope_isa::Target;
use hetscope_sim::Dispatch;
use zerocopy::IntoBytes;

use self::counts::Counts;
use self::trace::Trace;
use crate::memory::Space;
use crate::{Fault, topology};

pub struct Registers {
    target: &'static Target,
    gpu: Gpu,
    values: HashMap<u32, u32>,
    counts: Option<Counts>,
    trace: Option<Trace>,
}

/// What commands mean for more than the registers.
#[derive(Default)]
pub struct Effects {
    pub has_new_code: bool,
    /// Whether the later dispatches of their queue count.
    pub counts: Option<bool>,
}

impl Registers {
    pub fn new(settings: &crate::Settings) -> Option<Registers> {
        let target = settings.target;
        let gpu = Gpu::new(target.name, topology::shape(settings)).ok()?;
        Some(Registers { target, gpu, values: HashMap::new(), counts: None, trace: None })
    }

    fn named(&self, name: &str) -> u32 {
        self.gpu.register(name).and_then(|it| self.values.get(&it).copied()).unwrap_or(0)
    }

    fn read(&self, register: u32) -> u32 {
        /// Of `GRBM_GFX_INDEX`: the engine, the array and the instance.
        const PLACE: u32 = 0xff_ffff;

        let Some((block, select, is_high)) = self.gpu.counter_at(register) else {
            return self.values.get(&register).copied().unwrap_or(0);
        };
        let event = self.values.get(&select).map(|it| it & block.events);
        let count = event.and_then(|event| self.counts.as_ref()?.of(block.name, event));
        // All waves run on the first unit.
        let value = count.map_or(hetscope_aqlprofile::NOT_SIMULATED, |it| {
            if self.named("GRBM_GFX_INDEX") & PLACE == 0 { it } else { 0 }
        });
        (value >> if is_high { 32 } else { 0 }) as u32
    }

    fn write(
        &mut self,
        space: &Space,
        register: u32,
        value: u32,
        effects: &mut Effects,
    ) -> Result<(), Fault> {
        const RESET: u32 = 0;

        self.values.insert(register, value);
        let is = |name| self.gpu.register(name) == Some(register);
        if is("COMPUTE_PERFCOUNT_ENABLE") {
            effects.counts = Some(value & 1 == 1);
        } else if is("CP_PERFMON_CNTL") && value & 15 == RESET {
            self.counts.get_or_insert_with(|| Counts::new(self.target)).reset();
        } else if is("SQ_THREAD_TRACE_USERDATA_2") {
            self.trace.iter_mut().for_each(|it| it.mark(value));
        } else if let Some(is_on) = trace::switch(self.target, is, value) {
            let ended = self.trace.take().map(|it| it.finish(space, &self.gpu)).transpose()?;
            self.values.extend(self.gpu.register("SQ_THREAD_TRACE_WPTR").zip(ended));
            self.trace = is_on.then(|| Trace::new(self.target, |name| self.named(name)));
        }
        Ok(())
    }

    fn copy(
        &mut self,
        space: &Space,
        [from, to]: [Place; 2],
        is_wide: bool,
        effects: &mut Effects,
    ) -> Result<(), Fault> {
        let (mut value, bytes) = (0_u64, if is_wide { 8 } else { 4 });
        match from {
            Place::Register(it) | Place::Privileged(it) => value = self.read(it as u32).into(),
            Place::Memory(it) | Place::Cached(it) => {
                space.read(it, &mut value.as_mut_bytes()[..bytes])?
            }
            Place::Value(it) => value = it.into(),
            Place::Clock => value = crate::now(),
        }
        match to {
            Place::Register(it) | Place::Privileged(it) => {
                self.write(space, it as u32, value as u32, effects)
            }
            Place::Memory(it) | Place::Cached(it) => space.put(it, &value.as_bytes()[..bytes]),
            _ => Err(Fault::Unsupported("a copy to a constant".into())),
        }
    }

    pub fn run(&mut self, space: &Space, mut words: &[u32]) -> Result<Effects, Fault> {
        let mut effects = Effects::default();
        while let Some(first) = words.first() {
            let command;
            (command, words) = Command::decode(words)
                .ok_or_else(|| Fault::Unsupported(format!("the PM4 command {first:#010x}")))?;
            match command {
                Command::SetShaderRegister { register, value }
                | Command::SetUserRegister { register, value } => {
                    self.write(space, register, value, &mut effects)?
                }
                Command::Feed { register, values } => values
                    .iter()
                    .try_for_each(|&it| self.write(space, register, it, &mut effects))?,
                Command::Copy { from, to, wide, .. } => {
                    self.copy(space, [from, to], wide, &mut effects)?
                }
                Command::OnDies { mask, words: count } if mask & 1 == 0 => {
                    words = words.get(count as usize..).unwrap_or_default()
                }
                Command::Flush { .. } => effects.has_new_code = true,
                // Nothing is ever under way between commands.
                Command::Wait { .. }
                | Command::Event(_)
                | Command::OnDies { .. }
                | Command::Nop => {}
            }
        }
        self.trace.iter_mut().filter(|_| effects.has_new_code).for_each(Trace::forget_code);
        Ok(effects)
    }

    /// How many instructions a thread trace could take.
    pub fn room_for_steps(&self) -> u64 {
        self.trace.as_ref().map_or(0, Trace::room_for_steps)
    }

    /// To be called after each of a dispatch's rounds.
    pub fn follow(&mut self, space: &Space, dispatch: &mut Dispatch) -> Result<(), Fault> {
        self.trace.as_mut().map_or(Ok(()), |it| it.follow(space, dispatch))
    }

    /// To be called when a dispatch that counts has ended.
    pub fn count(&mut self, dispatch: &Dispatch) {
        const START: u32 = 1;
        if self.named("CP_PERFMON_CNTL") & 15 == START {
            self.counts.iter_mut().for_each(|it| it.add(dispatch));
        }
    }
}
