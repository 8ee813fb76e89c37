//! Keeps the work that is under way, and puts it on the queues' tracks once its signal has its times.
//!
//! Work keeps the program's own signal where it can, since HIP reads times from it too. Those are then
//! taken before the program stores to that signal again or destroys it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::definition::{ClockPoint, SiteId, TrackKind};
use rustc_hash::FxHashMap;

use super::collect::{self, Collected};
use super::runtime::{
    COPY_TIME, DISPATCH_TIME, Gpu, Runtime, SIGNAL_CREATE, SIGNAL_DESTROY, SIGNAL_STORES,
};
use super::{state, unseen};
use crate::clock;
use crate::device::{self, Activity, Points, Tracks, lock};

const TIMESTAMP: usize = 2;
const FREQUENCY: usize = 3;
/// The number for the copy engines. The queues have those after it.
const COPIES: u64 = 0;

pub struct Work {
    gpu: &'static Gpu,
    /// Unless the runtime copies it.
    queue: Option<u64>,
    pub site: SiteId,
    pub arguments: [u64; 7],
    pub collected: Option<Collected>,
    signal: usize,
    is_ours: bool,
    /// In the runtime's ticks.
    times: [u64; 2],
}

impl Work {
    pub fn new(gpu: &'static Gpu, queue: Option<u64>) -> Work {
        Work {
            gpu,
            queue,
            site: SiteId(0),
            arguments: [0; 7],
            collected: None,
            signal: 0,
            is_ours: false,
            times: [0; 2],
        }
    }

    fn has_ended(&self, runtime: &Runtime) -> bool {
        runtime.value(self.collected.as_ref().map_or(self.signal, |it| it.done)) <= 0
    }
}

#[derive(Default)]
pub struct Timeline {
    /// In the order in which it was submitted.
    under_way: BTreeMap<u64, Work>,
    submitted: u64,
    /// The work that has each of the program's signals.
    borrowed: FxHashMap<usize, u64>,
    ended: Vec<Work>,
    spare_signals: Vec<usize>,
    clock: Points,
    tracks: Tracks,
}

#[derive(Default)]
pub struct Missing {
    under_way: AtomicU64,
    untimed: AtomicU64,
}

impl Missing {
    pub fn tell(&self) {
        let reasons = [
            (&self.under_way, "they had not ended when recording did"),
            (
                &self.untimed,
                "they shared their signals with other work, or the runtime could not time them",
            ),
        ];
        for (count, reason) in reasons {
            if let count @ 1.. = count.load(Relaxed) {
                device::notice(format_args!(
                    "kernels or transfers of AMD GPUs are missing, {count} in all: {reason}"
                ));
            }
        }
    }
}

fn nanoseconds(runtime: &Runtime, ticks: u64) -> u64 {
    (u128::from(ticks) * 1_000_000_000 / u128::from(runtime.system(FREQUENCY).max(1))) as u64
}

impl Timeline {
    /// One with the value 1, which raises no interrupt.
    pub fn signal(&mut self, runtime: &Runtime) -> Option<usize> {
        const ONLY_FOR_GPUS: usize = 1;
        let mut signal = self.spare_signals.pop().unwrap_or(0);
        // SAFETY: these are the functions' parameters.
        unsafe {
            match signal {
                0 => runtime
                    .ask(SIGNAL_CREATE, [1, 0, 0, ONLY_FOR_GPUS, &raw mut signal as usize])?,
                _ => _ = runtime.call(SIGNAL_STORES[0], [signal, 1]),
            }
        }
        Some(signal)
    }

    pub fn destroy_signals(&mut self, runtime: &Runtime, others: Vec<usize>) {
        for &signal in self.spare_signals.iter().chain(&others) {
            // SAFETY: it is the agent's, and no work has it.
            unsafe { runtime.call(SIGNAL_DESTROY, [signal]) };
        }
        state().missing.untimed.fetch_add(state().missing.under_way.swap(0, Relaxed), Relaxed);
        (self.under_way, self.borrowed, self.spare_signals) = Default::default();
    }

    fn take(&mut self, number: u64) -> Option<Work> {
        let work = self.under_way.remove(&number)?;
        state().missing.under_way.fetch_sub(1, Relaxed);
        if work.is_ours {
            self.spare_signals.push(work.signal)
        } else {
            _ = self.borrowed.remove(&work.signal)
        }
        Some(work)
    }

