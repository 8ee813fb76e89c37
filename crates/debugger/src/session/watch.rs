//! Watchpoints. The hardware sees global and private memory. For the LDS, the waves of the group single-step.

use std::collections::btree_map::Entry;
use std::ops::Range;

use hetscope_dbgapi::{Space, WatchKind, WaveId, reason};

use super::gpu::{Around, Focus, Gpu};
use super::judge::{Cause, Stop};
use super::{Kind, News, Points, Session};
use crate::error::{Error, Result, usage};
use crate::expression::parse;
use crate::value::{Format, Stack, Standing, Value};

/// Of a private variable.
#[derive(Clone, Copy)]
struct Owner {
    lane: u32,
    /// How many calls there are with its own, and where that one's function starts.
    depth: usize,
    function: Option<u64>,
}

impl Owner {
    fn new(stack: &Stack, lane: u32, depth: usize) -> Owner {
        let call = stack.calls.iter().rev().nth(depth - 1);
        Owner {
            lane,
            depth,
            function: call
                .and_then(|it| it.function())
                .map(|(code, it)| code.absolute(it.range.start)),
        }
    }
}

/// It keeps to the place that its expression meant when it was set.
pub struct Watch {
    pub text: String,
    pub kind: WatchKind,
    value: Value,
    place: (Space, u64),
    old: Vec<u8>,
    /// The global addresses that have it.
    range: Option<Range<u64>>,
    /// Those that can reach it, unless all can.
    waves: Vec<WaveId>,
    owner: Option<Owner>,
}

impl Watch {
    pub fn is_in_hardware(&self) -> bool {
        self.range.is_some()
    }
}

impl Session {
    pub fn add_watchpoint(
        &mut self,
        text: &str,
        kind: WatchKind,
        condition: Option<&str>,
    ) -> Result<u32> {
        let focus = self.focus()?;
        let mut look = self.look_at(focus)?;
        let value = look.evaluate(&parse(text)?)?;
        let old = look.bytes(&value)?;
        let owner = Owner::new(
            look.stack()?,
            focus.lane,
            look.stack()?.calls.len() - look.current()?.depth,
        );
        if value.bits.is_some() {
            return usage("a bit field cannot be watched alone; watch the structure that has it");
        }
        let Some(place) = value
            .address()
            .map(|(space, address)| space.resolve(address))
            .filter(|_| !old.is_empty())
        else {
            return usage(
                "that value is not in memory, so it cannot be watched; with -O0, every variable is",
            );
        };
        let gpu = self.gpu()?;
        let global = |offset| {
            gpu.process
                .convert(
                    focus.wave,
                    Some(focus.lane),
                    place.0,
                    place.1.wrapping_add(offset),
                    Space::Global,
                )
                .map(|it| it.0)
        };
        let range = || global(0).and_then(|start| Ok(start..global(value.kind.bytes - 1)? + 1));
        let (range, waves, owner) = match place.0 {
            Space::Global => (Some(range()?), Vec::new(), None),
            _ if kind != WatchKind::Writes => {
                return usage("only reads of global memory can be watched; use `watch`");
            }
            Space::Local => (None, gpu.group_of(focus.wave), None),
            _ => (Some(range()?), vec![focus.wave], Some(owner)),
        };
        let number = self.points.add(
            Kind::Watch(Watch { text: text.into(), kind, value, place, old, range, waves, owner }),
            condition,
        )?;
        match self.apply_points().inspect_err(|_| _ = self.points.all.remove(&number)) {
            Err(Error::Gpu(full @ hetscope_dbgapi::Error::NoWatchpointLeft)) => {
                usage(format!("{full}; delete or disable one"))
            }
            applied => applied.map(|()| number),
        }
    }
}

impl Gpu {
    pub(super) fn group_of(&self, wave: WaveId) -> Vec<WaveId> {
        let group = |id| self.process.wave(id).ok().map(|it| it.workgroup);
        self.known
            .keys()
            .copied()
            .filter(|&it| group(it).is_some() && group(it) == group(wave))
            .collect()
    }

