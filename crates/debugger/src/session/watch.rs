//! Watchpoints. The hardware has them for global memory. For other memory, the waves that can reach it single-step.

use hetscope_dbgapi::{Space, WatchKind, WaveId, reason};

use super::gpu::{Around, Focus, Gpu};
use super::judge::{Cause, Stop};
use super::{Kind, News, Points, Session};
use crate::error::{Result, usage};
use crate::expression::parse;
use crate::value::{Format, Standing, Value};

/// It keeps to the place that its expression meant when it was set.
pub struct Watch {
    pub text: String,
    pub kind: WatchKind,
    value: Value,
    place: (Space, u64),
    old: Vec<u8>,
    /// Those that single-step for it.
    waves: Vec<WaveId>,
    /// Of a private variable: its lane, and how many calls there are while it lives.
    owner: Option<(u32, usize)>,
}

impl Watch {
    pub fn is_in_hardware(&self) -> bool {
        self.place.0 == Space::Global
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
        let (old, depth) = (look.bytes(&value)?, look.stack()?.calls.len() - look.current()?.depth);
        let Some(place) = value
            .address()
            .map(|(space, address)| space.resolve(address))
            .filter(|_| !old.is_empty())
        else {
            return usage(
                "that value is not in memory, so it cannot be watched; with -O0, every variable is",
            );
        };
        let (waves, owner) = match place.0 {
            Space::Global => (Vec::new(), None),
            _ if kind != WatchKind::Writes => {
                return usage("only reads of global memory can be watched; use `watch`");
            }
            Space::Local => (self.gpu()?.group_of(focus.wave), None),
            _ => (vec![focus.wave], Some((focus.lane, depth))),
        };
        let number = self.points.add(
            Kind::Watch(Watch { text: text.into(), kind, value, place, old, waves, owner }),
            condition,
        )?;
        self.apply_points().inspect_err(|_| _ = self.points.all.remove(&number)).map(|()| number)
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
        self.single_stepped = points.watches().flat_map(|it| it.1.waves.iter().copied()).collect();
        for (_, id) in
            self.watches.extract_if(.., |&number, _| points.watches().all(|it| it.0 != number))
        {
            self.process.remove_watchpoint(id)?;
        }
        for (number, watch) in points.watches().filter(|it| it.1.is_in_hardware()) {
            if let std::collections::btree_map::Entry::Vacant(entry) = self.watches.entry(number) {
                entry.insert(self.process.set_watchpoint(
                    watch.place.1,
                    watch.value.kind.bytes,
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
            !it.is_in_hardware() && it.waves.iter().all(|&it| self.process.wave(it).is_err())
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
            (Some((lane, _)), _) => vec![lane],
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
        let (standing, mut expired, mut stop) =
            (Standing { is_after: true, level: None }, Vec::new(), None);
        for (&number, point) in around.points.all.iter_mut().filter(|it| it.1.is_enabled) {
            let Kind::Watch(watch) = &mut point.kind else { continue };
            if !self
                .watches
                .get(&number)
                .map_or(watch.waves.contains(&id) && reasons & reason::STEP != 0, |it| {
                    met.contains(it)
                })
            {
                continue;
            }
            let mut look = self.look(
                Focus { wave: id, lane: watch.owner.map_or(0, |it| it.0), frame: 0 },
                watch.owner.map_or(1, |it| it.1),
            )?;
            if watch
                .owner
                .is_some_and(|it| look.stack().is_ok_and(|stack| stack.calls.len() < it.1))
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
                stop = stop.or(self
                    .meets((number, point), id, &lanes, around.news)?
                    .map(|lane| Stop { wave: id, lane, standing, cause }));
            }
        }
        self.expire(expired, around).map(|()| stop)
    }
}
