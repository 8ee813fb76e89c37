//! A kernel's descriptor, and the registers that its waves start with.
//!
//! Both are as "Kernel Descriptor" and "Initial Kernel Execution State" of LLVM's AMDGPU guide have them.

use std::sync::Arc;

use hetscope_isa::{Family, Target};
use zerocopy::{FromBytes, IntoBytes};

use crate::code::{Code, Machine};
use crate::wave::{self, EXEC, FLAT_SCRATCH, Row, State, Wave, ones};
use crate::{Launch, Memory};

const SIMULATED: [&str; 4] = ["gfx90a", "gfx942", "gfx1030", "gfx1100"];
/// With arguments preloaded, a wave skips the code that would load them.
const PRELOAD_HEADER_BYTES: u64 = 256;

/// Whether the target has the instructions of one of the four that are simulated.
pub fn is_simulated(target: &Target) -> bool {
    SIMULATED.contains(&target.decoded_as)
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0} is not simulated; build for gfx90a, gfx942, gfx1030 or gfx1100")]
    Target(&'static str),
    #[error("the kernel's descriptor is at {0:#x}, where there is no memory")]
    NoDescriptor(u64),
    #[error("a group of {0} work-items cannot run; it must have from 1 to 1,024")]
    Group(u64),
    #[error("a group needs {0} bytes of LDS, and has 65,536 at most; use less local memory")]
    Lds(u32),
    #[error("the scratch memory is missing, or too small for one group")]
    Scratch,
}

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct Descriptor {
    _sizes: [u32; 4],
    entry_offset: i64,
    _reserved: [u32; 5],
    settings3: u32,
    settings1: u32,
    settings2: u32,
    properties: u16,
    preload: u16,
    _end: u32,
}

fn bits(word: u32, first: u32, width: u32) -> u32 {
    word >> first & ones(width) as u32
}

pub struct Kernel {
    pub entry: u64,
    pub target: &'static Target,
    pub wave_size: u32,
    /// With the accumulators.
    pub vectors: usize,
    descriptor: Descriptor,
    pub(crate) code: Code,
}

impl Kernel {
    /// Reads the descriptor at `address`. Instructions are decoded when a wave first meets them.
    pub fn load(
        memory: &Arc<Memory>,
        target: &'static Target,
        address: u64,
    ) -> Result<Kernel, StartError> {
        if !is_simulated(target) {
            return Err(StartError::Target(target.name));
        }
        let descriptor: Descriptor =
            memory.get(address).ok_or(StartError::NoDescriptor(address))?;
        let is_cdna = target.family == Family::Gfx9;
        let wave_size = if !is_cdna && descriptor.properties >> 10 & 1 == 1 { 32 } else { 64 };
        let granule = if is_cdna || wave_size == 32 { 8 } else { 4 };
        let vectors = (bits(descriptor.settings1, 0, 6) as usize + 1) * granule;
        let first_accumulator = (bits(descriptor.settings3, 0, 6) as usize + 1) * 4;
        let machine = Machine { target, wave_size, vectors, first_accumulator };
        let entry = address.wrapping_add_signed(descriptor.entry_offset);
        Ok(Kernel {
            entry,
            target,
            wave_size,
            vectors,
            descriptor,
            code: Code::new(machine, memory.clone()),
        })
    }

    /// How many of its vectors are not accumulators.
    pub fn plain_vectors(&self) -> usize {
        if self.target.has_joint_registers() {
            self.code.machine.first_accumulator.min(self.vectors)
        } else {
            self.vectors
        }
    }

    /// To be called when its instructions may have changed in memory.
    pub fn forget_code(&self) {
        self.code.forget();
    }

