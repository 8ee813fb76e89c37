//! Submissions, whose times are read once the program itself knows that they have ended. Nothing is waited for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, Handle};
use hetscope_trace::event::Note;

use super::buffers::{Recorded, page_size};
use super::layer::{Device, device_of};
use super::submits::Submitted;
use super::{destroys, has_succeeded, polls, status};
use crate::api::graphics::call::{Call, slice};
use crate::api::graphics::work::{Launch, Timed};
use crate::api::graphics::{capture, frames, state};
use crate::device::lock;
use crate::lane;

/// A program that waits in no way that is seen must not fill the memory.
const MOST_PENDING: usize = 4096;
const ALL: usize = usize::MAX;

struct Submission {
    launch: Launch,
    fence: u64,
    /// The timeline semaphores, with their values, that show its end.
    signals: Vec<(u64, u64)>,
    may_await_host: bool,
    /// Those whose times are yet to be read, with their handles.
    buffers: VecDeque<(u64, Arc<Recorded>)>,
    timed: Vec<Timed>,
}

struct Queue {
    handle: u64,
    family: u32,
    pending: VecDeque<Submission>,
}

/// A device's, in the order in which the program got them.
#[derive(Default)]
pub struct Queues(Vec<Queue>);

/// In nanoseconds. The buffer has run.
fn read(device: &Device, recorded: &Recorded) -> Option<Vec<u64>> {
    let mut ticks = vec![0_u64; recorded.stamps as usize];
    for (part, &page) in ticks.chunks_mut(page_size() as usize).zip(&recorded.pages) {
        // SAFETY: the page is the device's, and has so many queries.
        unsafe {
            device.next.get_query_pool_results(page, 0, part, vk::QueryResultFlags::TYPE_64).ok()?
        };
    }
    let (first, mask) = (*ticks.first()?, u64::MAX.unbounded_shr(64 - recorded.valid_bits.min(64)));
    // A double would round away the difference between two large counts.
    let ns =
        |ticks: u64| ((u128::from(ticks) * (device.ns_per_tick * 65_536.0) as u128) >> 16) as u64;
    Some(
        ticks
            .iter()
            .map(|it| ns(first & mask).wrapping_add(ns(it.wrapping_sub(first) & mask)))
            .collect(),
    )
}

impl Queue {
    /// Up to that submission, and there up to so many buffers. A queue ends its work in order.
    fn settle(&mut self, device: &Device, last: usize, count: usize) {
        // lavapipe waits for its whole queue when a query is read, and that may be waiting for this thread.
        let mut unfinished = self.pending.iter().skip(last.saturating_add((count == ALL).into()));
        let could_hang = device.is_cpu && unfinished.any(|it| it.may_await_host);
        for (index, submission) in self.pending.iter_mut().enumerate().take(last.saturating_add(1))
        {
            let all = submission.buffers.len();
            for (_, recorded) in
                submission.buffers.drain(..if index == last { count.min(all) } else { all })
            {
                match (!could_hang).then(|| read(device, &recorded)).flatten() {
                    Some(stamps) => submission.timed.extend(recorded.spans.timed(&stamps)),
                    None => _ = state().missing.buffers.fetch_add(1, Relaxed),
                }
            }
        }
        let mut left = last.saturating_add(1);
        while let Some(done) = self.pending.pop_front_if(|it| left > 0 && it.buffers.is_empty()) {
            done.launch.finish(&done.timed);
            left -= 1;
        }
    }
}

impl Queues {
    pub fn settle_all(&mut self, device: &Device, queue: Option<u64>) {
        self.0
            .iter_mut()
            .filter(|it| queue.is_none_or(|own| own == it.handle))
            .for_each(|it| it.settle(device, ALL, ALL));
    }

    pub fn settle_buffer(&mut self, device: &Device, handle: u64) {
        for queue in &mut self.0 {
            let place = |(index, it): (usize, &Submission)| {
                Some((index, it.buffers.iter().rposition(|it| it.0 == handle)?))
            };
            if let Some((last, at)) = queue.pending.iter().enumerate().rev().find_map(place) {
                queue.settle(device, last, at + 1);
            }
        }
    }

    fn settle_ended(&mut self, device: &Device, has_ended: impl Fn(&Submission) -> bool) {
        for queue in &mut self.0 {
            if let Some(last) = queue.pending.iter().rposition(&has_ended) {
                queue.settle(device, last, ALL);
            }
        }
    }

    fn settle_fences(&mut self, device: &Device, fences: &[u64]) {
        self.settle_ended(device, |it| it.fence != 0 && fences.contains(&it.fence));
    }

    /// Its next run overwrites the times of one that may not have ended. A later fence may show that it has.
    fn give_up(&mut self, device: &Device, handle: u64) {
        let later = self.0.iter().flat_map(|it| {
            it.pending.iter().skip_while(|it| it.buffers.iter().all(|it| it.0 != handle))
        });
        let is_signalled = |&fence: &u64| {
            fence != 0
        // SAFETY: a pending submission's fence has been neither reset nor destroyed.
                && unsafe { device.next.get_fence_status(vk::Fence::from_raw(fence)) } == Ok(true)
        };
        let signalled = Vec::from_iter(later.map(|it| it.fence).filter(is_signalled));
        self.settle_fences(device, &signalled);
        for submission in self.0.iter_mut().flat_map(|it| &mut it.pending) {
            let before = submission.buffers.len();
            submission.buffers.retain(|it| it.0 != handle);
            state().missing.buffers.fetch_add((before - submission.buffers.len()) as u64, Relaxed);
        }
    }

    pub fn family(&self, handle: u64) -> Option<u32> {
        self.0.iter().find(|it| it.handle == handle).map(|it| it.family)
    }
}

