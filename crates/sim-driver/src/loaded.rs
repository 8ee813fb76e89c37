//! The kernels that a process has loaded, and the code objects that they came from.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hetscope_kfd::loader::{Link, List, Source};
use hetscope_sim::{Kernel, Options};
use hetscope_sim_report::{Module, Modules};

use crate::Fault;
use crate::memory::Space;
use crate::process::Process;

/// The list is in memory that the program may have overwritten.
const MOST_LINKS: usize = 1 << 16;
const MOST_NAME_BYTES: u64 = 16 << 10;
const MOST_OBJECT_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub struct Code {
    pub kernel: Arc<Kernel>,
    /// The one that has the kernel, unless the runtime made it up.
    pub modules: Modules,
}

impl Code {
    /// Whether it is not one with which the runtime copies or fills.
    pub fn is_users(&self) -> bool {
        self.modules.symbol(self.kernel.entry).is_some_and(|it| !it.starts_with("__amd_"))
    }

    /// The runtime's kernels are checked too, since that is how it is known what they have written.
    pub fn options(&self, options: Options) -> Options {
        match self.is_users() {
            true => Options {
                trusts_lockstep: options.trusts_lockstep
                    || self.modules.has_lone_waves(&self.kernel),
                ..options
            },
            false => Options { profiles: false, max_instructions: None, ..options },
        }
    }
}

#[derive(Default)]
pub struct Loaded {
    /// By their descriptors' addresses.
    kernels: HashMap<u64, Code>,
    /// By what has been added to their addresses.
    modules: HashMap<u64, (Source, Arc<Module>)>,
}

fn source(space: &Space, name: u64) -> Option<Source> {
    let mut text = Vec::new();
    // In aligned pieces, of which none reaches into a page that is missing.
    for address in (name & !63..name.saturating_add(MOST_NAME_BYTES)).step_by(64) {
        text.extend(
            &space.host_value::<[u8; 64]>(address).ok()?[name.saturating_sub(address) as usize..],
        );
        if let Ok(text) = std::ffi::CStr::from_bytes_until_nul(&text) {
            return Source::parse(text.to_str().ok()?);
        }
    }
    None
}

fn read(space: &Space, source: &Source) -> Option<Vec<u8>> {
    let (most, mut object) = (source.bytes.unwrap_or(u64::MAX).min(MOST_OBJECT_BYTES), Vec::new());
    match &source.file {
        Some(path) => {
            let mut file = File::open(path).ok()?;
            file.seek(SeekFrom::Start(source.offset))
                .and_then(|_| file.take(most).read_to_end(&mut object))
                .ok()?;
        }
        None => {
            object.resize(most as usize, 0);
            space.host_bytes(source.offset, &mut object).ok()?;
        }
    }
    Some(object)
}

impl Loaded {
    /// To be called when instructions may have changed.
    pub fn forget(&mut self) {
        self.kernels.clear();
        self.modules.retain(|_, (source, _)| source.file.is_some());
    }

    fn module(&mut self, process: &Process, address: u64) -> Option<Arc<Module>> {
        let (space, region) = (&process.space, process.space.gpu.region(address)?.range());
        let link =
            |address: u64| (address != 0).then(|| space.host_value::<Link>(address).ok()).flatten();
        let first = space.host_value::<List>(process.loader.load(Ordering::Relaxed)).ok()?.first;
        let links = std::iter::successors(link(first), |it| link(it.next)).take(MOST_LINKS);
        let found = links
            .filter(|it| (region.start..=address).contains(&it.load))
            .max_by_key(|it| it.load)?;
        let source = source(space, found.name)?;
        if self.modules.get(&found.load).is_none_or(|it| it.0 != source) {
            let module = Module::new(read(space, &source)?, found.load);
            self.modules.insert(found.load, (source, module.into()));
        }
        self.modules.get(&found.load).map(|it| it.1.clone())
    }

    pub fn code(&mut self, process: &Process, descriptor: u64) -> Result<Code, Fault> {
        if let Some(code) = self.kernels.get(&descriptor) {
            return Ok(code.clone());
        }
        let kernel =
            Kernel::load(&process.space.gpu, process.shared.settings.target, descriptor)?.into();
        let code =
            Code { kernel, modules: Modules(Vec::from_iter(self.module(process, descriptor))) };
        self.kernels.insert(descriptor, code.clone());
        Ok(code)
    }
}
