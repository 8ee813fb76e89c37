//! Reads a suspended queue's waves, groups and dispatches from its save area, and writes changes back.

use std::collections::HashSet;

use hetscope_kfd::context::{self, Block, Header, Record};
use hetscope_kfd::debug::ALWAYS_IDENTIFIES;
use hetscope_kfd::queue::{self, PACKET_BYTES, field};
use zerocopy::IntoBytes;

use super::waves::Life;
use crate::*;

/// A die holds a few thousand waves.
const MOST_STACK_BYTES: u32 = 1 << 20;
const MOST_DIES: u32 = 64;
/// In a kernel's descriptor.
const ENTRY_OFFSET: u64 = 16;

pub struct Dispatch {
    pub queue: QueueId,
    pub packet_id: u64,
    pub packet: queue::Dispatch,
    pub entry: u64,
}

/// One that began before the debugger came may not know its dispatch and place.
pub struct Workgroup {
    pub queue: QueueId,
    pub dispatch: Option<DispatchId>,
    pub place: Option<[u32; 3]>,
    /// Where it is saved, and its size.
    pub(super) lds: (u64, u32),
}

impl Process {
    /// With the die of each.
    fn records(&self, queue: &Queue) -> Result<Vec<(u32, Record)>> {
        let mut all = Vec::new();
        for die in 0..self.agent(queue.agent)?.device.dies.clamp(1, MOST_DIES) {
            let area = queue
                .about
                .save_area
                .wrapping_add(u64::from(die) * u64::from(queue.about.save_bytes));
            let header: Header = self.memory.get(area)?;
            let (end, bytes) =
                (area.wrapping_add(header.waves_end.into()), u64::from(header.waves_bytes));
            let mut stack = vec![0_u32; header.stack_bytes.min(MOST_STACK_BYTES) as usize / 4];
            self.memory.read(area.wrapping_add(header.stack.into()), stack.as_mut_bytes())?;
            let records =
                Vec::from_iter(context::records(queue.architecture.generation, &stack, end));
            if records.last().map_or(end, Record::vectors) != end.wrapping_sub(bytes)
                || records.first().is_some_and(|it| !it.seat.is_first)
            {
                return Err(self.corrupt(&format!(
                    "the waves that are saved at {area:#x} do not match their description"
                )));
            }
            all.extend(records.into_iter().map(|it| (die, it)));
        }
        Ok(all)
    }

    fn dispatch_in(
        &mut self,
        id: QueueId,
        slot: u32,
        (read, write): (u64, u64),
    ) -> Result<DispatchId> {
        let queue = self.queue(id)?;
        let Some(packet_id) = queue::packet_id(slot.into(), queue.packet_count(), read, write)
        else {
            return Err(self.corrupt(&format!("a wave comes from slot {slot}, which is not among the packets from {read} to {write}")));
        };
        if let Some((&known, _)) =
            self.dispatches.iter().find(|(_, it)| it.queue == id && it.packet_id == packet_id)
        {
            return Ok(known);
        }
        let packet: queue::Dispatch =
            self.memory.get(queue.about.ring.wrapping_add(u64::from(slot) * PACKET_BYTES))?;
        let entry = packet
            .descriptor
            .wrapping_add(self.memory.get(packet.descriptor.wrapping_add(ENTRY_OFFSET))?);
        let new = DispatchId::new();
        self.dispatches.insert(new, Dispatch { queue: id, packet_id, packet, entry });
        Ok(new)
    }

    /// Takes in one group's waves, and adds them to `found`.
    fn read_group(
        &mut self,
        id: QueueId,
        records: &[(u32, Record)],
        indices: (u64, u64),
        found: &mut Vec<WaveId>,
    ) -> Result {
        let queue = self.queue(id)?;
        let (architecture, trusts_names, generation) =
            (queue.architecture, queue.has_been_read, queue.architecture.generation);
        let knows_itself = !self.is_attaching
            || self.runtime.identifies != 0
            || self.agent(queue.agent)?.device.properties & ALWAYS_IDENTIFIES != 0;
        let mut blocks = records
            .iter()
            .map(|it| self.memory.get::<Block>(it.1.block()))
            .collect::<Result<Vec<_>>>()?;
        blocks.iter_mut().filter(|_| !knows_itself).for_each(|it| it.make_nameless(generation));
        let known = |waves: &std::collections::BTreeMap<WaveId, Wave>, block: &Block| {
            let name = WaveId(block.name(generation));
            waves
                .get(&name)
                .filter(|it| trusts_names && it.queue == id)
                .map(|it| (name, it.workgroup))
        };
        let lds = (records[0].1.lds(), records[0].1.shape.lds_bytes);
        let workgroup = blocks
            .iter()
            .find_map(|it| known(&self.waves, it))
            .map_or_else(WorkgroupId::new, |it| it.1);
        if let Some(group) = self.workgroups.get_mut(&workgroup) {
            group.lds = lds;
        } else {
            let identity = blocks[0].identity(generation);
            let dispatch = identity.map(|it| self.dispatch_in(id, it.slot, indices)).transpose()?;
            self.workgroups.insert(
                workgroup,
                Workgroup { queue: id, dispatch, place: identity.map(|it| it.group), lds },
            );
        }
        for (&(die, record), block) in records.iter().zip(blocks) {
            let name = known(&self.waves, &block).map_or_else(WaveId::new, |it| it.0);
            let is_unborn =
                self.halts_new_waves && block.is_halted(generation) && !block.is_stopped();
            let wave = self
                .waves
                .entry(name)
                .or_insert_with(|| Wave::new(architecture, id, workgroup, &block, is_unborn));
            (wave.die, wave.record, wave.block) = (die, record, block);
            if block.name(generation) != name.0 {
                wave.change().set_name(generation, name.0);
            }
            self.notice(name);
            found.push(name);
        }
        Ok(())
    }

