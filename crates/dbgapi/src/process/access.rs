//! Reading and writing a stopped wave's registers.

use hetscope_kfd::context::Block;
use zerocopy::IntoBytes;

use crate::error::require;
use crate::*;

/// How instructions name `vcc`, and where it is saved in a wave with all scalars.
const VCC: u8 = 106;
/// In the status, where the trap handler may have left it set.
const IS_PRIVILEGED: u32 = 1 << 5;

enum Place {
    Memory(u64),
    /// By the first of its words.
    Hardware(usize),
    Trap(usize),
}

impl Wave {
    /// Before RDNA, its last six scalars are the scratch's address, the retry mask and `vcc`, however few it has.
    fn scalar_ends(&self) -> (u8, u8) {
        let end = self.record.shape.scalars.min(u32::from(VCC) + 2) as u8;
        (end.saturating_sub(if self.generation().is_rdna() { 2 } else { 6 }), end)
    }

    /// By its code in an instruction.
    pub(super) fn scalar_address(&self, code: u8) -> Option<u64> {
        let (numbered, end) = self.scalar_ends();
        let index = if code == VCC {
            end.checked_sub(2)?
        } else {
            Some(code).filter(|&it| it < numbered)?
        };
        Some(self.record.scalars().wrapping_add(4 * u64::from(index)))
    }

    fn place(&self, register: Register) -> Option<Place> {
        let (generation, record, shape, (numbered, end)) =
            (self.generation(), &self.record, self.record.shape, self.scalar_ends());
        let row = |first: u64, index: u32, count: u32, lanes: u32| {
            (index < count).then(|| Place::Memory(first.wrapping_add(u64::from(index * lanes * 4))))
        };
        let has_freed_vectors = generation >= Generation::Rdna3
            && self.block.hardware[Block::status(generation)] & Block::HAS_FREED_VECTORS != 0;
        let hardware = |index| Some(Place::Hardware(index));
        match register {
            Register::Vector(..) if has_freed_vectors => None,
            Register::Vector(number, 32) if u32::from(number) >= shape.vectors => row(
                record.accumulators(),
                u32::from(number) - shape.vectors,
                shape.shared_vectors,
                32,
            ),
            Register::Vector(_, lanes) | Register::Exec(lanes) | Register::Vcc(lanes)
                if u32::from(lanes) != shape.lanes =>
            {
                None
            }
            Register::Vector(number, _) => {
                row(record.vectors(), number.into(), shape.vectors, shape.lanes)
            }
            Register::Accumulator(number) => {
                row(record.accumulators(), number.into(), shape.accumulators, 64)
            }
            Register::Scalar(number) => row(record.scalars(), number.into(), numbered.into(), 1),
            Register::Alias(number) if number < numbered => None,
            Register::Alias(number) if (2..4).contains(&(number - numbered)) && number < end => {
                hardware(Block::RETRY_MASK + usize::from(number - numbered - 2))
            }
            Register::Alias(number) => row(record.scalars(), number.into(), end.into(), 1),
            Register::Vcc(_) => self.scalar_address(VCC).map(Place::Memory),
            Register::Scratch if generation.is_rdna() => hardware(Block::SCRATCH),
            Register::Scratch => row(record.scalars(), numbered.into(), end.into(), 1),
            Register::RetryMask if generation.is_rdna() && shape.lanes == 64 => None,
            Register::RetryMask => hardware(Block::RETRY_MASK),
            Register::Trap(number) => Some(Place::Trap(number.into())),
            Register::M0 => hardware(Block::M0),
            Register::Pc => hardware(Block::PC),
            Register::Exec(_) => hardware(Block::EXEC),
            Register::Mode => hardware(Block::mode(generation)),
            Register::Status => hardware(Block::status(generation)),
            Register::State => hardware(Block::STATE),
            Register::Exceptions => hardware(Block::EXCEPTIONS),
            Register::UserExceptions => hardware(Block::USER_EXCEPTIONS),
            Register::TrapControl => hardware(Block::TRAP_CONTROL),
        }
    }

