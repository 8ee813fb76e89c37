//! Decides whether a wave that has stopped concerns the user.

use hetscope_dbgapi::{Space, WaveId, exception, reason};

use super::access::Access;
use super::gpu::{Around, Focus, Gpu};
use super::{News, Point};
use crate::error::Result;
use crate::value::{Standing, Value, address_text};

const PAGE_BITS: u32 = 12;

pub enum Cause {
    Breakpoint {
        number: u32,
        is_temporary: bool,
    },
    /// The old value is there if it has changed.
    Watch {
        number: u32,
        text: String,
        old: Option<String>,
        new: String,
    },
    Step {
        has_changed_frame: bool,
    },
    /// With the function's result.
    Returned(Option<Value>),
    /// As a sentence. The wave cannot go on.
    Fault(String),
    /// The kernel's own `__builtin_debugtrap()`.
    Trap,
    Interrupt,
}

pub struct Stop {
    pub wave: WaveId,
    pub lane: u32,
    pub standing: Standing,
    pub cause: Cause,
}

/// What the runtime is to be told of a wave with those reasons.
pub fn exceptions(reasons: u32) -> u64 {
    let all = [
        (reason::ASSERT_TRAP, exception::WAVE_ABORT),
        (reason::TRAP, exception::WAVE_TRAP),
        (reason::ARITHMETIC, exception::WAVE_MATH),
        (reason::MEMORY_VIOLATION, exception::WAVE_MEMORY),
        (reason::ADDRESS_ERROR, exception::WAVE_ADDRESS),
        (reason::ILLEGAL_INSTRUCTION, exception::WAVE_ILLEGAL),
    ];
    all.into_iter().filter(|it| reasons & it.0 != 0).fold(0, |all, it| all | it.1)
}

impl Gpu {
    /// The access that is at fault, which is at the wave's place or just before it, and the lane that made it.
    fn bad_access(&mut self, id: WaveId) -> Result<Option<(Access, usize, bool)>> {
        let wave = self.process.wave(id)?;
        let (pc, packet) =
            (wave.pc, crate::value::Item::of(&self.process, id, 0).map(|it| it.packet));
        let page = self.process.agent(self.process.queue(wave.queue)?.agent)?.fault_address;
        let is_bad = |&(space, address): &(Space, u64), bytes: u64, bits: u32| match space {
            Space::Local => packet.is_some_and(|it| address + bytes > it.lds_bytes.into()),
            Space::Lane => packet.is_some_and(|it| address + bytes > it.private_bytes.into()),
            _ => page.is_some_and(|it| {
                (address >> bits..=address.saturating_add(bytes - 1) >> bits)
                    .contains(&(it >> bits))
            }),
        };
        let mut accesses = Vec::new();
        for is_after in [false, true] {
            accesses.extend(
                self.access(id, pc, is_after)?
                    .filter(|it| !it.lanes.is_empty())
                    .map(|it| (it, is_after)),
            );
        }
        // Hardware names only the page.
        for bits in [0, PAGE_BITS] {
            let culprit =
                |it: &Access| it.lanes.iter().position(|(_, place)| is_bad(place, it.bytes, bits));
            if let Some((index, lane)) =
                accesses.iter().enumerate().find_map(|(index, it)| Some((index, culprit(&it.0)?)))
            {
                return Ok(Some(accesses.swap_remove(index))
                    .map(|(access, is_after)| (access, lane, is_after)));
            }
        }
        Ok(None)
    }

    fn fault(&mut self, id: WaveId, reasons: u32, lane: u32) -> Result<Stop> {
        let (mut lane, mut is_after) = (lane, reasons & (reason::ASSERT_TRAP | reason::TRAP) != 0);
        let text = if reasons & (reason::MEMORY_VIOLATION | reason::ADDRESS_ERROR) != 0 {
            match self.bad_access(id)? {
                Some((access, index, was_after)) => {
                    let (culprit, (space, address)) = access.lanes[index];
                    (lane, is_after) = (culprit, was_after);
                    let verb = if access.writes { "writes" } else { "reads" };
                    format!(
                        "Memory fault: the lane {verb} {} bytes at {}",
                        access.bytes,
                        address_text(space, address)
                    )
                }
                None => "Memory fault, in this lane or another that is active".into(),
            }
        } else if reasons & reason::ASSERT_TRAP != 0 {
            let look = self.look(Focus { wave: id, lane, frame: 0 }, usize::MAX)?;
            let is_assert = look
                .stack()?
                .calls
                .iter()
                .flat_map(|it| it.levels())
                .any(|it| it.name.starts_with("__assert"));
            if is_assert { "An assertion has failed" } else { "The kernel has aborted" }.into()
        } else {
            let kinds = [
                (reason::ILLEGAL_INSTRUCTION, "Illegal instruction, or one that is not simulated"),
                (reason::ARITHMETIC, "Arithmetic exception"),
            ];
            kinds
                .into_iter()
                .find(|it| reasons & it.0 != 0)
                .map_or("The kernel has trapped", |it| it.1)
                .into()
        };
        Ok(Stop {
            wave: id,
            lane,
            standing: Standing { is_after, level: None },
            cause: Cause::Fault(text),
        })
    }

