//! Puts the packets that take counters or a thread trace around a dispatch.
//!
//! Counters are the whole GPU's, so each such dispatch waits for the one before it, on any queue. The
//! host waits for none.

use std::sync::Arc;

use hetscope_aqlprofile::trace::{Buffers, CodeObject, Options, RECORD_BYTES, ThreadTrace};
use hetscope_aqlprofile::{Accumulate, Counters, Event, Family, NOT_SIMULATED};
use hetscope_kfd::queue::packet;
use hetscope_trace::collection::{Collection, Task};
use rustc_hash::FxHashMap;
use zerocopy::transmute;

use super::code::Kernel;
use super::queues::{Packet, barrier};
use super::runtime::{
    ALLOCATE, ALLOW_ACCESS, Gpu, ITERATE_AGENTS, ITERATE_POOLS, POOL_INFO, Runtime,
};
use super::{results, state, timeline};
use crate::device::{self, lock};

/// Each dispatch has a block of memory: its commands, then counters or the trace's records, then the trace.
const COMMAND_BYTES: usize = 768 << 10;
const RESULT_BYTES: usize = 256 << 10;
/// Beyond this, the host waits for earlier dispatches' blocks, and then goes without.
const MAX_BLOCKS_BYTES: usize = 1 << 30;
const PATIENCE_MS: u32 = 60_000;

#[derive(Default)]
pub struct Collector {
    /// By our numbers for the GPUs. There is none for a GPU with nothing to do in this pass.
    plans: FxHashMap<u32, Option<Arc<Plan>>>,
    launches: FxHashMap<Arc<str>, u64>,
    dispatches: u64,
    /// By our numbers for the GPUs: the signal of the last dispatch, and the blocks that are not in use.
    last: FxHashMap<u32, usize>,
    spare: FxHashMap<u32, Vec<usize>>,
    allocated: usize,
}

struct Plan {
    gpu: hetscope_aqlprofile::Gpu,
    pass: u32,
    launches: u64,
    /// Each counter's name, and its event on the first instance.
    counters: Vec<(String, Event)>,
    events: Vec<Event>,
    trace_bytes: usize,
}

pub struct Collected {
    /// Counted down once the results are there.
    pub done: usize,
    /// That of the dispatch before, which is free once this one is done.
    before: Option<usize>,
    plan: Arc<Plan>,
    block: usize,
    dispatch: u64,
    kernel: Kernel,
}

pub struct Around {
    pub before: [Packet; 2],
    pub after: Packet,
    pub collected: Collected,
}

impl Plan {
    fn new(gpu: &Gpu) -> Result<Option<Plan>, String> {
        let Some((pass, bytes)) = results::request() else { return Ok(None) };
        let collection = Collection::parse(&bytes).ok_or("the recorder's request is damaged")?;
        let tasks =
            collection.passes(&gpu.target)?.get(pass as usize - 1).cloned().unwrap_or_default();
        let described = hetscope_aqlprofile::Gpu::new(&gpu.target, gpu.topology)
            .map_err(|cause| cause.to_string())?;
        let mut plan = Plan {
            gpu: described,
            pass,
            launches: 0,
            counters: Vec::new(),
            events: Vec::new(),
            trace_bytes: 0,
        };
        for task in tasks {
            match task {
                Task::Count { name, block, event: id, accumulate, launches } => {
                    let block =
                        plan.gpu.block_named(&block).ok_or(format!("it has no block {block}"))?;
                    let accumulate = [Accumulate::No, Accumulate::Coarsely, Accumulate::Finely]
                        [usize::from(accumulate) % 3];
                    let event = Event { block: block.id, instance: 0, id, accumulate };
                    plan.events.extend(
                        (0..plan.gpu.instances(block)).map(|instance| Event { instance, ..event }),
                    );
                    plan.counters.push((name, event));
                    plan.launches = launches;
                }
                Task::Trace { bytes, launches } => {
                    (plan.trace_bytes, plan.launches) = (bytes as usize, launches)
                }
            }
        }
        if !plan.counters.is_empty() {
            results::describe(pass, gpu);
        }
        Ok(Some(plan).filter(|it| it.launches > 0))
    }