    pub(super) fn apply_watches(&mut self, points: &Points) -> Result {
        self.single_stepped = points
            .watches()
            .filter(|it| !it.1.is_in_hardware())
            .flat_map(|it| it.1.waves.iter().copied())
            .collect();
        for (_, id) in
            self.watches.extract_if(.., |&number, _| points.watches().all(|it| it.0 != number))
        {
            self.process.remove_watchpoint(id)?;
        }
        for (number, watch) in points.watches() {
            if let (Entry::Vacant(entry), Some(range)) = (self.watches.entry(number), &watch.range)
            {
                entry.insert(self.process.set_watchpoint(
                    range.start,
                    range.end - range.start,
                    watch.kind,
                )?);
            }
        }
        Ok(())
    }

    fn expire(&mut self, numbers: Vec<u32>, around: &mut Around) -> Result {
        for number in numbers {
            around.points.all.remove(&number);
            around.news.push(News::Note(format!(
                "watchpoint {number} is deleted, since its variable's life has ended"
            )));
            self.apply_watches(around.points)?;
        }
        Ok(())
    }

    pub(super) fn expire_watches(&mut self, around: &mut Around) -> Result {
        let is_over = |it: &Watch| {
            !it.waves.is_empty() && it.waves.iter().all(|&it| self.process.wave(it).is_err())
        };
        self.expire(
            around.points.watches().filter(|it| is_over(it.1)).map(|it| it.0).collect(),
            around,
        )
    }

    /// Those that may have reached the place in the instruction that the wave has just carried out.
    fn lanes_that_reached(&mut self, id: WaveId, watch: &Watch) -> Result<Vec<u32>> {
        let ((space, start), pc) = (watch.place, self.process.wave(id)?.pc);
        Ok(match (watch.owner, self.access(id, pc, true)?) {
            (Some(owner), _) => vec![owner.lane],
            (_, Some(access)) if watch.kind == WatchKind::Writes && !access.writes => Vec::new(),
            (_, Some(access)) => {
                let overlaps = |(own, address): (Space, u64)| {
                    own == space
                        && address < start + watch.value.kind.bytes
                        && start < address.saturating_add(access.bytes)
                };
                access.lanes.iter().filter(|it| overlaps(it.1)).map(|it| it.0).collect()
            }
            (_, None) => self.active_lanes(id),
        })
    }

    pub(super) fn watchpoint(
        &mut self,
        id: WaveId,
        reasons: u32,
        around: &mut Around,
    ) -> Result<Option<Stop>> {
        let met = if reasons & reason::WATCHPOINT != 0 {
            self.process.watchpoints_met(id)?
        } else {
            Vec::new()
        };
        let (standing, mut expired, mut stops) =
            (Standing { is_after: true, level: None }, Vec::new(), Vec::new());
        for (&number, point) in around.points.all.iter_mut().filter(|it| it.1.is_enabled) {
            let Kind::Watch(watch) = &mut point.kind else { continue };
            let is_met = self
                .watches
                .get(&number)
                .map_or(reasons & reason::STEP != 0, |it| met.contains(it));
            if !is_met || !(watch.waves.is_empty() || watch.waves.contains(&id)) {
                continue;
            }
            let focus = Focus { wave: id, lane: watch.owner.map_or(0, |it| it.lane), frame: 0 };
            let mut look = self.look(focus, watch.owner.map_or(1, |_| usize::MAX))?;
            let stack = look.stack()?;
            if watch
                .owner
                .is_some_and(|it| Owner::new(stack, it.lane, it.depth).function != it.function)
            {
                expired.push(number);
                continue;
            }
            let now = look.bytes(&watch.value).unwrap_or_else(|_| watch.old.clone());
            if now == watch.old && watch.kind == WatchKind::Writes {
                continue;
            }
            let mut shown = |bytes: &[u8]| {
                look.text(
                    &Value::at(watch.value.kind.clone(), crate::value::Source::known(bytes)),
                    Format::Natural,
                )
            };
            let cause = Cause::Watch {
                number,
                text: watch.text.clone(),
                old: (now != watch.old).then(|| shown(&watch.old)),
                new: shown(&now),
            };
            // A change that another wave has made is left for that wave.
            let lanes = self.lanes_that_reached(id, watch)?;
            if !lanes.is_empty() {
                (watch.old, self.known.entry(id).or_default().standing) = (now, standing);
                stops.extend(
                    self.meets((number, point), id, &lanes, around.news)?.map(|lane| Stop {
                        wave: id,
                        lane,
                        standing,
                        cause,
                    }),
                );
            }
        }
        self.expire(expired, around).map(|()| self.first_of(stops))
    }
}
