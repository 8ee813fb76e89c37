//! Each instruction is decoded once, into a function of a wave.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use hetscope_isa::table::Encoding;
use hetscope_isa::{Decoder, Target};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::check::Flow;
use crate::ops::{self, Action, Decoded};
use crate::{Cause, Memory};

pub const PAGE_BYTES: u64 = 4096;

/// All that an instruction's meaning depends on, beside its bits.
#[derive(Clone, Copy)]
pub struct Machine {
    pub target: &'static Target,
    pub wave_size: u32,
    pub vectors: usize,
    pub first_accumulator: usize,
}

impl Machine {
    /// Setting a decoder up takes longer than many kernels do.
    pub fn decoder(&self) -> &'static Decoder {
        static MADE: Mutex<Vec<((&str, u32), &Decoder)>> = Mutex::new(Vec::new());

        let (mut made, key) = (MADE.lock(), (self.target.decoded_as, self.wave_size));
        made.iter().find(|it| it.0 == key).map(|it| it.1).unwrap_or_else(|| {
            let decoder = &*Box::leak(Box::new(Decoder::new(self.target, self.wave_size)));
            made.push((key, decoder));
            decoder
        })
    }
}

pub struct Step {
    pub action: Action,
    /// Counts from 0 in the order of decoding.
    pub number: u32,
    pub size: u8,
    pub flow: Flow,
}

/// What stays known of an instruction.
#[derive(Clone)]
pub struct Listed {
    pub address: u64,
    pub text: String,
    pub format: &'static str,
}

/// Like an instruction cache, it holds the bytes as they were when it was first needed.
pub struct Page {
    pub steps: [OnceLock<Box<Step>>; PAGE_BYTES as usize / 4],
    /// The last instruction may reach into the next page.
    bytes: Vec<u8>,
}

pub struct Code {
    pub machine: Machine,
    memory: Arc<Memory>,
    pages: Mutex<FxHashMap<u64, Arc<Page>>>,
    /// By their numbers.
    pub listing: Mutex<Vec<Listed>>,
    pub generation: AtomicU64,
}

impl Code {
    pub fn new(machine: Machine, memory: Arc<Memory>) -> Code {
        Code {
            machine,
            memory,
            pages: Mutex::default(),
            listing: Mutex::default(),
            generation: AtomicU64::new(0),
        }
    }

    /// Code need not start at a page's start.
    fn fetch(&self, number: u64) -> Vec<u8> {
        let (first, mut bytes) =
            (number * PAGE_BYTES, vec![0; PAGE_BYTES as usize + Encoding::BYTES]);
        let present = self.memory.regions_in(first..first.saturating_add(bytes.len() as u64));
        for range in present.iter().map(|it| it.range()) {
            let skipped = range.start.saturating_sub(first);
            self.memory.read(first + skipped, &mut bytes[skipped as usize..]);
        }
        bytes
    }

    pub fn forget(&self) {
        self.pages.lock().retain(|&number, page| page.bytes == self.fetch(number));
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn page(&self, number: u64) -> Arc<Page> {
        let empty =
            || Arc::new(Page { steps: [const { OnceLock::new() }; _], bytes: self.fetch(number) });
        self.pages.lock().entry(number).or_insert_with(empty).clone()
    }

    #[cold]
    pub fn decode(&self, page: &Page, address: u64) -> Box<Step> {
        let mut bytes = [0; Encoding::BYTES];
        let count = self.memory.read(address, &mut bytes);
        bytes[..count].copy_from_slice(&page.bytes[(address % PAGE_BYTES) as usize..][..count]);
        let stop = |cause: Cause| -> Action { Box::new(move |_| Err(cause.clone().into())) };
        let (action, size, flow, text, format) =
            match self.machine.decoder().decode(&bytes[..count]) {
                None if count < 4 => (stop(Cause::NoCode), 4, Flow::default(), String::new(), ""),
                None => (
                    stop(Cause::Illegal(Encoding::new(&bytes).at(0))),
                    4,
                    Flow::default(),
                    String::new(),
                    "",
                ),
                Some(instruction) => {
                    let it = Decoded::new(instruction, &bytes, &self.machine);
                    let (action, flow) = match it.has_its_registers().then(|| ops::build(&it)) {
                        Some(Some(action)) => (action, Flow::of(&it)),
                        Some(None) => (
                            stop(Cause::Unsupported { text: it.text.clone(), when: None }),
                            Flow::default(),
                        ),
                        None => {
                            (stop(Cause::NoRegister { text: it.text.clone() }), Flow::default())
                        }
                    };
                    (action, instruction.size() as u8, flow, it.text, it.format)
                }
            };
        let mut listing = self.listing.lock();
        listing.push(Listed { address, text, format });
        Box::new(Step { action, number: listing.len() as u32 - 1, size, flow })
    }
}
