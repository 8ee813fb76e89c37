//! What happens on a track: calls, the notes that follow them, and points in time.

use zerocopy::IntoBytes;

use crate::definition::{LabelId, SampledId, SeriesId, SiteId, StackId};
use crate::record::{Head, Kind};

/// A call on a thread, or an activity on a device queue. Times are nanoseconds of the trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call<'a> {
    pub site: SiteId,
    pub start: u64,
    pub end: u64,
    /// The time spent in it. Less than `end - start` only for a sum of calls.
    pub total_ns: u64,
    /// The part of that time not spent in other traced calls.
    pub self_ns: u64,
    /// More than 1 only for a sum of calls.
    pub count: u64,
    /// How many calls enclose it.
    pub depth: u32,
    pub outcome: Outcome,
    pub arguments: &'a [u64],
}

impl Call<'_> {
    /// The argument at `index` in the order of the function's role.
    #[inline(always)]
    pub fn argument(&self, index: usize) -> u64 {
        self.arguments.get(index).copied().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned,
    /// It returned and had found nothing, as did the others that `count` includes.
    Polled,
    /// It stands for `count` short calls, made at some time between `start` and `end`.
    Counted,
    /// It was left by a jump, an exception or cancellation.
    Left,
    /// It was under way when its process ended or was read.
    Unfinished,
    /// Its end is in a part of the trace that is lost.
    Unknown,
}

/// A detail of the call that ended last on the same track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Note<'a> {
    /// A request is done. The other fields have a meaning only if it was a receive.
    Completed {
        request: u64,
        peer: i64,
        tag: i64,
        bytes: u64,
    },
    Cancelled {
        request: u64,
    },
    /// A persistent request was started.
    Started {
        request: u64,
    },
    /// A path or another string argument.
    Text(&'a [u8]),
    Message(Message),
}

/// One of the several messages of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    pub act: Act,
    /// 0 if the call blocks until the message is done. Several may have the same.
    pub request: u64,
    pub comm: u32,
    pub peer: i64,
    pub tag: i64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Send,
    Receive,
    /// It is sent, or received, each time that the request starts.
    PrepareSend,
    PrepareReceive,
    /// It completes a receive that was posted with no communicator.
    Arrive,
}

impl Act {
    const ALL: [Act; 5] =
        [Act::Send, Act::Receive, Act::PrepareSend, Act::PrepareReceive, Act::Arrive];
}

/// Something that happened at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    ThreadEnd,
    /// The thread was running with this stack, which stands for `weight` of the sampled event.
    Sample {
        thread: SampledId,
        stack: StackId,
        weight: u64,
    },
    /// The value holds until the series' next one. It is not a number where it could not be read.
    Counter {
        series: SeriesId,
        value: f64,
    },
    /// A frame was presented.
    Frame {
        surface: u64,
    },
    Mark {
        label: LabelId,
    },
    /// The whole process pauses or resumes its recording.
    Recording {
        is_on: bool,
    },
}

/// Text longer than this is cut. It is Linux's limit on a path.
pub const MAX_TEXT_BYTES: usize = 4096;

impl<'a> Note<'a> {
    /// The head, and a function that gives each word of the body.
    #[inline(always)]
    pub fn encode(self) -> (Head, impl Fn(usize) -> u64) {
        let (kind, words, count, text): (_, _, _, &[u8]) = match self {
            Note::Completed { request, peer, tag, bytes } => {
                (Kind::COMPLETED, [request, peer as u64, tag as u64, bytes, 0], 4, &[])
            }
            Note::Cancelled { request } => (Kind::CANCELLED, [request; 5], 1, &[]),
            Note::Started { request } => (Kind::STARTED, [request; 5], 1, &[]),
            Note::Message(Message { request, comm, peer, tag, bytes, .. }) => {
                (Kind::MESSAGE, [request, comm.into(), peer as u64, tag as u64, bytes], 5, &[])
            }
            Note::Text(text) => {
                let text = &text[..text.len().min(MAX_TEXT_BYTES)];
                (Kind::TEXT, [0; 5], text.len().div_ceil(8), text)
            }
        };
        let word = move |index: usize| match text.chunks(8).nth(index) {
            Some(bytes) => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
            None => words[index % words.len()],
        };
        let id = if let Note::Message(message) = self { message.act as usize } else { text.len() };
        (Head::long(kind, id as u32, count), word)
    }

    #[inline]
    pub fn decode(head: Head, body: &'a [u64]) -> Option<Note<'a>> {
        Some(match (head.kind(), body) {
            (Kind::COMPLETED, &[request, peer, tag, bytes, ..]) => {
                Note::Completed { request, peer: peer as i64, tag: tag as i64, bytes }
            }
            (Kind::CANCELLED, &[request, ..]) => Note::Cancelled { request },
            (Kind::STARTED, &[request, ..]) => Note::Started { request },
            (Kind::MESSAGE, &[request, comm, peer, tag, bytes, ..]) => Note::Message(Message {
                act: *Act::ALL.get(head.id() as usize)?,
                request,
                comm: comm as u32,
                peer: peer as i64,
                tag: tag as i64,
                bytes,
            }),
            (Kind::TEXT, _) => Note::Text(body.as_bytes().get(..head.id() as usize)?),
            _ => return None,
        })
    }
}

impl Point {
    /// The head, and the body's words after the time, which the head may leave out.
    pub fn encode(self) -> (Head, [u64; 2]) {
        match self {
            Point::ThreadEnd => (Head::long(Kind::THREAD_END, 0, 1), [0; 2]),
            Point::Sample { thread, stack, weight } => {
                (Head::long(Kind::SAMPLE, thread.0, 3), [stack.0.into(), weight])
            }
            Point::Counter { series, value } => {
                (Head::long(Kind::COUNTER, series.0, 2), [value.to_bits(), 0])
            }
            Point::Frame { surface } => (Head::long(Kind::FRAME, 0, 2), [surface, 0]),
            Point::Mark { label } => (Head::long(Kind::MARK, label.0, 1), [0; 2]),
            Point::Recording { is_on } => (Head::long(Kind::RECORDING, is_on.into(), 1), [0; 2]),
        }
    }

    /// The point and its time in ticks.
    pub fn decode(head: Head, body: &[u64]) -> Option<(u64, Point)> {
        let (&ticks, rest) = body.split_first()?;
        let point = match (head.kind(), rest) {
            (Kind::THREAD_END, _) => Point::ThreadEnd,
            (Kind::SAMPLE, &[stack, weight, ..]) => {
                Point::Sample { thread: SampledId(head.id()), stack: StackId(stack as u32), weight }
            }
            (Kind::COUNTER, &[bits, ..]) => {
                Point::Counter { series: SeriesId(head.id()), value: f64::from_bits(bits) }
            }
            (Kind::FRAME, &[surface, ..]) => Point::Frame { surface },
            (Kind::MARK, _) => Point::Mark { label: LabelId(head.id()) },
            (Kind::RECORDING, _) => Point::Recording { is_on: head.id() != 0 },
            _ => return None,
        };
        Some((ticks, point))
    }
}
