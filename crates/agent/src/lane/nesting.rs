//! Calls inside other calls, and calls that never return.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use hetscope_trace::definition::SiteId;
use hetscope_trace::event::{Note, Point};
use hetscope_trace::layout::Api;
use hetscope_trace::record::{GAP_BITS, Head, Kind, MAX_ARGUMENTS, MAX_DEPTH};
use hetscope_trace::ring::State;

use super::spans::{Opening, Origin};
use super::{
    FREE, JUMPED_FROM, LONG_CALL_BITS, Lane, STOPPED, WIPED, Word, significant, spans, threads,
};
use crate::api::graphics::GRAPHICS_CALL;
use crate::arch::{self, Caller};
use crate::entry::Entry;
use crate::process::{PROCESS, Stopped};
use crate::site::{self, Key};
use crate::{clock, device, gate, system};

/// An open call: where its return address is, and what that should be.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub sp: usize,
    pub key: Key,
}

impl Open {
    /// The locks that MPI or a device's API takes, and the calls that it makes to itself, are part
    /// of its call. A progress loop would otherwise fill the disk with them.
    fn includes(self, entry: &Entry, caller: Caller) -> Result<bool, Stopped> {
        let own = || Entry::of_site(self.key.site()).and_then(|entry| entry.api);
        match entry.api {
            Some(Api::Pthread | Api::PosixIo) if self.sp == GRAPHICS_CALL.0 => Ok(true),
            // CUDA's runtime may be linked into the user's own file.
            Some(Api::Pthread) if self.sp == spans::DEVICE_CALL.0 => {
                site::is_not_users(caller.return_address())
            }
            Some(Api::Pthread | Api::Mpi) if own() == Some(Api::Mpi) => {
                site::is_in_runtime(caller.return_address())
            }
            // None of the user's code runs in these, and HIP compiles kernels as it starts.
            Some(Api::Pthread | Api::PosixIo | Api::Hsa) if own() == Some(Api::Hip) => Ok(true),
            Some(Api::Pthread | Api::PosixIo) if own() == Some(Api::Hsa) => Ok(true),
            // MPI has hwloc ask OpenCL which devices there are.
            Some(Api::OpenCl) if own() == Some(Api::Mpi) => Ok(true),
            Some(Api::Pthread | Api::OpenCl) if own() == Some(Api::OpenCl) => {
                site::is_in_runtime(caller.return_address())
            }
            _ => Ok(false),
        }
    }

    fn is_hooked(self) -> bool {
        arch::doors::behind_stub(self.key.address()).is_some()
    }

    /// Whether the call has been left without returning, now that another starts at `sp`.
    fn is_left(self, sp: usize) -> bool {
        const NEARBY: usize = 1 << 20;
        if self.sp <= sp {
            // A hooked function that ends by a jump leaves its stub's return address in place.
            let is_tail_call = self.sp == sp && self.is_hooked();
            // SAFETY: it is the new call's own stack pointer.
            if is_tail_call && self.key.has_address(unsafe { *(sp as *const usize) }) {
                return false;
            }
            return self.sp == JUMPED_FROM as usize || !system::is_off_signal_stack(self.sp);
        }
        // The program may have gone deeper again since. It has then reused the stack.
        let is_readable = self.sp.is_multiple_of(size_of::<usize>())
            && self.sp - sp < NEARBY
            && system::stack_end(sp).is_some_and(|end| self.sp < end);
        // SAFETY: it lies between this frame and the end of the stack.
        is_readable && !self.key.has_address(unsafe { *(self.sp as *const usize) })
    }
}

