//! Saves a dispatch's waves as the hardware does, and takes them back with what a debugger has changed.

use std::collections::{BTreeMap, HashMap};

use hetscope_kfd::context::{self, Block, Generation, Header, Identity, Record, Seat, Shape};
use hetscope_kfd::ioctl::CreateQueue;
use hetscope_kfd::queue::PACKET_BYTES;
use hetscope_sim::{Cause, Dispatch, EXEC, FLAT_SCRATCH, Group, M0, State, VCC, Wave};
use zerocopy::{FromZeros, IntoBytes};

use crate::Fault;
use crate::memory::Space;

/// Bits of the status that say that traps are enabled, that it is in a group, and that it is a wave at all.
const IS_ALIVE: u32 = 1 << 6 | 1 << 11 | 1 << 16;
/// Where gfx9 has the address of the scratch among the saved scalars.
const SAVED_SCRATCH: usize = 102;
/// The header is followed by fields of the runtime's.
const HEADER_BYTES: u32 = 64;

/// A queue's.
#[derive(Clone, Copy)]
pub struct SaveArea {
    pub generation: Generation,
    pub queue: CreateQueue,
    pub engines: u32,
    /// That the GPU can hold.
    pub most_waves: u32,
}

/// A wave's group's number, and its own.
type Key = (u64, u32);

/// What is known of a dispatch's waves beyond what they need to run.
#[derive(Default)]
pub struct Saved {
    blocks: HashMap<Key, Block>,
    /// The groups whose registers are in the area. One that stays halted is not taken back, so a step costs the same
    /// beside any number of waves.
    records: BTreeMap<u64, Vec<Record>>,
    /// Where and why waves have stopped, if it was not for the debugger's sake.
    pub(super) faults: BTreeMap<Key, (u64, Box<Cause>)>,
}

fn live(group: &mut Group) -> impl Iterator<Item = &mut Wave> {
    group.waves.iter_mut().filter(|it| it.state != State::Ended)
}

impl SaveArea {
    fn shape(&self, dispatch: &Dispatch) -> Shape {
        let kernel = dispatch.kernel();
        let wanted = Shape {
            lanes: kernel.wave_size,
            vectors: kernel.plain_vectors() as u32,
            accumulators: (kernel.vectors - kernel.plain_vectors()) as u32,
            shared_vectors: 0,
            scalars: 112,
            lds_bytes: dispatch.launch().packet.lds_bytes,
        };
        wanted.granted(self.generation)
    }

    /// The runtime has made it as large as the GPU, which holds fewer waves than the simulator would.
    pub fn most_groups(&self, dispatch: &Dispatch) -> usize {
        let (shape, CreateQueue { save_bytes, stack_bytes, .. }) =
            (self.shape(dispatch), self.queue);
        let waves = dispatch
            .launch()
            .packet
            .group
            .iter()
            .map(|&it| u32::from(it))
            .product::<u32>()
            .div_ceil(shape.lanes);
        let wave_bytes = Record::below(self.generation, 0, shape, Seat::default())
            .vectors()
            .wrapping_neg() as u32;
        let words =
            (stack_bytes.saturating_sub(HEADER_BYTES) / 4).saturating_sub(4).min(self.most_waves);
        (words / waves)
            .min(save_bytes.saturating_sub(stack_bytes) / (waves * wave_bytes + shape.lds_bytes))
            as usize
    }

    /// From the top down. The top is left at zero, since it depends on how many there are.
    fn lay_out(&self, dispatch: &Dispatch) -> Vec<Vec<Record>> {
        let (shape, scratch, mut end) = (self.shape(dispatch), dispatch.launch().scratch, 0);
        let per_engine = (scratch.slots / self.engines).max(1);
        let group = |group: &Group| {
            let waves = Vec::from_iter(group.waves.iter().filter(|it| it.state != State::Ended));
            Vec::from_iter(waves.iter().enumerate().map(|(index, wave)| {
                let slot = (wave.scratch_address - scratch.address)
                    .checked_div(scratch.slot_bytes.into())
                    .unwrap_or(0) as u32;
                let seat = Seat {
                    is_first: index == 0,
                    is_last: index + 1 == waves.len(),
                    has_scratch: scratch.wave_bytes > 0,
                    engine: slot / per_engine,
                    slot: slot % per_engine,
                };
                let record = Record::below(self.generation, end, shape, seat);
                end = record.vectors();
                record
            }))
        };
        dispatch.groups().take(self.most_groups(dispatch)).map(group).collect()
    }

    fn describe(&self, space: &Space, stack: &[u32], waves_bytes: u32) -> Result<(), Fault> {
        let (CreateQueue { save_area, stack_bytes: boundary, .. }, stack_bytes) =
            (self.queue, size_of_val(stack) as u32);
        let header = Header {
            stack: boundary.wrapping_sub(stack_bytes),
            stack_bytes,
            waves_end: boundary + waves_bytes,
            waves_bytes,
            ..space.get(save_area)?
        };
        space.put(save_area + u64::from(header.stack), stack)?;
        space.put(save_area, &header)
    }

    pub fn save_nothing(&self, space: &Space) -> Result<(), Fault> {
        self.describe(space, &[], 0)
    }
}

