//! Walks all tracks in the order of time, and tells a listener what each step waited for.
//!
//! A step's start is published as soon as its track gets there. Its end is taken up in the order
//! of ends, when every start before it has been published. So the sweep never blocks, and missing
//! data or a wrong clock can only hide a dependency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::listener::{Listener, Moment};
use super::ties::{Pending, Ties};
use super::{Graph, StepReader};
use crate::Progress;
use crate::layout::{Layout, ProcessIndex, TrackIndex};
use crate::prefetch::{prefetch, prefetch_all};

/// How many steps a track may take out of turn, when all that they depend on is known.
pub const RUN_AHEAD: usize = 8;
struct Walker<'a> {
    reader: StepReader<'a>,
    process: ProcessIndex,
    /// With no other tied track in its process, its order against them does not matter.
    is_alone: bool,
    /// The number of the step with which a tied track has no more to start.
    last: u64,
    turn: Turn,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Birth,
    Start,
    End,
}

pub fn run<L: Listener>(graph: &Graph, layout: &Layout, listener: &mut L, progress: Progress) {
    const PROGRESS_EVERY: u64 = 1 << 16;

    let mut active = vec![0; layout.processes.len()];
    let tracks = 0..graph.tracks.len() as TrackIndex;
    tracks
        .clone()
        .for_each(|t| active[layout.owner(t) as usize] += u32::from(graph.track(t).is_tied));
    let walker = |track| Walker {
        reader: StepReader::new(graph, track),
        process: layout.owner(track),
        is_alone: active[layout.owner(track) as usize] <= 1,
        last: if graph.track(track).is_tied { graph.track(track).count } else { 0 },
        turn: Turn::Birth,
        pending: Vec::new(),
    };
    let mut walkers: Vec<_> = tracks.clone().map(walker).collect();
    let birth = |track| {
        let (parent, time) = graph.track(track).birth?;
        Some(Moment { track: parent, time: graph.track(parent).correction.apply(time) })
    };
    let first_turn = |track| birth(track).map_or(0, |parent| parent.time);
    let mut due: BinaryHeap<_> =
        tracks.map(|track| Reverse(turn_key(first_turn(track), Turn::Birth, track))).collect();
    let mut ties = Ties::new(graph, layout, listener, active);

    let mut steps = 0;
    loop {
        look_ahead(&ties, due.as_slice(), &walkers);
        let Some(mut first) = due.peek_mut() else { break };
        let track = first.0 as TrackIndex;
        let walker = &mut walkers[track as usize];
        if let Some(parent) = Some(track).filter(|_| walker.turn == Turn::Birth).and_then(birth) {
            ties.listener.born(track, parent);
        }
        let before = walker.reader.number;
        match take_turn(&mut ties, track, walker) {
            Some(time) => *first = Reverse(turn_key(time, walker.turn, track)),
            None => drop(PeekMut::pop(first)),
        }
        steps += walker.reader.number - before;
        if steps >= PROGRESS_EVERY {
            progress(std::mem::take(&mut steps));
        }
    }
    progress(steps);
}

/// At equal times, starts come before ends.
#[inline(always)]
fn turn_key(time: u64, turn: Turn, track: TrackIndex) -> u128 {
    u128::from(time) << 64 | (turn as u128) << 32 | u128::from(track)
}

/// Fetches the state of the track that is second in the heap, and where that of the third is.
#[inline(always)]
fn look_ahead(ties: &Ties<impl Listener>, heap: &[Reverse<u128>], walkers: &[Walker]) {
    /// Fewer tracks stay in the cache.
    const MANY: usize = 128;
    if heap.len() < MANY {
        return;
    }
    let second = if heap[1] > heap[2] { 1 } else { 2 };
    let third = heap[3 - second].max(heap[2 * second + 1]).max(heap[2 * second + 2]);
    let [second, third] = [heap[second], third].map(|Reverse(key)| key as TrackIndex);
    prefetch_all(&walkers[third as usize]);
    ties.listener.expect(third, false);
    let walker = &walkers[second as usize];
    walker.reader.prefetch();
    prefetch(walker.pending.as_ptr());
    prefetch(ties.requests[walker.process as usize].as_ptr());
    ties.listener.expect(second, true);
}

/// Returns the time of the track's next turn, if it has one.
#[inline(always)]
fn take_turn(
    ties: &mut Ties<impl Listener>,
    track: TrackIndex,
    walker: &mut Walker,
) -> Option<u64> {
    let Walker { reader, process, is_alone, last, turn, pending } = walker;
    let (process, mut ahead) = (*process, 0);
    if *turn == Turn::End {
        ties.end(track, process, &reader.step(), pending);
    }
    loop {
        let step = match *turn {
            Turn::Start => reader.step(),
            _ if *is_alone => reader.advance()?,
            _ => {
                *turn = Turn::Start;
                return Some(reader.advance()?.start);
            }
        };
        ties.start(track, process, &step, pending);
        *turn = Turn::End;
        if step.number == *last {
            ties.active[process as usize] -= 1;
        }
        ahead += 1;
        let may_go_on = *is_alone && step.work.is_some() && ahead < RUN_AHEAD;
        if may_go_on && pending.is_empty() {
            ties.listener.leave(track, &step, None);
        } else if may_go_on && pending.iter().all(|&pending| ties.is_known(pending, &step)) {
            ties.end(track, process, &step, pending);
        } else {
            return Some(step.end);
        }
    }
}
