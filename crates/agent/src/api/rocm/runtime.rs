//! HSA's runtime, by the table that it hands to tools. Places and numbers are those of
//! `hsa_api_trace.h`, `hsa.h` and `hsa_ext_amd.h`.

use std::ffi::CStr;
use std::sync::OnceLock;

use hetscope_aqlprofile::Topology;
use hetscope_kfd::wire::FOLDER_VARIABLE;
use hetscope_trace::definition::SIMULATOR_BUS;
use rustc_hash::FxHashMap;

use super::state;
use crate::call::{Parameters, peek};
use crate::device::{self, lock};
use crate::{config, loader};

/// A function's table, and its place there in words.
#[derive(Clone, Copy)]
pub enum Function {
    Core(usize),
    Amd(usize),
    /// ROCm 5.6 put two functions before it.
    Moved(usize),
}

use Function::{Amd, Core, Moved};

pub const SYSTEM_INFO: Function = Core(4);
pub const ITERATE_AGENTS: Function = Core(7);
pub const AGENT_INFO: Function = Core(8);
pub const QUEUE_CREATE: Function = Core(9);
pub const QUEUE_DESTROY: Function = Core(11);
pub const SIGNAL_DESTROY: Function = Core(40);
pub const SIGNAL_LOAD: Function = Core(42);
pub const SIGNAL_STORES: [Function; 4] = [Core(43), Core(44), Core(104), Core(105)];
pub const EXECUTABLE_DESTROY: Function = Core(86);
pub const EXECUTABLE_FREEZE: Function = Core(88);
pub const SYMBOL_INFO: Function = Core(95);
pub const ITERATE_SYMBOLS: Function = Core(96);
pub const EXTENSION_TABLE: Function = Core(100);
pub const TIME_QUEUE: Function = Amd(4);
pub const TIME_COPIES: Function = Amd(5);
pub const DISPATCH_TIME: Function = Amd(6);
pub const COPY_TIME: Function = Amd(7);
pub const POOL_INFO: Function = Amd(13);
pub const ITERATE_POOLS: Function = Amd(14);
pub const ALLOCATE: Function = Amd(15);
pub const COPY: Function = Amd(17);
/// Only from ROCm 5.6 on.
pub const COPY_ON_ENGINE: Function = Amd(18);
pub const ALLOW_ACCESS: Function = Moved(19);
pub const SIGNAL_CREATE: Function = Moved(33);
pub const INTERCEPT_CREATE: Function = Moved(37);
pub const INTERCEPT_REGISTER: Function = Moved(38);
pub const COPY_BOX: Function = Moved(40);

const WORDS: [usize; 2] = [106, 43];

pub struct Runtime {
    tables: [usize; 2],
    /// The tables as they were.
    original: [Vec<usize>; 2],
    pub has_engine_copies: bool,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub struct Gpu {
    pub agent: usize,
    /// Ours.
    pub number: u32,
    pub target: String,
    pub name: String,
    pub topology: Topology,
    pub is_simulated: bool,
}

#[derive(Default)]
pub struct Gpus {
    pub known: Vec<&'static Gpu>,
    /// Ours for each of the runtime's, which outlast its shutting down.
    numbers: FxHashMap<u32, u32>,
}

impl Runtime {
    pub fn get() -> Option<&'static Runtime> {
        RUNTIME.get()
    }