#[inline(never)]
pub(super) fn enter(
    entry: &'static Entry,
    caller: Caller,
    arguments: &[u64],
) -> Option<&'static Lane> {
    // A driver takes dozens of locks for each launch, on its own threads too.
    if device::is_in_use()
        && matches!(entry.api, Some(Api::Pthread | Api::Hip | Api::Hsa))
        && !threads::is_muted()
        && site::is_in_driver(caller.return_address())
    {
        return None;
    }
    if entry.is_excluded.load(Relaxed) || !(gate::is_open() || entry.is_structural()) {
        return None;
    }
    let lane = threads::claim_any(caller.sp)?;
    let parent = lane.trim(caller.sp).map(|()| lane.innermost());
    match parent
        .and_then(|parent| parent.map_or(Ok(false), |parent| parent.includes(entry, caller)))
    {
        Ok(false) => {
            let (key, origin) = (
                Key::new(entry.site(), caller.return_address()),
                Origin::Caller(site::USER_FRAMES),
            );
            let opening = Opening { sp: caller.sp, key, api: entry.api, origin };
            return lane.open_trimmed(&opening, caller, arguments).then_some(lane);
        }
        Ok(true) => lane.release(),
        Err(Stopped) => _ = lane.give_up_call(),
    }
    None
}

/// Marks what a `longjmp` to the stack pointer `target` leaves, and notes when. Later this could
/// not be told, since the program may have gone deeper again and left the old frames intact.
pub fn note_jump(target: usize) {
    let now = clock::ticks();
    let signal_stack = std::cell::LazyCell::new(|| system::signal_stack().unwrap_or_default());
    let mark = |word: &AtomicU64| {
        let sp = word.get() as usize;
        let is_left = match (signal_stack.contains(&sp), signal_stack.contains(&target)) {
            (true, false) => true,
            (false, true) => false,
            _ => sp < target,
        };
        if is_left {
            word.set(JUMPED_FROM);
        }
    };
    for lane in threads::own_lanes() {
        lane.own.jumped.set(now);
        if lane.own.owner.get() > JUMPED_FROM {
            mark(&lane.own.owner);
        }
        if matches!(lane.own.owner.get(), FREE | JUMPED_FROM) {
            let state = lane.state();
            let open = lane.frames.iter().take(state.depth()).map(|frame| &frame.sp);
            open.chain(state.is_pending().then_some(&lane.own.sp)).for_each(mark);
        }
    }
}

pub fn point(point: Point) {
    let sp = arch::stack_pointer();
    let Some(lane) = threads::claim_any(sp) else { return };
    let write = || {
        lane.write_begin()?;
        lane.close_polls()?;
        let ((head, rest), now) = (point.encode(), clock::ticks().max(lane.own.last.get()));
        let state =
            lane.stage_long(head.kind(), head.id().into(), &[now], &rest[..head.body_words() - 1])?;
        lane.commit(state);
        lane.renew_clock(now);
        Ok(())
    };
    lane.finish(write());
}

/// For the call that this thread has just ended.
pub fn note(note: Note) {
    if let Some(lane) = threads::own_lanes().find(|lane| lane.try_claim(arch::stack_pointer())) {
        lane.finish(lane.write_note(note));
    }
}

/// Ends the calls that this thread has left, as seen from a frame at `sp`.
pub fn settle(sp: usize) {
    for lane in threads::own_lanes() {
        if lane.try_claim(sp) {
            let settled = lane.trim(sp);
            lane.store_clock();
            lane.finish(settled);
        }
    }
}

impl Lane {
    /// Claims the lane unless it has stopped, or the code that this interrupts is using it.
    #[inline]
    pub(super) fn try_claim(&self, sp: usize) -> bool {
        match self.own.owner.get() {
            FREE => {
                self.claim(sp);
                true
            }
            WIPED | STOPPED => false,
            JUMPED_FROM => self.reclaim(sp),
            owner if owner as usize > sp || system::is_off_signal_stack(owner as usize) => false,
            _ => self.reclaim(sp),
        }
    }

    /// Takes over from a writer that a signal handler jumped away from.
    #[cold]
    fn reclaim(&self, sp: usize) -> bool {
        self.claim(sp);
        // It may have set the time and not committed, or the reverse.
        let restated = self.stage_long(Kind::TIME, 0, &[self.own.last.get()], &[]);
        restated.map(|state| self.commit(state)).map_err(|Stopped| self.stop()).is_ok()
    }

    #[inline]
    pub(super) fn finish(&self, result: Result<(), Stopped>) {
        match result {
            Ok(()) => self.release(),
            Err(Stopped) => self.stop(),
        }
    }

