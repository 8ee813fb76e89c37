//! Stands in for the runtime: puts a kernel, its arguments and a packet into memory.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hetscope_isa::Target;
use hetscope_sim::{Dispatch, Launch, Memory, Options, Packet, Progress, Region, Scratch, Usage};
use hetscope_sim_report::report::Report;
use hetscope_sim_report::{Errors, Module, Modules, Profiles};
use zerocopy::IntoBytes;

use crate::arguments::{Arguments, Buffer};
use crate::file::MAX_PRIVATE_BYTES;
use crate::{LaunchError, LaunchFile, image};

pub const CHUNK_BYTES: usize = 1 << 20;
/// What a kernel with recursion or indirect calls gets beyond its known frames.
const USUAL_STACK_BYTES: u32 = 16 << 10;
const SCRATCH_BYTES: u64 = 1 << 30;
const KERNEL_DISPATCH: u16 = 2;

/// Everything lies so far apart that no index of 32 bits leads from one buffer into another.
pub mod place {
    const STEP: u64 = 1 << 37;

    pub const CODE: u64 = 16 * STEP;
    pub const PACKET: u64 = 18 * STEP;
    pub const QUEUE: u64 = PACKET + (1 << 20);
    pub const ARGUMENTS: u64 = QUEUE + (1 << 20);
    pub const SCRATCH: u64 = 20 * STEP;
    pub const MISSING: u64 = 22 * STEP;
    pub const SAVE_AREA: u64 = 24 * STEP;

    pub fn buffer(index: usize) -> u64 {
        (128 + index as u64) * STEP
    }
}

pub fn map(memory: &Memory, start: u64, bytes: u64, usage: Usage) -> Result<(), LaunchError> {
    memory.map(
        Region::zeroed(start, bytes as usize, usage)
            .map_err(|cause| LaunchError::Memory { bytes, cause })?,
    );
    Ok(())
}

/// A launch that is ready to run.
pub struct Prepared {
    pub dispatch: Dispatch,
    pub memory: Arc<Memory>,
    pub modules: Modules,
    pub(crate) buffers: Vec<Buffer>,
}

impl Prepared {
    /// `kernel` is the one that the file has chosen.
    pub fn new(
        file: &LaunchFile,
        kernel: &hetscope_kernel::Kernel,
        options: Options,
    ) -> Result<Prepared, LaunchError> {
        let (memory, resources) = (Arc::new(Memory::default()), kernel.resources());
        let target = Target::named(&kernel.target_name).ok_or(LaunchError::NotLinked)?;
        image::load(kernel.object(), place::CODE, &memory)?;
        file.check(kernel).map_err(|it| file.mistake(it))?;

        let axes = |sizes: &[u32]| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let stack =
            file.stack.unwrap_or(if resources.has_dynamic_stack { USUAL_STACK_BYTES } else { 0 });
        let mut packet = Packet {
            header: KERNEL_DISPATCH,
            dimensions: file.grid.0.len() as u16,
            group: axes(&file.group.0).map(|it| it as u16),
            grid: axes(&file.grid.0),
            private_bytes: resources
                .scratch_bytes
                .saturating_add(stack)
                .min(2 * MAX_PRIVATE_BYTES as u32)
                .next_multiple_of(4),
            descriptor: place::CODE.wrapping_add(resources.descriptor_address),
            arguments: place::ARGUMENTS,
            ..Packet::default()
        };
        let arguments = Arguments::new(file, resources, &packet, options.checks, &memory)?;
        packet.lds_bytes = arguments.lds_bytes;
        // Compilers read arguments in wide pieces, past their end.
        for (start, bytes) in [
            (place::PACKET, packet.as_bytes()),
            (place::QUEUE, &hetscope_sim::queue_header()),
            (place::ARGUMENTS, &arguments.bytes),
        ] {
            map(&memory, start, bytes.len() as u64 + 64, Usage::ReadOnly)?;
            memory.write(start, bytes);
        }

        let loaded = Arc::new(hetscope_sim::Kernel::load(&memory, target, packet.descriptor)?);
        let wave_bytes = packet.private_bytes * loaded.wave_size;
        let slots = (SCRATCH_BYTES / u64::from(wave_bytes.max(1))).min(4096) as u32;
        map(&memory, place::SCRATCH, u64::from(wave_bytes * slots), Usage::Heap)?;
        let launch = Launch {
            packet,
            packet_address: place::PACKET,
            queue_address: place::QUEUE,
            dispatch_id: 0,
            scratch: Scratch {
                address: place::SCRATCH,
                wave_bytes,
                slot_bytes: wave_bytes,
                slots,
                is_zeroed: true,
            },
            lds_gaps: arguments.lds_gaps,
        };
        let modules = Modules(vec![Arc::new(Module::new(kernel.object().into(), place::CODE))]);
        let trusts_lockstep = options.trusts_lockstep || modules.has_lone_waves(&loaded);
        let dispatch =
            Dispatch::new(&memory, loaded, launch, Options { trusts_lockstep, ..options })?;
        Ok(Prepared { dispatch, memory, modules, buffers: arguments.buffers })
    }

    /// Runs until the kernel ends or stops. `progress` is told of each number of groups that have ended.
    pub fn run(&mut self, progress: impl Fn(u64)) -> Report {
        let (interrupt, mut left) = (AtomicBool::new(false), self.dispatch.groups_left());
        while let Progress::Running | Progress::Waiting = self.dispatch.advance(&interrupt) {
            progress(std::mem::replace(&mut left, self.dispatch.groups_left()) - left);
        }
        let (mut profiles, mut errors) = (Profiles::default(), Errors::default());
        profiles.add(&self.dispatch, &self.modules);
        errors.add(&self.dispatch, &self.modules);
        Report { kernels: profiles.finish(), errors: errors.finish() }
    }

    /// Makes the folder, so that a long run does not end in finding that it cannot be written.
    pub fn claim(&self, folder: &Path) -> Result<(), LaunchError> {
        fs::create_dir_all(folder)
            .map_err(|cause| LaunchError::Write { path: folder.into(), cause })?;
        let inputs = Vec::from_iter(
            self.buffers.iter().filter_map(|it| it.file.as_ref()?.canonicalize().ok()),
        );
        let mut outputs = self.buffers.iter().map(|it| folder.join(format!("{}.bin", it.name)));
        outputs
            .find(|path| path.canonicalize().is_ok_and(|it| inputs.contains(&it)))
            .map_or(Ok(()), |path| Err(LaunchError::Overwrite(path)))
    }

    /// Writes each buffer as `NAME.bin`, and returns how many there are.
    pub fn save(&self, folder: &Path) -> Result<usize, LaunchError> {
        let mut chunk = Vec::new();
        for Buffer { name, range, .. } in &self.buffers {
            let path = folder.join(format!("{name}.bin"));
            let written = File::create(&path).and_then(|mut file| {
                range.clone().step_by(CHUNK_BYTES).try_for_each(|first| {
                    chunk.resize(CHUNK_BYTES.min((range.end - first) as usize), 0);
                    self.memory.read(first, &mut chunk);
                    file.write_all(&chunk)
                })
            });
            written.map_err(|cause| LaunchError::Write { path, cause })?;
        }
        Ok(self.buffers.len())
    }
}