    /// It must be one of its architecture's.
    pub fn has(&self, register: Register) -> bool {
        self.place(register).is_some()
    }

    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.architecture.registers().iter().copied().filter(|&it| self.has(it))
    }

    /// Without the traces of its being stopped.
    fn own_block(&self) -> Block {
        let mut block = self.block;
        block.set_pair(Block::PC, self.pc);
        block.hardware[Block::STATE] = block.own_state(self.generation());
        block.hardware[Block::status(self.generation())] &= !IS_PRIVILEGED;
        block
    }

    fn find(&self, register: Register, offset: usize, bytes: usize) -> Result<Place> {
        require(bytes > 0, Error::Argument)?;
        require(
            offset.checked_add(bytes).is_some_and(|end| end <= register.bytes(self.generation())),
            Error::Incompatible,
        )?;
        self.place(register).ok_or(Error::RegisterAbsent)
    }
}

impl Process {
    pub fn read_register(
        &mut self,
        id: WaveId,
        register: Register,
        offset: usize,
        bytes: &mut [u8],
    ) -> Result {
        let wave = self.stopped_wave(id)?;
        let (block, size) = (wave.own_block(), bytes.len());
        match wave.find(register, offset, size)? {
            Place::Hardware(first) => {
                bytes.copy_from_slice(&block.hardware[first..].as_bytes()[offset..][..size])
            }
            Place::Trap(first) => {
                bytes.copy_from_slice(&block.trap[first..].as_bytes()[offset..][..size])
            }
            Place::Memory(_) => {
                return self.holding(|it| {
                    it.transfer_register(id, register, offset, Transfer::Read(bytes))
                });
            }
        }
        Ok(())
    }

    /// Its record may have moved since it was last saved.
    fn transfer_register(
        &mut self,
        id: WaveId,
        register: Register,
        offset: usize,
        transfer: Transfer,
    ) -> Result {
        let Some(Place::Memory(address)) = self.hold(id)?.place(register) else {
            return Err(Error::RegisterAbsent);
        };
        self.memory.transfer_all(address.wrapping_add(offset as u64), transfer)
    }

    pub fn write_register(
        &mut self,
        id: WaveId,
        register: Register,
        offset: usize,
        bytes: &[u8],
    ) -> Result {
        self.check_thawed()?;
        let wave = self.stopped_wave(id)?;
        require(wave.stepping.is_none(), Error::IsDisplaced)?;
        let (place, generation, lanes) =
            (wave.find(register, offset, bytes.len())?, wave.generation(), wave.lanes());
        require(self.core.is_none(), Error::NotSupported)?;
        self.holding(|it| {
            let mut block = it.hold(id)?.own_block();
            match place {
                Place::Memory(_) => {
                    it.transfer_register(id, register, offset, Transfer::Write(bytes))?
                }
                Place::Trap(first) => block.trap[first..].as_mut_bytes()[offset..][..bytes.len()]
                    .copy_from_slice(bytes),
                Place::Hardware(first) => {
                    let (old, fixed) = (
                        &mut block.hardware[first..].as_mut_bytes()[offset..],
                        register.fixed_bits(generation).to_le_bytes(),
                    );
                    old.iter_mut()
                        .zip(bytes)
                        .zip(&fixed[offset..])
                        .for_each(|((old, new), fixed)| *old = *old & fixed | new & !fixed);
                }
            }
            // Branches go by these bits, which the hardware keeps up only for its own writes.
            let vcc = it
                .wave(id)?
                .scalar_address(VCC)
                .map_or(Ok(0), |address| it.memory.get::<u64>(address))?;
            let masks = [(block.pair(Block::EXEC), Block::NO_LANE_RUNS), (vcc, Block::VCC_IS_ZERO)];
            for (mask, bit) in masks.into_iter().filter(|_| register.changes_others()) {
                let status = &mut block.hardware[Block::status(generation)];
                *status = *status & !bit | if mask << (64 - lanes) == 0 { bit } else { 0 };
            }
            let wave = it.hold(id)?;
            block.stop(generation, block.trap_number());
            (wave.pc, *wave.change()) = (block.pair(Block::PC), block);
            Ok(())
        })
    }
}