pub unsafe fn finds(call: &mut Call) {
    // SAFETY: as for all shapes.
    let (family, handle) = unsafe {
        call.make();
        let family = call
            .word_named(&["queueFamilyIndex"])
            .map_or_else(|| call.at::<vk::DeviceQueueInfo2>(1).queue_family_index, |it| it as u32);
        (family, *call.at::<u64>(call.count() - 1))
    };
    let Some(device) = device_of(call) else { return };
    let mut queues = lock(&device.queues);
    if queues.family(handle).is_none() {
        queues.0.push(Queue { handle, family, pending: VecDeque::new() });
    }
}

/// It is pending before it is made, since another thread may wait for its fence.
unsafe fn begin_submit(call: &mut Call) -> Option<u64> {
    // SAFETY: as for all shapes.
    let Submitted { buffers: all, signals, may_await_host } = unsafe { Submitted::by(call) };
    let (device, handle) = (device_of(call)?, call.word(0));
    let (mut queues, mut buffers) = (lock(&device.queues), VecDeque::<(u64, Arc<Recorded>)>::new());
    for (buffer, recorded) in all {
        frames::count(recorded.counts);
        match recorded.may_run_twice {
            _ if recorded.stamps == 0 => continue,
            true => queues.give_up(&device, buffer),
            false => queues.settle_buffer(&device, buffer),
        }
        buffers.retain(|it| it.0 != buffer);
        buffers.push_back((buffer, recorded));
    }
    let (number, queue) = queues.0.iter_mut().enumerate().find(|it| it.1.handle == handle)?;
    let launch = Launch::new(call, device.number, number as u64);
    if queue.pending.len() == MOST_PENDING
        && let Some(oldest) = queue.pending.pop_front()
    {
        state().missing.buffers.fetch_add(oldest.buffers.len() as u64, Relaxed);
    }
    let (fence, timed) = (call.word(3), Vec::new());
    queue.pending.push_back(Submission { launch, fence, signals, may_await_host, buffers, timed });
    Some(launch.id)
}

pub unsafe fn submits(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        call.record[1] = begin_submit(call).unwrap_or(0);
        // Once it is made, another thread may record its buffers again.
        let kept = std::mem::ManuallyDrop::new(if capture::is_now() {
            Submitted::by(call).buffers
        } else {
            Vec::new()
        });
        status(call);
        let (kept, is_captured) = (std::mem::ManuallyDrop::into_inner(kept), call.end());
        for (_, recorded) in kept.iter().filter(|_| is_captured) {
            let earlier = recorded.commands.iter().filter(|_| recorded.frame < frames::current());
            earlier.for_each(|it| lane::note(Note::Text(it.as_bytes())));
            recorded.shaders.iter().for_each(|it| it.keep());
        }
    }
    if let Some(device) = device_of(call).filter(|_| !has_succeeded(call)) {
        lock(&device.queues)
            .0
            .iter_mut()
            .for_each(|it| it.pending.retain(|it| it.launch.id != call.record[1]));
    }
}

fn settle_fences(call: &mut Call, fences: &[u64]) {
    device_of(call).into_iter().for_each(|it| lock(&it.queues).settle_fences(&it, fences));
}

pub unsafe fn waits_for_all(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe { status(call) };
    call.end();
    let queue = Some(call.word(0)).filter(|_| call.name() == "vkQueueWaitIdle");
    device_of(call)
        .filter(|_| has_succeeded(call))
        .into_iter()
        .for_each(|it| lock(&it.queues).settle_all(&it, queue));
}

pub unsafe fn waits_for_fences(call: &mut Call) {
    // SAFETY: as for all shapes.
    let fences: &[u64] = unsafe {
        polls(call);
        call.list(1)
    };
    call.end();
    if has_succeeded(call) && (fences.len() == 1 || call.word(3) != 0) {
        settle_fences(call, fences);
    }
}

pub unsafe fn polls_fence(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe { polls(call) };
    call.end();
    if let (true, fence) = (has_succeeded(call), call.word(1)) {
        settle_fences(call, &[fence]);
    }
}

fn settle_semaphores(call: &mut Call, semaphores: &[vk::Semaphore], values: &[u64]) {
    let is_reached = |&(own, value): &(u64, u64)| {
        semaphores.iter().zip(values).any(|(it, &reached)| it.as_raw() == own && reached >= value)
    };
    if let Some(device) = device_of(call).filter(|_| has_succeeded(call)) {
        lock(&device.queues).settle_ended(&device, |it| it.signals.iter().any(is_reached));
    }
}

pub unsafe fn waits_for_semaphores(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        polls(call);
        call.end();
        let &vk::SemaphoreWaitInfo {
            flags, semaphore_count: count, p_semaphores, p_values, ..
        } = call.at(1);
        if count == 1 || !flags.contains(vk::SemaphoreWaitFlags::ANY) {
            settle_semaphores(call, slice(p_semaphores, count), slice(p_values, count));
        }
    }
}

pub unsafe fn polls_semaphore(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        polls(call);
        call.end();
        let (semaphore, value) =
            (vk::Semaphore::from_raw(call.word(1)), call.word(2) as *const u64);
        settle_semaphores(call, &[semaphore], slice(value, has_succeeded(call).into()));
    }
}

/// A fence that is still to be signalled may be neither reset nor destroyed.
pub unsafe fn resets_fences(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        let fences = call.list(1);
        settle_fences(call, fences);
        status(call)
    }
}

pub unsafe fn destroys_fence(call: &mut Call) {
    let fence = call.word(1);
    settle_fences(call, &[fence]);
    // SAFETY: as for all shapes.
    unsafe { destroys(call) }
}
