//! Runs a grid's groups in parallel, with the same results on any number of threads.
//!
//! A *round* has two phases. In the first, all resident groups run in parallel until they end, use up
//! their slice, or reach an instruction by which another group could tell the time: an atomic or a
//! coherent access to global memory. In the second, those take turns in the order of the grid. Which
//! groups are resident depends on the kernel alone, and all go on, so they may wait for each other.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hetscope_isa::Family;
pub use hetscope_kfd::queue::Dispatch as Packet;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use zerocopy::IntoBytes;

use crate::check::Findings;
use crate::code::Page;
use crate::kernel::Start;
use crate::memory::View;
use crate::ops::{LDS_APERTURE, PRIVATE_APERTURE, Workspace};
use crate::profile::Meter;
use crate::{Counted, Debugging, Finding, Group, Kernel, Memory, Region, StartError, State, Wave};

/// What a GPU of 128 compute units holds at once.
const RESIDENT_WAVES: u64 = 4096;
const RESIDENT_VECTORS: u64 = 128 * 4 * 512;
const RESIDENT_LDS_BYTES: u64 = 128 << 16;
/// A group's instructions in each phase of a round.
const SLICE: u64 = 16 * 1024;
const TURN: u64 = 2048;

fn waves(packet: &Packet, wave_size: u32) -> u64 {
    // Along each axis, so many groups are whole, and one may be cut short.
    let kinds = |axis: usize| {
        let (all, size) = (u64::from(packet.grid[axis]), u64::from(packet.group[axis]));
        [(all / size, size), (1, all % size)]
    };
    let waves = |kind: usize| {
        let parts = [0, 1, 2].map(|axis| kinds(axis)[kind >> axis & 1]);
        let each = parts.iter().map(|it| it.1).product::<u64>().div_ceil(wave_size.into());
        parts.iter().fold(each, |all, it| all.saturating_mul(it.0))
    };
    (0..8).map(waves).fold(0, u64::saturating_add)
}

/// A runtime's queue, with all that compiled code reads of it: where the apertures are.
pub fn queue_header() -> [u8; 256] {
    let mut bytes = [0; 256];
    bytes[0x40..0x48].copy_from_slice([LDS_APERTURE, PRIVATE_APERTURE].as_bytes());
    bytes
}

/// Memory for the waves' private variables, in equal slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scratch {
    pub address: u64,
    /// What a wave may use of its slot.
    pub wave_bytes: u32,
    pub slot_bytes: u32,
    pub slots: u32,
    pub is_zeroed: bool,
}