impl Saved {
    pub(super) fn block(&self, generation: Generation, group: u64, wave: &Wave) -> Block {
        let mut block = self.blocks.get(&(group, wave.index)).copied().unwrap_or_default();
        let flags = [
            (wave.scc(), 1),
            (wave.exec() == 0, Block::NO_LANE_RUNS),
            (wave.mask(VCC) == 0, Block::VCC_IS_ZERO),
            (wave.state == State::AtBarrier, Block::AT_BARRIER),
        ];
        let state = block.hardware[Block::STATE] | IS_ALIVE;
        block.hardware[Block::STATE] = flags
            .iter()
            .fold(state, |state, &(is_set, bit)| state & !bit | (bit * u32::from(is_set)));
        block.set_halted(generation, wave.is_halted);
        block.hardware[Block::M0] = wave.scalar(M0);
        block.hardware[Block::mode(generation)] = wave.mode;
        block.set_pair(Block::PC, wave.pc);
        block.set_pair(Block::EXEC, wave.pair(EXEC));
        if generation.is_rdna() {
            block.set_pair(Block::SCRATCH, wave.pair(FLAT_SCRATCH));
        }
        block
    }

    pub(super) fn set_block(
        &mut self,
        generation: Generation,
        group: u64,
        wave: &mut Wave,
        block: Block,
    ) {
        (wave.pc, wave.mode, wave.is_halted) = (
            block.pair(Block::PC) & !3,
            block.hardware[Block::mode(generation)],
            block.is_halted(generation),
        );
        wave.set_scc(block.scc(generation));
        wave.set_scalar(M0, block.hardware[Block::M0]);
        wave.set(EXEC, block.pair(Block::EXEC), true);
        if generation.is_rdna() {
            wave.set(FLAT_SCRATCH, block.pair(Block::SCRATCH), true);
        }
        if !wave.is_halted {
            self.faults.remove(&(group, wave.index));
        }
        self.blocks.insert((group, wave.index), block);
    }

    fn store(
        &self,
        space: &Space,
        generation: Generation,
        slot: u32,
        group: &mut Group,
        records: &[Record],
    ) -> Result<(), Fault> {
        let (number, id) = (group.number, group.id);
        records.first().map_or(Ok(()), |it| space.put(it.lds(), &group.lds[..]))?;
        for (wave, record) in live(group).zip(records) {
            let (mut block, mut scalars) = (self.block(generation, number, wave), wave.scalars);
            block.identify(generation, Identity { slot, group: id, number: wave.index });
            if !generation.is_rdna() {
                scalars.copy_within(
                    usize::from(FLAT_SCRATCH)..usize::from(FLAT_SCRATCH) + 2,
                    SAVED_SCRATCH,
                );
            }
            let mut words = Vec::with_capacity(wave.vectors.len() * wave.size as usize);
            wave.vectors.iter().for_each(|row| words.extend_from_slice(&row[..wave.size as usize]));
            space.put(record.vectors(), &words[..])?;
            space.put(record.scalars(), &scalars[..usize::from(VCC) + 2])?;
            space.put(record.block(), &block)?;
        }
        Ok(())
    }

    fn load(
        &mut self,
        space: &Space,
        generation: Generation,
        group: &mut Group,
    ) -> Result<(), Fault> {
        let (number, records) =
            (group.number, self.records.remove(&group.number).unwrap_or_default());
        records.first().map_or(Ok(()), |it| space.read(it.lds(), &mut group.lds))?;
        for (wave, record) in live(group).zip(records) {
            let lanes = wave.size as usize;
            let mut words = vec![0_u32; wave.vectors.len() * lanes];
            space.read(record.vectors(), words.as_mut_bytes())?;
            wave.vectors
                .iter_mut()
                .zip(words.chunks(lanes))
                .for_each(|(row, words)| row[..lanes].copy_from_slice(words));
            space.read(record.scalars(), wave.scalars[..usize::from(VCC) + 2].as_mut_bytes())?;
            if !generation.is_rdna() {
                wave.scalars.copy_within(SAVED_SCRATCH..SAVED_SCRATCH + 2, FLAT_SCRATCH.into());
            }
            self.set_block(generation, number, wave, space.get(record.block())?);
        }
        Ok(())
    }

    pub fn save(
        &mut self,
        space: &Space,
        area: &SaveArea,
        dispatch: &mut Dispatch,
    ) -> Result<(), Fault> {
        let (mut layout, generation) = (area.lay_out(dispatch), area.generation);
        let bytes =
            layout.last().and_then(|it| it.last()).map_or(0, |it| it.vectors().wrapping_neg());
        let top = area.queue.save_area + u64::from(area.queue.stack_bytes) + bytes;
        layout.iter_mut().flatten().for_each(|it| it.end = it.end.wrapping_add(top));
        // All that move are read before any is written.
        for (group, records) in dispatch.groups_mut().zip(&layout) {
            if self.records.get(&group.number) != Some(records) {
                self.load(space, generation, group)?;
            }
        }
        let slot = (dispatch.launch().dispatch_id
            % (u64::from(area.queue.ring_bytes) / PACKET_BYTES)) as u32;
        area.describe(
            space,
            &context::describe(generation, layout.iter().flatten()),
            bytes as u32,
        )?;
        for (group, records) in dispatch.groups_mut().zip(layout) {
            if !self.records.contains_key(&group.number) {
                self.store(space, generation, slot, group, &records)?;
                self.records.insert(group.number, records);
            }
        }
        self.blocks.retain(|key, _| self.records.contains_key(&key.0));
        Ok(())
    }

    pub fn restore(
        &mut self,
        space: &Space,
        generation: Generation,
        dispatch: &mut Dispatch,
    ) -> Result<(), Fault> {
        for group in dispatch.groups_mut() {
            let mut is_halted = true;
            for record in self.records.get(&group.number).into_iter().flatten() {
                let mut block = Block::new_zeroed();
                space.read(record.block(), block.as_mut_bytes())?;
                is_halted &= block.is_halted(generation);
            }
            match is_halted && self.records.contains_key(&group.number) {
                true => live(group).for_each(|it| it.is_halted = true),
                false => self.load(space, generation, group)?,
            }
        }
        // Breakpoints may have come or gone.
        dispatch.kernel().forget_code();
        Ok(())
    }
}