    /// The first of the lanes that meets the point's condition, unless this hit is to be ignored.
    pub(super) fn meets(
        &mut self,
        (number, point): (u32, &mut Point),
        id: WaveId,
        lanes: &[u32],
        news: &mut Vec<News>,
    ) -> Result<Option<u32>> {
        let mut found = lanes.first().copied();
        if let Some((text, condition)) = &point.condition {
            let mut look = self.look(Focus { wave: id, lane: 0, frame: 0 }, 1)?;
            found = lanes.iter().copied().find(|&lane| {
                look.lane = lane;
                look.is_true(condition).unwrap_or_else(|error| {
                    news.push(News::Note(format!("the condition of breakpoint {number}, `{text}`, cannot be worked out: {error}")));
                    true
                })
            });
        }
        point.hits += u64::from(found.is_some());
        let is_ignored = found.is_some() && point.to_ignore > 0;
        point.to_ignore -= u64::from(is_ignored);
        Ok(found.filter(|_| !is_ignored))
    }

    fn breakpoint(&mut self, id: WaveId, around: &mut Around) -> Result<Option<Stop>> {
        let (pc, mut stops) = (self.process.wave(id)?.pc, Vec::<Stop>::new());
        for (&number, point) in around.points.all.iter_mut().filter(|it| it.1.is_enabled) {
            let Some(level) =
                point.locations().iter().find(|it| it.address == pc).map(|it| it.level)
            else {
                continue;
            };
            let (standing, is_temporary) =
                (Standing { is_after: false, level: Some(level) }, point.is_temporary);
            self.known.entry(id).or_default().standing = standing;
            let lane = self.meets((number, point), id, &self.active_lanes(id), around.news)?;
            let lane = lane.filter(|&lane| stops.iter().all(|it| it.lane != lane));
            stops.extend(lane.map(|lane| Stop {
                wave: id,
                lane,
                standing,
                cause: Cause::Breakpoint { number, is_temporary },
            }));
        }
        Ok(self.first_of(stops))
    }

    /// The others are told of by the next `continue`s.
    pub(super) fn first_of(&mut self, stops: Vec<Stop>) -> Option<Stop> {
        let mut stops = stops.into_iter();
        stops.next().inspect(|_| self.postponed.extend(stops))
    }

    /// A wave with no reason to stop is made ready, unless a step needs it to stay.
    fn judge(&mut self, id: WaveId, around: &mut Around) -> Result<Option<Stop>> {
        let Some(known) = self.known.get_mut(&id).filter(|_| self.process.wave(id).is_ok()) else {
            return Ok(None);
        };
        let (reasons, is_fault) = (std::mem::take(&mut known.reasons), known.exceptions != 0);
        let lane = |gpu: &Gpu| gpu.active_lanes(id).first().copied().unwrap_or(0);
        if is_fault {
            return self.fault(id, reasons, lane(self)).map(Some);
        }
        if reasons & reason::DEBUG_TRAP != 0 {
            return Ok(Some(Stop {
                wave: id,
                lane: lane(self),
                standing: Standing { is_after: true, level: None },
                cause: Cause::Trap,
            }));
        }
        let mut stop = self.watchpoint(id, reasons, around)?;
        if stop.is_none()
            && reasons & reason::BREAKPOINT != 0
            && !self.step.as_ref().is_some_and(|it| it.escorts.contains(&id))
        {
            stop = self.breakpoint(id, around)?;
        }
        if stop.is_some() { Ok(stop) } else { self.follow_step(id, reasons, around) }
    }

    pub(super) fn next_stop(&mut self, around: &mut Around) -> Result<Option<Stop>> {
        while let Some(stop) = self
            .postponed
            .pop_front_if(|it| self.step.as_ref().is_none_or(|step| step.wave == it.wave))
        {
            match stop.cause {
                Cause::Breakpoint { number, .. } | Cause::Watch { number, .. }
                    if around.points.enabled().all(|it| it.0 != number) =>
                {
                    _ = self.ready.insert(stop.wave)
                }
                _ => return Ok(Some(stop)),
            }
        }
        while let Some(index) = self
            .unjudged
            .iter()
            .position(|it| self.step.as_ref().is_none_or(|step| !step.left_behind.contains(it)))
        {
            let Some(id) = self.unjudged.remove(index) else { break };
            match self.judge(id, around)? {
                // Another wave's breakpoint does not take a step away from the user.
                Some(stop @ Stop { cause: Cause::Breakpoint { .. }, .. })
                    if self.step.as_ref().is_some_and(|it| it.wave != id) =>
                {
                    self.postponed.push_back(stop)
                }
                Some(stop) => return Ok(Some(stop)),
                None => {}
            }
        }
        Ok(None)
    }
}
