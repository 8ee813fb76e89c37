//! One rank's nonblocking operations that are under way, by the handles that MPI gave them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::graph::Request;

pub struct Requests<T> {
    /// By request, less one: the operation, and the next request with the same handle.
    slots: Vec<(T, Request)>,
    /// The oldest and newest request. MPI gives one handle to all sends that are complete at once.
    by_handle: FxHashMap<u64, (Request, Request)>,
    /// Each with the time at which it became free.
    free: VecDeque<(Request, u64)>,
}

impl<T: Copy> Requests<T> {
    pub fn new() -> Requests<T> {
        Requests { slots: Vec::new(), by_handle: FxHashMap::default(), free: VecDeque::new() }
    }

    /// Adds what `operation` makes of its request. Calls come in the order of their ends, so a
    /// number is reused only if it was free when this call started, on whichever thread.
    #[inline(always)]
    pub fn add(
        &mut self,
        handle: u64,
        start: u64,
        operation: impl FnOnce(Request) -> T,
    ) -> Request {
        let request = match self.free.pop_front_if(|&mut (_, freed)| freed < start) {
            Some((request, _)) => {
                self.slots[request as usize - 1].0 = operation(request);
                request
            }
            None => {
                self.slots.push((operation(self.slots.len() as Request + 1), 0));
                self.slots.len() as Request
            }
        };
        match self.by_handle.entry(handle) {
            Entry::Occupied(mut same) => {
                self.slots[std::mem::replace(&mut same.get_mut().1, request) as usize - 1].1 =
                    request
            }
            Entry::Vacant(place) => {
                place.insert((request, request));
            }
        }
        request
    }

    /// Takes the oldest operation with this handle, in a call that ends at `end`.
    #[inline(always)]
    pub fn take(&mut self, handle: u64, end: u64) -> Option<(Request, T)> {
        let Entry::Occupied(mut same) = self.by_handle.entry(handle) else { return None };
        let (request, newest) = *same.get();
        let (operation, next) = self.slots[request as usize - 1];
        if request == newest {
            same.remove();
        } else {
            same.get_mut().0 = next;
        }
        self.free.push_back((request, end));
        Some((request, operation))
    }

    /// The oldest operation with each handle.
    pub fn iter(&self) -> impl Iterator<Item = (u64, T)> {
        self.by_handle
            .iter()
            .map(|(&handle, &(oldest, _))| (handle, self.slots[oldest as usize - 1].0))
    }
}
