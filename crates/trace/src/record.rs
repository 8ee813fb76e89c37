//! The stream of 64-bit words in which a track's events are stored.
//!
//! A record is a head and a body. A short head holds a whole leaf call but for its arguments:
//!
//! ```text
//! short   | duration: 20 | gap: 24 | site: 16           | arguments: 4 |
//! long    | id: 32                 | body: 20 | kind: 8 | 1111         |
//! ```
//!
//! The gap counts from the previous record's time. Long records state absolute times.

/// A call has at most this many arguments. Zeros at the end need not be stored.
pub const MAX_ARGUMENTS: usize = 8;
/// Calls nested deeper than this are counted as lost.
pub const MAX_DEPTH: usize = 8000;

pub const SITE_BITS: u32 = 16;
pub const GAP_BITS: u32 = 24;
pub const DURATION_BITS: u32 = 20;

const LONG: u64 = 0xf;
const GAP_SHIFT: u32 = 4 + SITE_BITS;
const DURATION_SHIFT: u32 = GAP_SHIFT + GAP_BITS;

/// The kind of a long record. A reader skips kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub u8);

impl Kind {
    /// `[time]`: sets the clock. Every chunk opens with one.
    pub const TIME: Kind = Kind(0);
    /// `[start]`: follows the first record, once for each call under way, outermost first.
    pub const OPEN: Kind = Kind(1);
    /// `[start, end, arguments..]`: a leaf call that does not fit a short head.
    pub const CALL: Kind = Kind(2);
    /// `[start, arguments..]`: a call with others inside it.
    pub const BEGIN: Kind = Kind(3);
    /// `[end, arguments..]`: the innermost open call returns. Its site and arguments are final.
    /// With no site, it keeps those that it began with.
    pub const END: Kind = Kind(4);
    /// `[end]`: the innermost open call was left by a jump, an exception or cancellation.
    pub const LEFT: Kind = Kind(5);
    /// `[start, end, count, busy]`: calls from one site that found nothing.
    pub const POLLS: Kind = Kind(6);
    /// `[]`: recording stopped here, so the open calls may well have returned.
    pub const STOPPED: Kind = Kind(7);
    /// `[start, end, count, total, own]`: short calls from one site, which have no records.
    pub const COUNTED: Kind = Kind(8);
    /// `[ticks]`: the time in such calls that the innermost open call has made.
    pub const HIDDEN: Kind = Kind(9);

    // Notes have no time, and belong to the call that ended last.
    /// `[request, peer, tag, bytes]`
    pub const COMPLETED: Kind = Kind(16);
    /// `[request]`
    pub const CANCELLED: Kind = Kind(17);
    /// `[request]`
    pub const STARTED: Kind = Kind(18);
    /// `[bytes..]`, as many as the id says.
    pub const TEXT: Kind = Kind(19);
    /// `[request, comm, peer, tag, bytes]`, where the id says what becomes of the message.
    pub const MESSAGE: Kind = Kind(20);

    // Points begin with their time.
    /// `[time]`
    pub const THREAD_END: Kind = Kind(32);
    /// `[time, stack, weight]`, where the id is a sampled thread.
    pub const SAMPLE: Kind = Kind(33);
    /// `[time, value as f64]`, where the id is a series.
    pub const COUNTER: Kind = Kind(34);
    /// `[time, surface]`
    pub const FRAME: Kind = Kind(35);
    /// `[time]`, where the id is a label.
    pub const MARK: Kind = Kind(36);
    /// `[time]`, where the id is 1 if the process resumes its recording, and 0 if it pauses.
    pub const RECORDING: Kind = Kind(37);

    pub const fn is_note(self) -> bool {
        self.0 >= Kind::COMPLETED.0 && self.0 < Kind::THREAD_END.0
    }
}

/// A record's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Head(pub u64);

impl Head {
    /// The caller checks that each value fits its field.
    #[inline(always)]
    pub const fn short(site: u32, gap: u64, duration: u64, arguments: usize) -> Head {
        Head(arguments as u64 | (site as u64) << 4).timed(gap, duration)
    }

    #[inline(always)]
    pub const fn long(kind: Kind, id: u32, body_words: usize) -> Head {
        Head(LONG | (kind.0 as u64) << 4 | (body_words as u64) << 12 | (id as u64) << 32)
    }

    #[inline(always)]
    pub const fn is_short(self) -> bool {
        self.0 & LONG != LONG
    }

    #[inline(always)]
    pub const fn body_words(self) -> usize {
        (if self.is_short() { self.0 & LONG } else { self.0 >> 12 & 0xf_ffff }) as usize
    }

    /// The site of a call, or what a long record's kind says.
    #[inline(always)]
    pub const fn id(self) -> u32 {
        if self.is_short() { (self.0 >> 4) as u16 as u32 } else { (self.0 >> 32) as u32 }
    }

    /// Of a long head.
    #[inline(always)]
    pub const fn kind(self) -> Kind {
        Kind((self.0 >> 4) as u8)
    }

    /// Of a short head.
    #[inline(always)]
    pub const fn gap(self) -> u64 {
        self.0 >> GAP_SHIFT & ((1 << GAP_BITS) - 1)
    }

    /// Of a short head.
    #[inline(always)]
    pub const fn duration(self) -> u64 {
        self.0 >> DURATION_SHIFT
    }

    /// The head without its gap and duration: what records of one shape have in common.
    #[inline(always)]
    pub const fn untimed(self) -> Head {
        if self.is_short() { Head(self.0 & ((1 << GAP_SHIFT) - 1)) } else { self }
    }

    /// The reverse of [`Head::untimed`], for a short head.
    #[inline(always)]
    pub const fn timed(self, gap: u64, duration: u64) -> Head {
        Head(self.0 | gap << GAP_SHIFT | duration << DURATION_SHIFT)
    }
}

/// Splits words into records. It ends early at a record that is cut short.
pub struct Records<'a>(pub &'a [u64]);

impl<'a> Iterator for Records<'a> {
    type Item = (Head, &'a [u64]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (&head, rest) = self.0.split_first()?;
        let (body, rest) = rest.split_at_checked(Head(head).body_words())?;
        self.0 = rest;
        Some((Head(head), body))
    }
}
