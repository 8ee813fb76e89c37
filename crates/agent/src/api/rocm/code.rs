//! The kernels that are loaded, and the code objects that they are in.

use std::sync::Arc;

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::{self, Api};
use rustc_hash::{FxHashMap, FxHashSet};

use super::runtime::{
    EXECUTABLE_DESTROY, EXECUTABLE_FREEZE, EXTENSION_TABLE, ITERATE_SYMBOLS, Runtime, SYMBOL_INFO,
};
use super::{state, unseen};
use crate::call::{Parameters, peek};
use crate::device::{self, Names, lock};

/// Above this, a code object is not kept with the trace.
const MAX_KEPT_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Default)]
pub struct Object {
    /// The same in each process that loads it from a file.
    pub id: u32,
    /// What has been added to its addresses, and where its last ends.
    pub load: u64,
    pub end: u64,
    /// Its file, in memory that lasts as long as it is loaded.
    pub file: [u64; 2],
}

#[derive(Clone)]
pub struct Kernel {
    pub name: Arc<str>,
    pub object: Object,
    /// Of its descriptor: the word with its registers, and whether its waves have 32 lanes.
    settings: (u32, bool),
    executable: usize,
    site: Option<SiteId>,
}

#[derive(Default)]
pub struct Kernels {
    /// By their descriptors' addresses.
    all: FxHashMap<u64, Kernel>,
    kept: FxHashSet<u32>,
    pub names: Names,
}

/// The start of `hsa_ven_amd_loader_1_01_pfn_t`.
#[derive(Default)]
#[repr(C)]
struct Loader {
    host_address: usize,
    _others: [usize; 2],
    iterate_objects: usize,
    object_info: usize,
}

impl Kernel {
    /// The vector registers that a wave is given.
    pub fn registers(&self, target: &str) -> u64 {
        let is_wide =
            self.settings.1 || ["gfx90a", "gfx94", "gfx95"].iter().any(|it| target.starts_with(it));
        u64::from((self.settings.0 & 63) + 1) * if is_wide { 8 } else { 4 }
    }

    /// Whether it is one with which HIP copies or fills.
    pub fn is_runtimes(&self) -> bool {
        self.name.starts_with("__amd_rocclr_")
    }
}

impl Kernels {
    /// With its site, unless it is the runtime's. Its code is kept with the trace when it is first launched.
    pub fn launch(&mut self, descriptor: u64) -> (Option<Kernel>, Option<SiteId>) {
        let Some(kernel) = self.all.get_mut(&descriptor) else {
            return (None, Some(self.names.kernel(Api::Hip, b"(unknown)")));
        };
        if kernel.site.is_none() && !kernel.is_runtimes() {
            kernel.site = Some(self.names.kernel(Api::Hip, kernel.name.as_bytes()));
            let Object { id, file, .. } = kernel.object;
            match file[1] {
                _ if !self.kept.insert(id) => {}
                1..=MAX_KEPT_BYTES => {
                    crate::device::keep(layout::CODE_FOLDER, &format!("{id:08x}.co"), &[file])
                }
                _ => device::notice(format_args!(
                    "a code object is empty or over 256 MiB, so it is not kept with the trace"
                )),
            }
        }
        (Some(kernel.clone()), kernel.site)
    }
}

