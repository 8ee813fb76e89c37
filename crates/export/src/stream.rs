//! Turns calls, which a trace gives as they end, into beginnings and ends in the order of time.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use hetscope_analysis::Meter;
use hetscope_analysis::sites::{SiteIndex, Sites};
use hetscope_tables::{Arguments, Value};
use hetscope_trace::Warning;
use hetscope_trace::definition::SiteId;
use hetscope_trace::event::{Call, Note, Outcome, Point};
use hetscope_trace::read::{ChunkLoader, Cursor, Trace, Visitor};
use hetscope_trace::record::MAX_ARGUMENTS;

use crate::messages::{Exchange, Requests};

pub enum Event<'a> {
    Enter(SiteIndex, &'a Entered),
    /// With the arguments as they are at its end.
    Leave(SiteIndex, &'a Entered),
    Exchange(Exchange),
    Point(Point),
}

#[derive(Clone, Copy)]
pub struct Entered {
    pub id: SiteId,
    pub arguments: [u64; MAX_ARGUMENTS],
    /// For a run of polls, their number and the time in them.
    pub polls: Option<(u64, u64)>,
}

impl Entered {
    /// A run of polls has its number and time in place of arguments.
    pub fn named<'a>(
        &self,
        names: &'a Arguments,
        site: SiteIndex,
    ) -> impl Iterator<Item = (&'a str, Value<'static>)> {
        let sums = self
            .polls
            .into_iter()
            .flat_map(|(count, ns)| [("calls", count.into()), ("busy_ns", ns.into())]);
        names.named(site, if self.polls.is_some() { &[] } else { &self.arguments }).chain(sums)
    }
}

/// What an export has had to leave out.
#[derive(Default)]
pub struct Losses {
    pub damage: BTreeSet<Warning>,
    /// Calls under `--min-duration`.
    pub counted: u64,
}

impl Losses {
    pub fn merge(mut self, other: Losses) -> Losses {
        self.damage.extend(other.damage);
        Losses { counted: self.counted.saturating_add(other.counted), ..self }
    }

    pub fn sentences(&self) -> Vec<String> {
        let counted = (self.counted > 0).then(|| {
            format!("{} calls under --min-duration have no times, and are left out", self.counted)
        });
        self.damage.iter().map(ToString::to_string).chain(counted).collect()
    }
}

/// A call's two ends are taken one after the other, since other tracks' events come between.
enum Item {
    Begin(Entered),
    /// What a call sends or posts, which its notes may tell.
    Start,
    End,
    Point(Point),
}

struct Ended {
    entered: Entered,
    has_returned: bool,
    notes: Vec<Note<'static>>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<(u64, Item)>,
    /// One for each [`Item::End`].
    ended: VecDeque<Ended>,
    /// How many calls the items have left open, and when the last one is.
    depth: u32,
    time: u64,
    losses: Losses,
    chunks: u64,
}

impl Queue {
    fn push(&mut self, time: u64, item: Item) {
        self.time = self.time.max(time);
        self.items.push_back((self.time, item));
    }
}

fn entered(call: &Call) -> Entered {
    let polls = (call.outcome == Outcome::Polled).then_some((call.count, call.total_ns));
    Entered { id: call.site, arguments: std::array::from_fn(|index| call.argument(index)), polls }
}

impl Visitor for Queue {
    fn begin(&mut self, _: usize, call: &Call) {
        self.depth += 1;
        self.push(call.start, Item::Begin(entered(call)));
    }

    fn call(&mut self, track: usize, call: &Call) {
        if call.depth >= self.depth {
            self.begin(track, call);
        }
        self.depth -= 1;
        self.push(call.start, Item::Start);
        self.push(call.end, Item::End);
        self.ended.push_back(Ended {
            entered: entered(call),
            has_returned: call.outcome == Outcome::Returned,
            notes: Vec::new(),
        });
    }

    fn note(&mut self, _: usize, note: Note) {
        let note = match note {
            Note::Completed { request, peer, tag, bytes } => {
                Note::Completed { request, peer, tag, bytes }
            }
            Note::Cancelled { request } => Note::Cancelled { request },
            Note::Started { request } => Note::Started { request },
            Note::Message(message) => Note::Message(message),
            Note::Text(_) => return,
        };
        self.ended.back_mut().into_iter().for_each(|call| call.notes.push(note));
    }

