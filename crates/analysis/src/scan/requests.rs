//! One rank's nonblocking operations that are under way, by the handles that MPI gave them.

use std::collections::VecDeque;

use crate::graph::Request;

const NONE: Request = 0;

#[derive(Clone, Copy)]
struct Slot<T> {
    operation: T,
    handle: u64,
    /// The next newer request in its bucket.
    next: Request,
}

/// A hash table that keeps equal keys in order, since MPI gives one handle to all sends that are
/// complete at once.
pub struct Requests<T> {
    /// By request, less one.
    slots: Vec<Slot<T>>,
    /// The oldest and newest request in each. There are a power of two, and more than slots.
    buckets: Vec<[Request; 2]>,
    /// Each with the time at which it became free.
    free: VecDeque<(Request, u64)>,
}

impl<T: Copy> Requests<T> {
    pub fn new() -> Requests<T> {
        Requests { slots: Vec::new(), buckets: vec![[NONE; 2]; 64], free: VecDeque::new() }
    }

    #[inline(always)]
    fn bucket(&self, handle: u64) -> usize {
        (handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.buckets.len() - 1)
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
        let reused = self.free.front().filter(|&&(_, freed)| freed < start);
        let request = reused.map_or(self.slots.len() as Request + 1, |&(request, _)| request);
        let operation = operation(request);
        match self.slots.get_mut(request as usize - 1) {
            Some(slot) => {
                (slot.operation, slot.handle, slot.next) = (operation, handle, NONE);
                self.free.pop_front();
            }
            None => self.grow(Slot { operation, handle, next: NONE }),
        }
        self.append(request, handle);
        request
    }

    #[inline(always)]
    fn append(&mut self, request: Request, handle: u64) {
        let bucket = self.bucket(handle);
        let [oldest, newest] = &mut self.buckets[bucket];
        match *oldest {
            NONE => *oldest = request,
            _ => self.slots[*newest as usize - 1].next = request,
        }
        *newest = request;
    }

    #[cold]
    fn grow(&mut self, slot: Slot<T>) {
        if 2 * self.slots.len() >= self.buckets.len() {
            let open: Vec<_> = self.open().collect();
            self.buckets = vec![[NONE; 2]; 2 * self.buckets.len()];
            for request in open {
                let slot = &mut self.slots[request as usize - 1];
                slot.next = NONE;
                let handle = slot.handle;
                self.append(request, handle);
            }
        }
        self.slots.push(slot);
    }

    /// Takes the oldest operation with this handle, in a call that ends at `end`.
    #[inline(always)]
    pub fn take(&mut self, handle: u64, end: u64) -> Option<(Request, T)> {
        let bucket = self.bucket(handle);
        let [oldest, newest] = &mut self.buckets[bucket];
        let (mut request, mut before) = (*oldest, NONE);
        let slot = loop {
            let slot = self.slots.get((request as usize).wrapping_sub(1))?;
            if slot.handle == handle {
                break *slot;
            }
            (request, before) = (slot.next, request);
        };
        match before {
            NONE => *oldest = slot.next,
            _ => self.slots[before as usize - 1].next = slot.next,
        }
        if slot.next == NONE {
            *newest = before;
        }
        self.free.push_back((request, end));
        Some((request, slot.operation))
    }

    /// Those with one handle come oldest first.
    fn open(&self) -> impl Iterator<Item = Request> {
        let some = |request| Some(request).filter(|&request| request != NONE);
        self.buckets.iter().flat_map(move |&[oldest, _]| {
            std::iter::successors(some(oldest), move |&at| some(self.slots[at as usize - 1].next))
        })
    }

    /// The oldest operation with each handle.
    pub fn iter(&self) -> impl Iterator<Item = (u64, T)> {
        let mut seen = rustc_hash::FxHashSet::default();
        let slots = self.open().map(|request| self.slots[request as usize - 1]);
        slots.filter(move |slot| seen.insert(slot.handle)).map(|slot| (slot.handle, slot.operation))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn the_oldest_with_a_handle_is_taken(calls in vec((0..3, 0..300_u64), 0..3000)) {
            let (mut requests, mut open) = (Requests::new(), Vec::new());
            for (time, (choice, handle)) in (0..).zip(calls) {
                if choice == 0 {
                    let oldest = open.iter().position(|&(known, _)| known == handle);
                    prop_assert_eq!(requests.take(handle, time), oldest.map(|at| open.remove(at).1));
                } else {
                    let request = requests.add(handle, time, |_| time);
                    prop_assert!(open.iter().all(|&(_, (other, _))| other != request));
                    open.push((handle, (request, time)));
                }
            }
        }
    }
}