    /// The scalars that all waves of a launch share, and where they start.
    pub(crate) fn prepare(&self, launch: &Launch, memory: &Memory) -> Start {
        let Descriptor { properties, preload, settings2, .. } = self.descriptor;
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let offered = [
            launch.scratch.buffer(self).to_vec(),
            pair(launch.packet_address),
            pair(launch.queue_address),
            pair(launch.packet.arguments),
            pair(launch.dispatch_id),
            pair(launch.scratch.address),
            vec![launch.packet.private_bytes.saturating_add(3) & !3],
        ];
        let mut scalars = Vec::from_iter(
            (0..).zip(offered).filter(|(bit, _)| properties >> bit & 1 == 1).flat_map(|it| it.1),
        );
        let (count, first) = (u64::from(preload & 127), u64::from(preload >> 7));
        let argument =
            |word| memory.get(launch.packet.arguments.wrapping_add(4 * word)).unwrap_or(0_u32);
        scalars.extend((first..first + count).map(argument));
        scalars.resize(bits(settings2, 1, 5) as usize, 0);
        Start {
            scalars,
            pc: self.entry.wrapping_add(if count > 0 { PRELOAD_HEADER_BYTES } else { 0 }),
        }
    }

    /// Makes `wave` a new one of the group with this id and shape.
    pub(crate) fn start(
        &self,
        wave: &mut Wave,
        start: &Start,
        launch: &Launch,
        id: [u32; 3],
        shape: [u32; 3],
    ) {
        let Descriptor { settings1, settings2, .. } = self.descriptor;
        let (items, has) = (shape.iter().product::<u32>(), |bit: u32| settings2 >> bit & 1 == 1);
        (wave.pc, wave.state, wave.executed) = (start.pc, State::Running, 0);
        wave.calls.clear();
        wave.items = ones((items - wave.item(0)).min(wave.size));
        let flags = [(21, wave::CLAMPS_NAN), (23, wave::IEEE), (26, wave::SATURATES_HALVES)];
        wave.mode = flags.iter().fold(bits(settings1, 12, 8), |mode, (bit, flag)| {
            mode | (bits(settings1, *bit, 1) * flag)
        });

        // Where the hardware sets the scratch's address itself, no register holds the wave's offset.
        let sets_scratch =
            self.target.decoded_as == "gfx942" || self.target.family >= Family::Gfx11;
        let wave_number =
            if self.target.family == Family::Gfx9 { wave.index << 6 } else { wave.index << 20 };
        let about_group =
            u32::from(wave.index == 0) << 31 | wave_number | items.div_ceil(wave.size);
        let scratch_offset = (wave.scratch_address - launch.scratch.address) as u32;
        let own = [
            (has(7), id[0]),
            (has(8), id[1]),
            (has(9), id[2]),
            (has(10), about_group),
            (has(0) && !sets_scratch, scratch_offset),
        ];
        let values =
            start.scalars.iter().copied().chain(own.iter().filter(|it| it.0).map(|it| it.1));
        wave.scalars.fill(0);
        wave.scalars.iter_mut().zip(values).for_each(|(scalar, value)| *scalar = value);
        wave.set_mask(EXEC, wave.items);
        wave.set(FLAT_SCRATCH, if sets_scratch { wave.scratch_address } else { 0 }, true);

        wave.vectors.fill(Row::ZERO);
        let (first, is_packed) = (wave.item(0), self.target.family != Family::Gfx10);
        let mut at = [first % shape[0], first / shape[0] % shape[1], first / shape[0] / shape[1]];
        let mut ids = [Row::ZERO; 3];
        for lane in wave::lanes(wave.items) {
            [ids[0][lane], ids[1][lane], ids[2][lane]] = at;
            at = match at {
                [x, y, z] if x + 1 < shape[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < shape[1] => [0, y + 1, z],
                [.., z] => [0, 0, z + 1],
            };
        }
        for (axis, ids) in ids.iter().enumerate().take(bits(settings2, 11, 2) as usize + 1) {
            let (row, shift) = if is_packed { (0, 10 * axis) } else { (axis, 0) };
            wave.vectors[row]
                .iter_mut()
                .zip(ids.iter())
                .for_each(|(lane, id)| *lane |= id << shift);
        }
    }
}

pub struct Start {
    scalars: Vec<u32>,
    pc: u64,
}
