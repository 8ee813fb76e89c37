//! Memory in each address space, and addresses from one to another.

use crate::error::require;
use crate::*;

/// So many bytes of a lane's private memory lie together.
const WORD: u64 = 4;

impl Process {
    /// Where a wave's scratch starts, and its size.
    fn scratch(&self, wave: &Wave) -> Result<(u64, u64)> {
        let (queue, seat) = (self.queue(wave.queue)?, wave.record.seat);
        let ((first, ring), engines) =
            (queue.scratch, u64::from(self.agent(queue.agent)?.engines()));
        let slot = (u64::from(wave.die) * engines + u64::from(seat.engine))
            .wrapping_mul(ring.slots_per_engine.into())
            .wrapping_add(seat.slot.into());
        Ok((
            first.wrapping_add(slot.wrapping_mul(ring.slot_bytes.into())),
            if seat.has_scratch { ring.slot_bytes.into() } else { 0 },
        ))
    }

    /// Returns the address, and how many bytes from there on follow each other in both spaces.
    pub fn convert(
        &self,
        wave: WaveId,
        lane: Option<u32>,
        from: Space,
        address: u64,
        to: Space,
    ) -> Result<(u64, u64)> {
        let (wave, was_generic, (from, address)) =
            (self.wave(wave)?, from == Space::Generic, from.resolve(address));
        require(lane.is_none_or(|it| it < wave.lanes()), Error::NoLane)?;
        let rest = (from.last() - address).wrapping_add(1);
        match (from, to) {
            (Space::Wave, Space::Generic) => return Err(Error::Conversion),
            _ if address == from.null()
                && (was_generic
                    || to == Space::Generic
                    || (from == Space::Local) == (to == Space::Local)) =>
            {
                return Ok((to.null(), 0));
            }
            (_, Space::Generic) => return Ok((from.aperture().unwrap_or(0) | address, rest)),
            _ if from == to => return Ok((address, rest)),
            (Space::Local, _) | (_, Space::Local) => return Err(Error::Conversion),
            _ => {}
        }
        // Both are now ways to name a place in the scratch.
        let ((start, size), row) = (self.scratch(wave)?, WORD * u64::from(wave.lanes()));
        let lane = || lane.map(u64::from).ok_or(Error::NoLane);
        let offset = match from {
            Space::Lane => address / WORD * row + lane()? * WORD + address % WORD,
            Space::Wave => address,
            _ => address.wrapping_sub(start),
        };
        require(
            offset < size && (to != Space::Lane || lane()? == offset % row / WORD),
            Error::Conversion,
        )?;
        let together = if from == Space::Lane || to == Space::Lane {
            WORD - offset % WORD
        } else {
            size - offset
        };
        match to {
            Space::Lane => Ok((offset / row * WORD + offset % WORD, together)),
            Space::Wave => Ok((offset, together)),
            _ => Ok((start.wrapping_add(offset), together)),
        }
    }

    fn transfer_local(
        &mut self,
        wave: WaveId,
        address: u64,
        mut transfer: Transfer,
    ) -> Result<usize> {
        let group = self.hold(wave)?.workgroup;
        let (start, size) = self.workgroup(group)?.lds;
        let left = u64::from(size)
            .checked_sub(address)
            .filter(|&it| it > 0 || transfer.size() == 0)
            .ok_or(Error::Memory)?;
        self.memory.transfer(start.wrapping_add(address), transfer.part(0, left))
    }

    fn transfer_private(
        &self,
        wave: WaveId,
        lane: Option<u32>,
        space: Space,
        address: u64,
        mut transfer: Transfer,
    ) -> Result<usize> {
        let mut done = 0;
        while done < transfer.size() {
            let place = self
                .convert(wave, lane, space, address + done as u64, Space::Global)
                .ok()
                .filter(|it| it.1 > 0);
            match place
                .ok_or(Error::Memory)
                .and_then(|(at, together)| self.memory.transfer(at, transfer.part(done, together)))
            {
                Ok(count) => done += count,
                Err(error) if done == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(done)
    }

    /// Returns how many bytes were moved, and an error only if none were.
    pub fn transfer(
        &mut self,
        wave: Option<WaveId>,
        lane: Option<u32>,
        space: Space,
        address: u64,
        transfer: Transfer,
    ) -> Result<usize> {
        require(!self.is_frozen || matches!(transfer, Transfer::Read(_)), Error::Frozen)?;
        let lanes = wave.map(|it| self.stopped_wave(it)).transpose()?.map_or(0, Wave::lanes);
        let (space, address) = space.resolve(address);
        require(lane.map_or(space != Space::Lane, |it| it < lanes), Error::NoLane)?;
        match (space, wave) {
            (Space::Global, _) => self.memory.transfer(address, transfer),
            (_, None) => Err(Error::NoWave),
            (Space::Local, Some(wave)) => {
                self.holding(|it| it.transfer_local(wave, address, transfer))
            }
            (_, Some(wave)) => self.transfer_private(wave, lane, space, address, transfer),
        }
    }
}