    /// The slot keeps what it holds, and later calls are only counted.
    #[cold]
    pub(super) fn stop(&self) {
        self.control.stopped.set(1);
        self.own.owner.store(STOPPED, Release);
    }

    pub(super) fn count_lost_call(&self) {
        self.control.lost.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn innermost(&self) -> Option<Open> {
        let state = self.state();
        let (sp, key) = match state.is_pending() {
            true => (&self.own.sp, &self.own.key),
            false => self.frames.get(state.depth().checked_sub(1)?).map(|f| (&f.sp, &f.key))?,
        };
        Some(Open { sp: sp.get() as usize, key: Key(key.get()) })
    }

    /// How many spans have begun with no record, and not ended, right inside the innermost call.
    #[inline]
    pub(super) fn skipped(&self) -> &AtomicU64 {
        let state = self.state();
        &self.skipped[(state.depth() + usize::from(state.is_pending())).min(MAX_DEPTH)]
    }

    /// Gives the pending call, if any, a begin record.
    pub(super) fn write_begin(&self) -> Result<(), Stopped> {
        if !self.state().is_pending() {
            return Ok(());
        }
        self.close_polls()?;
        let (site, start) = (self.control.site.get(), self.control.start.get());
        let arguments = self.control.arguments.each_ref().map(Word::get);
        let count = (self.control.argument_count.get() as usize).min(MAX_ARGUMENTS);
        let state =
            self.stage_long(Kind::BEGIN, site, &[start], significant(&arguments[..count]))?;
        let frame = &self.frames[state.depth() % MAX_DEPTH];
        frame.sp.set(self.own.sp.get());
        frame.key.set(self.own.key.get());
        frame.site.set(site);
        frame.start.set(start);
        self.commit(State(state.0 - State::PENDING + State::ONE_LEVEL));
        Ok(())
    }

    /// Ends the calls that were left before a call at `sp`.
    #[inline]
    pub(super) fn trim(&self, sp: usize) -> Result<(), Stopped> {
        while self.innermost().is_some_and(|open| open.is_left(sp)) {
            self.write_left(PROCESS.has_cancelled.load(Relaxed))?;
        }
        Ok(())
    }

    /// Ends the innermost call, which never returned: at the jump that left it, or else now if
    /// it may have been cancelled, or else when it was last seen, since an exception gives no sign.
    #[cold]
    fn write_left(&self, may_be_cancelled: bool) -> Result<(), Stopped> {
        self.skipped().set(0);
        self.write_begin()?;
        self.close_polls()?;
        let (last, jumped) = (self.own.last.get(), self.own.jumped.get());
        let end = if jumped < last && may_be_cancelled { clock::ticks() } else { jumped };
        let state = self.stage_long(Kind::LEFT, 0, &[end.max(last)], &[])?;
        self.commit(State(state.0 - State::ONE_LEVEL));
        Ok(())
    }

    /// Ends whatever is open on a thread that is ending.
    pub(super) fn end_thread(&self) {
        let write = || {
            while self.innermost().is_some() {
                self.write_left(PROCESS.has_cancelled.load(Relaxed))?;
            }
            self.close_polls()?;
            self.commit(self.stage_long(Kind::THREAD_END, 0, &[clock::ticks()], &[])?);
            Ok(())
        };
        if self.claim_to_exit(arch::stack_pointer()) {
            self.finish(write());
        }
    }

    /// Makes the call at `sp` the innermost, if it is still open. Calls inside it were left.
    #[inline]
    pub(super) fn return_to(&self, sp: usize) -> Result<bool, Stopped> {
        self.unwind_to(|open| open.sp == sp)
    }

    #[inline]
    pub(super) fn unwind_to(&self, is_it: impl Fn(Open) -> bool) -> Result<bool, Stopped> {
        if self.innermost().is_some_and(&is_it) {
            return Ok(true);
        }
        let mut frames = self.frames.iter().take(self.state().depth()).rev();
        let is_open =
            frames.any(|it| is_it(Open { sp: it.sp.get() as usize, key: Key(it.key.get()) }));
        while is_open && self.innermost().is_some_and(|open| !is_it(open)) {
            self.write_left(false)?;
        }
        Ok(is_open)
    }

    /// Claims the lane for the end of a call. Whoever else holds it has been jumped away from.
    #[inline]
    fn claim_to_exit(&self, sp: usize) -> bool {
        self.try_claim(sp) || (self.own.owner.get() > STOPPED && self.reclaim(sp))
    }

    /// Notes that the call returned at `end`, whatever has happened since it began.
    #[inline(never)]
    pub fn exit_with_notes<'a>(
        &self,
        entry: &'static Entry,
        caller: Caller,
        end: u64,
        arguments: &[u64],
        mut notes: impl Iterator<Item = Note<'a>>,
    ) {
        if !self.claim_to_exit(caller.sp) {
            return;
        }
        self.finish(self.return_to(caller.sp).and_then(|is_open| {
            match is_open {
                true => self
                    .write_end(Some((entry.site(), caller)), end, Some(significant(arguments)))
                    .and_then(|()| notes.try_for_each(|note| self.write_note(note))),
                false => Ok(()),
            }
        }));
    }