    /// For the functions that [`Runtime::replace`] has put in.
    pub fn loaded() -> &'static Runtime {
        RUNTIME.wait()
    }

    /// # Safety
    /// `table` is the address of an `HsaApiTable`.
    pub unsafe fn open(table: usize) -> Option<&'static Runtime> {
        // SAFETY: each table starts with its major version and its size, and the first leads to the others.
        unsafe {
            let tables: [usize; 2] = peek(table + 16);
            let is_known = |at: usize| matches!(peek::<[u32; 2]>(tables[at]), [1 | 2, bytes] if bytes as usize >= 8 * WORDS[at]);
            let copy = |at: usize| {
                std::slice::from_raw_parts(tables[at] as *const usize, WORDS[at]).to_vec()
            };
            let has_engine_copies =
                || loader::definers(c"hsa_amd_memory_async_copy_on_engine").next().is_some();
            let make = || Runtime {
                tables,
                original: [0, 1].map(copy),
                has_engine_copies: has_engine_copies(),
            };
            (is_known(0) && is_known(1))
                .then(|| RUNTIME.get_or_init(make))
                .filter(|it| it.tables == tables)
        }
    }

    fn place(&self, function: Function) -> (usize, usize) {
        match function {
            Core(index) => (0, index),
            Amd(index) => (1, index),
            Moved(index) => (1, index + if self.has_engine_copies { 2 } else { 0 }),
        }
    }

    /// # Safety
    /// They are the function's parameters.
    #[inline]
    pub unsafe fn call(&self, function: Function, parameters: impl Parameters) -> usize {
        let (table, index) = self.place(function);
        // SAFETY: up to the caller.
        unsafe { parameters.pass_to(self.original[table][index]) }
    }

    /// The same, for one that gives a status.
    ///
    /// # Safety
    /// As above.
    pub unsafe fn ask(&self, function: Function, parameters: impl Parameters) -> Option<()> {
        // SAFETY: up to the caller.
        (unsafe { self.call(function, parameters) } as u32 == 0).then_some(())
    }

    /// # Safety
    /// `own` takes the function's parameters, and the runtime is still starting.
    pub unsafe fn replace(&self, function: Function, own: *const ()) {
        let (table, index) = self.place(function);
        // SAFETY: the table has that place, and no other thread reads it yet.
        unsafe { *(self.tables[table] as *mut *const ()).add(index) = own };
    }

    /// An attribute of at most 64 bytes, or zeros.
    pub fn info<T: Copy>(&self, function: Function, handle: usize, attribute: usize) -> T {
        let mut room = [0_u64; 8];
        const { assert!(size_of::<T>() <= 64) };
        // SAFETY: each such function takes these, and checks the handle.
        unsafe {
            self.call(function, [handle, attribute, &raw mut room as usize]);
            peek(&raw const room as usize)
        }
    }

    /// The runtime's clock, in its own ticks, or their frequency.
    pub fn system(&self, attribute: usize) -> u64 {
        let mut value = 0_u64;
        // SAFETY: both of those attributes are of this size.
        unsafe { self.call(SYSTEM_INFO, [attribute, &raw mut value as usize]) };
        value
    }

    /// The handles that an iterating function gives, with its owner unless it has none.
    pub fn list(&self, function: Function, owner: Option<usize>) -> Vec<usize> {
        extern "C" fn add(handle: usize, all: &mut Vec<usize>) -> u32 {
            all.push(handle);
            0
        }
        let mut all = Vec::new();
        let (add, list) = (add as *const () as usize, &raw mut all as usize);
        // SAFETY: it calls `add` with each handle and the list.
        unsafe {
            owner.map_or_else(
                || self.call(function, [add, list]),
                |owner| self.call(function, [owner, add, list]),
            )
        };
        all
    }

    pub fn value(&self, signal: usize) -> i64 {
        // SAFETY: the agent forgets a signal before it is destroyed.
        unsafe { self.call(SIGNAL_LOAD, [signal]) as i64 }
    }

    fn describe(&self, agent: usize, number: u32) -> Gpu {
        let text = |attribute| {
            let bytes: [u8; 64] = self.info(AGENT_INFO, agent, attribute);
            CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
        };
        let [units, engines, arrays, dies, domain, place] =
            [0xa002, 0xa00c, 0xa00d, 0xa111, 0xa00f, 0xa006]
                .map(|it| self.info::<u32>(AGENT_INFO, agent, it));
        // Older runtimes give the number of arrays for that of engines.
        let engines = if self.has_engine_copies { engines } else { engines / arrays.max(1) };
        let (target, is_simulated) = (text(0), config::variable(FOLDER_VARIABLE).is_some());
        let (name, bus) = match is_simulated {
            true => (format!("simulated {target}"), SIMULATOR_BUS.into()),
            false => (
                Some(text(0xa009)).filter(|it| !it.is_empty()).unwrap_or(target.clone()),
                format!(
                    "{domain:04x}:{:02x}:{:02x}.{}",
                    place >> 8 & 0xff,
                    place >> 3 & 31,
                    place & 7
                ),
            ),
        };
        device::describe(number, name.as_bytes(), &bus);
        if is_simulated {
            device::notice(format_args!(
                "the GPU is simulated: its times are the simulator's, and say nothing of a real GPU's"
            ));
        }
        Gpu {
            agent,
            number,
            target,
            name,
            topology: Topology { dies: dies.max(1), engines, units, arrays },
            is_simulated,
        }
    }

    pub fn is_gpu(&self, agent: usize) -> bool {
        const DEVICE: usize = 0x11;
        self.info::<u32>(AGENT_INFO, agent, DEVICE) == 1
    }

    /// Unless the agent is a CPU.
    pub fn gpu(&self, agent: usize) -> Option<&'static Gpu> {
        let Gpus { known, numbers } = &mut *lock(&state().gpus);
        known.iter().copied().find(|it| it.agent == agent).or_else(|| {
            let ordinal = self
                .list(ITERATE_AGENTS, None)
                .into_iter()
                .filter(|&it| self.is_gpu(it))
                .position(|it| it == agent)?;
            let number =
                *numbers.entry(ordinal as u32).or_insert_with_key(|&it| device::number(it));
            known.push(Box::leak(Box::new(self.describe(agent, number))));
            known.last().copied()
        })
    }
}
