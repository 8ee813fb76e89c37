//! Makes one wave's steps from its tokens.

use super::classes::Class;
use crate::stream::Stream;
use crate::wave::{Kind, Step, Wave, between};

pub struct Slot {
    pub wave: Wave,
    pub end: Option<i64>,
    /// Switched out or in a trap handler, whose tokens are not the program's.
    pub is_away: bool,
    /// Whether it has had an instruction ready since `changed`.
    is_ready: bool,
    changed: i64,
    /// Before gfx12, a barrier lasts until the wave's next token.
    is_at_barrier: bool,
}

impl Slot {
    pub fn new(wave: Wave, time: i64) -> Slot {
        Slot {
            wave,
            end: None,
            is_away: false,
            is_ready: false,
            changed: time,
            is_at_barrier: false,
        }
    }

    #[inline(always)]
    fn change(&mut self, time: i64, is_ready: bool) {
        (self.changed, self.is_ready) = (self.changed.max(time), is_ready);
    }

    #[inline(always)]
    fn leave_barrier(&mut self, time: i64) {
        if self.is_at_barrier {
            self.is_at_barrier = false;
            if let Some(step) = self.wave.steps.last_mut().filter(|it| it.kind == Kind::Immediate) {
                let left = step.end().max(time + 1);
                (step.cycles, step.kind) = (between(step.start, time), Kind::Message);
                self.change(left, false);
            }
        }
    }

    #[inline(always)]
    pub fn ready(&mut self, time: i64) {
        self.leave_barrier(time - 1);
        self.change(time, true);
    }

    #[inline(always)]
    pub fn issue(&mut self, stream: &mut Stream, time: i64, kind: Kind, cycles: u16) {
        self.leave_barrier(time);
        if !self.is_away {
            let stall = if self.is_ready { between(self.changed, time) } else { 0 };
            let (start, cycles) = (time - i64::from(stall), stall + u32::from(cycles));
            self.wave.push(stream, Step { start, cycles, stall, kind });
            self.change(time, false);
        }
    }

    /// Its token comes when it is over, so it has stalled since the step before.
    #[inline(always)]
    pub fn immediate(&mut self, stream: &mut Stream, time: i64) {
        self.leave_barrier(time);
        if !self.is_away {
            let start = self.wave.steps.last().map_or(time, |before| before.end().min(time));
            let stall = between(start, time);
            self.wave.push(stream, Step { start, cycles: stall + 1, stall, kind: Kind::Immediate });
            self.change(time + 1, false);
        }
    }

    #[cold]
    pub fn unusual(
        &mut self,
        stream: &mut Stream,
        time: i64,
        class: Class,
        has_long_barriers: bool,
    ) {
        if class != Class::Foreign {
            self.leave_barrier(time);
        }
        match class {
            Class::Trap => self.leave(stream, time),
            Class::Return => {
                self.wave.come_back(time + 1);
                self.is_away = false;
            }
            Class::Jump if !self.is_away => {
                self.issue(stream, time, Kind::Scalar, 1);
                self.wave.await_address(self.wave.count());
            }
            Class::Barrier if !self.is_away => {
                self.immediate(stream, time);
                self.is_at_barrier = has_long_barriers;
            }
            _ => {}
        }
    }

    pub fn leave(&mut self, stream: &mut Stream, time: i64) {
        self.wave.push(stream, Step { start: time, cycles: 1, stall: 0, kind: Kind::Away });
        self.is_away = true;
    }

    pub fn set_address(&mut self, stream: &Stream, time: i64, address: u64) {
        self.leave_barrier(time);
        if !self.is_away {
            self.wave.set_address(&stream.loads, address);
        }
    }

    /// `s_endpgm` has no token, and takes what is left.
    pub fn stop(&mut self, stream: &mut Stream, time: i64) {
        self.change(time, false);
        self.end = Some(time);
        if let Some(start) =
            self.wave.steps.last().map(Step::end).filter(|&it| it < time && !self.is_away)
        {
            let step = Step { start, cycles: between(start, time), stall: 0, kind: Kind::Message };
            self.wave.push(stream, step);
        }
    }
}