impl Scratch {
    /// The buffer's descriptor, which interleaves the lanes' words.
    pub(crate) fn buffer(&self, kernel: &Kernel) -> [u32; 4] {
        const SWIZZLED: u32 = 1 << 31;
        const ADDS_LANE: u32 = 1 << 23;
        let lanes = (kernel.wave_size.ilog2() - 3) << 21;
        let unchecked = if kernel.target.family == Family::Gfx9 { 0 } else { 2 << 28 };
        [
            self.address as u32,
            (self.address >> 32) as u32 | SWIZZLED,
            u32::MAX,
            ADDS_LANE | lanes | unchecked,
        ]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub packet: Packet,
    pub packet_address: u64,
    pub queue_address: u64,
    pub dispatch_id: u64,
    pub scratch: Scratch,
    /// Stretches of the LDS that lie between its arrays.
    pub lds_gaps: Vec<Range<u32>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub checks: bool,
    /// The lanes of one wave do not race with each other.
    pub trusts_lockstep: bool,
    /// Count bank conflicts and transactions too.
    pub profiles: bool,
    /// Of all waves together.
    pub max_instructions: Option<u64>,
    /// Keep the address of each instruction that a wave runs, for so many in all.
    pub trail_steps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    /// All waves sleep until another queue or the host does something.
    Waiting,
    /// At least one wave is stopped. The others go on in further rounds.
    Stopped,
    /// The limit of instructions is reached.
    Exhausted,
    Finished,
}

/// What all groups share.
pub struct Plan {
    pub kernel: Arc<Kernel>,
    pub launch: Launch,
    pub options: Options,
    pub debugging: Debugging,
    pub start: Start,
    pub scratch: Option<Arc<Region>>,
    pub waves_per_group: u32,
    /// Those kept so far.
    pub trail_steps: AtomicU64,
}

/// What one thread needs.
pub struct Worker {
    pub view: View,
    pub pages: FxHashMap<u64, Arc<Page>>,
    code_generation: u64,
    pub workspace: Box<Workspace>,
    pub meter: Meter,
    pub findings: Findings,
    pub interrupts: Vec<u32>,
    /// Of the waves that have ended, by their groups' numbers.
    pub trails: Vec<(u64, Vec<u64>)>,
}

impl Worker {
    pub fn refresh(&mut self, plan: &Plan) {
        self.view.refresh();
        let now = plan.kernel.code.generation.load(Ordering::Acquire);
        if std::mem::replace(&mut self.code_generation, now) != now {
            self.pages.clear();
        }
    }
}

/// A group gets its memory when it first runs, and gives it back when it ends. So groups that end within
/// a round all use the same few, which stay in the cache.
enum Seat {
    Waiting(u64),
    Taken(Box<Group>),
    Left,
}

pub struct Dispatch {
    plan: Plan,
    /// In the order of the grid.
    seats: Vec<Seat>,
    seat_count: usize,
    unseated: Range<u64>,
    #[expect(clippy::vec_box, reason = "they move between here and the seats")]
    spare: Mutex<Vec<Box<Group>>>,
    made: AtomicU64,
    workers: Vec<Mutex<Worker>>,
    executed: u64,
}

impl Dispatch {
    pub fn new(
        memory: &Arc<Memory>,
        kernel: Arc<Kernel>,
        launch: Launch,
        options: Options,
    ) -> Result<Dispatch, StartError> {
        let (packet, slots) = (launch.packet, launch.scratch);
        let items = packet.group.iter().map(|&it| u64::from(it)).product();
        if !(1..=1024).contains(&items) {
            return Err(StartError::Group(items));
        }
        if packet.lds_bytes > kernel.target.lds_bytes {
            return Err(StartError::Lds(packet.lds_bytes));
        }
        let waves = items.div_ceil(kernel.wave_size.into());
        let mut seat_count = (RESIDENT_WAVES.min(RESIDENT_VECTORS / kernel.vectors as u64) / waves)
            .min(RESIDENT_LDS_BYTES / u64::from(packet.lds_bytes.max(1)));
        let mut scratch = None;
        if slots.wave_bytes > 0 {
            let region = memory.region(slots.address).ok_or(StartError::Scratch)?;
            let fitting = (region.range().end - slots.address).min(u32::MAX.into())
                / u64::from(slots.slot_bytes.max(1));
            seat_count = seat_count.min(fitting.min(slots.slots.into()) / waves);
            scratch = Some(region);
        }
        if seat_count == 0
            || slots.slot_bytes < slots.wave_bytes
            || !slots.wave_bytes.is_multiple_of(4 * kernel.wave_size)
        {
            return Err(StartError::Scratch);
        }
        let worker = |_| {
            Mutex::new(Worker {
                view: View::new(memory.clone()),
                pages: FxHashMap::default(),
                code_generation: 0,
                workspace: Box::default(),
                meter: Meter::new(kernel.target, options.profiles),
                findings: Findings::default(),
                interrupts: Vec::new(),
                trails: Vec::new(),
            })
        };
        let (workers, start) = (
            (0..rayon::current_num_threads()).map(worker).collect(),
            kernel.prepare(&launch, memory),
        );
        Ok(Dispatch {
            plan: Plan {
                kernel,
                launch,
                options,
                debugging: Debugging::default(),
                start,
                scratch,
                waves_per_group: waves as u32,
                trail_steps: AtomicU64::new(0),
            },
            seats: Vec::new(),
            seat_count: seat_count as usize,
            unseated: 0..packet.group_count(),
            spare: Mutex::default(),
            made: AtomicU64::new(0),
            workers,
            executed: 0,
        })
    }

