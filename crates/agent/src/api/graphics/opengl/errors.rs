//! Finds which call has failed, by asking after each. The program still gets the error when it asks.
//!
//! Asking makes a driver with threads of its own wait for them. So in each frame it stops at a part of the time.

use hetscope_trace::role::Role;

use super::context::{Context, with};
use crate::api::graphics::call::Call;
use crate::api::graphics::capture;
use crate::call::Parameters;
use crate::{breaks, clock};

/// Of a frame's time, for asking.
const SHARE: u64 = 200;
/// After an error that no call could be blamed for, all calls of the next frame are checked, once in so many.
const SEARCH_FRAMES: u64 = 100;

#[derive(Default)]
pub struct Errors {
    ask: Option<usize>,
    /// The first that the program has yet to hear of.
    pending: u32,
    /// In ticks.
    budget: u64,
    frame_start: u64,
    has_gap: bool,
    frames_to_next_search: u64,
    wants_search: bool,
}

impl Errors {
    pub fn new(ask: Option<usize>) -> Errors {
        Errors { ask, budget: u64::MAX, frame_start: clock::ticks(), ..Errors::default() }
    }

    /// Takes the driver's.
    pub fn take(&self) -> u32 {
        // SAFETY: the context is current.
        self.ask.map_or(0, |it| unsafe { [].pass_to(it) } as u32)
    }

    fn keep(&mut self, error: u32) -> u64 {
        self.pending = if self.pending == 0 { error } else { self.pending };
        error.into()
    }

    /// Finds that of a call which was not checked.
    pub fn catch_up(&mut self, call: &mut Call) {
        if std::mem::take(&mut self.has_gap)
            && let error @ 1.. = self.take()
        {
            self.wants_search = true;
            call.add(Role::DEVICE_CALL, "gl… (a call before this one)", &[self.keep(error)]);
        }
    }

    pub fn end_frame(&mut self) {
        let now = clock::ticks();
        self.budget = now.saturating_sub(std::mem::replace(&mut self.frame_start, now)) / SHARE;
        self.frames_to_next_search = self.frames_to_next_search.saturating_sub(1);
        if std::mem::take(&mut self.wants_search) && self.frames_to_next_search == 0 {
            (self.budget, self.frames_to_next_search) = (u64::MAX, SEARCH_FRAMES);
        }
        if breaks::is_at_errors() || capture::is_now() {
            self.budget = u64::MAX;
        }
    }
}

impl Context {
    /// After a call has returned.
    #[inline]
    pub fn check(&mut self, call: &mut Call) {
        let errors = &mut self.errors;
        if errors.budget == 0 || errors.has_gap || self.is_in_vertices {
            return errors.has_gap |= !self.is_in_vertices;
        }
        let start = clock::ticks();
        call.record[0] = errors.keep(errors.take());
        errors.budget = errors.budget.saturating_sub(clock::ticks().saturating_sub(start));
    }
}

/// The program's own `glGetError`.
pub unsafe fn asks(call: &mut Call) {
    with(|context| (!context.is_in_vertices).then(|| context.errors.catch_up(call)));
    // SAFETY: as for all shapes.
    unsafe { call.make() };
    if let Some(error @ 1..) = with(|context| std::mem::take(&mut context.errors.pending)) {
        call.set_result(error.into());
    }
}
