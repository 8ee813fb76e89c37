//! Numbers the channels of messages, so that both ends arrive at the same number.

use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use crate::graph::Channel;
use crate::layout::{CommIndex, ProcessIndex};

type Known = FxHashMap<(CommIndex, [ProcessIndex; 2]), Channel>;

#[derive(Default)]
pub struct Channels(Mutex<Known>);

impl Channels {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// `ends` are the sender and the receiver. A member's seat in collectives has no receiver.
    pub fn number(&self, comm: CommIndex, ends: [ProcessIndex; 2]) -> Channel {
        let mut known = self.known();
        let next = known.len() as Channel + 1;
        *known.entry((comm, ends)).or_insert(next)
    }

    /// By channel.
    pub fn ends(&self) -> Vec<[ProcessIndex; 2]> {
        let known = self.known();
        let mut all = vec![[0; 2]; known.len() + 1];
        known.iter().for_each(|(&(_, ends), &channel)| all[channel as usize] = ends);
        all
    }
}
