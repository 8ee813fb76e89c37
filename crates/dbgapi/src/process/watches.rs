//! Watchpoints. Each takes one of a few watches on every GPU.

use hetscope_kfd::debug::{self, Watch, can};

use crate::error::require;
use crate::*;

/// All but the first take in atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchKind {
    Reads,
    Writes,
    Atomics,
    All,
}

/// It covers an aligned power of two, so it may be wider than what was asked for, or end early.
pub struct Watchpoint {
    pub address: u64,
    pub bytes: u64,
    kind: WatchKind,
    /// Each GPU's id, and the number of its watch.
    watches: Vec<(u32, u32)>,
}

/// The smallest that has all the bytes, or if none has, the largest part from their start on.
fn cover(address: u64, bytes: u64, [lowest, highest]: [u32; 2]) -> (u64, u64) {
    let bits = |last: u64| u64::BITS - (address ^ last).leading_zeros();
    let most = (highest + 1).min(u32::BITS);
    let last = address.saturating_add(bytes - 1).min(address | ((1 << most) - 1));
    let size = 1_u64 << bits(last).max(lowest);
    (address & !(size - 1), size)
}

impl Process {
    pub fn watchpoint_count(&self) -> u32 {
        let count = |it: &debug::Device| {
            u32::from(it.capability & can::WATCH != 0)
                << (it.capability >> can::WATCH_COUNT_SHIFT & 15)
        };
        self.supported_devices().map(count).min().unwrap_or(0)
    }

    /// Whether no other process can take them.
    pub fn owns_watchpoints(&self) -> bool {
        self.supported_devices().all(|it| it.properties & debug::OWNS_WATCHES != 0)
    }

    /// In the waves that there are, and in those to come.
    fn trap_watches(&mut self, is_on: bool) -> Result {
        self.tell(|it| it.trap_watches(is_on))?;
        self.holding(|it| {
            it.suspend_all()?;
            for wave in it.waves.values_mut() {
                let generation = wave.generation();
                wave.change().trap_watches(generation, is_on);
            }
            Ok(())
        })
    }

    fn place_watchpoint(&mut self, id: WatchpointId) -> Result {
        let gpus = Vec::from_iter(self.supported_devices().map(|it| it.gpu));
        let driver = self.driver.as_ref().filter(|_| self.state == RuntimeState::Loaded);
        let Some((driver, it)) = driver.zip(self.watchpoints.get_mut(&id)) else { return Ok(()) };
        it.watches.clear();
        for gpu in gpus {
            let mode =
                [debug::WATCH_READS, debug::WATCH_WRITES, debug::WATCH_ATOMICS, debug::WATCH_ALL]
                    [it.kind as usize];
            it.watches.push((
                gpu,
                driver.set_watch(Watch {
                    address: it.address,
                    mode,
                    mask: it.bytes.wrapping_neg() as u32,
                    gpu,
                    id: 0,
                })?,
            ));
        }
        Ok(())
    }

    /// Those that were set before the runtime came.
    pub(super) fn place_watchpoints(&mut self) -> Result {
        Vec::from_iter(self.watchpoints.keys().copied())
            .into_iter()
            .try_for_each(|it| self.place_watchpoint(it))?;
        if self.watchpoints.is_empty() { Ok(()) } else { self.trap_watches(true) }
    }

    pub fn set_watchpoint(
        &mut self,
        address: u64,
        bytes: u64,
        kind: WatchKind,
    ) -> Result<WatchpointId> {
        self.check_thawed()?;
        require(self.watchpoint_count() > 0 && self.driver.is_some(), Error::NotSupported)?;
        require(bytes > 0, Error::Argument)?;
        require(
            self.watchpoints.len() < self.watchpoint_count() as usize,
            Error::NoWatchpointLeft,
        )?;
        let bits = self.supported_devices().fold([0, 63], |[lowest, highest], it| {
            [lowest.max(it.properties & 15), highest.min(it.properties >> 4 & 63)]
        });
        let (id, (address, bytes)) = (WatchpointId::new(), cover(address, bytes, bits));
        self.watchpoints.insert(id, Watchpoint { address, bytes, kind, watches: Vec::new() });
        let placed = self.place_watchpoint(id).and_then(|()| {
            if self.watchpoints.len() == 1 { self.trap_watches(true) } else { Ok(()) }
        });
        placed.map(|()| id).inspect_err(|_| _ = self.remove_watchpoint(id))
    }

    pub fn remove_watchpoint(&mut self, id: WatchpointId) -> Result {
        self.watchpoint(id)?;
        self.check_thawed()?;
        let watches = self.watchpoints.remove(&id).map(|it| it.watches).unwrap_or_default();
        watches
            .into_iter()
            .try_for_each(|(gpu, number)| self.tell(|it| it.clear_watch(gpu, number)))?;
        if self.watchpoints.is_empty() { self.trap_watches(false) } else { Ok(()) }
    }

    pub fn watchpoint(&self, id: WatchpointId) -> Result<&Watchpoint> {
        self.watchpoints.get(&id).ok_or(Error::NoWatchpoint)
    }

    /// Those for which a wave has stopped.
    pub fn watchpoints_met(&self, id: WaveId) -> Result<Vec<WatchpointId>> {
        let wave = self.stopped_wave(id)?;
        let (met, own) =
            (wave.block.raised(wave.generation()).watches, self.queue(wave.queue)?.about.gpu);
        let is_met = |it: &Watchpoint| {
            it.watches
                .iter()
                .any(|&(gpu, number)| gpu == own && number < 4 && met >> number & 1 == 1)
        };
        Ok(self.watchpoints.iter().filter(|it| is_met(it.1)).map(|it| *it.0).collect())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_watch_covers_the_start_and_as_much_as_it_can() {
        let cover = |address, bytes| super::cover(address, bytes, [6, 29]);
        assert_eq!(cover(0x1004, 4), (0x1000, 64));
        assert_eq!(cover(0x103c, 8), (0x1000, 128));
        assert_eq!(cover(0x3fff_fffc, 8), (0x3fff_ffc0, 64));
        assert_eq!(cover(0, u64::MAX), (0, 1 << 30));
        assert_eq!(super::cover(u64::MAX, 9, [0, 63]), (u64::MAX, 1));
    }
}
