//! Cuts a process's events into frames, and divides each frame's time.

use hetscope_trace::Warning;
use hetscope_trace::event::{Call, Outcome, Point};
use hetscope_trace::read::{Process, Visitor};
use hetscope_trace::role::{Role, Stretch};
use rustc_hash::FxHashMap;

use crate::Filter;
use crate::report::{StutterCause as Cause, Who};
use crate::sites::{SiteIndex, Sites};

/// What the calls of a frame are counted as, by their causes' numbers.
pub const PARTS: [Cause; 9] = [
    Cause::Compilation,
    Cause::Upload,
    Cause::Wait,
    Cause::GpuWork,
    Cause::Display,
    Cause::Allocation,
    Cause::Driver,
    Cause::Io,
    Cause::Lock,
];

fn part_of(role: Role) -> Option<Cause> {
    Some(match role {
        Role::COMPILE => Cause::Compilation,
        Role::UPLOAD => Cause::Upload,
        Role::DEVICE_WAIT => Cause::Wait,
        Role::PRESENT | Role::ACQUIRE => Cause::Display,
        Role::CREATE | Role::RELEASE => Cause::Allocation,
        Role::OPEN | Role::CLOSE | Role::READ | Role::WRITE | Role::FILE => Cause::Io,
        Role::LOCK
        | Role::LOCK_SHARED
        | Role::CONDITION_WAIT
        | Role::BARRIER
        | Role::SEMAPHORE_WAIT
        | Role::THREAD_JOIN => Cause::Lock,
        _ => role.is_device_call().then_some(Cause::Driver)?,
    })
}

/// Nanoseconds, and the site that has the most of them. It is small, since there may be millions of frames.
#[derive(Clone, Copy, Default)]
pub struct Share(pub f32, pub SiteIndex);

#[derive(Clone, Default)]
pub struct Frame {
    pub number: u64,
    pub start: u64,
    pub end: u64,
    /// Whether it began with the end of the one before.
    pub is_whole: bool,
    /// Of the thread that presents.
    pub shares: [Share; PARTS.len()],
    /// Compilation on the other threads.
    pub elsewhere: Share,
    pub gpu_ns: Option<u64>,
    /// Draws, changes of state, and uploaded bytes.
    pub counts: [u64; 3],
}

impl Frame {
    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn wait_ns(&self) -> u64 {
        self.shares[Cause::Wait as usize].0 as u64
    }

    pub fn display_ns(&self) -> u64 {
        self.shares[Cause::Display as usize].0 as u64
    }

    pub fn cpu_ns(&self) -> u64 {
        self.duration().saturating_sub(self.wait_ns()).saturating_sub(self.display_ns())
    }

    pub fn own_ns(&self) -> f32 {
        self.duration() as f32 - self.shares.iter().map(|it| it.0).sum::<f32>()
    }
}

#[derive(Default)]
pub struct Cut {
    pub frames: Vec<Frame>,
}

struct Cutter<'a> {
    process: &'a Process,
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    filter: &'a Filter,
    cut: Cut,
    /// The number of the last frame, unless there has been a gap since, and when the present one began.
    last: (Option<u64>, u64),
    /// By track and site: the nanoseconds, and what they weigh when one site is to be blamed.
    spent: FxHashMap<(usize, SiteIndex), (u64, u64)>,
    /// By frame. Where queues overlap, the time counts once.
    gpu: FxHashMap<u64, u64>,
    gpu_end: u64,
}

impl Cutter<'_> {
    fn add_work(&mut self, call: &Call) {
        if Stretch(call.argument(1)) == Stretch::SUBMIT {
            let busy = self.gpu.entry(call.argument(2)).or_default();
            *busy = busy.saturating_add(call.end.saturating_sub(call.start.max(self.gpu_end)));
            self.gpu_end = self.gpu_end.max(call.end);
        }
    }

    fn end_frame(&mut self, track: usize, call: &Call) {
        let (number, (before, start)) = (call.argument(2), self.last);
        let counts = [3, 4, 5].map(|it| call.argument(it));
        let mut frame = Frame {
            number,
            start: start.min(call.end),
            end: call.end,
            is_whole: before == Some(number - 1),
            counts,
            ..Frame::default()
        };
        let mut spent = Vec::from_iter(self.spent.drain());
        spent.sort_unstable_by_key(|&(key, (_, weight))| (weight, key));
        for ((own, site), (ns, _)) in spent {
            let share = match part_of(self.sites.facts(site).role) {
                Some(part) if own == track => &mut frame.shares[part as usize],
                Some(Cause::Compilation) => &mut frame.elsewhere,
                _ => continue,
            };
            *share = Share(share.0 + ns as f32, site);
        }
        self.last = (Some(number), call.end);
        let (rank, thread) = (
            self.process.definitions.rank.map(|it| it.rank),
            self.process.thread_id(track).unwrap_or(0),
        );
        if self.filter.has(Who { rank, thread, ..Who::default() })
            && self.filter.time().contains(&call.end)
        {
            self.cut.frames.push(frame);
        }
    }
}

impl Visitor for Cutter<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        let site = self.indices.get(call.site.0 as usize).copied().unwrap_or_default();
        let role = self.sites.facts(site).role;
        if role == Role::GPU_WORK {
            return self.add_work(call);
        }
        if part_of(role).is_some() {
            // Between polls that find nothing, the thread only waits.
            let ns =
                if call.outcome == Outcome::Polled { call.end - call.start } else { call.self_ns };
            let ns = ns.min(call.end.saturating_sub(self.last.1));
            let bytes = if role == Role::UPLOAD { call.argument(1) } else { 0 };
            let (sum, weight) = self.spent.entry((track, site)).or_default();
            (*sum, *weight) =
                (sum.saturating_add(ns), weight.saturating_add(ns).saturating_add(bytes));
        }
        if role == Role::PRESENT && call.argument(2) != 0 && call.outcome == Outcome::Returned {
            self.end_frame(track, call);
        }
    }

    fn point(&mut self, _: usize, time: u64, point: Point) {
        if let Point::Recording { .. } = point {
            self.last = (None, time);
        }
    }

    /// The main scan warns of it, and the frames' numbers show the gap.
    fn damage(&mut self, _: Warning) {}
}

impl Cut {
    pub fn read(process: &Process, sites: &Sites, index: usize, filter: &Filter) -> Cut {
        let (cut, spent, gpu) = Default::default();
        let mut cutter = Cutter {
            process,
            sites,
            indices: sites.of_process(index),
            filter,
            cut,
            last: (None, process.start),
            spent,
            gpu,
            gpu_end: 0,
        };
        process.visit(&mut cutter);
        cutter.cut.frames.iter_mut().for_each(|it| it.gpu_ns = cutter.gpu.get(&it.number).copied());
        cutter.cut
    }
}