    fn block_bytes(&self) -> usize {
        COMMAND_BYTES + RESULT_BYTES + self.trace_bytes
    }

    fn trace(&self, block: usize) -> Result<ThreadTrace<'_>, hetscope_aqlprofile::Error> {
        let control = (block + COMMAND_BYTES) as u64;
        let buffers = Buffers {
            control,
            data: control + RESULT_BYTES as u64,
            data_bytes: self.trace_bytes as u64,
            spares: Vec::new(),
        };
        // The first unit of an engine is the likeliest to be fused off.
        let simds = if self.gpu.family() == Family::Gfx9 { 0xf } else { 0 };
        ThreadTrace::new(&self.gpu, Options { unit: 1, simds, ..Options::default() }, buffers)
    }

    /// The commands, and how many of their words come before the dispatch.
    fn commands(&self, block: usize, kernel: &Kernel) -> Result<(Vec<u32>, usize), String> {
        let (mut words, object) = (Vec::new(), kernel.object);
        let (first, result_bytes);
        if self.trace_bytes > 0 {
            let trace = self.trace(block).map_err(|cause| cause.to_string())?;
            trace.start(&mut words);
            CodeObject {
                id: object.id.into(),
                place: Some((object.load, object.end - object.load)),
                is_from_start: true,
            }
            .mark(&self.gpu, &mut words);
            (first, result_bytes) = (words.len(), 0);
            trace.stop(&mut words);
        } else {
            let counters =
                Counters::new(&self.gpu, &self.events).map_err(|cause| cause.to_string())?;
            counters.start(&mut words);
            (first, result_bytes) = (words.len(), counters.buffer_bytes());
            counters.read((block + COMMAND_BYTES) as u64, &mut words);
            counters.stop(&mut words);
            Counters::gate(&self.gpu, false, &mut words);
        }
        (4 * words.len() <= COMMAND_BYTES && result_bytes <= RESULT_BYTES)
            .then_some((words, first))
            .ok_or("one pass has too many counters".into())
    }

    fn packet(&self, address: usize, words: usize, done: usize) -> Packet {
        let mut all = [0_u32; 16];
        all[..14].copy_from_slice(&self.gpu.packet(address as u64, words));
        all[0] |= u32::from(packet::IN_ORDER);
        let mut packet: Packet = transmute!(all);
        packet[7] = done as u64;
        packet
    }
}

/// Host memory that the GPU can use as well, coherently.
fn allocate(runtime: &Runtime, gpu: &Gpu, bytes: usize) -> Option<usize> {
    const FOR_ARGUMENTS: u32 = 1;
    let cpu = runtime.list(ITERATE_AGENTS, None).into_iter().find(|&it| !runtime.is_gpu(it))?;
    let pool = runtime
        .list(ITERATE_POOLS, Some(cpu))
        .into_iter()
        .find(|&it| runtime.info::<u32>(POOL_INFO, it, 1) & FOR_ARGUMENTS != 0)?;
    let mut address = 0_usize;
    // SAFETY: these are the functions' parameters.
    unsafe {
        runtime.ask(ALLOCATE, [pool, bytes, 0, &raw mut address as usize])?;
        runtime.ask(ALLOW_ACCESS, [1, &raw const gpu.agent as usize, 0, address])?;
    }
    Some(address)
}

fn give_up(gpu: &Gpu, why: &str) {
    device::notice(format_args!(
        "counters or thread traces of the {} are missing: {why}",
        gpu.name
    ));
}

impl Collector {
    /// Returns the signals that it has kept.
    pub fn forget_memory(&mut self) -> Vec<usize> {
        (self.spare, self.allocated) = Default::default();
        self.last.drain().map(|it| it.1).collect()
    }

    /// Unless this launch is not to be collected.
    fn plan(&mut self, gpu: &Gpu, kernel: &Kernel) -> Option<(Arc<Plan>, u64)> {
        let new =
            || Plan::new(gpu).inspect_err(|why| give_up(gpu, why)).ok().flatten().map(Arc::new);
        let plan = self.plans.entry(gpu.number).or_insert_with(new).clone()?;
        let launches = self.launches.entry(kernel.name.clone()).or_default();
        (*launches, self.dispatches) = (*launches + 1, self.dispatches + 1);
        (*launches <= plan.launches).then_some((plan, self.dispatches))
    }

