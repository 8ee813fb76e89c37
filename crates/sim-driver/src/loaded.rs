//! The kernels that a process has loaded, and the code objects that they came from.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hetscope_kfd::loader::{List, Source};
use hetscope_sim::{Kernel, Options};
use hetscope_sim_report::{Module, Modules};

use crate::Fault;
use crate::process::Process;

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

impl Loaded {
    /// To be called when instructions may have changed.
    pub fn forget(&mut self) {
        self.kernels.clear();
        self.modules.retain(|_, (source, _)| source.file.is_some());
    }

    fn module(&mut self, process: &Process, address: u64) -> Option<Arc<Module>> {
        let (space, region) = (&process.space, process.space.gpu.region(address)?.range());
        let peek = |address, bytes: &mut [u8]| space.host_bytes(address, bytes).is_ok();
        let list = space.host_value::<List>(process.loader.load(Ordering::Relaxed)).ok()?;
        let found = list
            .links(peek)
            .filter(|it| (region.start..=address).contains(&it.load))
            .max_by_key(|it| it.load)?;
        let source = Source::parse(&found.uri(peek)?)?;
        if self.modules.get(&found.load).is_none_or(|it| it.0 != source) {
            let module = Module::new(source.read(peek)?, found.load);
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