    fn point(&mut self, _: usize, time: u64, point: Point) {
        self.push(time, Item::Point(point));
    }

    fn counted(&mut self, _: usize, calls: &Call) {
        self.losses.counted = self.losses.counted.saturating_add(calls.count);
    }

    fn damage(&mut self, warning: Warning) {
        self.losses.damage.insert(warning);
    }

    fn progress(&mut self, _: u64) {
        self.chunks += 1;
    }
}

struct Track<'a> {
    source: usize,
    cursor: Cursor<'a>,
    /// When the cursor's next event ends.
    next: Option<u64>,
    queue: Queue,
    open: Vec<SiteIndex>,
}

impl Track<'_> {
    /// The time of its next item.
    fn peek(&mut self, loader: &mut ChunkLoader) -> Option<u64> {
        while self.queue.items.is_empty() {
            self.next = self.cursor.advance(self.next?, loader, &mut self.queue);
        }
        self.queue.items.front().map(|&(time, _)| time)
    }
}

/// The work that [`merge`] reports for all of a trace's tracks.
pub fn work(trace: &Trace) -> u64 {
    trace
        .sources()
        .flat_map(|it| crate::tracks(it).map(|track| it.tracks[track].chunks.len() as u64))
        .sum()
}

/// Shows the events of tracks, each given by its source and its index there. `show` gets a track's
/// place in that list, and the time.
pub fn merge<E>(
    trace: &Trace,
    sites: &Sites,
    chosen: &[(usize, usize)],
    meter: &dyn Meter,
    mut show: impl FnMut(usize, u64, Event) -> Result<(), E>,
) -> Result<Losses, E> {
    let open = |&(source, track): &(usize, usize)| {
        let process = trace.source(source);
        let cursor = Cursor::new(process, track, 0..process.tracks[track].chunks.len());
        Track {
            source,
            next: Some(cursor.first_time()),
            cursor,
            queue: Queue::default(),
            open: Vec::new(),
        }
    };
    let mut tracks = Vec::from_iter(chosen.iter().map(open));
    let (mut loader, mut requests, mut exchanges) =
        (ChunkLoader::default(), Requests::default(), Vec::new());
    // A track is read only once its time has come.
    let mut due = BinaryHeap::from_iter(
        tracks.iter().enumerate().map(|(at, it)| Reverse((it.cursor.first_time(), at))),
    );
    while let Some(mut first) = due.peek_mut() {
        let Reverse((time, index)) = *first;
        let track = &mut tracks[index];
        match track.peek(&mut loader) {
            None => drop(PeekMut::pop(first)),
            Some(later) if later > time => *first = Reverse((later, index)),
            Some(_) => {
                let Track { source, queue, open, .. } = track;
                let site = |id: SiteId| {
                    sites.of_process(*source).get(id.0 as usize).copied().unwrap_or_default()
                };
                match (queue.items.pop_front().map(|(_, item)| item), queue.ended.front()) {
                    (Some(Item::Begin(entered)), _) => {
                        open.push(site(entered.id));
                        show(index, time, Event::Enter(site(entered.id), &entered))?;
                    }
                    (Some(Item::Point(point)), _) => show(index, time, Event::Point(point))?,
                    (Some(item), Some(Ended { entered, has_returned, notes })) => {
                        let (own, is_end) = (site(entered.id), matches!(item, Item::End));
                        if *has_returned {
                            let take = if is_end { Requests::end } else { Requests::start };
                            take(
                                &mut requests,
                                (*source, index),
                                (own, sites[own].role),
                                &entered.arguments,
                                notes,
                                &mut exchanges,
                            );
                        }
                        exchanges.drain(..).try_for_each(|exchange| {
                            show(index, time, Event::Exchange(exchange))
                        })?;
                        if is_end {
                            show(index, time, Event::Leave(open.pop().unwrap_or(own), entered))?;
                            queue.ended.pop_front();
                        }
                    }
                    _ => {}
                }
                if queue.chunks > 0 {
                    meter.advance(std::mem::take(&mut queue.chunks));
                }
            }
        }
    }
    Ok(tracks.into_iter().map(|track| track.queue.losses).fold(Losses::default(), Losses::merge))
}