    /// Reads the times, while the signal still has them.
    fn end(&mut self, runtime: &Runtime, number: u64) {
        let Some(mut work) = self.take(number) else { return };
        let times = &raw mut work.times as usize;
        // SAFETY: each writes a start and an end.
        unsafe {
            match work.queue {
                _ if !work.has_ended(runtime) => 0,
                Some(_) => runtime.call(DISPATCH_TIME, [work.gpu.agent, work.signal, times]),
                None => runtime.call(COPY_TIME, [work.signal, times]),
            }
        };
        self.ended.push(work);
    }

    fn add(&mut self, work: &Work, [start, end]: [u64; 2]) -> Option<()> {
        (start != 0 && end >= start).then_some(())?;
        let activity = Activity {
            site: work.site,
            start: self.clock.ticks(start)?,
            end: self.clock.ticks(end)?,
            arguments: work.arguments,
        };
        let kind =
            TrackKind::Queue { device: work.gpu.number, queue: work.queue.unwrap_or(COPIES) };
        self.tracks.add(kind, &activity, || {
            work.queue.map_or("copy engines".into(), |it| format!("queue {it}"))
        });
        Some(())
    }
}

/// Returns the signal that the work is to count down, which is `theirs` if that serves.
pub fn submit(runtime: &Runtime, mut work: Work, theirs: usize) -> Option<usize> {
    let (state, mut timeline) = (state(), lock(&state().timeline));
    let serves = theirs != 0
        && work.collected.is_none()
        && runtime.value(theirs) == 1
        && !timeline.borrowed.contains_key(&theirs);
    let signal =
        if serves { Some(theirs) } else { work.queue.and_then(|_| timeline.signal(runtime)) };
    let Some(signal) = signal else {
        state.missing.untimed.fetch_add(1, Relaxed);
        return None;
    };
    (work.signal, work.is_ours) = (signal, !serves);
    timeline.submitted += 1;
    let number = timeline.submitted;
    timeline.borrowed.extend(serves.then_some((theirs, number)));
    timeline.under_way.insert(number, work);
    state.missing.under_way.fetch_add(1, Relaxed);
    state.flusher.note_launch();
    Some(signal)
}

/// The runtime has refused the work with this signal.
pub fn withdraw(signal: usize) {
    let mut timeline = lock(&state().timeline);
    timeline.borrowed.get(&signal).copied().and_then(|number| timeline.take(number));
}

pub fn note_time(runtime: &Runtime) {
    let (ticks, theirs) = clock::together(clock::ticks, || runtime.system(TIMESTAMP));
    lock(&state().timeline).clock.add(ClockPoint { ticks, ns: nanoseconds(runtime, theirs) });
}

pub fn harvest(runtime: &Runtime) {
    let mut timeline = lock(&state().timeline);
    // From the last, so that nothing is taken before what ran ahead of it.
    let numbers = Vec::from_iter(
        timeline.under_way.iter().rev().filter(|it| it.1.has_ended(runtime)).map(|it| *it.0),
    );
    numbers.into_iter().for_each(|number| timeline.end(runtime, number));
    let mut ended = std::mem::take(&mut timeline.ended);
    drop(timeline);
    note_time(runtime);
    ended.sort_by_key(|it| it.times);
    for mut work in ended {
        let times = work.times.map(|it| nanoseconds(runtime, it));
        let done_with = work.collected.take().and_then(|it| collect::finish(work.gpu, it, times));
        let mut timeline = lock(&state().timeline);
        timeline.spare_signals.extend(done_with);
        state().missing.untimed.fetch_add(timeline.add(&work, times).is_none().into(), Relaxed);
    }
}

fn give_back(runtime: &Runtime, signal: usize) {
    let mut timeline = lock(&state().timeline);
    if let Some(&number) = timeline.borrowed.get(&signal) {
        unseen(|| timeline.end(runtime, number));
    }
}

unsafe extern "C" fn store<const WHICH: usize>(signal: usize, value: usize) -> usize {
    give_back(Runtime::loaded(), signal);
    // SAFETY: they are the caller's.
    unsafe { Runtime::loaded().call(SIGNAL_STORES[WHICH], [signal, value]) }
}

unsafe extern "C" fn destroy(signal: usize) -> usize {
    give_back(Runtime::loaded(), signal);
    // SAFETY: it is the caller's.
    unsafe { Runtime::loaded().call(SIGNAL_DESTROY, [signal]) }
}

pub fn watch(runtime: &Runtime) {
    let stores = [
        store::<0> as *const (),
        store::<1> as *const (),
        store::<2> as *const (),
        store::<3> as *const (),
    ];
    // SAFETY: they have those functions' parameters.
    unsafe {
        SIGNAL_STORES
            .into_iter()
            .zip(stores)
            .for_each(|(function, own)| runtime.replace(function, own));
        runtime.replace(SIGNAL_DESTROY, destroy as *const ());
    }
}
