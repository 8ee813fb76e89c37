//! The driver's events, on which the host's threads sleep until the GPU wakes them.

use std::collections::BTreeMap;
use std::time::Instant;

use hetscope_kfd::ioctl::EVENT_SLOTS;
use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;

#[derive(Default)]
struct Event {
    resets_itself: bool,
    is_set: bool,
    /// How often it has been set.
    age: u64,
    waiters: u32,
}

#[derive(Default)]
pub struct Events {
    all: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

impl Event {
    /// It wakes all who wait, and one that resets itself stays set only if there are none.
    fn set(&mut self) {
        self.age += 1;
        self.is_set = !self.resets_itself || self.waiters == 0;
    }
}

impl Events {
    pub fn create(&self, has_slot: bool, resets_itself: bool) -> Result<u32, Errno> {
        let mut all = self.all.lock();
        // The runtime takes an id of zero for none.
        let mut ids = if has_slot { 1..EVENT_SLOTS } else { EVENT_SLOTS..2 * EVENT_SLOTS };
        let after_last =
            all.range(ids.clone()).next_back().map(|it| it.0 + 1).filter(|it| ids.contains(it));
        let id = after_last.or_else(|| ids.find(|id| !all.contains_key(id))).ok_or(Errno::NOSPC)?;
        all.insert(id, Event { resets_itself, ..Event::default() });
        Ok(id)
    }

    fn change<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<u32, Event>) -> Option<T>,
    ) -> Result<(), Errno> {
        let done = change(&mut self.all.lock());
        self.changed.notify_all();
        done.map(drop).ok_or(Errno::INVAL)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.change(|all| all.remove(&id))
    }

    pub fn destroy_all(&self) {
        _ = self.change(|all| Some(std::mem::take(all)));
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        self.change(|all| all.get_mut(&id).filter(|_| id < EVENT_SLOTS).map(Event::set))
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        self.change(|all| all.get_mut(&id).map(|it| it.is_set = false))
    }

    /// A wave's message has only the low byte of the id. Whoever wakes needlessly sleeps again.
    pub fn interrupt(&self, message: u32) {
        (message & 0xff..EVENT_SLOTS).step_by(0x100).for_each(|id| _ = self.set(id));
    }

    /// Whether they came in time.
    pub fn wait(
        &self,
        ids: &[u32],
        wants_all: bool,
        deadline: Option<Instant>,
    ) -> Result<bool, Errno> {
        let mut all = self.all.lock();
        if !ids.iter().all(|id| all.contains_key(id)) {
            return Err(Errno::INVAL);
        }
        // The age at which each has come.
        let mut wanted = Vec::new();
        for id in ids {
            all.entry(*id).and_modify(|event| {
                wanted.push(event.age + u64::from(!event.is_set));
                event.is_set &= !event.resets_itself;
                event.waiters += 1;
            });
        }
        let mut is_late = false;
        let result = loop {
            let come = ids
                .iter()
                .zip(&wanted)
                .map(|(id, age)| Some(usize::from(all.get(id)?.age >= *age)))
                .sum::<Option<usize>>();
            match (come, deadline) {
                (None, _) => break Err(Errno::IO),
                (Some(come), _) if come == ids.len() || (come > 0 && !wants_all) => break Ok(true),
                _ if is_late => break Ok(false),
                (_, Some(deadline)) => {
                    is_late = self.changed.wait_until(&mut all, deadline).timed_out()
                }
                (_, None) => self.changed.wait(&mut all),
            }
        };
        for id in ids {
            all.entry(*id).and_modify(|event| event.waiters = event.waiters.saturating_sub(1));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_kept_for_one_late_waiter_or_until_it_is_reset() -> Result<(), Errno> {
        let events = Events::default();
        let (once, lasting) = (events.create(true, true)?, events.create(true, false)?);
        let has_come = |ids: &[u32], all| events.wait(ids, all, Some(Instant::now()));
        events.set(once)?;
        assert_eq!([has_come(&[once, lasting], false)?, has_come(&[once], false)?], [true, false]);
        events.interrupt(lasting + 0x300);
        assert_eq!(
            [
                has_come(&[lasting], true)?,
                has_come(&[lasting], true)?,
                has_come(&[once, lasting], true)?
            ],
            [true, true, false]
        );
        events.reset(lasting)?;
        assert!(!has_come(&[lasting], true)?);
        events.destroy(once)?;
        assert_eq!(has_come(&[once], true), Err(Errno::INVAL));
        Ok(())
    }
}
