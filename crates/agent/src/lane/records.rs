//! Appends records to a lane's slot, and hands the slot on when it is full.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use hetscope_trace::chunk::Contents;
use hetscope_trace::definition::TrackId;
use hetscope_trace::record::{Head, Kind};
use hetscope_trace::ring::{POLL_RUNS, PollRun, SLOT_WORDS, State};
use hetscope_trace::thin::{self, Thinner};
use zerocopy::IntoBytes;

use super::{Lane, Word};
use crate::process::{PROCESS, Shared, Stopped};
use crate::{clock, focus, site, system};

/// The slot's clock point is renewed after this many ticks, about a millisecond.
const CLOCK_INTERVAL: u64 = 1 << 21;

/// The caller has claimed the lane.
impl Lane {
    /// Makes room for `words` more, and returns the state.
    #[inline]
    pub(super) fn reserve(&self, words: usize) -> Result<State, Stopped> {
        if self.state().words() + words > SLOT_WORDS {
            self.flush()?;
        }
        Ok(self.state())
    }

    /// Writes a record past the end, and returns the state that would commit it.
    #[inline]
    pub(super) fn stage(&self, state: State, head: Head, body: impl Iterator<Item = u64>) -> State {
        let values = std::iter::once(head.0).chain(body);
        let mut sum = 0_u64;
        for (word, value) in self.words.iter().skip(state.words()).zip(values) {
            word.set(value);
            sum = sum.wrapping_add(value);
        }
        state.with_record(1 + head.body_words(), sum)
    }

    /// Stages a long record whose last time is the lane's new time.
    #[inline]
    pub(super) fn stage_long(
        &self,
        kind: Kind,
        site: u64,
        times: &[u64],
        rest: &[u64],
    ) -> Result<State, Stopped> {
        let head = Head::long(kind, site as u32, times.len() + rest.len());
        let state = self.reserve(1 + head.body_words())?;
        if let Some(&time) = times.last() {
            self.own.last.set(time);
        }
        Ok(self.stage(state, head, times.iter().chain(rest).copied()))
    }

    /// Gives the open runs of polls their records, as any other event must first.
    #[inline]
    pub(super) fn close_polls(&self) -> Result<(), Stopped> {
        match self.state().poll_runs() {
            0 => Ok(()),
            runs => self.write_polls(runs.min(POLL_RUNS)),
        }
    }

    fn write_polls(&self, runs: usize) -> Result<(), Stopped> {
        let mut state = self.reserve(5 * runs)?;
        let mut ordered = self.control.polls.each_ref();
        ordered[..runs].sort_unstable_by_key(|run| run.end.get());
        for run in &ordered[..runs] {
            let (count, busy) = PollRun::split(run.tally.get());
            let head = Head::long(Kind::POLLS, run.site.get() as u32, 4);
            state =
                self.stage(state, head, [run.start.get(), run.end.get(), count, busy].into_iter());
            self.own.last.set(run.end.get());
        }
        self.commit(State(state.0 & !State::POLL_RUNS));
        Ok(())
    }

    /// Counts the pending call, a poll that found nothing, with the others from its site.
    pub(super) fn fold_poll(&self, end: u64) -> Result<(), Stopped> {
        let (site, start) = (self.control.site.get(), self.control.start.get());
        let end = end.max(start);
        let tally = ((end - start).min(1 << 36)) << PollRun::COUNT_BITS | 1;
        let state = self.state();
        let mut open = self.control.polls.iter().take(state.poll_runs());
        match open.find(|run| run.site.get() == site) {
            Some(run) if PollRun::split(run.tally.get()).0 < PollRun::MAX_COUNT => {
                if let Some(sum) = run.tally.get().checked_add(tally) {
                    // In this order a death in between misses a call that had not returned,
                    // rather than count it twice.
                    self.commit(State(state.0 - State::PENDING));
                    run.end.store(end, Release);
                    run.tally.store(sum, Release);
                    return Ok(());
                }
                self.close_polls()?;
            }
            None if state.poll_runs() < POLL_RUNS => {}
            _ => self.close_polls()?,
        }
        let state = self.state();
        let run = &self.control.polls[state.poll_runs() % POLL_RUNS];
        run.site.set(site);
        run.start.set(start);
        run.end.set(end);
        run.tally.set(tally);
        self.commit(State(state.0 - State::PENDING + State::ONE_POLL_RUN));
        Ok(())
    }

    /// Keeps a calibration near every event, however the process ends.
    #[inline]
    pub(super) fn renew_clock(&self, now: u64) {
        if now.saturating_sub(self.control.clock[0].get()) > CLOCK_INTERVAL {
            self.store_clock();
        }
    }

    pub(super) fn store_clock(&self) {
        let point = clock::point();
        let words = [point.ticks, point.ns, point.ticks ^ point.ns];
        self.control.clock.iter().zip(words).for_each(|(word, value)| word.set(value));
    }

    #[cold]
    fn flush(&self) -> Result<(), Stopped> {
        system::without_signals(|| {
            self.hand_on(None)?;
            // A reader that finds the same chunk in the log and the slot takes the log's.
            self.commit(self.state().emptied());
            self.control.sequence.store(self.control.sequence.get() + 1, Release);
            self.open_chunk();
            Ok(())
        })
    }

    /// Appends the slot's records to the log. Signals must be blocked.
    pub(super) fn hand_on(&self, shared: Option<&mut Shared>) -> Result<(), Stopped> {
        let filled: &[AtomicU64] = &self.words[..self.state().words().min(SLOT_WORDS)];
        // SAFETY: the lane's one writer is here, so nothing changes them meanwhile.
        let words = unsafe { std::slice::from_raw_parts(filled.as_ptr().cast(), filled.len()) };
        let words = self.without_short_calls(words);
        let track = TrackId(self.control.track.get() as u32);
        let sequence = self.control.sequence.get() as u32;
        let contents = Contents::events(track, sequence, words, self.own.last.get());
        PROCESS.append_events(contents, words.as_bytes(), shared)
    }

    fn without_short_calls<'a>(&'a self, words: &'a [u64]) -> &'a [u64] {
        let Some(ns @ 1..) = focus::get().map(|focus| focus.shortest_ns) else { return words };
        if self.own.thinner.load(Relaxed).is_null()
            && let Ok(room) = system::map_zeros(size_of::<Thinner>())
        {
            self.own.thinner.store(room.cast(), Relaxed);
        }
        // SAFETY: it is null or the lane's own, valid when zeroed, and its one writer is here.
        let Some(thinner) = (unsafe { self.own.thinner.load(Relaxed).as_mut() }) else {
            return words;
        };
        thinner.thin(words, thin::ticks_in(ns, PROCESS.born(), clock::point()), site::class)
    }

    /// States what a reader needs to decode this chunk alone.
    pub(super) fn open_chunk(&self) {
        let time = Head::long(Kind::TIME, 0, 1);
        let mut state = self.stage(self.state(), time, [self.own.last.get()].into_iter());
        for frame in self.frames.iter().take(state.depth()) {
            let head = Head::long(Kind::OPEN, frame.site.get() as u32, 1);
            state = self.stage(state, head, [frame.start.get()].into_iter());
        }
        self.commit(state);
    }
}
