//! Pairs sends with receives by their times, in a trace that lacks some.
//!
//! Counting would go wrong for good after the first gap. Here a call that ends takes the latest
//! other end that had started, so a mistake costs no more than that call's length.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::listener::{Source, Stamp};
use super::{Channel, Envelope};

/// A track is never further ahead of the sweep than a few steps.
const KEPT: usize = 32;
const MAX_ENVELOPES: usize = 1 << 18;

pub struct Recent<S> {
    indices: FxHashMap<(Channel, u32), u32>,
    /// For each envelope, its latest sends and its latest receives.
    starts: Vec<[VecDeque<Source<S>>; 2]>,
}

impl<S: Stamp> Recent<S> {
    pub fn new() -> Recent<S> {
        Recent { indices: FxHashMap::default(), starts: Vec::new() }
    }

    /// Returns the envelope's index.
    pub fn start(&mut self, side: usize, envelope: Envelope, source: &Source<S>) -> u32 {
        if self.indices.len() >= MAX_ENVELOPES {
            self.indices.clear();
        }
        let next = self.indices.len() as u32;
        let index = *self.indices.entry((envelope.channel, envelope.tag)).or_insert_with(|| {
            match self.starts.get_mut(next as usize) {
                Some(old) => *old = Default::default(),
                None => self.starts.push(Default::default()),
            }
            next
        });
        let starts = &mut self.starts[index as usize][side];
        if starts.len() == KEPT {
            starts.pop_front();
        }
        starts.push_back(*source);
        index
    }

    pub fn take(&mut self, index: u32, side: usize, until: u64) -> Option<Source<S>> {
        let starts = &mut self.starts[index as usize][side];
        starts.remove(starts.iter().rposition(|start| start.at.time <= until)?)
    }
}