    /// The same for a poll that found nothing.
    #[inline(never)]
    pub fn exit_poll(&self, entry: &'static Entry, caller: Caller, end: u64, arguments: &[u64]) {
        if !self.claim_to_exit(caller.sp) {
            return;
        }
        self.renew_clock(end);
        self.finish(self.return_to(caller.sp).and_then(|is_open| {
            if is_open && !self.state().is_pending() {
                // It has calls inside, so it cannot fold.
                self.write_end(Some((entry.site(), caller)), end, Some(significant(arguments)))
            } else if is_open {
                self.fold_poll(end)
            } else {
                Ok(())
            }
        }));
    }

    /// Given its function and caller, a long call gets a deeper stack. With no arguments, it keeps
    /// those that it began with.
    pub(super) fn write_end(
        &self,
        origin: Option<(SiteId, Caller)>,
        end: u64,
        arguments: Option<&[u64]>,
    ) -> Result<(), Stopped> {
        self.close_polls()?;
        self.renew_clock(end);
        let state = self.state();
        let (first, keeps_all) = match arguments {
            None if state.is_pending() => (self.control.arguments.each_ref().map(Word::get), false),
            _ => ([0; MAX_ARGUMENTS], arguments.is_none()),
        };
        let count = if keeps_all { 0 } else { self.control.argument_count.get() as usize };
        let arguments = arguments.unwrap_or(&first[..count.min(MAX_ARGUMENTS)]);
        let (site, start) = match self.frames.get(state.depth().wrapping_sub(1)) {
            Some(frame) if !state.is_pending() => (frame.site.get(), frame.start.get()),
            _ => (self.control.site.get(), self.control.start.get()),
        };
        // A handler may have recorded a call since `end` was read.
        let end = end.max(start).max(self.own.last.get());
        let is_long = (end - start) >> LONG_CALL_BITS != 0;
        let site = match origin.filter(|_| is_long && !site::is_in_script(SiteId(site as u32))) {
            _ if keeps_all => SiteId(0),
            Some((function, caller)) => site::of_call(function, caller, site::DEEP_USER_FRAMES)?,
            None => SiteId(site as u32),
        };
        let gap = start.wrapping_sub(self.own.last.get());
        let state = if !state.is_pending() {
            self.stage_long(Kind::END, site.0.into(), &[end], arguments)?.0 - State::ONE_LEVEL
        } else if is_long || gap >> GAP_BITS != 0 {
            self.stage_long(Kind::CALL, site.0.into(), &[start, end], arguments)?.0 - State::PENDING
        } else {
            let state = self.reserve(1 + arguments.len())?;
            self.own.last.set(end);
            let head = Head::short(site.0, gap, end - start, arguments.len());
            self.stage(state, head, arguments.iter().copied()).0 - State::PENDING
        };
        self.commit(State(state));
        Ok(())
    }

    #[inline]
    fn write_note(&self, note: Note) -> Result<(), Stopped> {
        let (head, word) = note.encode();
        let state = self.reserve(1 + head.body_words())?;
        self.commit(self.stage(state, head, (0..head.body_words()).map(word)));
        Ok(())
    }
}
