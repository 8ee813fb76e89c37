//! Counts frames, and what each has asked of the GPU.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::call::Call;
use super::{capture, state};
use crate::device::lock;

static ENDED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// With dispatches.
    pub draws: u64,
    pub state_changes: u64,
    pub uploaded_bytes: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.draws += other.draws;
        self.state_changes += other.state_changes;
        self.uploaded_bytes = self.uploaded_bytes.saturating_add(other.uploaded_bytes);
    }
}

#[derive(Default)]
pub struct Frames {
    counts: Counts,
    /// The surface whose presents end frames, and the others that have had one since its last.
    leader: Option<u64>,
    followers: Vec<u64>,
}

/// The number of the one under way, from 1.
#[inline]
pub fn current() -> u64 {
    ENDED.load(Relaxed) + 1
}

pub fn count(counts: Counts) {
    lock(&state().frames).counts += counts;
}

/// Fills in the record of a present that is about to be made. Returns whether the frame's image is wanted.
///
/// A program with several windows presents each in turn, and only one of those ends a frame.
pub fn begin_present(call: &mut Call, surface: u64) -> bool {
    let frames = &mut *lock(&state().frames);
    call.record[1] = surface;
    if call.is_nested {
        return false;
    }
    if frames.leader.is_some_and(|it| it != surface) && !frames.followers.contains(&surface) {
        frames.followers.push(surface);
        return false;
    }
    frames.leader = Some(surface);
    frames.followers.clear();
    let Counts { draws, state_changes, uploaded_bytes } = std::mem::take(&mut frames.counts);
    call.record[2..].copy_from_slice(&[current(), draws, state_changes, uploaded_bytes]);
    capture::is_now()
}

pub fn end_present(call: &mut Call) {
    call.end();
    ENDED.fetch_max(call.record[2], Relaxed);
}

/// Another surface can then take the lead at once.
pub fn forget(surface: u64) {
    lock(&state().frames).leader.take_if(|it| *it == surface);
}