    /// Runs a round, or less if `interrupt` gets set.
    pub fn advance(&mut self, interrupt: &AtomicBool) -> Progress {
        let mut seats = std::mem::take(&mut self.seats);
        let room =
            self.plan.debugging.most_groups.map_or(self.seat_count, |it| it.min(self.seat_count));
        seats.extend(
            self.unseated.by_ref().take(room.saturating_sub(seats.len())).map(Seat::Waiting),
        );
        let held = seats.split_off(room.min(seats.len()));
        let left = |executed| {
            self.plan
                .options
                .max_instructions
                .map_or(u64::MAX, |most| most.saturating_sub(executed))
        };
        let (mut executed, is_alone, mut rest) = (self.executed, seats.len() == 1, &mut seats[..]);
        // Near the limit fewer run at a time, so that it is met exactly.
        while left(executed) > 0 && !rest.is_empty() {
            let (slice, count) =
                (SLICE.min(left(executed)), (left(executed) / SLICE).clamp(1, rest.len() as u64));
            let (now, later) = rest.split_at_mut(count as usize);
            executed += now
                .par_iter_mut()
                .map(|seat| self.run(seat, slice, is_alone, interrupt))
                .sum::<u64>();
            rest = later;
        }
        for seat in &mut seats {
            if matches!(seat, Seat::Taken(group) if group.needs_turn) {
                executed += self.run(seat, TURN.min(left(executed)), true, interrupt);
            }
        }
        let is_idle = seats.iter().all(|seat| matches!(seat, Seat::Taken(group) if group.is_idle));
        let is_exhausted = left(executed) == 0;
        seats.retain(|seat| !matches!(seat, Seat::Left));
        seats.extend(held);
        (self.seats, self.executed) = (seats, executed);
        match () {
            _ if self.seats.is_empty() && self.unseated.is_empty() => Progress::Finished,
            _ if self.stopped().is_some() => Progress::Stopped,
            _ if is_exhausted => Progress::Exhausted,
            _ if is_idle && !interrupt.load(Ordering::Relaxed) => Progress::Waiting,
            _ => Progress::Running,
        }
    }

    fn run(&self, seat: &mut Seat, budget: u64, has_turn: bool, interrupt: &AtomicBool) -> u64 {
        let mut group = match std::mem::replace(seat, Seat::Left) {
            Seat::Taken(group) => group,
            Seat::Left => return 0,
            Seat::Waiting(number) => {
                let spare = self.spare.lock().pop();
                let mut group = spare.unwrap_or_else(|| {
                    Box::new(Group::new(&self.plan, self.made.fetch_add(1, Ordering::Relaxed)))
                });
                group.start(&self.plan, number);
                group
            }
        };
        let mut worker =
            self.workers[rayon::current_thread_index().unwrap_or(0) % self.workers.len()].lock();
        let executed = group.run(&self.plan, &mut worker, budget, has_turn, interrupt);
        match group.has_ended() {
            true => self.spare.lock().push(group),
            false => *seat = Seat::Taken(group),
        }
        executed
    }

    /// It holds from the next round on.
    pub fn debug(&mut self, debugging: Debugging) {
        self.plan.debugging = debugging;
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.plan.kernel
    }

    pub fn launch(&self) -> &Launch {
        &self.plan.launch
    }

    /// All that the grid has.
    pub fn wave_count(&self) -> u64 {
        waves(&self.plan.launch.packet, self.plan.kernel.wave_size)
    }

    /// Those that have not ended.
    pub fn groups_left(&self) -> u64 {
        self.seats.len() as u64 + (self.unseated.end - self.unseated.start)
    }

    /// The instructions so far, each counted once for a wave.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// Those that have started and not ended, in the order of the grid.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.seats
            .iter()
            .filter_map(|seat| if let Seat::Taken(group) = seat { Some(&**group) } else { None })
    }

    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        self.seats.iter_mut().filter_map(|seat| {
            if let Seat::Taken(group) = seat { Some(&mut **group) } else { None }
        })
    }

    /// The first wave that is stopped.
    pub fn stopped(&self) -> Option<(&Group, &Wave)> {
        self.groups().find_map(|group| {
            Some((group, group.waves.iter().find(|it| matches!(it.state, State::Stopped(_)))?))
        })
    }

    /// The events that waves have raised since the last call.
    pub fn take_interrupts(&mut self) -> Vec<u32> {
        self.workers.iter_mut().flat_map(|it| it.get_mut().interrupts.drain(..)).collect()
    }

    /// The trails of the waves that have ended since the last call, or nothing once there were too many steps.
    pub fn take_trails(&mut self) -> Option<Vec<Vec<u64>>> {
        let mut all =
            Vec::from_iter(self.workers.iter_mut().flat_map(|it| it.get_mut().trails.drain(..)));
        all.sort_by_key(|it| it.0);
        (*self.plan.trail_steps.get_mut() <= self.plan.options.trail_steps)
            .then(|| all.into_iter().map(|it| it.1).collect())
    }

    /// Each instruction that has run, by its address.
    pub fn profile(&self) -> Vec<Counted> {
        let workers = Vec::from_iter(self.workers.iter().map(Mutex::lock));
        Meter::sum(workers.iter().map(|it| &it.meter), &self.plan.kernel.code.listing.lock())
    }

    /// What the checks have found: of each kind at each instruction, the first in the order of the grid.
    pub fn findings(&self) -> Vec<Finding> {
        let workers = Vec::from_iter(self.workers.iter().map(Mutex::lock));
        Findings::merge(workers.iter().map(|it| &it.findings))
    }
}