/// # Safety
/// The executable is frozen, here and below.
unsafe fn objects(loader: &Loader, executable: usize) -> Vec<Object> {
    extern "C" fn add(_executable: usize, object: usize, all: &mut Vec<usize>) -> u32 {
        all.push(object);
        0
    }
    let mut all = Vec::new();
    // SAFETY: these are the extension's parameters, and each attribute has room.
    unsafe {
        [executable, add as *const () as usize, &raw mut all as usize]
            .pass_to(loader.iterate_objects);
        let describe = |object: usize| {
            let [file, file_bytes, load, base, bytes, name_bytes] =
                [5, 6, 8, 9, 10, 11].map(|attribute| {
                    let mut value = 0_u64;
                    [object, attribute, &raw mut value as usize].pass_to(loader.object_info);
                    value
                });
            let mut name = vec![0_u8; name_bytes as usize + 1];
            [object, 12, name.as_mut_ptr() as usize].pass_to(loader.object_info);
            // Memory is used again, for other code.
            let contents = if name.starts_with(b"file") || file == 0 {
                &name
            } else {
                std::slice::from_raw_parts(file as *const u8, file_bytes as usize)
            };
            Object {
                id: crc32fast::hash(contents),
                load,
                end: base + bytes,
                file: [file, file_bytes],
            }
        };
        all.into_iter().map(describe).collect()
    }
}

unsafe fn kernels(runtime: &Runtime, executable: usize) -> Option<Vec<(u64, Kernel)>> {
    const AMD_LOADER: usize = 0x201;
    const KERNEL: u32 = 1;
    extern "C" fn add(_executable: usize, symbol: usize, all: &mut Vec<usize>) -> u32 {
        all.push(symbol);
        0
    }
    let (mut loader, mut symbols) = (Loader::default(), Vec::new());
    // SAFETY: these are the functions' parameters, and the loader keeps a copy of the code for the host.
    unsafe {
        runtime
            .ask(EXTENSION_TABLE, [AMD_LOADER, 1, size_of::<Loader>(), &raw mut loader as usize])?;
        runtime.ask(
            ITERATE_SYMBOLS,
            [executable, add as *const () as usize, &raw mut symbols as usize],
        )?;
        let objects = objects(&loader, executable);
        let kernel = |symbol: usize| {
            let (mut name, mut copy) =
                (vec![0_u8; runtime.info::<u32>(SYMBOL_INFO, symbol, 1) as usize + 1], 0_usize);
            runtime.call(SYMBOL_INFO, [symbol, 2, name.as_mut_ptr() as usize]);
            let descriptor: u64 = runtime.info(SYMBOL_INFO, symbol, 0x16);
            [descriptor as usize, &raw mut copy as usize].pass_to(loader.host_address);
            let words: [u32; 16] = if copy == 0 { [0; 16] } else { peek(copy) };
            let name = String::from_utf8_lossy(&name);
            let name = name.trim_end_matches('\0').trim_end_matches(".kd").into();
            let object = objects
                .iter()
                .find(|it| (it.load..it.end).contains(&descriptor))
                .copied()
                .unwrap_or_default();
            (
                descriptor,
                Kernel {
                    name,
                    object,
                    settings: (words[12], words[14] >> 10 & 1 == 1),
                    executable,
                    site: None,
                },
            )
        };
        Some(
            symbols
                .into_iter()
                .filter(|&it| runtime.info::<u32>(SYMBOL_INFO, it, 0) == KERNEL)
                .map(kernel)
                .collect(),
        )
    }
}

unsafe extern "C" fn freeze(executable: usize, options: usize) -> usize {
    let runtime = Runtime::loaded();
    // SAFETY: they are the caller's, and on success it is frozen.
    unsafe {
        let status = runtime.call(EXECUTABLE_FREEZE, [executable, options]);
        if status as u32 == 0 {
            unseen(|| {
                kernels(runtime, executable).map(|new| lock(&state().kernels).all.extend(new))
            });
        }
        status
    }
}

unsafe extern "C" fn destroy(executable: usize) -> usize {
    unseen(|| lock(&state().kernels).all.retain(|_, it| it.executable != executable));
    // SAFETY: it is the caller's.
    unsafe { Runtime::loaded().call(EXECUTABLE_DESTROY, [executable]) }
}

pub fn watch(runtime: &Runtime) {
    // SAFETY: they have those functions' parameters.
    unsafe {
        runtime.replace(EXECUTABLE_FREEZE, freeze as *const ());
        runtime.replace(EXECUTABLE_DESTROY, destroy as *const ());
    }
}