    pub(super) fn read_saved(&mut self, id: QueueId) -> Result {
        let queue = self.queue(id)?;
        let (indices, records) = (self.indices(queue)?, self.records(queue)?);
        let header = queue.about.read_pointer.wrapping_sub(field::READ_INDEX);
        let ring = self.memory.get(header.wrapping_add(field::SCRATCH_RING))?;
        let ring =
            queue.architecture.generation.scratch_ring(ring, self.agent(queue.agent)?.engines());
        let (scratch, mut found) =
            ((self.memory.get(header.wrapping_add(field::SCRATCH_ADDRESS))?, ring), Vec::new());
        for group in records.chunk_by(|_, next| !next.1.seat.is_first) {
            self.read_group(id, group, indices, &mut found)?;
        }
        self.set_waves(id, found);
        self.dispatches.retain(|_, it| it.queue != id || it.packet_id >= indices.0);
        self.queues.entry(id).and_modify(|it| (it.scratch, it.has_been_read) = (scratch, true));
        Ok(())
    }

    /// Forgets the queue's other waves, and their groups.
    pub(super) fn set_waves(&mut self, id: QueueId, waves: Vec<WaveId>) {
        let live = HashSet::<_>::from_iter(waves.iter().copied());
        let groups = HashSet::<_>::from_iter(
            waves.iter().filter_map(|it| self.waves.get(it)).map(|it| it.workgroup),
        );
        self.workgroups.retain(|group, it| it.queue != id || groups.contains(group));
        let before = self
            .queues
            .get_mut(&id)
            .map(|it| std::mem::replace(&mut it.waves, waves))
            .unwrap_or_default();
        for name in before.into_iter().filter(|it| !live.contains(it)) {
            self.leave_stepping(name);
            if self.waves.remove(&name).is_some_and(|it| it.state == WaveState::Stepping) {
                self.raise(Event::StepEnded(name));
            }
        }
    }

    pub(super) fn write_back(&mut self, id: QueueId) -> Result {
        let queue = self.queue(id)?;
        let generation = queue.architecture.generation;
        for name in Vec::from_iter(
            queue
                .waves
                .iter()
                .copied()
                .filter(|it| self.waves.get(it).is_some_and(|it| it.is_changed)),
        ) {
            let is_parked =
                generation.parks(self.handler) && self.waves[&name].state == WaveState::Stopped;
            let parking = is_parked.then(|| self.parking(id)).transpose()?;
            let wave = self.waves.get_mut(&name).ok_or(Error::NoWave)?;
            match parking {
                Some(place) => wave.block.park(generation, wave.pc, place),
                None => wave.block.set_pair(Block::PC, wave.pc),
            }
            wave.is_changed = false;
            self.memory.put(wave.record.block(), &wave.block)?;
        }
        Ok(())
    }

    /// The next three bring all queues up to date.
    pub fn list_waves(&mut self) -> Result<Vec<WaveId>> {
        self.holding(Process::suspend_all)?;
        Ok(self.waves.iter().filter(|it| it.1.life == Life::Living).map(|it| *it.0).collect())
    }

    pub fn list_workgroups(&mut self) -> Result<Vec<WorkgroupId>> {
        self.holding(Process::suspend_all).map(|()| self.workgroups.keys().copied().collect())
    }

    pub fn list_dispatches(&mut self) -> Result<Vec<DispatchId>> {
        self.holding(Process::suspend_all).map(|()| self.dispatches.keys().copied().collect())
    }

    pub fn workgroup(&self, id: WorkgroupId) -> Result<&Workgroup> {
        self.workgroups.get(&id).ok_or(Error::NoWorkgroup)
    }

    pub fn dispatch(&self, id: DispatchId) -> Result<&Dispatch> {
        self.dispatches.get(&id).ok_or(Error::NoDispatch)
    }
}