    fn block(&mut self, runtime: &Runtime, gpu: &Gpu, bytes: usize) -> Option<usize> {
        self.spare.get_mut(&gpu.number).and_then(Vec::pop).or_else(|| {
            let new =
                (self.allocated < MAX_BLOCKS_BYTES).then(|| allocate(runtime, gpu, bytes))??;
            self.allocated += bytes;
            Some(new)
        })
    }
}

pub fn around(runtime: &Runtime, gpu: &Gpu, kernel: Kernel) -> Option<Around> {
    let collector = || lock(&state().collector);
    let (plan, dispatch) = collector().plan(gpu, &kernel)?;
    let block = std::cell::Cell::new(None);
    crate::system::wait_until(PATIENCE_MS, || {
        timeline::harvest(runtime);
        block.set(block.get().or_else(|| collector().block(runtime, gpu, plan.block_bytes())));
        block.get().is_some()
    });
    let commands = block
        .get()
        .ok_or("there is no memory for them".to_owned())
        .and_then(|block| Ok((block, plan.commands(block, &kernel)?)));
    let (block, (words, first)) = commands
        .inspect_err(|why| {
            give_up(gpu, why);
            collector().plans.insert(gpu.number, None);
        })
        .ok()?;
    // SAFETY: the block is this dispatch's alone, and has room for both.
    unsafe {
        words.as_ptr().copy_to_nonoverlapping(block as *mut u32, words.len());
        ((block + COMMAND_BYTES) as *mut u8).write_bytes(0, RESULT_BYTES);
    }
    if plan.trace_bytes > 0 {
        results::keep_for_trace(gpu, &kernel.object);
    }
    let done = lock(&state().timeline).signal(runtime)?;
    let before = collector().last.insert(gpu.number, done);
    Some(Around {
        before: [barrier(before.unwrap_or(0), 0), plan.packet(block, first, 0)],
        after: plan.packet(block + 4 * first, words.len() - first, done),
        collected: Collected { done, before, plan, block, dispatch, kernel },
    })
}

/// The sum of each counter's instances, unless the simulator has not counted it.
fn sums(plan: &Plan, gpu: &Gpu, values: &[u64]) -> Vec<Option<u64>> {
    let mut sums = vec![Some(0); plan.counters.len()];
    for sample in Counters::new(&plan.gpu, &plan.events).iter().flat_map(Counters::samples) {
        let value = Some(values[sample.slot])
            .filter(|&it| !gpu.is_simulated || it as u32 != NOT_SIMULATED as u32);
        if let Some(index) =
            plan.counters.iter().position(|it| it.1 == Event { instance: 0, ..sample.event })
        {
            sums[index] = sums[index].zip(value).map(|(sum, value)| value.saturating_add(sum));
        }
    }
    sums
}

/// Writes the results. Returns a signal that is no longer needed.
pub fn finish(
    gpu: &Gpu,
    Collected { before, plan, block, dispatch, kernel, .. }: Collected,
    times: [u64; 2],
) -> Option<usize> {
    // SAFETY: the GPU is done with the block.
    let values = unsafe { &*((block + COMMAND_BYTES) as *const [u64; RESULT_BYTES / 8]) };
    if let Some(trace) = plan.trace(block).ok().filter(|_| plan.trace_bytes > 0) {
        for engine in trace.engines() {
            // SAFETY: as above, and the records come first.
            let outcome = trace.outcome(engine, unsafe {
                &*(trace.record_address(engine) as *const [u8; RECORD_BYTES])
            });
            if outcome.is_full || outcome.has_faulted {
                device::notice(format_args!(
                    "a thread trace is cut short, as its buffer was full or unreachable; raise --thread-trace's size"
                ));
            }
            results::write_trace(gpu, engine, dispatch, trace.header(engine, false), outcome.data);
        }
    } else {
        let names = plan.counters.iter().map(|it| it.0.as_str());
        results::write_counters(
            plan.pass,
            gpu,
            dispatch,
            &kernel.name,
            times,
            names.zip(sums(&plan, gpu, values)),
        );
    }
    lock(&state().collector).spare.entry(gpu.number).or_default().push(block);
    before
}
