//! A code object, which is opened only if a wave runs in it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hetscope_isa::{CodeObject, Decoder, Function, Instruction, Target};
use hetscope_kernel::Lines;
use memmap2::Mmap;

pub struct Object {
    pub id: u64,
    pub path: PathBuf,
    opened: OnceLock<Result<Opened, String>>,
}

pub struct Opened {
    bytes: Mmap,
    code: CodeObject,
    pub target: &'static Target,
    /// For waves of 32 and of 64 lanes.
    decoders: [OnceLock<Decoder>; 2],
}

impl Object {
    pub fn new(path: &Path, id: u64) -> Object {
        Object { id, path: path.into(), opened: OnceLock::new() }
    }

    /// The error says what is wrong with the file.
    pub fn open(&self) -> Result<&Opened, &String> {
        let open = || {
            let bytes = crate::capture::map(&self.path).map_err(|cause| cause.to_string())?;
            let code = CodeObject::parse(&bytes).map_err(|cause| cause.to_string())?;
            let target = Target::of_machine(code.machine).ok_or("its GPU is not supported")?;
            Ok(Opened { bytes, code, target, decoders: Default::default() })
        };
        self.opened.get_or_init(open).as_ref()
    }
}

impl Opened {
    fn function_index(&self, address: u64) -> Option<usize> {
        self.code.functions.partition_point(|it| it.address <= address).checked_sub(1)
    }

    /// The last one that starts at or before the address, since hand-written code states no sizes.
    pub fn function(&self, address: u64) -> Option<&Function> {
        Some(&self.code.functions[self.function_index(address)?])
    }

    pub fn instruction(&self, address: u64) -> Option<Instruction<'_>> {
        let (index, kernels) = (self.function_index(address)?, &self.code.kernels);
        let Function { address: first, code, .. } = &self.code.functions[index];
        let bytes = self.bytes.get(code.start.checked_add((address - first) as usize)?..)?;
        // A function that is no kernel has the lanes of those that call it.
        let kernel =
            kernels.get(kernels.partition_point(|it| it.function < index)).or(kernels.last());
        let lanes = kernel.map_or(self.target.usual_wave_size(), |it| it.resources.wave_size);
        let decoder = &self.decoders[usize::from(lanes == 64)];
        decoder.get_or_init(|| Decoder::new(self.target, lanes)).decode(bytes)
    }

    pub fn lines(&self) -> Lines {
        Lines::read(&self.bytes)
    }
}
